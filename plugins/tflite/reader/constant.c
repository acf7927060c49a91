/* Makes constants of the data of TFLite tensors. Most are used where they lie in the file. */
#include "reader.h"

/* Kernels rely on a bool being 0 or 1. */
static ge_value *normalized_bools(ge_graph *graph, const tflite_tensor *tensor) {
    ge_tensor bools = tensor->known;
    ge_value *value = ge_graph_new_constant(graph, tensor->name, &bools);
    for (int64_t i = 0; value && i < ge_tensor_count(&bools); i++) {
        ((bool *)bools.data)[i] = ((const uint8_t *)tensor->known.data)[i] != 0;
    }
    return value;
}

/* The first element lies in the low bits of a byte, and rows are not padded. */
static void unpack(int8_t *restrict to, const uint8_t *restrict from, size_t count, unsigned bits,
                   int sign) {
    for (size_t i = 0; i < count; i++) {
        int field = from[i * bits / 8] >> i * bits % 8 & ((1 << bits) - 1);
        to[i] = (int8_t)((field ^ sign) - sign);
    }
}

static ge_value *unpacked(ge_graph *graph, const tflite_tensor *tensor) {
    ge_tensor bytes = tensor->known;
    ge_value *value = ge_graph_new_constant(graph, tensor->name, &bytes);
    if (value) {
        unpack(bytes.data, tensor->known.data, ge_tensor_bytes(&bytes),
               ge_type_describe(tensor->packed_type)->bits,
               (int)-tflite_range_of(tensor->packed_type).lowest);
    }
    return value;
}

/* The data has the number of strings, the offset of each and of the end, and then the text. */
static ge_value *read_strings(ge_graph *graph, const tflite_tensor *tensor) {
    const char *data = tensor->known.data;
    ge_tensor strings = tensor->known;
    int64_t count = ge_tensor_count(&strings);
    ge_string *items = ge_graph_allocate(graph, (size_t)count + 1, sizeof *items);
    for (int64_t i = 0; items && i < count; i++) {
        uint32_t stated;
        uint32_t ends[2];
        memcpy(&stated, data, sizeof stated);
        memcpy(ends, data + (i + 1) * sizeof *ends, sizeof ends);
        if (stated != count || ends[0] > ends[1] || ends[1] > tensor->data_size) {
            tflite_fail_tensor(graph, tensor, "has strings that do not fit its shape and data");
            return NULL;
        }
        items[i] = (ge_string){data + ends[0], ends[1] - ends[0]};
    }
    strings.data = items;
    return ge_graph_add_constant(graph, tensor->name, &strings, false);
}

static size_t least_size(const tflite_tensor *tensor) {
    int64_t count = ge_tensor_count(&tensor->known);
    if (tensor->packed_type) {
        return (size_t)ge_ceil_div(count, 8 / ge_type_describe(tensor->packed_type)->bits);
    }
    return tensor->known.type == GE_STRING && count > 0 ? (size_t)(count + 2) * sizeof(int32_t)
                                                        : ge_tensor_bytes(&tensor->known);
}

static ge_value *read_constant(ge_graph *graph, const tflite_tensor *tensor) {
    const ge_tensor *known = &tensor->known;
    if (tensor->is_missing || ge_graph_status(graph) != GE_OK) {
        return ge_graph_add_value(graph, tensor->name);
    }
    if (tensor->sparsity.at && ge_tensor_count(known) > 0) {
        return tflite_densify(graph, tensor);
    }
    if (!known->data && ge_tensor_count(known) != 0) {
        tflite_fail_tensor(graph, tensor,
                           "is read, but has no data and no operator has written it");
        return NULL;
    }
    if (tensor->data_size < least_size(tensor)) {
        tflite_fail_tensor(graph, tensor, "has less data than its type and shape need");
        return NULL;
    }
    return tensor->packed_type        ? unpacked(graph, tensor)
           : known->type == GE_STRING ? read_strings(graph, tensor)
           : known->type == GE_BOOL   ? normalized_bools(graph, tensor)
                                      : ge_graph_add_constant(graph, tensor->name, known, true);
}

ge_value *tflite_value(ge_graph *graph, tflite_tensor *tensor) {
    if (!tensor->value) {
        tensor->value = read_constant(graph, tensor);
    }
    return tensor->value;
}

/* Only int8 starts at its zero point. An unknown dimension starts as 1. */
ge_value *tflite_reset_value(ge_graph *graph, const tflite_tensor *tensor) {
    ge_tensor first = tensor->known;
    for (int32_t i = 0; i < first.rank; i++) {
        first.shape[i] = first.shape[i] < 0 ? 1 : first.shape[i];
    }
    if (first.type == GE_STRING) {
        first.data =
            ge_graph_allocate(graph, (size_t)ge_tensor_count(&first) + 1, sizeof(ge_string));
        return ge_graph_add_constant(graph, NULL, &first, false);
    }
    ge_value *value = ge_graph_new_constant(graph, NULL, &first);
    if (value) {
        int byte = first.type == GE_INT8 ? (int)tflite_port(tensor).zero_point : 0;
        memset(first.data, byte, ge_tensor_bytes(&first));
    }
    return value;
}
