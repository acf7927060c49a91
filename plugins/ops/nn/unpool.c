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
    setup->task_scratch_bytes = ops_double_bytes(ops_count_sizes(window.rank, window.input));
    return ge_call_keep(call, &window, sizeof window);
}

static void sum_plane(void *context, int64_t plane, void *scratch) {
    const ge_call *call = context;
    const ge_window *window = call->prepared;
    int64_t blocks = call->in[0]->shape[2];
    int64_t count = ops_count_sizes(window->rank, window->kernel) * blocks;
    int64_t size = ops_count_sizes(window->rank, window->input);
    double *sums = scratch;
    ops_clear(call, sums, (int64_t)ops_double_bytes(size));
    GE_FOR_ROWS(call, i, count, 8) {
        int64_t tap[GE_WINDOW_MAX_RANK];
        int64_t block[GE_WINDOW_MAX_RANK];
        ops_unravel(i / blocks, window->rank, window->kernel, tap);
        ops_unravel(i % blocks, window->rank, window->output, block);
        int64_t position = ops_tap_position(window, false, block, tap);
        if (position >= 0) {
            sums[position] += ops_load(call->in[0], plane * count + i);
        }
    }
    ops_store_n(call, call->out[0], plane * size, 1, size, sums);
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
