/* Walks a TFLite model: its operator codes, its subgraphs and their operators. */
#include "import.h"

#include <stdio.h>

/* Field numbers of schema.fbs. */
enum { MODEL_VERSION, MODEL_CODES, MODEL_SUBGRAPHS, MODEL_BUFFERS = 4 };
enum { CODE_SHORT, CODE_CUSTOM_NAME, CODE_BUILTIN = 3 };
enum { SUBGRAPH_TENSORS, SUBGRAPH_INPUTS, SUBGRAPH_OUTPUTS, SUBGRAPH_OPERATORS, SUBGRAPH_NAME };
enum { OPERATOR_CODE, OPERATOR_INPUTS, OPERATOR_OUTPUTS, OPERATOR_OPTIONS_CODE, OPERATOR_OPTIONS };
enum { OPERATOR_CUSTOM_OPTIONS = 5, OPERATOR_CUSTOM_OFFSET = 9, OPERATOR_LATER_OPTIONS = 12 };

enum { SCHEMA_VERSION = 3, BUILTIN_CUSTOM = 32 };

/* The reader may open this many list items, plus one for each byte of the file. */
#define SPARE_ITEMS ((size_t)1 << 20)

struct tflite_model {
    flat_file file;
    flat_list codes, subgraphs, buffers;
    const tflite_builtin **builtins; /* by operator code; NULL until it is used */
    ge_graph **graphs;               /* by subgraph; NULL until it is used */
    int32_t *used;                   /* those subgraphs, in the order of first use */
    int32_t used_count;
};

typedef struct subgraph {
    tflite_model *model;
    ge_graph *graph;
    flat_list tables;
    tflite_tensor **tensors; /* NULL until it is used */
} subgraph;

const char *tflite_format(ge_graph *graph, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *text = length < 0 ? NULL : ge_graph_allocate(graph, (size_t)length + 1, 1);
    if (!text) {
        return "";
    }
    va_start(arguments, format);
    vsnprintf(text, (size_t)length + 1, format, arguments);
    va_end(arguments);
    return text;
}

ge_graph *tflite_subgraph(tflite_model *model, int32_t index) {
    ge_graph *main_graph = model->file.graph;
    if (index < 1 || index >= model->subgraphs.count) {
        ge_graph_fail(main_graph, GE_INVALID, "the model has no subgraph %d to call", index);
        return NULL;
    }
    if (!model->graphs[index] && ge_graph_status(main_graph) == GE_OK) {
        const char *name = flat_text(flat_table_at(model->subgraphs, index), SUBGRAPH_NAME);
        model->graphs[index] = ge_graph_add_subgraph(
            main_graph, *name ? name : tflite_format(main_graph, "subgraph_%d", index));
        model->used[model->used_count++] = index;
    }
    return model->graphs[index];
}

static tflite_tensor *find_tensor(subgraph *self, int64_t index) {
    flat_table table = flat_table_at(self->tables, index);
    if (ge_graph_status(self->graph) != GE_OK) {
        return NULL;
    }
    if (!self->tensors[index]) {
        self->tensors[index] = ge_graph_allocate(self->graph, 1, sizeof(tflite_tensor));
        if (self->tensors[index]) {
            tflite_read_tensor(self->tensors[index], table, self->model->buffers, (int32_t)index);
        }
    }
    return self->tensors[index];
}

static tflite_tensor **find_tensors(subgraph *self, flat_table table, int field, bool are_optional,
                                    int32_t *count) {
    flat_list indices = flat_numbers(table, field, 4);
    tflite_tensor **tensors =
        ge_graph_allocate(self->graph, (size_t)indices.count + 1, sizeof *tensors);
    for (int32_t i = 0; tensors && i < indices.count; i++) {
        int64_t index = flat_number_at(indices, i);
        tensors[i] = are_optional && index == -1 ? NULL : find_tensor(self, index);
    }
    *count = ge_graph_status(self->graph) == GE_OK ? indices.count : 0;
    return tensors;
}

/* An operator without a lowering becomes the op `tflite.NAME`, which a plugin can define. */
static const tflite_builtin *read_code(tflite_model *model, flat_table table) {
    ge_graph *graph = model->file.graph;
    /* Codes were one byte at first, and older files have only that. */
    int32_t code = flat_int(table, CODE_BUILTIN);
    code = code > flat_byte(table, CODE_SHORT) ? code : flat_byte(table, CODE_SHORT);
    const char *name = code == BUILTIN_CUSTOM ? flat_text(table, CODE_CUSTOM_NAME)
                                              : tflite_builtin_name(graph, code);
    const tflite_builtin *builtin = tflite_find_builtin(name, code == BUILTIN_CUSTOM);
    tflite_builtin *foreign = builtin ? NULL : ge_graph_allocate(graph, 1, sizeof *foreign);
    if (foreign) {
        *foreign = (tflite_builtin){.name = name, .onnx = tflite_format(graph, "tflite.%s", name)};
    }
    return builtin ? builtin : foreign;
}

static const tflite_builtin *find_code(tflite_model *model, int32_t index) {
    flat_table table = flat_table_at(model->codes, index);
    if (ge_graph_status(model->file.graph) != GE_OK) {
        return NULL;
    }
    if (!model->builtins[index]) {
        model->builtins[index] = read_code(model, table);
    }
    return model->builtins[index];
}

static void add_foreign_node(tflite_op *op) {
    flat_list bytes = op->custom_options;
    ge_tensor options = {(void *)bytes.items, GE_UINT8, 1, {bytes.count}};
    ge_attribute attribute = GE_TENSOR("options", &options);
    tflite_write(op, 0, op->out_count, op->builtin->onnx, tflite_inputs(op), op->in_count,
                 &attribute, bytes.count > 0);
}

