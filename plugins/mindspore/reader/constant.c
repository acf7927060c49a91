/* Makes constants of the tensors that have data, which may be compressed or lie in another file. */
#include "reader.h"

/* Field numbers of model.fbs. */
enum { TENSOR_DATA = 6, TENSOR_CLUSTERS = 8, TENSOR_IS_HUFFMAN_CODED = 10, TENSOR_COMPRESSION };
enum { TENSOR_EXTERNAL = 12 };
enum { EXTERNAL_PATH = 1, EXTERNAL_OFFSET, EXTERNAL_LENGTH };

/* WeightQuantCompressType */
enum { UNCOMPRESSED, INDEXING, SPARSE, FSE, BIT_PACKING, FSE_INT, FSE_INFER };

typedef struct weight_file {
    const uint8_t *bytes;
    size_t size;
} weight_file;

static const weight_file *open_weights(mindspore_model *model, const char *path) {
    ge_graph *graph = model->file.graph;
    weight_file *file = ge_map_get(&model->weight_files, path);
    if (!file && (file = ge_graph_allocate(graph, 1, sizeof *file))) {
        file->bytes = ge_graph_map_file(graph, path, &file->size);
        ge_graph_map_put(graph, &model->weight_files, path, file);
    }
    return ge_graph_status(graph) == GE_OK ? file : NULL;
}

const uint8_t *mindspore_bytes(mindspore_tensor *tensor, size_t *size) {
    const uint8_t *bytes = ge_flatbuffer_data(tensor->table, TENSOR_DATA, 1, size);
    if (*size > 0 || !tensor->has_data) {
        return bytes;
    }
    ge_flatbuffer_vector parts = ge_flatbuffer_items(tensor->table, TENSOR_EXTERNAL, 4);
    ge_flatbuffer_table part = ge_flatbuffer_table_at(parts, 0);
    const char *path = ge_flatbuffer_string(part, EXTERNAL_PATH);
    uint64_t offset = (uint64_t)ge_flatbuffer_scalar(part, EXTERNAL_OFFSET, 8, 0);
    uint64_t length = (uint64_t)ge_flatbuffer_scalar(part, EXTERNAL_LENGTH, 8, -1);
    const weight_file *file = open_weights(tensor->model, path);
    if (!file || offset > file->size || length > file->size - offset) {
        mindspore_fail_tensor(
            tensor, ge_graph_format(tensor->model->file.graph,
                                    "lies past the end of '%s', which is cut short", path));
        return NULL;
    }
    *size = (size_t)length;
    return file->bytes + offset;
}

/* NULL if the data is plain. */
static mindspore_decoder *find_decoder(ge_graph *graph, const mindspore_tensor *tensor) {
    int32_t kind = ge_flatbuffer_int(tensor->table, TENSOR_COMPRESSION);
    bool is_huffman_coded = ge_flatbuffer_byte(tensor->table, TENSOR_IS_HUFFMAN_CODED);
    if (is_huffman_coded || kind < UNCOMPRESSED || kind >= FSE_INFER) {
        ge_graph_fail(
            graph, GE_UNSUPPORTED,
            "the tensor '%s' is compressed with %s, which gengine lacks; convert the model "
            "again with enable_encode=false",
            tensor->name,
            is_huffman_coded    ? "Huffman coding"
            : kind == FSE_INFER ? "FSE_INFER"
                                : ge_graph_format(graph, "method %d", kind));
    }
    /* Older files leave bit packing to be told from the number of bits. */
    bool is_packed = tensor->bits > 0 && tensor->bits < 16 && tensor->bits != 8 &&
                     !ge_type_is_float(tensor->stated.type);
    return kind == INDEXING                 ? mindspore_decode_indices
           : kind == SPARSE                 ? mindspore_decode_sparse
           : kind == FSE || kind == FSE_INT ? mindspore_decode_fse
           : is_packed                      ? mindspore_unpack_bits
                                            : NULL;
}

