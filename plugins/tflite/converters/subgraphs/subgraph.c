/* Reads the subgraphs of a model, and hands each operator to its converter. */
#include "state.h"

/* A subgraph that is being read. */
typedef struct subgraph {
    tflite_module *module;
    ge_graph *graph; /* the main one */
    ge_flatbuffer_vector tables;
    tflite_tensor **tensors; /* NULL until it is used */
} subgraph;

static tflite_tensor *read_tensor(subgraph *self, int64_t index) {
    ge_flatbuffer_table table = ge_flatbuffer_table_at(self->tables, index);
    if (ge_graph_status(self->graph) != GE_OK) {
        return NULL;
    }
    if (!self->tensors[index]) {
        self->tensors[index] = ge_graph_allocate(self->graph, 1, sizeof(tflite_tensor));
        if (self->tensors[index]) {
            tflite_read_tensor(self->tensors[index], table, &self->module->model, (int32_t)index);
        }
    }
    return self->tensors[index];
}

static tflite_tensor *find_tensor(subgraph *self, int64_t index) {
    tflite_tensor *tensor = read_tensor(self, index);
    tflite_blocks *blocks = tensor ? tensor->blocks : NULL;
    if (blocks) {
        blocks->scales = read_tensor(self, blocks->scales_index);
        blocks->zero_points =
            blocks->zero_points_index < 0 ? NULL : read_tensor(self, blocks->zero_points_index);
    }
    return tensor;
}

static tflite_tensor **find_tensors(subgraph *self, ge_flatbuffer_table table, int field,
                                    bool are_optional, int32_t *count) {
    ge_flatbuffer_vector indices = ge_flatbuffer_items(table, field, 4);
    tflite_tensor **tensors =
        ge_graph_allocate(self->graph, (size_t)indices.count + 1, sizeof *tensors);
    for (int32_t i = 0; tensors && i < indices.count; i++) {
        int64_t index = ge_flatbuffer_int_at(indices, i);
        tensors[i] = are_optional && index == -1 ? NULL : find_tensor(self, index);
    }
    *count = ge_graph_status(self->graph) == GE_OK ? indices.count : 0;
    return tensors;
}

/* An operator without a converter becomes the op `tflite.NAME`, which a plugin can define. */
static const tflite_converter *read_converter(ge_flatbuffer_table table) {
    ge_graph *graph = table.file->graph;
    bool is_custom;
    const char *name = tflite_operator_name(table, &is_custom);
    static const tflite_converter *const families[] = {
        tflite_elementwise,  tflite_control_flow,  tflite_detection,     tflite_indexing,
        tflite_spatial,      tflite_matmul,        tflite_lstm,          tflite_padding,
        tflite_quantization, tflite_reductions,    tflite_shapes,        tflite_slicing,
        tflite_fft,          tflite_strided_slice, tflite_rnn,           tflite_svdf,
        tflite_variables,    tflite_tables,        tflite_audio,         tflite_random,
        tflite_segments,     tflite_windows,       tflite_gather_scatter};
    for (size_t i = 0; i < GE_COUNT_OF(families); i++) {
        for (const tflite_converter *converter = families[i]; converter->name; converter++) {
            if (strcmp(converter->name, name) == 0 &&
                is_custom == ((converter->flags & TFLITE_CUSTOM) != 0)) {
                return converter;
            }
        }
    }
    tflite_converter *fallback = ge_graph_allocate(graph, 1, sizeof *fallback);
    if (fallback) {
        *fallback =
            (tflite_converter){.name = name, .onnx = ge_graph_format(graph, "tflite.%s", name)};
    }
    return fallback;
}

static const tflite_converter *find_converter(subgraph *self, int32_t index) {
    ge_flatbuffer_table table = ge_flatbuffer_table_at(self->module->model.codes, index);
    if (ge_graph_status(self->graph) != GE_OK) {
        return NULL;
    }
    if (!self->module->converters[index]) {
        self->module->converters[index] = read_converter(table);
    }
    return self->module->converters[index];
}

static ge_flatbuffer_vector find_custom_options(ge_flatbuffer_table table) {
    size_t size;
    const uint8_t *bytes =
        tflite_bytes(table, OPERATOR_CUSTOM_OPTIONS, OPERATOR_CUSTOM_OFFSET, &size);
    return ge_flatbuffer_claim(table.file, bytes, 1, size);
}

