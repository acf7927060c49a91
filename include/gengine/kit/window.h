/* The geometry of a sliding window, checked and resolved from a convolution's or a pool's node. */
#ifndef GENGINE_KIT_WINDOW_H
#define GENGINE_KIT_WINDOW_H

#include "base.h"

#define GE_WINDOW_MAX_RANK (GE_MAX_RANK - 2)

/* Along each spatial axis, tap `k` of output `o` lies at o * stride + k * dilation - before, where
 * `before` and `after` are the pads. With ceil_mode the last window may reach beyond `after`. A
 * size that is not known yet is negative. */
typedef struct ge_window {
    int32_t rank;
    bool is_pool;
    int64_t input[GE_WINDOW_MAX_RANK], output[GE_WINDOW_MAX_RANK];
    int64_t kernel[GE_WINDOW_MAX_RANK], stride[GE_WINDOW_MAX_RANK], dilation[GE_WINDOW_MAX_RANK];
    int64_t before[GE_WINDOW_MAX_RANK], after[GE_WINDOW_MAX_RANK];
} ge_window;

/* The span of input that one window covers. */
static inline int64_t ge_window_extent(const ge_window *window, int32_t axis) {
    return (window->kernel[axis] - 1) * window->dilation[axis] + 1;
}

/* Adds an axis that the window passes through unchanged. */
static inline void ge_window_append_axis(ge_window *window, int64_t size) {
    int32_t axis = window->rank++;
    window->input[axis] = window->output[axis] = size;
    window->kernel[axis] = window->stride[axis] = window->dilation[axis] = 1;
    window->before[axis] = window->after[axis] = 0;
}

/* The taps of one window, along one axis. */
typedef struct ge_window_span {
    int64_t first, count; /* the position of the first inside the input, and their number */
    int64_t padded_count; /* their number with those in the padding */
} ge_window_span;

/* How many taps of a window lie within `distance` of its start. */
static inline int64_t ge_window_taps_within(const ge_window *window, int32_t axis,
                                            int64_t distance) {
    int64_t dilation = window->dilation[axis];
    int64_t taps = distance <= 0 ? 0 : dilation == 1 ? distance : (distance - 1) / dilation + 1;
    return ge_min(taps, window->kernel[axis]);
}

static inline ge_window_span ge_window_clip(const ge_window *window, int32_t axis, int64_t output) {
    int64_t start = output * window->stride[axis] - window->before[axis];
    int64_t skipped = ge_window_taps_within(window, axis, -start);
    int64_t room = window->input[axis] - start;
    return (ge_window_span){start + skipped * window->dilation[axis],
                            ge_window_taps_within(window, axis, room) - skipped,
                            ge_window_taps_within(window, axis, room + window->after[axis])};
}

static inline bool ge_window_pads_as(const ge_node *node, const char *mode) {
    const char *stated = ge_node_string(node, "auto_pad");
    return strcmp(stated ? stated : "NOTSET", mode) == 0;
}

static inline bool ge_window_pads_same(const ge_node *node) {
    return ge_window_pads_as(node, "SAME_UPPER") || ge_window_pads_as(node, "SAME_LOWER");
}

/* Reads `count` numbers from `least` to INT32_MAX, a bound under which no product of two
 * overflows. An absent list gives `least` throughout. */
static inline bool ge_window_read_list(const ge_node *node, const char *name, int32_t count,
                                       int64_t least, int64_t *items) {
    int32_t stated;
    const int64_t *list = ge_node_ints(node, name, &stated);
    bool valid = stated == 0 || stated == count;
    for (int32_t i = 0; valid && i < count; i++) {
        items[i] = stated ? list[i] : least;
        valid = items[i] >= least && items[i] <= INT32_MAX;
    }
    return valid;
}

