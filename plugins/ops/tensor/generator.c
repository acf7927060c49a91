/* Constant, ConstantOfShape, Range, EyeLike and OneHot, which make a tensor from a few numbers. */
#include "primitives/strided_copy.h"
#include "primitives/symbolic.h"

static ge_value *emit_strings(ge_graph *graph, const ge_node *node, const ge_attribute *value) {
    bool is_list = value->kind == GE_ATTRIBUTE_STRINGS;
    int32_t count = is_list ? value->count : 1;
    ge_string *strings = ge_graph_allocate(graph, (size_t)count + 1, sizeof *strings);
    for (int32_t i = 0; strings && i < count; i++) {
        const char *text = is_list ? ((const char *const *)value->pointer)[i] : value->pointer;
        strings[i] = (ge_string){text, strlen(text)};
    }
    return ge_graph_add_constant(graph, ge_value_name(ge_node_output(node, 0)),
                                 &(ge_tensor){strings, GE_STRING, is_list, {count}}, false);
}

static ge_status expand_constant(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    int32_t count;
    const ge_attribute *value = ge_node_attributes(node, &count);
    if (count != 1) {
        return ge_graph_fail(graph, GE_INVALID, "a Constant needs exactly one attribute");
    }
    if (value->kind == GE_ATTRIBUTE_STRING || value->kind == GE_ATTRIBUTE_STRINGS) {
        return ops_replace(graph, node, emit_strings(graph, node, value));
    }
    float real = (float)value->real;
    bool is_integer = value->kind == GE_ATTRIBUTE_INT || value->kind == GE_ATTRIBUTE_INTS;
    ge_tensor tensor = {
        (void *)value->pointer, is_integer ? GE_INT64 : GE_FLOAT32, 1, {value->count}};
    if (value->kind == GE_ATTRIBUTE_TENSOR) {
        tensor = *(const ge_tensor *)value->pointer;
    } else if (value->kind == GE_ATTRIBUTE_INT || value->kind == GE_ATTRIBUTE_FLOAT) {
        tensor.rank = 0;
        tensor.data = is_integer ? (void *)&value->integer : &real;
    }
    const char *name = ge_value_name(ge_node_output(node, 0));
    return ops_replace(graph, node, ge_graph_add_constant(graph, name, &tensor, false));
}

static ge_status infer_constant(ge_call *call) {
    int32_t count;
    const ge_attribute *value = ge_node_attributes(call->node, &count);
    ge_attribute_kind kind = count > 0 ? value->kind : GE_ATTRIBUTE_FLOAT;
    call->out[0]->type = kind == GE_ATTRIBUTE_TENSOR ? ((const ge_tensor *)value->pointer)->type
                         : kind == GE_ATTRIBUTE_INT || kind == GE_ATTRIBUTE_INTS     ? GE_INT64
                         : kind == GE_ATTRIBUTE_FLOAT || kind == GE_ATTRIBUTE_FLOATS ? GE_FLOAT32
                                                                                     : GE_STRING;
    return GE_OK;
}

static const ge_tensor *fill_value(const ge_node *node) {
    static const float zero = 0;
    static const ge_tensor fallback = {.data = (void *)&zero, .type = GE_FLOAT32};
    const ge_attribute *value = ge_node_attribute(node, "value");
    return value ? value->pointer : &fallback;
}

static ge_status infer_constant_of_shape(ge_call *call) {
    const ge_tensor *fill = fill_value(call->node);
    call->out[0]->type = fill->type;
    GE_TRY(ge_check_scalar(call, fill, "value"));
    return ops_read_symbolic_shape(call, 0, call->out[0]);
}

static ge_status prepare_fill(ge_call *call, ge_setup *setup) {
    ops_box box = ops_broadcast_box(call->out[0], &(ge_tensor){0});
    call->prepared = ops_plan_copy(call, setup, &box, call->out[0]->type);
    return call->prepared ? GE_OK : GE_NO_MEMORY;
}

