/* cpu.IntegerAdd, cpu.IntegerMul and cpu.IntegerLookup: elementwise ops from bytes to bytes. */
#include "quantized.h"

#define BINARY_NS 0.12
#define LOOKUP_NS 0.35

static void keep_shape(const ge_call *call, ge_type type) {
    call->out[0]->type = type;
    ge_copy_shape(call->out[0], call->in[0]);
}

static ge_status infer_binary(ge_call *call) {
    keep_shape(call, cpu_format_type(cpu_node_format(call->node, "y")));
    return GE_OK;
}

static ge_status prepare_binary(ge_call *call, ge_setup *setup) {
    const ge_node *node = call->node;
    cpu_qbinary how = {
        cpu_node_format(node, "a"),
        cpu_node_format(node, "b"),
        cpu_node_format(node, "y"),
        {(float)ge_node_float(node, "a_scale"), (float)ge_node_float(node, "b_scale")},
        ge_node_is(node, "cpu.IntegerMul")};
    if (ge_tensor_count(call->in[0]) != ge_tensor_count(call->in[1])) {
        return ge_call_fail(call, "the operands differ in a dimension that has one name");
    }
    cpu_set_element_cost(call, setup, BINARY_NS);
    ge_call_alias(call, GE_ALIAS_IN_PLACE, 0, 0, 0);
    ge_call_alias(call, GE_ALIAS_IN_PLACE, 1, 0, 0);
    return ge_call_keep(call, &how, sizeof how);
}

static void binary_range(const ge_call *call, const void *how, int64_t first, int64_t end,
                         void *scratch) {
    (void)scratch;
    const uint8_t *a = call->in[0]->data, *b = call->in[1]->data;
    cpu_kernels_of(call)->qelementwise->binary(how, a + first, b + first, end - first,
                                               (uint8_t *)call->out[0]->data + first);
}

static ge_status run_binary(ge_call *call) {
    cpu_parallel_elements(call, BINARY_NS, binary_range, call->prepared);
    return GE_OK;
}

static ge_status infer_lookup(ge_call *call) {
    keep_shape(call, call->in[1]->type);
    return GE_OK;
}

static ge_status prepare_lookup(ge_call *call, ge_setup *setup) {
    cpu_set_element_cost(call, setup, LOOKUP_NS);
    ge_call_alias(call, GE_ALIAS_IN_PLACE, 0, 0, 0);
    return GE_OK;
}

static void look_up_range(const ge_call *call, const void *table, int64_t first, int64_t end,
                          void *scratch) {
    (void)scratch;
    const uint8_t *x = call->in[0]->data;
    uint8_t *y = call->out[0]->data;
#pragma GCC unroll 8
    for (int64_t i = first; i < end; i++) {
        y[i] = ((const uint8_t *)table)[x[i]];
    }
}

static ge_status run_lookup(ge_call *call) {
    cpu_parallel_elements(call, LOOKUP_NS, look_up_range, call->in[1]->data);
    return GE_OK;
}

const ge_op cpu_qbinary_op = {
    .flags = GE_OP_INFERS_UNRANKED,
    .inputs = "a:int8|uint8 b:int8|uint8",
    .outputs = "y:int8|uint8",
    .attributes = "a:int b:int y:int a_scale:float b_scale:float",
    .infer = infer_binary,
    .kernel = {.prepare = prepare_binary, .run = run_binary},
};

const ge_op cpu_qlookup_op = {
    .flags = GE_OP_INFERS_UNRANKED,
    .inputs = "x:int8|uint8 table:int8|uint8",
    .outputs = "y:int8|uint8",
    .infer = infer_lookup,
    .kernel = {.prepare = prepare_lookup, .run = run_lookup},
};
