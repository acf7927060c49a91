/* Folds arithmetic on shapes into constants, and into dimensions of the earliest value that has
 * them. A Shape node then no longer counts as a reader of an intermediate value, which frees that
 * for fusion, and the nodes that ask for one dimension become duplicates that CSE removes. */
#include "primitives/symbolic.h"

#define MAX_SEARCH_STEPS 64

/* Makes the item a dimension of `value`, if that has the same symbol. */
static bool take_from(ops_symbolic_int *item, ge_value *value) {
    const ge_tensor *tensor = ge_value_tensor(value);
    for (int32_t axis = 0; tensor && axis < tensor->rank; axis++) {
        if (tensor->shape[axis] == item->number) {
            item->value = value;
            item->axis = axis;
            return true;
        }
    }
    return false;
}

static void find_origin(const ge_graph *graph, ops_symbolic_int *item) {
    for (int32_t i = 0; i < MAX_SEARCH_STEPS && ge_graph_input(graph, i); i++) {
        if (take_from(item, ge_graph_input(graph, i))) {
            return;
        }
    }
    const ge_node *producer = ge_value_producer(item->value);
    for (int32_t step = 0, i = 0; step < MAX_SEARCH_STEPS && i < ge_node_input_count(producer);
         step++) {
        ge_value *operand = ge_node_input(producer, i++);
        /* A Shape that read attention's masked scores or weights would keep it from fusing. */
        bool is_weights = ge_produced_by(operand, "Softmax") || ge_produced_by(operand, "Where");
        if (!is_weights && take_from(item, operand)) {
            producer = ge_value_producer(item->value);
            i = 0;
        }
    }
}

/* How many items from `first` on are all constants, or successive dimensions of one value. */
static int32_t group_length(const ops_symbolic_list *list, int32_t first) {
    const ops_symbolic_int *items = list->items + first;
    int32_t length = 1;
    while (first + length < list->count && items[length].is_constant == items->is_constant &&
           (items->is_constant ||
            (items[length].value == items->value && items[length].axis == items->axis + length))) {
        length++;
    }
    return length;
}

static ge_value *emit_list(ge_graph *graph, const ops_symbolic_list *list) {
    ge_value *parts[GE_MAX_RANK];
    int32_t count = 0;
    for (int32_t first = 0, length; first < list->count; first += length) {
        const ops_symbolic_int *items = list->items + first;
        int64_t numbers[GE_MAX_RANK];
        length = group_length(list, first);
        for (int32_t i = 0; i < length; i++) {
            numbers[i] = items[i].number;
        }
        parts[count++] = items->is_constant ? ge_emit_ints(graph, length, numbers)
                                            : ge_emit_dimensions(graph, items->value, items->axis,
                                                                 items->axis + length);
    }
    return count == 1 ? parts[0]
                      : ge_emit(graph, "Concat", parts, count, GE_ATTRIBUTES(GE_INT("axis", 0)));
}

static ge_status resolve_dimensions(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    ge_value *result = ge_node_output(node, 0);
    const ge_tensor *tensor = ge_value_tensor(result);
    ops_symbolic_list list = ops_evaluate_symbolic(result);
    bool gains = !ge_node_is(node, "Shape");
    bool is_constant = true;
    for (int32_t i = 0; i < list.count; i++) {
        ops_symbolic_int *item = &list.items[i];
        if (!item->is_constant && item->number == GE_UNKNOWN) {
            return GE_OK;
        }
        if (!item->is_constant) {
            is_constant = false;
            find_origin(graph, item);
            gains = gains || item->value != ge_node_input(node, 0);
        }
    }
    if (list.count <= 0 || !(gains || is_constant)) {
        return GE_OK;
    }
    ge_value *value = emit_list(graph, &list);
    if (tensor->rank == 0) {
        value = GE_EMIT(graph, "Squeeze", value);
    }
    if (tensor->type != GE_INT64) {
        value = ge_emit_cast(graph, value, tensor->type);
    }
    return ops_replace(graph, node, value);
}

static const ge_rewrite rewrites[] = {
    {"resolve_dimensions", "Shape", GE_STAGE_SIMPLIFY, resolve_dimensions, NULL},
    {"resolve_dimensions", "Gather", GE_STAGE_SIMPLIFY, resolve_dimensions, NULL},
    {"resolve_dimensions", "Slice", GE_STAGE_SIMPLIFY, resolve_dimensions, NULL},
};

const ops_family ops_shape_folding_family = {REWRITES(rewrites)};
