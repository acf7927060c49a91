/* Lets a cache of keys or values grow in place. It must be a state with its tokens first, which a
 * Transpose brings into the order of the heads. That Transpose is moved behind the growth, where
 * attention absorbs it and the Transpose of the next state cancels it. */
#include "operands.h"

#include <math.h>

enum { IN_QUERY, IN_KEY, IN_VALUE, IN_MASK, IN_PAST_KEY, IN_PAST_VALUE, IN_LENGTHS };
enum { OUT_SCORES = 3, TOKEN_AXIS = 2 };

/* The input of the graph whose first axis a Transpose has made this axis of `value`, or NULL. */
static ge_value *match_cache(const ge_value *value, int64_t axis) {
    const ge_node *transpose = ge_produced_by(value, "Transpose");
    ge_value *cache = ge_node_input(transpose, 0);
    bool is_input =
        cpu_rank(cache) > 0 && !ge_value_producer(cache) && !ge_value_is_constant(cache);
    axis += axis < 0 ? cpu_rank(cache) : 0;
    return is_input && axis > 0 && cpu_source_axis(transpose, axis) == 0 ? cache : NULL;
}

/* Concat(past, fresh) along the axis, for a past that match_cache takes. */
static ge_value *emit_growth(ge_graph *graph, ge_value *past, ge_value *fresh) {
    operand cache = cpu_plain_operand(past);
    int64_t inverse[GE_MAX_RANK];
    const ge_node *transpose = ge_value_producer(past);
    for (int32_t axis = 0; axis < cache.rank; axis++) {
        cache.order[axis] = cpu_source_axis(transpose, axis);
        inverse[cache.order[axis]] = axis;
    }
    ge_value *rows = ge_emit_transpose(graph, fresh, cache.rank, inverse);
    ge_value *longer = ge_emit(graph, "Concat", GE_INPUTS(ge_node_input(transpose, 0), rows),
                               GE_ATTRIBUTES(GE_INT("axis", 0)));
    return ge_emit_transpose(graph, longer, cache.rank, cache.order);
}

/* Whether the value becomes a state again, and so is worth growing in another order. */
static bool is_kept(const ge_value *value) {
    bool is_found = false;
    for (int32_t i = 0; !is_found && i < CPU_MAX_READERS; i++) {
        const ge_node *reader = ge_value_reader(value, i);
        is_found = ge_node_is(reader, "Transpose") && ge_value_is_output(ge_node_output(reader, 0));
    }
    return is_found;
}

ge_status cpu_grow_cache_in_place(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    ge_value *past = ge_node_input(node, 0), *fresh = ge_node_input(node, 1);
    if (ge_node_input_count(node) == 2 && match_cache(past, ge_node_int(node, "axis")) &&
        cpu_rank(fresh) == cpu_rank(past) && is_kept(ge_node_output(node, 0))) {
        ge_graph_replace(graph, ge_node_output(node, 0), emit_growth(graph, past, fresh));
    }
    return GE_OK;
}

/* ---- ONNX's Attention, whose own kernel takes keys and values only as they are defined ---- */

static int64_t head_count(const ge_node *node, int part) {
    const ge_value *x = ge_node_input(node, part);
    return cpu_rank(x) == 4 ? ge_value_tensor(x)->shape[1]
                            : ge_node_int(node, part == IN_QUERY ? "q_num_heads" : "kv_num_heads");
}

/* As [batch, heads, tokens, size]. */
static ge_value *emit_heads(ge_graph *graph, const ge_node *node, int part) {
    ge_value *x = ge_node_input(node, part);
    if (cpu_rank(x) == 4) {
        return x;
    }
    x = cpu_emit_with_list(graph, "Reshape", x, GE_COUNTED(0, 0, head_count(node, part), -1));
    return ge_emit_transpose(graph, x, GE_COUNTED(0, 2, 1, 3));
}

