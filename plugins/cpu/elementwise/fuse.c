/* Turns float32 elementwise nodes into cpu.Elementwise, and joins those that feed each other. */
#include "elementwise.h"
#include "graph/activation.h"

/* On fewer elements, the reference kernels have less overhead. */
enum { MIN_ELEMENTS = 8 };

/* Each of these returns an operand, or -1 if the program is full or was given -1. */

static int32_t add_input(cpu_fused *fused, ge_value *value) {
    int32_t index = 0;
    while (index < fused->input_count && fused->inputs[index] != value) {
        index++;
    }
    if (index == FUSED_MAX_INPUTS || !cpu_is_float(value)) {
        return -1;
    }
    fused->inputs[index] = value;
    fused->input_count += index == fused->input_count;
    return index;
}

static int32_t add_step(cpu_fused *fused, cpu_step step) {
    if (fused->step_count == FUSED_MAX_STEPS || step.operands[0] < 0 || step.operands[1] < 0) {
        return -1;
    }
    fused->steps[fused->step_count] = step;
    return FUSED_MAX_INPUTS + fused->step_count++;
}

static int32_t add_operation(cpu_fused *fused, cpu_operation operation, int32_t a, int32_t b) {
    return add_step(fused, (cpu_step){.operation = operation, .operands = {a, b}});
}

static int32_t add_activation(cpu_fused *fused, cpu_activation activation, int32_t x) {
    return add_step(fused, (cpu_step){.activation = activation, .operands = {x, x}});
}

static int32_t add_power(cpu_fused *fused, const ge_node *node, int32_t x) {
    float exponent = 0;
    if (!cpu_match_scalar(ge_node_input(node, 1), cpu_rank(ge_node_input(node, 0)), &exponent)) {
        return -1;
    }
    if (exponent == 2 || exponent == 3) {
        int32_t square = add_operation(fused, CPU_MULTIPLY, x, x);
        return exponent == 2 ? square : add_operation(fused, CPU_MULTIPLY, square, x);
    }
    return exponent == 0.5F ? add_operation(fused, CPU_POW_HALF, x, x) : -1;
}

/* The ops that are one operation. */
static int32_t add_plain_node(cpu_fused *fused, const ge_node *node, int32_t x) {
    static const struct {
        const char *op;
        cpu_operation operation;
    } plain[] = {{"Add", CPU_ADD},
                 {"Sub", CPU_SUBTRACT},
                 {"Mul", CPU_MULTIPLY},
                 {"Div", CPU_DIVIDE},
                 {"Min", CPU_MIN},
                 {"Max", CPU_MAX},
                 {"PRelu", CPU_SLOPE},
                 {"Neg", CPU_NEGATE},
                 {"Abs", CPU_ABSOLUTE},
                 {"Sqrt", CPU_SQRT},
                 {"Reciprocal", CPU_RECIPROCAL},
                 {"Floor", CPU_FLOOR},
                 {"Ceil", CPU_CEIL},
                 {"Round", CPU_ROUND},
                 {"Sin", CPU_SIN},
                 {"Cos", CPU_COS},
                 {"Exp", CPU_EXP},
                 {"Log", CPU_LOG},
                 {"Erf", CPU_ERF},
                 {"Asin", CPU_ASIN},
                 {"Acos", CPU_ACOS},
                 {"Atan", CPU_ATAN},
                 {"Softplus", CPU_SOFTPLUS}};
    size_t found = 0;
    while (!ge_node_is(node, plain[found].op)) {
        if (++found == GE_COUNT_OF(plain)) {
            return -1;
        }
    }
    cpu_operation operation = plain[found].operation;
    int32_t second = operation >= CPU_NEGATE ? x : add_input(fused, ge_node_input(node, 1));
    return add_operation(fused, operation, x, second);
}

static int32_t add_attribute(ge_graph *graph, cpu_fused *fused, const ge_node *node,
                             const char *name) {
    return add_input(fused,
                     ge_emit_scalar(graph, GE_FLOAT32, &(float){(float)ge_node_float(node, name)}));
}

