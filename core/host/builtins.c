/* The ops of the core itself: control flow, which the compiler lowers, and three with kernels. */
#include "base/number.h"
#include "compiler/delegate/delegate.h"
#include "host.h"
#include "kernel/kernel.h"

#include <gengine/kit/shape.h>

static ge_status infer_append(ge_call *call) {
    const ge_tensor *list = call->in[0];
    const ge_tensor *item = call->in[1];
    ge_tensor *result = call->out[0];
    if (item->rank < 0) {
        return GE_OK;
    }
    if (list->rank == 0 || item->rank == GE_MAX_RANK) {
        return ge_call_fail(call, "%s cannot be a row of %s", ge_tensor_text(item).text,
                            ge_tensor_text(list).text);
    }
    int64_t rows = list->rank > 0 && list->shape[0] >= 0 ? list->shape[0] : GE_UNKNOWN;
    result->rank = item->rank + 1;
    result->shape[0] = rows;
    memcpy(result->shape + 1, item->shape, (size_t)item->rank * sizeof item->shape[0]);
    if (rows > 0 && (list->type != item->type || !ge_tensor_shapes_agree(list, result))) {
        return ge_call_fail(call, "%s differs from the earlier rows, in %s",
                            ge_tensor_text(item).text, ge_tensor_text(list).text);
    }
    result->shape[0] = rows < 0 ? GE_UNKNOWN : rows + 1;
    return GE_OK;
}

static ge_status run_append(ge_call *call) {
    size_t held = ge_tensor_bytes(call->in[0]);
    char *result = call->out[0]->data;
    if (held > 0 && result != call->in[0]->data) {
        memcpy(result, call->in[0]->data, held);
    }
    memcpy(result + held, call->in[1]->data, ge_tensor_bytes(call->in[1]));
    return GE_OK;
}

static ge_status run_yield(ge_call *call) {
    const ge_call_context *host_side = ge_call_context_of(call);
    if (host_side->yield) {
        host_side->yield(call, ge_node_string(call->node, "as"));
    }
    return GE_OK;
}

static ge_status infer_assert(ge_call *call) {
    GE_TRY(ge_check_scalar(call, call->in[0], "condition"));
    GE_TRY(ge_check_scalar(call, call->in[1], "number"));
    if (call->out[0] && !call->in[1]) {
        return ge_call_fail(call, "an output needs the operand 'number'");
    }
    if (call->out[0]) {
        ge_copy_shape(call->out[0], call->in[1]);
    }
    return GE_OK;
}

static ge_status run_assert(ge_call *call) {
    const ge_tensor *number = call->in[1];
    if (*(const bool *)call->in[0]->data) {
        if (call->out[0]) {
            memcpy(call->out[0]->data, number->data, ge_tensor_bytes(number));
        }
        return GE_OK;
    }
    const char *message = ge_node_string(call->node, "message");
    const char *gap = number ? strstr(message, "{}") : NULL;
    return gap ? ge_call_fail(call, "%.*s%s%s", (int)(gap - message), message,
                              ge_number_format(number->type, number->data).text, gap + 2)
               : ge_call_fail(call, "%s", message);
}

#define EVERY_TYPE "all|sequence|optional"

/* In the order of ge_builtin. */
static const ge_op ops[] = {
    {.name = "Partial",
     .inputs = "arguments*?:" EVERY_TYPE,
     .outputs = "partial:any",
     .attributes = "graph:graph",
     .summary = "Binds its operands to the first inputs of `graph`, and runs nothing."},
    {.name = "Switch",
     .inputs = "condition:bool if_true:any if_false:any",
     .outputs = "partial:any",
     .summary = "Picks one of two partials by a one-element bool."},
    {.name = "Case",
     .inputs = "index:integer partials*:any",
     .outputs = "partial:any",
     .summary = "Picks one of several partials by a one-element integer, counted from 0."},
    {.name = "Call",
     .inputs = "arguments*?:" EVERY_TYPE,
     .outputs = "results*?:" EVERY_TYPE,
     .attributes = "graph?:graph dequantize:int=0",
     .summary = "Runs `graph`, or else the partial that is its first operand."},
    {.name = "While",
     .inputs = "state*:" EVERY_TYPE,
     .outputs = "final_state*:" EVERY_TYPE,
     .attributes = "cond:graph body:graph cond_captures:int=0 body_captures:int=0",
     .summary = "Runs `body` on its operands for as long as `cond` gives true for them."},
    {.name = "If",
     .inputs = "condition:bool arguments*?:" EVERY_TYPE,
     .outputs = "results*?:" EVERY_TYPE,
     .attributes = "then:graph else:graph",
     .summary = "Runs `then` or `else`, by a one-element bool: Partial, Switch and Call in one."},
    {.name = "Map",
     .inputs = "arguments*?:" EVERY_TYPE,
     .outputs = "results*?:" EVERY_TYPE,
     .attributes = "graph:graph over:int=1 dequantize:int=0",
     .summary = "Runs `graph` on each row of its first `over` operands, and stacks the results."},
    {.name = "gengine.Append",
     .flags = GE_OP_INFERS_UNRANKED,
     .inputs = "list:all item:T",
     .outputs = "longer:T",
     .types = "T:all",
     .summary = "Adds a row to a tensor, in constant time on average. One without rows takes any.",
     .infer = infer_append,
     .kernel.run = run_append},
    {.name = "gengine.Yield",
     .flags = GE_OP_IMPURE,
     .inputs = "value:" EVERY_TYPE,
     .outputs = "",
     .attributes = "as:string",
     .summary = "Hands a value to the caller during the run, under the name `as`.",
     .kernel.run = run_yield},
    {.name = "gengine.Assert",
     .flags = GE_OP_IMPURE,
     .inputs = "condition:bool number?:T",
     .outputs = "checked?:T",
     .types = "T:number",
     .attributes = "message:string",
     .summary = "Passes a number on, or fails with `message`, in which `{}` stands for that.",
     .infer = infer_assert,
     .kernel.run = run_assert},
    {.name = "gengine.Missing",
     .flags = GE_OP_PRIVATE,
     .inputs = "inputs*?:" EVERY_TYPE,
     .outputs = "outputs*?:" EVERY_TYPE},
    {.name = "gengine.Region",
     .flags = GE_OP_PRIVATE | GE_OP_IMPURE | GE_OP_INFERS_UNRANKED,
     .inputs = "inputs*?:" EVERY_TYPE,
     .outputs = "outputs*:" EVERY_TYPE,
     .infer = ge_region_infer},
};

static ge_status init(ge_registry *registry) {
    return ge_register_ops(registry, ops, GE_COUNT_OF(ops));
}

const ge_plugin ge_builtin_plugin = {GE_ABI_VERSION, "core", "control flow", init};
