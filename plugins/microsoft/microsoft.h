/* What the plugin's files share: their tables of ops, and helpers for expansions. */
#ifndef MICROSOFT_MICROSOFT_H
#define MICROSOFT_MICROSOFT_H

#include <gengine/kit/emit.h>
#include <gengine/kit/match.h>
#include <gengine/kit/operand.h>

/* The ops of one file, as `const ms_family ms_NAME_family`. plugin.c lists each NAME. */
typedef struct ms_family {
    const ge_op *ops;
    size_t count;
} ms_family;

extern const ge_rewrite ms_quantize_rewrite;

#define MS_DOMAIN "com.microsoft."
/* The type variable of an op that computes in float32, and of one that takes float64 too. */
#define MS_FLOATS "T:float32|float16|bfloat16"
#define MS_REALS "T:float|bfloat16"

/* An entry of a table of ops in ONNX Runtime's domain. The arguments are the fields of ge_op. */
#define MS_OP(NAME, INPUTS, OUTPUTS, TYPES, ATTRIBUTE_LIST, SUMMARY, ...)                          \
    {                                                                                              \
        .name = MS_DOMAIN NAME, .inputs = (INPUTS), .outputs = (OUTPUTS), .types = (TYPES),        \
        .attributes = (ATTRIBUTE_LIST), .summary = (SUMMARY), __VA_ARGS__                          \
    }

static inline int32_t ms_rank(const ge_value *x) {
    return x ? ge_value_tensor(x)->rank : GE_UNKNOWN;
}

static inline ge_type ms_type(const ge_value *x) {
    return x ? ge_value_tensor(x)->type : GE_TYPE_UNKNOWN;
}

/* An operand, as float32 if it is float16 or bfloat16. NULL if the node leaves it out. */
ge_value *ms_wide_input(ge_graph *graph, const ge_node *node, int32_t input);
/* The same for any value. */
ge_value *ms_widen(ge_graph *graph, ge_value *x);
/* Converts a widened value back to `type`. */
ge_value *ms_narrow(ge_graph *graph, ge_value *x, ge_type type);
/* Proposes `y`, narrowed to the output's type, for an output that the node may leave out. */
ge_status ms_replace(ge_graph *graph, const ge_node *node, int32_t output, ge_value *y);
/* The `expand` of an op of one output whose kernels see float32 in place of the 16-bit floats. */
ge_status ms_expand_halves(ge_graph *graph, const ge_node *node, const void *data);

/* A float32 constant of rank 0. */
ge_value *ms_number(ge_graph *graph, float number);
/* x + term, or x if `term` is NULL. */
ge_value *ms_add(ge_graph *graph, ge_value *x, ge_value *term);
/* x * factor. */
ge_value *ms_scale(ge_graph *graph, ge_value *x, double factor);
/* The length of an axis, which may count from the end, as an int64 list of one item. */
ge_value *ms_length(ge_graph *graph, ge_value *x, int64_t axis);
/* The positions along an axis: 0, 1, 2 and so on. */
ge_value *ms_positions(ge_graph *graph, ge_value *x, int64_t axis);
/* The start of an axis, up to the one item of `end`. */
ge_value *ms_prefix(ge_graph *graph, ge_value *x, int64_t axis, ge_value *end);
ge_value *ms_concat(ge_graph *graph, int64_t axis, ge_value *first, ge_value *second);
/* As ge_emit, for an op that came after opset 21. */
ge_value *ms_emit_recent(ge_graph *graph, const char *op, ge_value *const *inputs,
                         int32_t input_count, const ge_attribute *attributes,
                         int32_t attribute_count);
/* The attributes that the node states, and whose names pass `keeps`. */
const ge_attribute *ms_select_attributes(ge_graph *graph, const ge_node *node,
                                         bool (*keeps)(const char *name), int32_t *count);
ge_value *ms_rms_norm(ge_graph *graph, ge_value *x, ge_value *scale, int64_t axis, double epsilon);
/* MatMulInteger, times `scale`, plus an optional bias: the form that `cpu` fuses. `operands` are
 * those of MatMulInteger, with NULL for an absent zero point. */
ge_value *ms_integer_product(ge_graph *graph, ge_value *const operands[4], ge_value *scale,
                             ge_value *bias);

#endif
