/* Activation functions. Each keeps a NaN, and gives a finite result for a finite operand. */
#include "elementwise.h"

#include <tgmath.h>

#define CLAMP_TO_UNIT(x) ((x) < 0 ? 0 : (x) > 1 ? 1 : (x))
#define SOFTPLUS(x) (((x) < 0 ? 0 : (x)) + log1p(exp(-fabs(x))))

/* As x times a probability that does not cancel for negative x. */
static double gelu(double x, bool by_tanh) {
    if (by_tanh) {
        return x / (1 + exp(-2 * M_2_SQRTPI * M_SQRT1_2 * (x + 0.044715 * x * x * x)));
    }
    return x * (0.5 * erfc(-x * M_SQRT1_2));
}

/* The bound, if the value lies beyond it or the bound is NaN. */
#define AT_LEAST(x, bound) NAN_OR(bound, (x) < (bound), x)
#define AT_MOST(x, bound) NAN_OR(bound, (x) > (bound), x)
#define CLIP_INTEGER ((a < b ? b : a) > c ? c : a < b ? b : a)

FLOAT_LOOPS(LOOP, relu, a < 0 ? 0 : a);
SIGNED_LOOPS(LOOP, relu, a < 0 ? 0 : a);
FLOAT_LOOPS(LOOP, clip, AT_MOST(AT_LEAST(a, b), c));
SIGNED_LOOPS(LOOP, clip, CLIP_INTEGER);
BYTE_LOOPS(LOOP, clip, CLIP_INTEGER);
LOOP(clip_uint64, uint64_t, CLIP_INTEGER);
FLOAT_LOOPS(LOOP, leaky_relu, (a * (a < 0 ? p : 1)));
FLOAT_LOOPS(LOOP, prelu, (a * (a < 0 ? b : 1)));
LOOP(prelu_int64, int64_t, ((uint64_t)a * (a < 0 ? b : 1)));
LOOP(prelu_uint64, uint64_t, a);
FLOAT_LOOPS(LOOP, thresholded, a <= p ? 0 : a);
FLOAT_LOOPS(LOOP, sigmoid, 1 / (1 + exp(-a)));
FLOAT_LOOPS(LOOP, swish, a / (1 + exp(-p * a)));
FLOAT_LOOPS(LOOP, hard_sigmoid, CLAMP_TO_UNIT((p * a) + q));
FLOAT_LOOPS(LOOP, hard_swish, (a * CLAMP_TO_UNIT(a / 6 + 0.5F)));
FLOAT_LOOPS(LOOP, elu, a < 0 ? p * expm1(a) : a);
FLOAT_LOOPS(LOOP, softplus, SOFTPLUS(a));
FLOAT_LOOPS(LOOP, softsign, a / (1 + fabs(a)));
FLOAT_LOOPS(LOOP, mish, (a * tanh(SOFTPLUS(a))));
LOOP(selu, double, (q * (a < 0 ? p * expm1(a) : a)));
LOOP(celu, double, a < 0 ? p * expm1(a / p) : a);
LOOP(gelu, double, gelu(a, p));
LOOP(shrink, double, a < -p ? a + q : a <= p ? 0 : a - q);

static ge_status infer_clip(ge_call *call) {
    GE_TRY(ge_check_scalar(call, call->in[1], "min"));
    GE_TRY(ge_check_scalar(call, call->in[2], "max"));
    ge_copy_shape(call->out[0], call->in[0]);
    return GE_OK;
}

/* Clip's operands, with the type's own limits for the bounds that the node leaves out. */
typedef struct clip_operands {
    const ge_tensor *in[3];
    ge_tensor bounds[2];
    uint64_t limits[2];
} clip_operands;

static void complete_bounds(const ge_call *call, clip_operands *operands) {
    operands->in[0] = call->in[0];
    for (int i = 0; i < 2; i++) {
        ge_tensor *bound = &operands->bounds[i];
        bound->type = call->in[0]->type;
        bound->rank = 0;
        bound->data = call->in[i + 1] ? call->in[i + 1]->data : &operands->limits[i];
        if (!call->in[i + 1]) {
            ops_type_limit(bound->type, i == 1, bound->data);
        }
        operands->in[i + 1] = bound;
    }
}

static ge_status prepare_clip(ge_call *call, ge_setup *setup) {
    clip_operands operands;
    complete_bounds(call, &operands);
    return ops_plan_map(call, setup, operands.in, 3);
}

static ge_status run_clip(ge_call *call) {
    clip_operands operands;
    complete_bounds(call, &operands);
    ops_apply_map(call, operands.in);
    return GE_OK;
}

static ge_status expand_old_clip(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    ge_value *x = ge_node_input(node, 0);
    ge_type type = ge_value_tensor(x)->type;
    ge_value *low = ops_emit_number(graph, type, ge_node_float(node, "min"));
    ge_value *high = ops_emit_number(graph, type, ge_node_float(node, "max"));
    return ops_replace(graph, node, GE_EMIT(graph, "Clip", x, low, high));
}

static ge_status infer_gated(ge_call *call) {
    ge_tensor *result = call->out[0];
    ge_copy_shape(result, call->in[0]);
    return ops_unify_shape(call, result, call->in[1], -1);
}