static bool has_complex(tflite_tensor *const *tensors, int32_t count) {
    for (int32_t i = 0; i < count; i++) {
        if (tensors[i] && tensors[i]->is_complex) {
            return true;
        }
    }
    return false;
}

static void lower(tflite_op *op) {
    bool is_whole = op->out_count > 0;
    for (int32_t i = 0; i < op->builtin->required; i++) {
        is_whole = is_whole && tflite_operand(op, i);
    }
    if (!is_whole) {
        tflite_fail(op, "it lacks an input or an output");
    } else if (!(op->builtin->flags & TFLITE_COMPLEX) &&
               (has_complex(op->in, op->in_count) || has_complex(op->out, op->out_count))) {
        tflite_lacks(op, "complex tensors");
    } else {
        op->activation = op->builtin->flags & TFLITE_FUSED ? flat_byte(op->options, 0) : 0;
        ge_graph_set_origin(
            op->graph, tflite_format(op->graph, "%s '%s'", op->builtin->name, op->out[0]->name));
        op->builtin->lower(op);
        ge_graph_set_origin(op->graph, NULL);
    }
}

/* As in LiteRT, a table of another operator's options counts as absent. */
static flat_table find_options(flat_table table, const tflite_builtin *builtin) {
    bool is_own =
        builtin && tflite_takes_options(builtin->name, flat_byte(table, OPERATOR_OPTIONS_CODE));
    return flat_child(table, is_own ? OPERATOR_OPTIONS : OPERATOR_LATER_OPTIONS);
}

static flat_list find_custom_options(flat_table table) {
    size_t size;
    const uint8_t *bytes =
        flat_bytes(table, OPERATOR_CUSTOM_OPTIONS, OPERATOR_CUSTOM_OFFSET, &size);
    return flat_spend(table.file, bytes, 1, size);
}

static void import_operator(subgraph *self, flat_table table) {
    tflite_op op = {.model = self->model,
                    .graph = self->graph,
                    .builtin = find_code(self->model, flat_int(table, OPERATOR_CODE)),
                    .custom_options = find_custom_options(table)};
    op.options = find_options(table, op.builtin);
    op.in = find_tensors(self, table, OPERATOR_INPUTS, true, &op.in_count);
    op.out = find_tensors(self, table, OPERATOR_OUTPUTS, false, &op.out_count);
    if (ge_graph_status(self->graph) != GE_OK) {
        return;
    }
    if (op.builtin->lower) {
        lower(&op);
    } else {
        add_foreign_node(&op);
    }
}

/* Only the main graph fixes shapes: those of a loop's state may change from turn to turn. */
static ge_port port_of(const subgraph *self, const tflite_tensor *tensor) {
    ge_port port = tflite_port(tensor);
    if (self->graph != self->model->file.graph) {
        port.tensor.rank = GE_UNKNOWN;
    } else if (tensor->is_complex) {
        ge_graph_note_missing(self->graph, "complex inputs and outputs");
    }
    return port;
}

static ge_status import_subgraph(tflite_model *model, ge_graph *graph, flat_table table) {
    subgraph self = {model, graph, flat_tables(table, SUBGRAPH_TENSORS), NULL};
    self.tensors = ge_graph_allocate(graph, (size_t)self.tables.count + 1, sizeof *self.tensors);
    int32_t count;
    tflite_tensor **ports = find_tensors(&self, table, SUBGRAPH_INPUTS, false, &count);
    for (int32_t i = 0; i < count; i++) {
        ge_port port = port_of(&self, ports[i]);
        tflite_assign(ports[i], ge_graph_add_input(graph, &port));
        ports[i]->declared = port.tensor;
    }
    flat_list operators = flat_tables(table, SUBGRAPH_OPERATORS);
    for (int32_t i = 0; i < operators.count && ge_graph_status(graph) == GE_OK; i++) {
        import_operator(&self, flat_table_at(operators, i));
    }
    ports = find_tensors(&self, table, SUBGRAPH_OUTPUTS, false, &count);
    for (int32_t i = 0; i < count; i++) {
        ge_port port = port_of(&self, ports[i]);
        ge_graph_add_output(graph, tflite_value(graph, ports[i]), &port);
    }
    return ge_graph_status(graph);
}

ge_status tflite_import(ge_graph *graph, const void *bytes, size_t size) {
    tflite_model model = {.file = {bytes, size, graph, size + SPARE_ITEMS}};
    flat_table root = flat_root(&model.file);
    if (flat_int(root, MODEL_VERSION) != SCHEMA_VERSION) {
        return ge_graph_fail(graph, GE_UNSUPPORTED, "the TFLite schema has version %d, not %d",
                             flat_int(root, MODEL_VERSION), SCHEMA_VERSION);
    }
    model.codes = flat_tables(root, MODEL_CODES);
    model.subgraphs = flat_tables(root, MODEL_SUBGRAPHS);
    model.buffers = flat_tables(root, MODEL_BUFFERS);
    size_t count = (size_t)model.subgraphs.count;
    if (count == 0) {
        return ge_graph_fail(graph, GE_INVALID, "the TFLite model has no graph");
    }
    model.builtins =
        ge_graph_allocate(graph, (size_t)model.codes.count + 1, sizeof *model.builtins);
    model.graphs = ge_graph_allocate(graph, count, sizeof *model.graphs);
    model.used = ge_graph_allocate(graph, count, sizeof *model.used);
    GE_TRY(import_subgraph(&model, graph, flat_table_at(model.subgraphs, 0)));
    for (int32_t i = 0; i < model.used_count; i++) {
        int32_t index = model.used[i];
        GE_TRY(import_subgraph(&model, model.graphs[index], flat_table_at(model.subgraphs, index)));
    }
    return GE_OK;
}
