/* Reads TFLite tensors: their types, shapes, data and quantisation. */
#include "reader.h"

#include <math.h>

/* Field numbers of schema.fbs. */
enum { TENSOR_SHAPE, TENSOR_TYPE, TENSOR_BUFFER, TENSOR_NAME, TENSOR_QUANTIZATION };
enum { TENSOR_IS_VARIABLE = 5, TENSOR_SPARSITY, TENSOR_SIGNATURE, TENSOR_HAS_RANK };
enum { TENSOR_EXTERNAL_BUFFER = 10 };
enum { QUANTIZATION_SCALE = 2, QUANTIZATION_ZERO_POINT, QUANTIZATION_DETAILS_TYPE };
enum { QUANTIZATION_DETAILS = 5, QUANTIZATION_AXIS };
enum { BLOCKS_SCALES, BLOCKS_ZERO_POINTS, BLOCKS_SIZE, BLOCKS_SHAPE };
enum { BUFFER_DATA, BUFFER_OFFSET };

enum { TYPE_COMPLEX64 = 8, TYPE_COMPLEX128 = 11, TYPE_RESOURCE = 13, TYPE_VARIANT };
enum { DETAILS_BLOCKWISE = 2 };

void tflite_fail_tensor(ge_graph *graph, const tflite_tensor *tensor, const char *problem) {
    ge_graph_fail(graph, GE_INVALID, "the tensor '%s' %s", tensor->name, problem);
}

static void note_missing(ge_graph *graph, tflite_tensor *tensor, const char *kind) {
    tensor->is_missing = true;
    ge_graph_note_missing(graph, ge_graph_format(graph, "%s tensors", kind));
}

