/* Normalisations. Each takes its variance from centred values, so a large mean does no harm. */
#include "lines.h"
#include "primitives/iterator.h"

/* Subtracts the mean, and returns it. */
static double center(const ge_call *call, double *values, int64_t length) {
    double sum = 0;
    GE_FOR_ELEMENTS(call, i, length) {
        sum += values[i];
    }
    double mean = sum / (double)length;
    GE_FOR_ELEMENTS(call, i, length) {
        values[i] -= mean;
    }
    return mean;
}

static double mean_square(const ge_call *call, const double *values, int64_t length) {
    double sum = 0;
    GE_FOR_ELEMENTS(call, i, length) {
        sum += values[i] * values[i];
    }
    return sum / (double)length;
}

static double inverse_deviation(const ge_call *call, double variance) {
    return 1 / sqrt(variance + ge_node_float(call->node, "epsilon"));
}

/* (value - mean) * factor, then the scale and the bias that operands 1 and 2 have for `channel`. */
static void rescale(const ge_call *call, int64_t channel, double mean, double factor,
                    double *values, int64_t length) {
    double scale = factor * ops_load(call->in[1], channel);
    double bias = ops_load(call->in[2], channel);
    GE_FOR_ELEMENTS(call, i, length) {
        values[i] = (values[i] - mean) * scale + bias;
    }
}

/* ---- BatchNormalization ---- */

enum { BATCH_MEAN = 3, BATCH_VARIANCE = 4 };
enum { SAVED_MEAN = 3, SAVED_VARIANCE = 4 };

static bool is_training(const ge_call *call) {
    return ge_node_int(call->node, "training_mode") || call->out_count > 1;
}

/* The scale, bias and statistics span the axes from 1 up to, but without, this one. */
static int32_t end_of_channels(const ge_call *call) {
    int32_t rank = call->in[0]->rank;
    return ge_node_int(call->node, "spatial") && rank > 2 ? 2 : rank;
}

static ge_status infer_batch(ge_call *call) {
    static const char *const names[] = {"scale", "B", "input_mean", "input_var"};
    const ge_tensor *x = call->in[0];
    ge_tensor channels = {.rank = 1, .shape = {1}};
    GE_TRY(ops_check_min_rank(call, x, "X", 1));
    if (x->rank > 1) {
        ge_set_shape(&channels, end_of_channels(call) - 1, x->shape + 1);
    }
    for (size_t i = 0; i < GE_COUNT_OF(names); i++) {
        GE_TRY(ops_check_shape(call, call->in[i + 1], names[i], channels.rank, channels.shape));
    }
    ge_copy_shape(call->out[0], x);
    ops_set_output_shapes(call, 1, channels.rank, channels.shape);
    return GE_OK;
}

static void normalize_by_given(const ge_call *call, int64_t line, double *values, int64_t length) {
    int64_t channel = line % ge_tensor_count(call->in[1]);
    rescale(call, channel, ops_load(call->in[BATCH_MEAN], channel),
            inverse_deviation(call, ops_load(call->in[BATCH_VARIANCE], channel)), values, length);
}

static void normalize_by_batch(void *context, int64_t channel, void *scratch) {
    const ge_call *call = context;
    const ge_tensor *x = call->in[0];
    int64_t channels = ge_tensor_count(call->in[1]);
    int64_t plane = ge_count_axes(x, end_of_channels(call), x->rank);
    int64_t images = plane ? x->shape[0] : 0;
    double *values = scratch;
    GE_FOR_ROWS(call, image, images, plane) {
        ops_load_n(call, x, (image * channels + channel) * plane, 1, plane, values + image * plane);
    }
    double statistics[2] = {center(call, values, images * plane)};
    statistics[1] = mean_square(call, values, images * plane);
    double factor = inverse_deviation(call, statistics[1]);
    rescale(call, channel, 0, factor, values, images * plane);
    GE_FOR_ROWS(call, image, images, plane) {
        ops_store_n(call, call->out[0], (image * channels + channel) * plane, 1, plane,
                    values + image * plane);
    }
    double momentum = ge_node_float(call->node, "momentum");
    for (int i = 0; i < 2; i++) {
        double running =
            ops_load(call->in[BATCH_MEAN + i], channel) * momentum + statistics[i] * (1 - momentum);
        ops_store_n(call, call->out[1 + i], channel, 1, 1, &running);
    }
    /* As in ONNX Runtime, saved_var is what a gradient needs: the inverse of the deviation. */
    ops_store_n(call, call->out[SAVED_MEAN], channel, 1, 1, &statistics[0]);
    ops_store_n(call, call->out[SAVED_VARIANCE], channel, 1, 1, &factor);
}

