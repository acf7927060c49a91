/* Partial, Switch, Case, Call and While: their results, and what the compiler makes of them. */
#include "inside.h"

#define COUNTING                                                                                   \
    "gengine: 1\ninputs: {n: {type: int64, shape: []}}\n"                                          \
    "constants: {zero: {type: int64, value: 0}, one: {type: int64, value: 1},\n"                   \
    "            seed: {type: float32, value: [1]}}\n"

static const ge_tensor *run_with(ge_model *model, int64_t n) {
    ge_tensor input = test_tensor(GE_INT64, SCALAR, &n);
    return test_run(test_session(model), &input, 1);
}

static void assert_counts(const char *yaml, int64_t n, double wanted) {
    ge_engine *engine = plain_engine(2, NULL);
    for (int mode = 0; mode < MODE_COUNT; mode++) {
        double got = test_element(run_with(test_model(engine, yaml, modes[mode]), n), 0);
        cr_assert_eq(got, wanted, "%g is not %g in mode %d", got, wanted, mode);
    }
}

static const char triangle[] = COUNTING
    "nodes: [{op: While, cond: more, body: step, in: [n, zero], out: [left, sum]}]\n"
    "outputs: [sum]\nsubgraphs:\n"
    "  more: {inputs: [n, s], nodes: [{op: Greater, in: [n, zero], out: c}], outputs: [c]}\n"
    "  step: {inputs: [n, s], outputs: [m, t],\n"
    "         nodes: [{op: Sub, in: [n, one], out: m}, {op: Add, in: [s, n], out: t}]}\n";

Test(control_flow, a_while_runs_until_its_condition_fails) {
    assert_counts(triangle, 100, 5050);
    assert_counts(triangle, 0, 0);
}

Test(control_flow, a_while_becomes_one_graph_that_tail_calls_itself) {
    const ge_model *model = test_model(plain_engine(1, NULL), triangle, 0);
    ASSERT_OPS(model, "Greater Call");
    cr_assert_str_eq(ops_of(model, 1), "Sub Add Greater Call");
    const ge_graph *turn = model->program->graphs.items[1];
    cr_assert(turn->nodes.items[3]->dispatch->is_tail);
    cr_assert_eq(turn->nodes.items[3]->dispatch->branches.items[0].graph, turn);
}

Test(control_flow, graphs_recurse_mutually) {
#define PARITY(name, other, answer)                                                                \
    "  " name ": {inputs: [n], outputs: [r], nodes: [{op: Equal, in: [n, zero], out: c},\n"        \
    "    {op: Sub, in: [n, one], out: m}, {op: Partial, graph: same, in: " answer ", out: p},\n"   \
    "    {op: Partial, graph: " other ", in: m, out: q}, {op: Switch, in: [c, p, q], out: s},\n"   \
    "    {op: Call, in: s, out: r}]}\n"
    const char *yaml = COUNTING "nodes: [{op: Call, graph: even, in: n, out: y}]\noutputs: [y]\n"
                                "subgraphs:\n  same: {inputs: [v], outputs: [v]}\n" //
        PARITY("even", "odd", "one") PARITY("odd", "even", "zero");
    assert_counts(yaml, 1000, 1);
    assert_counts(yaml, 777, 0);
}

static const char doubling[] = COUNTING
    "nodes: [{op: While, cond: more, body: grow, in: [n, seed], out: [left, list]}]\n"
    "outputs: [list]\nsubgraphs:\n"
    "  more: {inputs: [n, v], nodes: [{op: Greater, in: [n, zero], out: c}], outputs: [c]}\n"
    "  grow: {inputs: [n, v], outputs: [m, w], nodes: [{op: Sub, in: [n, one], out: m},\n"
    "         {op: Concat, axis: 0, in: [v, v], out: w}]}\n";

Test(control_flow, a_shape_that_grows_in_a_loop_becomes_unknown) {
    for (int mode = 0; mode < MODE_COUNT; mode++) {
        ge_model *model = test_model(plain_engine(1, NULL), doubling, modes[mode]);
        cr_assert_eq(ge_model_output(model, 0)->tensor.rank, 1);
        cr_assert_eq(ge_model_output(model, 0)->tensor.shape[0], GE_UNKNOWN);
        cr_assert_eq(run_with(model, 5)->shape[0], 32);
        cr_assert_eq(run_with(model, 0)->shape[0], 1);
    }
}