static int32_t add_node(ge_graph *graph, cpu_fused *fused, const ge_node *node, int32_t x) {
    cpu_activation activation = cpu_activation_of_node(node);
    if (activation.kind != CPU_IDENTITY) {
        return add_activation(fused, activation, x);
    }
    if (ge_node_is(node, "Elu") || ge_node_is(node, "Selu")) {
        x = add_operation(fused, CPU_ELU, x, add_attribute(graph, fused, node, "alpha"));
        return ge_node_is(node, "Elu") ? x
                                       : add_operation(fused, CPU_MULTIPLY, x,
                                                       add_attribute(graph, fused, node, "gamma"));
    }
    if (ge_node_is(node, "Celu") && ge_node_float(node, "alpha") > 0) {
        /* max(x, 0) + alpha (e^min(x / alpha, 0) - 1) */
        int32_t alpha = add_attribute(graph, fused, node, "alpha");
        int32_t below = add_activation(fused, (cpu_activation){CPU_CLAMP, -INFINITY, 0, NULL}, x);
        below =
            add_operation(fused, CPU_ELU, add_operation(fused, CPU_DIVIDE, below, alpha), alpha);
        x = add_activation(fused, (cpu_activation){CPU_CLAMP, 0, INFINITY, NULL}, x);
        return add_operation(fused, CPU_ADD, x, below);
    }
    if (ge_node_is(node, "Mish")) {
        int32_t gate = add_activation(fused, (cpu_activation){.kind = CPU_TANH},
                                      add_operation(fused, CPU_SOFTPLUS, x, x));
        return add_operation(fused, CPU_MULTIPLY, x, gate);
    }
    return ge_node_is(node, "Pow") ? add_power(fused, node, x) : add_plain_node(fused, node, x);
}

static bool is_worth_it(const ge_value *result) {
    if (!cpu_is_float(result)) {
        return false;
    }
    int64_t count = ge_tensor_count(ge_value_tensor(result));
    return count < 0 || count >= MIN_ELEMENTS;
}

/* An activation that is spelled as several nodes becomes one step. */
ge_status cpu_lower_activation(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    for (int32_t i = 0; i < 2 && is_worth_it(ge_node_output(node, 0)); i++) {
        ge_value *x = ge_node_input(node, i);
        cpu_activation activation;
        const ge_value *result =
            ge_value_is_constant(x) ? NULL : cpu_match_activation(x, &activation);
        if (result) {
            cpu_fused fused = {0};
            add_activation(&fused, activation, add_input(&fused, x));
            ge_graph_replace(graph, result, cpu_fused_emit(graph, &fused));
            break;
        }
    }
    return GE_OK;
}

ge_status cpu_lower_elementwise(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    if (!is_worth_it(ge_node_output(node, 0))) {
        return GE_OK;
    }
    cpu_fused fused = {0};
    if (add_node(graph, &fused, node, add_input(&fused, ge_node_input(node, 0))) >= 0) {
        ge_graph_replace(graph, ge_node_output(node, 0), cpu_fused_emit(graph, &fused));
    }
    return GE_OK;
}

/* Whether the operand is sure to be broadcast. Fusing its producer would then repeat work. */
static bool is_broadcast(const ge_tensor *operand, const ge_tensor *result) {
    for (int32_t axis = 0; axis < result->rank && operand->rank >= 0; axis++) {
        int32_t own = axis - (result->rank - operand->rank);
        if ((own < 0 || operand->shape[own] == 1) && result->shape[axis] != 1) {
            return true;
        }
    }
    return false;
}

/* Copies the steps of `from`, in which the operand `result` stands for the value `inner`. */
static int32_t append_steps(cpu_fused *to, const cpu_fused *from, const ge_value *inner,
                            int32_t result) {
    int32_t moved[FUSED_MAX_INPUTS + FUSED_MAX_STEPS], last = -1;
    for (int32_t i = 0; i < from->input_count; i++) {
        moved[i] = from->inputs[i] == inner ? result : add_input(to, from->inputs[i]);
    }
    for (int32_t i = 0; i < from->step_count; i++) {
        cpu_step step = from->steps[i];
        step.operands[0] = moved[step.operands[0]];
        step.operands[1] = moved[step.operands[1]];
        last = moved[FUSED_MAX_INPUTS + i] = add_step(to, step);
    }
    return last;
}

ge_status cpu_fuse_elementwise(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    const ge_value *result = ge_node_output(node, 0);
    for (int32_t i = 0; i < ge_node_input_count(node); i++) {
        const ge_value *inner = ge_node_input(node, i);
        const ge_node *producer = ge_fusable_producer(inner, "cpu.Elementwise");
        if (!producer || is_broadcast(ge_value_tensor(inner), ge_value_tensor(result))) {
            continue;
        }
        cpu_fused first, second, joined = {0};
        cpu_fused_read(producer, &first);
        cpu_fused_read(node, &second);
        if (append_steps(&joined, &second, inner, append_steps(&joined, &first, NULL, -1)) >= 0) {
            ge_graph_replace(graph, result, cpu_fused_emit(graph, &joined));
            break;
        }
    }
    return GE_OK;
}