static ge_status run_fill(ge_call *call) {
    ops_run_copy(call, call->prepared, call->out[0]->data, fill_value(call->node)->data);
    return GE_OK;
}

/* INT64_MAX stands for any length that is too great. */
static int64_t range_length(const ge_tensor *const *in) {
    if (ge_type_is_float(in[0]->type)) {
        double steps = ceil((ops_load(in[1], 0) - ops_load(in[0], 0)) / ops_load(in[2], 0));
        return steps >= 0x1p62 ? INT64_MAX : steps > 0 ? (int64_t)steps : 0;
    }
    int64_t delta = ops_load_int(in[2], 0);
    int64_t low = ops_load_int(in[delta < 0], 0);
    int64_t high = ops_load_int(in[delta > 0], 0);
    if (high <= low || delta == 0) {
        return 0;
    }
    uint64_t stride = delta < 0 ? 0 - (uint64_t)delta : (uint64_t)delta;
    uint64_t steps = ((uint64_t)high - (uint64_t)low - 1) / stride;
    return steps >= INT64_MAX ? INT64_MAX : (int64_t)steps + 1;
}

static ge_status infer_range(ge_call *call) {
    static const char *const names[] = {"start", "limit", "delta"};
    const ge_tensor *const *in = call->in;
    for (int i = 0; i < 3; i++) {
        GE_TRY(ge_check_scalar(call, in[i], names[i]));
    }
    if (in[2]->data && ops_load(in[2], 0) == 0) {
        return ge_call_fail(call, "delta must not be 0");
    }
    call->out[0]->rank = 1;
    if (in[0]->data && in[1]->data && in[2]->data) {
        call->out[0]->shape[0] = range_length(in);
    } else if (in[0]->data && in[2]->data && ops_load(in[0], 0) == 0 && ops_load(in[2], 0) == 1) {
        ops_symbolic_int limit = ops_evaluate_symbolic(ge_node_input(call->node, 1)).items[0];
        call->out[0]->shape[0] = limit.is_constant ? ge_max(limit.number, 0) : limit.number;
    }
    return GE_OK;
}

static void write_range(const ge_call *call, const void *context, int64_t first, int64_t end,
                        void *scratch) {
    (void)context, (void)scratch;
    const ge_tensor *y = call->out[0];
    if (ge_type_is_float(y->type)) {
        double start = ops_load(call->in[0], 0);
        double delta = ops_load(call->in[2], 0);
        for (int64_t i = first; i < end && y->type == GE_FLOAT32; i++) {
            ((float *)y->data)[i] = (float)(start + (double)i * delta);
        }
        for (int64_t i = first; i < end && y->type != GE_FLOAT32; i++) {
            ops_store(y, i, start + (double)i * delta);
        }
    } else {
        uint64_t start = ops_load_int(call->in[0], 0);
        uint64_t delta = ops_load_int(call->in[2], 0);
        for (int64_t i = first; i < end; i++) {
            ops_store_int(y, i, (int64_t)(start + (uint64_t)i * delta));
        }
    }
}

static ge_status run_range(ge_call *call) {
    ge_parallel_items(call, call->out[0]->shape[0], 2, false, write_range, NULL);
    return GE_OK;
}

static ge_status infer_eye(ge_call *call) {
    const ge_tensor *x = call->in[0];
    GE_TRY(ops_read_output_type(call, "dtype", false));
    ge_copy_shape(call->out[0], x);
    return x->rank < 0 || x->rank == 2
               ? GE_OK
               : ge_call_fail(call, "the input must be a matrix, but has the shape %s",
                              GE_SHAPE_TEXT(x));
}

static ge_status run_eye(ge_call *call) {
    const ge_tensor *y = call->out[0];
    int64_t shift = ge_min(ge_node_int(call->node, "k"), y->shape[1]);
    ops_clear(call, y->data, (int64_t)ge_tensor_bytes(y));
    GE_FOR_ROWS(call, row, y->shape[0], y->shape[1]) {
        if (row + shift >= 0 && row + shift < y->shape[1]) {
            ops_store_int(y, row * y->shape[1] + row + shift, 1);
        }
    }
    return GE_OK;
}

