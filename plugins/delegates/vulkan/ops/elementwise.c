/* Arithmetic, comparisons, activations, casts and quantisation. */
#include "ops.h"

#include <math.h>

static gpu_view attribute(const gpu_call *call, const char *name) {
    return gpu_number(call->builder, ge_node_float(call->node, name));
}

static gpu_view negate(gpu_builder *builder, gpu_view truth) {
    return gpu_apply_number(builder, GPU_EQUAL, truth, 0);
}

/* The variant is the opcode. */
static void lower_instruction(const gpu_call *call) {
    call->out[0] = gpu_apply(call->builder, (uint8_t)call->variant, call->in);
}

/* The same, for those whose integers may leave their type's range. */
static void lower_arithmetic(const gpu_call *call) {
    ge_type type = gpu_output_type(call->node);
    gpu_view y = gpu_apply(call->builder, (uint8_t)call->variant, call->in);
    if (call->variant == GPU_DIVIDE && !ge_type_is_float(type)) {
        y = GPU_APPLY(call->builder, GPU_TRUNCATE, y);
    }
    call->out[0] = gpu_check_type(call->builder, y, type);
}

static void lower_swapped(const gpu_call *call) {
    call->out[0] = GPU_APPLY(call->builder, (uint8_t)call->variant, call->in[1], call->in[0]);
}

static void lower_neg(const gpu_call *call) {
    gpu_view y = gpu_apply_number(call->builder, GPU_MULTIPLY, call->in[0], -1);
    call->out[0] = gpu_check_type(call->builder, y, gpu_output_type(call->node));
}

static void lower_reciprocal(const gpu_call *call) {
    call->out[0] = GPU_APPLY(call->builder, GPU_DIVIDE, gpu_number(call->builder, 1), call->in[0]);
}

/* The variant is the phase, in quarter turns. */
static void lower_sine(const gpu_call *call) {
    gpu_view x = gpu_apply_numbers(call->builder, GPU_CHECK, call->in[0], -4096, 4096);
    call->out[0] = gpu_apply_number(call->builder, GPU_SINE, x, call->variant);
}

static void lower_not(const gpu_call *call) {
    call->out[0] = negate(call->builder, call->in[0]);
}

static void lower_xor(const gpu_call *call) {
    call->out[0] = negate(call->builder, gpu_apply(call->builder, GPU_EQUAL, call->in));
}

static void lower_is_inf(const gpu_call *call) {
    bool above = ge_node_int(call->node, "detect_positive");
    bool below = ge_node_int(call->node, "detect_negative");
    gpu_view x = above && below ? GPU_APPLY(call->builder, GPU_ABSOLUTE, call->in[0]) : call->in[0];
    call->out[0] = gpu_apply_number(call->builder, GPU_EQUAL, x,
                                    above   ? INFINITY
                                    : below ? -INFINITY
                                            : NAN);
}

static void lower_relu(const gpu_call *call) {
    call->out[0] = gpu_apply_numbers(call->builder, GPU_CLAMP, call->in[0], 0, INFINITY);
}

static void lower_clip(const gpu_call *call) {
    gpu_view operands[3] = {call->in[0]};
    for (int32_t i = 1; i < 3; i++) {
        operands[i] = call->in[i].buffer ? gpu_coalesce(call->in[i])
                                         : gpu_number(call->builder, i == 1 ? -INFINITY : INFINITY);
    }
    call->out[0] = gpu_apply(call->builder, GPU_CLAMP, operands);
}

static void lower_leaky_relu(const gpu_call *call) {
    call->out[0] = GPU_APPLY(call->builder, GPU_PRELU, call->in[0], attribute(call, "alpha"));
}

static void lower_thresholded_relu(const gpu_call *call) {
    gpu_builder *builder = call->builder;
    gpu_view is_low = GPU_APPLY(builder, GPU_LESS_OR_EQUAL, call->in[0], attribute(call, "alpha"));
    call->out[0] = GPU_APPLY(builder, GPU_SELECT, is_low, gpu_number(builder, 0), call->in[0]);
}

static gpu_view hard_sigmoid(const gpu_call *call, double alpha, double beta) {
    gpu_view line = gpu_apply_numbers(call->builder, GPU_MULTIPLY_ADD, call->in[0], alpha, beta);
    return gpu_apply_numbers(call->builder, GPU_CLAMP, line, 0, 1);
}

static void lower_hard_sigmoid(const gpu_call *call) {
    call->out[0] =
        hard_sigmoid(call, ge_node_float(call->node, "alpha"), ge_node_float(call->node, "beta"));
}

static void lower_hard_swish(const gpu_call *call) {
    call->out[0] =
        GPU_APPLY(call->builder, GPU_MULTIPLY, call->in[0], hard_sigmoid(call, 1.0 / 6, 0.5));
}

