/* Recognises and makes the Transposes between the two layouts. */
#include "layout.h"

enum { MAX_SEARCH = 32 };

static const int64_t to_last[2][4] = {{0, 2, 1}, {0, 2, 3, 1}};
static const int64_t to_first[2][4] = {{0, 2, 1}, {0, 3, 1, 2}};

static ge_value *source_of(const ge_value *value, const int64_t orders[2][4]) {
    const ge_node *transpose = ge_produced_by(value, "Transpose");
    int32_t rank;
    const int64_t *order = ge_node_ints(transpose, "perm", &rank);
    bool matches =
        (rank == 3 || rank == 4) && memcmp(order, orders[rank - 3], rank * sizeof *order) == 0;
    return matches ? ge_node_input(transpose, 0) : NULL;
}

ge_value *cpu_channels_last_source(const ge_value *value) {
    return source_of(value, to_first);
}

ge_value *cpu_channels_first_source(const ge_value *value) {
    return source_of(value, to_last);
}

/* Of the first two operands, the one that is not a constant or a broadcast one. */
static const ge_value *main_operand(const ge_node *node) {
    const ge_value *first = ge_node_input(node, 0), *second = ge_node_input(node, 1);
    const ge_tensor *result = ge_value_tensor(ge_node_output(node, 0));
    bool is_widened = first && second && result && !ge_value_is_constant(second) &&
                      !ge_same_shape(ge_value_tensor(first), result) &&
                      ge_same_shape(ge_value_tensor(second), result);
    return ge_value_is_constant(first) || is_widened ? second : first;
}

bool cpu_is_channels_last(const ge_value *value) {
    const ge_node *node = ge_value_producer(value);
    for (int i = 0; node && i < MAX_SEARCH && !ge_node_is(node, "Transpose"); i++) {
        if (ge_node_attribute(node, "block") || ge_node_is(node, "cpu.IntegerConv")) {
            return true;
        }
        node = ge_value_producer(main_operand(node));
    }
    return false;
}

ge_value *cpu_to_channels_last(ge_graph *graph, ge_value *value, int32_t rank) {
    ge_value *source = cpu_channels_last_source(value);
    return source && ge_value_tensor(source)->rank == rank
               ? source
               : ge_emit_transpose(graph, value, rank, to_last[rank - 3]);
}

ge_value *cpu_to_channels_first(ge_graph *graph, ge_value *value, int32_t rank) {
    return ge_emit_transpose(graph, value, rank, to_first[rank - 3]);
}
