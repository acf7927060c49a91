/* Opens a MindSpore Lite model, and reads its subgraphs and nodes. */
#include "reader.h"

#include <stdlib.h>

/* Field numbers of model.fbs. */
enum { MODEL_VERSION = 1, MODEL_INPUTS = 3, MODEL_OUTPUTS, MODEL_NODES = 6, MODEL_TENSORS };
enum { MODEL_SUBGRAPHS = 8, MODEL_IS_OBFUSCATED };
enum { SUBGRAPH_NAME, SUBGRAPH_INPUTS, SUBGRAPH_OUTPUTS, SUBGRAPH_NODES };
enum { NODE_NAME, NODE_PRIMITIVE = 2, NODE_INPUTS, NODE_OUTPUTS, NODE_QUANTIZATION };
enum { PRIMITIVE_TYPE, PRIMITIVE_VALUE };

/* The reader may open this many vector items, plus one for each byte of the file. */
#define SPARE_ITEMS ((size_t)1 << 20)

static bool has_identifier(const void *bytes, size_t size, const char *identifier) {
    return size >= 8 && memcmp((const char *)bytes + 4, identifier, 4) == 0;
}

/* The first word names the cipher: AES-GCM, AES-CBC or SM4-CBC. */
static bool is_encrypted(const uint8_t *bytes, size_t size) {
    return size >= 4 && bytes[0] >= 0xd8 && bytes[0] <= 0xda &&
           memcmp(bytes + 1, "\x5e\x3a\x7f", 3) == 0;
}

bool mindspore_recognize(const void *bytes, size_t size) {
    return has_identifier(bytes, size, "MSL2") || has_identifier(bytes, size, "MSL1") ||
           is_encrypted(bytes, size);
}

static ge_status check_kind(ge_graph *graph, const void *bytes, size_t size) {
    if (is_encrypted(bytes, size)) {
        return ge_graph_fail(graph, GE_UNSUPPORTED,
                             "this MindSpore Lite model is encrypted; convert it again without "
                             "encryption");
    }
    if (has_identifier(bytes, size, "MSL1")) {
        return ge_graph_fail(graph, GE_UNSUPPORTED,
                             "this MindSpore Lite model has the old schema, MSL1; convert it again "
                             "with MindSpore Lite 1.2 or later");
    }
    return GE_OK;
}

/* Such as "MindSpore Lite 1.8.1". */
static int32_t read_version(const char *text) {
    static const char prefix[] = "MindSpore Lite ";
    if (strncmp(text, prefix, strlen(prefix)) != 0) {
        return 200;
    }
    char *end;
    int64_t major = ge_clamp(strtol(text + strlen(prefix), &end, 10), 0, 99);
    return (int32_t)(100 * major + (*end ? ge_clamp(strtol(end + 1, NULL, 10), 0, 99) : 0));
}

static mindspore_tensors read_tensors(mindspore_model *model, ge_flatbuffer_table table, int field,
                                      bool are_written) {
    ge_flatbuffer_vector indices = ge_flatbuffer_items(table, field, 4);
    mindspore_tensor **items =
        ge_graph_allocate(model->file.graph, (size_t)indices.count + 1, sizeof *items);
    for (int32_t i = 0; items && i < indices.count; i++) {
        items[i] = mindspore_find_tensor(model, ge_flatbuffer_int_at(indices, i));
        if (!items[i]) {
            return (mindspore_tensors){0};
        }
        items[i]->is_computed |= are_written;
        items[i]->is_read |= !are_written;
    }
    return (mindspore_tensors){items, items ? indices.count : 0};
}

static mindspore_quantization read_quantization(ge_flatbuffer_table node) {
    enum { AWARE_TRAINING = 1, POST_TRAINING = 3, ALL = 5 };
    int32_t type = ge_flatbuffer_int(node, NODE_QUANTIZATION);
    if (type == AWARE_TRAINING || type == POST_TRAINING || type == ALL) {
        return MINDSPORE_ALL_INTEGERS;
    }
    return type ? MINDSPORE_WEIGHTS_ONLY : MINDSPORE_FLOAT;
}

