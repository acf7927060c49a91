/* Strided copies: the kernel of every op that only rearranges elements. */
#ifndef GE_OPS_PRIMITIVES_STRIDED_COPY_H
#define GE_OPS_PRIMITIVES_STRIDED_COPY_H

#include "op.h"

typedef struct ops_box_axis {
    int64_t count;
    int64_t target, source; /* strides, which may be zero or negative in the source */
} ops_box_axis;

/* A box of elements, and where it lies in two arrays. All of it counts in elements. */
typedef struct ops_box {
    int32_t rank;
    int64_t target, source; /* the positions of its first element */
    ops_box_axis axes[2 * GE_MAX_RANK];
} ops_box;

typedef struct ops_copy_plan ops_copy_plan;

/* The box that fills all of `target` from `source`, which may be broadcast. */
ops_box ops_broadcast_box(const ge_tensor *target, const ge_tensor *source);
/* Gives the target the strides of a dense array of the box's own shape. */
void ops_make_target_dense(ops_box *box);

/* Prepare: plans the copy of a box that is not empty, and adds its cost. NULL without memory. */
ops_copy_plan *ops_plan_copy(ge_call *call, ge_setup *setup, const ops_box *box, ge_type type);
void ops_run_copy(const ge_call *call, const ops_copy_plan *plan, void *target, const void *source);

/* Sources other than an input. An input that the node leaves out is OPS_FROM_ZERO too. */
enum { OPS_FROM_OUTPUT = -1, OPS_FROM_ZERO = -2 };

/* Prepare: adds a copy to those that ops_run_copies makes, and lets the memory planner alias input
 * and output where that saves the copy. */
ge_status ops_add_copy(ge_call *call, ge_setup *setup, const ops_box *box, int32_t input,
                       int32_t output);
ge_status ops_run_copies(ge_call *call);

/* The fields of an op whose prepare calls ops_add_copy. */
#define COPIES(INFER, PREPARE)                                                                     \
    .infer = (INFER), .kernel = {.run = ops_run_copies, .prepare = (PREPARE)}

/* The kernel of an op whose first output has the bytes of its first input. */
ge_status ops_prepare_view(ge_call *call, ge_setup *setup);
ge_status ops_run_view(ge_call *call);

#define VIEW(INFER) .infer = (INFER), .kernel = {.run = ops_run_view, .prepare = ops_prepare_view}

/* A rough time for copying so many bytes in one piece. */
static inline double ops_copy_ns(int64_t bytes) {
    return 2 + (double)bytes / 20;
}

#endif
