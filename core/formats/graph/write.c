/* Writes a module as a graph file, one node a line, with its weights beside it. */
#include "writer.h"

static void start_line(writer *self, const char *text) {
    put(self, "\n");
    put(self, self->indent);
    put(self, text);
}

static void put_attribute(writer *self, const ge_node *node, const ge_attribute *attribute) {
    float real = (float)attribute->real;
    switch (attribute->kind) {
    case GE_ATTRIBUTE_INT:
        put(self, ge_schema_attribute(node->schema, attribute->name)->is_type && attribute->integer
                      ? ge_type_text((ge_type)attribute->integer).text
                      : ge_number_format(GE_INT64, &attribute->integer).text);
        break;
    case GE_ATTRIBUTE_FLOAT:
        put(self, ge_number_format(GE_FLOAT32, &real).text);
        break;
    case GE_ATTRIBUTE_STRING:
        ge_write_text(self, attribute->pointer);
        break;
    case GE_ATTRIBUTE_STRINGS:
        put(self, "[");
        for (int32_t i = 0; i < attribute->count; i++) {
            put(self, i ? ", " : "");
            ge_write_text(self, ((const char *const *)attribute->pointer)[i]);
        }
        put(self, "]");
        break;
    case GE_ATTRIBUTE_TENSOR:
        ge_write_tensor(self, attribute->pointer);
        break;
    case GE_ATTRIBUTE_GRAPH:
        ge_write_text(self, self->names.graphs[((const ge_graph *)attribute->pointer)->index]);
        break;
    default:
        ge_write_numbers(self, attribute->kind == GE_ATTRIBUTE_INTS ? GE_INT64 : GE_FLOAT32,
                         attribute->pointer, attribute->count);
    }
}

static const char *name_of(const writer *self, const ge_value *value) {
    return self->names.values[value->graph->index][value->index];
}

static void put_literal_axis(writer *self, const ge_tensor *shape, int32_t axis,
                             const char *const **next) {
    put(self, axis < shape->rank ? "[" : *(*next)++);
    for (int64_t i = 0; axis < shape->rank && i < shape->shape[axis]; i++) {
        put(self, i ? ", " : "");
        put_literal_axis(self, shape, axis + 1, next);
    }
    put(self, axis < shape->rank ? "]" : "");
}

static void put_value(writer *self, const ge_value *value) {
    if (!ge_constant_is_literal(value->constant)) {
        ge_write_text(self, name_of(self, value));
        return;
    }
    const char *const *next = value->constant->numbers;
    put(self, self->names.has_numbers ? "{value: " : "");
    put_literal_axis(self, &value->tensor, 0, &next);
    put(self, self->names.has_numbers ? "}" : "");
}

static void put_operands(writer *self, const char *key, ge_value *const *values, int32_t count) {
    bool is_list = count != 1 || !values[0] || ge_constant_is_literal(values[0]->constant);
    put(self, key);
    put(self, is_list ? "[" : "");
    for (int32_t i = 0; i < count; i++) {
        put(self, i ? ", " : "");
        if (values[i]) {
            put_value(self, values[i]);
        } else {
            put(self, "~");
        }
    }
    put(self, is_list ? "]" : "");
}

/* The core's own ops are the same in every opset. */
static int32_t opset_of(const ge_node *node, int32_t otherwise) {
    return node->schema->builtin        ? otherwise
           : node->opset < GE_MAX_OPSET ? node->opset
                                        : GE_MAX_OPSET;
}

static void put_node(writer *self, const ge_node *node, int32_t graph_opset) {
    int32_t opset = opset_of(node, graph_opset);
    char op[256];
    snprintf(op, sizeof op, opset == graph_opset ? "%s" : "%s@%d", node->schema->op.name, opset);
    start_line(self, "  - {op: ");
    ge_write_text(self, op);
    put_operands(self, ", in: ", node->inputs, node->input_count);
    put_operands(self, ", out: ", node->outputs, node->output_count);
    for (int32_t i = 0; i < node->attribute_count; i++) {
        const ge_attribute *attribute = &node->attributes[i];
        if (ge_is_reserved_key(attribute->name)) {
            ge_node_fail(node, GE_UNSUPPORTED, "a graph file cannot hold an attribute called '%s'",
                         attribute->name);
        }
        put(self, ", ");
        ge_write_text(self, attribute->name);
        put(self, ": ");
        put_attribute(self, node, attribute);
    }
    /* A call's label is part of the names of the states in it, and its outputs may be renamed. */
    bool names_states =
        self->names.module->has_state &&
        (node->schema->builtin == GE_BUILTIN_CALL || node->schema->builtin == GE_BUILTIN_WHILE);
    if ((node->name && *node->name) || names_states) {
        put(self, ", name: ");
        ge_write_text(self, ge_node_label(node));
    }
    put(self, "}");
}

