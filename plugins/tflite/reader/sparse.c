/* Expands a sparse TFLite constant.
 *
 * It is stored as a tree with a level for each axis, and one more for each axis that is cut into
 * blocks. A level lists all of its positions, or only some, as compressed rows. */
#include "reader.h"

/* Field numbers of schema.fbs. */
enum { SPARSITY_ORDER, SPARSITY_BLOCK_AXES, SPARSITY_LEVELS };
enum { LEVEL_IS_SPARSE, LEVEL_SIZE, LEVEL_SEGMENTS = 3, LEVEL_INDICES = 5 };

typedef struct level {
    bool is_sparse;
    int64_t size, stride; /* in the dense tensor */
    ge_flatbuffer_vector segments, indices;
} level;

typedef struct expansion {
    level levels[2 * GE_MAX_RANK];
    int32_t level_count;
    const char *stored;
    int64_t stored_count;
    char *dense;
    size_t item_size;
} expansion;

/* The field before a union says which of the three kinds of list it holds. */
static ge_flatbuffer_vector read_indices(ge_flatbuffer_table table, int field) {
    int32_t kind = ge_flatbuffer_byte(table, field - 1);
    return ge_flatbuffer_items(ge_flatbuffer_child(table, field), 0,
                               kind == 3   ? 1
                               : kind == 2 ? 2
                                           : 4);
}

static bool read_levels(expansion *self, ge_flatbuffer_table sparsity, const ge_tensor *dense) {
    ge_flatbuffer_vector order = ge_flatbuffer_items(sparsity, SPARSITY_ORDER, 4);
    ge_flatbuffer_vector block_axes = ge_flatbuffer_items(sparsity, SPARSITY_BLOCK_AXES, 4);
    ge_flatbuffer_vector tables = ge_flatbuffer_items(sparsity, SPARSITY_LEVELS, 4);
    self->level_count = dense->rank + block_axes.count;
    if (block_axes.count > dense->rank || order.count != self->level_count) {
        return false;
    }
    level axes[GE_MAX_RANK] = {0};
    for (int64_t i = dense->rank - 1, stride = 1; i >= 0; stride *= dense->shape[i--]) {
        axes[i] = (level){.size = dense->shape[i], .stride = stride};
    }
    /* The levels of blocks come last, and each takes a factor out of its axis. */
    for (int32_t i = self->level_count - 1; i >= 0; i--) {
        ge_flatbuffer_table table = ge_flatbuffer_table_at(tables, i);
        int64_t axis = ge_flatbuffer_int_at(order, i);
        axis = i < dense->rank ? axis : ge_flatbuffer_int_at(block_axes, axis - dense->rank);
        if (axis < 0 || axis >= dense->rank) {
            return false;
        }
        int64_t size = i < dense->rank ? axes[axis].size : ge_flatbuffer_int(table, LEVEL_SIZE);
        if (size < 1 || axes[axis].size % size != 0) {
            return false;
        }
        self->levels[i] =
            (level){ge_flatbuffer_byte(table, LEVEL_IS_SPARSE), size, axes[axis].stride,
                    read_indices(table, LEVEL_SEGMENTS), read_indices(table, LEVEL_INDICES)};
        axes[axis].size /= size;
        axes[axis].stride *= size;
    }
    return true;
}

/* `row` counts the nodes of this depth. Indices must rise, which bounds the work. */
static bool expand(const expansion *self, int32_t depth, int64_t row, int64_t position) {
    if (depth == self->level_count) {
        if (row < self->stored_count) {
            memcpy(self->dense + position * self->item_size, self->stored + row * self->item_size,
                   self->item_size);
        }
        return row < self->stored_count;
    }
    const level *at = &self->levels[depth];
    if (row > INT32_MAX || (at->is_sparse && row + 1 >= at->segments.count)) {
        return false;
    }
    int64_t first = at->is_sparse ? ge_flatbuffer_int_at(at->segments, row) : row * at->size;
    int64_t end = at->is_sparse ? ge_flatbuffer_int_at(at->segments, row + 1) : first + at->size;
    for (int64_t i = first, previous = -1; i < end; i++) {
        int64_t index = at->is_sparse ? ge_flatbuffer_int_at(at->indices, i) : i - first;
        if (i < 0 || index <= previous || index >= at->size ||
            !expand(self, depth + 1, i, position + index * at->stride)) {
            return false;
        }
        previous = index;
    }
    return true;
}

ge_value *tflite_densify(ge_graph *graph, const tflite_tensor *tensor) {
    ge_tensor dense = tensor->known;
    expansion self = {.stored = dense.data, .item_size = ge_type_size(dense.type)};
    self.stored_count = (int64_t)(tensor->data_size / self.item_size);
    if (dense.type != GE_BOOL && read_levels(&self, tensor->sparsity, &dense)) {
        ge_value *constant = ge_graph_new_constant(graph, tensor->name, &dense);
        if (!constant) {
            return NULL;
        }
        self.dense = memset(dense.data, 0, ge_tensor_bytes(&dense));
        if (expand(&self, 0, 0, 0)) {
            return constant;
        }
    }
    ge_graph_fail(graph, GE_INVALID, "the indices of the sparse tensor '%s' do not fit its shape",
                  tensor->name);
    return NULL;
}
