/* Reads ONNX tensors and their types: inline, external and sparse data. */
#include "import.h"

enum { LOCATION_EXTERNAL = 1 };
enum { COMPLEX64 = 14, COMPLEX128 = 15 };

const char *onnx_missing_type(ge_graph *graph, int64_t number) {
    if (number == 0 || (number > 0 && number < GE_TYPE_LIMIT && ge_type_size((ge_type)number))) {
        return NULL;
    }
    const char *name = number == COMPLEX64    ? "complex64"
                       : number == COMPLEX128 ? "complex128"
                                              : "unknown";
    return ge_graph_format(graph, "%s tensors", name);
}

static bool fail_tensor(proto_bytes message, const char *problem) {
    ge_graph_fail(message.graph, GE_INVALID, "the tensor '%s' %s",
                  proto_string(message, TENSOR_NAME), problem);
    return false;
}

bool onnx_check_rank(ge_graph *graph, size_t rank) {
    if (rank > GE_MAX_RANK) {
        ge_graph_fail(graph, GE_LIMIT, "a tensor has rank %zu, and the limit is %d", rank,
                      GE_MAX_RANK);
    }
    return rank <= GE_MAX_RANK;
}

static bool read_shape(proto_bytes message, uint32_t field, ge_tensor *tensor) {
    size_t rank =
        proto_repeated(message, field, PROTO_VARINT, tensor->shape, sizeof(int64_t), GE_MAX_RANK);
    if (!onnx_check_rank(message.graph, rank)) {
        return false;
    }
    tensor->rank = (int32_t)rank;
    ptrdiff_t bytes = (ptrdiff_t)ge_type_size(tensor->type);
    for (size_t i = 0; i < rank; i++) {
        int64_t size = tensor->shape[i];
        if (size < 0 || __builtin_mul_overflow(bytes, size ? size : 1, &bytes)) {
            return fail_tensor(message, "has a negative or an impossibly large dimension");
        }
    }
    return true;
}

static bool parse_size(const char *text, size_t *size) {
    *size = 0;
    for (; *text; text++) {
        if (*text < '0' || *text > '9' || __builtin_mul_overflow(*size, 10, size) ||
            __builtin_add_overflow(*size, *text - '0', size)) {
            return false;
        }
    }
    return true;
}

static const char *external_entry(proto_bytes message, const char *key) {
    const char *value = "";
    FOR_EACH(entry, message, TENSOR_EXTERNAL_DATA) {
        if (strcmp(proto_string(entry, ENTRY_KEY), key) == 0) {
            value = proto_string(entry, ENTRY_VALUE);
        }
    }
    return value;
}

static proto_bytes map_external(onnx_model *model, proto_bytes message, size_t wanted) {
    const proto_bytes absent = {.graph = model->main};
    const char *path = external_entry(message, "location");
    size_t offset;
    size_t length;
    if (!*path || !parse_size(external_entry(message, "offset"), &offset) ||
        !parse_size(external_entry(message, "length"), &length)) {
        fail_tensor(message, "has external data without a valid location, offset and length");
        return absent;
    }
    proto_bytes file = onnx_get_bytes(model->main, &model->files, path);
    if (!file.at) {
        file.at = ge_graph_map_file(model->main, path, &file.size);
        onnx_put_bytes(&model->files, path, file);
    }
    length = length ? length : wanted;
    if (!file.at || offset > file.size || length > file.size - offset) {
        fail_tensor(message, ge_graph_format(model->main, "lies past the end of '%s'", path));
        return absent;
    }
    return (proto_bytes){.at = file.at + offset, .size = length, .graph = model->main};
}