static void put_quantization(writer *self, const ge_port *port) {
    if (port->scale != 0) {
        ge_output_format(&self->output, ", scale: %s, zero_point: %" PRId64,
                         ge_number_format(GE_FLOAT64, &port->scale).text, port->zero_point);
    }
}

static void put_shape(writer *self, const ge_port *port) {
    put(self, ", shape: [");
    for (int32_t axis = 0; axis < port->tensor.rank; axis++) {
        const char *name = port->dimension_names[axis];
        put(self, axis ? ", " : "");
        if (port->tensor.shape[axis] >= 0) {
            ge_output_format(&self->output, "%" PRId64, port->tensor.shape[axis]);
        } else if (name && ge_number_type(name) == GE_TYPE_UNKNOWN) {
            ge_write_text(self, name);
        } else {
            put(self, "~");
        }
    }
    put(self, "]");
}

static void put_key(writer *self, const ge_value *value) {
    const char *name = name_of(self, value);
    bool is_long = strlen(name) > GE_LONGEST_NAME;
    start_line(self, is_long ? "  ? " : "  ");
    ge_write_text(self, name);
    if (is_long) {
        start_line(self, "  ");
    }
    put(self, ":");
}

static void put_state(writer *self, const ge_state *state) {
    put_key(self, state->current.value);
    put(self, " ");
    ge_write_open_tensor(self, &state->current.default_value->tensor);
    put_quantization(self, &state->current.port);
    put(self, ", next: ");
    ge_write_text(self, name_of(self, state->next.value));
    put(self, "}");
}

static void put_input(writer *self, const ge_graph_port *input) {
    const ge_port *port = &input->port;
    put_key(self, input->value);
    if (!port->tensor.type && port->tensor.rank < 0 && !port->sample_rate &&
        !input->default_value) {
        return;
    }
    put(self, " {type: ");
    put(self, port->tensor.type ? ge_type_text(port->tensor.type).text : "~");
    if (port->tensor.rank >= 0 && !ge_type_is_container(port->tensor.type)) {
        put_shape(self, port);
    }
    put_quantization(self, port);
    if (port->sample_rate) {
        ge_output_format(&self->output, ", sample_rate: %" PRId64, port->sample_rate);
    }
    if (input->default_value) {
        put(self, ", default: ");
        ge_write_tensor(self, &input->default_value->tensor);
    }
    put(self, "}");
}

/* Only the model's own outputs need their names. */
static void put_output(writer *self, const ge_graph_port *output) {
    const char *value = name_of(self, output->value);
    bool is_renamed = output->value->graph->index == 0 && strcmp(output->port.name, value) != 0;
    bool is_literal = ge_constant_is_literal(output->value->constant);
    if (!is_renamed && !is_literal && output->port.scale == 0) {
        ge_write_text(self, value);
        return;
    }
    put(self, "{name: ");
    ge_write_text(self, is_renamed ? output->port.name : value);
    if (is_renamed || is_literal) {
        put(self, ", value: ");
        put_value(self, output->value);
    }
    put_quantization(self, &output->port);
    put(self, "}");
}

/* The opset of most nodes, if one has a majority, by the Boyer-Moore vote. */
static int32_t majority_opset(const ge_graph *graph, int32_t opset) {
    int32_t lead = 0;
    for (int32_t i = 0; i < graph->nodes.count; i++) {
        int32_t own = opset_of(graph->nodes.items[i], opset);
        opset = lead == 0 ? own : opset;
        lead += own == opset ? 1 : -1;
    }
    return opset;
}

static int32_t count_dimension_names(const ge_graph *graph) {
    int32_t count = 0;
    for (int32_t i = 0; i < graph->inputs.count; i++) {
        for (int32_t axis = 0; axis < GE_MAX_RANK; axis++) {
            count += graph->inputs.items[i].port.dimension_names[axis] != NULL;
        }
    }
    return count;
}

static void put_inputs(writer *self, const ge_graph *graph) {
    if (!graph->binds_dimension_names && count_dimension_names(graph) > 1) {
        start_line(self, "bind_dimensions: false");
    }
    if (graph->inputs.count > 0) {
        start_line(self, "inputs:");
    }
    for (int32_t i = 0; i < graph->inputs.count; i++) {
        put_input(self, &graph->inputs.items[i]);
    }
    if (graph->states.count > 0) {
        start_line(self, "state:");
    }
    for (int32_t i = 0; i < graph->states.count; i++) {
        put_state(self, &graph->states.items[i]);
    }
}

