/* The delegate mechanism, through a delegate that interprets a few ops and fails on request. */
#include "compiler/delegate/delegate.h"
#include "inside.h"

#include <gengine/kit/emit.h>
#include <gengine/kit/match.h>
#include <math.h>
#include <stdatomic.h>
#include <unistd.h>

static struct {
    const char *takes; /* the ops, as one text */
    const char *fails; /* the phase */
    int regions, releases, finishes;
    atomic_int inside, overlaps, executions;
    const void *last_output;
} probe = {.takes = "Neg Abs Add Sub", .fails = ""};

static ge_status start(const char *const *options, void **self, ge_error *error) {
    (void)self;
    for (; *options; options++) {
        probe.fails = strchr(*options, '=') + 1;
    }
    strcpy(error->message, "no device");
    return !strcmp(probe.fails, "decline") ? GE_UNSUPPORTED
           : !strcmp(probe.fails, "init")  ? GE_INVALID
                                           : GE_OK;
}

static void finish(void *self) {
    (void)self;
    probe.finishes++;
}

static const char *refuse(void *self, const ge_node *node) {
    return strstr(self ? self : probe.takes, ge_node_op(node)) ? NULL : "not on my list";
}

static ge_status prepare(void *self, const ge_graph *region, void **state, ge_error *error) {
    (void)self;
    strcpy(error->message, "out of registers");
    *state = (void *)region;
    probe.regions += strcmp(probe.fails, "prepare") != 0;
    return strcmp(probe.fails, "prepare") ? GE_OK : GE_FAILED;
}

static ge_status resize(ge_call *call, ge_setup *setup) {
    setup->scratch_bytes = (size_t)ge_graph_value_count(call->state) * sizeof(float);
    return ge_tensor_count(call->out[0]) > 2 ? ge_call_fail(call, "too long") : GE_OK;
}

static void interpret(const ge_call *call, int64_t at) {
    const ge_graph *region = call->state;
    float *values = call->scratch;
    for (int32_t i = 0; i < call->in_count; i++) {
        values[ge_value_index(ge_graph_input(region, i))] = ((float *)call->in[i]->data)[at];
    }
    for (int32_t i = 0; ge_graph_node(region, i); i++) {
        const ge_node *node = ge_graph_node(region, i);
        float a = values[ge_value_index(ge_node_input(node, 0))];
        float b = values[ge_value_index(ge_node_input(node, ge_node_input_count(node) - 1))];
        values[ge_value_index(ge_node_output(node, 0))] = ge_node_is(node, "Neg")   ? -a
                                                          : ge_node_is(node, "Abs") ? fabsf(a)
                                                          : ge_node_is(node, "Add") ? a + b
                                                                                    : a - b;
    }
    for (int32_t i = 0; i < call->out_count; i++) {
        ((float *)call->out[i]->data)[at] = values[ge_value_index(ge_graph_output(region, i))];
    }
}

static ge_status execute(ge_call *call) {
    probe.overlaps += probe.inside++ > 0;
    probe.executions++;
    probe.last_output = call->out[0]->data;
    for (int64_t at = 0; at < ge_tensor_count(call->out[0]); at++) {
        interpret(call, at);
    }
    if (!strcmp(probe.fails, "slowly")) {
        usleep(200);
    }
    probe.inside--;
    return strcmp(probe.fails, "execute") ? GE_OK : ge_call_fail(call, "the device is on fire");
}

static void release(void *state) {
    (void)state;
    probe.releases++;
}

static ge_status init(ge_registry *registry) {
    ge_delegate delegate = {.name = "probe",
                            .init = start,
                            .finish = finish,
                            .refuse = refuse,
                            .prepare = prepare,
                            .resize = resize,
                            .execute = execute,
                            .release = release};
    GE_TRY(ge_register_delegate(registry, &delegate));
    delegate.name = "signs";
    delegate.data = "Neg Abs";
    return ge_register_delegate(registry, &delegate);
}

static const ge_plugin plugin = {GE_ABI_VERSION, "test", "", init};

static ge_status try_delegate(const char *yaml, const char *request, uint32_t flags,
                              ge_model **model, ge_error *error) {
    ge_model_options options = {.flags = flags, .delegates = (const char *[]){request, NULL}};
    return try_load(plain_engine(2, &plugin), yaml, options, model, error);
}

static ge_model *delegated(const char *yaml, const char *request, uint32_t flags) {
    ge_model *model = NULL;
    ge_error error;
    ASSERT_OK(try_delegate(yaml, request, flags, &model, &error));
    return model;
}

static const char chain[] =
    "gengine: 1\ninputs: {x: {type: float32, shape: [n]}}\n"
    "nodes: [{op: Abs, in: x, out: a}, {op: Neg, in: a, out: y}]\noutputs: [y]\n";

