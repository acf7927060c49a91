/* Lowers non-maximum suppression (NMS) and the post-processing of detectors. Their results are
 * padded with zeros to the most boxes that may be selected, and their count comes last. */
#include "converters.h"

#include <gengine/kit/import/detector.h>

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

static void lower_postprocess(tflite_op *op) {
    bool is_regular = tflite_custom_number(op, "use_regular_nms", 0) != 0;
    ge_detector detector = {
        .scales = {tflite_custom_number(op, "y_scale", 0), tflite_custom_number(op, "x_scale", 0),
                   tflite_custom_number(op, "h_scale", 0), tflite_custom_number(op, "w_scale", 0)},
        .iou_threshold = tflite_custom_number(op, "nms_iou_threshold", 0),
        .score_threshold = tflite_custom_number(op, "nms_score_threshold", 0),
        .max_count = tflite_custom_count(op, "max_detections", 0),
        .class_count = tflite_custom_count(op, "num_classes", 0),
        .classes_per_box = tflite_custom_count(op, "max_classes_per_detection", 1),
        .boxes_per_class = is_regular ? tflite_custom_count(op, "detections_per_class", 100) : 1,
        .is_regular = is_regular};
    ge_value *results[4];
    ge_emit_detector(op->graph, &detector, tflite_input(op, 0), tflite_input(op, 1),
                     tflite_input(op, 2), results);
    for (int32_t i = 0; i < 4; i++) {
        tflite_write(op, i, 1, "Identity", &results[i], 1, GE_NO_ATTRIBUTES);
    }
}

const tflite_converter tflite_detection[] = {
    {"NON_MAX_SUPPRESSION_V4", 5, 0, lower_nms, NULL},
    {"NON_MAX_SUPPRESSION_V5", 6, 0, lower_nms, NULL},
    {"TFLite_Detection_PostProcess", 3, TFLITE_QDQ | TFLITE_CUSTOM, lower_postprocess, NULL},
    {0},
};