Test(control_flow, a_constant_that_a_loop_hands_on_stays_a_constant) {
    const char *yaml = COUNTING
        "nodes: [{op: While, cond: more, body: step, in: [n, one], out: [left, stride]}]\n"
        "outputs: [left]\nsubgraphs:\n"
        "  more: {inputs: [n, k], nodes: [{op: Greater, in: [n, zero], out: c}], outputs: [c]}\n"
        "  step: {inputs: [n, k], outputs: [m, k],\n"
        "         nodes: [{op: Add, in: [k, k], out: two}, {op: Sub, in: [n, two], out: m}]}\n";
    assert_counts(yaml, 7, -1);
    const ge_model *model = test_model(plain_engine(1, NULL), yaml, 0);
    cr_assert_str_eq(ops_of(model, 1), "Sub Greater Call");
    cr_assert_eq(model->program->graphs.items[1]->inputs.count, 1);
}

#define CHOICES                                                                                    \
    "subgraphs:\n  same: {inputs: [v], outputs: [v]}\n"                                            \
    "  sum: {inputs: [a, b], nodes: [{op: Add, in: [a, b], out: c}], outputs: [c]}\n"              \
    "  square: {inputs: [v], nodes: [{op: Mul, in: [v, v], out: w}], outputs: [w]}\n"

static const char three_cases[] = COUNTING
    "nodes:\n- {op: Partial, graph: same, out: p}\n- {op: Partial, graph: sum, in: one, out: q}\n"
    "- {op: Partial, graph: square, out: r}\n- {op: Less, in: [n, zero], out: negative}\n"
    "- {op: Case, in: [n, p, q, r, q], out: by_index}\n"
    "- {op: Switch, in: [negative, r, by_index], out: chosen}\n"
    "- {op: Call, in: [chosen, n], out: y}\noutputs: [y]\n" CHOICES;

Test(control_flow, choices_nest_and_a_call_fills_the_remaining_inputs) {
    assert_counts(three_cases, -5, 25);
    assert_counts(three_cases, 0, 0);
    assert_counts(three_cases, 2, 4);
    assert_counts(three_cases, 3, 4);
}

Test(control_flow, a_case_out_of_range_fails_the_run) {
    ge_session *session = test_session(test_model(plain_engine(1, NULL), three_cases, 0));
    ge_tensor n = test_tensor(GE_INT64, SCALAR, &(int64_t){4});
    ge_error error;
    ASSERT_OK(ge_session_set_input(session, 0, &n, &error));
    cr_assert_eq(ge_session_run(session, &error), GE_INVALID);
    ASSERT_CONTAINS(error.message, "the index of a Case is 4, out of the range from 0 to 3");
}

Test(control_flow, a_constant_choice_is_inlined) {
    const char *yaml = COUNTING
        "nodes: [{op: Partial, graph: same, out: p}, {op: Partial, graph: square, out: q},\n"
        "  {op: Case, in: [one, p, q], out: c}, {op: Call, in: [c, n], out: y}]\n"
        "outputs: [y]\n" CHOICES;
    assert_counts(yaml, 9, 81);
    ASSERT_OPS(test_model(plain_engine(1, NULL), yaml, 0), "Mul");
}

Test(control_flow, one_subgraph_serves_callers_of_different_types) {
    assert_counts(COUNTING "nodes: [{op: Call, graph: square, in: n, out: a},\n"
                           "  {op: Cast, to: float32, in: a, out: b},\n"
                           "  {op: Call, graph: square, in: b, out: y}]\noutputs: [y]\n" CHOICES,
                  3, 81);
}

Test(control_flow, an_argument_that_is_left_out_takes_its_default) {
    assert_counts(COUNTING "nodes: [{op: Call, graph: f, in: n, out: y}]\noutputs: [y]\n"
                           "subgraphs:\n  f: {inputs: {a: {type: int64, shape: []},\n"
                           "                 b: {type: int64, shape: [], default: 10}},\n"
                           "      nodes: [{op: Add, in: [a, b], out: c}], outputs: [c]}\n",
                  3, 13);
}

#define BROKEN_BRANCH(other)                                                                       \
    COUNTING "nodes: [{op: Partial, graph: " other ", in: n, out: p},\n"                           \
             "  {op: Partial, graph: broken, in: n, out: q}, {op: Case, in: [n, p, q], out: c},\n" \
             "  {op: Call, in: c, out: y}]\noutputs: [y]\n" CHOICES                                \
             "  broken: {inputs: [v], nodes: [{op: Concat, axis: 3, in: v, out: w}], "             \
             "outputs: [w]}\n"

