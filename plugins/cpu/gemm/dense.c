/* cpu.Dense: GEMMs by weights that are packed once. gemm.h describes its operands. */
#include "gemm.h"
#include "graph/activation.h"
#include "weights.h"

/* A layer that is known to have so many rows does not wait for its weights. */
enum { MANY_ROWS = 16 };

typedef struct layer {
    cpu_activation activation;
    cpu_weights weights[DENSE_MAX_GEMMS];
    const float *biases[DENSE_MAX_GEMMS];
} layer;

static cpu_rhs weights_of(const ge_call *call, int gemm) {
    return cpu_rhs_of_matrix(call->in[dense_weights(gemm)], ge_node_int(call->node, "transposed"));
}

static ge_status infer(ge_call *call) {
    const ge_tensor *x = call->in[DENSE_X], *residual = call->in[DENSE_RESIDUAL];
    for (int i = 0; i < call->out_count; i++) {
        cpu_rhs weights = weights_of(call, i);
        GE_TRY(cpu_check_depth(call, x->rank > 0 ? x->shape[x->rank - 1] : 0, weights.depth));
        *call->out[i] = *x;
        call->out[i]->shape[x->rank - 1] = weights.columns;
    }
    if (residual) {
        int64_t count = ge_tensor_count(call->out[0]), added = ge_tensor_count(residual);
        if (count >= 0 && added >= 0 && count != added) {
            return ge_call_fail(call, "%lld elements cannot be added to %lld", (long long)added,
                                (long long)count);
        }
        *call->out[0] = *residual;
    }
    return GE_OK;
}

static bool follows_relu(const ge_node *node) {
    const ge_node *producer = ge_value_producer(ge_node_input(node, DENSE_X));
    cpu_activation activation = cpu_node_activation(producer);
    return ge_node_is(producer, "cpu.Dense") && activation.kind == CPU_CLAMP &&
           activation.alpha == 0;
}

static ge_status create(ge_call *call) {
    layer *self = ge_call_allocate(call, sizeof *self);
    if (!self) {
        return GE_NO_MEMORY;
    }
    self->activation = cpu_node_activation(call->node);
    const ge_tensor *x = call->in[DENSE_X];
    cpu_weights_use use = follows_relu(call->node)                       ? CPU_FOR_ZEROS
                          : ge_count_axes(x, 0, x->rank - 1) < MANY_ROWS ? CPU_FOR_FEW_ROWS
                                                                         : CPU_FOR_ANY_ROWS;
    for (int i = 0; i < call->out_count; i++) {
        const ge_value *bias = ge_node_input(call->node, dense_weights(i) + 1);
        if (bias) {
            size_t bytes = ge_tensor_bytes(ge_value_tensor(bias));
            const float *floats = ge_value_data(bias);
            float *copy = ge_call_allocate(call, bytes);
            if (!copy || !floats) {
                return GE_NO_MEMORY;
            }
            self->biases[i] = memcpy(copy, floats, bytes);
            ge_call_release_input(call, dense_weights(i) + 1);
        }
        cpu_rhs source = weights_of(call, i);
        GE_TRY(cpu_weights_pack(call, cpu_kernels_of(call), dense_weights(i), &source, use,
                                &self->weights[i]));
        ge_call_release_input(call, dense_weights(i));
    }
    call->state = self;
    return GE_OK;
}

/* One grid covers all the GEMMs side by side, each starting on a whole panel. */
static ge_status prepare(ge_call *call, ge_setup *setup) {
    const cpu_weights *weights = ((const layer *)call->state)->weights;
    const ge_tensor *x = call->in[DENSE_X];
    int64_t rows = ge_count_axes(x, 0, x->rank - 1), columns = 0;
    for (int i = 0; i < call->out_count; i++) {
        columns += ge_round_up(weights[i].columns, weights->gemm->nr);
        setup->flops += 2.0 * (double)ge_tensor_count(call->out[i]) * (double)weights->depth;
        setup->task_scratch_bytes =
            (size_t)ge_max((int64_t)setup->task_scratch_bytes,
                           (int64_t)cpu_weights_scratch_bytes(&weights[i], rows));
    }
    setup->cost_ns = cpu_gemm_cost(weights->gemm, rows, columns, weights->depth);
    setup->variant = weights->rounded ? "bfloat16" : weights->format ? "16-bit weights" : NULL;
    cpu_grid grid =
        cpu_grid_of(call, weights->gemm, rows, columns, cpu_short_task_count(call, setup->cost_ns));
    return ge_call_keep(call, &grid, sizeof grid);
}

static void run_tile(void *context, int64_t index, void *scratch) {
    const ge_call *call = context;
    const layer *self = call->state;
    const float *residual = cpu_optional_data(call->in[DENSE_RESIDUAL]);
    cpu_gemm_tile whole = cpu_grid_tile(call->prepared, index);
    for (int i = 0; i < call->out_count; i++) {
        const cpu_weights *weights = &self->weights[i];
        cpu_gemm_args args = {call->in[DENSE_X]->data,
                              call->out[i]->data,
                              weights->columns,
                              {self->biases[i], residual, weights->columns, self->activation}};
        cpu_gemm_tile tile = cpu_take_columns(&whole, weights->columns, weights->gemm->nr);
        if (tile.columns > 0) {
            cpu_weights_multiply(weights, &args, tile, scratch);
        }
    }
}

static ge_status run(ge_call *call) {
    ge_parallel_for(call, ((const cpu_grid *)call->prepared)->tiles, run_tile, call);
    return GE_OK;
}

const ge_op cpu_dense_op = {
    .flags = GE_READS_UNALIGNED | GE_READS_HALVES,
    .inputs = "X:T W:T B?:T residual?:T W2?:T B2?:T W3?:T B3?:T",
    .outputs = "Y:T Y2?:T Y3?:T",
    .types = "T:float32",
    .attributes = "transposed:int=0 " CPU_ACTIVATION_SCHEMA,
    .summary = "Products by constant matrices, with bias, residual and activation.",
    .infer = infer,
    .kernel = {.create = create, .prepare = prepare, .run = run},
};
