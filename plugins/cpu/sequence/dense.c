/* cpu.Dense, which dense.h describes: products by weights that are packed once. */
#include "dense.h"
#include "activation.h"
#include "parts.h"
#include "product.h"

typedef struct layer {
    cpu_isa isa;
    cpu_activation activation;
    cpu_factor weights[DENSE_MOST_PRODUCTS];
    const float *biases[DENSE_MOST_PRODUCTS];
} layer;

/* The patches of all products are the tasks of one loop. */
typedef struct plan {
    cpu_grid grids[DENSE_MOST_PRODUCTS];
    int64_t patches;
} plan;

static cpu_factor weights_of(const ge_call *call, int product) {
    const ge_tensor *weights = call->in[dense_weights(product)];
    const int64_t *order = ge_node_int(call->node, "transposed") ? (const int64_t[]){1, 0} : NULL;
    cpu_view view = cpu_view_of(weights, order, 2);
    cpu_factor factor = cpu_factor_of(&view);
    factor.data = weights->data;
    return factor;
}

static ge_status infer(ge_call *call) {
    const ge_tensor *x = call->in[DENSE_X], *residual = call->in[DENSE_RESIDUAL];
    for (int i = 0; i < call->out_count; i++) {
        cpu_factor weights = weights_of(call, i);
        TRY(cpu_check_depth(call, x->rank > 0 ? x->shape[x->rank - 1] : 0, weights.depth));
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

static ge_status create(ge_call *call) {
    layer *self = ge_call_allocate(call, sizeof *self);
    if (!self) {
        return GE_NO_MEMORY;
    }
    self->isa = cpu_call_isa(call);
    self->activation = cpu_node_activation(call->node);
    for (int i = 0; i < call->out_count; i++) {
        const ge_tensor *bias = call->in[dense_weights(i) + 1];
        if (bias) {
            float *copy = ge_call_allocate(call, ge_tensor_bytes(bias));
            if (!copy) {
                return GE_NO_MEMORY;
            }
            self->biases[i] = memcpy(copy, bias->data, ge_tensor_bytes(bias));
            ge_call_release_input(call, dense_weights(i) + 1);
        }
        self->weights[i] = weights_of(call, i);
        TRY(cpu_factor_pack_constant(call, self->isa, &self->weights[i]));
        ge_call_release_input(call, dense_weights(i));
    }
    call->state = self;
    return GE_OK;
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    const layer *self = call->state;
    const cpu_gemm_kernels *gemm = CPU_PICK_TABLE(cpu_gemm, self->isa);
    const ge_tensor *x = call->in[DENSE_X];
    int64_t rows = cpu_count_axes(x, 0, x->rank - 1), depth = self->weights[0].depth, columns = 0;
    for (int i = 0; i < call->out_count; i++) {
        columns += self->weights[i].columns;
    }
    setup->flops = 2.0 * (double)rows * (double)columns * (double)depth;
    setup->cost_ns = cpu_product_cost(gemm, rows, columns, depth);
    double tasks = (double)cpu_tasks_for(call, setup->cost_ns);
    plan p = {0};
    for (int i = 0; i < call->out_count; i++) {
        int64_t own = self->weights[i].columns;
        int64_t share = (int64_t)(0.99 + tasks * (double)own / (double)columns);
        p.grids[i] = cpu_grid_of(gemm, rows, own, cpu_max(share, 1));
        p.patches += p.grids[i].patches;
    }
    return cpu_keep_plan(call, &p, sizeof p);
}

static void run_patch(void *context, int64_t index, void *scratch) {
    (void)scratch;
    const ge_call *call = context;
    const layer *self = call->state;
    const plan *p = call->prepared;
    int product = 0;
    while (index >= p->grids[product].patches) {
        index -= p->grids[product++].patches;
    }
    const cpu_factor *weights = &self->weights[product];
    const ge_tensor *residual = call->in[DENSE_RESIDUAL];
    cpu_gemm whole = {.depth = weights->depth,
                      .a = call->in[DENSE_X]->data,
                      .a_stride = weights->depth,
                      .b = weights->packed,
                      .c = call->out[product]->data,
                      .c_stride = weights->columns,
                      .epilogue = {self->biases[product], residual ? residual->data : NULL,
                                   weights->columns, self->activation},
                      .streams = true};
    cpu_multiply_patch(CPU_PICK_TABLE(cpu_gemm, self->isa), &whole,
                       cpu_grid_patch(&p->grids[product], index));
}

static ge_status run(ge_call *call) {
    ge_parallel_for(call, ((const plan *)call->prepared)->patches, run_patch, call);
    return GE_OK;
}

ge_status cpu_register_dense(ge_registry *registry, const cpu_isa *isa) {
    ge_op op = {.name = "cpu.Dense",
                .flags = GE_READS_UNALIGNED,
                .inputs = "X:T W:T B?:T residual?:T W2?:T B2?:T W3?:T B3?:T",
                .outputs = "Y:T Y2?:T Y3?:T",
                .attributes = "transposed:int=0 " CPU_ACTIVATION_SCHEMA,
                .summary = "Products by constant matrices, with bias, residual and activation.",
                .infer = infer,
                .kernel = {.run = run, .prepare = prepare, .create = create}};
    return cpu_offer_op(registry, op, isa);
}
