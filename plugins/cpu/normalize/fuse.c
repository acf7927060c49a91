/* Recognises LayerNormalization and RMSNormalization where an exporter spelled them out:
 *
 *   d = x - mean(x), or x itself        y = d / sqrt(mean(d^2) + epsilon) * scale + bias
 */
#include "loops/view.h"
#include "normalize.h"

enum { RMS_OPSET = 23 };

typedef struct normalization {
    ge_value *x, *mean, *deviation; /* without a mean, the deviation is x */
    ge_value *scale, *bias, *result;
    int32_t axis;
    float epsilon;
} normalization;

/* The first axis of a mean over all the axes from there on; -1 for any other node. */
static int32_t first_mean_axis(const ge_node *node) {
    if (!ge_node_is(node, "ReduceMean") || !ge_node_int(node, "keepdims")) {
        return -1;
    }
    int32_t rank = cpu_rank(ge_node_input(node, 0));
    uint32_t axes = cpu_reduced_axes(node, rank, ge_value_data(ge_node_input(node, 1)));
    return axes && axes + (axes & -axes) == 1U << rank ? __builtin_ctz(axes) : -1;
}

static bool is_scalar(const ge_value *value, int32_t rank, float wanted) {
    float number = 0;
    return cpu_match_scalar(value, rank, &number) && number == wanted;
}

static bool is_power(const ge_node *node, float exponent) {
    return ge_node_is(node, "Pow") &&
           is_scalar(ge_node_input(node, 1), cpu_rank(ge_node_input(node, 0)), exponent);
}

static bool is_square(const ge_node *node) {
    return is_power(node, 2) ||
           (ge_node_is(node, "Mul") && ge_node_input(node, 0) == ge_node_input(node, 1));
}

static bool is_reciprocal(const ge_node *node) {
    return ge_node_is(node, "Reciprocal") ||
           (ge_node_is(node, "Div") &&
            is_scalar(ge_node_input(node, 0), cpu_rank(ge_node_input(node, 1)), 1));
}

/* If `value` is read only by an `op` with a constant for each normalised element, returns that
 * constant and moves `*value` on to the result. */
static ge_value *take_parameter(const normalization *found, ge_value **value, const char *op) {
    const ge_node *node = ge_fusable_reader(*value, op);
    ge_value *constant = ge_other_input(node, *value);
    if (!ge_value_is_constant(constant) || cpu_rank(constant) > cpu_rank(found->x)) {
        return NULL;
    }
    const ge_tensor *x = ge_value_tensor(found->x);
    cpu_view view = cpu_view_of(ge_value_tensor(constant), NULL, x->rank);
    for (int32_t axis = 0; axis < x->rank; axis++) {
        if (view.shape[axis] != (axis < found->axis ? 1 : x->shape[axis])) {
            return NULL;
        }
    }
    *value = ge_node_output(node, 0);
    return constant;
}

/* The result of the Mul of these two, if `factor` has such a reader among its first two. */
static ge_value *product_of(const ge_value *factor, const ge_value *other) {
    for (int32_t i = 0; i < 2 && other; i++) {
        const ge_node *node = ge_value_reader(factor, i);
        if (ge_node_is(node, "Mul") && ge_other_input(node, factor) == other) {
            return ge_node_output(node, 0);
        }
    }
    return NULL;
}

/* TensorFlow ends with x * factor + (bias - mean * factor). */
static void match_folded_mean(const ge_value *factor, normalization *found) {
    ge_value *scaled = product_of(factor, found->x), *shift = product_of(factor, found->mean);
    const ge_node *add = ge_fusable_reader(scaled, "Add");
    if (ge_node_input(ge_sole_reader(shift), 1) == shift) {
        found->bias = take_parameter(found, &shift, "Sub");
    }
    if (found->bias && add && ge_other_input(add, scaled) == shift) {
        found->result = ge_node_output(add, 0);
    }
}

/* Matches the nodes from variance + epsilon to the result. */
static void match_division(const ge_value *padded, normalization *found) {
    const ge_node *node = ge_sole_reader(padded);
    if (ge_node_is(node, "Sqrt") || is_power(node, 0.5F)) {
        node = ge_sole_reader(ge_node_output(node, 0));
        if (ge_node_is(node, "Div") && ge_node_input(node, 0) == found->deviation) {
            found->result = ge_node_output(node, 0);
        }
        node = is_reciprocal(node) ? node : NULL;
    } else {
        node = is_power(node, -0.5F) ? node : NULL;
    }
    if (node) {
        ge_value *factor = ge_node_output(node, 0);
        found->scale = take_parameter(found, &factor, "Mul");
        found->result = product_of(factor, found->deviation);
        if (!found->result) {
            match_folded_mean(factor, found);
        }
    }
}

static void emit_normalization(ge_graph *graph, normalization *found) {
    if (!found->scale && !found->bias) {
        found->scale = take_parameter(found, &found->result, "Mul");
    }
    if (found->mean && !found->bias) {
        found->bias = take_parameter(found, &found->result, "Add");
    }
    ge_value *scale = found->scale ? found->scale : ge_emit_scalar(graph, GE_FLOAT32, &(float){1});
    ge_attribute attributes[] = {GE_INT("axis", found->axis), GE_FLOAT("epsilon", found->epsilon)};
    ge_node_spec spec = {.size = sizeof spec,
                         .op = found->mean ? "LayerNormalization" : "RMSNormalization",
                         .opset = RMS_OPSET,
                         .inputs = (ge_value *[]){found->x, scale, found->bias},
                         .input_count = found->bias ? 3 : 2,
                         .output_count = 1,
                         .attributes = attributes,
                         .attribute_count = GE_COUNT_OF(attributes)};
    ge_graph_replace(graph, found->result, ge_node_output(ge_graph_add_node(graph, &spec), 0));
}

ge_status cpu_fuse_normalization(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    const ge_node *square = ge_value_producer(ge_node_input(node, 0));
    const ge_value *variance = ge_node_output(node, 0);
    const ge_node *add = ge_fusable_reader(variance, "Add");
    normalization found = {.deviation = ge_node_input(square, 0), .axis = first_mean_axis(node)};
    if (found.axis < 0 || !is_square(square) || !cpu_is_float(found.deviation) ||
        !cpu_match_scalar(ge_other_input(add, variance), cpu_rank(variance), &found.epsilon)) {
        return GE_OK;
    }
    found.x = found.deviation;
    const ge_node *subtraction = ge_produced_by(found.deviation, "Sub");
    const ge_node *mean = ge_value_producer(ge_node_input(subtraction, 1));
    if (first_mean_axis(mean) == found.axis &&
        ge_node_input(mean, 0) == ge_node_input(subtraction, 0)) {
        found.x = ge_node_input(mean, 0);
        found.mean = ge_node_output(mean, 0);
    }
    match_division(ge_node_output(add, 0), &found);
    if (found.result) {
        emit_normalization(graph, &found);
    }
    return GE_OK;
}
