/* Rewrites that drop nodes which change nothing, and merge neighbours of one kind. */
#include "primitives/symbolic.h"
#include "tensor/tensor.h"

/* A tensor with the data of a constant that has at most `most` elements, or else without data. */
static ge_tensor small_constant(const ge_value *value, int64_t most) {
    ge_tensor tensor = value ? *ge_value_tensor(value) : (ge_tensor){0};
    if (ge_value_is_constant(value) && ge_tensor_count(&tensor) <= most) {
        tensor.data = (void *)ge_value_data(value);
    }
    return tensor;
}

/* Whether it is a short constant with `number` everywhere. */
static bool is_all(const ge_value *value, double number) {
    ge_tensor tensor = small_constant(value, 2 * GE_MAX_RANK);
    bool holds = tensor.data != NULL;
    for (int64_t i = 0; holds && i < ge_tensor_count(&tensor); i++) {
        holds = ops_load(&tensor, i) == number;
    }
    return holds;
}

/* Replaces the node's output by `value` if the two have one type and one shape. */
static ge_status replace_if_same(ge_graph *graph, const ge_node *node, ge_value *value) {
    ge_value *result = ge_node_output(node, 0);
    if (value && result &&
        ge_same_type_and_shape(ge_value_tensor(value), ge_value_tensor(result))) {
        ge_graph_replace(graph, result, value);
    }
    return GE_OK;
}

/* Whether the operands that set the output's shape are known, so that the shape rule has checked
 * all that a run would. */
static bool has_known_shape_operands(const ge_node *node) {
    for (int32_t i = 1; i < ge_node_input_count(node); i++) {
        const ge_value *operand = ge_node_input(node, i);
        if (operand && !ge_value_is_constant(operand) && !ops_is_symbolic(operand)) {
            return false;
        }
    }
    return true;
}

/* For ops that are no-ops if they keep the type and the shape. */
static ge_status drop_idle(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    return has_known_shape_operands(node) ? replace_if_same(graph, node, ge_node_input(node, 0))
                                          : GE_OK;
}

static ge_status drop_identity(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    const ge_value *training = ge_node_input(node, 2);
    bool is_inference = !training || is_all(training, 0);
    return is_inference ? ops_replace(graph, node, ge_node_input(node, 0)) : GE_OK;
}

static ge_status drop_slice(ge_graph *graph, const ge_node *node, const void *data) {
    const ge_value *steps = ge_node_input(node, 4);
    return !steps || is_all(steps, 1) ? drop_idle(graph, node, data) : GE_OK;
}

static ge_status drop_pad(ge_graph *graph, const ge_node *node, const void *data) {
    return is_all(ge_node_input(node, 1), 0) ? drop_idle(graph, node, data) : GE_OK;
}

/* `data` is the number that leaves the other operand as it is. */
static ge_status drop_neutral(ge_graph *graph, const ge_node *node, const void *data) {
    ge_value *a = ge_node_input(node, 0);
    ge_value *b = ge_node_input(node, 1);
    int neutral = *(const int *)data;
    if (is_all(b, neutral)) {
        return replace_if_same(graph, node, a);
    }
    bool commutes = ge_node_is(node, "Add") || ge_node_is(node, "Mul");
    return commutes && is_all(a, neutral) ? replace_if_same(graph, node, b) : GE_OK;
}

/* Whether every value of `narrow` is sure to come back from `wide` as it was. */
static bool holds_all(ge_type wide, ge_type narrow) {
    if (ge_type_is_narrow(wide) || ge_type_is_narrow(narrow) || wide == GE_STRING) {
        return narrow == GE_BFLOAT16 && (wide == GE_FLOAT32 || wide == GE_FLOAT64);
    }
    bool keeps_sign =
        ge_type_is_float(wide) || ge_type_is_signed(wide) || !ge_type_is_signed(narrow);
    bool keeps_fraction = ge_type_is_float(wide) || !ge_type_is_float(narrow);
    return narrow == GE_BOOL ||
           (keeps_sign && keeps_fraction && ge_type_size(wide) > ge_type_size(narrow));
}

static ge_status drop_cast(ge_graph *graph, const ge_node *node, const void *data) {
    ge_value *x = ge_node_input(node, 0);
    ge_value *origin = ge_node_input(ge_produced_by(x, "Cast"), 0);
    ge_type to = (ge_type)ge_node_int(node, "to");
    if (origin && ge_value_tensor(origin)->type == to && holds_all(ge_value_tensor(x)->type, to)) {
        return replace_if_same(graph, node, origin);
    }
    return drop_idle(graph, node, data);
}

static ge_status merge_transposes(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    ge_value *x = ge_node_input(node, 0);
    const ge_node *inner = ge_produced_by(x, "Transpose");
    int32_t rank = ge_value_tensor(x)->rank;
    int64_t perm[GE_MAX_RANK];
    int64_t first[GE_MAX_RANK];
    if (!ops_permutation(node, rank, perm) || (inner && !ops_permutation(inner, rank, first))) {
        return GE_OK;
    }
    bool moves = false;
    for (int32_t i = 0; i < rank; i++) {
        perm[i] = inner ? first[perm[i]] : perm[i];
        moves = moves || perm[i] != i;
    }
    x = inner ? ge_node_input(inner, 0) : x;
    if (moves && inner) {
        x = ge_emit(graph, "Transpose", GE_INPUTS(x), GE_ATTRIBUTES(GE_INTS("perm", rank, perm)));
    }
    return !moves || inner ? ops_replace(graph, node, x) : GE_OK;
}

