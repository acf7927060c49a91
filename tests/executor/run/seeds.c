/* Random ops draw from the session's seeded stream, however the graph is run. */
#include "../stream/frames.h"

enum { DRAWS = 2 + 2 + 6 + 40 + 8 };

/* Draws in equal nodes, in two calls of one graph, in a loop, in a Map, and in a recursion. */
static const char everywhere[] =
    "gengine: 1\nconstants: {rows: {type: float32, shape: [40], value: 0},\n"
    "  nothing: {type: float64, shape: [0], value: []}}\nnodes:\n"
    "- &draw {op: RandomUniform, shape: [1], dtype: float64, out: a}\n- {<<: *draw, out: b}\n"
    "- {op: Call, graph: one, out: c}\n- {op: Call, graph: one, out: d}\n"
    "- {op: While, in: [0, nothing], out: [n, e],\n"
    "   cond: {inputs: [i, l], nodes: [{expr: i < 6, out: go}], outputs: [go]},\n"
    "   body: {inputs: [i, l], outputs: [j, m], nodes: [*draw, {expr: i + 1, out: j},\n"
    "     {op: Concat, in: [l, a], axis: 0, out: m}]}}\n"
    "- {op: Map, in: rows, out: stacked, graph: {inputs: [row], nodes: [*draw], outputs: [a]}}\n"
    "- {op: Reshape, in: [stacked, [-1]], out: f}\n- {op: Call, graph: tree, in: [3], out: g}\n"
    "- {op: Concat, in: [a, b, c, d, e, f, g], axis: 0, out: all}\noutputs: [all]\n"
    "subgraphs:\n  one: {nodes: [*draw], outputs: [a]}\n"
    "  tree:\n    inputs: {depth: int64}\n    outputs: [leaves]\n    nodes:\n"
    "    - {expr: depth > 0, out: forks}\n"
    "    - {op: If, in: forks, out: leaves, else: one, then: {outputs: [both], nodes: [\n"
    "        {expr: depth - 1, out: less}, {op: Call, graph: tree, in: less, out: left},\n"
    "        {op: Call, graph: tree, in: less, out: right},\n"
    "        {op: Concat, in: [left, right], axis: 0, out: both}]}}\n";

static ge_tensor copy_of(const ge_tensor *draws) {
    cr_assert_eq(ge_tensor_count(draws), DRAWS);
    return test_tensor(GE_FLOAT64, SHAPE(DRAWS), draws->data);
}

static ge_tensor draw(ge_session *session) {
    return copy_of(test_run(session, NULL, 0));
}

static ge_session *session_for(int32_t threads, uint32_t flags) {
    return test_session(test_model(test_engine(threads, NULL), everywhere, flags));
}

Test(seeds, no_two_draws_are_equal) {
    ge_session *session = session_for(1, 0);
    double all[3][DRAWS];
    for (int run = 0; run < 3; run++) {
        if (run == 2) {
            ge_session_set_seed(session, 1);
        }
        memcpy(all[run], draw(session).data, sizeof all[run]);
    }
    for (int i = 0; i < 3 * DRAWS; i++) {
        for (int k = 0; k < i; k++) {
            cr_assert_neq(all[i / DRAWS][i % DRAWS], all[k / DRAWS][k % DRAWS], "%d and %d", i, k);
        }
    }
}

Test(seeds, draws_depend_on_neither_threads_nor_optimisation) {
    ge_session *want = session_for(1, GE_MODEL_REFERENCE);
    ge_session *sessions[] = {session_for(1, 0), session_for(4, 0),
                              session_for(3, GE_MODEL_NO_OPTIMIZE)};
    for (int run = 0; run < 6; run++) {
        ge_tensor wanted = draw(want);
        for (size_t i = 0; i < GE_COUNT_OF(sessions); i++) {
            cr_assert(is_same_tensor(test_run(sessions[i], NULL, 0), &wanted));
        }
    }
}

Test(seeds, a_reset_rewinds_the_stream_and_a_failed_run_leaves_it) {
    ge_session *session = session_for(2, 0);
    ge_session_set_seed(session, 7);
    ge_tensor first = draw(session), second = draw(session);
    ge_session_reset(session);
    cr_assert(is_same_tensor(test_run(session, NULL, 0), &first));
    ge_session_cancel(session);
    cr_assert_eq(ge_session_run(session, NULL), GE_CANCELLED);
    cr_assert(is_same_tensor(test_run(session, NULL, 0), &second));
}

Test(seeds, frames_draw_what_runs_would) {
    ge_session *want = session_for(1, 0), *session = session_for(3, 0);
    ge_session_set_seed(want, 5);
    ge_session_set_seed(session, 5);
    run_both(session, want);
    ge_stream *stream = open_stream(session, (ge_stream_options){.queue = 8});
    ge_error error;
    for (int i = 0; i < 8; i++) {
        if (i == 4) {
            ge_session_reset(session);
        }
        ASSERT_OK(ge_stream_push(stream, NULL, &error));
    }
    for (int i = 0; i < 7; i++) { /* the last frame is discarded */
        const ge_frame *frame = NULL;
        ASSERT_OK(ge_stream_take(stream, &frame, &error));
        if (i == 4) {
            ge_session_reset(want);
        }
        cr_assert(is_same_tensor(frame->outputs, test_run(want, NULL, 0)), "frame %d", i);
    }
    ge_stream_destroy(stream);
    run_both(session, want);
}
