/* Ops that put the elements of windows back into an image: MaxUnpool and Col2Im. */
#include "primitives/iterator.h"
#include "primitives/op.h"
#include "window.h"

/* ---- MaxUnpool ---- */

static ge_status infer_unpool(ge_call *call) {
    const ge_tensor *x = call->in[0];
    ge_tensor *y = call->out[0];
    ge_window window;
    GE_TRY(ops_check_shape(call, call->in[1], "I", x->rank, x->shape));
    if (call->in[2]) {
        GE_TRY(ops_check_shape(call, call->in[2], "output_shape", GE_COUNTED(x->rank)));
        return ops_read_shape(call, 2, "output_shape", y);
    }
    GE_TRY(ops_window_status(
        call, ge_window_resolve_transposed(&window, call->node, x->rank - 2, x->shape + 2, NULL),
        NULL));
    ge_copy_shape(y, x);
    memcpy(y->shape + 2, window.output, window.rank * sizeof *y->shape);
    return GE_OK;
}

static ge_status run_unpool(ge_call *call) {
    const ge_tensor *x = call->in[0];
    const ge_tensor *y = call->out[0];
    int64_t count = ge_tensor_count(x);
    GE_TRY(ge_check_range(call, call->in[1], "I", 0, ge_tensor_count(y) - 1));
    ops_clear(call, y->data, (int64_t)ge_tensor_bytes(y));
    GE_FOR_ROWS(call, i, count, 8) {
        ops_store(y, ops_load_int(call->in[1], i), ops_load(x, i));
    }
    return GE_OK;
}

/* ---- Col2Im ---- */

#define LANES 4

static ge_status resolve_blocks(const ge_call *call, ge_window *window) {
    ge_tensor image;
    ge_tensor block;
    GE_TRY(ops_read_shape(call, 1, "image_shape", &image));
    GE_TRY(ops_read_shape(call, 2, "block_shape", &block));
    window->rank = GE_UNKNOWN;
    if (image.rank < 0 || block.rank < 0) {
        return GE_OK;
    }
    GE_TRY(ops_check_shape(call, call->in[2], "block_shape", GE_COUNTED(image.rank)));
    return ops_window_status(
        call, ge_window_resolve(window, call->node, image.rank, image.shape, block.shape), NULL);
}

static ge_status infer_col2im(ge_call *call) {
    const ge_tensor *x = call->in[0];
    ge_tensor *y = call->out[0];
    ge_window window;
    GE_TRY(resolve_blocks(call, &window));
    if (window.rank < 0) {
        return GE_OK;
    }
    int64_t taps = ops_count_sizes(window.rank, window.kernel);
    int64_t rows = ge_dimension(x, 1);
    int64_t channels = rows < 0 || taps < 1 ? GE_UNKNOWN : rows / taps;
    ge_set_shape(y, GE_COUNTED(ge_dimension(x, 0), channels));
    y->rank += window.rank;
    memcpy(y->shape + 2, window.input, window.rank * sizeof *y->shape);
    return ops_check_shape(call, x, "input",
                           GE_COUNTED(GE_UNKNOWN, ge_multiply_dimensions(channels, taps),
                                      ops_count_sizes(window.rank, window.output)));
}

static ge_status prepare_col2im(ge_call *call, ge_setup *setup) {
    ge_window window;
    GE_TRY(resolve_blocks(call, &window));
    if (call->in[0]->type != GE_FLOAT32) {
        setup->task_scratch_bytes = ops_double_bytes(ops_count_sizes(window.rank, window.input));
    }
    return ge_call_keep(call, &window, sizeof window);
}

/* One tap of all the blocks that lie inside the image with it. */
typedef struct tap_blocks {
    int64_t counts[GE_WINDOW_MAX_RANK];
    int64_t source_steps[GE_WINDOW_MAX_RANK], target_steps[GE_WINDOW_MAX_RANK];
    int64_t work; /* for ge_poll */
    void *sums;   /* float32 for that type, as in other runtimes, and else doubles */
} tap_blocks;

static inline void add_floats(const float *from, int64_t count, int64_t step, float *to) {
    int64_t i = 0;
    _Pragma("GCC unroll 2") for (int64_t whole = step == 1 ? count - count % LANES : 0; i < whole;
                                 i += LANES) {
        INDEPENDENT_ITERATIONS for (int k = 0; k < LANES; k++) {
            (to + i)[k] += (from + i)[k];
        }
    }
    for (; i < count; i++) {
        to[i * step] += from[i];
    }
}

