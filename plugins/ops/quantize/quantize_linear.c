/* QuantizeLinear, DequantizeLinear and DynamicQuantizeLinear. */
#include "primitives/op.h"

#define BLOCK 256

enum { QUANTIZES, DEQUANTIZES };

/* The input as [outer, length, inner], and how the position of its scale follows from that. */
typedef struct layout {
    int64_t length, inner, block;
    int64_t outer_step, block_step, inner_step;
    ops_interval range; /* of a quantised result */
    ge_type precision;
} layout;

static bool is_per_tensor(const ge_tensor *scale) {
    return ge_tensor_count(scale) == 1;
}

static ge_status check_scale(const ge_call *call) {
    const ge_tensor *x = call->in[0];
    const ge_tensor *scale = call->in[1];
    int64_t block;
    int32_t axis;
    GE_TRY(ge_read_count(call, "block_size", 0, &block));
    if (ge_tensor_count(scale) < 0 || x->rank < 0) {
        return GE_OK;
    }
    if (is_per_tensor(scale)) {
        return ge_check_scalar(call, call->in[2], "the zero point");
    }
    GE_TRY(ge_check_node_axis(call, &axis));
    ge_tensor wanted = {.rank = 1, .shape = {x->shape[axis]}};
    if (block) {
        wanted = *x;
        wanted.shape[axis] = x->shape[axis] < 0 ? GE_UNKNOWN : ge_ceil_div(x->shape[axis], block);
    }
    GE_TRY(ops_check_shape(call, scale, "the scale", wanted.rank, wanted.shape));
    return ops_check_shape(call, call->in[2], "the zero point", scale->rank, scale->shape);
}

static ge_status infer_quantize(ge_call *call) {
    int64_t stated = ge_node_int(call->node, "output_dtype");
    int64_t type = call->in[2] ? call->in[2]->type : stated ? stated : GE_UINT8;
    if (stated && stated != type) {
        return ge_call_fail(call, "output_dtype differs from the zero point's type, %s",
                            ge_type_name(call->in[2]->type));
    }
    bool is_byte = ge_type_size((ge_type)type) == 1 && type != GE_BOOL && type != GE_FLOAT8_E8M0FNU;
    if (!is_byte && type != GE_UINT16 && type != GE_INT16) {
        return ge_call_fail(call, "the result cannot be %s", ge_type_name((ge_type)type));
    }
    ge_type precision = (ge_type)ge_node_int(call->node, "precision");
    if (precision && !(ge_type_is_float(precision) && ge_type_size(precision) > 1)) {
        return ge_call_fail(call, "precision cannot be %s", ge_type_name(precision));
    }
    call->out[0]->type = (ge_type)type;
    ge_copy_shape(call->out[0], call->in[0]);
    return check_scale(call);
}

/* Gives the operands the type of `precision`, so that no kernel for float32 takes the node. */
static ge_status expand_precision(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    ge_type precision = (ge_type)ge_node_int(node, "precision");
    ge_value *x = ge_node_input(node, 0), *scale = ge_node_input(node, 1);
    if (!precision || precision == GE_FLOAT32 ||
        (ge_value_tensor(x)->type == precision && ge_value_tensor(scale)->type == precision)) {
        return GE_OK;
    }
    x = ge_emit_cast(graph, x, precision);
    scale = ge_emit_cast(graph, scale, precision);
    return ops_replace(
        graph, node,
        ge_node_output(ge_emit_like(graph, node, GE_INPUTS(x, scale, ge_node_input(node, 2))), 0));
}

static ge_status infer_dequantize(ge_call *call) {
    ge_type type = (ge_type)ge_node_int(call->node, "output_dtype");
    type = type ? type : call->in[1]->type == GE_FLOAT8_E8M0FNU ? GE_FLOAT32 : call->in[1]->type;
    if (type != GE_FLOAT32 && type != GE_FLOAT16 && type != GE_BFLOAT16) {
        return ge_call_fail(call, "output_dtype must be float32, float16 or bfloat16");
    }
    call->out[0]->type = type;
    ge_copy_shape(call->out[0], call->in[0]);
    return check_scale(call);
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    const ge_tensor *x = call->in[0];
    layout plan = {.length = 1, .inner = ge_tensor_count(x), .block = 1};
    if (!is_per_tensor(call->in[1])) {
        int32_t axis = ge_node_axis(call, x->rank);
        int64_t block = ge_node_int(call->node, "block_size");
        plan.length = x->shape[axis];
        plan.inner = ge_count_axes(x, axis + 1, x->rank);
        plan.block_step = 1;
        if (block) {
            plan.block = block;
            plan.outer_step = ge_ceil_div(plan.length, block) * plan.inner;
            plan.block_step = plan.inner;
            plan.inner_step = 1;
        }
    }
    if (ops_variant(call) == QUANTIZES) {
        ge_type type = call->out[0]->type;
        bool overflows = ge_type_is_float(type) && !ge_node_int(call->node, "saturate");
        plan.range = overflows ? (ops_interval){-INFINITY, INFINITY} : ops_type_range(type);
        plan.precision = (ge_type)ge_node_int(call->node, "precision");
    }
    setup->cost_ns = 30 + 4.0 * (double)ge_tensor_count(x);
    return ge_call_keep(call, &plan, sizeof plan);
}

/* In float32, as in other runtimes, so that near-ties fall the same way. */
static double divide(double value, double scale) {
    return (float)value / (float)scale;
}

/* Elements whose scales and zero points lie `step` apart, from `position` on. */
typedef struct stretch {
    int64_t position, step, count;
} stretch;