/* `data` names the activation, which takes the node's attributes. */
static ge_status expand_gated(ge_graph *graph, const ge_node *node, const void *data) {
    ge_node_spec spec = {.size = sizeof spec,
                         .op = data,
                         .opset = ge_node_version(node),
                         .inputs = (ge_value *[]){ge_node_input(node, 0)},
                         .input_count = 1,
                         .output_count = 1};
    spec.attributes = ge_node_attributes(node, &spec.attribute_count);
    ge_value *gate = ge_node_output(ge_graph_add_node(graph, &spec), 0);
    return ops_replace(graph, node, GE_EMIT(graph, "Mul", gate, ge_node_input(node, 1)));
}

#define ACTIVATION(NAME, SINCE, ATTRIBUTE_LIST, SUMMARY, ...)                                      \
    OP(NAME, SINCE, "X:T", "Y:T", "T:float|bfloat16", ATTRIBUTE_LIST, SUMMARY, MAP(__VA_ARGS__))
#define GATED(NAME, SINCE, ATTRIBUTE_LIST, GATE)                                                   \
    OP(NAME, SINCE, "A:T B:T", "Y:T", "T:float|bfloat16", ATTRIBUTE_LIST, GATE "(A) * B.",         \
       .infer = infer_gated, .expand = expand_gated, .data = (GATE))

static const ge_op ops[] = {
    OP("Relu", 1, "X:T", "Y:T", "T:float|signed|bfloat16", "", "max(X, 0).",
       MAP(FOR_FLOATS(relu), FOR_SIGNED(relu))),
    OP("Clip", 1, "input:T", "output:T", "T:float|bfloat16",
       "min:float=-3.4028235e38 max:float=3.4028235e38", "Keeps each element between two bounds.",
       .expand = expand_old_clip),
    OP("Clip", 11, "input:T min?:T max?:T", "output:T", "T:number|bfloat16", "",
       "Keeps each element between two bounds. Where they cross, max wins.",
       MAP_WITH(infer_clip, prepare_clip, run_clip, FOR_NUMBERS(clip), FOR_BYTES(clip))),
    OP("PRelu", 1, "X:T slope:T", "Y:T", "T:float|bfloat16", "",
       "X, times its channel's slope where it is negative.", .expand = ops_expand_old_broadcast,
       .data = VARIANT(1)),
    OP("PRelu", 7, "X:T slope:T", "Y:T", "T:number|bfloat16", "",
       "X, times slope where it is negative.",
       MAP(FOR_FLOATS(prelu), FOR_TYPE(INT64, prelu_int64), FOR_TYPE(UINT64, prelu_uint64))),
    ACTIVATION("LeakyRelu", 1, "alpha:float=0.01", "X, times alpha where it is negative.",
               FOR_FLOATS(leaky_relu), .parameters = {"alpha"}),
    ACTIVATION("ThresholdedRelu", 1, "alpha:float=1", "X where it exceeds alpha, and 0 elsewhere.",
               FOR_FLOATS(thresholded), .parameters = {"alpha"}),
    ACTIVATION("Sigmoid", 1, "", "1 / (1 + exp(-X)).", FOR_FLOATS(sigmoid), .element_ns = 4),
    ACTIVATION("Swish", 24, "alpha:float=1", "X * Sigmoid(alpha * X).", FOR_FLOATS(swish),
               .parameters = {"alpha"}, .element_ns = 4),
    ACTIVATION("HardSigmoid", 1, "alpha:float=0.2 beta:float=0.5",
               "alpha * X + beta, kept between 0 and 1.", FOR_FLOATS(hard_sigmoid),
               .parameters = {"alpha", "beta"}),
    ACTIVATION("HardSwish", 14, "", "X times X / 6 + 1 / 2, which is kept between 0 and 1.",
               FOR_FLOATS(hard_swish)),
    ACTIVATION("Elu", 1, "alpha:float=1", "X, or alpha * (exp(X) - 1) where it is negative.",
               FOR_FLOATS(elu), .parameters = {"alpha"}, .element_ns = 8),
    ACTIVATION("Selu", 1, "alpha:float=1.67326319 gamma:float=1.05070102", "gamma * Elu(X).",
               FOR_TYPE(FLOAT64, selu), .parameters = {"alpha", "gamma"}, .element_ns = 8),
    ACTIVATION("Celu", 12, "alpha:float=1",
               "X, or alpha * (exp(X / alpha) - 1) where it is negative.", FOR_TYPE(FLOAT64, celu),
               .parameters = {"alpha"}, .element_ns = 8),
    ACTIVATION("Softplus", 1, "", "log(1 + exp(X)).", FOR_FLOATS(softplus), .element_ns = 15),
    ACTIVATION("Softsign", 1, "", "X / (1 + |X|).", FOR_FLOATS(softsign)),
    ACTIVATION("Mish", 18, "", "X * Tanh(Softplus(X)).", FOR_FLOATS(mish), .element_ns = 30),
    ACTIVATION("Gelu", 20, "approximate:none|tanh=none",
               "X times the normal distribution's probability of a value below X.",
               FOR_TYPE(FLOAT64, gelu), .parameters = {"approximate"}, .element_ns = 15),
    OP("Shrink", 9, "input:T", "output:T", "T:number|bfloat16", "bias:float=0 lambd:float=0.5",
       "0 within lambd of 0; elsewhere the input, moved towards 0 by bias.",
       MAP(FOR_TYPE(FLOAT64, shrink), .parameters = {"lambd", "bias"})),
    GATED("SwiGLU", 28, "alpha:float=1", "Swish"),
    GATED("GeGLU", 29, "approximate:none|tanh=none", "Gelu"),
};

const ops_family ops_activation_family = {OPS(ops)};