/* Joining Neg and Add would put Relu both after and before their region. */
static const char diamond[] =
    WITH_X "nodes: [{op: Neg, in: x, out: a}, {op: Relu, in: a, out: b},\n"
           "  {op: Add, in: [a, b], out: y}]\noutputs: [y]\n";

Test(delegates, a_region_writes_straight_into_the_callers_buffer) {
    ge_session *session = test_session(delegated(chain, "probe", GE_MODEL_STRICT_DELEGATE));
    float y[2];
    ge_error error;
    ASSERT_OK(ge_session_bind_output(session, 0, y, sizeof y, &error));
    ge_tensor x = test_tensor(GE_FLOAT32, SHAPE(2), (float[]){3, -4});
    test_run(session, &x, 1);
    cr_assert(y[0] == -3 && y[1] == -4);
    cr_assert_eq(probe.last_output, y);
    test_release();
    cr_assert(probe.regions == 1 && probe.releases == 1 && probe.finishes == 1);
}

Test(delegates, a_refused_node_splits_regions_and_keeps_its_reason) {
    ge_model *model = delegated(diamond, "probe", 0);
    ASSERT_OPS(model, "gengine.Region Relu gengine.Region");
    assert_maps(model, 1, -2, -1, 4);
    cr_assert_eq(model->program->delegation->refusals.count, 1);
    cr_assert_str_eq(model->program->delegation->refusals.items[0].reason, "probe: not on my list");
    ge_error error;
    cr_assert_eq(try_delegate(diamond, "probe", GE_MODEL_STRICT_DELEGATE, &model, &error),
                 GE_UNSUPPORTED);
    ASSERT_CONTAINS(error.message, "Relu 'b': no delegate takes it (probe: not on my list)");
}

Test(delegates, the_first_that_is_named_picks_first) {
    ge_model_options options = {.delegates = (const char *[]){"signs", "probe", NULL}};
    ge_model *model = NULL;
    ge_error error;
    ASSERT_OK(try_load(plain_engine(1, &plugin), diamond, options, &model, &error));
    const ge_graph *graph = model->program->graphs.items[0];
    cr_assert_str_eq(graph->nodes.items[0]->kernel_name, "signs");
    cr_assert_str_eq(graph->nodes.items[2]->kernel_name, "probe");
    assert_maps(model, 1, -2, -1, 4);
}

Test(delegates, regions_form_inside_loops) {
    const char *yaml = WITH_X
        "constants: {ten: {type: float32, value: 10}}\n"
        "nodes: [{op: While, cond: small, body: twice, in: x, out: y}]\noutputs: [y]\nsubgraphs:\n"
        "  small: {inputs: [v], outputs: [c], nodes: [{op: ReduceMax, in: v, out: m},\n"
        "          {op: Less, in: [m, ten], out: c}]}\n"
        "  twice: {inputs: [v], nodes: [{op: Add, in: [v, v], out: w}], outputs: [w]}\n";
    assert_maps(delegated(yaml, "probe", 0), 1, 2, 8, 16);
    cr_assert_eq(probe.executions, 3);
}

Test(delegates, declining_or_failing_to_compile_falls_back_unless_strict) {
    static const char *const cases[][2] = {{"probe:fail=decline", "declined: no device"},
                                           {"probe:fail=prepare", "compile: out of registers"}};
    for (size_t i = 0; i < GE_COUNT_OF(cases); i++) {
        ge_model *model = delegated(chain, cases[i][0], 0);
        ASSERT_OPS(model, "Abs Neg");
        ASSERT_CONTAINS(warnings(), cases[i][1]);
        assert_maps(model, 3, -4, -3, -4);
        ge_error error;
        cr_assert_neq(try_delegate(chain, cases[i][0], GE_MODEL_STRICT_DELEGATE, &model, &error),
                      GE_OK);
        ASSERT_CONTAINS(error.message, cases[i][1]);
    }
}

Test(delegates, bad_options_are_errors) {
    ge_model *model = NULL;
    ge_error error;
    cr_assert_eq(try_delegate(chain, "probe:fail=init", 0, &model, &error), GE_INVALID);
    ASSERT_CONTAINS(error.message, "delegate 'probe' failed to start: no device");
    cr_assert_eq(try_delegate(chain, "probe:fast", 0, &model, &error), GE_INVALID);
    ASSERT_CONTAINS(error.message, "'fast' is not key=value");
}

static const char *run_error(ge_model *model, const ge_tensor *x) {
    ge_session *session = test_session(model);
    ge_error error;
    ASSERT_OK(ge_session_set_input(session, 0, x, &error));
    cr_assert_neq(ge_session_run(session, &error), GE_OK);
    return test_format("%s", error.message);
}

