/* The shapes of a Map's rows and results. */
#include "map.h"

#include "kernel.h"

ge_status ge_map_count_rows(const ge_node *node, const ge_tensor *const *in, int64_t *rows,
                            ge_error *error) {
    *rows = GE_UNKNOWN;
    for (int32_t i = 0; i < node->dispatch->over; i++) {
        int64_t size = in[i]->rank > 0 ? in[i]->shape[0] : GE_UNKNOWN;
        if (in[i]->rank == 0 || ge_type_is_container(in[i]->type)) {
            ge_error_write(error, GE_INVALID, NULL, "input %d is %s, which has no rows", i + 1,
                           in[i]->rank ? ge_type_text(in[i]->type).text : "a scalar");
            return ge_node_failed(node, GE_INVALID, error);
        }
        if (size >= 0 && *rows >= 0 && size != *rows) {
            ge_error_write(error, GE_INVALID, NULL,
                           "input %d has %lld rows, but an earlier one has %lld", i + 1,
                           (long long)size, (long long)*rows);
            return ge_node_failed(node, GE_INVALID, error);
        }
        *rows = size >= 0 || *rows == GE_UNKNOWN ? size : *rows;
    }
    return GE_OK;
}

static ge_tensor without_first_axis(const ge_tensor *tensor) {
    ge_tensor row = *tensor;
    if (row.rank > 0) {
        memcpy(row.shape, tensor->shape + 1, (size_t)--row.rank * sizeof row.shape[0]);
    }
    return row;
}

ge_tensor ge_map_row(const ge_tensor *operand, const ge_port *input) {
    const ge_tensor *declared = &input->tensor;
    if (operand->rank <= 0 || declared->rank != operand->rank || declared->shape[0] > 1) {
        return without_first_axis(operand);
    }
    ge_tensor batch = *operand;
    batch.shape[0] = 1;
    return batch;
}

ge_status ge_map_stack(const ge_node *node, const ge_tensor *row, int64_t rows, ge_tensor *stacked,
                       ge_error *error) {
    *stacked = (ge_tensor){NULL, row->type, row->rank < 0 ? GE_UNKNOWN : row->rank + 1, {rows}};
    if (row->rank > 0 && row->rank < GE_MAX_RANK) {
        memcpy(stacked->shape + 1, row->shape, (size_t)row->rank * sizeof row->shape[0]);
    }
    ge_status status = ge_type_is_container(row->type)
                           ? GE_FAIL(error, GE_INVALID, "results of %s cannot be stacked",
                                     ge_type_text(row->type).text)
                           : ge_tensor_check_bounds(stacked, error);
    return status == GE_OK ? GE_OK : ge_node_failed(node, status, error);
}

/* The size of the callee's input dimension that has this symbol, or the symbol again. */
static int64_t resolve(const ge_node *node, const ge_tensor *const *in, int64_t symbol) {
    const ge_branch *branch = node->dispatch->branches.items;
    for (int32_t i = 0; symbol < GE_UNKNOWN && i < branch->argument_count; i++) {
        const ge_graph_port *input = &branch->graph->inputs.items[i];
        const ge_tensor *operand = in[branch->arguments[i]];
        ge_tensor given = ge_map_slices(node, i) ? ge_map_row(operand, &input->port) : *operand;
        for (int32_t axis = 0; axis < input->value->tensor.rank; axis++) {
            if (input->value->tensor.shape[axis] == symbol) {
                return given.shape[axis];
            }
        }
    }
    return symbol;
}

ge_status ge_map_infer(const ge_node *node, const ge_tensor *const *in, int32_t result,
                       ge_tensor *stacked, ge_error *error) {
    const ge_graph *callee = node->dispatch->branches.items[0].graph;
    const ge_tensor *inside = callee->failure ? NULL : &callee->outputs.items[result].value->tensor;
    int64_t rows = in[0]->shape[0];
    ge_tensor row = without_first_axis(&node->outputs[result]->tensor);
    for (int32_t axis = 0; axis < row.rank; axis++) {
        if (row.shape[axis] < 0 && inside && inside->rank == row.rank) {
            row.shape[axis] = resolve(node, in, inside->shape[axis]);
        }
        row.shape[axis] = row.shape[axis] < 0 && rows == 0 ? 0 : row.shape[axis];
    }
    row.rank = row.rank < 0 && rows == 0 ? 0 : row.rank;
    return ge_map_stack(node, &row, rows, stacked, error);
}

ge_status ge_map_check_row(int32_t result, const ge_tensor *row, const ge_tensor *stacked,
                           ge_error *error) {
    ge_tensor first = without_first_axis(stacked);
    return ge_tensor_same_shape(row, &first)
               ? GE_OK
               : GE_FAIL(error, GE_INVALID,
                         "the rows of a Map differ in shape: result %d is %s, but was %s for row 0",
                         result + 1, ge_tensor_text(row).text, ge_tensor_text(&first).text);
}
