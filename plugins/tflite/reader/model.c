/* Opens a TFLite model, and keeps the list of the subgraphs that its operators call. */
#include "reader.h"

#include <stdio.h>

/* Field numbers of schema.fbs. */
enum { MODEL_VERSION, MODEL_CODES, MODEL_SUBGRAPHS, MODEL_BUFFERS = 4 };

enum { SCHEMA_VERSION = 3 };

/* The reader may open this many vector items, plus one for each byte of the file. */
#define SPARE_ITEMS ((size_t)1 << 20)

const uint8_t *tflite_bytes(ge_flatbuffer_table table, int field, int offset_field, size_t *size) {
    const uint8_t *bytes = ge_flatbuffer_data(table, field, 1, size);
    uint64_t offset = (uint64_t)ge_flatbuffer_scalar(table, offset_field, 8, 0);
    if (*size == 0 && offset > 1) { /* 1 is a placeholder */
        uint64_t stated = (uint64_t)ge_flatbuffer_scalar(table, offset_field + 1, 8, 0);
        bytes = ge_flatbuffer_range(table.file, offset, stated);
        *size = bytes ? (size_t)stated : 0;
    }
    return bytes;
}

ge_graph *tflite_subgraph(tflite_model *model, int32_t index) {
    ge_graph *main_graph = model->file.graph;
    if (!model->graphs[index] && ge_graph_status(main_graph) == GE_OK) {
        const char *name =
            ge_flatbuffer_string(ge_flatbuffer_table_at(model->subgraphs, index), SUBGRAPH_NAME);
        model->graphs[index] = ge_graph_add_subgraph(
            main_graph, *name ? name : ge_graph_format(main_graph, "subgraph_%d", index));
        model->used[model->used_count++] = index;
    }
    return model->graphs[index];
}

ge_status tflite_open_model(tflite_model *model, ge_graph *graph, const void *bytes, size_t size) {
    *model = (tflite_model){.file = {bytes, size, graph, "TFLite", size + SPARE_ITEMS}};
    ge_flatbuffer_table root = ge_flatbuffer_root(&model->file);
    if (ge_flatbuffer_int(root, MODEL_VERSION) != SCHEMA_VERSION) {
        return ge_graph_fail(graph, GE_UNSUPPORTED, "the TFLite schema has version %d, not %d",
                             ge_flatbuffer_int(root, MODEL_VERSION), SCHEMA_VERSION);
    }
    model->codes = ge_flatbuffer_items(root, MODEL_CODES, 4);
    model->subgraphs = ge_flatbuffer_items(root, MODEL_SUBGRAPHS, 4);
    model->buffers = ge_flatbuffer_items(root, MODEL_BUFFERS, 4);
    size_t count = (size_t)model->subgraphs.count;
    if (count == 0) {
        return ge_graph_fail(graph, GE_INVALID, "the TFLite model has no graph");
    }
    model->graphs = ge_graph_allocate(graph, count, sizeof *model->graphs);
    model->used = ge_graph_allocate(graph, count, sizeof *model->used);
    return ge_graph_status(graph);
}