static ge_value *decode(ge_graph *graph, mindspore_tensor *tensor) {
    size_t size;
    ge_tensor stored = tensor->stated;
    stored.data = (void *)mindspore_bytes(tensor, &size);
    mindspore_decoder *decoder = find_decoder(graph, tensor);
    int64_t count = ge_tensor_count(&stored);
    if (!stored.type || count < 0 || (decoder && count > INT32_MAX)) {
        mindspore_fail_tensor(tensor, "has an unknown type or an impossible shape");
    } else if (!decoder && size != ge_tensor_bytes(&stored)) {
        mindspore_fail_tensor(tensor,
                              ge_graph_format(graph, "has %zu bytes, and its shape needs %zu", size,
                                              ge_tensor_bytes(&stored)));
    }
    if (!decoder) {
        return ge_graph_add_constant(graph, tensor->name, &stored, true);
    }
    const uint8_t *bytes = stored.data;
    ge_value *value = ge_graph_new_constant(graph, tensor->name, &stored);
    if (value && (ge_type_size(stored.type) > 4 || !decoder(tensor, bytes, size, &stored))) {
        mindspore_fail_tensor(tensor, "has compressed data that is damaged or cut short");
    }
    return value;
}

/* After k-means clustering, an int8 element is the number of a centre, less 128. */
static ge_value *look_up_clusters(ge_graph *graph, mindspore_tensor *tensor, ge_value *value) {
    ge_flatbuffer_vector centres = ge_flatbuffer_items(tensor->table, TENSOR_CLUSTERS, 4);
    const int8_t *numbers =
        centres.count && tensor->stated.type == GE_INT8 ? ge_value_data(value) : NULL;
    if (!numbers) {
        return value;
    }
    tensor->stated.type = GE_FLOAT32;
    ge_tensor real = tensor->stated;
    value = ge_graph_new_constant(graph, tensor->name, &real);
    for (int64_t i = 0, count = ge_tensor_count(&real); value && i < count; i++) {
        mindspore_store(&real, i, (int32_t)ge_flatbuffer_int_at(centres, numbers[i] - INT8_MIN));
    }
    return value;
}

/* The data of a list is its type, the rank and the sizes of an item, and the number of items. */
static ge_value *make_list(ge_graph *graph, mindspore_tensor *tensor) {
    size_t size;
    const uint8_t *bytes = mindspore_bytes(tensor, &size);
    int32_t words[3 + GE_MAX_RANK] = {0};
    if (bytes) {
        memcpy(words, bytes, size < sizeof words ? size : sizeof words);
    }
    if (words[1] < 0 || words[1] > GE_MAX_RANK || words[2 + words[1]] > 0) {
        ge_graph_note_missing(graph, "constant tensor lists that are not empty");
    }
    ge_type type = words[0] ? mindspore_type(words[0]) : tensor->stated.type;
    ge_tensor empty = {NULL, mindspore_held_type(type), 1, {0}};
    return ge_graph_add_constant(graph, tensor->name, &empty, false);
}

static ge_value *make_constant(ge_graph *graph, mindspore_tensor *tensor) {
    if (tensor->is_list) {
        return make_list(graph, tensor);
    }
    if (!tensor->has_data && tensor->stated.rank < 0) { /* an empty list of axes or sizes */
        tensor->stated = (ge_tensor){NULL, tensor->stated.type, 1, {0}};
    }
    return look_up_clusters(graph, tensor, decode(graph, tensor));
}

ge_value *mindspore_value(ge_graph *graph, mindspore_tensor *tensor) {
    if (tensor->graph == graph) {
        return tensor->value;
    }
    if (tensor->is_computed) {
        mindspore_fail_tensor(tensor, "is read in a subgraph that neither takes nor computes it");
        return NULL;
    }
    if (!tensor->home) {
        tensor->constant = make_constant(graph, tensor);
        tensor->home = graph;
    }
    ge_value *value = tensor->home == graph || !tensor->constant
                          ? tensor->constant
                          : ge_graph_share_constant(graph, tensor->constant);
    tensor->graph = graph;
    tensor->value =
        tensor->stated.type == GE_FLOAT16 ? ge_emit_cast(graph, value, GE_FLOAT32) : value;
    return tensor->value;
}
