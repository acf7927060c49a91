/* Reads MindSpore Lite's tensors: their types, shapes, layouts and quantisation. */
#include "reader.h"

#include <math.h>

/* Field numbers of model.fbs. */
enum { TENSOR_TYPE = 1, TENSOR_SHAPE, TENSOR_FORMAT, TENSOR_DATA = 6, TENSOR_CHANNELS };
enum { TENSOR_NAME = 9, TENSOR_EXTERNAL = 12 };
enum { CHANNEL_SCALE, CHANNEL_ZERO_POINT, CHANNEL_BITS = 5 };
enum { CHANNEL_SCALE_CORRECTION = 7, CHANNEL_MEAN_CORRECTION };

enum { TYPE_STRING = 12, TYPE_LIST = 17, TYPE_BOOL = 30 };
enum { FORMAT_NCHW };

ge_type mindspore_type(int64_t id) {
    /* The three ids without a width, of int, unsigned and float, have 32 bits. */
    static const uint8_t types[] = {GE_BOOL,   GE_INT32,   GE_INT8,    GE_INT16,   GE_INT32,
                                    GE_INT64,  GE_UINT32,  GE_UINT8,   GE_UINT16,  GE_UINT32,
                                    GE_UINT64, GE_FLOAT32, GE_FLOAT16, GE_FLOAT32, GE_FLOAT64};
    bool is_known = id >= TYPE_BOOL && id < TYPE_BOOL + (int64_t)GE_COUNT_OF(types);
    return is_known ? (ge_type)types[id - TYPE_BOOL] : GE_TYPE_UNKNOWN;
}

void mindspore_fail_tensor(const mindspore_tensor *tensor, const char *problem) {
    ge_graph_fail(tensor->model->file.graph, GE_INVALID, "the tensor '%s' %s", tensor->name,
                  problem);
}

/* The converter leaves out the sizes both of a scalar and of a tensor whose shape it lacks. */
static void read_shape(ge_graph *graph, mindspore_tensor *tensor) {
    ge_flatbuffer_vector shape = ge_flatbuffer_items(tensor->table, TENSOR_SHAPE, 4);
    if (shape.count > GE_MAX_RANK) {
        ge_graph_fail(graph, GE_LIMIT, "the tensor '%s' has rank %d, and the limit is %d",
                      tensor->name, shape.count, GE_MAX_RANK);
        return;
    }
    ptrdiff_t bytes = sizeof(double);
    tensor->stated.rank = shape.count || tensor->has_data ? shape.count : GE_UNKNOWN;
    for (int32_t i = 0; i < shape.count; i++) {
        int64_t size = ge_flatbuffer_int_at(shape, i);
        tensor->stated.shape[i] = ge_max(size, GE_UNKNOWN);
        if (__builtin_mul_overflow(bytes, ge_max(size, 1), &bytes)) {
            tensor->stated.shape[i] = GE_UNKNOWN;
        }
    }
}

static mindspore_channel read_channel(ge_flatbuffer_table table, bool is_corrected) {
    mindspore_channel channel = {1, 0, ge_flatbuffer_int(table, CHANNEL_ZERO_POINT)};
    if (ge_flatbuffer_field(table, CHANNEL_SCALE)) {
        int64_t bits = ge_flatbuffer_scalar(table, CHANNEL_SCALE, sizeof bits, 0);
        memcpy(&channel.scale, &bits, sizeof bits);
    }
    if (is_corrected) {
        float factor = ge_flatbuffer_float(table, CHANNEL_SCALE_CORRECTION);
        bool is_stated = ge_flatbuffer_field(table, CHANNEL_SCALE_CORRECTION);
        channel.scale *= is_stated && factor >= 0 && factor <= 10 ? factor : 1;
        channel.offset = ge_flatbuffer_float(table, CHANNEL_MEAN_CORRECTION);
    }
    return channel;
}

/* The field `inited` is not read: the converter of 2.0 leaves it false on all tensors. */
static void read_quantization(ge_graph *graph, mindspore_tensor *tensor) {
    ge_flatbuffer_vector tables = ge_flatbuffer_items(tensor->table, TENSOR_CHANNELS, 4);
    if (tables.count == 0) {
        return;
    }
    tensor->bits =
        (int32_t)ge_flatbuffer_scalar(ge_flatbuffer_table_at(tables, 0), CHANNEL_BITS, 4, 8);
    tensor->channels = ge_graph_allocate(graph, tables.count, sizeof *tensor->channels);
    for (int32_t i = 0; tensor->channels && i < tables.count; i++) {
        tensor->channels[i] = read_channel(ge_flatbuffer_table_at(tables, i), tables.count > 1);
    }
    tensor->channel_count = tensor->channels ? tables.count : 0;
}

