/* Sessions: spreading work, sharing a model, bound buffers, events and the floating-point mode. */
#include "../fixture.h"

#include "pool/denormals.h"
#include "pool/worker.h"

#include <float.h>

static atomic_int arrivals;

static const char four_hooks[] = "nodes:\n"
                                 "- {op: test.Hook, in: x, out: a}\n"
                                 "- {op: test.Hook, in: x, out: b}\n"
                                 "- {op: test.Hook, in: x, out: c}\n"
                                 "- {op: test.Hook, in: x, out: d}\n"
                                 "- {op: test.Mix, in: [a, b, c, d], out: y}\n"
                                 "outputs: [y]";
static const char one_hook[] = "nodes: [{op: test.Hook, in: x, out: y}]\noutputs: [y]";

/* Returns only once four threads are in here together, and checks their floating-point mode. */
static bool meet(void) {
    int ticket = arrivals++;
    sleep_us(1000);
    volatile float tiny = FLT_MIN;
    return await_count(&arrivals, ticket - ticket % 4 + 4) && (!GE_FLOAT_MODE_SET || tiny / 2 == 0);
}

static ge_status meet_in_node(ge_call *call) {
    return meet() ? GE_OK : ge_call_fail(call, "alone, or with denormals");
}

static void meet_in_task(void *met, int64_t index, void *scratch) {
    (void)index, (void)scratch;
    *(atomic_int *)met += meet();
}

static ge_status meet_in_loop(ge_call *call) {
    atomic_int met = 0;
    ge_parallel_for(call, 4, meet_in_task, &met);
    return met == 4 ? GE_OK : ge_call_fail(call, "alone, or with denormals");
}

Test(session, ops_without_a_cost_spread_over_all_threads_with_denormals_flushed) {
    ge_engine *engine = logged_engine(4, 0);
    ge_session *sessions[] = {session_of(engine, four_hooks, 10, 0),
                              session_of(engine, forked_recursion, 10, 2),
                              session_of(engine, one_hook, 10, 0)};
    for (size_t i = 0; i < 3; i++) {
        hook = i < 2 ? meet_in_node : meet_in_loop;
        for (int32_t run = 0; run < 12; run++) {
            uint64_t mode = ge_float_mode();
            test_run(sessions[i], NULL, 0);
            cr_assert_eq(ge_float_mode(), mode);
        }
    }
    cr_assert_eq(arrivals, 3 * 12 * 4);
}

static ge_status note_threads(ge_call *call) {
    static atomic_int inside;
    arrivals += ++inside > 1;
    sleep_us(2000);
    inside--;
    (void)call;
    return GE_OK;
}

Test(session, ops_that_were_cheap_spread_again_once_they_grow_heavy) {
    ge_session *session = session_of(logged_engine(2, 0), four_hooks, 10, 0);
    for (int32_t run = 0; run < 300; run++) {
        test_run(session, NULL, 0);
    }
    hook = note_threads;
    for (int32_t run = 0; run < 300 && arrivals == 0; run++) {
        test_run(session, NULL, 0);
    }
    cr_assert_gt(arrivals, 0);
}

static const ge_pool *observed_pool;

static ge_status count_callers(ge_call *call) {
    (void)call;
    arrivals += observed_pool->callers;
    return GE_OK;
}

Test(session, only_a_run_with_enough_work_uses_the_pool) {
    ge_engine *engine = logged_engine(2, 0);
    observed_pool = engine->pool;
    ge_session *session = session_of(engine, one_hook, 10, 0);
    hook = count_callers;
    test_run(session, NULL, 0);
    cr_assert_eq(arrivals, 1, "an op without a cost is taken to be heavy");
    for (int32_t run = 0; run < 100 && arrivals > 0; run++) {
        arrivals = 0;
        test_run(session, NULL, 0);
    }
    cr_assert_eq(arrivals, 0);
}

enum { CALLERS = 6 };

