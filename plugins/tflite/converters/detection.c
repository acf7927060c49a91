/* Lowers non-maximum suppression (NMS) and the post-processing of detectors. Their results are
 * padded with zeros to the most boxes that may be selected, and their count comes last. */
#include "converters.h"

#include <float.h>
#include <math.h>

/* Version 5 has one more input, for soft suppression, and gives the scores too. */
static void lower_nms(tflite_op *op) {
    bool gives_scores = op->converter->required > 5;
    const ge_node *nms = ge_emit_node(
        op->graph, "litert.NonMaxSuppression", 3,
        GE_INPUTS(tflite_raw(op, 0), tflite_raw(op, 1), tflite_ints(op, 2), tflite_raw(op, 3),
                  tflite_raw(op, 4), gives_scores ? tflite_raw(op, 5) : NULL),
        GE_NO_ATTRIBUTES);
    for (int32_t i = 0; i < 2 + gives_scores; i++) {
        tflite_write_cast(op, i, ge_node_output(nms, gives_scores ? i : 2 * i));
    }
}

static ge_value *columns(ge_graph *graph, ge_value *x, int64_t first) {
    return GE_EMIT(graph, "Slice", x, GE_EMIT_INTS(graph, first), GE_EMIT_INTS(graph, first + 2),
                   GE_EMIT_INTS(graph, 1));
}

/* From a centre and a log size, both relative to an anchor's, to two corners. */
static ge_value *decode_boxes(tflite_op *op) {
    ge_graph *graph = op->graph;
    float factors[] = {
        tflite_custom_number(op, "y_scale", 0), tflite_custom_number(op, "x_scale", 0),
        tflite_custom_number(op, "h_scale", 0), tflite_custom_number(op, "w_scale", 0)};
    ge_value *scales =
        ge_graph_add_constant(graph, NULL, &(ge_tensor){factors, GE_FLOAT32, 1, {4}}, false);
    ge_value *encodings = GE_EMIT(graph, "Squeeze", tflite_input(op, 0), GE_EMIT_INTS(graph, 0));
    encodings = GE_EMIT(graph, "Slice", encodings, GE_EMIT_INTS(graph, 0), GE_EMIT_INTS(graph, 4),
                        GE_EMIT_INTS(graph, 1));
    encodings = GE_EMIT(graph, "Div", encodings, scales);
    ge_value *anchors = tflite_input(op, 2);
    ge_value *size = columns(graph, anchors, 2);
    ge_value *shift = GE_EMIT(graph, "Mul", columns(graph, encodings, 0), size);
    ge_value *centre = GE_EMIT(graph, "Add", shift, columns(graph, anchors, 0));
    ge_value *half = GE_EMIT(graph, "Mul", GE_EMIT(graph, "Exp", columns(graph, encodings, 2)),
                             GE_EMIT(graph, "Mul", size, tflite_scalar(graph, GE_FLOAT32, 0.5F)));
    ge_value *low = GE_EMIT(graph, "Sub", centre, half);
    return ge_emit(graph, "Concat", GE_INPUTS(low, GE_EMIT(graph, "Add", centre, half)),
                   GE_ATTRIBUTES(GE_INT("axis", 1)));
}

/* Gives a row of box and class for each selected box. `scores` has a row for each box. */
static ge_value *emit_nms(tflite_op *op, ge_value *boxes, ge_value *scores, int64_t max_count) {
    ge_graph *graph = op->graph;
    ge_value *batch = GE_EMIT_INTS(graph, 0);
    ge_value *iou_threshold =
        tflite_scalar(graph, GE_FLOAT32, tflite_custom_number(op, "nms_iou_threshold", 0));
    /* A score that equals the threshold is kept. */
    float least = tflite_custom_number(op, "nms_score_threshold", 0);
    ge_value *threshold =
        tflite_scalar(graph, GE_FLOAT32, least == 0 ? -FLT_MIN : nextafterf(least, -INFINITY));
    ge_value *selected =
        GE_EMIT(graph, "NonMaxSuppression", GE_EMIT(graph, "Unsqueeze", boxes, batch),
                GE_EMIT(graph, "Unsqueeze", GE_EMIT(graph, "Transpose", scores), batch),
                GE_EMIT_INTS(graph, max_count), iou_threshold, threshold);
    return ge_emit(graph, "Gather", GE_INPUTS(selected, GE_EMIT_INTS(graph, 2, 1)),
                   GE_ATTRIBUTES(GE_INT("axis", 1)));
}

/* The chosen boxes' numbers, and for each a row of classes and a row of their scores. */
typedef struct detections {
    ge_value *boxes, *classes, *scores;
} detections;

