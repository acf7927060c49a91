/* Models: loading and converting one, and its inputs, outputs, states and files. */
#include "compiler/convert.h"
#include "formats/graph/model_file.h"
#include "objects.h"

/* Defaults that are larger together are taken for weights. */
enum { LARGEST_UNFROZEN = 1024 };

static bool has_large_defaults(const ge_graph *graph) {
    size_t bytes = 0;
    for (int32_t i = 0; i < graph->inputs.count; i++) {
        const ge_constant *default_value = graph->inputs.items[i].default_value;
        bytes += default_value ? ge_tensor_bytes(&default_value->tensor) : 0;
    }
    return bytes > LARGEST_UNFROZEN;
}

static ge_status align_defaults(const ge_graph *graph) {
    for (int32_t i = 0; i < graph->inputs.count; i++) {
        ge_constant *default_value = graph->inputs.items[i].default_value;
        if (default_value && !ge_constant_align(graph->module, default_value)) {
            return GE_NO_MEMORY;
        }
    }
    return GE_OK;
}

/* Only the delegates are needed again: the other options are already applied to the module. */
static ge_status keep_options(ge_model *model, const ge_model_options *options) {
    ge_module *module = model->module;
    size_t count = 0;
    while (options->delegates && options->delegates[count]) {
        count++;
    }
    const char **delegates = ge_arena_allocate(&module->arena, count + 1, sizeof *delegates);
    if (!delegates) {
        return ge_module_fail_memory(module);
    }
    for (size_t i = 0; i < count; i++) {
        delegates[i] = ge_module_copy_string(module, options->delegates[i]);
    }
    model->options.model = (ge_model_options){.flags = options->flags, .delegates = delegates};
    model->options.freeze_defaults = false;
    return module->error.status;
}

static const char *dimension_name(const ge_graph *graph, int64_t symbol) {
    for (int32_t i = 0; i < graph->inputs.count; i++) {
        const ge_graph_port *input = &graph->inputs.items[i];
        for (int32_t axis = 0; axis < input->port.tensor.rank; axis++) {
            if (input->value->tensor.shape[axis] == symbol) {
                return input->port.dimension_names[axis];
            }
        }
    }
    return NULL;
}

/* An output or a state, with the shape that the compiler found. */
static ge_port inferred_port(const ge_graph *graph, const ge_graph_port *declared) {
    ge_port port = declared->port;
    port.tensor = declared->value->tensor;
    memset(port.dimension_names, 0, sizeof port.dimension_names);
    for (int32_t axis = 0; axis < port.tensor.rank; axis++) {
        if (port.tensor.shape[axis] < 0) {
            port.dimension_names[axis] = dimension_name(graph, port.tensor.shape[axis]);
            port.tensor.shape[axis] = GE_UNKNOWN;
        }
    }
    return port;
}

static ge_status publish_ports(ge_model *model) {
    const ge_graph *graph = model->program->graphs.items[0];
    ge_arena *arena = &model->module->arena;
    model->state_count = (size_t)graph->state_count;
    model->input_count = (size_t)graph->inputs.count - model->state_count;
    model->output_count = (size_t)graph->outputs.count - model->state_count;
    model->inputs = ge_arena_allocate(arena, graph->inputs.count, sizeof(ge_port));
    model->outputs = ge_arena_allocate(arena, model->output_count, sizeof(ge_port));
    model->first_state = ge_arena_allocate(arena, model->state_count, sizeof(ge_state_cell));
    if (!model->inputs || !model->outputs || !model->first_state) {
        return ge_module_fail_memory(model->module);
    }
    model->states = model->inputs + model->input_count;
    model->binds_dimension_names = graph->binds_dimension_names;
    for (size_t i = 0; i < model->input_count; i++) {
        const ge_graph_port *input = &graph->inputs.items[i];
        model->inputs[i] = input->port;
        model->inputs[i].tensor =
            input->default_value ? input->default_value->tensor : input->port.tensor;
    }
    for (size_t i = 0; i < model->output_count; i++) {
        model->outputs[i] = inferred_port(graph, &graph->outputs.items[i]);
    }
    for (size_t i = 0; i < model->state_count; i++) {
        const ge_graph_port *state = &graph->inputs.items[model->input_count + i];
        model->states[i] = inferred_port(graph, state);
        model->first_state[i].tensor = state->default_value->tensor;
        ge_latch_reset(&model->first_state[i].latch, true);
    }
    return GE_OK;
}

static ge_status compile(ge_model *model, const ge_model_options *options) {
    ge_module *module = model->module;
    GE_TRY(ge_module_make_states(module, options->states));
    GE_TRY(ge_module_choose_outputs(module, options->outputs));
    GE_TRY(ge_module_verify(module));
    GE_TRY(ge_module_set_sample_rates(module, options->sample_rates));
    if (!ge_count_ops(&model->counts, module)) {
        return ge_module_fail_memory(module);
    }
    /* Two programs could disagree on which shapes a state takes. */
    model->has_frozen_defaults = !module->has_state && has_large_defaults(module->graphs.items[0]);
    if (!model->has_frozen_defaults) {
        GE_TRY(align_defaults(module->graphs.items[0]));
    }
    ge_pool *pool = model->engine->pool;
    model->options =
        (ge_compile_options){.model = *options,
                             .freeze_defaults = model->has_frozen_defaults,
                             .keep_source = model->has_frozen_defaults,
                             .parallel = {ge_pool_parallel_for, pool, ge_pool_threads(pool)}};
    GE_TRY(ge_compile_module(module, &model->options, &model->program));
    model->has_contexts = module->context_owner_count > 0;
    GE_TRY(keep_options(model, options));
    GE_TRY(ge_module_detach_files(module));
    return publish_ports(model);
}