Test(control_flow, a_branch_with_impossible_shapes_fails_only_when_it_is_chosen) {
    assert_counts(BROKEN_BRANCH("same"), 0, 0);
    for (int mode = 0; mode < MODE_COUNT; mode++) {
        ge_session *session =
            test_session(test_model(plain_engine(1, NULL), BROKEN_BRANCH("same"), modes[mode]));
        ge_tensor n = test_tensor(GE_INT64, SCALAR, &(int64_t){1});
        ge_error error;
        ASSERT_OK(ge_session_set_input(session, 0, &n, &error));
        cr_assert_eq(ge_session_run(session, &error), GE_INVALID);
        ASSERT_CONTAINS(error.message, "Concat 'w'");
    }
}

Test(control_flow, a_call_whose_branches_all_fail_is_refused_at_load) {
    ASSERT_CONTAINS(test_load_error(plain_engine(1, NULL), BROKEN_BRANCH("broken")),
                    "in graph 'broken', called by 'y' at");
}

Test(control_flow, a_graph_that_never_returns_loads_and_can_time_out) {
    const char *yaml = COUNTING "nodes: [{op: Call, graph: spin, in: n, out: a},\n"
                                "  {op: Add, in: [a, one], out: y}]\noutputs: [y]\nsubgraphs:\n"
                                "  spin: {inputs: [v], outputs: [w],\n"
                                "         nodes: [{op: Call, graph: spin, in: v, out: w}]}\n";
    ge_session *session = test_session(test_model(plain_engine(1, NULL), yaml, 0));
    ge_tensor n = test_tensor(GE_INT64, SCALAR, NULL);
    ge_error error;
    ASSERT_OK(ge_session_set_input(session, 0, &n, &error));
    ge_session_set_timeout(session, 0.01);
    cr_assert_eq(ge_session_run(session, &error), GE_TIMED_OUT);
}

Test(control_flow, an_empty_list_takes_the_type_of_what_a_loop_appends) {
    const char *yaml =
        "gengine: 1\ninputs: {n: {type: int64, shape: []}}\n"
        "constants: {zero: {type: int64, value: 0}, one: {type: int64, value: 1},\n"
        "            none: {type: float32, value: []}}\n"
        "nodes: [{op: While, cond: more, body: step, in: [n, none], out: [left, list]}]\n"
        "outputs: [list]\nsubgraphs:\n"
        "  more: {inputs: [n, l], nodes: [{op: Greater, in: [n, zero], out: c}], outputs: [c]}\n"
        "  step: {inputs: [n, l], outputs: [m, k], nodes: [{op: Sub, in: [n, one], out: m},\n"
        "         {op: gengine.Append, in: [l, n], out: k}]}\n";
    ge_tensor wanted = test_tensor(GE_INT64, SHAPE(3), (int64_t[]){3, 2, 1});
    for (int mode = 0; mode < MODE_COUNT; mode++) {
        ge_model *model = test_model(plain_engine(1, NULL), yaml, modes[mode]);
        test_assert_close(run_with(model, 3), &wanted, 0);
        cr_assert_eq(run_with(model, 0)->type, GE_INT64);
    }
}

/* Each graph calls the next `fan` times. */
static const char *tower(int height, int fan) {
    const char *yaml = COUNTING "nodes: [{op: Call, graph: g0, in: n, out: y}]\noutputs: [y]\n"
                                "subgraphs:\n";
    for (int i = 0; i < height; i++) {
        yaml = test_format("%s  g%d: {inputs: [v0], outputs: [v%d], nodes: [", yaml, i, fan);
        for (int j = 0; j < fan; j++) {
            yaml =
                test_format("%s{op: Call, graph: g%d, in: v%d, out: v%d},", yaml, i + 1, j, j + 1);
        }
        yaml = test_format("%s]}\n", yaml);
    }
    return test_format("%s  g%d: {inputs: [v], nodes: [{op: Add, in: [v, one], out: w}], "
                       "outputs: [w]}\n",
                       yaml, height);
}

Test(control_flow, calls_within_calls_are_all_inlined) {
    assert_counts(tower(6, 2), 1, 65);
    cr_assert_eq(test_model(plain_engine(1, NULL), tower(6, 2), 0)->program->graphs.count, 1);
}

Test(control_flow, nesting_past_the_limit_is_refused) {
    ge_model *model = NULL;
    ge_error error;
    ge_model_options options = {.flags = GE_MODEL_NO_OPTIMIZE};
    cr_assert_eq(try_load(plain_engine(1, NULL), tower(150, 1), options, &model, &error), GE_LIMIT);
    ASSERT_CONTAINS(error.message, "nested deeper than the limit of 100");
}
