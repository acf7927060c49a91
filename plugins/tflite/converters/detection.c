/* Lowers the operators that choose among detected boxes. Their results are padded with zeros to
 * the most that may be chosen, and their count comes last. */
#include "converters.h"

#include <float.h>
#include <math.h>

/* Version 5 has one more input, for soft suppression, and gives the scores too. */
static void lower_suppression(tflite_op *op) {
    bool gives_scores = op->builtin->required > 5;
    const ge_node *choice =
        ge_emit_node(op->graph, "litert.NonMaxSuppression", 3,
                     GE_INPUTS(tflite_stored(op, 0), tflite_stored(op, 1), tflite_list(op, 2),
                               tflite_stored(op, 3), tflite_stored(op, 4),
                               gives_scores ? tflite_stored(op, 5) : NULL),
                     GE_NO_ATTRIBUTES);
    for (int32_t i = 0; i < 2 + gives_scores; i++) {
        tflite_write_cast(op, i, ge_node_output(choice, gives_scores ? i : 2 * i));
    }
}

static float option(const tflite_op *op, const char *key, float absent) {
    return tflite_custom_option(op->custom_options, key, absent);
}

static int64_t count_option(tflite_op *op, const char *key, float absent) {
    float count = option(op, key, absent);
    if (!(count >= 1 && count <= (float)(1 << 24))) {
        tflite_fail(op, tflite_format(op->graph, "its option '%s' is absent or out of range", key));
        return 1;
    }
    return (int64_t)count;
}

static ge_value *columns(ge_graph *graph, ge_value *x, int64_t first) {
    return APPLY(graph, "Slice", x, LIST(graph, first), LIST(graph, first + 2), LIST(graph, 1));
}

/* From a centre and a log size, both relative to an anchor's, to two corners. */
static ge_value *decode_boxes(tflite_op *op) {
    ge_graph *graph = op->graph;
    float factors[] = {option(op, "y_scale", 0), option(op, "x_scale", 0), option(op, "h_scale", 0),
                       option(op, "w_scale", 0)};
    ge_value *scales =
        ge_graph_add_constant(graph, NULL, &(ge_tensor){factors, GE_FLOAT32, 1, {4}}, false);
    ge_value *codes = APPLY(graph, "Squeeze", tflite_input(op, 0), LIST(graph, 0));
    codes = APPLY(graph, "Slice", codes, LIST(graph, 0), LIST(graph, 4), LIST(graph, 1));
    codes = APPLY(graph, "Div", codes, scales);
    ge_value *anchors = tflite_input(op, 2);
    ge_value *size = columns(graph, anchors, 2);
    ge_value *shift = APPLY(graph, "Mul", columns(graph, codes, 0), size);
    ge_value *centre = APPLY(graph, "Add", shift, columns(graph, anchors, 0));
    ge_value *half = APPLY(graph, "Mul", APPLY(graph, "Exp", columns(graph, codes, 2)),
                           APPLY(graph, "Mul", size, tflite_number(graph, GE_FLOAT32, 0.5F)));
    ge_value *low = APPLY(graph, "Sub", centre, half);
    return ge_emit(graph, "Concat", GE_INPUTS(low, APPLY(graph, "Add", centre, half)),
                   GE_ATTRIBUTES(GE_INT("axis", 1)));
}

/* Gives a row of box and class for each choice. `scores` has a row for each box. */
static ge_value *suppress(tflite_op *op, ge_value *boxes, ge_value *scores, int64_t most) {
    ge_graph *graph = op->graph;
    ge_value *batch = LIST(graph, 0);
    ge_value *overlap = tflite_number(graph, GE_FLOAT32, option(op, "nms_iou_threshold", 0));
    /* A score that equals the threshold is kept. */
    float least = option(op, "nms_score_threshold", 0);
    ge_value *threshold =
        tflite_number(graph, GE_FLOAT32, least == 0 ? -FLT_MIN : nextafterf(least, -INFINITY));
    ge_value *choices = APPLY(graph, "NonMaxSuppression", APPLY(graph, "Unsqueeze", boxes, batch),
                              APPLY(graph, "Unsqueeze", APPLY(graph, "Transpose", scores), batch),
                              LIST(graph, most), overlap, threshold);
    return ge_emit(graph, "Gather", GE_INPUTS(choices, LIST(graph, 2, 1)),
                   GE_ATTRIBUTES(GE_INT("axis", 1)));
}

/* The chosen boxes' numbers, and for each a row of classes and a row of their scores. */
typedef struct detections {
    ge_value *boxes, *classes, *scores;
} detections;