ge_status ge_model_adopt(ge_engine *engine, ge_module *module, const ge_model_options *options,
                         ge_model **model, ge_error *error) {
    ge_model_options full;
    ge_status status = ge_options_read(&full, sizeof full, options, error);
    ge_model *self = status == GE_OK ? ge_heap_zeroed(&engine->heap, 1, sizeof *self) : NULL;
    *model = NULL;
    if (!self) {
        ge_module_destroy(module);
        return status == GE_OK ? ge_heap_fail(&engine->heap, error) : status;
    }
    *self = (ge_model){.engine = engine, .module = module};
    if (compile(self, &full) != GE_OK) {
        status = ge_module_status(module, error);
        ge_model_destroy(self);
        return status;
    }
    *model = self;
    return GE_OK;
}

ge_status ge_model_general_program(ge_model *model, const ge_program **program, ge_error *error) {
    ge_module *module = model->module;
    pthread_mutex_lock(&module->lock);
    if (!model->general && align_defaults(module->graphs.items[0]) == GE_OK) {
        ge_compile_module(module, &model->options, &model->general);
    }
    ge_status status = ge_module_status(module, error);
    module->error.status = GE_OK;
    *program = model->general;
    pthread_mutex_unlock(&module->lock);
    return status;
}

/* Reads `path` or, if that is NULL, the bytes. */
static ge_status load(ge_engine *engine, const char *path, const void *bytes, size_t size,
                      const ge_model_options *options, ge_model **model, ge_error *error) {
    if (model) {
        *model = NULL;
    }
    if (!engine || !model || (!path && !bytes)) {
        return GE_FAIL(error, GE_INVALID,
                       "loading a model needs an engine, a path or bytes, and a result pointer");
    }
    ge_model_options full;
    GE_TRY(ge_options_read(&full, sizeof full, options, error));
    ge_module *module = NULL;
    GE_TRY(ge_module_create(&engine->heap, &engine->registry, &module, error));
    ge_status status = ge_module_set_read_options(module, &full);
    if (status == GE_OK && path) {
        ge_module_read_file(module, path, full.weights);
    } else if (status == GE_OK) {
        ge_module_read_memory(module, bytes, size, full.weights);
    }
    return ge_model_adopt(engine, module, options, model, error);
}

ge_status ge_model_load(ge_engine *engine, const char *path, const ge_model_options *options,
                        ge_model **model, ge_error *error) {
    return load(engine, path, NULL, 0, options, model, error);
}

ge_status ge_model_load_memory(ge_engine *engine, const void *bytes, size_t size,
                               const ge_model_options *options, ge_model **model, ge_error *error) {
    return load(engine, NULL, bytes, size, options, model, error);
}

ge_status ge_model_convert(ge_engine *engine, const char *path, const ge_model_options *options,
                           const char *yaml_path, ge_error *error) {
    if (!engine || !path || !yaml_path) {
        return GE_FAIL(error, GE_INVALID, "the engine and the paths cannot be NULL");
    }
    ge_model_options settings;
    GE_TRY(ge_options_read(&settings, sizeof settings, options, error));
    ge_module *module = NULL;
    GE_TRY(ge_module_create(&engine->heap, &engine->registry, &module, error));
    if (ge_module_set_read_options(module, &settings) == GE_OK &&
        ge_module_read_file(module, path, settings.weights) == GE_OK &&
        ge_module_make_states(module, settings.states) == GE_OK &&
        ge_module_choose_outputs(module, settings.outputs) == GE_OK &&
        ge_module_verify(module) == GE_OK &&
        ge_module_set_sample_rates(module, settings.sample_rates) == GE_OK &&
        ge_module_convert(module) == GE_OK) {
        ge_module_write(module, yaml_path);
    }
    ge_status status = ge_module_status(module, error);
    ge_module_destroy(module);
    return status;
}

void ge_model_destroy(ge_model *model) {
    if (model) {
        ge_program_destroy(model->general);
        ge_program_destroy(model->program);
        ge_module_destroy(model->module);
        ge_heap_free(&model->engine->heap, model, sizeof *model);
    }
}

size_t ge_model_input_count(const ge_model *model) {
    return model ? model->input_count : 0;
}

size_t ge_model_output_count(const ge_model *model) {
    return model ? model->output_count : 0;
}

const ge_port *ge_model_input(const ge_model *model, size_t index) {
    return index < ge_model_input_count(model) ? &model->inputs[index] : NULL;
}

const ge_port *ge_model_output(const ge_model *model, size_t index) {
    return index < ge_model_output_count(model) ? &model->outputs[index] : NULL;
}

size_t ge_model_state_count(const ge_model *model) {
    return model ? model->state_count : 0;
}

const ge_port *ge_model_state(const ge_model *model, size_t index) {
    return index < ge_model_state_count(model) ? &model->states[index] : NULL;
}

static ptrdiff_t find_port(const ge_port *ports, size_t count, const char *name) {
    for (size_t i = 0; name && i < count; i++) {
        if (strcmp(ports[i].name, name) == 0) {
            return (ptrdiff_t)i;
        }
    }
    return -1;
}

ptrdiff_t ge_model_find_input(const ge_model *model, const char *name) {
    return model ? find_port(model->inputs, model->input_count, name) : -1;
}

ptrdiff_t ge_model_find_output(const ge_model *model, const char *name) {
    return model ? find_port(model->outputs, model->output_count, name) : -1;
}

ptrdiff_t ge_model_find_state(const ge_model *model, const char *name) {
    return model ? find_port(model->states, model->state_count, name) : -1;
}

const char *ge_model_file(const ge_model *model, size_t index) {
    bool exists = model && index < (size_t)model->module->files.count;
    return exists ? model->module->files.items[index].path : NULL;
}