static tflite_op read_operator(subgraph *self, tflite_scope *scope, ge_flatbuffer_table table) {
    tflite_op op = {.model = &self->module->model,
                    .scope = scope,
                    .graph = self->graph,
                    .converter = find_converter(self, ge_flatbuffer_int(table, OPERATOR_CODE)),
                    .custom_options = find_custom_options(table)};
    op.options = tflite_options(table, op.converter ? op.converter->name : "");
    if (op.converter && strcmp(op.converter->name, "STABLEHLO_CASE") == 0) {
        op.branches = ge_flatbuffer_items(op.options, 0, 4);
    }
    op.in = find_tensors(self, table, OPERATOR_INPUTS, true, &op.in_count);
    op.out = find_tensors(self, table, OPERATOR_OUTPUTS, false, &op.out_count);
    op.intermediates =
        find_tensors(self, table, OPERATOR_INTERMEDIATES, true, &op.intermediate_count);
    return op;
}

/* The inputs or outputs of a subgraph. A signature has its own order, and its own names. */
static tflite_ports find_ports(subgraph *self, ge_flatbuffer_table table, int field,
                               ge_flatbuffer_table signature, int signature_field) {
    enum { NAME, TENSOR };
    tflite_ports ports = {0};
    if (!signature.at) {
        ports.tensors = find_tensors(self, table, field, false, &ports.count);
        return ports;
    }
    ge_flatbuffer_vector entries = ge_flatbuffer_items(signature, signature_field, 4);
    ports.tensors =
        ge_graph_allocate(self->graph, (size_t)entries.count + 1, sizeof *ports.tensors);
    ports.names = ge_graph_allocate(self->graph, (size_t)entries.count + 1, sizeof *ports.names);
    for (; ports.count < entries.count && ge_graph_status(self->graph) == GE_OK; ports.count++) {
        ge_flatbuffer_table entry = ge_flatbuffer_table_at(entries, ports.count);
        ports.tensors[ports.count] = find_tensor(self, ge_flatbuffer_int(entry, TENSOR));
        ports.names[ports.count] = ge_flatbuffer_string(entry, NAME);
    }
    return ports;
}

static tflite_scope *read_scope(tflite_module *module, int32_t index) {
    ge_graph *graph = module->model.file.graph;
    ge_flatbuffer_table table = ge_flatbuffer_table_at(module->model.subgraphs, index);
    ge_flatbuffer_vector operators = ge_flatbuffer_items(table, SUBGRAPH_OPERATORS, 4);
    subgraph self = {module, graph, ge_flatbuffer_items(table, SUBGRAPH_TENSORS, 4), NULL};
    self.tensors = ge_graph_allocate(graph, (size_t)self.tables.count + 1, sizeof *self.tensors);
    tflite_op *ops = ge_graph_allocate(graph, (size_t)operators.count + 1, sizeof *ops);
    tflite_scope *scope = ge_graph_allocate(graph, 1, sizeof *scope);
    if (!scope) {
        return NULL;
    }
    bool is_main = index == module->model.entry;
    ge_flatbuffer_table signature = is_main ? module->model.signature : (ge_flatbuffer_table){0};
    *scope = (tflite_scope){.module = module, .index = index, .is_main = is_main, .ops = ops};
    scope->in = find_ports(&self, table, SUBGRAPH_INPUTS, signature, SIGNATURE_INPUTS);
    scope->out = find_ports(&self, table, SUBGRAPH_OUTPUTS, signature, SIGNATURE_OUTPUTS);
    for (; scope->op_count < operators.count && ge_graph_status(graph) == GE_OK;
         scope->op_count++) {
        ops[scope->op_count] =
            read_operator(&self, scope, ge_flatbuffer_table_at(operators, scope->op_count));
    }
    return ge_graph_status(graph) == GE_OK ? scope : NULL;
}

tflite_scope *tflite_callee(const tflite_op *op, int field) {
    tflite_module *module = op->scope->module;
    int32_t index = op->branches.count ? (int32_t)ge_flatbuffer_int_at(op->branches, field)
                                       : tflite_int_option(op, field);
    if (index < 0 || index == module->model.entry || index >= module->model.subgraphs.count) {
        ge_graph_fail(op->graph, GE_INVALID, "the model has no subgraph %d to call", index);
        return NULL;
    }
    if (!module->scopes[index]) {
        module->scopes[index] = read_scope(module, index);
    }
    return module->scopes[index];
}

static void note_resources(ge_graph *graph, tflite_tensor *const *tensors, int32_t count) {
    for (int32_t i = 0; i < count; i++) {
        if (tensors[i] && tensors[i]->is_resource) {
            ge_graph_note_missing(graph,
                                  "resources other than the model's own variables and tables");
        }
    }
}

static void add_plugin_node(tflite_op *op) {
    ge_flatbuffer_vector bytes = op->custom_options;
    ge_tensor options = {(void *)bytes.items, GE_UINT8, 1, {bytes.count}};
    ge_attribute attribute = GE_TENSOR("options", &options);
    note_resources(op->graph, op->in, op->in_count);
    note_resources(op->graph, op->out, op->out_count);
    tflite_write(op, 0, op->out_count, op->converter->onnx, tflite_inputs(op), op->in_count,
                 &attribute, bytes.count > 0);
}

