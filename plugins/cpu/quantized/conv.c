/* cpu.IntegerConv and cpu.IntegerMatMul: GEMMs of channels-last bytes with constant weights.
 * With scales they give bytes in the format `y`, and without them the sums. With `floats` they give
 * activation((sums + bias) * scales + shifts + residual), and those operands need not be constant.
 */
#include "conv.h"

static bool is_matmul(const ge_call *call) {
    return ge_node_is(call->node, "cpu.IntegerMatMul");
}

static cpu_filter_shape filter_shape(const ge_call *call) {
    const ge_tensor *w = call->in[CPU_IN_W];
    cpu_filter_shape shape = {.groups = 1, .height = 1, .width = 1, .has_adjacent_taps = true};
    if (is_matmul(call)) {
        bool is_transposed = ge_node_int(call->node, "transB");
        shape.filters = w->shape[!is_transposed];
        shape.channels = w->shape[is_transposed];
        shape.filter_stride = is_transposed ? shape.channels : 1;
        shape.channel_stride = is_transposed ? 1 : shape.filters;
        return shape;
    }
    ge_window window;
    ge_window_read(&window, call->node, w->rank - 2, NULL, w->shape + 2);
    shape.groups = ge_node_int(call->node, "group");
    shape.filters = w->shape[0] / shape.groups;
    shape.channels = w->shape[1];
    shape.height = w->shape[2];
    shape.width = w->rank == 4 ? w->shape[3] : 1;
    shape.channel_stride = shape.height * shape.width;
    shape.filter_stride = shape.channels * shape.channel_stride;
    shape.has_adjacent_taps = window.dilation[1] <= 1;
    shape.is_dense =
        window.stride[0] * window.stride[1] == 1 && window.dilation[0] * window.dilation[1] == 1;
    return shape;
}

static ge_status resolve_window(const ge_call *call, ge_window *window) {
    const ge_tensor *x = call->in[CPU_IN_X];
    const char *fault = ge_window_resolve(window, call->node, x->rank - 2, x->shape + 1,
                                          call->in[CPU_IN_W]->shape + 2);
    return fault ? ge_call_fail(call, "%s", fault) : GE_OK;
}

static ge_status infer(ge_call *call) {
    const ge_tensor *x = call->in[CPU_IN_X], *zero = call->in[CPU_IN_X_ZERO];
    ge_tensor *y = call->out[0];
    cpu_filter_shape shape = filter_shape(call);
    int64_t channels = ge_dimension(x, x->rank - 1);
    y->type = ge_node_int(call->node, "floats") ? GE_FLOAT32
              : call->in[CPU_IN_SCALES]         ? cpu_format_type(cpu_node_format(call->node, "y"))
                                                : GE_INT32;
    if (x->rank < 0) {
        return GE_OK;
    }
    if (x->rank == 0 || (channels >= 0 && channels != shape.groups * shape.channels)) {
        return ge_call_fail(call, "the weights take %lld channels, but the input has %lld",
                            (long long)(shape.groups * shape.channels), (long long)channels);
    }
    if (zero && ge_tensor_count(zero) >= 0 && ge_tensor_count(zero) != 1) {
        return ge_call_fail(call, "the input's zero point must have one element");
    }
    ge_copy_shape(y, x);
    y->shape[y->rank - 1] = shape.groups * shape.filters;
    if (!is_matmul(call)) {
        ge_window window;
        GE_TRY(resolve_window(call, &window));
        memcpy(y->shape + 1, window.output, window.rank * sizeof *y->shape);
    }
    return GE_OK;
}

static ge_status create(ge_call *call) {
    cpu_filter_shape shape = filter_shape(call);
    shape.is_one_row = cpu_is_one_row(&shape, call->out[0]);
    cpu_qweights *weights = ge_call_allocate(call, sizeof *weights);
    if (!weights) {
        return GE_NO_MEMORY;
    }
    const ge_tensor *in[CPU_IN_COUNT] = {0};
    for (int i = 0; i < (call->out[0]->type == GE_FLOAT32 ? CPU_IN_BIAS : CPU_IN_COUNT); i++) {
        in[i] = call->in[i];
    }
    GE_TRY(cpu_qweights_pack(call, cpu_kernels_of(call), in, &shape, weights));
    ge_call_release_input(call, CPU_IN_W);
    call->state = weights;
    return GE_OK;
}

static bool is_pointwise(const ge_window *window) {
    bool pointwise = true;
    for (int32_t axis = 0; axis < window->rank; axis++) {
        pointwise &= window->kernel[axis] == 1 && window->stride[axis] == 1 &&
                     window->before[axis] == 0 && window->after[axis] == 0;
    }
    return pointwise;
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    const cpu_qweights *weights = call->state;
    const cpu_filter_shape *shape = &weights->shape;
    int64_t count = ge_tensor_count(call->out[0]), images = call->out[0]->shape[0];
    ge_window window = {0};
    if (count == 0) {
        return GE_OK;
    }
    GE_TRY(is_matmul(call) ? GE_OK : resolve_window(call, &window));
    if (is_pointwise(&window)) { /* all pixels form one column */
        window = (ge_window){0};
        ge_window_append_axis(&window, count / (shape->groups * shape->filters));
        images = 1;
    }
    if (window.rank == 1) {
        ge_window_append_axis(&window, 1);
    }
    if (call->in[CPU_IN_RESIDUAL] && ge_tensor_count(call->in[CPU_IN_RESIDUAL]) != count) {
        return ge_call_fail(call, "the terms of a sum differ in size");
    }
    setup->flops = 2.0 * (double)count * (double)(shape->channels * shape->height * shape->width);
    return cpu_qconv_prepare(call, setup, weights, images, &window);
}

#define INTEGER_GEMM_OP(own_attributes)                                                            \
    {                                                                                              \
        .flags = GE_OP_INFERS_UNRANKED | GE_READS_UNALIGNED,                                       \
        .inputs = "x:A x_zero?:A w:B w_zero?:B bias?:int32 scales?:float32 shifts?:float32 "       \
                  "residual?:float32",                                                             \
        .outputs = "y:int8|uint8|int32|float32", .types = "A:int8|uint8 B:int8|uint8",             \
        .attributes = own_attributes " y:int floats:int=0 " CPU_ACTIVATION_SCHEMA, .infer = infer, \
        .kernel = {.create = create, .prepare = prepare, .run = cpu_qconv_run},                    \
    }

const ge_op cpu_qmatmul_op = INTEGER_GEMM_OP("transB:int=0");
const ge_op cpu_qconv_op = INTEGER_GEMM_OP(CPU_INTEGER_WINDOW "group:int=1");