/* Runs NMS for each class, and keeps the best of all the boxes that it selects. */
static detections regular_nms(tflite_op *op, ge_value *boxes, ge_value *scores, int64_t max_count) {
    ge_graph *graph = op->graph;
    ge_value *selected =
        emit_nms(op, boxes, scores, tflite_custom_count(op, "detections_per_class", 100));
    scores = GE_EMIT(graph, "GatherND", scores, selected);
    ge_value *count =
        GE_EMIT(graph, "Min", GE_EMIT(graph, "Shape", scores), GE_EMIT_INTS(graph, max_count));
    const ge_node *top = ge_emit_node(graph, "TopK", 2, GE_INPUTS(scores, count), GE_NO_ATTRIBUTES);
    selected = GE_EMIT(graph, "Gather", selected, ge_node_output(top, 1));
    ge_value *column = GE_EMIT_INTS(graph, 1);
    return (detections){tflite_gather(graph, selected, 0, 1),
                        GE_EMIT(graph, "Unsqueeze", tflite_gather(graph, selected, 1, 1), column),
                        GE_EMIT(graph, "Unsqueeze", ge_node_output(top, 0), column)};
}

/* Runs NMS once, on each box's best score, and gives a selected box's `width` best classes. */
static detections fast_nms(tflite_op *op, ge_value *boxes, ge_value *scores, int64_t max_count,
                           int64_t width) {
    ge_graph *graph = op->graph;
    ge_value *best = GE_EMIT(graph, "ReduceMax", scores, GE_EMIT_INTS(graph, 1));
    ge_value *chosen = tflite_gather(graph, emit_nms(op, boxes, best, max_count), 0, 1);
    const ge_node *top = ge_emit_node(
        graph, "TopK", 2,
        GE_INPUTS(GE_EMIT(graph, "Gather", scores, chosen), GE_EMIT_INTS(graph, width)),
        GE_NO_ATTRIBUTES);
    return (detections){chosen, ge_node_output(top, 1), ge_node_output(top, 0)};
}

/* Pads the first two axes to `rows` and `width`. */
static ge_value *pad_to(ge_graph *graph, ge_value *x, int64_t rows, int64_t width) {
    ge_value *size = ge_emit(graph, "Shape", GE_INPUTS(x), GE_ATTRIBUTES(GE_INT("end", 2)));
    ge_value *pads = tflite_concat(graph, GE_EMIT_INTS(graph, 0, 0),
                                   GE_EMIT(graph, "Sub", GE_EMIT_INTS(graph, rows, width), size));
    return GE_EMIT(graph, "Pad", x, pads, NULL, GE_EMIT_INTS(graph, 0, 1));
}

/* This custom operator ends nearly every TFLite detector. It gives boxes, classes and scores. */
static void lower_postprocess(tflite_op *op) {
    ge_graph *graph = op->graph;
    int64_t max_count = tflite_custom_count(op, "max_detections", 0);
    int64_t class_count = tflite_custom_count(op, "num_classes", 0);
    int64_t classes_per_box = tflite_custom_count(op, "max_classes_per_detection", 1);
    bool is_regular = tflite_custom_number(op, "use_regular_nms", 0) != 0;
    int64_t width = is_regular ? 1 : ge_min(classes_per_box, class_count);
    ge_value *boxes = decode_boxes(op);
    /* If the scores have more classes than `num_classes`, the first is the background. */
    ge_value *scores = GE_EMIT(
        graph, "Slice", GE_EMIT(graph, "Squeeze", tflite_input(op, 1), GE_EMIT_INTS(graph, 0)),
        GE_EMIT_INTS(graph, -class_count), GE_EMIT_INTS(graph, INT64_MAX), GE_EMIT_INTS(graph, 1));
    detections found = is_regular ? regular_nms(op, boxes, scores, max_count)
                                  : fast_nms(op, boxes, scores, max_count, width);
    ge_value *repeated =
        GE_EMIT(graph, "Expand", GE_EMIT(graph, "Unsqueeze", found.boxes, GE_EMIT_INTS(graph, 1)),
                GE_EMIT_INTS(graph, width));
    ge_value *results[] = {GE_EMIT(graph, "Gather", boxes, repeated),
                           ge_emit_cast(graph, found.classes, GE_FLOAT32), found.scores};
    for (int32_t i = 0; i < 3; i++) {
        ge_value *rows =
            pad_to(graph, results[i], is_regular ? max_count * classes_per_box : max_count,
                   is_regular ? 1 : classes_per_box);
        ge_value *shape =
            ge_emit_ints(graph, i == 0 ? 3 : 2, (int64_t[]){1, max_count * classes_per_box, 4});
        tflite_write(op, i, 1, "Reshape", GE_INPUTS(rows, shape), GE_NO_ATTRIBUTES);
    }
    tflite_write(op, 3, 1, "Cast", GE_INPUTS(GE_EMIT(graph, "Shape", found.boxes)),
                 GE_ATTRIBUTES(GE_INT("to", GE_FLOAT32)));
}

const tflite_converter tflite_detection[] = {
    {"NON_MAX_SUPPRESSION_V4", 5, 0, lower_nms, NULL},
    {"NON_MAX_SUPPRESSION_V5", 6, 0, lower_nms, NULL},
    {"TFLite_Detection_PostProcess", 3, TFLITE_QDQ | TFLITE_CUSTOM, lower_postprocess, NULL},
    {0},
};
