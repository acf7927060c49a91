/* What kernels and delegates keep for a session and for a plan, and when it is given back. */
#include "allocator.h"
#include "inside.h"

static ge_error calls; /* the callbacks so far */
static bool cannot_open;
static int alive; /* contexts and plans */

static ge_status open_counter(const void *state, void **session, ge_error *error) {
    (void)state;
    if (cannot_open) {
        return GE_FAIL(error, GE_FAILED, "no queue is left");
    }
    ge_error_append(&calls, "open ");
    *session = calloc(1, sizeof(float));
    alive++;
    return GE_OK;
}

static void close_counter(const void *state, void *session) {
    (void)state;
    ge_error_append(&calls, "close ");
    free(session);
    alive--;
}

static void destroy_length(const void *prepared) {
    ge_error_append(&calls, "destroy%d ", *(const int *)prepared);
    free((void *)prepared);
    alive--;
}

static ge_status prepare_length(ge_call *call, ge_setup *setup) {
    cr_assert_not_null(call->session);
    int *length = malloc(sizeof *length);
    *length = (int)ge_tensor_count(call->in[0]);
    ge_error_append(&calls, "prepare%d ", *length);
    call->prepared = length;
    setup->destroy = destroy_length;
    alive++;
    return GE_OK;
}

/* Gives the number of runs that have used this context. */
static ge_status count_runs(ge_call *call) {
    float runs = ++*(float *)call->session;
    for (int i = 0; i < *(const int *)call->prepared; i++) {
        ((float *)call->out[0]->data)[i] = runs;
    }
    return GE_OK;
}

static ge_status start(const ge_graph *model, const char *const *options, void **self,
                       ge_error *error) {
    (void)error;
    *self = (void *)model;
    ge_graph_log(model, GE_LOG_WARNING, "%s, %s", *options, ge_graph_setting(model, "npu.mode"));
    return GE_OK;
}

static void finish(void *self) {
    ge_graph_log(self, GE_LOG_WARNING, "finished");
}

static const char *refuse(void *self, const ge_node *node) {
    (void)self;
    return strcmp(ge_node_op(node), "Neg") ? "not a Neg" : NULL;
}

static ge_status prepare_region(void *self, const ge_graph *region, void **state, ge_error *error) {
    (void)self, (void)region, (void)state, (void)error;
    return GE_OK;
}

static ge_status open_device(void *self, void **session, ge_error *error) {
    return open_counter(self, session, error);
}

static void close_device(void *self, void *session) {
    close_counter(self, session);
}

static ge_status init(ge_registry *registry) {
    ge_more_phases more = {sizeof more, open_counter, close_counter};
    ge_phases phases = {.run = count_runs, .prepare = prepare_length};
    ge_op op = {.name = "test.Count",
                .flags = GE_OP_IMPURE,
                .inputs = "x:float32",
                .outputs = "y:float32",
                .kernel = phases,
                .more = &more};
    ge_delegate delegate = {.name = "npu",
                            .start = start,
                            .finish = finish,
                            .refuse = refuse,
                            .prepare = prepare_region,
                            .resize = prepare_length,
                            .execute = count_runs,
                            .open_session = open_device,
                            .close_session = close_device};
    ge_kernel kernel = {
        .name = "count", .op = "Relu", .priority = 200, .phases = phases, .more = &more};
    GE_TRY(ge_register_kernels(registry, &kernel, 1));
    ge_registry_log(registry, GE_LOG_WARNING, "loaded\033[2J");
    GE_TRY(ge_register_ops(registry, &op, 1));
    return ge_register_delegate(registry, &delegate);
}

static const ge_plugin plugin = {GE_ABI_VERSION, "test", "", init};

#define WITH_ANY_X "gengine: 1\ninputs: {x: {type: float32, shape: [n]}}\n"

static const char counts[] = WITH_ANY_X "nodes: [{op: test.Count, in: x, out: y}]\noutputs: [y]\n";
static const char two_regions[] =
    WITH_ANY_X "nodes: [{op: Neg, in: x, out: a}, {op: Abs, in: a, out: b},\n"
               "  {op: Neg, in: b, out: y}]\noutputs: [y]\n";
static const char *const npu[] = {"npu:device=1", NULL}, *const settings[] = {"npu.mode=eco", NULL};

static ge_model *load(const char *yaml, uint32_t flags) {
    ge_model_options options = {.flags = flags, .delegates = npu, .settings = settings};
    ge_model *model = NULL;
    ge_error error;
    ASSERT_OK(try_load(plain_engine(2, &plugin), yaml, options, &model, &error));
    return model;
}

static float run_at(ge_session *session, int64_t length) {
    ge_tensor x = test_tensor(GE_FLOAT32, SHAPE(length), (float[]){5, 5, 5});
    return *(const float *)test_run(session, &x, 1)->data;
}

