/* TensorFlow's batch normalisation in training mode, by the statistics of the batch itself. */
#include "mediapipe.h"

#include <gengine/kit/emit.h>

enum { IN_X, IN_SCALE, IN_OFFSET, IN_MEAN, IN_VARIANCE, IN_COUNT };
enum { OUT_Y, OUT_MEAN, OUT_VARIANCE, OUT_BATCH_MEAN, OUT_BATCH_VARIANCE, OUT_SPARE, OUT_COUNT };

/* MediaPipe has these two, whatever the options say. */
#define EPSILON 0.001f
#define AVERAGE_FACTOR 0.001f

/* A converted model may have empty running statistics, since training mode does not read them. */
static ge_status infer(ge_call *call) {
    GE_TRY(mediapipe_check_image(call));
    int64_t channels = call->in[IN_X]->shape[AXIS_CHANNELS];
    for (int32_t i = IN_SCALE; i < IN_COUNT; i++) {
        const ge_tensor *operand = call->in[i];
        if (operand->rank != 1 || !((i >= IN_MEAN && operand->shape[0] == 0) ||
                                    ge_unify_dimension(&channels, operand->shape[0]))) {
            return ge_call_fail(call,
                                "input %" PRId32 " must have a number for each channel of %s, "
                                "but is %s",
                                i, GE_SHAPE_TEXT(call->in[IN_X]), GE_SHAPE_TEXT(operand));
        }
    }
    return GE_OK;
}

static ge_value *number(ge_graph *graph, float value) {
    return ge_emit_scalar(graph, GE_FLOAT32, &value);
}

static ge_value *channel_means(ge_graph *graph, ge_value *x) {
    return ge_emit(graph, "ReduceMean", GE_INPUTS(x, GE_EMIT_INTS(graph, 0, 1, 2)),
                   GE_ATTRIBUTES(GE_INT("keepdims", 0)));
}

/* Empty running statistics count as zeros. */
static ge_value *moving_average(ge_graph *graph, ge_value *old, ge_value *latest) {
    ge_value *part = GE_EMIT(graph, "Mul", latest, number(graph, AVERAGE_FACTOR));
    if (ge_dimension(ge_value_tensor(old), 0) == 0) {
        return part;
    }
    return GE_EMIT(graph, "Add", GE_EMIT(graph, "Mul", old, number(graph, 1 - AVERAGE_FACTOR)),
                   part);
}

/* Bessel's correction. */
static ge_value *unbiased(ge_graph *graph, ge_value *variance, ge_value *x) {
    ge_value *sizes = ge_emit_dimensions(graph, x, 0, 3);
    ge_value *count = ge_emit_cast(graph, GE_EMIT(graph, "ReduceProd", sizes), GE_FLOAT32);
    ge_value *one = number(graph, 1);
    ge_value *fewer = GE_EMIT(graph, "Max", GE_EMIT(graph, "Sub", count, one), one);
    return GE_EMIT(graph, "Mul", variance, GE_EMIT(graph, "Div", count, fewer));
}

static ge_status expand(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    ge_value *x = ge_node_input(node, IN_X), *mean = channel_means(graph, x);
    ge_value *centred = GE_EMIT(graph, "Sub", x, mean);
    ge_value *variance = channel_means(graph, GE_EMIT(graph, "Mul", centred, centred));
    ge_value *deviation =
        GE_EMIT(graph, "Sqrt", GE_EMIT(graph, "Add", variance, number(graph, EPSILON)));
    ge_value *gain = GE_EMIT(graph, "Div", ge_node_input(node, IN_SCALE), deviation);
    ge_value *const results[OUT_COUNT] = {
        [OUT_Y] = GE_EMIT(graph, "Add", GE_EMIT(graph, "Mul", centred, gain),
                          ge_node_input(node, IN_OFFSET)),
        [OUT_MEAN] = moving_average(graph, ge_node_input(node, IN_MEAN), mean),
        [OUT_VARIANCE] =
            moving_average(graph, ge_node_input(node, IN_VARIANCE), unbiased(graph, variance, x)),
        [OUT_BATCH_MEAN] = mean,
        [OUT_BATCH_VARIANCE] = variance,
        [OUT_SPARE] = GE_EMIT(graph, "ConstantOfShape", GE_EMIT_INTS(graph, 1)),
    };
    for (int32_t i = 0; i < OUT_COUNT; i++) {
        ge_graph_replace(graph, ge_node_output(node, i), results[i]);
    }
    return ge_graph_status(graph);
}

const ge_op mediapipe_batch_norm[] = {
    {.name = "tflite.FusedBatchNormV3",
     .inputs = "X:float32 scale:float32 offset:float32 mean:float32 variance:float32",
     .outputs = "Y:float32 next_mean:float32 next_variance:float32 batch_mean:float32 "
                "batch_variance:float32 spare:float32",
     .attributes = MEDIAPIPE_ATTRIBUTES,
     .summary = "Normalises each channel of channels-last images by the batch's own statistics.",
     .infer = infer,
     .expand = expand},
    {0},
};