/* A kind of tensor that the operator has and its converter cannot take, or NULL. */
static const char *unsupported_operand(const tflite_op *op) {
    uint32_t flags = op->converter->flags;
    for (int32_t i = 0; i < op->in_count + op->out_count; i++) {
        const tflite_tensor *tensor = i < op->in_count ? op->in[i] : op->out[i - op->in_count];
        bool takes_blocks = flags & TFLITE_EFFECT ||
                            (flags & TFLITE_BLOCKS && i < op->in_count && i == (op->in_count > 1));
        if (tensor && tensor->is_complex && !(flags & TFLITE_COMPLEX)) {
            return "complex tensors";
        }
        if (tensor && tensor->blocks && !takes_blocks) {
            return "block-quantised tensors";
        }
    }
    return NULL;
}

static void lower(tflite_op *op) {
    bool is_complete = op->out_count > 0 || op->converter->flags & TFLITE_EFFECT;
    for (int32_t i = 0; i < op->converter->required; i++) {
        is_complete = is_complete && tflite_operand(op, i);
    }
    if (!is_complete) {
        tflite_fail(op, "it lacks an input or an output");
    } else if (unsupported_operand(op)) {
        tflite_note_missing(op, unsupported_operand(op));
    } else {
        op->activation = op->converter->flags & TFLITE_FUSED ? tflite_byte_option(op, 0) : 0;
        ge_graph_set_origin(op->graph, tflite_describe(op));
        op->converter->lower(op);
        ge_graph_set_origin(op->graph, NULL);
    }
}

/* Only the main graph fixes shapes: those of a loop's state may change in each iteration. */
static ge_port port_of(ge_graph *graph, const tflite_scope *scope, tflite_ports ports, int32_t i) {
    tflite_tensor *tensor = ports.tensors[i];
    ge_port port = tflite_port(tensor);
    if (!scope->is_main) {
        port.tensor.rank = GE_UNKNOWN;
        return port;
    }
    port.name = ports.names && *ports.names[i] ? ports.names[i] : port.name;
    port.tensor.type = tensor->packed_type ? tensor->packed_type : port.tensor.type;
    if (tensor->is_complex) {
        ge_graph_note_missing(graph, "complex inputs and outputs");
    }
    note_resources(graph, &tensor, 1);
    return port;
}

/* Packed integers have their own type only at the model's ports. */
static ge_value *convert(ge_graph *graph, ge_value *value, ge_type from, ge_type to) {
    return from == to ? value : ge_emit_cast(graph, value, to);
}

static ge_status lower_scope(ge_graph *graph, tflite_scope *scope) {
    for (int32_t i = 0; i < scope->in.count; i++) {
        tflite_tensor *tensor = scope->in.tensors[i];
        ge_port port = port_of(graph, scope, scope->in, i);
        ge_value *value = ge_graph_add_input(graph, &port);
        tflite_assign(tensor, convert(graph, value, port.tensor.type, tensor->known.type));
        ge_copy_shape(&tensor->known, &port.tensor);
    }
    tflite_enter_scope(graph, scope);
    for (int32_t i = 0; i < scope->op_count && ge_graph_status(graph) == GE_OK; i++) {
        tflite_op *op = &scope->ops[i];
        op->graph = graph;
        if (op->converter->lower) {
            lower(op);
        } else {
            add_plugin_node(op);
        }
    }
    for (int32_t i = 0; i < scope->out.count; i++) {
        tflite_tensor *tensor = scope->out.tensors[i];
        ge_port port = port_of(graph, scope, scope->out, i);
        ge_value *value = tflite_value(graph, tensor);
        ge_graph_add_output(graph, convert(graph, value, tensor->known.type, port.tensor.type),
                            &port);
    }
    tflite_leave_scope(graph, scope);
    return ge_graph_status(graph);
}

ge_status tflite_import(ge_graph *graph, const void *bytes, size_t size) {
    tflite_module module = {0};
    tflite_model *model = &module.model;
    GE_TRY(tflite_open_model(model, graph, bytes, size));
    module.converters =
        ge_graph_allocate(graph, (size_t)model->codes.count + 1, sizeof *module.converters);
    module.scopes = ge_graph_allocate(graph, (size_t)model->subgraphs.count, sizeof *module.scopes);
    GE_TRY(ge_graph_status(graph));
    module.main = read_scope(&module, model->entry);
    GE_TRY(ge_graph_status(graph));
    GE_TRY(tflite_survey_state(&module));
    GE_TRY(lower_scope(graph, module.main));
    for (int32_t i = 0; i < model->used_count; i++) {
        GE_TRY(lower_scope(model->graphs[model->used[i]], module.scopes[model->used[i]]));
    }
    return GE_OK;
}