/* Reads the repeated field that holds this type's elements where there is no raw data. */
static proto_bytes decode_elements(proto_bytes message, const ge_tensor *tensor) {
    uint32_t field = TENSOR_INT32_DATA;
    proto_wire_type wire_type = PROTO_VARINT;
    if (tensor->type == GE_FLOAT32 || tensor->type == GE_FLOAT64) {
        field = tensor->type == GE_FLOAT32 ? TENSOR_FLOAT_DATA : TENSOR_DOUBLE_DATA;
        wire_type = tensor->type == GE_FLOAT32 ? PROTO_FIXED32 : PROTO_FIXED64;
    } else if (tensor->type == GE_INT64) {
        field = TENSOR_INT64_DATA;
    } else if (tensor->type == GE_UINT32 || tensor->type == GE_UINT64) {
        field = TENSOR_UINT64_DATA;
    }
    proto_bytes packed = proto_packed(message, field);
    if (wire_type != PROTO_VARINT && packed.at) {
        return packed;
    }
    size_t size = ge_type_size(tensor->type);
    size_t count = proto_repeated(message, field, wire_type, NULL, size, 0);
    uint8_t *data = ge_graph_allocate(message.graph, count + 1, size);
    proto_repeated(message, field, wire_type, data, size, data ? count : 0);
    return (proto_bytes){data, count * size, message.graph, true};
}

/* Kernels rely on a bool being 0 or 1. */
static bool normalize_bools(ge_graph *graph, ge_tensor *tensor, bool *in_file) {
    const uint8_t *stored = tensor->data;
    size_t count = ge_tensor_bytes(tensor);
    uint8_t bits = 0;
    for (size_t i = 0; i < count; i++) {
        bits |= stored[i];
    }
    if (bits <= 1) {
        return true;
    }
    uint8_t *copy = ge_graph_allocate(graph, count, 1);
    for (size_t i = 0; copy && i < count; i++) {
        copy[i] = stored[i] != 0;
    }
    tensor->data = copy;
    *in_file = false;
    return copy != NULL;
}

/* Gives each element a byte of its own. They are stored `step` bits apart, low bits first. */
static bool unpack(ge_graph *graph, ge_tensor *tensor, size_t step) {
    const uint8_t *stored = tensor->data;
    size_t count = ge_tensor_bytes(tensor);
    unsigned bits = ge_type_describe(tensor->type)->bits;
    unsigned sign = ge_type_is_signed(tensor->type) ? 1U << (bits - 1) : 0;
    uint8_t *elements = ge_graph_allocate(graph, count + 1, 1);
    for (size_t i = 0; elements && i < count; i++) {
        size_t first = i * step;
        unsigned window = stored[first / 8] | (unsigned)stored[(first + bits - 1) / 8] << 8;
        elements[i] = (uint8_t)(((window >> first % 8 & ((1U << bits) - 1)) ^ sign) - sign);
    }
    tensor->data = elements;
    return elements != NULL;
}

/* The text stays where it is. */
static bool read_strings(proto_bytes message, ge_tensor *tensor) {
    int32_t count = proto_count(message, TENSOR_STRING_DATA);
    if (count != ge_tensor_count(tensor)) {
        return fail_tensor(message, "has more or fewer strings than its shape needs");
    }
    ge_string *next = ge_graph_allocate(message.graph, (size_t)count + 1, sizeof *next);
    tensor->data = next;
    FOR_EACH(item, message, TENSOR_STRING_DATA) {
        *next++ = (ge_string){(const char *)item.at, item.size};
    }
    return ge_graph_status(message.graph) == GE_OK;
}

static bool read_numbers(onnx_model *model, proto_bytes message, ge_tensor *tensor, bool *in_file) {
    size_t bits = ge_type_describe(tensor->type)->bits;
    size_t count = (size_t)ge_tensor_count(tensor);
    proto_bytes data = proto_last(message, TENSOR_RAW_DATA);
    bool is_external = count > 0 && proto_int(message, TENSOR_LOCATION, 0) == LOCATION_EXTERNAL;
    /* In a typed field, 6-bit elements are not packed. */
    size_t step = bits == 6 && !is_external && data.size == 0 ? 8 : bits;
    size_t wanted = count / 8 * step + (count % 8 * step + 7) / 8;
    if (is_external) {
        data = map_external(model, message, wanted);
    } else if (data.size == 0) {
        data = decode_elements(message, tensor);
    }
    if (data.size != wanted) {
        ge_graph_fail(model->main, GE_INVALID,
                      "the tensor '%s' has %zu bytes of data, but its type and shape need %zu",
                      proto_string(message, TENSOR_NAME), data.size, wanted);
    }
    tensor->data = (void *)data.at;
    *in_file = !data.is_copy && bits >= 8;
    return ge_graph_status(model->main) == GE_OK &&
           (bits >= 8 || unpack(model->main, tensor, step)) &&
           (tensor->type != GE_BOOL || normalize_bools(model->main, tensor, in_file));
}

