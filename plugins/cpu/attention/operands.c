/* Finds the operands of cpu.Attention behind the nodes that only rearrange them, and emits it. */
#include "operands.h"

operand cpu_plain_operand(ge_value *value) {
    operand plain = {.value = value, .rank = cpu_rank(value)};
    for (int32_t axis = 0; axis < plain.rank; axis++) {
        plain.order[axis] = axis;
    }
    return plain;
}

int64_t cpu_source_axis(const ge_node *transpose, int64_t axis) {
    int32_t count = 0, rank = cpu_rank(ge_node_input(transpose, 0));
    const int64_t *order = ge_node_ints(transpose, "perm", &count);
    return count > 0 ? (order[axis] + rank) % rank : rank - 1 - axis;
}

operand cpu_trace_operand(operand found, float *scale, bool needs_dense_rows) {
    for (int32_t last = found.rank - 1;;) {
        const ge_node *node = ge_value_producer(found.value);
        float factor = 1;
        ge_value *scaled = scale ? cpu_match_scaling(node, &factor) : NULL;
        if (scaled && factor > 0 && cpu_rank(scaled) == found.rank) {
            *scale *= factor;
            found.value = scaled;
        } else if (ge_node_is(node, "Transpose") &&
                   cpu_rank(ge_node_input(node, 0)) == found.rank &&
                   (!needs_dense_rows || cpu_source_axis(node, last) == last)) {
            for (int32_t axis = 0; axis <= last; axis++) {
                found.order[axis] = cpu_source_axis(node, found.order[axis]);
            }
            found.value = ge_node_input(node, 0);
        } else {
            return found;
        }
    }
}

/* Exporters spell grouped heads as Reshape(Expand(Unsqueeze(x, 2))), with shapes that are computed
 * in each run. Returns how often each head is there, or 0. */
static int64_t match_repeat(operand *heads, ge_value *shapes[2]) {
    const ge_node *reshape = ge_produced_by(heads->value, "Reshape");
    const ge_node *expand = ge_produced_by(ge_node_input(reshape, 0), "Expand");
    const ge_node *unsqueeze = ge_value_producer(ge_node_input(expand, 0));
    ge_value *x = ge_node_is_reshaping(unsqueeze) ? ge_node_input(unsqueeze, 0) : NULL;
    shapes[0] = ge_node_input(expand, 1);
    shapes[1] = ge_node_input(reshape, 1);
    if (heads->rank != 4 || heads->order[0] != 0 || heads->order[1] != 1 || cpu_rank(x) != 4 ||
        !shapes[1] || ge_tensor_count(ge_value_tensor(shapes[0])) != 5 ||
        ge_tensor_count(ge_value_tensor(shapes[1])) != 4) {
        return 0;
    }
    const int64_t *few = ge_value_tensor(x)->shape, *all = ge_value_tensor(heads->value)->shape;
    const ge_tensor spaced = {.rank = 5, .shape = {few[0], few[1], 1, few[2], few[3]}};
    if (!ge_same_shape(&spaced, ge_value_tensor(ge_node_output(unsqueeze, 0))) || few[1] < 1 ||
        all[1] <= few[1] || all[1] % few[1] != 0 || few[3] < 1 || all[3] != few[3]) {
        return 0;
    }
    heads->value = x;
    return all[1] / few[1];
}

void cpu_trace_repeats(ge_graph *graph, attention *found) {
    operand keys = found->keys, values = found->values;
    ge_value *shapes[4];
    int64_t repeats = match_repeat(&keys, shapes);
    if (repeats > 0 && repeats == match_repeat(&values, shapes + 2) && found->result.rank == 4 &&
        keys.order[2] == 3 && values.order[2] == 2) {
        found->keys = cpu_trace_operand(keys, NULL, false);
        found->values = cpu_trace_operand(values, NULL, false);
        found->repeats = repeats;
        found->shapes = ge_emit(graph, "Concat", shapes, 4, GE_ATTRIBUTES(GE_INT("axis", 0)));
    }
}

#define ORDER(name, operand) GE_INTS(name, (operand).rank, (operand).order)

ge_value *cpu_emit_attention(ge_graph *graph, const attention *found) {
    ge_value *keep = found->condition;
    if (keep) {
        keep = found->hides_if_true ? GE_EMIT(graph, "Not", keep) : keep;
        keep = ge_emit_cast(graph, keep, GE_FLOAT32);
    }
    return ge_emit(graph, "cpu.Attention",
                   GE_INPUTS(found->queries.value, found->keys.value, found->values.value, keep,
                             found->addend, found->shapes, found->past),
                   GE_ATTRIBUTES(ORDER("q_order", found->queries), ORDER("k_order", found->keys),
                                 ORDER("v_order", found->values), ORDER("y_order", found->result),
                                 GE_FLOAT("scale", found->scale), GE_FLOAT("fill", found->fill),
                                 GE_FLOAT("cap", found->cap), GE_INT("zeroed", found->zeroed),
                                 GE_INT("repeats", ge_max(found->repeats, 1)),
                                 GE_INT("causal", found->is_causal)));
}
