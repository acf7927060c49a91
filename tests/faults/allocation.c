/* Fails each allocation in turn, from the engine's creation to the end of two runs. */
#include "allocator.h"
#include "exercise.h"
#include "support.h"

typedef struct attempt {
    const char *path;
    uint32_t flags;
    ge_engine *engine;
    uint64_t digest;
    ge_error error;
} attempt;

typedef ge_status (*work)(attempt *self);

static counting_allocator allocator;

static ge_status create_engine(attempt *self) {
    ge_engine_options options = {.size = sizeof options,
                                 .threads = 2,
                                 .skip_bundled = true,
                                 .plugin_dirs = (const char *[]){TEST_PLUGIN_DIR, NULL},
                                 .allocator = counting_hook(&allocator)};
    return ge_engine_create(&options, &self->engine, &self->error);
}

/* Refuses one request, or with `for_good` that and all later ones. Every attempt must either say
 * that memory ran out or give the right result, and leave nothing behind. */
static void sweep(attempt *self, work run, bool for_good) {
    size_t before = allocator.bytes;
    self->digest = 0;
    cr_assert_eq(run(self), GE_OK, "%s", self->error.message);
    uint64_t want = self->digest;
    size_t refusals = 0;
    for (size_t turn = 0; turn == 0 || allocator.requests > allocator.refuse_from; turn++) {
        allocator.requests = 0;
        allocator.refuse_from = turn;
        allocator.refuse_to = for_good ? SIZE_MAX : turn + 1;
        self->digest = 0;
        self->error = (ge_error){0};
        ge_status status = run(self);
        bool is_refused = status == GE_NO_MEMORY && self->error.status == GE_NO_MEMORY &&
                          strstr(self->error.message, "memory");
        if (!(is_refused || (status == GE_OK && self->digest == want)) ||
            allocator.bytes != before) {
            cr_assert_fail("%s, allocation %zu: status %d, '%s', %zu bytes leaked", self->path,
                           turn, status, self->error.message, allocator.bytes - before);
        }
        refusals += is_refused;
    }
    allocator.refuse_to = 0;
    cr_assert_gt(refusals, 0);
}

static void check(work run, const char *relative, uint32_t flags) {
    attempt self = {.path = test_source_path(relative), .flags = flags};
    cr_assert_eq(create_engine(&self), GE_OK, "%s", self.error.message);
    sweep(&self, run, false);
    sweep(&self, run, true);
    ge_engine_destroy(self.engine);
    cr_assert_eq(allocator.bytes, 0);
}

static ge_status run_twice(attempt *self, ge_model *model, ge_session *session) {
    self->digest = 0;
    ge_session_reset(session);
    ge_status status = exercise_run(model, session, 2, 0, &self->digest, &self->error);
    return status == GE_OK ? exercise_run(model, session, 3, 0, &self->digest, &self->error)
                           : status;
}

static ge_status use_model(attempt *self, ge_model *model) {
    ge_session *session = NULL;
    ge_status status = ge_session_create(model, &session, &self->error);
    status = status == GE_OK ? run_twice(self, model, session) : status;
    /* A session whose run failed must work once there is memory again. */
    if (session && status == GE_NO_MEMORY && allocator.refuse_to != SIZE_MAX) {
        status = run_twice(self, model, session);
        cr_assert_eq(status, GE_OK, "%s", self->error.message);
    }
    ge_session_destroy(session);
    ge_model_destroy(model);
    return status;
}

static ge_status load_and_run(attempt *self) {
    ge_model_options options = {.size = sizeof options, .flags = self->flags};
    ge_model *model = NULL;
    ge_status status = ge_model_load(self->engine, self->path, &options, &model, &self->error);
    return status == GE_OK ? use_model(self, model) : status;
}

static void check_all_modes(const char *relative) {
    check(load_and_run, relative, 0);
    check(load_and_run, relative, GE_MODEL_NO_OPTIMIZE);
    check(load_and_run, relative, GE_MODEL_REFERENCE);
}

Test(allocation, in_a_control_flow_graph) {
    check_all_modes("tests/compatibility/v1/graphs/control_flow.yaml");
}

Test(allocation, in_a_graph_with_state) {
    check_all_modes("tests/fuzz/cases/yaml/good-state");
}

Test(allocation, in_a_graph_of_short_forms) {
    check_all_modes("tests/fuzz/cases/yaml/good-short-forms");
}