Test(delegates, shapes_that_resize_refuses_run_on_the_cpu_unless_strict) {
    ge_model *model = delegated(chain, "probe", 0);
    ge_tensor x = test_tensor(GE_FLOAT32, SHAPE(3), (float[]){1, -2, 3});
    ge_tensor y = test_tensor(GE_FLOAT32, SHAPE(3), (float[]){-1, -2, -3});
    test_assert_close(test_run(test_session(model), &x, 1), &y, 0);
    ASSERT_CONTAINS(warnings(), "cannot take these shapes: too long");
    cr_assert_eq(probe.executions, 0);
    assert_maps(model, 3, -4, -3, -4);
    cr_assert_eq(probe.executions, 1);
    const char *message = run_error(delegated(chain, "probe", GE_MODEL_STRICT_DELEGATE), &x);
    ASSERT_CONTAINS(message, "too long");
}

Test(delegates, a_failure_in_execute_fails_the_run) {
    ge_tensor x = test_tensor(GE_FLOAT32, SHAPE(2), NULL);
    const char *message = run_error(delegated(chain, "probe:fail=execute", 0), &x);
    ASSERT_CONTAINS(message, "the device is on fire");
}

static void *run_often(void *session) {
    for (int i = 0; i < 20; i++) {
        ge_session_run(session, NULL);
    }
    return NULL;
}

Test(delegates, one_that_is_not_reentrant_gets_one_call_at_a_time) {
    ge_model *model = delegated(chain, "probe:run=slowly", 0);
    ge_tensor x = test_tensor(GE_FLOAT32, SHAPE(2), NULL);
    ge_session *sessions[] = {test_session(model), test_session(model)};
    test_run(sessions[0], &x, 1);
    test_run(sessions[1], &x, 1);
    pthread_t other;
    cr_assert_eq(pthread_create(&other, NULL, run_often, sessions[1]), 0);
    run_often(sessions[0]);
    pthread_join(other, NULL);
    cr_assert(probe.executions == 42 && probe.overlaps == 0);
}

static const char *random_graph(uint64_t *seed) {
    static const char *const ops[] = {"Neg", "Abs", "Relu", "Add", "Sub", "Max"};
    int count = 2 + (int)(test_random(seed) % 40);
    const char *yaml = "gengine: 1\ninputs: {v0: {type: float32, shape: [2]}}\nnodes:\n";
    const char *outputs = test_format("v%d", count);
    for (int i = 1; i <= count; i++) {
        uint64_t op = test_random(seed) % 6;
        int first = i - 1 - (int)(test_random(seed) % (i < 4 ? i : 4));
        const char *second = op < 3 ? "" : test_format(", v%d", (int)(test_random(seed) % i));
        yaml =
            test_format("%s- {op: %s, in: [v%d%s], out: v%d}\n", yaml, ops[op], first, second, i);
        outputs = test_random(seed) % 5 ? outputs : test_format("%s, v%d", outputs, i);
    }
    return test_format("%soutputs: [%s]\n", yaml, outputs);
}

/* Regions could be joined unless a path leads from one to the other through a third node. */
static void assert_maximal(const ge_graph *graph) {
    int32_t regions_before[64] = {0};
    int32_t seen = 0;
    for (int32_t i = 0; i < graph->nodes.count; i++) {
        const ge_node *node = graph->nodes.items[i];
        for (int32_t j = 0; j < node->input_count; j++) {
            const ge_node *producer = node->inputs[j]->producer;
            cr_assert(!producer || producer->index < i);
            int32_t count =
                producer ? regions_before[producer->index] + (producer->region && !node->region)
                         : 0;
            regions_before[i] = count > regions_before[i] ? count : regions_before[i];
        }
        cr_assert(!node->region || regions_before[i] == seen++);
    }
}

Test(delegates, random_graphs_get_maximal_regions_without_cycles_and_the_same_results) {
    static const char *const lists[] = {"Neg Abs Add Sub", "Neg Add", "Sub", "Abs Neg"};
    for (uint64_t number = 0; number < 200; number++) {
        uint64_t seed = number + 1;
        const char *yaml = random_graph(&seed);
        probe.takes = lists[number % 4];
        ge_model *model = delegated(yaml, "probe", 0);
        assert_maximal(model->program->graphs.items[0]);
        ge_session *got = test_session(model);
        ge_session *wanted = test_session(test_model(model->engine, yaml, GE_MODEL_REFERENCE));
        ge_tensor x = test_gaussian(seed, 1, SHAPE(2));
        test_run(got, &x, 1);
        test_run(wanted, &x, 1);
        for (size_t i = 0; i < ge_model_output_count(model); i++) {
            test_assert_close(ge_session_output(got, i), ge_session_output(wanted, i), 0);
        }
        test_release();
    }
    cr_assert_gt(probe.executions, 200);
}