static inline const char *ge_window_read_kernel(ge_window *window, const ge_node *node,
                                                const int64_t *kernel) {
    int32_t stated;
    ge_node_ints(node, "kernel_shape", &stated);
    if ((!kernel && !stated) ||
        !ge_window_read_list(node, "kernel_shape", window->rank, 1, window->kernel)) {
        return "kernel_shape needs one size from 1 to 2^31 - 1 for each spatial axis";
    }
    for (int32_t axis = 0; kernel && axis < window->rank; axis++) {
        if (kernel[axis] == 0 || kernel[axis] > INT32_MAX) {
            return "each size of the kernel must be from 1 to 2^31 - 1";
        }
        if (!stated) {
            window->kernel[axis] = kernel[axis];
        } else if (kernel[axis] > 0 && kernel[axis] != window->kernel[axis]) {
            return "kernel_shape differs from the shape of the weights";
        }
    }
    return NULL;
}

/* The first half of ge_window_resolve: everything but `output` and automatic padding. */
static inline const char *ge_window_read(ge_window *window, const ge_node *node, int32_t rank,
                                         const int64_t *input, const int64_t *kernel) {
    int64_t pads[2 * GE_WINDOW_MAX_RANK];
    *window = (ge_window){.rank = rank, .is_pool = !kernel};
    if (rank < 1 || rank > GE_WINDOW_MAX_RANK) {
        return "the input needs a batch axis, a channel axis and 1 to 8 spatial axes";
    }
    if (!ge_window_read_list(node, "strides", rank, 1, window->stride)) {
        return "strides needs one number from 1 to 2^31 - 1 for each spatial axis";
    }
    if (!ge_window_read_list(node, "dilations", rank, 1, window->dilation)) {
        return "dilations needs one number from 1 to 2^31 - 1 for each spatial axis";
    }
    if (!ge_window_read_list(node, "pads", 2 * rank, 0, pads)) {
        return "pads needs two numbers from 0 to 2^31 - 1 for each spatial axis";
    }
    bool explicit_pads = ge_window_pads_as(node, "NOTSET");
    for (int32_t axis = 0; axis < rank; axis++) {
        window->input[axis] = input ? input[axis] : GE_UNKNOWN;
        window->before[axis] = explicit_pads ? pads[axis] : 0;
        window->after[axis] = explicit_pads ? pads[rank + axis] : 0;
        if (window->input[axis] > INT32_MAX) {
            return "a spatial axis may have at most 2^31 - 1 elements";
        }
    }
    return ge_window_read_kernel(window, node, kernel);
}

/* Splits `total` padding between both ends, or gives none if it is negative. `upper` puts the odd
 * element at the end, as SAME_UPPER does. */
static inline void ge_window_share_padding(ge_window *window, int32_t axis, int64_t total,
                                           bool upper) {
    total = ge_max(total, 0);
    int64_t half = total / 2;
    window->before[axis] = upper ? half : total - half;
    window->after[axis] = total - window->before[axis];
}

static inline void ge_window_fit_same(ge_window *window, int32_t axis, bool upper) {
    int64_t input = window->input[axis];
    int64_t stride = window->stride[axis];
    window->output[axis] = stride == 1 ? input
                           : input < 0 ? GE_UNKNOWN
                                       : ge_ceil_div(input, stride);
    window->before[axis] = window->after[axis] = GE_UNKNOWN;
    if (window->kernel[axis] > 0 && (input >= 0 || stride == 1)) {
        int64_t total =
            (window->output[axis] - 1) * stride + ge_window_extent(window, axis) - input;
        ge_window_share_padding(window, axis, total, upper);
    }
}