/* Turns the node, together with a reshape before it, into one Reshape by a constant. */
static ge_status merge_reshapes(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    ge_value *result = ge_node_output(node, 0);
    ge_value *x = ge_node_input(node, 0);
    const ge_node *inner = ge_value_producer(x);
    if (!has_known_shape_operands(node)) {
        return GE_OK;
    }
    ge_value *sources[] = {ge_node_is_reshaping(inner) && has_known_shape_operands(inner)
                               ? ge_node_input(inner, 0)
                               : NULL,
                           x};
    for (size_t i = 0; i < GE_COUNT_OF(sources); i++) {
        const ge_tensor *from = ge_value_tensor(sources[i]);
        const ge_tensor *to = ge_value_tensor(result);
        int64_t shape[GE_MAX_RANK];
        if (from && ge_same_type_and_shape(from, to)) {
            return replace_if_same(graph, node, sources[i]);
        }
        bool gains = i == 0 || (ge_node_is(node, "Reshape") && ge_node_input(node, 1) &&
                                !ge_value_is_constant(ge_node_input(node, 1)));
        if (from && gains && ops_find_reshape_operand(from, to, shape)) {
            ge_value *list = ge_emit_ints(graph, to->rank, shape);
            return ops_replace(graph, node, GE_EMIT(graph, "Reshape", sources[i], list));
        }
    }
    return GE_OK;
}

/* Concat of one tensor, and Split into one. */
static ge_status drop_single(ge_graph *graph, const ge_node *node, const void *data) {
    bool is_single = ge_node_output_count(node) == 1 &&
                     (ge_node_is(node, "Split") || ge_node_input_count(node) == 1);
    return is_single ? drop_idle(graph, node, data) : GE_OK;
}

/* A reduction or a Squeeze may name an axis twice. This spares other plugins that case. */
static ge_status drop_repeated_axes(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    ge_value *x = ge_node_input(node, 0);
    ge_tensor stated = small_constant(ge_node_input(node, 1), 2 * GE_MAX_RANK);
    int32_t count;
    const int64_t *list = ge_node_ints(node, "axes", &count);
    if (stated.data) {
        list = stated.data;
        count = (int32_t)ge_tensor_count(&stated);
    }
    int32_t rank = ge_value_tensor(x)->rank;
    int64_t axes[GE_MAX_RANK];
    int32_t distinct = 0;
    for (uint32_t seen = 0, i = 0; rank > 0 && i < (uint32_t)count; i++) {
        int64_t axis = list[i] < 0 ? list[i] + rank : list[i];
        if (!(seen >> axis & 1)) {
            axes[distinct++] = axis;
        }
        seen |= 1U << axis;
    }
    if (distinct > 0 && distinct < count) {
        return ops_replace(graph, node,
                           ge_emit(graph, ge_node_op(node),
                                   GE_INPUTS(x, ge_emit_ints(graph, distinct, axes)),
                                   &GE_INT("keepdims", ge_node_int(node, "keepdims")),
                                   !ge_node_is(node, "Squeeze")));
    }
    return GE_OK;
}

#define AXIS_SET(OP_NAME)                                                                          \
    { "drop_repeated_axes", (OP_NAME), GE_STAGE_LOWER, drop_repeated_axes, NULL }
#define SIMPLIFY(OP_NAME, FUNCTION, DATA)                                                          \
    { #FUNCTION, (OP_NAME), GE_STAGE_SIMPLIFY, (FUNCTION), (DATA) }

static const ge_rewrite rewrites[] = {
    AXIS_SET("Squeeze"),
    AXIS_SET("ReduceSum"),
    AXIS_SET("ReduceMean"),
    AXIS_SET("ReduceMax"),
    AXIS_SET("ReduceMin"),
    AXIS_SET("ReduceProd"),
    AXIS_SET("ReduceL1"),
    AXIS_SET("ReduceL2"),
    AXIS_SET("ReduceSumSquare"),
    AXIS_SET("ReduceLogSum"),
    AXIS_SET("ReduceLogSumExp"),
    SIMPLIFY("Identity", drop_identity, NULL),
    SIMPLIFY("Dropout", drop_identity, NULL),
    SIMPLIFY("Expand", drop_idle, NULL),
    SIMPLIFY("Tile", drop_idle, NULL),
    SIMPLIFY("Concat", drop_single, NULL),
    SIMPLIFY("Split", drop_single, NULL),
    SIMPLIFY("Slice", drop_slice, NULL),
    SIMPLIFY("Pad", drop_pad, NULL),
    SIMPLIFY("Cast", drop_cast, NULL),
    SIMPLIFY("Add", drop_neutral, VARIANT(0)),
    SIMPLIFY("Sub", drop_neutral, VARIANT(0)),
    SIMPLIFY("Mul", drop_neutral, VARIANT(1)),
    SIMPLIFY("Div", drop_neutral, VARIANT(1)),
    SIMPLIFY("Pow", drop_neutral, VARIANT(1)),
    SIMPLIFY("Transpose", merge_transposes, NULL),
    SIMPLIFY("Reshape", merge_reshapes, NULL),
    SIMPLIFY("Flatten", merge_reshapes, NULL),
    SIMPLIFY("Squeeze", merge_reshapes, NULL),
    SIMPLIFY("Unsqueeze", merge_reshapes, NULL),
};

const ops_family ops_simplify_family = {REWRITES(rewrites)};