static void read_tensor(ge_graph *graph, mindspore_tensor *tensor) {
    ge_flatbuffer_table table = tensor->table;
    const char *name = ge_flatbuffer_string(table, TENSOR_NAME);
    tensor->name = *name ? name : ge_graph_format(graph, "tensor_%d", tensor->index);
    int32_t type = ge_flatbuffer_int(table, TENSOR_TYPE);
    tensor->stated.type = mindspore_type(type);
    tensor->is_list = type == TYPE_LIST;
    tensor->is_channels_first = ge_flatbuffer_int(table, TENSOR_FORMAT) == FORMAT_NCHW;
    size_t size;
    ge_flatbuffer_data(table, TENSOR_DATA, 1, &size);
    tensor->has_data = size > 0 || ge_flatbuffer_items(table, TENSOR_EXTERNAL, 4).count > 0;
    if (type == TYPE_STRING) {
        ge_graph_note_missing(graph, "MindSpore Lite's string tensors");
        tensor->stated.type = GE_UINT8;
    }
    read_shape(graph, tensor);
    read_quantization(graph, tensor);
}

mindspore_tensor *mindspore_find_tensor(mindspore_model *model, int64_t index) {
    ge_graph *graph = model->file.graph;
    ge_flatbuffer_table table = ge_flatbuffer_table_at(model->tensor_tables, index);
    if (ge_graph_status(graph) == GE_OK && !model->tensors[index]) {
        mindspore_tensor *tensor = ge_graph_allocate(graph, 1, sizeof *tensor);
        if (tensor) {
            *tensor = (mindspore_tensor){.model = model, .table = table, .index = (int32_t)index};
            read_tensor(graph, tensor);
        }
        model->tensors[index] = tensor;
    }
    return ge_graph_status(graph) == GE_OK ? model->tensors[index] : NULL;
}

bool mindspore_is_quantized(const mindspore_tensor *tensor) {
    ge_type type = tensor->stated.type;
    return (tensor->channel_count > 1 || (tensor->channel_count && tensor->channels->scale != 0)) &&
           (type == GE_INT8 || type == GE_UINT8 || type == GE_INT16 ||
            (type == GE_INT32 && !tensor->is_computed));
}

static bool holds_zero_point(ge_type type, int32_t point) {
    return type == GE_UINT8   ? point == (uint8_t)point
           : type == GE_INT8  ? point == (int8_t)point
           : type == GE_INT16 ? point == (int16_t)point
                              : point == 0;
}

/* The zero point of weights that all have one sign may lie outside their type. */
static mindspore_channel usable_channel(const mindspore_tensor *tensor, int32_t index) {
    mindspore_channel channel = tensor->channels[index];
    if (!isfinite((float)channel.scale) || (tensor->is_computed && channel.scale <= 0)) {
        mindspore_fail_tensor(tensor, "has a scale that is not a positive number");
    }
    if (!holds_zero_point(tensor->stated.type, channel.zero_point)) {
        if (tensor->is_computed) {
            mindspore_fail_tensor(tensor, "has a zero point outside its type's range");
        }
        channel.offset -= channel.scale * channel.zero_point;
        channel.zero_point = 0;
    }
    return channel;
}

ge_scaling mindspore_scaling(ge_graph *graph, mindspore_tensor *tensor) {
    if (!mindspore_is_quantized(tensor)) {
        return (ge_scaling){0};
    }
    if (tensor->scaling_graph == graph) {
        return tensor->scaling;
    }
    int32_t count = tensor->channel_count;
    if (count > 1 && tensor->is_computed) {
        ge_graph_note_missing(graph, "computed tensors with a scale for each channel");
    }
    ge_tensor scales = {NULL, GE_FLOAT32, count > 1, {count}};
    ge_tensor points = {NULL, tensor->stated.type, count > 1, {count}};
    float *offsets = ge_graph_allocate(graph, count, sizeof *offsets);
    ge_scaling scaling = {.is_per_axis = count > 1};
    scaling.scale =
        ge_graph_new_constant(graph, ge_graph_format(graph, "%s.scale", tensor->name), &scales);
    scaling.zero_point = ge_graph_new_constant(
        graph, ge_graph_format(graph, "%s.zero_point", tensor->name), &points);
    bool has_offsets = false;
    for (int32_t i = 0; scaling.zero_point && i < count; i++) {
        mindspore_channel channel = usable_channel(tensor, i);
        ((float *)scales.data)[i] = (float)channel.scale;
        mindspore_store(&points, i, channel.zero_point);
        offsets[i] = (float)channel.offset;
        has_offsets = has_offsets || offsets[i] != 0;
    }
    scales.data = offsets;
    tensor->offsets = has_offsets ? ge_graph_add_constant(graph, NULL, &scales, false) : NULL;
    tensor->scaling_graph = graph;
    return tensor->scaling = scaling;
}

ge_port mindspore_port(const mindspore_tensor *tensor) {
    ge_port port = {.size = sizeof port, .name = tensor->name, .tensor = tensor->stated};
    if (mindspore_is_quantized(tensor) && tensor->channel_count == 1) {
        port.scale = (float)tensor->channels->scale;
        port.zero_point = tensor->channels->zero_point;
    }
    return port;
}