static void lower_swish(const gpu_call *call) {
    gpu_builder *builder = call->builder;
    gpu_view gate = GPU_APPLY(builder, GPU_MULTIPLY, call->in[0], attribute(call, "alpha"));
    gate = GPU_APPLY(builder, GPU_SIGMOID, gate);
    call->out[0] = GPU_APPLY(builder, GPU_MULTIPLY, call->in[0], gate);
}

static void lower_mish(const gpu_call *call) {
    gpu_builder *builder = call->builder;
    gpu_view gate = GPU_APPLY(builder, GPU_SOFTPLUS, call->in[0]);
    gate = GPU_APPLY(builder, GPU_TANH, gate);
    call->out[0] = GPU_APPLY(builder, GPU_MULTIPLY, call->in[0], gate);
}

static void lower_softsign(const gpu_call *call) {
    gpu_builder *builder = call->builder;
    gpu_view divisor = GPU_APPLY(builder, GPU_ABSOLUTE, call->in[0]);
    divisor = gpu_apply_number(builder, GPU_ADD, divisor, 1);
    call->out[0] = GPU_APPLY(builder, GPU_DIVIDE, call->in[0], divisor);
}

enum { AS_ELU, AS_CELU, AS_SELU };

static void lower_elu(const gpu_call *call) {
    double alpha = ge_node_float(call->node, "alpha");
    gpu_view y = gpu_apply_numbers(call->builder, GPU_ELU, call->in[0], alpha,
                                   call->variant == AS_CELU ? 1 / alpha : 1);
    call->out[0] = call->variant == AS_SELU
                       ? GPU_APPLY(call->builder, GPU_MULTIPLY, y, attribute(call, "gamma"))
                       : y;
}

static void lower_gelu(const gpu_call *call) {
    bool by_tanh = ge_node_int(call->node, "approximate");
    call->out[0] = GPU_APPLY(call->builder, by_tanh ? GPU_GELU_TANH : GPU_GELU, call->in[0]);
}

static void lower_cast(const gpu_call *call) {
    gpu_builder *builder = call->builder;
    ge_type from = gpu_input_type(call->node, 0), to = gpu_output_type(call->node);
    gpu_view x = call->in[0];
    if (to == GE_BOOL) {
        x = from == GE_BOOL ? x : negate(builder, negate(builder, x));
    } else if (to == GE_FLOAT16) {
        x = GPU_APPLY(builder, GPU_ROUND_TO_FLOAT16, x);
    } else if (ge_type_is_float(from) && !ge_type_is_float(to)) {
        x = gpu_check_type(builder, GPU_APPLY(builder, GPU_TRUNCATE, x), to);
    } else if (!ge_type_is_float(to) && from != GE_BOOL &&
               (gpu_lowest(from) < gpu_lowest(to) || gpu_highest(from) > gpu_highest(to))) {
        x = gpu_check_type(builder, x, to);
    } else if (gpu_is_constant(x)) {
        gpu_check_exact(builder, x);
    }
    call->out[0] = x;
}

static void lower_indices(const gpu_call *call) {
    call->out[0] = gpu_apply_numbers(call->builder, GPU_CHECK, call->in[0], 0, GPU_INTEGER_LIMIT);
}

/* A scale or a zero point, so that it broadcasts. */
static gpu_view read_parameter(const gpu_call *call, int32_t input) {
    gpu_view list = call->in[input];
    return !list.buffer ? gpu_number(call->builder, 0)
           : gpu_count(list) == 1
               ? gpu_coalesce(list)
               : gpu_along_axis(call->builder, list, gpu_node_axis(call), call->in[0].rank);
}

static void lower_quantize(const gpu_call *call) {
    gpu_builder *builder = call->builder;
    ge_type type = gpu_output_type(call->node);
    gpu_view y = GPU_APPLY(builder, GPU_QUANTIZE, call->in[0], read_parameter(call, 1),
                           read_parameter(call, 2));
    y = gpu_apply_numbers(builder, GPU_CLAMP, y, gpu_lowest(type), gpu_highest(type));
    call->out[0] = gpu_check_type(builder, y, type);
}

static void lower_dequantize(const gpu_call *call) {
    gpu_builder *builder = call->builder;
    gpu_view x = call->in[0];
    if (gpu_dequantizes_constants(call->node) && gpu_is_constant(x)) {
        gpu_source source = x.buffer->source;
        source.dequantization = gpu_read_dequantization(call->node);
        source.value = ge_node_output(call->node, 0);
        call->out[0] = gpu_add_constant(builder, source, x);
        return;
    }
    x = call->in[2].buffer ? GPU_APPLY(builder, GPU_SUBTRACT, x, read_parameter(call, 2)) : x;
    call->out[0] = GPU_APPLY(builder, GPU_MULTIPLY, x, read_parameter(call, 1));
}

bool gpu_dequantizes_constants(const ge_node *node) {
    const ge_value *zero_point = ge_node_input(node, 2);
    return ge_node_is(node, "DequantizeLinear") && ge_value_is_constant(ge_node_input(node, 0)) &&
           ge_value_is_constant(ge_node_input(node, 1)) &&
           (!zero_point || ge_value_is_constant(zero_point));
}

