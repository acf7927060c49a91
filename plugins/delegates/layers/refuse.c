/* Decides which nodes a delegate takes: its layers, and the conversions next to them. A conversion
 * is a Q or DQ node, a Transpose or a reshape. */
#include "lowering.h"

#define MAX_DISTANCE 4 /* conversions in a row, on the way to a layer */
#define MAX_READERS 8

static const char *refuse_layer(const layer_backend *backend, const ge_node *node) {
    layer match;
    const char *reason = layer_match(node, ge_value_tensor(ge_node_input(node, 0)), &match);
    return reason ? reason : backend->refuse(&match);
}

static bool is_conversion(const ge_node *node) {
    return ge_node_is(node, "QuantizeLinear") || ge_node_is(node, "DequantizeLinear") ||
           ge_node_is(node, "Transpose") || ge_node_is_reshaping(node);
}

/* Whether all but one of the result's dimensions are known, or the same as one of the input's. */
static bool has_traceable_shape(const ge_tensor *x, const ge_tensor *y) {
    int32_t open = 0;
    for (int32_t i = 0; i < y->rank; i++) {
        bool is_found = y->shape[i] >= 0;
        for (int32_t j = 0; j < x->rank; j++) {
            is_found = is_found || x->shape[j] == y->shape[i];
        }
        open += !is_found;
    }
    return open <= 1;
}

static const char *check_conversion(const ge_node *node) {
    const ge_tensor *x = ge_value_tensor(ge_node_input(node, 0));
    const ge_tensor *y = ge_value_tensor(ge_node_output(node, 0));
    layer_operand scaled;
    layer_constant constant;
    if (x->rank < 0 || y->rank < 0 || x->rank > LAYER_MAX_RANK || y->rank > LAYER_MAX_RANK) {
        return "its rank is unknown or above 6";
    }
    if (layer_read_constant(ge_node_input(node, 0), false, &constant)) {
        return "it is folded into a constant";
    }
    if (ge_node_is(node, "QuantizeLinear") || ge_node_is(node, "DequantizeLinear")) {
        return layer_read_scale(node, &scaled) ||
                       layer_read_constant(ge_node_output(node, 0), false, &constant)
                   ? NULL
                   : "it is not between float32 and 8 bits with one constant scale";
    }
    if (x->type != GE_FLOAT32 && x->type != GE_INT8 && x->type != GE_UINT8) {
        return "it is neither float32 nor 8-bit";
    }
    return has_traceable_shape(x, y) ? NULL : "more than one of its dimensions is unknown";
}

typedef enum neighbour { AT_EDGE, TAKEN, REFUSED } neighbour;

/* Whether the layers that follow or precede the node, past up to `steps` conversions, are taken.
 * One taken reader will do. AT_EDGE means that there is no layer on that side. */
static neighbour classify_neighbours(const layer_backend *backend, const ge_node *node,
                                     bool forwards, int steps) {
    const ge_value *input = ge_node_input(node, 0);
    int32_t limit = !forwards ? 1 : ge_value_is_constant(input) ? INT32_MAX : MAX_READERS;
    neighbour found = AT_EDGE;
    for (int32_t i = 0; found != TAKEN && i < limit; i++) {
        const ge_node *next =
            forwards ? ge_value_reader(ge_node_output(node, 0), i) : ge_value_producer(input);
        if (!next) {
            break;
        }
        neighbour verdict = REFUSED;
        if (!is_conversion(next)) {
            verdict = refuse_layer(backend, next) ? REFUSED : TAKEN;
        } else if (steps > 0 && !check_conversion(next)) {
            verdict = classify_neighbours(backend, next, forwards, steps - 1);
        }
        found = verdict == AT_EDGE ? found : verdict;
    }
    return found;
}

const char *layer_refuse(void *self, const ge_node *node) {
    const layer_backend *backend = ((const layer_device *)self)->backend;
    if (!is_conversion(node)) {
        return refuse_layer(backend, node);
    }
    const char *reason = check_conversion(node);
    if (reason) {
        return reason;
    }
    neighbour before = classify_neighbours(backend, node, false, MAX_DISTANCE);
    neighbour after = classify_neighbours(backend, node, true, MAX_DISTANCE);
    /* A refused op keeps its Q and DQ nodes, which the CPU may fuse with it. */
    bool is_wanted = (before == TAKEN || after == TAKEN) &&
                     !(ge_node_is(node, "QuantizeLinear") && before == REFUSED) &&
                     !(ge_node_is(node, "DequantizeLinear") && after == REFUSED);
    return is_wanted ? NULL : "the op that it serves is not delegated";
}
