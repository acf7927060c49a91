/* Turns the shared flags into an engine, a model and a session. */
#include "runner.h"

static void cancel_session(void *session) {
    ge_session_cancel(session);
}

static bool open_session(model_runner *runner, const options *arguments, ge_error *error) {
    if (ge_session_create(runner->model, &runner->session, error) != GE_OK) {
        return false;
    }
    ge_session_set_timeout(runner->session, arguments->timeout);
    ge_session_set_seed(runner->session, arguments->seed);
    return interrupt_watch(&runner->hook, cancel_session, runner->session, error);
}

static void log_message(void *user, ge_log_level level, const char *message) {
    const options *arguments = user;
    /* The list of plugins has the same warnings in it. */
    if (arguments->verbose || (level == GE_LOG_WARNING && arguments->command->bit != FOR_PLUGINS)) {
        print_note(level == GE_LOG_WARNING ? "warning" : "note", "%s", message);
    }
}

bool open_engine(const options *arguments, ge_engine **engine, ge_error *error) {
    ge_engine_options settings = {
        .size = sizeof settings,
        .threads = arguments->reference ? 1 : (int32_t)arguments->threads,
        .bind = arguments->bind,
        .bind_caller = arguments->bind && strcmp(arguments->bind, "none") != 0,
        .plugin_dirs = arguments->plugin_dirs.items,
        .max_memory = arguments->max_memory,
        .log = log_message,
        .log_user = (void *)arguments,
    };
    return ge_engine_create(&settings, engine, error) == GE_OK;
}

ge_model_options model_options(const options *arguments) {
    return (ge_model_options){
        .size = sizeof(ge_model_options),
        .flags = (arguments->no_optimize ? GE_MODEL_NO_OPTIMIZE : 0) |
                 (arguments->reference ? GE_MODEL_REFERENCE : 0) |
                 (arguments->strict_delegate ? GE_MODEL_STRICT_DELEGATE : 0) |
                 (arguments->map_weights ? GE_MODEL_MAP_WEIGHTS : 0),
        .weights = arguments->weights,
        .delegates = arguments->delegates.items,
        .settings = arguments->settings.items,
        .shapes = arguments->shapes.items,
        .allow_dirs = arguments->allow_dirs.items,
        .sample_rates = arguments->sample_rates.items,
        .outputs = arguments->only.items,
        .cache_dir = arguments->cache_dir,
        .states = arguments->states.items,
    };
}

void runner_unload(model_runner *runner) {
    interrupt_unwatch(&runner->hook);
    ge_session_destroy(runner->session);
    ge_model_destroy(runner->model);
    runner->session = NULL;
    runner->model = NULL;
}

bool runner_load(model_runner *runner, const options *arguments, const char *path,
                 const ge_model_options *settings, ge_error *error) {
    runner_unload(runner);
    int64_t start = now_ns();
    bool loaded = ge_model_load(runner->engine, path, settings, &runner->model, error) == GE_OK &&
                  open_session(runner, arguments, error);
    runner->load_ns = now_ns() - start;
    return loaded;
}

bool runner_load_variant(model_runner *runner, const options *arguments,
                         const char *const *extra_outputs, uint32_t extra_flags, ge_error *error) {
    ge_model_options settings = model_options(arguments);
    settings.extra_outputs = extra_outputs;
    settings.flags |= extra_flags;
    return runner_load(runner, arguments, arguments->operands.items[0], &settings, error);
}

bool runner_open(model_runner *runner, const options *arguments, ge_error *error) {
    return open_engine(arguments, &runner->engine, error) &&
           runner_load_variant(runner, arguments, NULL, 0, error);
}

void runner_close(model_runner *runner) {
    runner_unload(runner);
    ge_engine_destroy(runner->engine);
    runner->engine = NULL;
}

void suggest_shapes(const ge_model *model) {
    char *flags = NULL;
    size_t length = 0;
    FILE *stream = check_allocation(open_memstream(&flags, &length));
    for (size_t i = 0; i < ge_model_input_count(model); i++) {
        const ge_port *port = ge_model_input(model, i);
        const ge_tensor *tensor = &port->tensor;
        bool takes_a_file = tensor->type == GE_UINT8 && tensor->rank == 1;
        bool varies =
            ge_tensor_count(tensor) < 0 && !takes_a_file && !ge_type_is_container(tensor->type);
        for (int32_t axis = 0; varies && axis < tensor->rank; axis++) {
            if (axis == 0) {
                fprintf(stream, " --shape %s", port->name);
            }
            fprintf(stream, "%c%" PRId64, axis ? 'x' : '=',
                    tensor->shape[axis] < 0 ? 1 : tensor->shape[axis]);
        }
    }
    if (fclose(stream) == 0 && length > 0) {
        fflush(stdout);
        print_note("note", "to fix the dimensions that vary, add flags such as%s", flags);
    }
    free(flags);
}