static stretch find_stretch(const layout *plan, int64_t element) {
    int64_t line = element / plan->inner, within = element % plan->inner;
    int64_t along = line % plan->length, left = plan->length - along;
    int64_t position = line / plan->length * plan->outer_step +
                       along / plan->block * plan->block_step + within * plan->inner_step;
    if (plan->inner > 1) {
        return (stretch){position, plan->inner_step, plan->inner - within};
    }
    return plan->block == 1
               ? (stretch){position, 1, left}
               : (stretch){position, 0, ge_min(left, plan->block - along % plan->block)};
}

static double divide_in(ge_type precision, double value, double scale) {
    if (!precision || precision == GE_FLOAT32) {
        return divide(value, scale);
    }
    ge_tensor rounded = {.data = &(uint64_t){0}, .type = precision};
    ops_store(&rounded, 0, value / scale);
    return ops_load(&rounded, 0);
}

static void convert_stretch(const ge_call *call, stretch part, double *values) {
    const layout *plan = call->prepared;
    double scales[BLOCK], zeros[BLOCK];
    ops_load_n(call, call->in[1], part.position, 1, part.step ? part.count : 1, scales);
    ops_load_n(call, call->in[2], part.position, 1, part.step ? part.count : 1, zeros);
    if (ops_variant(call) == DEQUANTIZES) {
        for (int64_t i = 0; i < part.count; i++) {
            values[i] = (values[i] - zeros[i * part.step]) * scales[i * part.step];
        }
        return;
    }
    bool rounds = !ge_type_is_float(call->out[0]->type);
    for (int64_t i = 0; i < part.count; i++) {
        double quotient = divide_in(plan->precision, values[i], scales[i * part.step]);
        double zero = zeros[i * part.step];
        values[i] = rounds ? ops_round_into(plan->range, quotient, zero)
                           : ops_saturate(plan->range, quotient + zero);
    }
}

static void convert_block(void *context, int64_t index, void *scratch) {
    (void)scratch;
    const ge_call *call = context;
    int64_t first = index * BLOCK;
    int64_t count = ge_min(ge_tensor_count(call->in[0]) - first, BLOCK);
    double values[BLOCK];
    ops_load_n(call, call->in[0], first, 1, count, values);
    for (int64_t done = 0; done < count;) {
        stretch part = find_stretch(call->prepared, first + done);
        part.count = ge_min(part.count, count - done);
        convert_stretch(call, part, values + done);
        done += part.count;
    }
    ops_store_n(call, call->out[0], first, 1, count, values);
}

static ge_status run(ge_call *call) {
    ge_parallel_for(call, ge_ceil_div(ge_tensor_count(call->in[0]), BLOCK), convert_block, call);
    return GE_OK;
}

static ge_status infer_dynamic(ge_call *call) {
    ge_copy_shape(call->out[0], call->in[0]);
    call->out[1]->rank = call->out[2]->rank = 0;
    return GE_OK;
}

static ge_status run_dynamic(ge_call *call) {
    const float *x = call->in[0]->data;
    uint8_t *y = call->out[0]->data;
    int64_t count = ge_tensor_count(call->in[0]);
    float lowest = 0;
    float highest = 0;
    GE_FOR_ELEMENTS(call, i, count) {
        lowest = x[i] < lowest ? x[i] : lowest;
        highest = x[i] > highest ? x[i] : highest;
    }
    float scale = highest == lowest ? 1 : (highest - lowest) / UINT8_MAX;
    ops_interval range = ops_type_range(GE_UINT8);
    double zero = ops_round_into(range, divide(-lowest, scale), 0);
    GE_FOR_ELEMENTS(call, i, count) {
        y[i] = (uint8_t)ops_round_into(range, divide(x[i], scale), zero);
    }
    ops_store(call->out[1], 0, scale);
    ops_store(call->out[2], 0, zero);
    return GE_OK;
}

#define QUANTIZED "Q:int8|uint8|int16|uint16|narrow"
#define SCALE_LAYOUT "axis:int=1 block_size:int=0 output_dtype?:type"

static const ge_op ops[] = {
    OP("QuantizeLinear", 10, "x:T y_scale:S y_zero_point?:Q", "y:Q",
       "T:float|bfloat16|int32 S:float|bfloat16|float8_e8m0fnu|int32 " QUANTIZED,
       SCALE_LAYOUT " saturate:int=1 precision:int=0",
       "round(x / scale) + zero_point, saturated; by tensor, axis or block.",
       .flags = GE_OP_INFERS_UNRANKED, .infer = infer_quantize, .expand = expand_precision,
       .kernel = {.run = run, .prepare = prepare}, .data = VARIANT(QUANTIZES)),
    OP("DequantizeLinear", 10, "x:Q x_scale:S x_zero_point?:Q", "y:T",
       QUANTIZED "|int32 S:float32|float16|bfloat16|float8_e8m0fnu T:float32|float16|bfloat16",
       SCALE_LAYOUT, "(x - zero_point) * scale; by tensor, axis or block.",
       .flags = GE_OP_INFERS_UNRANKED | GE_OP_FOLDS_LATE, .infer = infer_dequantize,
       .kernel = {.run = run, .prepare = prepare}, .data = VARIANT(DEQUANTIZES)),
    OP("DynamicQuantizeLinear", 11, "x:float32", "y:uint8 y_scale:float32 y_zero_point:uint8", "",
       "", "Quantises to the range that the elements and 0 span.", .flags = GE_OP_INFERS_UNRANKED,
       .infer = infer_dynamic, .kernel.run = run_dynamic),
};

const ops_family ops_quantize_linear_family = {OPS(ops)};
