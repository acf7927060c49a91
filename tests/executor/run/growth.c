/* Tensors that grow from run to run, or in a loop: what they copy, hold and plan. */
#include "../fixture.h"

typedef struct growth {
    const void *place;
    size_t copied_bytes;
} growth;

static void count_copies(void *user, const ge_event *event) {
    growth *self = user;
    if (event->kind == GE_EVENT_NODE && strcmp(event->op, "Concat") == 0) {
        const ge_tensor *result = event->outputs[0];
        self->copied_bytes += result->data == self->place ? 0 : ge_tensor_bytes(result);
        self->place = result->data;
    }
}

static void assert_repeats(const ge_tensor *rows, const ge_tensor *row, int64_t count) {
    size_t bytes = ge_tensor_bytes(row);
    cr_assert_eq(ge_tensor_bytes(rows), count * bytes);
    cr_assert(memcmp(rows->data, row->data, bytes) == 0 &&
              memcmp(rows->data, (char *)rows->data + bytes, (count - 1) * bytes) == 0);
}

#define GROWING_LOG                                                                                \
    "state: {log: {type: int32, shape: [0], value: 0, next: longer}},"                             \
    "nodes: [{op: Concat, in: [log, x], out: longer, axis: 0}, {op: Size, in: longer, out: size}," \
    "        {op: Cast, in: size, out: count, to: int32},"                                         \
    "        {op: test.Fail, in: [count, n], out: y, at: -1}], outputs: [y]"

/* A failed run has written behind the state, which must not show. */
static void check_growth(const char *graph) {
    ge_session *session = test_session(model_of(logged_engine(2, 0), graph, 0));
    growth seen = {0};
    ge_session_observe(session, count_copies, &seen);
    long long before = memory.allocations;
    for (int32_t run = 0; run < 5000; run++) {
        if (run % 2000 == 0) {
            set_inputs(session, 2, 8, FAILING_N);
            run_error(session, GE_INVALID);
            set_inputs(session, 1, 8, 0);
        }
        cr_assert(ge_session_run(session, NULL) == GE_OK);
    }
    ge_tensor row = seeded_values(1, 8);
    assert_repeats(ge_session_state(session, 0), &row, 5000);
    cr_assert_lt(seen.copied_bytes, 10 * 5000 * ge_tensor_bytes(&row));
    cr_assert_lt(memory.allocations - before, 200);
}

Test(growth, a_state_grows_by_concat_at_the_cost_of_what_is_added) {
    check_growth("<<: {" GROWING_LOG "}");
}

Test(growth, and_so_it_does_in_a_branch) {
    check_growth(
        "nodes: [{op: Partial, graph: grow, in: [x, n], out: p},\n"
        "        {op: Partial, graph: skip, in: [x, n], out: q},\n"
        "        {op: Less, in: [n, one], out: grows},\n"
        "        {op: Switch, in: [grows, p, q], out: chosen}, {op: Call, in: chosen, out: y}]\n"
        "outputs: [y]\n"
        "subgraphs: {grow: {inputs: [x, n], " GROWING_LOG "},\n"
        "            skip: {inputs: [x, n], outputs: [n]}}");
}

Test(growth, a_loop_grows_its_operand_in_the_same_way) {
    const char *graph =
        "nodes: [{op: While, in: [n, no_rows, x], out: [m, y, z], cond: test, body: body}]\n"
        "outputs: [y]\n"
        "subgraphs:\n"
        "  test: {inputs: [n, rows, x], outputs: [again],\n"
        "         nodes: [{op: Greater, in: [n, zero], out: again}]}\n"
        "  body: {inputs: [n, rows, x], outputs: [m, longer, x],\n"
        "         nodes: [{op: Sub, in: [n, one], out: m},\n"
        "                 {op: Concat, in: [rows, x], out: longer, axis: 0}]}";
    for (uint32_t flags = 0; flags <= GE_MODEL_NO_OPTIMIZE; flags++) {
        ge_session *session = test_session(model_of(logged_engine(1, 0), graph, flags));
        growth seen = {0};
        ge_session_observe(session, count_copies, &seen);
        set_inputs(session, 1, 8, 5000);
        ge_tensor row = seeded_values(1, 8);
        assert_repeats(test_run(session, NULL, 0), &row, 5000);
        cr_assert_lt(seen.copied_bytes, 10 * 5000 * ge_tensor_bytes(&row));
    }
}

#define LAYER(in, out) "{op: Call, graph: layer, in: " in ", out: " out "},"

/* Each layer has an activation of three times what it adds to its cache. Two of those are alive
 * at a time, but in blocks of their size the caches alone would take three times their rows. */
Test(growth, caches_hold_little_more_than_their_rows) {
    enum { LAYERS = 8, LENGTH = 320000, ADDED_BYTES = LAYERS * LENGTH * 4 };
    const char *graph = "nodes: [" LAYER("x", "a") LAYER("a", "b") LAYER("b", "c") LAYER("c", "d")
        LAYER("d", "e") LAYER("e", "f") LAYER("f", "g") LAYER(
            "g", "h") "{op: test.Odd, in: h, out: y}]\n"
                      "outputs: [y]\n"
                      "subgraphs:\n"
                      "  layer:\n"
                      "    inputs: [x]\n"
                      "    state: {cache: {type: int32, shape: [0], value: 0, next: longer}}\n"
                      "    nodes: [{op: Concat, in: [cache, x], out: longer, axis: 0},\n"
                      "            {op: test.Mix, in: longer, out: wide, length: 960000},\n"
                      "            {op: test.Mix, in: wide, out: y, length: 320000}]\n"
                      "    outputs: [y]";
    ge_session *session = session_of(logged_engine(1, 0), graph, LENGTH, 0);
    long long before = memory.bytes;
    test_run(session, NULL, 0);
    cr_assert_lt(memory.peak - before, 5LL * ADDED_BYTES / 2);
}

/* Only the plan for the prompt and the first few tokens is made for a length of the cache. */
Test(growth, a_cache_that_the_caller_feeds_back_needs_no_plan_for_each_length) {
    ge_model *model = test_model(
        logged_engine(1, 0),
        "gengine: 1\ninputs: {x: {type: int32, shape: [1, n]}, past: {type: int32, shape: [1, "
        "m]}}\n"
        "nodes: [{op: Concat, in: [past, x], out: present, axis: 1}]\noutputs: [present]",
        0);
    ge_session *session = test_session(model);
    int32_t token = 0;
    ge_tensor inputs[] = {{&token, GE_INT32, 2, {1, 1}}, {&token, GE_INT32, 2, {1, 0}}};
    long long warm = 0;
    for (; token < 200; token++) {
        warm = token <= 6 ? memory.allocations : warm;
        inputs[1] = *test_run(session, inputs, 2);
        cr_assert(test_element(&inputs[1], token) == token && test_element(&inputs[1], 0) == 0);
    }
    cr_assert_lt(memory.allocations - warm, 40);
}