static void add_blocks(const ge_call *call, tap_blocks *blocks, int32_t axis, int64_t source,
                       int64_t target) {
    const ge_tensor *x = call->in[0];
    int64_t count = blocks->counts[axis], step = blocks->target_steps[axis];
    int32_t rank = ((const ge_window *)call->prepared)->rank;
    bool is_last = axis + 1 == rank;
    bool has_short_rows =
        axis + 2 == rank && x->type == GE_FLOAT32 && blocks->counts[axis + 1] <= GE_POLL_INTERVAL;
    int64_t chunk = is_last && x->type == GE_FLOAT32 ? ge_min(count, GE_POLL_INTERVAL) : 1;
    int64_t work = has_short_rows ? blocks->counts[axis + 1] : chunk;
    for (int64_t i = 0; i < count && !ge_poll(call, &blocks->work, work); i += chunk) {
        if (has_short_rows) {
            add_floats((const float *)x->data + source + i * blocks->source_steps[axis], work,
                       blocks->target_steps[axis + 1], (float *)blocks->sums + target + i * step);
        } else if (!is_last) {
            add_blocks(call, blocks, axis + 1, source + i * blocks->source_steps[axis],
                       target + i * step);
        } else if (x->type == GE_FLOAT32) {
            add_floats((const float *)x->data + source + i, ge_min(chunk, count - i), step,
                       (float *)blocks->sums + target + i * step);
        } else {
            ((double *)blocks->sums)[target + i * step] += ops_load(x, source + i);
        }
    }
}

static void add_tap(const ge_call *call, tap_blocks *blocks, int64_t number, int64_t source) {
    const ge_window *window = call->prepared;
    int64_t tap[GE_WINDOW_MAX_RANK], target = 0, source_step = 1, target_step = 1;
    ops_unravel(number, window->rank, window->kernel, tap);
    for (int32_t axis = window->rank - 1; axis >= 0; axis--) {
        int64_t stride = window->stride[axis];
        int64_t shift = tap[axis] * window->dilation[axis] - window->before[axis];
        int64_t first = ge_ceil_div(ge_max(-shift, 0), stride);
        int64_t end = ge_ceil_div(ge_max(window->input[axis] - shift, 0), stride);
        blocks->counts[axis] = ge_min(end, window->output[axis]) - first;
        if (blocks->counts[axis] <= 0) {
            return;
        }
        blocks->source_steps[axis] = source_step;
        blocks->target_steps[axis] = blocks->counts[axis] > 1 ? target_step * stride : 0;
        source += first * source_step;
        target += (first * stride + shift) * target_step;
        source_step *= window->output[axis];
        target_step *= window->input[axis];
    }
    add_blocks(call, blocks, 0, source, target);
}

static void sum_plane(void *context, int64_t plane, void *scratch) {
    const ge_call *call = context;
    const ge_window *window = call->prepared;
    const ge_tensor *y = call->out[0];
    int64_t taps = ops_count_sizes(window->rank, window->kernel);
    int64_t size = ops_count_sizes(window->rank, window->input);
    bool is_float = y->type == GE_FLOAT32;
    tap_blocks blocks = {.sums = is_float ? ops_at(y, plane * size) : scratch};
    ops_clear(call, blocks.sums, size * (int64_t)(is_float ? sizeof(float) : sizeof(double)));
    for (int64_t tap = 0; tap < taps && !ge_poll(call, &blocks.work, 8); tap++) {
        add_tap(call, &blocks, tap, (plane * taps + tap) * call->in[0]->shape[2]);
    }
    ops_store_n(call, y, plane * size, 1, is_float ? 0 : size, scratch);
}

static ge_status run_col2im(ge_call *call) {
    ge_parallel_for(call, ge_count_axes(call->out[0], 0, 2), sum_plane, call);
    return GE_OK;
}

static const ge_op ops[] = {
    OP("MaxUnpool", 9, "X:T I:int64 output_shape?!:int64", "output:T", "T:float|bfloat16",
       "kernel_shape:ints pads?:ints strides?:ints",
       "Puts each maximum back where MaxPool found it, among zeros.", .infer = infer_unpool,
       .kernel.run = run_unpool),
    OP("Col2Im", 18, "input:T image_shape!:int64 block_shape!:int64", "output:T",
       "T:number|bfloat16", "dilations?:ints pads?:ints strides?:ints",
       "Sums columns, each of which holds a window's elements, into an image.",
       .infer = infer_col2im, .kernel = {.run = run_col2im, .prepare = prepare_col2im}),
};

const ops_family ops_unpool_family = {OPS(ops)};
