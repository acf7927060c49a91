/* Reads TFLite tensors: their types, shapes, data and quantisation. */
#include "reader.h"

#include <math.h>

/* Field numbers of schema.fbs. */
enum { TENSOR_SHAPE, TENSOR_TYPE, TENSOR_BUFFER, TENSOR_NAME, TENSOR_QUANTIZATION };
enum { TENSOR_IS_VARIABLE = 5, TENSOR_SPARSITY, TENSOR_SIGNATURE, TENSOR_HAS_RANK };
enum { TENSOR_EXTERNAL_BUFFER = 10 };
enum { QUANTIZATION_SCALE = 2, QUANTIZATION_ZERO_POINT, QUANTIZATION_DETAILS_TYPE };
enum { QUANTIZATION_AXIS = 6 };
enum { BUFFER_DATA, BUFFER_OFFSET };

enum { TYPE_COMPLEX64 = 8, TYPE_RESOURCE = 13 };

static void fail_tensor(ge_graph *graph, const tflite_tensor *tensor, const char *problem) {
    ge_graph_fail(graph, GE_INVALID, "the tensor '%s' %s", tensor->name, problem);
}

static void note_missing(ge_graph *graph, tflite_tensor *tensor, const char *kind) {
    tensor->is_missing = true;
    ge_graph_note_missing(graph, ge_graph_format(graph, "%s tensors", kind));
}

static void read_type(ge_graph *graph, tflite_tensor *tensor, uint32_t number) {
    /* In the order of TensorType. */
    static const struct {
        ge_type type;
        char missing[12];
    } types[] = {{GE_FLOAT32, ""}, {GE_FLOAT16, ""}, {GE_INT32, ""},   {GE_UINT8, ""},
                 {GE_INT64, ""},   {0, "string"},    {GE_BOOL, ""},    {GE_INT16, ""},
                 {GE_FLOAT32, ""}, {GE_INT8, ""},    {GE_FLOAT64, ""}, {0, "complex128"},
                 {GE_UINT64, ""},  {GE_INT32, ""},   {0, "variant"},   {GE_UINT32, ""},
                 {GE_UINT16, ""},  {0, "int4"},      {0, "bfloat16"},  {0, "int2"},
                 {0, "uint4"},     {0, "float8"},    {0, "float8"}};
    bool is_listed = number < GE_COUNT_OF(types);
    tensor->is_complex = number == TYPE_COMPLEX64;
    tensor->is_resource = number == TYPE_RESOURCE;
    tensor->known.type = is_listed && types[number].type ? types[number].type : GE_FLOAT32;
    if (!is_listed || !types[number].type) {
        note_missing(graph, tensor, is_listed ? types[number].missing : "unknown");
    }
}

/* The shape holds the sizes at conversion. The signature says which of them may vary. */
static void read_shape(ge_graph *graph, tflite_tensor *tensor, ge_flatbuffer_table table) {
    ge_flatbuffer_vector shape = ge_flatbuffer_items(table, TENSOR_SHAPE, 4);
    ge_flatbuffer_vector signature = ge_flatbuffer_items(table, TENSOR_SIGNATURE, 4);
    if (shape.count > GE_MAX_RANK) {
        ge_graph_fail(graph, GE_LIMIT, "the tensor '%s' has rank %d, and the limit is %d",
                      tensor->name, shape.count, GE_MAX_RANK);
        return;
    }
    bool may_vary = !tensor->known.data && signature.count == shape.count;
    ptrdiff_t bytes = sizeof(int64_t);
    bool has_rank =
        shape.count > 0 || tensor->known.data || ge_flatbuffer_byte(table, TENSOR_HAS_RANK);
    tensor->known.rank = shape.count;
    tensor->hint.rank = has_rank ? shape.count : GE_UNKNOWN;
    for (int32_t i = 0; i < shape.count; i++) {
        int64_t size = ge_flatbuffer_int_at(shape, i);
        if ((size < 0 && tensor->known.data) ||
            __builtin_mul_overflow(bytes, ge_max(size, 1), &bytes)) {
            fail_tensor(graph, tensor, "has a negative or an impossibly large dimension");
        }
        bool varies = size < 0 || (may_vary && ge_flatbuffer_int_at(signature, i) < 0);
        tensor->known.shape[i] = size < 0 ? GE_UNKNOWN : size;
        tensor->hint.shape[i] = varies ? GE_UNKNOWN : size;
    }
}