static void *run_often(void *session) {
    for (int32_t i = 0; i < 15; i++) {
        if (ge_session_run(session, NULL) != GE_OK) {
            return NULL;
        }
    }
    return session;
}

Test(session, many_threads_share_one_model) {
    ge_engine *engine = logged_engine(4, 0);
    const char *graph = random_graph(7, 24, 1, true);
    ge_model *model = model_of(engine, graph, 0);
    ge_session *want = test_session(model_of(engine, graph, GE_MODEL_REFERENCE));
    pthread_t threads[CALLERS];
    has_delays = true;
    for (int32_t i = 0; i < CALLERS; i++) {
        ge_session *session = test_session(model);
        set_inputs(session, i, 50 + i, 2);
        cr_assert_eq(pthread_create(&threads[i], NULL, run_often, session), 0);
    }
    for (int32_t i = 0; i < CALLERS; i++) {
        void *got = NULL;
        pthread_join(threads[i], &got);
        set_inputs(want, i, 50 + i, 2);
        test_run(want, NULL, 0);
        assert_same_outputs(got, want);
    }
}

static const void *seen_input, *seen_output;

static ge_status note_operands(ge_call *call) {
    seen_input = call->in[0]->data;
    seen_output = call->out[0]->data;
    return GE_OK;
}

Test(session, kernels_use_the_callers_own_buffers) {
    ge_engine *engine = logged_engine(2, 0);
    hook = note_operands;
    for (int64_t length = 1; length <= 10000; length *= 100) {
        ge_session *session = session_of(engine, one_hook, 0, 0);
        ge_tensor x = test_tensor(GE_INT32, SHAPE(length), NULL);
        void *buffer = test_tensor(GE_INT32, SHAPE(length), NULL).data;
        cr_assert_eq(ge_session_bind_output(session, 0, buffer, 4 * length, NULL), GE_OK);
        cr_assert_eq(test_run(session, &x, 1)->data, buffer);
        cr_assert(seen_input == x.data && seen_output == buffer);
        cr_assert_eq(ge_session_bind_output(session, 0, buffer, 4 * length - 1, NULL), GE_OK);
        ASSERT_CONTAINS(run_error(session, GE_INVALID), "but its buffer has");
        cr_assert_eq(ge_session_bind_output(session, 0, NULL, 0, NULL), GE_OK);
        cr_assert_eq(test_run(session, NULL, 0)->data, seen_output);
        cr_assert_neq(seen_output, buffer);
    }
}

Test(session, an_output_may_be_the_next_input) {
    ge_engine *engine = logged_engine(2, 0);
    const char *graph = "nodes: [{op: test.Mix, in: [x, x, x], out: y}]\noutputs: [y, x, y, one]";
    ge_session *got = session_of(engine, graph, 100, 0);
    ge_session *want = test_session(model_of(engine, graph, GE_MODEL_REFERENCE));
    set_inputs(want, 1, 100, 0);
    for (int32_t run = 0; run < 6; run++) {
        run_both(got, want);
        cr_assert_eq(ge_session_set_input(got, 0, ge_session_output(got, run % 3), NULL), GE_OK);
        cr_assert_eq(ge_session_set_input(want, 0, ge_session_output(want, run % 3), NULL), GE_OK);
    }
}

Test(session, a_shape_follows_the_value_of_an_input) {
    const char *graph = "nodes: [{op: Range, in: [zero, n, one], out: r},\n"
                        "        {op: ReduceSum, in: r, out: y, keepdims: 0}]\n"
                        "outputs: [y, r]";
    ge_session *session = session_of(logged_engine(2, 0), graph, 1, 0);
    static const int32_t lengths[] = {5, 5, 0, 300, 5};
    for (size_t i = 0; i < sizeof lengths / sizeof lengths[0]; i++) {
        set_inputs(session, 1, 1, lengths[i]);
        cr_assert_eq(2 * test_element(test_run(session, NULL, 0), 0),
                     lengths[i] * (lengths[i] - 1));
        cr_assert_eq(ge_session_output(session, 1)->shape[0], lengths[i]);
    }
}