Test(allocation, in_a_graph_with_strings_and_containers) {
    check_all_modes("tests/fuzz/cases/yaml/good-types");
}

Test(allocation, in_a_graph_with_imports_weights_and_files) {
    check(load_and_run, "tests/compatibility/v1/graphs/files.yaml", 0);
}

Test(allocation, in_an_onnx_model) {
    check_all_modes("tests/fuzz/cases/onnx/good-network");
}

Test(allocation, in_a_tflite_model) {
    check_all_modes("tests/fuzz/cases/tflite/good-network");
}

Test(allocation, in_tflite_models_with_state) {
    check(load_and_run, "tests/fuzz/cases/tflite/good-handles", 0);
    check(load_and_run, "tests/fuzz/cases/tflite/good-integer-lstm", 0);
}

Test(allocation, in_mindspore_models) {
    check_all_modes("tests/fuzz/cases/ms/good-network");
    check(load_and_run, "tests/fuzz/cases/ms/good-compressed-loop", 0);
}

static ge_status convert(attempt *self) {
    return ge_model_convert(self->engine, self->path, NULL, test_temporary_path("out.yaml"),
                            &self->error);
}

Test(allocation, in_convert) {
    check(convert, "tests/fuzz/cases/onnx/good-network", 0);
    check(convert, "tests/fuzz/cases/yaml/good-state", 0);
    check(convert, "tests/fuzz/cases/yaml/good-types", 0);
    check(convert, "tests/fuzz/cases/yaml/good-short-forms", 0);
}

static ge_status open_stream(attempt *self) {
    ge_model *model = NULL;
    ge_session *session = NULL;
    ge_stream *stream = NULL;
    ge_status status = ge_model_load(self->engine, self->path, NULL, &model, &self->error);
    status = status == GE_OK ? ge_session_create(model, &session, &self->error) : status;
    status = status == GE_OK
                 ? ge_session_set_state(session, 0, ge_session_state(session, 0), &self->error)
                 : status;
    status = status == GE_OK ? ge_stream_create(session, NULL, &stream, &self->error) : status;
    ge_stream_destroy(stream);
    ge_session_destroy(session);
    ge_model_destroy(model);
    return status;
}

Test(allocation, in_opening_a_stream) {
    check(open_stream, "tests/fuzz/cases/yaml/good-state", 0);
}

static ge_status build_and_run(attempt *self) {
    ge_builder *builder = NULL;
    ge_model *model = NULL;
    ge_status status = ge_builder_create(self->engine, 0, &builder, &self->error);
    if (status != GE_OK) {
        return status;
    }
    ge_builder_add_constant(builder, "c", &(ge_tensor){.data = &(float){2}, .type = GE_FLOAT32});
    ge_builder_add_input(builder, "x", &(ge_tensor){NULL, GE_FLOAT32, 1, {GE_UNKNOWN}});
    ge_builder_add_node(builder, "Call", (const char *[]){"x", NULL}, (const char *[]){"y", NULL},
                        "graph: twice");
    ge_builder_add_output(builder, "y");
    ge_builder_select(builder, "twice");
    ge_builder_add_input(builder, "x", NULL);
    ge_builder_add_node(builder, "Mul", (const char *[]){"x", "c", NULL},
                        (const char *[]){"y", NULL}, NULL);
    ge_builder_add_output(builder, "y");
    status = ge_model_build(builder, NULL, &model, &self->error);
    ge_builder_destroy(builder);
    return status == GE_OK ? use_model(self, model) : status;
}

Test(allocation, in_a_builder) {
    check(build_and_run, "", 0);
}

static ge_status load_tensor(attempt *self) {
    ge_port port = {.size = sizeof port, .tensor = {.type = GE_FLOAT64, .rank = GE_UNKNOWN}};
    ge_tensor *tensor = NULL;
    ge_status status = ge_tensor_load(self->engine, self->path, &port, &tensor, &self->error);
    ge_tensor_destroy(tensor);
    return status;
}

Test(allocation, in_a_tensor_file) {
    check(load_tensor, "tests/compatibility/v1/graphs/offset.npy", 0);
}

static ge_status create_and_destroy_engine(attempt *self) {
    ge_status status = create_engine(self);
    ge_engine_destroy(status == GE_OK ? self->engine : NULL);
    return status;
}

Test(allocation, in_an_engine) {
    attempt self = {.path = "the engine"};
    sweep(&self, create_and_destroy_engine, false);
    sweep(&self, create_and_destroy_engine, true);
}