static void read_data(tflite_tensor *tensor, ge_flatbuffer_table buffer) {
    const uint8_t *data = tflite_bytes(buffer, BUFFER_DATA, BUFFER_OFFSET, &tensor->data_size);
    tensor->known.data = tensor->data_size > 0 ? (void *)data : NULL;
}

float tflite_scale_at(const tflite_tensor *tensor, int32_t index) {
    float scale;
    memcpy(&scale, tensor->scales.items + (size_t)index * sizeof scale, sizeof scale);
    return scale;
}

static void read_quantization(ge_graph *graph, tflite_tensor *tensor, ge_flatbuffer_table table) {
    if (ge_flatbuffer_byte(table, QUANTIZATION_DETAILS_TYPE)) {
        note_missing(graph, tensor, "block-quantised");
    }
    ge_type type = tensor->known.type;
    if (type != GE_INT8 && type != GE_UINT8 && type != GE_INT16 && type != GE_INT32) {
        return;
    }
    tensor->scales = ge_flatbuffer_items(table, QUANTIZATION_SCALE, sizeof(float));
    tensor->zero_points = ge_flatbuffer_items(table, QUANTIZATION_ZERO_POINT, sizeof(int64_t));
    /* Some files give a depthwise bias the axis of its weights. */
    tensor->quantized_axis =
        tensor->hint.rank == 1 ? 0 : ge_flatbuffer_int(table, QUANTIZATION_AXIS);
    if (tensor->scales.count == 1 && tflite_scale_at(tensor, 0) == 0) {
        tensor->scales.count = 0;
    }
    for (int32_t i = 0; i < tensor->scales.count; i++) {
        if (!isfinite(tflite_scale_at(tensor, i))) {
            fail_tensor(graph, tensor, "has a scale that is not finite");
        }
    }
    if (tensor->scales.count > 0 && tensor->zero_points.count > 1 &&
        tensor->zero_points.count != tensor->scales.count) {
        fail_tensor(graph, tensor, "has different numbers of scales and zero points");
    }
}

void tflite_read_tensor(tflite_tensor *tensor, ge_flatbuffer_table table,
                        ge_flatbuffer_vector buffers, int32_t index) {
    ge_graph *graph = table.file->graph;
    const char *name = ge_flatbuffer_string(table, TENSOR_NAME);
    tensor->name = *name ? name : ge_graph_format(graph, "tensor_%d", index);
    tensor->is_variable = ge_flatbuffer_byte(table, TENSOR_IS_VARIABLE);
    tensor->sparsity = ge_flatbuffer_child(table, TENSOR_SPARSITY);
    read_type(graph, tensor, (uint32_t)ge_flatbuffer_byte(table, TENSOR_TYPE));
    if (ge_flatbuffer_int(table, TENSOR_BUFFER) != 0 && !tensor->is_variable) {
        read_data(tensor, ge_flatbuffer_table_at(buffers, ge_flatbuffer_int(table, TENSOR_BUFFER)));
    }
    read_shape(graph, tensor, table);
    read_quantization(graph, tensor, ge_flatbuffer_child(table, TENSOR_QUANTIZATION));
    if (ge_flatbuffer_int(table, TENSOR_EXTERNAL_BUFFER)) {
        note_missing(graph, tensor, "external TFLite");
    }
    if (tensor->is_complex && tensor->known.data) {
        note_missing(graph, tensor, "constant complex");
    }
}

