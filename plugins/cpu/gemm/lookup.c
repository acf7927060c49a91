/* Gather of rows from a constant table, without a copy of it in float32. If a dense layer is tied
 * to the table, they come from that layer's packed weights, and else from the 16 bits of the file.
 */
#include "gemm.h"
#include "weights.h"

#include <gengine/kit/operand.h>

enum { IN_TABLE, IN_INDICES };

typedef struct table {
    const cpu_kernels *kernels;
    cpu_rhs rows; /* each as a column; without data if they are packed */
    cpu_weights packed;
} table;

static bool is_tied(const ge_value *weights) {
    for (int32_t i = 0; ge_value_reader(weights, i); i++) {
        const ge_node *reader = ge_value_reader(weights, i);
        if (ge_node_is(reader, "cpu.Dense") && ge_node_int(reader, "transposed") &&
            ge_node_input(reader, DENSE_WEIGHTS) == weights) {
            return true;
        }
    }
    return false;
}

static void copy_table(void *context, void *memory) {
    const ge_tensor *stored = context;
    memcpy(memory, stored->data, ge_tensor_bytes(stored));
}

static ge_status create(ge_call *call) {
    const ge_value *value = ge_node_input(call->node, IN_TABLE);
    const ge_tensor *stored = call->in[IN_TABLE];
    if (!cpu_is_float(value) || !stored->data || stored->rank != 2 ||
        ge_node_int(call->node, "axis") % 2 != 0 ||
        (stored->type == GE_FLOAT32 && !is_tied(value))) {
        return GE_UNSUPPORTED;
    }
    table *self = ge_call_allocate(call, sizeof *self);
    if (!self) {
        return GE_NO_MEMORY;
    }
    *self = (table){cpu_kernels_of(call), .rows = cpu_rhs_of_matrix(stored, true)};
    if (is_tied(value)) {
        GE_TRY(cpu_weights_pack(call, self->kernels, IN_TABLE, &self->rows, CPU_FOR_LOOKUP,
                                &self->packed));
        self->rows.data = NULL;
    } else {
        self->rows.data = ge_call_share(call, 1U << IN_TABLE, 0, ge_tensor_bytes(stored),
                                        copy_table, (void *)stored);
    }
    ge_call_release_input(call, IN_TABLE);
    call->state = self;
    return self->rows.data || self->packed.packed ? GE_OK : GE_NO_MEMORY;
}

static double row_cost(const table *self) {
    return 20 + (double)self->rows.depth * (self->rows.data ? 0.3 : 4);
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    const table *self = call->state;
    setup->cost_ns = row_cost(self) * (double)ge_tensor_count(call->in[IN_INDICES]);
    setup->task_scratch_bytes = self->rows.data ? 0 : cpu_weights_scratch_bytes(&self->packed, 1);
    return GE_OK;
}

static void look_up(const ge_call *call, const void *context, int64_t first, int64_t end,
                    void *scratch) {
    const table *self = context;
    const cpu_rhs *rows = &self->rows;
    for (int64_t i = first; i < end; i++) {
        int64_t row = cpu_row_index(call->in[IN_INDICES], i, rows->columns);
        float *result = (float *)call->out[0]->data + i * rows->depth;
        if (rows->data) {
            self->kernels->halved->widen(rows->halves == GE_BFLOAT16, rows->depth,
                                         (const uint16_t *)rows->data + row * rows->depth, result);
        } else {
            cpu_weights_column(&self->packed, row, scratch, result);
        }
    }
}

static ge_status run(ge_call *call) {
    const table *self = call->state;
    const ge_tensor *indices = call->in[IN_INDICES];
    GE_TRY(ge_check_range(call, indices, "indices", -self->rows.columns, self->rows.columns - 1));
    ge_parallel_items(call, ge_tensor_count(indices), row_cost(self), true, look_up, self);
    return GE_OK;
}

const ge_phases cpu_lookup_kernel = {.create = create, .prepare = prepare, .run = run};