Test(lifetimes, each_session_has_a_context_that_outlives_its_plans) {
    for (int i = 0; i < MODE_COUNT; i++) {
        ge_model *model = load(counts, modes[i]);
        ge_session *one = test_session(model), *other = test_session(model);
        cr_assert(run_at(one, 2) == 1 && run_at(one, 3) == 2 && run_at(other, 2) == 1);
        ge_session_trim(one);
        cr_assert(run_at(one, 2) == 3 && run_at(other, 2) == 2);
        test_release();
        cr_assert_eq(alive, 0);
    }
}

Test(lifetimes, each_node_has_its_own_context_from_an_op_or_a_kernel) {
    ge_model *model =
        load(WITH_ANY_X "nodes: [{op: test.Count, in: x, out: a},\n"
                        "  {op: Relu, in: a, out: b}, {op: Relu, in: b, out: y}]\noutputs: [y]\n",
             0);
    cr_assert_eq(run_at(test_session(model), 2), 1);
}

Test(lifetimes, a_step_of_dynamic_shape_destroys_what_it_prepared_before) {
    ge_session *session = test_session(load(
        WITH_ANY_X "nodes: [{op: NonZero, in: x, out: a}, {op: Cast, in: a, out: b, to: float32},\n"
                   "  {op: test.Count, in: b, out: y}]\noutputs: [y]\n",
        0));
    for (int i = 1; i <= 2; i++) {
        ge_tensor x = test_tensor(GE_FLOAT32, SHAPE(2), (float[]){1, i == 2});
        cr_assert_eq(*(const float *)test_run(session, &x, 1)->data, i);
    }
    test_release();
    cr_assert_str_eq(calls.message, "open prepare1 destroy1 prepare2 destroy2 close ");
}

Test(lifetimes, the_regions_of_a_delegate_share_a_context) {
    ge_model *model = load(two_regions, 0);
    ge_session *session = test_session(model);
    cr_assert(run_at(session, 3) == 2 && run_at(session, 3) == 4);
    ge_session_trim(session);
    cr_assert_str_eq(calls.message, "open prepare3 prepare3 destroy3 destroy3 ");
    cr_assert_eq(run_at(test_session(model), 2), 2);
    test_release();
    cr_assert_eq(alive, 0);
}

Test(lifetimes, a_delegate_without_a_session_falls_back_and_a_kernel_fails) {
    cannot_open = true;
    cr_assert_eq(run_at(test_session(load(two_regions, 0)), 2), -5);
    ASSERT_CONTAINS(warnings(), "no queue is left");
    ge_session *session = test_session(load(counts, 0));
    ge_tensor x = test_tensor(GE_FLOAT32, SHAPE(2), NULL);
    ge_error error;
    ASSERT_OK(ge_session_set_input(session, 0, &x, &error));
    cr_assert_eq(ge_session_run(session, &error), GE_FAILED);
    ASSERT_CONTAINS(error.message, "test.Count 'y': no queue is left");
    cannot_open = false;
    cr_assert_eq(run_at(session, 2), 1);
}

Test(lifetimes, a_plugin_logs_from_its_init_to_its_finish) {
    load(two_regions, 0);
    test_release();
    cr_assert_str_eq(warnings(), "loaded?[2J; device=1, eco; finished; ");
}

Test(lifetimes, nothing_is_left_open_when_memory_runs_out) {
    counting_allocator memory = {0};
    ge_engine_options engine_options = {.size = sizeof engine_options,
                                        .threads = 1,
                                        .allocator = counting_hook(&memory),
                                        .plugin_dirs = (const char *[]){TEST_PLUGIN_DIR, NULL},
                                        .plugins = (const ge_plugin *[]){&plugin, NULL},
                                        .skip_bundled = true};
    ge_engine *engine = NULL;
    ge_error error;
    ASSERT_OK(ge_engine_create(&engine_options, &engine, &error));
    ge_model_options options = {.delegates = npu, .settings = settings};
    ge_tensor x = test_tensor(GE_FLOAT32, SHAPE(2), NULL);
    for (int i = 0; i < 2; i++) {
        ge_model *model = NULL;
        ASSERT_OK(try_load(engine, i ? two_regions : counts, options, &model, &error));
        for (size_t spared = 0, status = GE_NO_MEMORY; status != GE_OK; spared++) {
            ge_session *session = NULL;
            ASSERT_OK(ge_session_create(model, &session, &error));
            ASSERT_OK(ge_session_set_input(session, 0, &x, &error));
            memory.refuse_from = memory.requests + spared;
            memory.refuse_to = SIZE_MAX;
            status = ge_session_run(session, &error);
            memory.refuse_to = 0;
            ge_session_destroy(session);
            cr_assert((status == GE_OK || status == GE_NO_MEMORY) && alive == 0, "%s",
                      error.message);
        }
    }
    test_release();
    ge_engine_destroy(engine);
    cr_assert_eq(memory.bytes, 0);
}
