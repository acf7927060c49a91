/* The host table of plugin.h, and its functions that read and build graphs. */
#include "compiler/convert.h"
#include "compiler/delegate/delegate.h"
#include "host.h"
#include "kernel/cache.h"
#include "kernel/call.h"
#include "kernel/share.h"

#include "formats/file/channel.h"

static const void *extension(const char *name) {
    (void)name;
    return NULL;
}

static bool within(int32_t index, int32_t count) {
    return index >= 0 && index < count;
}

static const char *node_op(const ge_node *node) {
    return node->graph->edit && ge_edit_hides(node) ? "" : node->schema->op.name;
}

static int32_t node_version(const ge_node *node) {
    return node->opset;
}

static const ge_graph *node_graph(const ge_node *node) {
    return node->graph;
}

static int32_t node_input_count(const ge_node *node) {
    return node->input_count;
}

static int32_t node_output_count(const ge_node *node) {
    return node->output_count;
}

static ge_value *node_input(const ge_node *node, int32_t index) {
    return within(index, node->input_count) ? node->inputs[index] : NULL;
}

/* A node that a rewriter adds may be expanded at once. Its outputs are then those of the result. */
static ge_value *node_output(const ge_node *node, int32_t index) {
    ge_value *value = within(index, node->output_count) ? node->outputs[index] : NULL;
    while (value && value->replacement && node->graph->edit && !ge_value_is_used(value)) {
        value = value->replacement;
    }
    return value;
}

static const ge_attribute *node_attributes(const ge_node *node, int32_t *count) {
    *count = node->attribute_count;
    return node->attributes;
}

static const char *value_name(const ge_value *value) {
    return value->name;
}

static int32_t value_index(const ge_value *value) {
    return value->index;
}

static const ge_tensor *value_tensor(const ge_value *value) {
    return &value->tensor;
}

static bool value_is_constant(const ge_value *value) {
    return value->constant != NULL;
}

static const void *value_data(const ge_value *value) {
    const ge_tensor *tensor =
        value->constant ? ge_constant_align(value->graph->module, value->constant) : NULL;
    return tensor ? tensor->data : NULL;
}

static bool value_is_output(const ge_value *value) {
    return value->output_uses > 0;
}

static const ge_node *value_producer(const ge_value *value) {
    return value->producer;
}

static const ge_node *value_reader(const ge_value *value, int32_t index) {
    return within(index, value->uses.count) ? value->uses.items[index].node : NULL;
}

static const ge_node *graph_node(const ge_graph *graph, int32_t index) {
    return within(index, graph->nodes.count) ? graph->nodes.items[index] : NULL;
}

static ge_value *graph_input(const ge_graph *graph, int32_t index) {
    return within(index, graph->inputs.count) ? graph->inputs.items[index].value : NULL;
}

static ge_value *graph_output(const ge_graph *graph, int32_t index) {
    return within(index, graph->outputs.count) ? graph->outputs.items[index].value : NULL;
}

static int32_t graph_value_count(const ge_graph *graph) {
    return graph->values.count;
}

static const char *graph_setting(const ge_graph *graph, const char *key) {
    size_t length = strlen(key);
    const char *value = NULL;
    for (int32_t i = 0; i < graph->module->settings.count; i++) {
        ge_setting *setting = &graph->module->settings.items[i];
        if (strncmp(setting->text, key, length) == 0 && setting->text[length] == '=') {
            /* Atomic, since a kernel may ask while any number of sessions run. */
            __atomic_store_n(&setting->was_read, true, __ATOMIC_RELAXED);
            value = setting->text + length + 1;
        }
    }
    return value;
}

static const char *graph_cache_dir(const ge_graph *graph) {
    return graph->module->cache_dir;
}

static ge_status graph_fail(ge_graph *graph, ge_status status, const char *format,
                            va_list arguments) {
    return ge_module_fail_with(graph->module, status, format, arguments);
}