/* Sets the output size for explicit pads. False if the window is too large. */
static inline bool ge_window_fit_padded(ge_window *window, int32_t axis, bool round_up) {
    int64_t input = window->input[axis];
    int64_t stride = window->stride[axis];
    window->output[axis] = GE_UNKNOWN;
    if (window->kernel[axis] < 0) {
        return true;
    }
    int64_t growth =
        window->before[axis] + window->after[axis] - ge_window_extent(window, axis) + 1;
    if (input < 0) {
        window->output[axis] = stride == 1 && growth == 0 ? input : GE_UNKNOWN;
        return true;
    }
    /* A pool's window may be larger than its padded input. That gives one output if the excess is
     * under a stride, and else none, as ONNX's shape rule and ONNX Runtime have it. */
    int64_t room = input + growth - 1;
    int64_t output = (room + (round_up && room > 0 ? stride - 1 : 0)) / stride + 1;
    if (output < 0 || (room < 0 && !window->is_pool)) {
        return false;
    }
    /* Rounding up may not add a window that starts in the end padding. */
    if (round_up && output > 0 && (output - 1) * stride >= input + window->before[axis]) {
        output--;
    }
    window->output[axis] = output;
    return true;
}

/* Resolves kernel_shape, strides, dilations, pads, auto_pad and ceil_mode, whichever the node has,
 * for `rank` spatial axes. `input` holds their sizes, or is NULL if none is known. `kernel` holds
 * the weights' spatial sizes, and is NULL for a pool. Returns NULL, or else what is wrong. */
static inline const char *ge_window_resolve(ge_window *window, const ge_node *node, int32_t rank,
                                            const int64_t *input, const int64_t *kernel) {
    const char *fault = ge_window_read(window, node, rank, input, kernel);
    bool round_up = ge_node_int(node, "ceil_mode") && ge_window_pads_as(node, "NOTSET");
    for (int32_t axis = 0; !fault && axis < rank; axis++) {
        if (ge_window_pads_same(node)) {
            ge_window_fit_same(window, axis, ge_window_pads_as(node, "SAME_UPPER"));
        } else if (!ge_window_fit_padded(window, axis, round_up)) {
            fault = "the window is larger than the padded input";
        }
    }
    return fault;
}

/* The same for ConvTranspose, with output_padding and output_shape. Here tap `k` of input `i` lands
 * on output i * stride + k * dilation - before. The output may reach beyond the last tap. The pads
 * are valid only where `input` and `kernel` are known. */
static inline const char *ge_window_resolve_transposed(ge_window *window, const ge_node *node,
                                                       int32_t rank, const int64_t *input,
                                                       const int64_t *kernel) {
    int64_t extra[GE_WINDOW_MAX_RANK];
    int32_t stated;
    const int64_t *wanted = ge_node_ints(node, "output_shape", &stated);
    const char *fault = ge_window_read(window, node, rank, input, kernel);
    if (!fault && !ge_window_read_list(node, "output_padding", rank, 0, extra)) {
        fault = "output_padding needs one number from 0 to 2^31 - 1 for each spatial axis";
    }
    if (!fault && stated != 0 && stated != rank && stated != rank + 2) {
        fault = "output_shape needs one size for each spatial axis";
    }
    for (int32_t axis = 0; !fault && axis < rank; axis++) {
        int64_t size = window->input[axis];
        int64_t output = stated ? wanted[stated - rank + axis] : GE_UNKNOWN;
        bool known = size >= 0 && window->kernel[axis] > 0;
        if (known) {
            int64_t stride = window->stride[axis];
            int64_t full = (size - 1) * stride + ge_window_extent(window, axis) + extra[axis];
            if (!stated) {
                output = ge_window_pads_same(node)
                             ? size * stride
                             : full - window->before[axis] - window->after[axis];
            }
            if (output > 0 && (stated || ge_window_pads_same(node))) {
                ge_window_share_padding(window, axis, full - output,
                                        ge_window_pads_as(node, "SAME_UPPER"));
            }
        }
        if ((known || stated) && (output < 1 || output > INT32_MAX)) {
            fault = "each size of the output must be from 1 to 2^31 - 1";
        }
        window->output[axis] = output;
    }
    return fault;
}

#endif
