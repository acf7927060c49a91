/* Iterates over strided arrays, and converts between positions and coordinates. */
#include "iterator.h"

#include <gengine/kit/parallel.h>

void ops_iterator_init(ops_iterator *iterator, const ge_tensor *tensor) {
    *iterator = (ops_iterator){.rank = tensor->rank};
    memcpy(iterator->shape, tensor->shape, sizeof iterator->shape);
    ge_broadcast_strides(tensor, tensor->rank, iterator->strides[0]);
}

void ops_iterator_coalesce(ops_iterator *iterator) {
    int32_t rank = 0;
    for (int32_t i = 0; i < iterator->rank; i++) {
        int64_t size = iterator->shape[i];
        if (size == 1) {
            continue;
        }
        bool merges = rank > 0;
        for (int k = 0; merges && k < OPS_ITERATOR_OPERANDS; k++) {
            merges = iterator->strides[k][rank - 1] == iterator->strides[k][i] * size;
        }
        if (merges) {
            iterator->shape[rank - 1] *= size;
        } else {
            iterator->shape[rank++] = size;
        }
        for (int k = 0; k < OPS_ITERATOR_OPERANDS; k++) {
            iterator->strides[k][rank - 1] = iterator->strides[k][i];
        }
    }
    iterator->rank = rank;
}

/* Moves `index`, and the `start` in each operand, on to the next row. */
static inline void next_row(const ops_iterator *iterator, int64_t *index, int64_t *start) {
    for (int32_t i = iterator->rank - 2; i >= 0; i--) {
        bool wraps = ++index[i] == iterator->shape[i];
        int64_t steps = wraps ? 1 - index[i] : 1;
        for (int k = 0; k < OPS_ITERATOR_OPERANDS; k++) {
            start[k] += steps * iterator->strides[k][i];
        }
        if (!wraps) {
            return;
        }
        index[i] = 0;
    }
}

ge_status ops_iterate_range(const ge_call *call, const ops_iterator *iterator, int64_t first,
                            int64_t end, ops_row_visitor visit, const void *context) {
    ops_row row = {.count = 1};
    if (iterator->rank == 0) {
        return visit(call, &row, context);
    }
    int32_t inner = iterator->rank - 1;
    int64_t index[GE_MAX_RANK] = {0};
    int64_t start[OPS_ITERATOR_OPERANDS] = {0};
    for (int64_t i = inner, rest = first; i >= 0 && rest > 0; rest /= iterator->shape[i--]) {
        index[i] = rest % iterator->shape[i];
        for (int k = 0; i < inner && k < OPS_ITERATOR_OPERANDS; k++) {
            start[k] += index[i] * iterator->strides[k][i];
        }
    }
    for (int64_t column = index[inner]; first < end; first += row.count, column = 0) {
        row.count = ge_min(iterator->shape[inner] - column, end - first);
        for (int k = 0; k < OPS_ITERATOR_OPERANDS; k++) {
            row.step[k] = iterator->strides[k][inner];
            row.start[k] = start[k] + column * row.step[k];
        }
        GE_TRY(visit(call, &row, context));
        next_row(iterator, index, start);
    }
    return GE_OK;
}

ge_status ops_iterate(const ge_call *call, const ops_iterator *iterator, ops_row_visitor visit,
                      const void *context) {
    int64_t count = ops_count_sizes(iterator->rank, iterator->shape);
    GE_FOR_CHUNKS(call, first, end, count, GE_POLL_INTERVAL) {
        GE_TRY(ops_iterate_range(call, iterator, first, end, visit, context));
    }
    return GE_OK;
}

int64_t ops_count_sizes(int32_t count, const int64_t *sizes) {
    int64_t product = 1;
    for (int32_t i = 0; i < count; i++) {
        product = ge_multiply_dimensions(product, sizes[i]);
    }
    return product;
}

void ops_unravel(int64_t position, int32_t rank, const int64_t *shape, int64_t *coordinates) {
    for (int32_t axis = rank - 1; axis >= 0; axis--) {
        coordinates[axis] = position % shape[axis];
        position /= shape[axis];
    }
}

int64_t ops_broadcast_position(const ge_tensor *operand, int32_t rank, const int64_t *shape,
                               int64_t position) {
    int64_t strides[GE_MAX_RANK];
    int64_t result = 0;
    ge_broadcast_strides(operand, operand->rank, strides);
    for (int32_t back = 1; back <= operand->rank; back++) {
        result += position % shape[rank - back] * strides[operand->rank - back];
        position /= shape[rank - back];
    }
    return result;
}
