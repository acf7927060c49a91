/* Softmax, LogSoftmax and Hardmax. Before opset 13 they work on all axes from `axis` on. */
#include "lines.h"

#define ONE_AXIS_SINCE 13

static void softmax(const ge_call *call, int64_t line, double *values, int64_t length) {
    (void)line;
    double sum = 0;
    ops_subtract_largest(call, values, length);
    GE_FOR_ELEMENTS(call, i, length) {
        sum += values[i] = exp(values[i]);
    }
    GE_FOR_ELEMENTS(call, i, length) {
        values[i] /= sum;
    }
}

static void log_softmax(const ge_call *call, int64_t line, double *values, int64_t length) {
    (void)line;
    /* The maximum's term of 1 is kept apart, as it would swallow tiny ones. */
    double others = ops_shift_for_softmax(call, values, length) - 1;
    bool has_tiny_terms = others < 0.5;
    others = has_tiny_terms ? 0 : others;
    GE_FOR_ELEMENTS(call, i, has_tiny_terms ? length : 0) {
        others += values[i] < 0 ? exp(values[i]) : 0;
    }
    double logarithm = log1p(others);
    GE_FOR_ELEMENTS(call, i, length) {
        values[i] -= logarithm;
    }
}

static void hardmax(const ge_call *call, int64_t line, double *values, int64_t length) {
    (void)line;
    int64_t best = 0;
    GE_FOR_ELEMENTS(call, i, length) {
        best = isnan(values[best]) || values[i] <= values[best] ? best : i;
    }
    GE_FOR_ELEMENTS(call, i, length) {
        values[i] = i == best;
    }
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    const ge_tensor *x = call->in[0];
    int32_t first = ge_node_axis(call, x->rank);
    int32_t end = ge_node_version(call->node) < ONE_AXIS_SINCE ? x->rank : first + 1;
    return ops_prepare_lines(call, setup, ge_count_axes(x, first, end),
                             ge_count_axes(x, end, x->rank), *(const ops_line_map *)call->state);
}

/* If at most one of an old node's axes is longer than 1, the op of opset 13 means the same. Other
 * plugins then need to know only that version. */
static ge_status modernize(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    ge_value *x = ge_node_input(node, 0);
    const ge_tensor *shape = ge_value_tensor(x);
    int64_t axis = ge_node_int(node, "axis");
    if (ge_node_version(node) >= ONE_AXIS_SINCE || (shape->rank < 0 && axis != -1)) {
        return GE_OK;
    }
    int64_t first = axis < 0 ? axis + shape->rank : axis;
    int32_t long_axes = 0;
    for (int64_t i = first; shape->rank >= 0 && i < shape->rank; i++) {
        if (shape->shape[i] != 1) {
            axis = i;
            long_axes++;
        }
    }
    if (long_axes > 1) {
        return GE_OK;
    }
    x = ge_emit(graph, ge_node_op(node), GE_INPUTS(x), GE_ATTRIBUTES(GE_INT("axis", axis)));
    return ops_replace(graph, node, x);
}

/* Whether it reduces one known axis, and keeps it. */
static bool reduces_one_axis(const ge_node *node, int64_t *axis) {
    int32_t count;
    const int64_t *axes = node ? ge_node_ints(node, "axes", &count) : NULL;
    axes = axes && count == 1 ? axes : ge_match_scalar(ge_node_input(node, 1), GE_INT64);
    if (!axes || !ge_node_int(node, "keepdims")) {
        return false;
    }
    int32_t rank = ge_value_tensor(ge_node_input(node, 0))->rank;
    *axis = *axes < 0 && rank > 0 ? *axes + rank : *axes;
    return true;
}

/* Finds s - log(sum(exp(s))) with s = x - max(x), as ONNX's own function writes it. The one
 * op is faster, and keeps the digits of a probability near 1. */
static ge_status fuse_log_softmax(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    ge_value *shifted = ge_node_input(node, 0);
    const ge_node *logarithm = ge_fusable_producer(ge_node_input(node, 1), "Log");
    const ge_node *sum = ge_fusable_producer(ge_node_input(logarithm, 0), "ReduceSum");
    const ge_node *powers = ge_fusable_producer(ge_node_input(sum, 0), "Exp");
    const ge_node *shift = ge_produced_by(shifted, "Sub");
    const ge_node *maximum = ge_produced_by(ge_node_input(shift, 1), "ReduceMax");
    ge_value *x = ge_node_input(shift, 0);
    int64_t axis, axis_of_maximum;
    if (ge_node_input(powers, 0) != shifted || ge_node_input(maximum, 0) != x ||
        !reduces_one_axis(sum, &axis) || !reduces_one_axis(maximum, &axis_of_maximum) ||
        axis != axis_of_maximum) {
        return GE_OK;
    }
    x = ge_emit(graph, "LogSoftmax", GE_INPUTS(x), GE_ATTRIBUTES(GE_INT("axis", axis)));
    return ops_replace(graph, node, x);
}

#define VERSION(NAME, SINCE, AXIS, FUNCTION, SUMMARY)                                              \
    OP(NAME, SINCE, "input:T", "output:T", "T:float|bfloat16", AXIS, SUMMARY,                      \
       .infer = ops_infer_along_axis, LINES(prepare), .data = &(const ops_line_map){FUNCTION})
#define BOTH_VERSIONS(NAME, ...)                                                                   \
    VERSION(NAME, 1, "axis:int=1", __VA_ARGS__),                                                   \
        VERSION(NAME, ONE_AXIS_SINCE, "axis:int=-1", __VA_ARGS__)

static const ge_op ops[] = {
    BOTH_VERSIONS("Softmax", softmax, "Exponentials that sum to 1 along an axis."),
    BOTH_VERSIONS("LogSoftmax", log_softmax, "The logarithm of Softmax."),
    BOTH_VERSIONS("Hardmax", hardmax, "1 at the first maximum along an axis, and 0 elsewhere."),
};

static const ge_rewrite rewrites[] = {
    {"modernize-softmax", "Softmax", GE_STAGE_SIMPLIFY, modernize, NULL},
    {"modernize-log-softmax", "LogSoftmax", GE_STAGE_SIMPLIFY, modernize, NULL},
    {"fuse-log-softmax", "Sub", GE_STAGE_SIMPLIFY, fuse_log_softmax, NULL},
};

const ops_family ops_softmax_family = {OPS(ops), REWRITES(rewrites)};