/* Kernels rely on a bool being 0 or 1. */
static ge_value *normalized_bools(ge_graph *graph, const tflite_tensor *tensor) {
    ge_tensor bools = tensor->known;
    ge_value *value = ge_graph_new_constant(graph, tensor->name, &bools);
    for (int64_t i = 0; value && i < ge_tensor_count(&bools); i++) {
        ((bool *)bools.data)[i] = ((const uint8_t *)tensor->known.data)[i] != 0;
    }
    return value;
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
        fail_tensor(graph, tensor, "is read, but has no data and no operator has written it");
    } else if (tensor->data_size < ge_tensor_bytes(known)) {
        fail_tensor(graph, tensor, "has less data than its type and shape need");
    }
    return known->type == GE_BOOL ? normalized_bools(graph, tensor)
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
    ge_value *value = ge_graph_new_constant(graph, NULL, &first);
    if (value) {
        int byte = first.type == GE_INT8 ? (int)tflite_port(tensor).zero_point : 0;
        memset(first.data, byte, ge_tensor_bytes(&first));
    }
    return value;
}

void tflite_assign(tflite_tensor *tensor, ge_value *value) {
    tensor->known = (ge_tensor){.type = tensor->known.type, .rank = GE_UNKNOWN};
    tensor->value = value;
}

bool tflite_is_quantized(const tflite_tensor *tensor) {
    return tensor && tensor->scales.count > 0 && tensor->known.type != GE_INT32;
}

/* The type and shape of its scale or zero point. */
static ge_tensor parameter_of(const tflite_tensor *tensor, ge_type type) {
    return (ge_tensor){NULL, type, tensor->scales.count > 1, {tensor->scales.count}};
}

ge_value *tflite_scale(ge_graph *graph, tflite_tensor *tensor) {
    if (!tensor->scale && tensor->scales.count > 0) {
        ge_tensor scale = parameter_of(tensor, GE_FLOAT32);
        scale.data = (void *)tensor->scales.items;
        tensor->scale = ge_graph_add_constant(
            graph, ge_graph_format(graph, "%s.scale", tensor->name), &scale, true);
    }
    return tensor->scale;
}

static int64_t zero_point_at(const tflite_tensor *tensor, int32_t index) {
    int32_t count = tensor->zero_points.count;
    return count == 0 ? 0 : ge_flatbuffer_int_at(tensor->zero_points, count == 1 ? 0 : index);
}

ge_value *tflite_zero_point(ge_graph *graph, tflite_tensor *tensor) {
    if (tensor->zero_point || tensor->scales.count == 0) {
        return tensor->zero_point;
    }
    ge_tensor zero = parameter_of(tensor, tensor->known.type);
    tensor->zero_point =
        ge_graph_new_constant(graph, ge_graph_format(graph, "%s.zero_point", tensor->name), &zero);
    size_t size = ge_type_size(zero.type);
    int64_t range = INT64_C(1) << (8 * size);
    int64_t lowest = zero.type == GE_UINT8 ? 0 : -range / 2;
    for (int32_t i = 0; tensor->zero_point && i < tensor->scales.count; i++) {
        int64_t point = zero_point_at(tensor, i);
        if (point < lowest || point >= lowest + range) {
            fail_tensor(graph, tensor, "has a zero point outside its type's range");
        }
        memcpy((char *)zero.data + i * size, &point, size);
    }
    return tensor->zero_point;
}

ge_port tflite_port(const tflite_tensor *tensor) {
    ge_port port = {.size = sizeof port, .name = tensor->name, .tensor = tensor->hint};
    port.tensor.type = tensor->known.type;
    if (tensor->scales.count > 0) {
        port.scale = tflite_scale_at(tensor, 0);
        port.zero_point = zero_point_at(tensor, 0);
    }
    return port;
}
