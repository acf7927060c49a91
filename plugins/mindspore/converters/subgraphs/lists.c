/* Lowers tensor lists, in which loops gather their results. A list is held as its items, stacked.
 * One that is only reserved has a row without elements for each item. */
#include "scope.h"

enum { IN_LIST, IN_INDEX, IN_ITEM, IN_COUNT };

static ge_value *length_of(ge_graph *graph, ge_value *list) {
    return ge_emit_gather(graph, GE_EMIT(graph, "Shape", list), 0, 0);
}

static ge_value *append(ge_graph *graph, ge_value *const *in) {
    ge_value *is_next = GE_EMIT(graph, "Equal", in[IN_INDEX], length_of(graph, in[IN_LIST]));
    ge_emit_node(graph, "gengine.Assert", 0, GE_INPUTS(is_next, in[IN_INDEX]),
                 GE_ATTRIBUTES(GE_TEXT("message", "the index {} is outside the list")));
    return GE_EMIT(graph, "gengine.Append", in[IN_LIST], in[IN_ITEM]);
}

/* The first item gives a reserved list its shape, and fills it with zeros. */
static ge_value *replace(ge_graph *graph, ge_value *const *in) {
    ge_value *first = GE_EMIT_INTS(graph, 0);
    ge_value *shape = ge_emit_concat(graph, ge_emit_dimensions(graph, in[IN_LIST], 0, 1),
                                     GE_EMIT(graph, "Shape", in[IN_ITEM]));
    ge_value *is_reserved = GE_EMIT(graph, "Equal", GE_EMIT(graph, "Size", in[IN_LIST]), first);
    ge_value *lacking =
        GE_EMIT(graph, "Where", is_reserved, GE_EMIT(graph, "ReduceProd", shape), first);
    ge_value *list = GE_EMIT(graph, "Reshape", in[IN_LIST], GE_EMIT_INTS(graph, -1));
    list = GE_EMIT(graph, "Pad", GE_EMIT(graph, "CastLike", list, in[IN_ITEM]),
                   ge_emit_concat(graph, first, lacking));
    return GE_EMIT(graph, "ScatterND", ge_emit_reshape(graph, list, shape),
                   GE_EMIT(graph, "Unsqueeze", in[IN_INDEX], first), in[IN_ITEM]);
}

static ge_graph *make_branch(ge_graph *outer, const char *name,
                             ge_value *(*body)(ge_graph *, ge_value *const *)) {
    static const char *const names[] = {"list", "index", "item"};
    ge_graph *graph = ge_graph_add_subgraph(outer, name);
    ge_value *inputs[IN_COUNT];
    for (int32_t i = 0; graph && i < IN_COUNT; i++) {
        ge_port port = {.size = sizeof port, .name = names[i], .tensor.rank = GE_UNKNOWN};
        inputs[i] = ge_graph_add_input(graph, &port);
    }
    if (graph) {
        ge_graph_add_output(graph, body(graph, inputs), NULL);
    }
    return graph;
}

static ge_value *scalar_index(mindspore_op *op, int32_t input) {
    return GE_EMIT(op->graph, "Squeeze", mindspore_indices(op, input));
}

static void lower_set_item(mindspore_op *op) {
    ge_graph *graph = op->graph;
    ge_value *list = mindspore_raw(op, IN_LIST);
    ge_value *index = scalar_index(op, IN_INDEX);
    ge_value *exists = GE_EMIT(graph, "Less", index, length_of(graph, list));
    FINISH(op, "Identity",
           mindspore_choose(graph, exists, make_branch(graph, "replace_item", replace),
                            make_branch(graph, "append_item", append),
                            GE_INPUTS(list, index, mindspore_raw(op, IN_ITEM))));
}

static void lower_get_item(mindspore_op *op) {
    FINISH(op, "Gather", mindspore_raw(op, IN_LIST), scalar_index(op, IN_INDEX));
}

static void lower_reserve(mindspore_op *op) {
    enum { TYPE };
    ge_graph *graph = op->graph;
    ge_type type = mindspore_type(mindspore_long(op, TYPE, 0));
    ge_value *zero = ge_emit_scalar(graph, mindspore_held_type(type), &(int64_t){0});
    FINISH(op, "Expand", zero,
           ge_emit_concat(graph, mindspore_ints(op, 1), GE_EMIT_INTS(graph, 0)));
}

const mindspore_converter mindspore_lists[] = {
    {"TensorListFromTensor", 1, MINDSPORE_RAW, mindspore_lower_directly, "Identity"},
    {"TensorListGetItem", 2, MINDSPORE_RAW, lower_get_item, NULL},
    {"TensorListReserve", 2, MINDSPORE_RAW, lower_reserve, NULL},
    {"TensorListSetItem", 3, MINDSPORE_RAW, lower_set_item, NULL},
    {"TensorListStack", 1, MINDSPORE_RAW, mindspore_lower_directly, "Identity"},
    {0},
};
