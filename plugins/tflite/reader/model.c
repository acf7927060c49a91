/* Opens a TFLite model, finds its signature and data, and keeps the list of the subgraphs that its
 * operators call. */
#include "reader.h"

/* Field numbers of schema.fbs. */
enum { MODEL_VERSION, MODEL_CODES, MODEL_SUBGRAPHS, MODEL_BUFFERS = 4, MODEL_SIGNATURES = 7 };
enum { MODEL_EXTERNAL_GROUPS = 8, MODEL_EXTERNAL_BUFFERS };
enum { EXTERNAL_ID, EXTERNAL_GROUP, EXTERNAL_OFFSET, EXTERNAL_LENGTH, EXTERNAL_PACKING };
enum { GROUP_PATH };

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

/* A file of weights, which is mapped when a tensor first needs it. */
typedef struct external_group {
    const char *path;
    const uint8_t *bytes;
    size_t size;
} external_group;

typedef struct external_buffer {
    ge_flatbuffer_table table;
    external_group *group;
} external_buffer;

static void index_external_buffers(tflite_model *model, ge_flatbuffer_table root) {
    ge_graph *graph = model->file.graph;
    ge_flatbuffer_vector paths = ge_flatbuffer_items(root, MODEL_EXTERNAL_GROUPS, 4);
    ge_flatbuffer_vector tables = ge_flatbuffer_items(root, MODEL_EXTERNAL_BUFFERS, 4);
    external_group *groups = ge_graph_allocate(graph, (size_t)paths.count + 1, sizeof *groups);
    external_buffer *buffers = ge_graph_allocate(graph, (size_t)tables.count + 1, sizeof *buffers);
    for (int32_t i = 0; groups && i < paths.count; i++) {
        groups[i].path = ge_flatbuffer_string(ge_flatbuffer_table_at(paths, i), GROUP_PATH);
    }
    for (int32_t i = 0; i < tables.count && ge_graph_status(graph) == GE_OK; i++) {
        ge_flatbuffer_table table = ge_flatbuffer_table_at(tables, i);
        int32_t group = ge_flatbuffer_int(table, EXTERNAL_GROUP);
        if (ge_flatbuffer_item(paths, group)) {
            buffers[i] = (external_buffer){table, &groups[group]};
            uint32_t id = (uint32_t)ge_flatbuffer_int(table, EXTERNAL_ID);
            ge_graph_map_put(graph, &model->external_buffers, ge_graph_format(graph, "%u", id),
                             &buffers[i]);
        }
    }
}

const uint8_t *tflite_external_bytes(tflite_model *model, uint32_t id, size_t *size) {
    ge_graph *graph = model->file.graph;
    external_buffer *buffer =
        ge_map_get(&model->external_buffers, ge_graph_format(graph, "%u", id));
    if (!ge_flatbuffer_check(&model->file, buffer)) {
        return NULL;
    }
    const char *packing = ge_flatbuffer_string(buffer->table, EXTERNAL_PACKING);
    if (*packing && strcmp(packing, "unpacked") != 0) {
        ge_graph_note_missing(graph, ge_graph_format(graph, "weights packed as '%s'", packing));
    }
    external_group *group = buffer->group;
    group->bytes =
        group->bytes ? group->bytes : ge_graph_map_file(graph, group->path, &group->size);
    ge_flatbuffer file = {group->bytes, group->size, graph, group->path, 0};
    uint64_t offset = (uint64_t)ge_flatbuffer_scalar(buffer->table, EXTERNAL_OFFSET, 8, 0);
    uint64_t length = (uint64_t)ge_flatbuffer_scalar(buffer->table, EXTERNAL_LENGTH, 8, 0);
    const uint8_t *bytes = group->bytes ? ge_flatbuffer_range(&file, offset, length) : NULL;
    *size = bytes ? (size_t)length : 0;
    return bytes;
}

static void choose_signature(tflite_model *model, ge_flatbuffer_table root, const char *wanted) {
    enum { LONGEST_LIST = 1000 };
    ge_graph *graph = model->file.graph;
    ge_flatbuffer_vector signatures = ge_flatbuffer_items(root, MODEL_SIGNATURES, 4);
    const char *names = "";
    for (int32_t i = 0; i < signatures.count; i++) {
        ge_flatbuffer_table signature = ge_flatbuffer_table_at(signatures, i);
        const char *name = ge_flatbuffer_string(signature, SIGNATURE_KEY);
        if (strcmp(name, wanted) == 0) {
            model->signature = signature;
            model->entry = ge_flatbuffer_int(signature, SIGNATURE_SUBGRAPH);
            ge_flatbuffer_item(model->subgraphs, model->entry); /* checks the index */
            return;
        }
        if (strlen(names) < LONGEST_LIST) {
            names = ge_graph_format(graph, "%s%s'%s'", names, i ? ", " : "", name);
        }
    }
    ge_graph_fail(graph, GE_INVALID, "the model has no signature '%s'; it has %s", wanted,
                  *names ? names : "none");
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
    const char *signature = ge_graph_setting(graph, "tflite.signature");
    if (signature) {
        choose_signature(model, root, signature);
    }
    index_external_buffers(model, root);
    model->graphs = ge_graph_allocate(graph, count, sizeof *model->graphs);
    model->used = ge_graph_allocate(graph, count, sizeof *model->used);
    return ge_graph_status(graph);
}
