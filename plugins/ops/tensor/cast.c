/* Cast, CastLike and BitCast. */
#include "primitives/strided_copy.h"
#include "tensor.h"

#define CAST_NS 0.5

static ge_status infer_cast(ge_call *call) {
    call->out[0]->type = (ge_type)ge_node_int(call->node, "to");
    ge_copy_shape(call->out[0], call->in[0]);
    return GE_OK;
}

static void cast_range(const ge_call *call, const void *context, int64_t first, int64_t end,
                       void *scratch) {
    (void)context, (void)scratch;
    const ge_tensor *x = call->in[0];
    const ge_tensor *y = call->out[0];
    ops_convert(y->type, ops_at(y, first), 1, x->type, ops_at(x, first), 1, end - first);
}

ge_status ops_run_cast(ge_call *call) {
    ge_parallel_items(call, ge_tensor_count(call->in[0]), CAST_NS, false, cast_range, NULL);
    return GE_OK;
}

ge_status ops_prepare_cast(ge_call *call, ge_setup *setup) {
    if (call->in[0]->type == call->out[0]->type) {
        setup->run = ops_run_view;
        return ops_prepare_view(call, setup);
    }
    setup->cost_ns = 10 + (double)ge_tensor_count(call->in[0]) * CAST_NS;
    return GE_OK;
}

static ge_status infer_cast_like(ge_call *call) {
    ge_copy_shape(call->out[0], call->in[0]);
    return GE_OK;
}

static ge_status expand_cast_like(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    ge_type to = ge_value_tensor(ge_node_input(node, 1))->type;
    return ops_replace(graph, node, ge_emit_cast(graph, ge_node_input(node, 0), to));
}

static ge_status infer_bit_cast(ge_call *call) {
    GE_TRY(infer_cast(call));
    ge_type from = call->in[0]->type;
    ge_type to = call->out[0]->type;
    if (ge_type_size(from) != ge_type_size(to)) {
        return ge_call_fail(call, "%s and %s differ in width", ge_type_name(from),
                            ge_type_name(to));
    }
    return GE_OK;
}

/* Other kernels rely on a bool being 0 or 1. */
static ge_status prepare_bit_cast(ge_call *call, ge_setup *setup) {
    if (call->out[0]->type == GE_BOOL && call->in[0]->type != GE_BOOL) {
        setup->run = ops_run_cast;
        return ops_prepare_cast(call, setup);
    }
    return ops_prepare_view(call, setup);
}

/* These concern only the 8-bit floats. */
#define ROUNDING "saturate:int=1 round_mode:up|down|nearest=up"

static const ge_op ops[] = {
    OP("Cast", 1, "input:any", "output:any", "", "to:type " ROUNDING,
       "Converts to a type. Floats are truncated to integers, NaN gives 0, and integers wrap "
       "round.",
       .flags = GE_OP_INFERS_UNRANKED, .infer = infer_cast,
       .kernel = {.run = ops_run_cast, .prepare = ops_prepare_cast}),
    OP("CastLike", 15, "input:any target_type:T", "output:T", "T:any", ROUNDING,
       "Converts to the type of another tensor.", .infer = infer_cast_like,
       .expand = expand_cast_like),
    OP("BitCast", 26, "input:any", "output:any", "", "to:type",
       "Reads each element's bits as another type of the same width.",
       .flags = GE_OP_INFERS_UNRANKED, .infer = infer_bit_cast,
       .kernel = {.run = ops_run_view, .prepare = prepare_bit_cast}),
};

const ops_family ops_cast_family = {OPS(ops)};
