/* Takes sequences out of a graph that only uses them as lists of its own values, as exporters do
 * for `chunk`, `unbind` and `stack`. What reads an item then knows its shape. Each rewrite declines
 * where the op would fail, so that it still does. */
#include "container.h"

#include <gengine/kit/element.h>

/* A longer list stays a sequence, since each insertion would copy all of its operands. */
enum { MOST_KNOWN_ITEMS = 256 };

static const ge_node *constructor_of(const ge_node *node) {
    return ge_produced_by(ge_node_input(node, 0), "SequenceConstruct");
}

static int64_t integer_at(const ge_value *constant, int64_t index) {
    ge_type type = ge_value_tensor(constant)->type;
    const char *data = ge_value_data(constant);
    return data ? ge_load_integer(type, data + index * ge_type_size(type)) : -1;
}

/* The index that a SequenceAt reads among so many items, or -1. */
static int64_t known_index(const ge_node *node, int64_t count) {
    const ge_value *position = ge_node_input(node, 1);
    if (!ge_value_is_constant(position) || ge_tensor_count(ge_value_tensor(position)) != 1) {
        return -1;
    }
    int64_t index = integer_at(position, 0);
    return index < -count || index >= count ? -1 : index < 0 ? index + count : index;
}

ge_status ops_pick_known_item(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    const ge_node *list = constructor_of(node);
    int64_t index = known_index(node, ge_node_input_count(list));
    return index < 0 ? GE_OK : ops_replace(graph, node, ge_node_input(list, (int32_t)index));
}

/* Where the part lies along an axis of that length. False if that is not known. */
static bool find_part(const ge_node *node, const ge_value *split, int64_t length,
                      int64_t range[2]) {
    if (split && ge_value_tensor(split)->rank == 1) {
        int64_t count = ge_value_tensor(split)->shape[0], index = known_index(node, count);
        int64_t end = 0;
        for (int64_t i = 0; i < count; i++) {
            int64_t size = integer_at(split, i);
            if (size < 0 || size > length - end) {
                return false;
            }
            range[0] = i == index ? end : range[0];
            end += size;
            range[1] = i == index ? end : range[1];
        }
        return index >= 0 && end == length;
    }
    int64_t size = split ? ge_min(integer_at(split, 0), length) : 1;
    int64_t index = size > 0 ? known_index(node, ge_ceil_div(length, size)) : -1;
    range[0] = index * ge_max(size, 0);
    range[1] = ge_min(range[0] + ge_max(size, 0), length);
    return index >= 0;
}

ge_status ops_slice_known_part(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    const ge_node *cut = ge_produced_by(ge_node_input(node, 0), "SplitToSequence");
    ge_value *x = ge_node_input(cut, 0);
    const ge_value *split = ge_node_input(cut, 1);
    if (!cut || (split && !ge_value_is_constant(split))) {
        return GE_OK;
    }
    int64_t axis = ge_node_int(cut, "axis"), range[2] = {0};
    const ge_tensor *whole = ge_value_tensor(x);
    int64_t length = ge_dimension(whole, (int32_t)(axis < 0 ? axis + whole->rank : axis));
    if (length < 0 || !find_part(node, split, length, range)) {
        return GE_OK;
    }
    ge_value *axes = GE_EMIT_INTS(graph, axis);
    ge_value *part = GE_EMIT(graph, "Slice", x, GE_EMIT_INTS(graph, range[0]),
                             GE_EMIT_INTS(graph, range[1]), axes);
    bool keeps_axis = split || ge_node_int(cut, "keepdims");
    return ops_replace(graph, node, keeps_axis ? part : GE_EMIT(graph, "Squeeze", part, axes));
}

ge_status ops_count_known_items(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    int64_t count = ge_node_input_count(constructor_of(node));
    return count ? ops_replace(graph, node, ge_emit_scalar(graph, GE_INT64, &count)) : GE_OK;
}

/* The operands of a SequenceConstruct, with room for one more. NULL if memory ran out. */
static ge_value **items_of(ge_graph *graph, const ge_node *list) {
    ge_value **items = ge_graph_allocate(graph, ge_node_input_count(list) + 1, sizeof *items);
    for (int32_t i = 0; items && i < ge_node_input_count(list); i++) {
        items[i] = ge_node_input(list, i);
    }
    return items;
}

ge_status ops_extend_known_items(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    const ge_node *list = constructor_of(node);
    int32_t count = ge_node_input_count(list);
    bool is_empty = ge_tensor_count(ge_value_tensor(ge_node_input(node, 0))) == 0;
    ge_value **items = (list || is_empty) && count < MOST_KNOWN_ITEMS && !ge_node_input(node, 2)
                           ? items_of(graph, list)
                           : NULL;
    if (!items) {
        return GE_OK;
    }
    items[count] = ge_node_input(node, 1);
    return ops_replace(graph, node,
                       ge_emit(graph, "SequenceConstruct", items, count + 1, GE_NO_ATTRIBUTES));
}

ge_status ops_join_known_items(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    const ge_node *list = constructor_of(node);
    int32_t count = ge_node_input_count(list);
    ge_value **items = list ? items_of(graph, list) : NULL;
    if (!items) {
        return GE_OK;
    }
    int64_t axis = ge_node_int(node, "axis");
    for (int32_t i = 0; i < count && ge_node_int(node, "new_axis"); i++) {
        items[i] = GE_EMIT(graph, "Unsqueeze", items[i], GE_EMIT_INTS(graph, axis));
    }
    return ops_replace(graph, node,
                       ge_emit(graph, "Concat", items, count, GE_ATTRIBUTES(GE_INT("axis", axis))));
}
