/* Lowers the operators that choose among detected boxes. Their results are padded with zeros to
 * the most that may be chosen, and their count comes last. */
#include "import.h"

#include <float.h>
#include <math.h>

/* Gives a row of batch, class and box for each choice. `scores` has a row for each class. */
static ge_value *suppress(ge_graph *graph, ge_value *boxes, ge_value *scores, ge_value *most,
                          ge_value *overlap, ge_value *threshold) {
    ge_value *batch = LIST(graph, 0);
    return APPLY(graph, "NonMaxSuppression", APPLY(graph, "Unsqueeze", boxes, batch),
                 APPLY(graph, "Unsqueeze", scores, batch), most, overlap, threshold);
}

static ge_value *fill_up(ge_graph *graph, ge_value *rows, ge_value *most) {
    ge_value *first = LIST(graph, 0);
    ge_value *count = emit(graph, "Shape", OPERANDS(rows), ATTRIBUTES(INT("end", 1)));
    ge_value *pads = tflite_join(graph, first, APPLY(graph, "Sub", most, count));
    return APPLY(graph, "Pad", rows, pads, NULL, first);
}

static bool is_zero(const tflite_tensor *tensor) {
    static const uint8_t zero[sizeof(float)];
    return tensor->declared.data && tensor->data_size == sizeof zero &&
           memcmp(tensor->declared.data, zero, sizeof zero) == 0;
}

/* Version 5 has one more input, for soft suppression, and gives the scores too. */
static void lower_suppression(tflite_op *op) {
    ge_graph *graph = op->graph;
    bool gives_scores = op->builtin->required > 5;
    if (gives_scores && !is_zero(op->in[5])) {
        tflite_lacks(op, "soft suppression");
        return;
    }
    ge_value *scores = tflite_stored(op, 1);
    ge_value *most = tflite_list(op, 2);
    ge_value *choices =
        suppress(graph, tflite_stored(op, 0), APPLY(graph, "Unsqueeze", scores, LIST(graph, 0)),
                 most, tflite_stored(op, 3), tflite_stored(op, 4));
    ge_value *chosen = tflite_take(graph, choices, 2, 1);
    tflite_write_cast(op, 0, fill_up(graph, chosen, most));
    if (gives_scores) {
        tflite_write_cast(op, 1, fill_up(graph, APPLY(graph, "Gather", scores, chosen), most));
    }
    tflite_write_cast(op, 1 + gives_scores, APPLY(graph, "Size", chosen));
}

static float option(const tflite_op *op, const char *key, float absent) {
    return flat_map_number(op->custom_options, key, absent);
}

static ge_value *count_option(tflite_op *op, const char *key, float absent) {
    float count = option(op, key, absent);
    if (!(count >= 1 && count <= (float)(1 << 24))) {
        tflite_fail(op, tflite_format(op->graph, "its option '%s' is absent or out of range", key));
        return NULL;
    }
    return LIST(op->graph, (int64_t)count);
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
    return emit(graph, "Concat", OPERANDS(low, APPLY(graph, "Add", centre, half)),
                ATTRIBUTES(INT("axis", 1)));
}

/* Gives a row of box and class for each choice. `scores` has a row for each box. */
static ge_value *choose(tflite_op *op, ge_value *boxes, ge_value *scores, ge_value *most) {
    ge_graph *graph = op->graph;
    ge_value *overlap = tflite_number(graph, GE_FLOAT32, option(op, "nms_iou_threshold", 0));
    /* A score that equals the threshold is kept. */
    float least = option(op, "nms_score_threshold", 0);
    ge_value *threshold =
        tflite_number(graph, GE_FLOAT32, least == 0 ? -FLT_MIN : nextafterf(least, -INFINITY));
    if (option(op, "use_regular_nms", 0) != 0) {
        ge_value *by_class = APPLY(graph, "Transpose", scores);
        ge_value *choices =
            suppress(graph, boxes, by_class, count_option(op, "detections_per_class", 100), overlap,
                     threshold);
        return emit(graph, "Gather", OPERANDS(choices, LIST(graph, 2, 1)),
                    ATTRIBUTES(INT("axis", 1)));
    }
    /* Otherwise each box competes with its best class only. */
    ge_value *best = APPLY(graph, "Transpose", APPLY(graph, "ReduceMax", scores, LIST(graph, 1)));
    ge_value *chosen =
        tflite_take(graph, suppress(graph, boxes, best, most, overlap, threshold), 2, 1);
    ge_value *classes = emit(graph, "ArgMax", OPERANDS(APPLY(graph, "Gather", scores, chosen)),
                             ATTRIBUTES(INT("axis", 1)));
    return emit(graph, "Concat",
                OPERANDS(APPLY(graph, "Unsqueeze", chosen, LIST(graph, 1)), classes),
                ATTRIBUTES(INT("axis", 1)));
}

/* This custom operator ends nearly every TFLite detector. It gives boxes, classes and scores. */
static void lower_postprocess(tflite_op *op) {
    ge_graph *graph = op->graph;
    if (option(op, "max_classes_per_detection", 1) != 1) {
        tflite_lacks(op, "several classes for a box");
        return;
    }
    ge_value *first = LIST(graph, 0);
    ge_value *most = count_option(op, "max_detections", 0);
    ge_value *boxes = decode_boxes(op);
    /* A first class beyond their stated number is the background. */
    ge_value *scores = APPLY(graph, "Slice", APPLY(graph, "Squeeze", tflite_input(op, 1), first),
                             APPLY(graph, "Neg", count_option(op, "num_classes", 0)),
                             LIST(graph, INT64_MAX), LIST(graph, 1));
    ge_value *choices = choose(op, boxes, scores, most);
    scores = APPLY(graph, "GatherND", scores, choices);
    ge_value *count = APPLY(graph, "Min", APPLY(graph, "Shape", scores), most);
    const ge_node *top = emit_node(graph, "TopK", 2, OPERANDS(scores, count), NO_ATTRIBUTES);
    choices = APPLY(graph, "Gather", choices, ge_node_output(top, 1));
    ge_value *results[] = {APPLY(graph, "Gather", boxes, tflite_take(graph, choices, 0, 1)),
                           tflite_cast(graph, tflite_take(graph, choices, 1, 1), GE_FLOAT32),
                           ge_node_output(top, 0)};
    for (int32_t i = 0; i < 3; i++) {
        tflite_write(op, i, 1, "Unsqueeze", OPERANDS(fill_up(graph, results[i], most), first),
                     NO_ATTRIBUTES);
    }
    tflite_write(op, 3, 1, "Cast", OPERANDS(count), ATTRIBUTES(INT("to", GE_FLOAT32)));
}

const tflite_builtin tflite_detection[] = {
    {"NON_MAX_SUPPRESSION_V4", 5, 0, lower_suppression, NULL},
    {"NON_MAX_SUPPRESSION_V5", 6, 0, lower_suppression, NULL},
    {"TFLite_Detection_PostProcess", 3, TFLITE_REAL | TFLITE_CUSTOM, lower_postprocess, NULL},
    {0},
};