static ge_status run_training(ge_call *call) {
    ge_parallel_for(call, ge_tensor_count(call->in[1]), normalize_by_batch, call);
    return GE_OK;
}

static ge_status prepare_batch(ge_call *call, ge_setup *setup) {
    const ge_tensor *x = call->in[0];
    int64_t plane = ge_count_axes(x, end_of_channels(call), x->rank);
    if (!is_training(call)) {
        return ops_prepare_lines(call, setup, plane, 1, normalize_by_given);
    }
    setup->task_scratch_bytes = ops_double_bytes(x->shape[0] * plane);
    setup->run = run_training;
    return GE_OK;
}

/* ---- InstanceNormalization and GroupNormalization ---- */

enum { GROUP_OF_ONE, GROUP_WITH_ONE_SCALE, GROUP_WITH_CHANNEL_SCALES };

static int64_t count_groups(const ge_call *call) {
    return ops_variant(call) == GROUP_OF_ONE ? call->in[0]->shape[1]
                                             : ge_node_int(call->node, "num_groups");
}

static ge_status infer_group(ge_call *call) {
    const ge_tensor *x = call->in[0];
    int64_t groups = 1;
    GE_TRY(ops_check_min_rank(call, x, "the input", 2));
    if (ops_variant(call) != GROUP_OF_ONE) {
        GE_TRY(ge_read_count(call, "num_groups", 1, &groups));
    }
    if (x->shape[1] > 0 && x->shape[1] % groups) {
        return ge_call_fail(call, "the channels of %s do not divide into %" PRId64 " groups",
                            GE_SHAPE_TEXT(x), groups);
    }
    int64_t scales = ops_variant(call) == GROUP_WITH_ONE_SCALE ? groups : x->shape[1];
    ge_copy_shape(call->out[0], x);
    GE_TRY(ops_check_shape(call, call->in[1], "scale", GE_COUNTED(scales)));
    return ops_check_shape(call, call->in[2], "the bias", GE_COUNTED(scales));
}

static void normalize_group(const ge_call *call, int64_t line, double *values, int64_t length) {
    int64_t groups = count_groups(call);
    int64_t scales = call->in[1]->shape[0] / groups;
    center(call, values, length);
    double factor = inverse_deviation(call, mean_square(call, values, length));
    GE_FOR_ROWS(call, i, scales, length / scales) {
        rescale(call, line % groups * scales + i, 0, factor, values + i * (length / scales),
                length / scales);
    }
}

static ge_status prepare_group(ge_call *call, ge_setup *setup) {
    const ge_tensor *x = call->in[0];
    int64_t length = ge_count_axes(x, 1, x->rank) / ge_max(count_groups(call), 1);
    return ops_prepare_lines(call, setup, length, 1, normalize_group);
}

/* ---- LayerNormalization and RMSNormalization ---- */

enum { LAYER_CENTERED, LAYER_UNCENTERED };

static ge_status infer_layer(ge_call *call) {
    const ge_tensor *x = call->in[0];
    GE_TRY(ops_infer_along_axis(call));
    for (int32_t i = 1; i < call->in_count; i++) {
        GE_TRY(call->in[i] ? ge_check_broadcast(call, call->in[i], x) : GE_OK);
    }
    ge_tensor statistics;
    ops_reduced_shape(&statistics, x, UINT32_MAX << ge_node_axis(call, x->rank), true);
    ops_set_output_shapes(call, 1, statistics.rank, statistics.shape);
    return GE_OK;
}

static double load_broadcast(const ge_tensor *operand, const ge_tensor *x, int64_t position) {
    return ops_load(operand, ops_broadcast_position(operand, x->rank, x->shape, position));
}

