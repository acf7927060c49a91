/* TensorFlow's DetectionPostProcess, which ends nearly all of its detectors, for importers. It
 * decodes boxes and runs non-maximum suppression (NMS). Zeros pad its results to a fixed size. */
#ifndef GENGINE_KIT_IMPORT_DETECTOR_H
#define GENGINE_KIT_IMPORT_DETECTOR_H

#include "../emit.h"

#include <float.h>
#include <math.h>

typedef struct ge_detector {
    float scales[4]; /* of the encodings' y, x, height and width */
    float iou_threshold, score_threshold;
    /* All from 1 to 2^24. */
    int64_t max_count, class_count, classes_per_box, boxes_per_class;
    bool is_regular; /* suppresses within each class, and not once for all */
} ge_detector;

static inline ge_value *ge_detector_columns(ge_graph *graph, ge_value *x, int64_t first) {
    return GE_EMIT(graph, "Slice", x, GE_EMIT_INTS(graph, first), GE_EMIT_INTS(graph, first + 2),
                   GE_EMIT_INTS(graph, 1));
}

/* From a centre and a log size, both relative to an anchor's, to two corners. */
static inline ge_value *ge_detector_decode(ge_graph *graph, const ge_detector *self,
                                           ge_value *encodings, ge_value *anchors) {
    ge_tensor factors = {(void *)self->scales, GE_FLOAT32, 1, {4}};
    ge_value *scales = ge_graph_add_constant(graph, NULL, &factors, false);
    encodings = GE_EMIT(graph, "Squeeze", encodings, GE_EMIT_INTS(graph, 0));
    encodings = GE_EMIT(graph, "Slice", encodings, GE_EMIT_INTS(graph, 0), GE_EMIT_INTS(graph, 4),
                        GE_EMIT_INTS(graph, 1));
    encodings = GE_EMIT(graph, "Div", encodings, scales);
    ge_value *size = ge_detector_columns(graph, anchors, 2);
    ge_value *shift = GE_EMIT(graph, "Mul", ge_detector_columns(graph, encodings, 0), size);
    ge_value *centre = GE_EMIT(graph, "Add", shift, ge_detector_columns(graph, anchors, 0));
    ge_value *half =
        GE_EMIT(graph, "Mul", GE_EMIT(graph, "Exp", ge_detector_columns(graph, encodings, 2)),
                GE_EMIT(graph, "Mul", size, ge_emit_float(graph, 0.5F)));
    ge_value *low = GE_EMIT(graph, "Sub", centre, half);
    return ge_emit(graph, "Concat", GE_INPUTS(low, GE_EMIT(graph, "Add", centre, half)),
                   GE_ATTRIBUTES(GE_INT("axis", 1)));
}

/* Gives a row of box and class for each selected box. `scores` has a row for each box. */
static inline ge_value *ge_detector_select(ge_graph *graph, const ge_detector *self,
                                           ge_value *boxes, ge_value *scores, int64_t max_count) {
    ge_value *batch = GE_EMIT_INTS(graph, 0);
    ge_value *iou_threshold = ge_emit_float(graph, self->iou_threshold);
    /* A score that equals the threshold is kept. */
    float least = self->score_threshold;
    ge_value *threshold =
        ge_emit_float(graph, least == 0 ? -FLT_MIN : nextafterf(least, -INFINITY));
    ge_value *selected =
        GE_EMIT(graph, "NonMaxSuppression", GE_EMIT(graph, "Unsqueeze", boxes, batch),
                GE_EMIT(graph, "Unsqueeze", GE_EMIT(graph, "Transpose", scores), batch),
                GE_EMIT_INTS(graph, max_count), iou_threshold, threshold);
    return ge_emit(graph, "Gather", GE_INPUTS(selected, GE_EMIT_INTS(graph, 2, 1)),
                   GE_ATTRIBUTES(GE_INT("axis", 1)));
}

/* The chosen boxes' numbers, and for each a row of classes and a row of their scores. */
typedef struct ge_detections {
    ge_value *boxes, *classes, *scores;
} ge_detections;