/* Each class has a contest of its own, and the best of all winners are kept. */
static detections choose_by_class(tflite_op *op, ge_value *boxes, ge_value *scores, int64_t most) {
    ge_graph *graph = op->graph;
    ge_value *choices = suppress(op, boxes, scores, count_option(op, "detections_per_class", 100));
    scores = APPLY(graph, "GatherND", scores, choices);
    ge_value *count = APPLY(graph, "Min", APPLY(graph, "Shape", scores), LIST(graph, most));
    const ge_node *top = ge_emit_node(graph, "TopK", 2, GE_INPUTS(scores, count), GE_NO_ATTRIBUTES);
    choices = APPLY(graph, "Gather", choices, ge_node_output(top, 1));
    ge_value *column = LIST(graph, 1);
    return (detections){tflite_take(graph, choices, 0, 1),
                        APPLY(graph, "Unsqueeze", tflite_take(graph, choices, 1, 1), column),
                        APPLY(graph, "Unsqueeze", ge_node_output(top, 0), column)};
}

/* Each box competes with its best score, and then names its `width` best classes. */
static detections choose_by_box(tflite_op *op, ge_value *boxes, ge_value *scores, int64_t most,
                                int64_t width) {
    ge_graph *graph = op->graph;
    ge_value *best = APPLY(graph, "ReduceMax", scores, LIST(graph, 1));
    ge_value *chosen = tflite_take(graph, suppress(op, boxes, best, most), 0, 1);
    const ge_node *top = ge_emit_node(
        graph, "TopK", 2, GE_INPUTS(APPLY(graph, "Gather", scores, chosen), LIST(graph, width)),
        GE_NO_ATTRIBUTES);
    return (detections){chosen, ge_node_output(top, 1), ge_node_output(top, 0)};
}

/* Pads the first two axes to `rows` and `width`. */
static ge_value *fill_up(ge_graph *graph, ge_value *x, int64_t rows, int64_t width) {
    ge_value *size = ge_emit(graph, "Shape", GE_INPUTS(x), GE_ATTRIBUTES(GE_INT("end", 2)));
    ge_value *pads =
        tflite_join(graph, LIST(graph, 0, 0), APPLY(graph, "Sub", LIST(graph, rows, width), size));
    return APPLY(graph, "Pad", x, pads, NULL, LIST(graph, 0, 1));
}

/* This custom operator ends nearly every TFLite detector. It gives boxes, classes and scores. */
static void lower_postprocess(tflite_op *op) {
    ge_graph *graph = op->graph;
    int64_t most = count_option(op, "max_detections", 0);
    int64_t class_count = count_option(op, "num_classes", 0);
    int64_t room = count_option(op, "max_classes_per_detection", 1);
    bool is_by_class = option(op, "use_regular_nms", 0) != 0;
    int64_t width = is_by_class ? 1 : room < class_count ? room : class_count;
    ge_value *boxes = decode_boxes(op);
    /* A first class beyond their stated number is the background. */
    ge_value *scores =
        APPLY(graph, "Slice", APPLY(graph, "Squeeze", tflite_input(op, 1), LIST(graph, 0)),
              LIST(graph, -class_count), LIST(graph, INT64_MAX), LIST(graph, 1));
    detections found = is_by_class ? choose_by_class(op, boxes, scores, most)
                                   : choose_by_box(op, boxes, scores, most, width);
    ge_value *repeated =
        APPLY(graph, "Expand", APPLY(graph, "Unsqueeze", found.boxes, LIST(graph, 1)),
              LIST(graph, width));
    ge_value *results[] = {APPLY(graph, "Gather", boxes, repeated),
                           tflite_cast(graph, found.classes, GE_FLOAT32), found.scores};
    for (int32_t i = 0; i < 3; i++) {
        ge_value *rows =
            fill_up(graph, results[i], is_by_class ? most * room : most, is_by_class ? 1 : room);
        ge_value *shape = ge_emit_ints(graph, i == 0 ? 3 : 2, (int64_t[]){1, most * room, 4});
        tflite_write(op, i, 1, "Reshape", GE_INPUTS(rows, shape), GE_NO_ATTRIBUTES);
    }
    tflite_write(op, 3, 1, "Cast", GE_INPUTS(APPLY(graph, "Shape", found.boxes)),
                 GE_ATTRIBUTES(GE_INT("to", GE_FLOAT32)));
}

const tflite_builtin tflite_detection[] = {
    {"NON_MAX_SUPPRESSION_V4", 5, 0, lower_suppression, NULL},
    {"NON_MAX_SUPPRESSION_V5", 6, 0, lower_suppression, NULL},
    {"TFLite_Detection_PostProcess", 3, TFLITE_REAL | TFLITE_CUSTOM, lower_postprocess, NULL},
    {0},
};