static void normalize_layer(const ge_call *call, int64_t line, double *values, int64_t length) {
    bool is_centered = ops_variant(call) == LAYER_CENTERED;
    const ge_tensor *bias = is_centered ? call->in[2] : NULL;
    double mean = is_centered ? center(call, values, length) : 0;
    double factor = inverse_deviation(call, mean_square(call, values, length));
    GE_FOR_ROWS(call, i, length, call->in[0]->rank) {
        values[i] *= factor * load_broadcast(call->in[1], call->in[0], line * length + i);
        values[i] += bias ? load_broadcast(bias, call->in[0], line * length + i) : 0;
    }
    if (is_centered) {
        ops_store_n(call, call->out[1], line, 1, 1, &mean);
        ops_store_n(call, call->out[2], line, 1, 1, &factor);
    }
}

static ge_status prepare_layer(ge_call *call, ge_setup *setup) {
    const ge_tensor *x = call->in[0];
    return ops_prepare_lines(call, setup, ge_count_axes(x, ge_node_axis(call, x->rank), x->rank), 1,
                             normalize_layer);
}

/* ---- LpNormalization ---- */

static ge_status infer_norm(ge_call *call) {
    int64_t power = ge_node_int(call->node, "p");
    if (power != 1 && power != 2) {
        return ge_call_fail(call, "p must be 1 or 2, but is %" PRId64, power);
    }
    return ops_infer_along_axis(call);
}

static void divide_by_norm(const ge_call *call, int64_t line, double *values, int64_t length) {
    (void)line;
    bool is_euclidean = ge_node_int(call->node, "p") == 2;
    /* Only the squares of float64 can overflow or vanish in a double. */
    bool adds_squares = is_euclidean && call->in[0]->type != GE_FLOAT64;
    double norm = 0;
    GE_FOR_ELEMENTS(call, i, length) {
        norm = adds_squares   ? norm + values[i] * values[i]
               : is_euclidean ? hypot(norm, values[i])
                              : norm + fabs(values[i]);
    }
    norm = adds_squares ? sqrt(norm) : norm;
    GE_FOR_ELEMENTS(call, i, norm != 0 ? length : 0) {
        values[i] /= norm;
    }
}

static ge_status prepare_norm(ge_call *call, ge_setup *setup) {
    const ge_tensor *x = call->in[0];
    ge_axis_view along = ge_view_around_axis(x, ge_node_axis(call, x->rank));
    return ops_prepare_lines(call, setup, along.length, along.inner, divide_by_norm);
}

/* ---- LRN ---- */

static ge_status infer_lrn(ge_call *call) {
    int64_t size;
    ge_copy_shape(call->out[0], call->in[0]);
    GE_TRY(ops_check_min_rank(call, call->in[0], "X", 2));
    return ge_read_count(call, "size", 1, &size);
}

static void normalize_locally(const ge_call *call, int64_t line, double *values, int64_t channels) {
    const ge_tensor *x = call->in[0];
    int64_t plane = ge_count_axes(x, 2, x->rank);
    int64_t first = line / plane * channels * plane + line % plane;
    int64_t size = ge_node_int(call->node, "size");
    double alpha = ge_node_float(call->node, "alpha") / (double)size;
    double beta = ge_node_float(call->node, "beta");
    double bias = ge_node_float(call->node, "bias");
    GE_FOR_ROWS(call, channel, channels, ge_min(size, channels)) {
        int64_t lowest = ge_max(channel - (size - 1) / 2, 0);
        double sum = 0;
        GE_FOR_ELEMENTS(call, i, ge_min(channel + size / 2 + 1, channels) - lowest) {
            double neighbor = ops_load(x, first + (lowest + i) * plane);
            sum += neighbor * neighbor;
        }
        double base = bias + alpha * sum;
        values[channel] /= beta == 0.75 ? sqrt(base) * sqrt(sqrt(base)) : pow(base, beta);
    }
}

static ge_status prepare_lrn(ge_call *call, ge_setup *setup) {
    const ge_tensor *x = call->in[0];
    return ops_prepare_lines(call, setup, x->shape[1], ge_count_axes(x, 2, x->rank),
                             normalize_locally);
}

/* ---- MeanVarianceNormalization ---- */