static ge_status graph_status(const ge_graph *graph) {
    return graph->module->error.status;
}

static void *graph_allocate(ge_graph *graph, size_t count, size_t item_size) {
    ge_module *module = graph->module;
    if (module->error.status != GE_OK || !module->scratch) {
        return NULL;
    }
    void *memory = ge_arena_allocate(module->scratch, count, item_size);
    if (!memory) {
        ge_module_fail_memory(module);
    }
    return memory;
}

static ge_value *graph_new_constant(ge_graph *graph, const char *name, ge_tensor *tensor) {
    tensor->data = NULL;
    if (ge_type_has_text(tensor->type) && ge_tensor_count(tensor) != 0) {
        ge_module_fail(graph->module, GE_FAILED, "strings need ge_graph_add_constant");
    }
    ge_value *value = ge_ir_add_tensor(graph, name, tensor, false);
    tensor->data = value ? value->constant->tensor.data : NULL;
    return value;
}

static ge_value *graph_share_constant(ge_graph *graph, const ge_value *constant) {
    ge_value *value = constant ? ge_ir_add_constant(graph, NULL, constant->constant) : NULL;
    if (value) {
        value->name = constant->name;
    }
    return value;
}

static const ge_node *graph_add_node(ge_graph *graph, const ge_node_spec *spec) {
    return graph->edit ? ge_edit_add_node(graph, spec) : ge_ir_add_node(graph, spec);
}

static void graph_replace(ge_graph *graph, const ge_value *old_value, ge_value *new_value) {
    (graph->module->is_converting ? ge_conversion_replace : ge_edit_replace)(graph, old_value,
                                                                             new_value);
}

static ge_status check_importing(ge_graph *graph) {
    if (graph->edit) {
        ge_module_fail(graph->module, GE_INVALID, "a rewrite called a function for importers");
    }
    return graph->module->error.status;
}

static ge_value *graph_add_input(ge_graph *graph, const ge_port *port) {
    if (check_importing(graph) != GE_OK) {
        return NULL;
    }
    const void *data = port->tensor.data;
    bool is_in_file = ge_module_file_at(graph->module, data) != NULL;
    ge_constant *fallback =
        data ? ge_constant_create(graph->module, &port->tensor, is_in_file) : NULL;
    ge_value *value = ge_ir_add_input(graph, port, fallback);
    ge_constant_release(graph->module, fallback);
    return value;
}

static ge_value *graph_add_optional_input(ge_graph *graph, const ge_port *port,
                                          const ge_value *constant) {
    if (!constant || !constant->constant || constant->graph->module != graph->module) {
        ge_module_fail(graph->module, GE_INVALID, "an input's default must be a constant");
        return NULL;
    }
    return check_importing(graph) == GE_OK ? ge_ir_add_input(graph, port, constant->constant)
                                           : NULL;
}

static ge_value *graph_add_state(ge_graph *graph, const ge_port *port, const ge_value *constant) {
    if (!constant || !constant->constant || constant->graph->module != graph->module) {
        ge_module_fail(graph->module, GE_INVALID, "a state's first value must be a constant");
        return NULL;
    }
    return check_importing(graph) == GE_OK ? ge_ir_add_state(graph, port, constant->constant)
                                           : NULL;
}

static void graph_set_next(ge_graph *graph, const ge_value *state, ge_value *next) {
    for (int32_t i = 0; next && next->graph == graph && i < graph->states.count; i++) {
        if (graph->states.items[i].current.value == state) {
            ge_ir_set_output(&graph->states.items[i].next, next);
            return;
        }
    }
    ge_module_fail(graph->module, GE_INVALID, "a state or its next value is not of graph '%s'",
                   graph->name);
}

static void graph_add_output(ge_graph *graph, ge_value *value, const ge_port *port) {
    if (check_importing(graph) == GE_OK) {
        ge_ir_add_output(graph, value, port);
    }
}

