/* One pass of a Resize: the resampling of one axis. */
#ifndef GE_OPS_VISION_RESAMPLE_H
#define GE_OPS_VISION_RESAMPLE_H

#include "primitives/op.h"

/* In the order of the schema's choices. */
enum { NEAREST, LINEAR, CUBIC };
enum { PREFER_FLOOR, PREFER_CEIL, FLOOR, CEIL };
enum {
    HALF_PIXEL,
    HALF_PIXEL_SYMMETRIC,
    PYTORCH_HALF_PIXEL,
    ALIGN_CORNERS,
    ASYMMETRIC,
    CROP_AND_RESIZE,
    HALF_PIXEL_FOR_NEAREST
};

/* How one axis is resized. The scale is kept as a fraction, since rounding it could flip a tie
 * between two neighbours. */
typedef struct axis_scale {
    int32_t axis;
    int32_t entry; /* in scales, sizes and roi */
    int64_t input, output;
    double numerator, denominator;
} axis_scale;

/* The work along one axis, from [outer, input, inner] to [outer, output, inner]. */
typedef struct resample_pass {
    const ge_call *call;
    const axis_scale *along;
    ge_tensor source, target;
    int64_t outer, inner;
    int mode, transformation, rounding;
    bool in_float32, excludes_outside;
    double cubic_a, extrapolation, roi_start, roi_end;
    double sharpness; /* below 1 it widens the filter, against aliasing */
} resample_pass;

void ops_resample(resample_pass *pass);

#endif
