/* Walks over several strided arrays at once, run by run. */
#include "iterator.h"

#include <gengine/kit/parallel.h>

void ops_walk_start(ops_walk *walk, const ge_tensor *tensor) {
    *walk = (ops_walk){.rank = tensor->rank};
    memcpy(walk->shape, tensor->shape, sizeof walk->shape);
    ge_broadcast_strides(tensor, tensor->rank, walk->strides[0]);
}

void ops_walk_collapse(ops_walk *walk) {
    int32_t rank = 0;
    for (int32_t i = 0; i < walk->rank; i++) {
        int64_t size = walk->shape[i];
        if (size == 1) {
            continue;
        }
        bool merges = rank > 0;
        for (int k = 0; merges && k < OPS_WALK_OPERANDS; k++) {
            merges = walk->strides[k][rank - 1] == walk->strides[k][i] * size;
        }
        if (merges) {
            walk->shape[rank - 1] *= size;
        } else {
            walk->shape[rank++] = size;
        }
        for (int k = 0; k < OPS_WALK_OPERANDS; k++) {
            walk->strides[k][rank - 1] = walk->strides[k][i];
        }
    }
    walk->rank = rank;
}

/* Steps through the dimensions before the last. */
static inline void next_row(const ops_walk *walk, int64_t *index, int64_t *start) {
    for (int32_t i = walk->rank - 2; i >= 0; i--) {
        bool wraps = ++index[i] == walk->shape[i];
        int64_t moves = wraps ? 1 - index[i] : 1;
        for (int k = 0; k < OPS_WALK_OPERANDS; k++) {
            start[k] += moves * walk->strides[k][i];
        }
        if (!wraps) {
            return;
        }
        index[i] = 0;
    }
}

ge_status ops_walk_range(const ge_call *call, const ops_walk *walk, int64_t first, int64_t last,
                         ops_visitor visit, const void *context) {
    ops_run run = {.count = 1};
    if (walk->rank == 0) {
        return visit(call, &run, context);
    }
    int32_t inner = walk->rank - 1;
    int64_t index[GE_MAX_RANK] = {0};
    int64_t row[OPS_WALK_OPERANDS] = {0};
    for (int64_t i = inner, rest = first; i >= 0 && rest > 0; rest /= walk->shape[i--]) {
        index[i] = rest % walk->shape[i];
        for (int k = 0; i < inner && k < OPS_WALK_OPERANDS; k++) {
            row[k] += index[i] * walk->strides[k][i];
        }
    }
    for (int64_t column = index[inner]; first < last; first += run.count, column = 0) {
        run.count = ge_min(walk->shape[inner] - column, last - first);
        for (int k = 0; k < OPS_WALK_OPERANDS; k++) {
            run.step[k] = walk->strides[k][inner];
            run.start[k] = row[k] + column * run.step[k];
        }
        GE_TRY(visit(call, &run, context));
        next_row(walk, index, row);
    }
    return GE_OK;
}

ge_status ops_walk_visit(const ge_call *call, const ops_walk *walk, ops_visitor visit,
                         const void *context) {
    int64_t count = 1;
    for (int32_t i = 0; i < walk->rank; i++) {
        count *= walk->shape[i];
    }
    GE_FOR_CHUNKS(call, first, last, count, GE_POLL_INTERVAL) {
        GE_TRY(ops_walk_range(call, walk, first, last, visit, context));
    }
    return GE_OK;
}

void ops_unravel(int64_t position, int32_t rank, const int64_t *shape, int64_t *coordinates) {
    for (int32_t axis = rank - 1; axis >= 0; axis--) {
        coordinates[axis] = position % shape[axis];
        position /= shape[axis];
    }
}

int64_t ops_broadcast_position(const ge_tensor *operand, int32_t rank, const int64_t *shape,
                               int64_t position) {
    int64_t result = 0;
    int64_t stride = 1;
    for (int32_t back = 1; operand && back <= operand->rank; back++) {
        int64_t size = operand->shape[operand->rank - back];
        result += size == 1 ? 0 : position % shape[rank - back] * stride;
        position /= shape[rank - back];
        stride *= size;
    }
    return result;
}
