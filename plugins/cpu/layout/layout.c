/* Recognises and makes the Transposes between the two layouts. */
#include "layout.h"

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

ge_value *cpu_to_channels_last(ge_graph *graph, ge_value *value, int32_t rank) {
    ge_value *source = cpu_channels_last_source(value);
    return source && ge_value_tensor(source)->rank == rank
               ? source
               : cpu_emit_transpose(graph, value, rank, to_last[rank - 3]);
}

ge_value *cpu_to_channels_first(ge_graph *graph, ge_value *value, int32_t rank) {
    return cpu_emit_transpose(graph, value, rank, to_first[rank - 3]);
}