static ge_graph *graph_add_subgraph(ge_graph *graph, const char *name) {
    return check_importing(graph) == GE_OK ? ge_ir_add_graph(graph->module, name) : NULL;
}

static const void *graph_map_file(ge_graph *graph, const char *path, size_t *size) {
    return check_importing(graph) == GE_OK ? ge_module_map_beside(graph->module, path, size) : NULL;
}

static void graph_note_missing(ge_graph *graph, const char *what) {
    if (check_importing(graph) == GE_OK) {
        ge_module_note_missing(graph->module, what);
    }
}

static const char *graph_set_origin(ge_graph *graph, const char *origin) {
    const char *before = graph->module->location.origin;
    if (check_importing(graph) == GE_OK) {
        graph->module->location.origin = ge_module_copy_string(graph->module, origin);
    }
    return before;
}

static void registry_log(const ge_registry *registry, ge_log_level level, const char *format,
                         va_list arguments) {
    ge_log_with(&registry->logger, level, format, arguments);
}

static void graph_log(const ge_graph *graph, ge_log_level level, const char *format,
                      va_list arguments) {
    registry_log(graph->module->registry, level, format, arguments);
}

const ge_host ge_host_table = {
    .size = sizeof(ge_host),
    .extension = extension,
    .offer = ge_registry_offer,
    .registry_fail = ge_registry_fail_with,
    .call_fail = ge_host_call_fail,
    .call_allocate = ge_host_call_allocate,
    .call_release_input = ge_host_call_release_input,
    .call_alias = ge_host_call_alias,
    .call_allocate_output = ge_host_call_allocate_output,
    .call_cancelled = ge_host_call_cancelled,
    .parallel_for = ge_host_parallel_for,
    .node_op = node_op,
    .node_name = ge_node_label,
    .node_version = node_version,
    .node_graph = node_graph,
    .node_input_count = node_input_count,
    .node_output_count = node_output_count,
    .node_input = node_input,
    .node_output = node_output,
    .node_attribute = ge_ir_attribute,
    .node_attributes = node_attributes,
    .value_name = value_name,
    .value_index = value_index,
    .value_tensor = value_tensor,
    .value_is_constant = value_is_constant,
    .value_data = value_data,
    .value_is_output = value_is_output,
    .value_producer = value_producer,
    .value_reader = value_reader,
    .graph_node = graph_node,
    .graph_input = graph_input,
    .graph_output = graph_output,
    .graph_value_count = graph_value_count,
    .graph_setting = graph_setting,
    .graph_fail = graph_fail,
    .graph_status = graph_status,
    .graph_allocate = graph_allocate,
    .graph_add_value = ge_ir_add_value,
    .graph_add_constant = ge_ir_add_tensor,
    .graph_new_constant = graph_new_constant,
    .graph_share_constant = graph_share_constant,
    .graph_add_node = graph_add_node,
    .graph_replace = graph_replace,
    .graph_add_input = graph_add_input,
    .graph_add_output = graph_add_output,
    .graph_add_subgraph = graph_add_subgraph,
    .graph_map_file = graph_map_file,
    .graph_note_missing = graph_note_missing,
    .graph_add_optional_input = graph_add_optional_input,
    .graph_set_origin = graph_set_origin,
    .io_fail = ge_host_io_fail,
    .io_allocate = ge_host_io_allocate,
    .io_read = ge_host_io_read,
    .io_write = ge_host_io_write,
    .io_seek = ge_host_io_seek,
    .registry_log = registry_log,
    .graph_log = graph_log,
    .graph_add_state = graph_add_state,
    .graph_set_next = graph_set_next,
    .call_allocate_text = ge_host_call_allocate_text,
    .call_seed = ge_host_call_seed,
    .call_cache = ge_host_call_cache,
    .call_share = ge_host_call_share,
    .graph_cache_dir = graph_cache_dir,
    .call_region_tensors = ge_host_call_region_tensors,
    .value_follows_from_shapes = ge_host_value_follows_from_shapes,
};
