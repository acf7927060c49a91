/* Gives the model's outputs the scale and zero point of the integers that reach them.
 *
 * Only TFLite files state these. In ONNX they are operands of the op that quantises, and in a graph
 * file they belong to an output of the model that it calls. */
#include "base/number.h"
#include "compile.h"

#include <math.h>
#include <strings.h>

/* For each output: these end the search through recursion and through trees of calls. */
enum { MOST_STEPS = 256 };

typedef struct quantization {
    double scale; /* 0 if there is none */
    int64_t zero_point;
} quantization;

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

/* QuantizeLinear and all the QLinear ops name the two operands alike. */
static quantization stated_by(const ge_node *node, const caller *calls) {
    const ge_value *scale = operand_named(node, "y_scale");
    const ge_value *zero_point = operand_named(node, "y_zero_point");
    double step = scale ? number_in(scale, calls) : NAN;
    double zero = zero_point ? number_in(zero_point, calls) : 0;
    return isfinite(step) && fabs(zero) <= UINT16_MAX ? (quantization){step, (int64_t)zero}
                                                      : (quantization){0};
}

/* Whether every element of `value` is one of its producer's first input. */
static bool only_selects(const ge_value *value) {
    const ge_schema *schema = value->producer->schema;
    return (schema->op.flags & GE_OP_SELECTS) &&
           (value == value->producer->outputs[0] || schema->outputs.count == 1);
}

static quantization of_value(const ge_value *value, const caller *calls, int *steps);

static quantization of_output(const ge_graph_port *output, const caller *calls, int *steps) {
    return output->port.scale != 0 ? (quantization){output->port.scale, output->port.zero_point}
                                   : of_value(output->value, calls, steps);
}

/* All the callees must agree. */
static quantization of_result(const ge_value *value, const caller *calls, int *steps) {
    const ge_node *node = value->producer;
    int32_t result = 0;
    while (node->outputs[result] != value) {
        result++;
    }
    quantization agreed = {0};
    for (int32_t i = 0; i < node->dispatch->branches.count; i++) {
        caller inner = {node, &node->dispatch->branches.items[i], calls};
        quantization next = of_output(&inner.branch->source->outputs.items[result], &inner, steps);
        bool differs = next.scale != agreed.scale || next.zero_point != agreed.zero_point;
        if (next.scale == 0 || (i > 0 && differs)) {
            return (quantization){0};
        }
        agreed = next;
    }
    return agreed;
}

static quantization of_value(const ge_value *value, const caller *calls, int *steps) {
    value = argument_of(value, &calls);
    if (!value || !value->producer || ++*steps > MOST_STEPS) {
        return (quantization){0};
    }
    if (value->producer->dispatch) {
        return of_result(value, calls, steps);
    }
    return only_selects(value) ? of_value(value->producer->inputs[0], calls, steps)
                               : stated_by(value->producer, calls);
}

void ge_find_output_scales(ge_graph *graph) {
    for (int32_t i = 0; i < graph->outputs.count; i++) {
        ge_graph_port *output = &graph->outputs.items[i];
        int steps = 0;
        quantization found = of_output(output, NULL, &steps);
        output->port.scale = found.scale;
        output->port.zero_point = found.zero_point;
    }
}
