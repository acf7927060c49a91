/* MatMulNBits: a product with weights of few bits, which have a scale for each block. */
#include "packed.h"

enum { IN_A, IN_B, IN_SCALES, IN_ZERO_POINTS, IN_GROUPS, IN_BIAS };

/* B holds the weights of one column after another, each padded to whole blocks. */
typedef struct layout {
    int64_t depth, columns, bits, block_size, blocks;
} layout;

static ge_status read_layout(const ge_call *call, layout *plan) {
    GE_TRY(ge_read_count(call, "K", 1, &plan->depth));
    GE_TRY(ge_read_count(call, "N", 1, &plan->columns));
    GE_TRY(ms_read_blocks(call, &plan->bits, &plan->block_size));
    plan->blocks = ge_ceil_div(plan->depth, plan->block_size);
    return GE_OK;
}

static int64_t zero_points_per_column(const layout *plan, const ge_tensor *zeros) {
    return zeros && zeros->type == GE_UINT8 ? ms_packed_bytes(plan->blocks, plan->bits)
                                            : plan->blocks;
}

static ge_status infer(ge_call *call) {
    const ge_tensor *const *in = call->in;
    layout plan;
    GE_TRY(read_layout(call, &plan));
    int64_t padded = plan.blocks * plan.block_size, last = ge_max(in[IN_A]->rank, 1) - 1;
    GE_TRY(ge_check_count(call, in[IN_B], "B", plan.columns * ms_packed_bytes(padded, plan.bits)));
    GE_TRY(ge_check_count(call, in[IN_SCALES], "scales", plan.columns * plan.blocks));
    GE_TRY(ge_check_count(call, in[IN_ZERO_POINTS], "zero_points",
                          plan.columns * zero_points_per_column(&plan, in[IN_ZERO_POINTS])));
    if (ge_dimension(in[IN_GROUPS], 0) != padded || in[IN_GROUPS]->rank != 1) {
        GE_TRY(ge_check_shape(call, in[IN_GROUPS], "g_idx", GE_COUNTED(plan.depth)));
    }
    GE_TRY(ge_check_shape(call, in[IN_BIAS], "bias", GE_COUNTED(plan.columns)));
    if (in[IN_ZERO_POINTS] && in[IN_ZERO_POINTS]->type != GE_UINT8 &&
        in[IN_ZERO_POINTS]->type != in[IN_A]->type) {
        return ge_call_fail(call, "zero_points must be uint8, or have the type of A");
    }
    ge_tensor wanted = *in[IN_A];
    wanted.shape[last] = plan.depth;
    GE_TRY(ge_check_shape(call, in[IN_A], "A", (int32_t)last + 1, wanted.shape));
    wanted.shape[last] = plan.columns;
    ge_copy_shape(call->out[0], &wanted);
    return GE_OK;
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    layout plan;
    GE_TRY(read_layout(call, &plan));
    setup->task_scratch_bytes = (size_t)plan.depth * sizeof(double);
    setup->flops = 2.0 * (double)plan.depth * (double)ge_tensor_count(call->out[0]);
    setup->cost_ns = setup->flops / 2 + 3.0 * (double)plan.depth * (double)plan.columns;
    return ge_call_keep(call, &plan, sizeof plan);
}

static double zero_point(const ge_call *call, int64_t column, int64_t block) {
    const layout *plan = call->prepared;
    const ge_tensor *zeros = call->in[IN_ZERO_POINTS];
    int64_t first = column * zero_points_per_column(plan, zeros);
    if (!zeros) {
        return 1 << (plan->bits - 1);
    }
    if (zeros->type == GE_UINT8) {
        return ms_unpack((const uint8_t *)zeros->data + first, block, plan->bits);
    }
    return ((const float *)zeros->data)[first + block];
}

static void multiply_column(void *context, int64_t column, void *scratch) {
    const ge_call *call = context;
    const layout *plan = call->prepared;
    const float *a = call->in[IN_A]->data, *scales = call->in[IN_SCALES]->data;
    const float *bias = call->in[IN_BIAS] ? call->in[IN_BIAS]->data : NULL;
    const int32_t *groups = call->in[IN_GROUPS] ? call->in[IN_GROUPS]->data : NULL;
    int64_t first = column * plan->blocks, rows = ge_tensor_count(call->out[0]) / plan->columns;
    double *weights = scratch;
    GE_FOR_ELEMENTS(call, k, plan->depth) {
        int64_t block = groups ? groups[k] : k / plan->block_size;
        int stored = ms_unpack(call->in[IN_B]->data, first * plan->block_size + k, plan->bits);
        weights[k] = (stored - zero_point(call, column, block)) * scales[first + block];
    }
    GE_FOR_ROWS(call, row, rows, plan->depth) {
        double sum = bias ? bias[column] : 0;
        GE_FOR_ELEMENTS(call, k, plan->depth) {
            sum += a[row * plan->depth + k] * weights[k];
        }
        ((float *)call->out[0]->data)[row * plan->columns + column] = (float)sum;
    }
}

static ge_status run(ge_call *call) {
    const layout *plan = call->prepared;
    GE_TRY(ge_check_range(call, call->in[IN_GROUPS], "g_idx", 0, plan->blocks - 1));
    ge_parallel_for(call, plan->columns, multiply_column, call);
    return GE_OK;
}

static const ge_op ops[] = {
    MS_OP("MatMulNBits",
          "A:T B:uint8 scales:T zero_points?:uint8|float32|float16|bfloat16 g_idx?:int32 bias?:T",
          "Y:T", MS_FLOATS,
          "K:int N:int bits:int=4 block_size:int accuracy_level:int=0 weight_prepacked:int==0",
          "A times weights of 2, 4 or 8 bits, with a scale and a zero point for each block.",
          .flags = GE_OP_INFERS_UNRANKED, .infer = infer, .expand = ms_expand_halves,
          .kernel = {.prepare = prepare, .run = run}),
};

const ms_family ms_matmul_nbits_family = {ops, GE_COUNT_OF(ops)};