static const char *refuse_quantization(const ge_node *node) {
    bool quantizes = ge_node_is(node, "QuantizeLinear");
    ge_type real = quantizes ? gpu_input_type(node, 0) : gpu_output_type(node);
    if (real != GE_FLOAT32 || (quantizes && (gpu_input_type(node, 1) != GE_FLOAT32 ||
                                             ge_type_size(gpu_output_type(node)) > 2))) {
        return "it is not between float32 and integers of 8 or 16 bits";
    }
    return ge_node_int(node, "block_size") && !gpu_dequantizes_constants(node)
               ? "only constants may be quantised in blocks"
               : NULL;
}

const char *gpu_refuse_integers(const ge_node *node) {
    return ge_type_is_float(gpu_input_type(node, 0)) ? NULL : "it takes this op only on floats";
}

const gpu_op gpu_elementwise_ops[] = {
    {"Add", lower_arithmetic, .variant = GPU_ADD},
    {"Sub", lower_arithmetic, .variant = GPU_SUBTRACT},
    {"Mul", lower_arithmetic, .variant = GPU_MULTIPLY},
    {"Div", lower_arithmetic, .variant = GPU_DIVIDE},
    {"Abs", lower_arithmetic, .variant = GPU_ABSOLUTE},
    {"PRelu", lower_arithmetic, .variant = GPU_PRELU},
    {"Neg", .lower = lower_neg},
    {"Reciprocal", .lower = lower_reciprocal},
    {"Pow", lower_instruction, GPU_POWER, .refuse = gpu_refuse_integers},
    {"Min", lower_instruction, .variant = GPU_MINIMUM},
    {"Max", lower_instruction, .variant = GPU_MAXIMUM},
    {"Sign", lower_instruction, .variant = GPU_SIGN},
    {"Floor", lower_instruction, .variant = GPU_FLOOR},
    {"Ceil", lower_instruction, .variant = GPU_CEILING},
    {"Round", lower_instruction, .variant = GPU_ROUND},
    {"Sqrt", lower_instruction, .variant = GPU_SQUARE_ROOT},
    {"Exp", lower_instruction, .variant = GPU_EXP},
    {"Expm1", lower_instruction, .variant = GPU_EXPM1},
    {"Log", lower_instruction, .variant = GPU_LOG},
    {"Log1p", lower_instruction, .variant = GPU_LOG1P},
    {"Tanh", lower_instruction, .variant = GPU_TANH},
    {"Sin", lower_sine, .variant = 0},
    {"Cos", lower_sine, .variant = 1},
    {"Erf", lower_instruction, GPU_ERF, .refuse = gpu_refuse_integers},

    {"Equal", lower_instruction, .variant = GPU_EQUAL},
    {"Less", lower_instruction, .variant = GPU_LESS},
    {"LessOrEqual", lower_instruction, .variant = GPU_LESS_OR_EQUAL},
    {"Greater", lower_swapped, .variant = GPU_LESS},
    {"GreaterOrEqual", lower_swapped, .variant = GPU_LESS_OR_EQUAL},
    {"IsNaN", lower_instruction, .variant = GPU_IS_NAN},
    {"IsInf", .lower = lower_is_inf},
    {"And", lower_instruction, .variant = GPU_MINIMUM},
    {"Or", lower_instruction, .variant = GPU_MAXIMUM},
    {"Xor", .lower = lower_xor},
    {"Not", .lower = lower_not},
    {"Where", lower_instruction, .variant = GPU_SELECT},

    {"Relu", .lower = lower_relu},
    {"Clip", .lower = lower_clip},
    {"LeakyRelu", .lower = lower_leaky_relu},
    {"ThresholdedRelu", .lower = lower_thresholded_relu},
    {"Sigmoid", lower_instruction, .variant = GPU_SIGMOID},
    {"Softplus", lower_instruction, .variant = GPU_SOFTPLUS},
    {"Softsign", .lower = lower_softsign},
    {"HardSigmoid", .lower = lower_hard_sigmoid},
    {"HardSwish", .lower = lower_hard_swish},
    {"Swish", .lower = lower_swish},
    {"Mish", .lower = lower_mish},
    {"Gelu", .lower = lower_gelu},
    {"Elu", lower_elu, .variant = AS_ELU},
    {"Celu", lower_elu, .variant = AS_CELU},
    {"Selu", lower_elu, .variant = AS_SELU},

    {"Cast", .lower = lower_cast},
    {"ops.Narrow", .lower = lower_cast},
    {"litert.Indices", .lower = lower_indices},
    {"QuantizeLinear", lower_quantize, .refuse = refuse_quantization},
    {"DequantizeLinear", lower_dequantize, .refuse = refuse_quantization},
    {0},
};
