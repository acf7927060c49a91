/* LinearClassifier and LinearRegressor: a Gemm, and a private op for what follows it. */
#include "scores.h"

#include <gengine/kit/emit.h>
#include <gengine/kit/parallel.h>

/* How many scores the coefficients give. A binary classifier may have only one. */
static int64_t score_count(const ge_node *node) {
    if (ge_node_output_count(node) == 1) {
        return ge_node_int(node, "targets");
    }
    int64_t intercepts = ML_LIST(node, "intercepts").count;
    return intercepts ? intercepts : ml_class_labels(node).count;
}

static ge_status infer(ge_call *call) {
    ml_list intercepts = ML_LIST(call->node, "intercepts");
    int64_t scores = score_count(call->node), count = ML_LIST(call->node, "coefficients").count;
    int64_t width = call->out_count == 2 ? ml_class_labels(call->node).count : scores;
    GE_TRY(ml_infer_scores(call, GE_UNKNOWN, width));
    if (scores < 1 || count == 0 || count % scores != 0) {
        return ge_call_fail(call, "%" PRId64 " coefficients do not make %" PRId64 " rows", count,
                            scores);
    }
    if (intercepts.count > 0 && !(scores == 1 && width == 2)) {
        GE_TRY(ml_check_count(call, &intercepts, width, "one for each score"));
    }
    return ml_infer_scores(call, count / scores, width);
}

static ge_value *emit_rows(ge_graph *graph, ml_list list, int64_t rows) {
    ge_tensor tensor = {(void *)list.items, GE_FLOAT32, 2, {rows, list.count / rows}};
    return list.count ? ge_graph_add_constant(graph, NULL, &tensor, false) : NULL;
}

static ge_status expand(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    ge_value *x = ge_emit_cast(graph, ge_node_input(node, 0), GE_FLOAT32);
    x = ge_emit(graph, "Flatten", GE_INPUTS(x), GE_ATTRIBUTES(GE_INT("axis", -1)));
    ge_value *weights = emit_rows(graph, ML_LIST(node, "coefficients"), score_count(node));
    ge_value *bias = emit_rows(graph, ML_LIST(node, "intercepts"), 1);
    ge_value *scores =
        ge_emit(graph, "Gemm", GE_INPUTS(x, weights, bias), GE_ATTRIBUTES(GE_INT("transB", 1)));
    int32_t outputs = ge_node_output_count(node);
    if (outputs == 1 && ge_node_int(node, "post_transform") == ML_NONE) {
        ge_graph_replace(graph, ge_node_output(node, 0), scores);
        return ge_graph_status(graph);
    }
    ge_attribute attributes[2] = {*ge_node_attribute(node, "post_transform")};
    if (outputs == 2) {
        attributes[1] = *ge_node_attribute(node, ml_class_labels(node).name);
    }
    const ge_node *last = ge_emit_node(graph, outputs == 2 ? "ml.Classify" : "ml.Transform",
                                       outputs, GE_INPUTS(scores), attributes, outputs);
    for (int32_t i = 0; i < outputs; i++) {
        ge_graph_replace(graph, ge_node_output(node, i), ge_node_output(last, i));
    }
    return ge_graph_status(graph);
}

/* ---- From scores to outputs ---- */

typedef struct ending {
    ml_transform transform;
    ml_list labels;
} ending;

static ge_status infer_classify(ge_call *call) {
    return ml_infer_scores(call, GE_UNKNOWN, ml_class_labels(call->node).count);
}

static ge_status prepare_ending(ge_call *call, ge_setup *setup) {
    ending plan = {ge_node_int(call->node, "post_transform"), ml_class_labels(call->node)};
    setup->task_scratch_bytes = (call->in[0]->shape[1] + 1) * sizeof(double);
    return ge_call_keep(call, &plan, sizeof plan);
}

static void end_rows(const ge_call *call, const void *context, int64_t first, int64_t end,
                     void *scratch) {
    const ending *self = context;
    ge_tensor *z = call->out[call->out_count - 1];
    int64_t count = call->in[0]->shape[1], width = z->shape[1];
    double *scores = scratch;
    for (int64_t row = first; row < end; row++) {
        for (int64_t i = 0; i < count; i++) {
            scores[i] = ((const float *)call->in[0]->data)[row * count + i];
        }
        if (self->labels.count) {
            int64_t best = count < width ? scores[0] > 0 : ml_best_score(scores, count);
            ml_copy_item(&self->labels, best, call->out[0], row);
        }
        if (count < width) {
            ml_pair_scores(self->transform, true, scores);
        } else {
            ml_transform_scores(self->transform, scores, count);
        }
        ml_store_scores(scores, width, z, row);
    }
}

static ge_status run_ending(ge_call *call) {
    const int64_t *shape = call->in[0]->shape;
    ge_parallel_items(call, shape[0], 6 * (double)shape[1], true, end_rows, call->prepared);
    return GE_OK;
}

#define LABELS " classlabels_ints?:ints classlabels_strings?:strings"

ge_status ml_register_linear(ge_registry *registry) {
    static const ge_op ops[] = {
        {.name = "ai.onnx.ml.LinearClassifier",
         .flags = GE_OP_INFERS_UNRANKED,
         .inputs = "X:" ML_NUMBERS,
         .outputs = ML_CLASSIFIER_OUTPUTS,
         .attributes =
             "coefficients:floats intercepts?:floats multi_class:int=0 " ML_POST_TRANSFORM LABELS,
         .summary = "The label and the scores of a linear classifier.",
         .infer = infer,
         .expand = expand},
        {.name = "ai.onnx.ml.LinearRegressor",
         .flags = GE_OP_INFERS_UNRANKED,
         .inputs = "X:" ML_NUMBERS,
         .outputs = "Y:float32",
         .attributes = "coefficients:floats intercepts?:floats targets:int=1 " ML_POST_TRANSFORM,
         .summary = "The predictions of a linear model.",
         .infer = infer,
         .expand = expand},
        {.name = "ml.Classify",
         .flags = GE_OP_PRIVATE | GE_OP_INFERS_UNRANKED,
         .inputs = "scores:float32",
         .outputs = ML_CLASSIFIER_OUTPUTS,
         .attributes = ML_POST_TRANSFORM LABELS,
         .infer = infer_classify,
         .kernel = {.run = run_ending, .prepare = prepare_ending}},
        {.name = "ml.Transform",
         .flags = GE_OP_PRIVATE,
         .inputs = "scores:float32",
         .outputs = "Y:float32",
         .attributes = ML_POST_TRANSFORM,
         .kernel = {.run = run_ending, .prepare = prepare_ending}},
    };
    return ge_register_ops(registry, ops, GE_COUNT_OF(ops));
}
