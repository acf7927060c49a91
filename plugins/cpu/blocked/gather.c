/* Runs cpu.BlockedGather, which reads embeddings from the packed weights of the layer tied to them.
 */
#include "blocked.h"
#include "loops/tasks.h"

typedef struct table {
    const cpu_kernels *kernels;
    cpu_blocked_weights weights;
    int64_t rows;
} table;

static ge_status infer(ge_call *call) {
    ge_tensor *y = call->out[0];
    const ge_tensor *indices = call->in[BLOCKED_X];
    GE_TRY(ge_set_rank(call, y, indices->rank + 1));
    memcpy(y->shape, indices->shape, (size_t)indices->rank * sizeof *y->shape);
    y->shape[y->rank - 1] = ge_node_int(call->node, "K");
    return GE_OK;
}

static ge_status create(ge_call *call) {
    table *self = ge_call_allocate(call, sizeof *self);
    if (!self) {
        return GE_NO_MEMORY;
    }
    *self = (table){cpu_kernels_of(call), .rows = cpu_blocked_columns(call->node, 0)};
    GE_TRY(cpu_blocked_pack(call, 0, &self->weights));
    call->state = self;
    return GE_OK;
}

static double row_cost(const table *self) {
    return 20 + 4 * (double)self->weights.depth;
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    const table *self = call->state;
    setup->cost_ns = row_cost(self) * (double)ge_tensor_count(call->in[BLOCKED_X]);
    setup->task_scratch_bytes =
        cpu_float_bytes((double)(self->weights.block_size * self->kernels->gemm->nr));
    return GE_OK;
}

static void read_row(const table *self, int64_t row, float *scratch, float *result) {
    const cpu_blocked_weights *weights = &self->weights;
    const int64_t width = self->kernels->gemm->nr;
    const uint8_t *block = weights->panels + row / width * weights->blocks * weights->block_bytes;
    for (int64_t first = 0; first < weights->depth; first += weights->block_size) {
        self->kernels->blocked->widen(weights, block, 1, width, scratch);
        for (int64_t k = 0; k < ge_min(weights->block_size, weights->depth - first); k++) {
            *result++ = scratch[k * width + row % width];
        }
        block += weights->block_bytes;
    }
}

static void look_up(const ge_call *call, const void *context, int64_t first, int64_t end,
                    void *scratch) {
    const table *self = context;
    for (int64_t i = first; i < end; i++) {
        int64_t row = cpu_row_index(call->in[BLOCKED_X], i, self->rows);
        float *result = (float *)call->out[0]->data + i * self->weights.depth;
        if (row >= 0 && row < self->rows) {
            read_row(self, row, scratch, result);
        } else {
            memset(result, 0, (size_t)self->weights.depth * sizeof *result);
        }
    }
}

static ge_status run(ge_call *call) {
    ge_parallel_items(call, ge_tensor_count(call->in[BLOCKED_X]), row_cost(call->state), true,
                      look_up, call->state);
    return GE_OK;
}

const ge_op cpu_blocked_gather_op = {
    .flags = GE_READS_UNALIGNED,
    .inputs = "indices:int32|int64 w:uint8 scales:T zeros?:T",
    .outputs = "y:T",
    .types = "T:float32",
    .attributes = BLOCKED_WEIGHTS_SCHEMA "rounds:int",
    .infer = infer,
    .kernel = {.create = create, .prepare = prepare, .run = run},
};
