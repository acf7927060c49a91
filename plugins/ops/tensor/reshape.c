/* Reshape, Flatten, Squeeze, Unsqueeze and Identity, which keep the elements and their order, and
 * at most change the shape. */
#include "primitives/strided_copy.h"
#include "primitives/symbolic.h"
#include "tensor.h"

/* A product of dimensions: that of the known ones, times the symbols of the others. */
typedef struct volume {
    int64_t number;
    int32_t count;
    int64_t symbols[GE_MAX_RANK];
} volume;

static volume volume_of(const ge_tensor *tensor, uint32_t skipped) {
    volume result = {.number = 1};
    for (int32_t i = 0; i < tensor->rank; i++) {
        if (skipped >> i & 1) {
            continue;
        }
        if (tensor->shape[i] < 0) {
            result.symbols[result.count++] = tensor->shape[i];
        } else {
            result.number = ge_multiply_dimensions(result.number, tensor->shape[i]);
        }
    }
    return result;
}

static void cancel_symbols(volume *a, volume *b) {
    for (int32_t i = a->count - 1; i >= 0; i--) {
        for (int32_t j = 0; j < b->count && a->symbols[i] != GE_UNKNOWN; j++) {
            if (a->symbols[i] == b->symbols[j]) {
                a->symbols[i] = a->symbols[--a->count];
                b->symbols[j] = b->symbols[--b->count];
                break;
            }
        }
    }
}

/* Works out the dimension that was given as -1, if it can be told. Copied dimensions stay out of
 * the division, so that an empty batch still leaves it defined. False if nothing fits. */
static bool solve_dimension(const ge_tensor *x, ge_tensor *y, int32_t axis, uint32_t copied) {
    volume whole = volume_of(x, copied);
    volume part = volume_of(y, copied | 1U << axis);
    cancel_symbols(&whole, &part);
    y->shape[axis] = GE_UNKNOWN;
    if (x->rank < 0 || part.count > 0) {
        return true;
    }
    if (whole.count == 1 && whole.number == part.number) {
        y->shape[axis] = whole.symbols[0];
    } else if (whole.count == 0) {
        if (part.number == 0 || whole.number % part.number != 0) {
            return ge_tensor_count(x) < 0;
        }
        y->shape[axis] = whole.number / part.number;
    }
    return true;
}

bool ops_find_reshape_operand(const ge_tensor *from, const ge_tensor *to, int64_t *shape) {
    int32_t inferred_axis = -1;
    uint32_t copied = 0;
    bool fits = from->rank >= 0 && to->rank >= 0;
    for (int32_t i = 0; fits && i < to->rank; i++) {
        shape[i] = to->shape[i];
        if (shape[i] <= 0 && shape[i] != GE_UNKNOWN && i < from->rank &&
            shape[i] == from->shape[i]) {
            shape[i] = 0;
            copied |= 1U << i;
        } else if (shape[i] <= 0) {
            fits = shape[i] < GE_UNKNOWN && inferred_axis < 0;
            shape[i] = -1;
            inferred_axis = i;
        }
    }
    if (!fits || inferred_axis < 0) {
        return fits;
    }
    ge_tensor solved = *to;
    return solve_dimension(from, &solved, inferred_axis, copied) &&
           ge_same_type_and_shape(&solved, to);
}

static ge_status fail_reshape(const ge_call *call, const ops_symbolic_list *wanted) {
    char text[24 * GE_MAX_RANK] = "";
    for (int32_t i = 0, length = 0; i < wanted->count; i++) {
        length += snprintf(text + length, sizeof text - length,
                           wanted->items[i].is_constant ? "%s%" PRId64 : "%s?", i ? ", " : "",
                           wanted->items[i].number);
    }
    return ge_call_fail(call, "the shape %s cannot be reshaped to [%s]", GE_SHAPE_TEXT(call->in[0]),
                        text);
}

static ge_status infer_reshape(ge_call *call) {
    const ge_tensor *x = call->in[0];
    ge_tensor *y = call->out[0];
    ops_symbolic_list wanted;
    GE_TRY(ops_read_symbolic(call, "shape", 1, &wanted));
    y->rank = wanted.count;
    int32_t inferred_axis = -1;
    uint32_t copied = 0;
    bool fits = true;
    for (int32_t i = 0; i < wanted.count; i++) {
        int64_t size = y->shape[i] = wanted.items[i].number;
        if (size == 0 && !ge_node_int(call->node, "allowzero")) {
            fits = fits && (x->rank < 0 || i < x->rank);
            y->shape[i] = i < x->rank ? x->shape[i] : GE_UNKNOWN;
            copied |= 1U << i;
        } else if (size < 0 && wanted.items[i].is_constant) {
            fits = fits && size == -1 && inferred_axis < 0;
            inferred_axis = i;
        }
    }
    if (fits && inferred_axis >= 0) {
        fits = solve_dimension(x, y, inferred_axis, copied);
    } else if (fits && ge_tensor_count(x) >= 0 && ge_tensor_count(y) >= 0) {
        fits = ge_tensor_count(x) == ge_count_axes(y, 0, y->rank);
    }
    return fits ? GE_OK : fail_reshape(call, &wanted);
}

