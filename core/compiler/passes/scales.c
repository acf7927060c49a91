/* Finds the scale and zero point of the integers at a lowered graph's inputs and outputs.
 *
 * Only TFLite files state these. In ONNX they are operands of the op that quantises, and in a graph
 * file they belong to an output of the model that it calls. */
#include "base/number.h"
#include "passes.h"

#include <math.h>
#include <strings.h>

/* For each output: these end the search through recursion and through trees of calls. */
enum { MOST_STEPS = 256 };

/* The calls that the search has entered, innermost first. */
typedef struct caller {
    const ge_node *node;
    const ge_branch *branch;
    const struct caller *outer;
} caller;

static int32_t input_position(const ge_value *input) {
    int32_t position = 0;
    while (input->graph->inputs.items[position].value != input) {
        position++;
    }
    return position;
}

/* Follows a subgraph's input out to what its callers pass. */
static const ge_value *argument_of(const ge_value *value, const caller **calls) {
    for (; value && value->is_input && *calls; *calls = (*calls)->outer) {
        value = (*calls)->node->inputs[(*calls)->branch->arguments[input_position(value)]];
    }
    return value;
}

/* NaN unless it is a constant of one element. Its data may be unaligned. */
static double number_in(const ge_value *value, const caller *calls) {
    value = argument_of(value, &calls);
    const ge_tensor *tensor = value->constant ? &value->constant->tensor : NULL;
    return tensor && ge_tensor_count(tensor) == 1 ? ge_number_load(tensor->type, tensor->data).real
                                                  : NAN;
}

static const ge_value *operand_named(const ge_node *node, const char *name) {
    for (int32_t i = 0; i < node->input_count && i < node->schema->inputs.count; i++) {
        if (strcasecmp(node->schema->inputs.items[i].name, name) == 0) {
            return node->inputs[i];
        }
    }
    return NULL;
}

static ge_quantization stated_by(const ge_value *scale, const ge_value *zero_point,
                                 const caller *calls) {
    double step = scale ? number_in(scale, calls) : NAN;
    double zero = zero_point ? number_in(zero_point, calls) : 0;
    return isfinite(step) && fabs(zero) <= UINT16_MAX ? (ge_quantization){step, (int64_t)zero}
                                                      : (ge_quantization){0};
}

/* Whether every element of `value` is one of its producer's first input. */
static bool only_selects(const ge_value *value) {
    const ge_schema *schema = value->producer->schema;
    return (schema->op.flags & GE_OP_SELECTS) &&
           (value == value->producer->outputs[0] || schema->outputs.count == 1);
}

static ge_quantization of_value(const ge_value *value, const caller *calls, int *steps);

static ge_quantization of_output(const ge_graph_port *output, const caller *calls, int *steps) {
    return output->port.scale != 0 ? (ge_quantization){output->port.scale, output->port.zero_point}
                                   : of_value(output->value, calls, steps);
}

static bool differ(ge_quantization a, ge_quantization b) {
    return a.scale != b.scale || a.zero_point != b.zero_point;
}

/* All the callees must agree. */
static ge_quantization of_result(const ge_value *value, const caller *calls, int *steps) {
    const ge_node *node = value->producer;
    int32_t result = 0;
    while (node->outputs[result] != value) {
        result++;
    }
    ge_quantization agreed = {0};
    for (int32_t i = 0; i < node->dispatch->branches.count; i++) {
        caller inner = {node, &node->dispatch->branches.items[i], calls};
        ge_quantization next =
            of_output(&inner.branch->source->outputs.items[result], &inner, steps);
        if (next.scale == 0 || (i > 0 && differ(next, agreed))) {
            return (ge_quantization){0};
        }
        agreed = next;
    }
    return agreed;
}

static ge_quantization of_value(const ge_value *value, const caller *calls, int *steps) {
    value = argument_of(value, &calls);
    if (!value || !value->producer || ++*steps > MOST_STEPS) {
        return (ge_quantization){0};
    }
    if (value->producer->dispatch) {
        return of_result(value, calls, steps);
    }
    /* QuantizeLinear and all the QLinear ops name the two operands alike. */
    return only_selects(value) ? of_value(value->producer->inputs[0], calls, steps)
                               : stated_by(operand_named(value->producer, "y_scale"),
                                           operand_named(value->producer, "y_zero_point"), calls);
}

ge_quantization ge_output_quantization(const ge_graph_port *output) {
    int steps = 0;
    return of_output(output, NULL, &steps);
}

/* In DequantizeLinear and the QLinear ops, the operands after x are x_scale and x_zero_point. */
static ge_quantization of_use(const ge_use *use) {
    const ge_schema *schema = use->node->schema;
    if (use->slot + 2 >= schema->inputs.count) {
        return (ge_quantization){0};
    }
    const char *name = schema->inputs.items[use->slot].name;
    const char *next = schema->inputs.items[use->slot + 1].name;
    bool is_scale = strncasecmp(next, name, strlen(name)) == 0 &&
                    strcasecmp(next + strlen(name), "_scale") == 0;
    ge_value *const *operands = use->node->inputs + use->slot;
    return stated_by(is_scale ? operands[1] : NULL, operands[2], NULL);
}

/* All the readers must agree. */
ge_quantization ge_input_quantization(const ge_graph_port *input) {
    ge_quantization agreed = {input->port.scale, input->port.zero_point};
    for (int32_t i = 0; input->port.scale == 0 && i < input->value->uses.count; i++) {
        ge_quantization next = of_use(&input->value->uses.items[i]);
        if (next.scale == 0 || (i > 0 && differ(next, agreed))) {
            return (ge_quantization){0};
        }
        agreed = next;
    }
    return agreed;
}