static void put_body(writer *self, const ge_graph *graph) {
    int32_t opset = graph->index == 0 ? self->opset : majority_opset(graph, self->opset);
    if (opset != self->opset) {
        start_line(self, "opset: ");
        ge_output_format(&self->output, "%d", opset);
    }
    if (graph->nodes.count > 0) {
        start_line(self, "nodes:");
    }
    for (int32_t i = 0; i < graph->nodes.count; i++) {
        put_node(self, graph->nodes.items[i], opset);
    }
    start_line(self, "outputs: [");
    for (int32_t i = 0; i < graph->outputs.count; i++) {
        put(self, i ? ", " : "");
        put_output(self, &graph->outputs.items[i]);
    }
    put(self, "]\n");
}

static void put_document(writer *self, const char *weights) {
    const ge_names *names = &self->names;
    const ge_module *module = names->module;
    self->opset = majority_opset(module->graphs.items[0], GE_DEFAULT_OPSET);
    self->indent = "";
    ge_output_format(&self->output, "gengine: %d\nopset: %d\nweights: ", GE_FORMAT_VERSION,
                     self->opset);
    ge_write_text(self, weights);
    put(self, "\n");
    put_inputs(self, module->graphs.items[0]);
    put(self, names->constants.count > 0 ? "\nconstants:" : "");
    for (int32_t i = 0; i < names->constants.count; i++) {
        start_line(self, "  ");
        ge_write_text(self, names->constants.items[i].name);
        put(self, ": ");
        ge_write_tensor(self, names->constants.items[i].tensor);
    }
    put_body(self, module->graphs.items[0]);
    int32_t first = names->graphs[0] ? 0 : 1;
    self->indent = "    ";
    for (int32_t i = first; i < module->graphs.count; i++) {
        put(self, i == first ? "\nsubgraphs:\n  " : "\n  ");
        ge_write_text(self, names->graphs[i]);
        put(self, ":");
        put_inputs(self, module->graphs.items[i]);
        put_body(self, module->graphs.items[i]);
    }
}

static const char *weights_path(ge_arena *arena, const char *yaml_path) {
    bool has_suffix =
        ge_path_has_suffix(yaml_path, ".yaml") || ge_path_has_suffix(yaml_path, ".yml");
    size_t length = has_suffix ? (size_t)(strrchr(yaml_path, '.') - yaml_path) : strlen(yaml_path);
    return ge_arena_format(arena, "%.*s.safetensors", (int)length, yaml_path);
}

static ge_status check_target(ge_module *module, const char *path) {
    struct stat info;
    if (stat(path, &info) == 0 && !S_ISREG(info.st_mode)) {
        return GE_FAIL(&module->error, GE_IO, "cannot write '%s': it is not a regular file", path);
    }
    for (int32_t i = 0; i < module->files.count; i++) {
        if (ge_is_same_file(path, module->files.items[i].path)) {
            return GE_FAIL(&module->error, GE_INVALID,
                           "writing '%s' would overwrite an input; choose another name", path);
        }
    }
    return GE_OK;
}

/* Neither file is replaced until both are on the disk. */
static ge_status write_files(writer *self, const char *yaml_path) {
    ge_module *module = self->names.module;
    const char *path = weights_path(&self->names.arena, yaml_path);
    if (!path) {
        return ge_module_fail_memory(module);
    }
    GE_TRY(check_target(module, yaml_path));
    GE_TRY(check_target(module, path));
    ge_output_open(&self->output, yaml_path);
    put_document(self, path + ge_path_folder_length(path));
    if (ge_output_close(&self->output) && module->error.status == GE_OK) {
        ge_output weights;
        ge_output_open(&weights, path);
        ge_weights_write(&weights, self->names.weights.items, self->names.weights.count);
        if (!ge_output_commit(&weights, ge_output_close(&weights))) {
            ge_output_fail(&weights, &module->error);
        }
    }
    ge_output_commit(&self->output, module->error.status == GE_OK);
    return self->output.failure ? ge_output_fail(&self->output, &module->error)
                                : module->error.status;
}

ge_status ge_module_write(ge_module *module, const char *yaml_path) {
    writer self;
    ge_status status = ge_names_choose(&self.names, module);
    if (status == GE_OK) {
        status = write_files(&self, yaml_path);
    }
    ge_arena_clear(&self.names.arena);
    return status;
}