static mindspore_node read_node(mindspore_model *model, ge_flatbuffer_table table) {
    ge_flatbuffer_table primitive = ge_flatbuffer_child(table, NODE_PRIMITIVE);
    uint8_t type = (uint8_t)ge_flatbuffer_byte(primitive, PRIMITIVE_TYPE);
    mindspore_node node = {.primitive = mindspore_primitive_name(model->file.graph, type),
                           .name = ge_flatbuffer_string(table, NODE_NAME),
                           .attributes = ge_flatbuffer_child(primitive, PRIMITIVE_VALUE),
                           .quantization = read_quantization(table)};
    node.in = read_tensors(model, table, NODE_INPUTS, false);
    node.out = read_tensors(model, table, NODE_OUTPUTS, true);
    return node;
}

/* Without a table, it is the only subgraph, and has all the nodes. */
static mindspore_subgraph read_subgraph(mindspore_model *model, ge_flatbuffer_table table,
                                        ge_flatbuffer_vector nodes) {
    ge_graph *graph = model->file.graph;
    ge_flatbuffer_vector indices = ge_flatbuffer_items(table, SUBGRAPH_NODES, 4);
    mindspore_subgraph self = {.name = ge_flatbuffer_string(table, SUBGRAPH_NAME),
                               .node_count = table.at ? indices.count : nodes.count};
    self.in = read_tensors(model, table, SUBGRAPH_INPUTS, true);
    self.out = read_tensors(model, table, SUBGRAPH_OUTPUTS, false);
    self.nodes = ge_graph_allocate(graph, (size_t)self.node_count + 1, sizeof *self.nodes);
    for (int32_t i = 0; i < self.node_count && ge_graph_status(graph) == GE_OK; i++) {
        int64_t index = table.at ? ge_flatbuffer_int_at(indices, i) : i;
        self.nodes[i] = read_node(model, ge_flatbuffer_table_at(nodes, index));
    }
    return self;
}

ge_status mindspore_read_model(mindspore_model *model, ge_graph *graph, const void *bytes,
                               size_t size) {
    GE_TRY(check_kind(graph, bytes, size));
    model->file = (ge_flatbuffer){bytes, size, graph, "MindSpore Lite", size + SPARE_ITEMS};
    ge_flatbuffer_table root = ge_flatbuffer_root(&model->file);
    if (ge_flatbuffer_byte(root, MODEL_IS_OBFUSCATED)) {
        return ge_graph_fail(graph, GE_UNSUPPORTED,
                             "this MindSpore Lite model is obfuscated; convert it again without "
                             "obfuscation");
    }
    ge_flatbuffer_vector nodes = ge_flatbuffer_items(root, MODEL_NODES, 4);
    ge_flatbuffer_vector subgraphs = ge_flatbuffer_items(root, MODEL_SUBGRAPHS, 4);
    model->version = read_version(ge_flatbuffer_string(root, MODEL_VERSION));
    model->tensor_tables = ge_flatbuffer_items(root, MODEL_TENSORS, 4);
    model->tensors =
        ge_graph_allocate(graph, (size_t)model->tensor_tables.count + 1, sizeof *model->tensors);
    model->subgraph_count = (int32_t)ge_max(subgraphs.count, 1);
    model->subgraphs = ge_graph_allocate(graph, model->subgraph_count, sizeof *model->subgraphs);
    GE_TRY(ge_graph_status(graph));
    model->in = read_tensors(model, root, MODEL_INPUTS, true);
    model->out = read_tensors(model, root, MODEL_OUTPUTS, false);
    for (int32_t i = 0; i < model->subgraph_count && ge_graph_status(graph) == GE_OK; i++) {
        ge_flatbuffer_table table = {&model->file, 0};
        table = subgraphs.count ? ge_flatbuffer_table_at(subgraphs, i) : table;
        model->subgraphs[i] = read_subgraph(model, table, nodes);
    }
    return ge_graph_status(graph);
}