static ge_status infer_one_hot(ge_call *call) {
    const ge_tensor *indices = call->in[0];
    const ge_tensor *depth = call->in[1];
    ge_tensor *y = call->out[0];
    int32_t axis;
    int64_t value_count = ge_tensor_count(call->in[2]);
    GE_TRY(ge_check_scalar(call, depth, "depth"));
    if (!ge_unify_dimension(&value_count, 2)) {
        return ge_call_fail(call, "values must be [off, on], but has the shape %s",
                            GE_SHAPE_TEXT(call->in[2]));
    }
    if (depth->data && ops_load_int(depth, 0) < 0) {
        return ge_call_fail(call, "depth is negative: %" PRId64, ops_load_int(depth, 0));
    }
    GE_TRY(ge_set_rank(call, y, indices->rank + 1));
    GE_TRY(ge_check_axis(call, ge_node_int(call->node, "axis"), y->rank, &axis));
    for (int32_t i = 0; i < indices->rank; i++) {
        y->shape[i + (i >= axis)] = indices->shape[i];
    }
    y->shape[axis] = depth->data ? ops_load_int(depth, 0) : GE_UNKNOWN;
    return GE_OK;
}

static ge_status run_one_hot(ge_call *call) {
    const ge_tensor *y = call->out[0];
    ge_axis_view along = ge_view_around_axis(y, ge_node_axis(call, y->rank));
    bool counts_back = ge_node_version(call->node) >= 11;
    ops_run_copy(call, call->prepared, y->data, call->in[2]->data);
    GE_FOR_ROWS(call, i, along.outer * along.inner, along.length) {
        int64_t index = ops_load_int(call->in[0], i);
        index = index < 0 && counts_back ? index + along.length : index;
        if (index >= 0 && index < along.length) {
            int64_t position = (i / along.inner * along.length + index) * along.inner;
            ops_copy_bytes(ops_at(y, position + i % along.inner), ops_at(call->in[2], 1),
                           (int64_t)ge_type_size(y->type));
        }
    }
    return GE_OK;
}

static const ge_op ops[] = {
    OP("Constant", 1, "", "output:all", "",
       "value?:tensor value_float?:float value_floats?:floats value_int?:int value_ints?:ints "
       "value_string?:string value_strings?:strings",
       "The value of its one attribute.", .flags = GE_OP_INFERS_UNRANKED, .infer = infer_constant,
       .expand = expand_constant),
    OP("ConstantOfShape", 9, "shape!:int64", "output:all", "", "value?:tensor",
       "A tensor filled with `value`, or else with float32 zeros.", .flags = GE_OP_INFERS_UNRANKED,
       .infer = infer_constant_of_shape, .kernel = {.run = run_fill, .prepare = prepare_fill}),
    OP("Range", 11, "start!:T limit!:T delta!:T", "output:T", "T:float|signed|bfloat16",
       "stash_type:int=1", "The numbers from start up to limit, in steps of delta.",
       .flags = GE_OP_INFERS_UNRANKED, .infer = infer_range, COSTS(run_range, 2)),
    OP("EyeLike", 9, "input:all", "output:any|narrow", "", "dtype?:type k:int=0",
       "A matrix of the input's shape, with ones on diagonal k and zeros elsewhere.",
       .flags = GE_OP_INFERS_UNRANKED | GE_OP_READS_SHAPES_ONLY, .infer = infer_eye,
       COSTS(run_eye, 1)),
    OP("OneHot", 9, "indices:number depth!:number values:T", "output:T", "T:all", "axis:int=-1",
       "A new axis that is on at each index and off elsewhere; all off for one out of range.",
       .infer = infer_one_hot, .kernel = {.run = run_one_hot, .prepare = prepare_fill}),
};

const ops_family ops_generator_family = {OPS(ops)};
