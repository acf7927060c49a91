/* NegativeLogLikelihoodLoss and SoftmaxCrossEntropyLoss. */
#include "primitives/op.h"

enum { NONE, SUM, MEAN };
enum { IN_TARGET = 1, IN_WEIGHT };

static ge_status infer(ge_call *call) {
    const ge_tensor *x = call->in[0];
    ge_tensor items = *x;
    GE_TRY(ops_check_min_rank(call, x, "input", 2));
    items.rank--;
    memcpy(items.shape + 1, x->shape + 2, (x->rank - 2) * sizeof *x->shape);
    GE_TRY(ops_check_shape(call, call->in[IN_TARGET], "target", items.rank, items.shape));
    ge_set_shape(call->out[0], ge_node_int(call->node, "reduction") == NONE ? items.rank : 0,
                 items.shape);
    return ops_check_shape(call, call->in[IN_WEIGHT], "weight", GE_COUNTED(x->shape[1]));
}

static ge_status run(ge_call *call) {
    const ge_tensor *x = call->in[0];
    const ge_attribute *ignored = ge_node_attribute(call->node, "ignore_index");
    int64_t reduction = ge_node_int(call->node, "reduction");
    int64_t classes = x->shape[1];
    int64_t plane = ge_count_axes(x, 2, x->rank);
    double sum = 0;
    double weights = 0;
    GE_FOR_ELEMENTS(call, i, x->shape[0] * plane) {
        int64_t target = ops_load_int(call->in[IN_TARGET], i);
        double loss = 0;
        if (!ignored || target != ignored->integer) {
            if (target < 0 || target >= classes) {
                return ge_call_fail(call,
                                    "a target is %" PRId64 ", but there are %" PRId64 " classes",
                                    target, classes);
            }
            double weight = ops_load_or(call->in[IN_WEIGHT], target, 1);
            loss = -weight * ops_load(x, (i / plane * classes + target) * plane + i % plane);
            weights += weight;
        }
        sum += loss;
        if (reduction == NONE) {
            ops_store(call->out[0], i, loss);
        }
    }
    if (reduction != NONE) {
        ops_store(call->out[0], 0, reduction == MEAN ? sum / weights : sum);
    }
    return GE_OK;
}

static ge_status expand_cross_entropy(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    ge_value *logarithms = ge_emit(graph, "LogSoftmax", GE_INPUTS(ge_node_input(node, 0)),
                                   GE_ATTRIBUTES(GE_INT("axis", 1)));
    ge_value *loss = ge_emit_with(
        graph, "NegativeLogLikelihoodLoss", node,
        GE_INPUTS(logarithms, ge_node_input(node, IN_TARGET), ge_node_input(node, IN_WEIGHT)),
        GE_NO_ATTRIBUTES);
    ge_graph_replace(graph, ge_node_output(node, 0), loss);
    if (ge_node_output(node, 1)) {
        ge_graph_replace(graph, ge_node_output(node, 1), logarithms);
    }
    return GE_OK;
}

#define LOSS "ignore_index?:int reduction:none|sum|mean=mean"

static const ge_op ops[] = {
    OP("NegativeLogLikelihoodLoss", 12, "input:T target:int32|int64 weight?:T", "loss:T",
       "T:float|bfloat16", LOSS,
       "Minus the weighted input of each target class, optionally summed or averaged.",
       .infer = infer, .kernel.run = run),
    OP("SoftmaxCrossEntropyLoss", 12, "scores:T labels:int32|int64 weights?:T",
       "output:T log_prob?:T", "T:float|bfloat16", LOSS, "NegativeLogLikelihoodLoss of LogSoftmax.",
       .expand = expand_cross_entropy),
};

const ops_family ops_loss_family = {OPS(ops)};
