/* Computes float16 and bfloat16 graphs in float32, so that they reach the tuned kernels and the
 * fusions.
 *
 * A widened node's results go through ops.Narrow, which the next widened node looks through. So a
 * value is rounded to 16 bits only where it leaves the graph, or where the graph says Cast. */
#include "primitives/op.h"
#include "tensor/tensor.h"

#define NARROW "ops.Narrow"

/* Ops for which the type itself matters, and the core's own. */
/* clang-format off */
static const char *const never_widened[] = {
    "BitCast", "Cast", "CastLike", "EyeLike", "QuantizeLinear", "RandomNormalLike",
    "RandomUniformLike", "Shape", "Size", "Call", "Case", "Partial", "Switch", "While"};
/* clang-format on */

/* Ops that only move elements. They keep 16 bits unless an input comes from a widened node. */
static const char *const data_movers[] = {
    "Concat",    "Expand",    "Flatten",  "Gather",  "GatherElements",
    "GatherND",  "Identity",  "Pad",      "Reshape", "ScatterElements",
    "ScatterND", "Slice",     "Split",    "Squeeze", "TensorScatter",
    "Tile",      "Transpose", "Unsqueeze"};

static ge_type type_of(const ge_value *value) {
    return value ? ge_value_tensor(value)->type : GE_TYPE_UNKNOWN;
}

static bool is_half(const ge_value *value) {
    return type_of(value) == GE_FLOAT16 || type_of(value) == GE_BFLOAT16;
}

/* The float32 value that this one was narrowed from, if it was. */
static ge_value *wide_source(const ge_value *value) {
    return ge_node_input(ge_produced_by(value, NARROW), 0);
}

static bool should_widen(const ge_node *node) {
    bool reads_half = false;
    bool follows_wide = false;
    bool has_container = ge_type_is_container(type_of(ge_node_output(node, 0)));
    for (int32_t i = 0; i < ge_node_input_count(node); i++) {
        has_container = has_container || ge_type_is_container(type_of(ge_node_input(node, i)));
        if (is_half(ge_node_input(node, i))) {
            reads_half = true;
            follows_wide = follows_wide || wide_source(ge_node_input(node, i));
        }
    }
    bool has_domain = reads_half && strchr(ge_node_op(node), '.');
    return reads_half && !has_domain && !has_container &&
           !ge_node_is_any(node, never_widened, GE_COUNT_OF(never_widened)) &&
           (follows_wide || !ge_node_is_any(node, data_movers, GE_COUNT_OF(data_movers)));
}

static ge_status widen_node(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    if (!should_widen(node)) {
        return GE_OK;
    }
    int32_t count = ge_node_input_count(node);
    ge_value **inputs = ge_graph_allocate(graph, count, sizeof *inputs);
    for (int32_t i = 0; inputs && i < count; i++) {
        inputs[i] = ge_node_input(node, i);
        if (wide_source(inputs[i])) {
            inputs[i] = wide_source(inputs[i]);
        } else if (is_half(inputs[i])) {
            inputs[i] = ge_emit_cast(graph, inputs[i], GE_FLOAT32);
        }
    }
    const ge_node *wide = inputs ? ge_emit_like(graph, node, inputs, count) : NULL;
    for (int32_t i = 0; wide && i < ge_node_output_count(node); i++) {
        ge_value *result = ge_node_output(wide, i);
        if (is_half(ge_node_output(node, i)) && !is_half(result)) {
            result = ge_emit(graph, NARROW, GE_INPUTS(result),
                             GE_ATTRIBUTES(GE_INT("to", type_of(ge_node_output(node, i)))));
        }
        ge_graph_replace(graph, ge_node_output(node, i), result);
    }
    return GE_OK;
}

static ge_status skip_narrowing(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    ge_value *source = wide_source(ge_node_input(node, 0));
    if (source && ge_node_int(node, "to") == GE_FLOAT32) {
        return ops_replace(graph, node, source);
    }
    if (source && ge_node_int(node, "to") == type_of(ge_node_input(node, 0))) {
        /* Simplification drops such a Cast too, and both ways must round at the same places. */
        return ops_replace(graph, node, ge_node_input(node, 0));
    }
    return GE_OK;
}

static const ge_op ops[] = {
    OP(NARROW, 1, "wide:float32", "narrow:float16|bfloat16", "", "to:type",
       "Rounds a result to 16 bits.", .flags = GE_OP_PRIVATE | GE_OP_INFERS_UNRANKED,
       .infer = ops_infer_cast, .kernel = {.run = ops_run_cast, .prepare = ops_prepare_cast}),
};

static const ge_rewrite rewrites[] = {
    {"widen float16", NULL, GE_STAGE_LOWER, widen_node, NULL},
    {"skip narrowing", "Cast", GE_STAGE_LOWER, skip_narrowing, NULL},
};

const ops_family ops_float16_family = {OPS(ops), REWRITES(rewrites)};
