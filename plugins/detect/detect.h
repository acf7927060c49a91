/* The ops of the `detect` plugin, and the shape of boxes that they share. */
#ifndef GE_DETECT_H
#define GE_DETECT_H

#include <gengine/kit/shape.h>

extern const ge_op detect_anchors, detect_decode, detect_suppress;

/* Whether a tensor can be [n, 4 or more], or a batch of one such. */
static inline bool detect_has_rows(const ge_tensor *boxes) {
    int64_t batch = boxes->rank == 3 ? boxes->shape[0] : 1;
    int64_t width = ge_dimension(boxes, boxes->rank - 1);
    return boxes->rank < 0 || ((boxes->rank == 2 || boxes->rank == 3) &&
                               ge_unify_dimension(&batch, 1) && (width < 0 || width >= 4));
}

#endif
