/* What the families of the `ops` plugin share: elements of any type, shapes and strided walks. */
#ifndef GE_PLUGINS_OPS_H
#define GE_PLUGINS_OPS_H

#include "emit.h"

/* Elements that a long kernel works through between two calls of ge_call_cancelled. */
#define OPS_POLL_INTERVAL 65536

/* ---- Elements (element.c) ---- */

static inline bool ops_is_float(ge_type type) {
    return type == GE_FLOAT32 || type == GE_FLOAT64 || type == GE_FLOAT16;
}
static inline bool ops_is_signed(ge_type type) {
    return type == GE_INT8 || type == GE_INT16 || type == GE_INT32 || type == GE_INT64;
}
/* The address of the element at a row-major position. */
static inline void *ops_at(const ge_tensor *tensor, int64_t index) {
    return (char *)tensor->data + index * (int64_t)ge_type_size(tensor->type);
}

/* Converts as Cast does, between arrays whose steps count elements. A float becomes an integer by
 * truncation, saturated to 64 bits and with NaN as 0; an integer that does not fit wraps round. */
void ops_convert(ge_type to, void *target, int64_t target_step, ge_type from, const void *source,
                 int64_t source_step, int64_t count);
/* One element, converted in the same way. */
double ops_load(const ge_tensor *tensor, int64_t index);
int64_t ops_load_int(const ge_tensor *tensor, int64_t index);
void ops_store(const ge_tensor *tensor, int64_t index, double value);
void ops_store_int(const ge_tensor *tensor, int64_t index, int64_t value);

/* ---- Shapes (dimensions.c) ---- */

typedef struct ops_text {
    char text[24 * GE_MAX_RANK];
} ops_text;

/* For messages: ge_call_fail(call, "... %s", SHAPE_TEXT(tensor)) gives "[?, 3, 224]". */
ops_text ops_shape_text(int32_t rank, const int64_t *shape);
#define SHAPE_TEXT(tensor) (ops_shape_text((tensor)->rank, (tensor)->shape).text)

/* Copies the rank and the shape. */
void ops_copy_shape(ge_tensor *to, const ge_tensor *from);
/* Gives the tensor that many unknown dimensions, and fails above GE_MAX_RANK. */
ge_status ops_set_rank(const ge_call *call, ge_tensor *tensor, int64_t rank);
/* The product of dimensions `first` to `last - 1`; negative if it is unknown. */
int64_t ops_count(const ge_tensor *tensor, int32_t first, int32_t last);
/* The product of two dimensions: negative if it is unknown, INT64_MAX if it overflows. */
int64_t ops_multiply(int64_t a, int64_t b);
/* Makes `*dimension` the better known of two that must be equal. False if they cannot be. */
bool ops_unify(int64_t *dimension, int64_t other);
/* Widens the shape of `result`, which may start with rank 0, by NumPy's broadcasting. */
ge_status ops_broadcast(const ge_call *call, ge_tensor *result, const ge_tensor *operand);
/* Checks that `operand` broadcasts to the shape of `target`. */
ge_status ops_check_broadcast(const ge_call *call, const ge_tensor *operand,
                              const ge_tensor *target);
/* Fails unless the operand is absent or may have exactly one element. */
ge_status ops_check_single(const ge_call *call, const ge_tensor *operand, const char *name);

/* Checks an axis, which may count from the end, and gives its position. */
ge_status ops_axis(const ge_call *call, int64_t axis, int32_t rank, int32_t *position);
/* The position of the node's `axis` attribute, once the shape rule has checked it. */
int32_t ops_node_axis(const ge_call *call, int32_t rank);

/* A short list of integers: a shape, axes or pads. */
typedef struct ops_list {
    bool is_given;
    bool is_known; /* whether `items` are; true for a list that is not given */
    int32_t count; /* GE_UNKNOWN if not even that is known */
    int64_t items[2 * GE_MAX_RANK];
} ops_list;

/* Reads the attribute `name` of an op's old versions, or else the `!` operand `input`, which is
 * -1 if no version has one. */
ge_status ops_read_list(const ge_call *call, const char *name, int32_t input, ops_list *list);
/* Checks a known list of axes, turns them into positions, and sets a bit of `*mask` for each. */
ge_status ops_axes(const ge_call *call, ops_list *axes, int32_t rank, uint32_t *mask);

/* ---- Strided walks (walk.c) ---- */

#define OPS_WALK_OPERANDS 4

/* Visits a shape in row-major order, with a position in each of several arrays. */
typedef struct ops_walk {
    int32_t rank;
    int64_t shape[GE_MAX_RANK];
    int64_t strides[OPS_WALK_OPERANDS][GE_MAX_RANK]; /* in elements; 0 for an unused operand */
} ops_walk;

/* A stretch of a walk's last dimension. */
typedef struct ops_run {
    int64_t count;
    int64_t start[OPS_WALK_OPERANDS], step[OPS_WALK_OPERANDS];
} ops_run;

typedef ge_status (*ops_visitor)(const ge_call *call, const ops_run *run, const void *context);

/* The strides with which `operand` is read as a tensor of `rank`: 0 where it is broadcast. */
void ops_strides(const ge_tensor *operand, int32_t rank, int64_t *strides);
/* Starts a walk over the shape of `tensor`, which is its operand 0. */
void ops_walk_start(ops_walk *walk, const ge_tensor *tensor);
/* Merges dimensions that are contiguous in every operand, for longer runs. */
void ops_walk_collapse(ops_walk *walk);
/* Calls `visit` for each run, until it fails or the call is cancelled. */
ge_status ops_walk_visit(const ge_call *call, const ops_walk *walk, ops_visitor visit,
                         const void *context);
/* Copies elements of `size` bytes from the walk's operand 1 to its operand 0. */
ge_status ops_walk_copy(const ge_call *call, const ops_walk *walk, size_t size, void *target,
                        const void *source);

#endif