static void read_type(ge_graph *graph, tflite_tensor *tensor, uint32_t number) {
    /* In the order of TensorType. */
    static const uint8_t types[] = {
        GE_FLOAT32,  GE_FLOAT16, GE_INT32,   GE_UINT8,         GE_INT64,      GE_STRING,
        GE_BOOL,     GE_INT16,   GE_FLOAT32, GE_INT8,          GE_FLOAT64,    0,
        GE_UINT64,   GE_INT32,   0,          GE_UINT32,        GE_UINT16,     GE_INT4,
        GE_BFLOAT16, GE_INT2,    GE_UINT4,   GE_FLOAT8_E4M3FN, GE_FLOAT8_E5M2};
    ge_type type = number < GE_COUNT_OF(types) ? (ge_type)types[number] : GE_TYPE_UNKNOWN;
    tensor->is_complex = number == TYPE_COMPLEX64;
    tensor->is_resource = number == TYPE_RESOURCE;
    tensor->packed_type = type == GE_INT4 || type == GE_UINT4 || type == GE_INT2 ? type : 0;
    tensor->known.type = tensor->packed_type ? GE_INT8 : type ? type : GE_FLOAT32;
    if (!type) {
        note_missing(graph, tensor,
                     number == TYPE_COMPLEX128 ? "complex128"
                     : number == TYPE_VARIANT  ? "variant"
                                               : "unknown");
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
    ptrdiff_t bytes = sizeof(ge_string);
    bool has_rank =
        shape.count > 0 || tensor->known.data || ge_flatbuffer_byte(table, TENSOR_HAS_RANK);
    tensor->known.rank = shape.count;
    tensor->hint.rank = has_rank ? shape.count : GE_UNKNOWN;
    for (int32_t i = 0; i < shape.count; i++) {
        int64_t size = ge_flatbuffer_int_at(shape, i);
        if ((size < 0 && tensor->known.data) ||
            __builtin_mul_overflow(bytes, ge_max(size, 1), &bytes)) {
            tflite_fail_tensor(graph, tensor, "has a negative or an impossibly large dimension");
        }
        bool varies = size < 0 || (may_vary && ge_flatbuffer_int_at(signature, i) < 0);
        tensor->known.shape[i] = size < 0 ? GE_UNKNOWN : size;
        tensor->hint.shape[i] = varies ? GE_UNKNOWN : size;
    }
}

static void read_data(tflite_tensor *tensor, ge_flatbuffer_table table, tflite_model *model) {
    int32_t buffer = ge_flatbuffer_int(table, TENSOR_BUFFER);
    uint32_t external = (uint32_t)ge_flatbuffer_int(table, TENSOR_EXTERNAL_BUFFER);
    const uint8_t *data = NULL;
    if (external) {
        data = tflite_external_bytes(model, external, &tensor->data_size);
    } else if (buffer) {
        data = tflite_bytes(ge_flatbuffer_table_at(model->buffers, buffer), BUFFER_DATA,
                            BUFFER_OFFSET, &tensor->data_size);
    }
    tensor->known.data = tensor->data_size > 0 ? (void *)data : NULL;
}

float tflite_scale_at(const tflite_tensor *tensor, int32_t index) {
    float scale;
    memcpy(&scale, tensor->scales.items + (size_t)index * sizeof scale, sizeof scale);
    return scale;
}

static void read_blocks(ge_graph *graph, tflite_tensor *tensor, ge_flatbuffer_table table) {
    tensor->blocks = ge_graph_allocate(graph, 1, sizeof *tensor->blocks);
    if (tensor->blocks) {
        *tensor->blocks =
            (tflite_blocks){.scales_index = ge_flatbuffer_int(table, BLOCKS_SCALES),
                            .zero_points_index = ge_flatbuffer_int(table, BLOCKS_ZERO_POINTS),
                            .shape = ge_flatbuffer_items(table, BLOCKS_SHAPE, 4),
                            .size = ge_flatbuffer_int(table, BLOCKS_SIZE)};
    }
}

static void read_quantization(ge_graph *graph, tflite_tensor *tensor, ge_flatbuffer_table table) {
    int32_t details = ge_flatbuffer_byte(table, QUANTIZATION_DETAILS_TYPE);
    if (details == DETAILS_BLOCKWISE) {
        read_blocks(graph, tensor, ge_flatbuffer_child(table, QUANTIZATION_DETAILS));
        return;
    }
    if (details) {
        note_missing(graph, tensor, "custom-quantised or multi-axis");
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
            tflite_fail_tensor(graph, tensor, "has a scale that is not finite");
        }
    }
    if (tensor->scales.count > 0 && tensor->zero_points.count > 1 &&
        tensor->zero_points.count != tensor->scales.count) {
        tflite_fail_tensor(graph, tensor, "has different numbers of scales and zero points");
    }
}

void tflite_read_tensor(tflite_tensor *tensor, ge_flatbuffer_table table, tflite_model *model,
                        int32_t index) {
    ge_graph *graph = table.file->graph;
    const char *name = ge_flatbuffer_string(table, TENSOR_NAME);
    tensor->name = *name ? name : ge_graph_format(graph, "tensor_%d", index);
    tensor->is_variable = ge_flatbuffer_byte(table, TENSOR_IS_VARIABLE);
    tensor->sparsity = ge_flatbuffer_child(table, TENSOR_SPARSITY);
    read_type(graph, tensor, (uint32_t)ge_flatbuffer_byte(table, TENSOR_TYPE));
    if (!tensor->is_variable) {
        read_data(tensor, table, model);
    }
    read_shape(graph, tensor, table);
    read_quantization(graph, tensor, ge_flatbuffer_child(table, TENSOR_QUANTIZATION));
    if (tensor->sparsity.at && (tensor->packed_type || tensor->known.type == GE_STRING)) {
        note_missing(graph, tensor, "sparse packed or string");
    }
    if (tensor->is_complex && tensor->known.data) {
        note_missing(graph, tensor, "constant complex");
    }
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
    tflite_range range = tflite_range_of(zero.type);
    for (int32_t i = 0; tensor->zero_point && i < tensor->scales.count; i++) {
        int64_t point = zero_point_at(tensor, i);
        if (point < range.lowest || point > range.highest) {
            tflite_fail_tensor(graph, tensor, "has a zero point outside its type's range");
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