static ge_status expand_mean_variance(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    static const int64_t all_but_channels[] = {0, 2, 3};
    const ge_attribute *stated = ge_node_attribute(node, "axes");
    ge_value *x = ge_node_input(node, 0);
    int32_t rank = ge_value_tensor(x)->rank;
    ge_value *axes =
        stated ? ge_emit_ints(graph, stated->count, stated->pointer)
               : ge_emit_ints(graph, rank == 2 || rank == 3 ? rank - 1 : 3, all_but_channels);
    ge_type type = ge_value_tensor(x)->type;
    double epsilon = ge_node_float(node, "epsilon");
    x = ge_emit_cast(graph, x, GE_FLOAT64);
    ge_value *mean = GE_EMIT(graph, "ReduceMean", x, axes);
    ge_value *centered = GE_EMIT(graph, "Sub", x, mean);
    ge_value *squares = GE_EMIT(graph, "Mul", centered, centered);
    ge_value *variance = GE_EMIT(graph, "ReduceMean", squares, axes);
    ge_value *deviation = GE_EMIT(graph, "Sqrt", variance);
    ge_value *margin = ge_emit_scalar(graph, GE_FLOAT64, &epsilon);
    ge_value *divisor = GE_EMIT(graph, "Add", deviation, margin);
    ge_value *y = GE_EMIT(graph, "Div", centered, divisor);
    return ops_replace(graph, node, ge_emit_cast(graph, y, type));
}

#define EPSILON "epsilon:float=1e-5"
#define GROUPED(KIND) .infer = infer_group, LINES(prepare_group), .data = VARIANT(KIND)

static const ge_op ops[] = {
    OP("BatchNormalization", 1, "X:T scale:S B:S input_mean:U input_var:U",
       "Y:T running_mean?:U running_var?:U saved_mean?:U saved_var?:U",
       "T:float|bfloat16 S:float|bfloat16 U:float|bfloat16",
       EPSILON " momentum:float=0.9 training_mode:int=0 spatial:int=1 is_test?:int",
       "Standardises each channel by given statistics, or with several outputs by the "
       "batch's, then scales and shifts it.",
       .infer = infer_batch, LINES(prepare_batch)),
    OP("InstanceNormalization", 1, "X:T scale:T bias:T", "Y:T", "T:float|bfloat16", EPSILON,
       "Standardises each channel of each image, then scales and shifts it.",
       GROUPED(GROUP_OF_ONE)),
    OP("GroupNormalization", 18, "X:T scale:T bias:T", "Y:T", "T:float|bfloat16",
       EPSILON " num_groups:int",
       "Standardises each group of channels, then scales and shifts the group.",
       GROUPED(GROUP_WITH_ONE_SCALE)),
    OP("GroupNormalization", 21, "X:T scale:T bias:T", "Y:T", "T:float|bfloat16",
       EPSILON " num_groups:int stash_type:int=1",
       "Standardises each group of channels, then scales and shifts each channel.",
       GROUPED(GROUP_WITH_CHANNEL_SCALES)),
    /* Exporters wrote it into the default domain long before opset 17 defined it. */
    OP("LayerNormalization", 1, "X:T Scale:T B?:T", "Y:T Mean?:float32 InvStdDev?:float32",
       "T:float|bfloat16", EPSILON " axis:int=-1 stash_type:int=1",
       "Standardises over the axes from `axis` on, then scales and shifts.", .infer = infer_layer,
       LINES(prepare_layer), .data = VARIANT(LAYER_CENTERED)),
    OP("RMSNormalization", 23, "X:T scale:V", "Y:V", "T:float|bfloat16 V:float|bfloat16",
       EPSILON " axis:int=-1 stash_type:int=1",
       "Divides by the root mean square over the axes from `axis` on, then scales.",
       .infer = infer_layer, LINES(prepare_layer), .data = VARIANT(LAYER_UNCENTERED)),
    OP("LpNormalization", 1, "input:T", "output:T", "T:float|bfloat16", "axis:int=-1 p:int=2",
       "Divides by the 1-norm or the 2-norm along an axis.", .infer = infer_norm,
       LINES(prepare_norm)),
    OP("LRN", 1, "X:T", "Y:T", "T:float|bfloat16",
       "alpha:float=1e-4 beta:float=0.75 bias:float=1 size:int",
       "Divides by a power of the summed squares of neighbouring channels.", .infer = infer_lrn,
       LINES(prepare_lrn)),
    OP("MeanVarianceNormalization", 9, "X:T", "Y:T", "T:float|bfloat16",
       "axes?:ints epsilon:float=1e-9",
       "Standardises over `axes`, which are 0, 2 and 3 unless given.",
       .expand = expand_mean_variance),
};

const ops_family ops_normalization_family = {OPS(ops)};
