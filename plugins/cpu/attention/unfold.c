/* Undoes the folding of heads into the batch, which PyTorch's attention layers do for `bmm`:
 *
 *   [batch, heads, rows, columns] -> [batch * heads, rows, columns] -> MatMul, Softmax -> and back
 *
 * Without the Reshapes between its steps, attention can be recognised. */
#include "attention.h"

enum { MAX_DEPTH = 4 };

static const ge_node *producer_behind_reshapes(const ge_value *value) {
    const ge_node *node = ge_value_producer(value);
    for (int i = 0; i < MAX_DEPTH && ge_node_is_reshaping(node); i++) {
        node = ge_value_producer(ge_node_input(node, 0));
    }
    return node;
}

/* If the graph computes the first item of a Reshape's shape as batch * heads, that batch. */
static ge_value *batch_in_shape(const ge_node *reshape, const ge_tensor *like) {
    const ge_value *first = ge_node_input(ge_produced_by(ge_node_input(reshape, 1), "Concat"), 0);
    const ge_node *product = producer_behind_reshapes(first);
    for (int side = 0; side < 2 && ge_node_is(product, "Mul"); side++) {
        const int64_t *heads = ge_match_scalar(ge_node_input(product, side), GE_INT64);
        const ge_node *shape = producer_behind_reshapes(ge_node_input(product, !side));
        ge_value *batch = ge_node_output(shape, 0);
        if (heads && *heads > 0 && *heads == like->shape[1] && ge_node_is(shape, "Shape") &&
            ge_tensor_count(ge_value_tensor(batch)) == 1 && ge_node_int(shape, "start") >= 0) {
            const ge_tensor *measured = ge_value_tensor(ge_node_input(shape, 0));
            int64_t size = ge_dimension(measured, (int32_t)ge_node_int(shape, "start"));
            return ge_same_dimension(size, like->shape[0]) ? batch : NULL;
        }
    }
    return NULL;
}

/* Given the same batch and the same number of elements, one size of a matrix tells the other. */
static bool have_same_matrices(const ge_tensor *a, const ge_tensor *b) {
    return ge_same_dimension(a->shape[a->rank - 2], b->shape[b->rank - 2]) ||
           ge_same_dimension(a->shape[a->rank - 1], b->shape[b->rank - 1]);
}

/* The result of a Reshape, with the batch and the heads of `like`; or NULL. That is its input, if
 * the sizes are known to agree. A cache may have a batch of its own, and is split again. */
static ge_value *unfolded_reshape(ge_graph *graph, const ge_node *reshape, const ge_tensor *like,
                                  bool may_split) {
    ge_value *input = ge_node_input(reshape, 0), *result = ge_node_output(reshape, 0);
    ge_value *batch = batch_in_shape(reshape, like);
    const ge_tensor *whole = ge_value_tensor(input), *flat = ge_value_tensor(result);
    bool joins = batch || (flat->shape[0] > 0 && flat->shape[0] == ge_count_axes(like, 0, 2));
    if (joins && whole->rank == 4 && ge_same_dimension(whole->shape[0], like->shape[0]) &&
        ge_same_dimension(whole->shape[1], like->shape[1]) && have_same_matrices(whole, flat)) {
        return input;
    }
    if (!batch || !may_split) {
        return NULL;
    }
    ge_value *matrix =
        ge_emit(graph, "Shape", GE_INPUTS(result), GE_ATTRIBUTES(GE_INT("start", 1)));
    ge_value *shape =
        ge_emit(graph, "Concat", GE_INPUTS(batch, GE_EMIT_INTS(graph, like->shape[1]), matrix),
                GE_ATTRIBUTES(GE_INT("axis", 0)));
    return ge_emit(graph, "Reshape", GE_INPUTS(result, shape),
                   GE_ATTRIBUTES(GE_INT("allowzero", 1)));
}

/* The value with the batch and the heads of `like`, computed without folding them; or NULL. */
static ge_value *unfolded(ge_graph *graph, const ge_value *value, const ge_tensor *like,
                          int depth) {
    const ge_node *node = cpu_rank(value) == 3 ? ge_value_producer(value) : NULL;
    if (ge_node_is(node, "Reshape")) {
        return unfolded_reshape(graph, node, like, depth > 0);
    }
    int32_t count = 0;
    const int64_t *order = ge_node_ints(node, "perm", &count);
    bool swaps = ge_node_is(node, "Transpose") && count == 3 && order[0] == 0 && order[1] == 2;
    bool normalizes = ge_node_is(node, "Softmax") &&
                      (ge_node_int(node, "axis") == -1 || ge_node_int(node, "axis") == 2);
    if (depth == MAX_DEPTH || !ge_sole_reader(value) ||
        !(swaps || normalizes || ge_node_is(node, "MatMul"))) {
        return NULL;
    }
    ge_value *a = unfolded(graph, ge_node_input(node, 0), like, depth + 1);
    if (a && (swaps || normalizes)) {
        return swaps ? ge_emit_transpose(graph, a, GE_COUNTED(0, 1, 3, 2))
                     : GE_EMIT(graph, "Softmax", a);
    }
    ge_value *b = a ? unfolded(graph, ge_node_input(node, 1), like, depth + 1) : NULL;
    return b ? GE_EMIT(graph, "MatMul", a, b) : NULL;
}

ge_status cpu_unfold_heads(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    const ge_value *result = ge_node_output(node, 0);
    if (cpu_is_float(result) && cpu_rank(result) == 4) {
        ge_value *whole = unfolded(graph, ge_node_input(node, 0), ge_value_tensor(result), 0);
        if (cpu_rank(whole) == 4 &&
            have_same_matrices(ge_value_tensor(whole), ge_value_tensor(result))) {
            ge_graph_replace(graph, result, whole);
        }
    }
    return ge_graph_status(graph);
}