static bool is_plain(const ge_node *node) {
    const ge_value *mask = ge_node_input(node, IN_MASK);
    const int32_t rank = cpu_rank(ge_node_input(node, IN_QUERY));
    return (rank == 3 || rank == 4) && cpu_is_float(ge_node_input(node, IN_QUERY)) &&
           cpu_is_float(ge_node_input(node, IN_VALUE)) &&
           (!mask || (cpu_is_float(mask) && cpu_rank(mask) >= 0)) &&
           !ge_node_input(node, IN_LENGTHS) && !ge_node_output(node, OUT_SCORES) &&
           ge_node_int(node, "left_window_size") < 0 &&
           ge_node_int(node, "right_window_size") < 0 && ge_node_float(node, "softcap") == 0;
}

/* Sets the keys and values. False unless cpu.Attention would spare a copy of them. */
static bool match_keys(ge_graph *graph, const ge_node *node, attention *found) {
    ge_value *all[] = {[IN_KEY] = ge_node_input(node, IN_KEY), ge_node_input(node, IN_VALUE)};
    if (ge_node_input(node, IN_PAST_KEY)) {
        found->past = match_cache(ge_node_input(node, IN_PAST_KEY), TOKEN_AXIS);
        if (!found->past || !match_cache(ge_node_input(node, IN_PAST_VALUE), TOKEN_AXIS) ||
            head_count(node, IN_KEY) < 1) {
            return false;
        }
        for (int part = IN_KEY; part <= IN_VALUE; part++) {
            all[part] = emit_growth(graph, ge_node_input(node, IN_MASK + part),
                                    emit_heads(graph, node, part));
        }
    } else if (cpu_rank(all[IN_KEY]) != 4 || ge_node_output(node, IN_KEY) ||
               ge_node_output(node, IN_VALUE)) {
        return false;
    }
    found->keys = (operand){all[IN_KEY], 4, {0, 1, 3, 2}};
    found->values = (operand){all[IN_VALUE], 4, {0, 1, 2, 3}};
    return true;
}

ge_status cpu_lower_cached_attention(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    const bool is_joined = cpu_rank(ge_node_input(node, IN_QUERY)) == 3;
    attention found = {.result = {NULL, 4, {0, 1 + is_joined, 2 - is_joined, 3}},
                       .addend = ge_node_input(node, IN_MASK),
                       .zeroed = CPU_MASKED_ROWS,
                       .is_causal = ge_node_int(node, "is_causal")};
    if (!is_plain(node) || !match_keys(graph, node, &found) || ge_graph_status(graph) != GE_OK) {
        return GE_OK;
    }
    ge_value *const present[] = {[IN_KEY] = found.keys.value, found.values.value};
    const int64_t *keys = ge_value_tensor(present[IN_KEY])->shape,
                  heads = head_count(node, IN_QUERY);
    found.keys = cpu_trace_operand(found.keys, NULL, false);
    found.values = cpu_trace_operand(found.values, NULL, false);
    cpu_trace_repeats(graph, &found);
    found.scale = (float)(ge_node_attribute(node, "scale") ? ge_node_float(node, "scale")
                                                           : 1 / sqrt((double)keys[3]));
    if (!found.shapes && heads > 0 && keys[1] > 0 && heads % keys[1] == 0 &&
        (found.past || found.keys.order[3] == 0)) {
        found.repeats = heads / keys[1];
    }
    if (found.repeats == 0 || (found.shapes && heads > keys[1]) || !(found.scale > 0) ||
        !isnormal(found.scale)) {
        return GE_OK;
    }
    found.queries =
        cpu_trace_operand(cpu_plain_operand(emit_heads(graph, node, IN_QUERY)), NULL, true);
    ge_value *y = cpu_emit_attention(graph, &found);
    ge_graph_replace(graph, ge_node_output(node, 0),
                     is_joined ? cpu_emit_with_list(graph, "Reshape", y, GE_COUNTED(0, 0, -1)) : y);
    for (int part = IN_KEY; part <= IN_VALUE; part++) {
        ge_graph_replace(graph, ge_node_output(node, part), present[part]);
    }
    return GE_OK;
}