/* Runs NMS for each class, and keeps the best of all the boxes that it selects. */
static inline ge_detections ge_detector_regular_nms(ge_graph *graph, const ge_detector *self,
                                                    ge_value *boxes, ge_value *scores) {
    ge_value *selected = ge_detector_select(graph, self, boxes, scores, self->boxes_per_class);
    scores = GE_EMIT(graph, "GatherND", scores, selected);
    ge_value *count = GE_EMIT(graph, "Min", GE_EMIT(graph, "Shape", scores),
                              GE_EMIT_INTS(graph, self->max_count));
    const ge_node *top = ge_emit_node(graph, "TopK", 2, GE_INPUTS(scores, count), GE_NO_ATTRIBUTES);
    selected = GE_EMIT(graph, "Gather", selected, ge_node_output(top, 1));
    ge_value *column = GE_EMIT_INTS(graph, 1);
    return (ge_detections){
        ge_emit_gather(graph, selected, 0, 1),
        GE_EMIT(graph, "Unsqueeze", ge_emit_gather(graph, selected, 1, 1), column),
        GE_EMIT(graph, "Unsqueeze", ge_node_output(top, 0), column)};
}

/* Runs NMS once, on each box's best score, and gives a selected box's `width` best classes. */
static inline ge_detections ge_detector_fast_nms(ge_graph *graph, const ge_detector *self,
                                                 ge_value *boxes, ge_value *scores, int64_t width) {
    ge_value *best = GE_EMIT(graph, "ReduceMax", scores, GE_EMIT_INTS(graph, 1));
    ge_value *chosen =
        ge_emit_gather(graph, ge_detector_select(graph, self, boxes, best, self->max_count), 0, 1);
    const ge_node *top = ge_emit_node(
        graph, "TopK", 2,
        GE_INPUTS(GE_EMIT(graph, "Gather", scores, chosen), GE_EMIT_INTS(graph, width)),
        GE_NO_ATTRIBUTES);
    return (ge_detections){chosen, ge_node_output(top, 1), ge_node_output(top, 0)};
}

/* Pads the first two axes to `rows` and `width`. */
static inline ge_value *ge_detector_pad(ge_graph *graph, ge_value *x, int64_t rows, int64_t width) {
    ge_value *size = ge_emit_dimensions(graph, x, 0, 2);
    ge_value *pads = ge_emit_concat(graph, GE_EMIT_INTS(graph, 0, 0),
                                    GE_EMIT(graph, "Sub", GE_EMIT_INTS(graph, rows, width), size));
    return GE_EMIT(graph, "Pad", x, pads, NULL, GE_EMIT_INTS(graph, 0, 1));
}

/* Sets the four `results`: boxes, classes, scores, and the number of boxes. */
static inline void ge_emit_detector(ge_graph *graph, const ge_detector *self, ge_value *encodings,
                                    ge_value *scores, ge_value *anchors, ge_value **results) {
    int64_t width = self->is_regular ? 1 : ge_min(self->classes_per_box, self->class_count);
    int64_t total = self->max_count * self->classes_per_box;
    ge_value *boxes = ge_detector_decode(graph, self, encodings, anchors);
    /* If the scores have more classes than `class_count`, the first is the background. */
    scores = GE_EMIT(graph, "Slice", GE_EMIT(graph, "Squeeze", scores, GE_EMIT_INTS(graph, 0)),
                     GE_EMIT_INTS(graph, -self->class_count), GE_EMIT_INTS(graph, INT64_MAX),
                     GE_EMIT_INTS(graph, 1));
    ge_detections found = self->is_regular
                              ? ge_detector_regular_nms(graph, self, boxes, scores)
                              : ge_detector_fast_nms(graph, self, boxes, scores, width);
    ge_value *repeated =
        GE_EMIT(graph, "Expand", GE_EMIT(graph, "Unsqueeze", found.boxes, GE_EMIT_INTS(graph, 1)),
                GE_EMIT_INTS(graph, width));
    results[0] = GE_EMIT(graph, "Gather", boxes, repeated);
    results[1] = ge_emit_cast(graph, found.classes, GE_FLOAT32);
    results[2] = found.scores;
    results[3] = ge_emit_cast(graph, GE_EMIT(graph, "Shape", found.boxes), GE_FLOAT32);
    for (int32_t i = 0; i < 3; i++) {
        ge_value *rows =
            ge_detector_pad(graph, results[i], self->is_regular ? total : self->max_count,
                            self->is_regular ? 1 : self->classes_per_box);
        ge_value *shape = ge_emit_ints(graph, i == 0 ? 3 : 2, (int64_t[]){1, total, 4});
        results[i] = GE_EMIT(graph, "Reshape", rows, shape);
    }
}

#endif