Test(session, a_scalar_loop_may_rotate_its_values) {
    for (int32_t keeps_previous = 0; keeps_previous <= 1; keeps_previous++) {
        const char *text =
            test_format("nodes: [{op: While, in: [n, zero, one, zero], out: [m, y, b, c],\n"
                        "         cond: test, body: body}]\n"
                        "outputs: [y, c]\n"
                        "subgraphs:\n"
                        "  test: {inputs: [n, a, b, c], outputs: [again],\n"
                        "         nodes: [{op: Greater, in: [n, zero], out: again}]}\n"
                        "  body: {inputs: [n, a, b, c], outputs: [m, b, sum, %s], nodes: [\n"
                        "    {op: Sub, in: [n, one], out: m}, {op: Add, in: [a, b], out: sum}]}",
                        keeps_previous ? "a" : "c");
        ge_session *session = session_of(logged_engine(1, 0), text, 1, 30);
        cr_assert_eq(test_element(test_run(session, NULL, 0), 0), 832040);
        cr_assert_eq(test_element(ge_session_output(session, 1), 0), keeps_previous ? 514229 : 0);
    }
}

typedef struct event_log {
    atomic_int counts[GE_EVENT_WAIT + 1];
    atomic_int workers, faults;
} event_log;

static void log_event(void *user, const ge_event *event) {
    event_log *log = user;
    log->counts[event->kind]++;
    log->workers |= 1 << event->worker;
    log->faults += event->end_ns < event->start_ns || event->start_ns <= 0;
    if (event->kind == GE_EVENT_NODE) {
        log->faults += strcmp(event->output_names[0], event->node) != 0 ||
                       event->outputs[0]->shape[0] != 10 || strcmp(event->graph, "main") != 0;
    }
    if (event->kind <= GE_EVENT_HELP) {
        log->faults += strncmp(event->op, "test.", 5) != 0 || !event->kernel;
    }
}

Test(session, an_observer_sees_nodes_steals_help_and_waits) {
    ge_engine *engine = logged_engine(4, 0);
    for (int32_t in_loop = 0; in_loop <= 1; in_loop++) {
        ge_session *session = session_of(engine, in_loop ? one_hook : four_hooks, 10, 0);
        hook = in_loop ? meet_in_loop : meet_in_node;
        event_log log = {0};
        ge_session_observe(session, log_event, &log);
        test_run(session, NULL, 0);
        ge_session_observe(session, NULL, NULL);
        test_run(session, NULL, 0);
        cr_assert_eq(log.counts[GE_EVENT_NODE], in_loop ? 1 : 5);
        cr_assert_eq(log.counts[in_loop ? GE_EVENT_HELP : GE_EVENT_STEAL], 3);
        cr_assert_eq(log.counts[GE_EVENT_WAIT], 3);
        cr_assert(log.workers == 0xf && log.faults == 0);
    }
}

static const char *refusal(ge_session *session, size_t index, ge_tensor tensor) {
    ge_error error;
    cr_assert_eq(ge_session_set_input(session, index, &tensor, &error), GE_INVALID);
    return test_format("%s", error.message);
}

