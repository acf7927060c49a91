/* The kernel function of a support vector machine, between one row and all its vectors. */
#ifndef ML_SUPPORTS_H
#define ML_SUPPORTS_H

#include <gengine/kit/base.h>

/* In the order of the attribute's words. */
typedef enum ml_kernel { ML_LINEAR, ML_POLYNOMIAL, ML_RBF, ML_SIGMOID } ml_kernel;

enum { ML_PANEL = 32 };

typedef struct ml_supports {
    ml_kernel kernel;
    float gamma, offset, degree;
    int64_t panel_count, features;
    const float *panels; /* the vectors, as [panel_count, features, ML_PANEL] */
} ml_supports;

/* Create: sets the last three fields from `count` rows. */
ge_status ml_pack_supports(ge_call *call, const float *vectors, int64_t count, int64_t features,
                           ml_supports *self);

/* Writes a value for each vector, and more up to a whole panel. `to` is aligned to 16. */
void ml_compare_with_supports(const ml_supports *self, const float *x, float *to);

#endif