bool onnx_read_tensor(onnx_model *model, proto_bytes message, ge_tensor *tensor, bool *in_file) {
    int64_t type = proto_int(message, TENSOR_TYPE, 0);
    if (type == 0 || onnx_missing_type(model->main, type)) {
        return fail_tensor(message, "has no valid element type");
    }
    *tensor = (ge_tensor){.type = (ge_type)type};
    *in_file = false;
    return read_shape(message, TENSOR_SHAPE, tensor) &&
           (type == GE_STRING ? read_strings(message, tensor)
                              : read_numbers(model, message, tensor, in_file));
}

ge_value *onnx_constant(onnx_scope *scope, const char *name, proto_bytes message) {
    ge_tensor tensor;
    bool in_file;
    const char *missing = onnx_missing_type(scope->graph, proto_int(message, TENSOR_TYPE, 0));
    if (missing || !onnx_read_tensor(scope->model, message, &tensor, &in_file)) {
        return onnx_placeholder(scope->graph, missing);
    }
    return ge_graph_add_constant(scope->graph, name, &tensor, in_file);
}

static int64_t load_signed(const ge_tensor *tensor, int64_t position) {
    size_t size = ge_type_size(tensor->type);
    int64_t top = 0; /* the element goes in the highest bytes, from where its sign spreads */
    memcpy((char *)&top + sizeof top - size, (const char *)tensor->data + position * size, size);
    return top >> 8 * (sizeof top - size);
}

/* Indices are flat, or else one row of coordinates for each value. Gives -1 if out of range. */
static int64_t sparse_position(const ge_tensor *dense, const ge_tensor *indices, int64_t row) {
    int32_t columns = indices->rank == 1 ? 1 : dense->rank;
    int64_t position = 0;
    for (int32_t i = 0; i < columns; i++) {
        int64_t size = indices->rank == 1 ? ge_tensor_count(dense) : dense->shape[i];
        int64_t index = load_signed(indices, row * columns + i);
        if (index < 0 || index >= size) {
            return -1;
        }
        position = position * size + index;
    }
    return position;
}

ge_value *onnx_sparse_constant(onnx_scope *scope, const char *name, proto_bytes message) {
    proto_bytes stored = proto_child(message, SPARSE_VALUES);
    ge_tensor values;
    ge_tensor indices;
    bool in_file;
    const char *missing = onnx_missing_type(scope->graph, proto_int(stored, TENSOR_TYPE, 0));
    if (missing || !onnx_read_tensor(scope->model, stored, &values, &in_file) ||
        !onnx_read_tensor(scope->model, proto_child(message, SPARSE_INDICES), &indices, &in_file)) {
        return onnx_placeholder(scope->graph, missing);
    }
    ge_tensor dense = {.type = values.type};
    if (!read_shape(message, SPARSE_SHAPE, &dense) || values.rank != 1 ||
        !ge_type_is_signed(indices.type) || indices.shape[0] != values.shape[0] ||
        (indices.rank != 1 && (indices.rank != 2 || indices.shape[1] != dense.rank))) {
        fail_tensor(stored, "is sparse, and its indices do not fit its values and shape");
        return NULL;
    }
    size_t size = ge_type_size(dense.type);
    ge_value *constant = NULL;
    if (dense.type == GE_STRING) {
        dense.data = ge_graph_allocate(scope->graph, (size_t)ge_tensor_count(&dense) + 1, size);
    } else {
        constant = ge_graph_new_constant(scope->graph, name, &dense);
    }
    if (ge_graph_status(scope->graph) != GE_OK) {
        return NULL;
    }
    if (ge_tensor_bytes(&dense) > 0) {
        memset(dense.data, 0, ge_tensor_bytes(&dense));
    }
    for (int64_t i = 0; i < values.shape[0]; i++) {
        int64_t position = sparse_position(&dense, &indices, i);
        if (position < 0) {
            fail_tensor(stored, "is sparse, and has an index outside its shape");
            return NULL;
        }
        memcpy((char *)dense.data + position * size, (const char *)values.data + i * size, size);
    }
    return constant ? constant : ge_graph_add_constant(scope->graph, name, &dense, false);
}