Test(session, inputs_and_buffers_are_checked) {
    ge_session *session = test_session(test_model(
        test_engine(1, NULL),
        "gengine: 1\n"
        "inputs: {a: {type: int32, shape: [n]}, b: {type: int32, shape: [n], default: [1, 2]}}\n"
        "nodes: [{op: Add, in: [a, b], out: y}]\n"
        "outputs: [y]",
        0));
    ASSERT_CONTAINS(run_error(session, GE_INVALID), "input 'a' is not set");
    ge_tensor three = test_tensor(GE_INT32, SHAPE(3), (int32_t[]){1, 2, 3});
    ge_tensor bad = {(char *)three.data + 1, GE_INT32, 1, {1}};
    ASSERT_CONTAINS(refusal(session, 2, three), "there is no input 2");
    ASSERT_CONTAINS(refusal(session, 0, bad), "is not aligned");
    ASSERT_CONTAINS(refusal(session, 0, (ge_tensor){NULL, GE_INT32, 1, {1}}), "has no data");
    ASSERT_CONTAINS(refusal(session, 0, (ge_tensor){three.data, GE_INT32, 1, {-1}}), "negative");
    ASSERT_CONTAINS(refusal(session, 0, test_tensor(GE_INT64, SHAPE(3), NULL)), "must be int32[?]");
    cr_assert_eq(ge_session_bind_output(session, 1, three.data, 12, NULL), GE_INVALID);
    cr_assert_eq(ge_session_bind_output(session, 0, bad.data, 4, NULL), GE_INVALID);
    cr_assert_eq(test_element(test_run(session, (ge_tensor[]){three, three}, 2), 2), 6);
    cr_assert_eq(ge_session_set_input(session, 1, NULL, NULL), GE_OK);
    ASSERT_CONTAINS(run_error(session, GE_INVALID), "dimension 'n' is 3 in input 'a', but 2 in");
    three.shape[0] = 2;
    cr_assert_eq(test_element(test_run(session, &three, 1), 1), 4);
}

Test(session, a_default_as_large_as_weights_can_still_be_set) {
    const char *values = "1";
    for (int32_t i = 1; i < 300; i++) {
        values = test_format("%s, 1", values);
    }
    const char *port = test_format("{type: int32, shape: [300], default: [%s]}", values);
    ge_session *session =
        test_session(test_model(test_engine(2, NULL),
                                test_format("gengine: 1\ninputs: {a: %s, b: %s}\n"
                                            "nodes: [{op: Add, in: [a, b], out: y}]\noutputs: [y]",
                                            port, port),
                                0));
    ge_tensor zeros = test_tensor(GE_INT32, SHAPE(300), NULL);
    for (int32_t run = 0; run < 4; run++) {
        cr_assert_eq(ge_session_set_input(session, 0, run % 2 ? &zeros : NULL, NULL), GE_OK);
        cr_assert_eq(test_element(test_run(session, NULL, 0), 299), run % 2 ? 1 : 2);
    }
}

typedef struct hearing {
    ge_session *session;
    int32_t count, cancel_at;
} hearing;

static void hear(void *user, const char *name, const ge_tensor *value) {
    hearing *self = user;
    cr_assert(strcmp(name, "step") == 0 && test_element(value, 0) == self->count);
    if (++self->count == self->cancel_at) {
        ge_session_cancel(self->session);
    }
}

Test(session, a_listener_gets_each_value_in_turn_and_may_cancel) {
    const char *graph =
        "nodes:\n"
        "- {op: While, in: zero, out: y,\n"
        "   cond: {inputs: [i], nodes: [{op: Less, in: [i, n], out: again}], outputs: [again]},\n"
        "   body: {inputs: [i], outputs: [next], nodes: [{op: Add, in: [i, one], out: next},\n"
        "                                                {op: gengine.Yield, in: i, as: step}]}}\n"
        "outputs: [y]";
    const uint32_t modes[] = {0, GE_MODEL_NO_OPTIMIZE, GE_MODEL_REFERENCE};
    for (size_t i = 0; i < GE_COUNT_OF(modes); i++) {
        hearing heard = {test_session(model_of(logged_engine(2, 0), graph, modes[i])), 0, 1050};
        set_inputs(heard.session, 0, 1, 1000);
        ge_session_listen(heard.session, hear, &heard);
        cr_assert(test_element(test_run(heard.session, NULL, 0), 0) == 1000 && heard.count == 1000);
        heard.count = 0;
        heard.cancel_at = 7;
        run_error(heard.session, GE_CANCELLED);
        ge_session_listen(heard.session, NULL, NULL);
        cr_assert(test_element(test_run(heard.session, NULL, 0), 0) == 1000 && heard.count == 7);
    }
}
