/* The tuned kernel of tree ensembles: cuts the rows into blocks, and walks the packed forest. */
#include "trees/packed.h"

#include <gengine/kit/parallel.h>
#include <math.h>
#include <stdlib.h>

/* A block's keys and totals leave room in the second cache for a deep tree. */
enum { LANES = 8, BLOCK_BYTES = 128 << 10, MOST_BLOCK_ROWS = 2048 };

/* A task's scratch holds totals, keys, and one row of scores. */
typedef struct block_plan {
    int64_t blocks;
    size_t keys_offset, scores_offset;
} block_plan;

#define INLINE static inline __attribute__((always_inline))

#define real float
#define word uint32_t
#define NAME(name) name##_float
#include "trees/walk.h"

#define real double
#define word uint64_t
#define NAME(name) name##_double
#include "trees/walk.h"

static ge_status create(ge_call *call) {
    packed_forest *self = ge_call_allocate(call, sizeof *self);
    void *block = self ? calloc(1, forest_bytes(call->node)) : NULL;
    forest plain;
    ge_status status = forest_read(call, block, &plain);
    if (status == GE_OK) {
        status = packed_forest_create(call, &plain, self);
    }
    free(block);
    call->state = self;
    return status;
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    const packed_forest *self = call->state;
    GE_TRY(forest_check_input(call, &self->ending));
    int64_t size = (int64_t)ge_type_size(call->in[0]->type), rows = ml_row_count(call->in[0]);
    int64_t keys = self->is_sparse ? 0 : self->column_count + PACKED_VECTOR;
    int64_t fitting = BLOCK_BYTES / (size * (keys + self->stride));
    setup->cost_ns = (double)rows * (0.6 * (double)(self->steps + keys) + 5.0 * self->stride);
    int64_t threads = setup->cost_ns > 1e4 ? call->threads : 1;
    block_plan plan = {
        .blocks = ge_round_up(ge_ceil_div(rows + !rows, ge_clamp(fitting, LANES, MOST_BLOCK_ROWS)),
                              threads)};
    int64_t block_rows = ge_split(rows, LANES, plan.blocks, 0).end;
    plan.keys_offset = ge_round_up(block_rows * self->stride * size, 64);
    plan.scores_offset = plan.keys_offset + ge_round_up(block_rows * keys * size, 64);
    setup->task_scratch_bytes = plan.scores_offset + self->ending.targets * sizeof(double);
    return ge_call_keep(call, &plan, sizeof plan);
}

static ge_status run(ge_call *call) {
    const packed_forest *self = call->state;
    const block_plan *plan = call->prepared;
    ge_parallel_ranges(call, ml_row_count(call->in[0]), LANES, plan->blocks,
                       self->ending.is_double ? run_block_double : run_block_float, plan);
    return GE_OK;
}

ge_status ml_register_packed_trees(ge_registry *registry) {
    const char *ops[] = {"ai.onnx.ml.TreeEnsemble", "ai.onnx.ml.TreeEnsembleClassifier",
                         "ai.onnx.ml.TreeEnsembleRegressor"};
    for (size_t i = 0; i < GE_COUNT_OF(ops); i++) {
        ge_kernel kernel = {.name = "packed_trees",
                            .op = ops[i],
                            .priority = 100,
                            .phases = {.run = run, .prepare = prepare, .create = create}};
        GE_TRY(ge_register_kernels(registry, &kernel, 1));
    }
    return GE_OK;
}
