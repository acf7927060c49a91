/* Lowers non-maximum suppression, and the post-processing of detectors. */
#include "converters.h"

#include <gengine/kit/import/detector.h>

static void lower_nms(mindspore_op *op) {
    enum { HAS_CENTRES };
    mindspore_write_int32(
        op, ge_emit(op->graph, "NonMaxSuppression",
                    GE_INPUTS(mindspore_input(op, 0), mindspore_input(op, 1), mindspore_ints(op, 2),
                              mindspore_input(op, 3), mindspore_input(op, 4)),
                    GE_ATTRIBUTES(GE_INT("center_point_box", mindspore_long(op, HAS_CENTRES, 0)))));
}

static void lower_postprocess(mindspore_op *op) {
    enum { SCALES = 2, IOU_THRESHOLD, SCORE_THRESHOLD, MAX_COUNT, BOXES_PER_CLASS };
    enum { CLASSES_PER_BOX = 7, CLASS_COUNT, IS_REGULAR };
    bool is_regular = mindspore_byte(op, IS_REGULAR);
    ge_detector detector = {
        .iou_threshold = mindspore_float(op, IOU_THRESHOLD, 0),
        .score_threshold = mindspore_float(op, SCORE_THRESHOLD, 0),
        .max_count = mindspore_count(op, MAX_COUNT, "max_detections"),
        .class_count = mindspore_count(op, CLASS_COUNT, "num_classes"),
        .classes_per_box = mindspore_count(op, CLASSES_PER_BOX, "max_classes_per_detection"),
        .boxes_per_class =
            is_regular ? mindspore_count(op, BOXES_PER_CLASS, "detections_per_class") : 1,
        .is_regular = is_regular};
    static const int places[] = {2, 3, 1, 0}; /* the file has height, width, x and y */
    ge_flatbuffer_vector scales = ge_flatbuffer_items(op->node->attributes, SCALES, sizeof(float));
    for (int i = 0; i < 4; i++) {
        int32_t bits = (int32_t)ge_flatbuffer_int_at(scales, i);
        memcpy(&detector.scales[places[i]], &bits, sizeof bits);
    }
    ge_value *results[4];
    ge_emit_detector(op->graph, &detector, mindspore_input(op, 0), mindspore_input(op, 1),
                     mindspore_input(op, 2), results);
    op->is_raw = true;
    for (int i = 0; i < 4; i++) {
        FINISH(op, "Identity", results[i]);
    }
}

const mindspore_converter mindspore_detection[] = {
    {"DetectionPostProcess", 3, 0, lower_postprocess, NULL},
    {"NonMaxSuppression", 2, 0, lower_nms, NULL},
    {0},
};