static ge_status infer_flatten(ge_call *call) {
    const ge_tensor *x = call->in[0];
    ge_tensor *y = call->out[0];
    y->rank = 2;
    if (x->rank < 0) {
        return GE_OK;
    }
    int32_t axis = x->rank;
    if (ge_node_int(call->node, "axis") != x->rank) {
        GE_TRY(ge_check_node_axis(call, &axis));
    }
    y->shape[0] = ge_count_axes(x, 0, axis);
    y->shape[1] = ge_count_axes(x, axis, x->rank);
    return GE_OK;
}

static ge_status infer_squeeze(ge_call *call) {
    const ge_tensor *x = call->in[0];
    ge_tensor *y = call->out[0];
    ops_int_list axes;
    GE_TRY(ops_read_list(call, "axes", 1, &axes));
    if (!axes.is_known) {
        return ge_set_rank(call, y, ops_rank_without(x->rank, &axes));
    }
    if (axes.count == 0 && ge_tensor_count(x) < 0) {
        return GE_OK;
    }
    uint32_t mask;
    GE_TRY(ops_check_axes(call, &axes, x->rank, &mask));
    y->rank = 0;
    for (int32_t i = 0; i < x->rank; i++) {
        int64_t size = x->shape[i];
        if (axes.count > 0 ? !(mask >> i & 1) : size != 1) {
            y->shape[y->rank++] = size;
        } else if (!ge_unify_dimension(&size, 1)) {
            return ge_call_fail(call, "axis %d of %s cannot be removed, as its size is not 1", i,
                                GE_SHAPE_TEXT(x));
        }
    }
    return GE_OK;
}

static ge_status infer_unsqueeze(ge_call *call) {
    const ge_tensor *x = call->in[0];
    ge_tensor *y = call->out[0];
    ops_int_list axes;
    GE_TRY(ops_read_list(call, "axes", 1, &axes));
    GE_TRY(ge_set_rank(call, y, axes.count < 0 ? GE_UNKNOWN : x->rank + axes.count));
    if (!axes.is_known) {
        return GE_OK;
    }
    uint32_t mask;
    GE_TRY(ops_check_distinct_axes(call, &axes, y->rank, &mask));
    for (int32_t i = 0, next = 0; i < y->rank; i++) {
        y->shape[i] = mask >> i & 1 ? 1 : x->shape[next++];
    }
    return GE_OK;
}

#define RESHAPE                                                                                    \
    "Gives the elements another shape, in which 0 keeps a dimension and -1 takes the rest."
#define SQUEEZE "Removes dimensions of size 1: those at `axes`, or else all."
#define UNSQUEEZE "Inserts dimensions of size 1, which the result has at `axes`."

static const ge_op ops[] = {
    OP("Identity", 1, "input:T", "output:T", "T:all|sequence|optional", "", "Passes its input on.",
       .flags = GE_OP_SELECTS, VIEW(NULL)),
    OP("Reshape", 1, "data:T", "reshaped:T", "T:all", "shape:ints", RESHAPE, .flags = GE_OP_SELECTS,
       VIEW(infer_reshape)),
    OP("Reshape", 5, "data:T shape!:int64", "reshaped:T", "T:all", "allowzero:int=0", RESHAPE,
       .flags = GE_OP_INFERS_UNRANKED | GE_OP_SELECTS, VIEW(infer_reshape)),
    OP("Flatten", 1, "input:T", "output:T", "T:all", "axis:int=1",
       "Makes a matrix, whose rows span the dimensions from `axis` on.",
       .flags = GE_OP_INFERS_UNRANKED | GE_OP_SELECTS, VIEW(infer_flatten)),
    OP("Squeeze", 1, "data:T", "squeezed:T", "T:all", "axes?:ints", SQUEEZE, .flags = GE_OP_SELECTS,
       VIEW(infer_squeeze)),
    OP("Squeeze", 13, "data:T axes?!:int64", "squeezed:T", "T:all", "", SQUEEZE,
       .flags = GE_OP_SELECTS, VIEW(infer_squeeze)),
    OP("Unsqueeze", 1, "data:T", "expanded:T", "T:all", "axes:ints", UNSQUEEZE,
       .flags = GE_OP_SELECTS, VIEW(infer_unsqueeze)),
    OP("Unsqueeze", 13, "data:T axes!:int64", "expanded:T", "T:all", "", UNSQUEEZE,
       .flags = GE_OP_SELECTS, VIEW(infer_unsqueeze)),
};

const ops_family ops_reshape_family = {OPS(ops)};
