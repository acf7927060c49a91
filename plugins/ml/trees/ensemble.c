/* The three ops of tree ensembles, and their reference kernel. */
#include "trees/forest.h"

#include <gengine/kit/parallel.h>
#include <gengine/kit/shape.h>
static ge_status infer(ge_call *call) {
    int64_t targets = forest_target_count(call->node);
    if (call->out_count == 1 && targets < 1) {
        return ge_call_fail(call, "n_targets must be 1 or more");
    }
    return ml_infer_scores(call, GE_UNKNOWN, targets);
}

static ge_status cast_unless_double(ge_graph *graph, const ge_node *node, const void *data) {
    bool is_double = ge_value_tensor(ge_node_input(node, 0))->type == GE_FLOAT64;
    return is_double ? GE_OK : ml_cast_input(graph, node, data);
}

ge_status forest_check_input(const ge_call *call, const tree_ending *ending) {
    if (ml_feature_count(call->in[0]) < ending->features) {
        return ge_call_fail(call, "the trees test feature %" PRId64 ", but X has the shape %s",
                            ending->features - 1, GE_SHAPE_TEXT(call->in[0]));
    }
    return GE_OK;
}

/* ---- From totals to outputs ---- */

static bool has_vote(double total) {
    return total != 0 || !signbit(total);
}

/* Returns the class with the highest score, of those that have a vote or a base value. */
static int64_t add_base(const tree_ending *self, double *totals) {
    int64_t best = -1;
    for (int64_t i = 0; i < self->targets; i++) {
        bool counts = has_vote(totals[i]) || i < self->base.count;
        if (self->aggregate == TREE_AVERAGE) {
            totals[i] = tree_round(self, totals[i] / self->trees);
        }
        double base = i < self->base.count ? ml_real(&self->base, i) : 0;
        totals[i] = tree_round(self, totals[i] + base);
        best = counts && (best < 0 || totals[i] > totals[best]) ? i : best;
    }
    return ge_max(best, 0);
}

void forest_end_row(const ge_call *call, const tree_ending *ending, int64_t row, double *totals) {
    int64_t best = add_base(ending, totals);
    if (ending->only_class >= 0) {
        best = totals[ending->only_class] > (ending->is_probability ? 0.5 : 0);
    }
    if (ending->only_class == 0 && ending->base.count < 2) {
        ml_pair_scores(ending->transform, ending->is_probability, totals);
    } else {
        ml_transform_scores(ending->transform, totals, ending->targets);
    }
    if (ending->labels.count) {
        ml_copy_item(&ending->labels, best, call->out[0], row);
    }
    ml_store_scores(totals, ending->targets, call->out[call->out_count - 1], row);
}

/* ---- The reference kernel ---- */

static ge_status create(ge_call *call) {
    forest *self = ge_call_allocate(call, sizeof *self);
    call->state = self;
    return self ? forest_read(call, ge_call_allocate(call, forest_bytes(call->node)), self)
                : GE_NO_MEMORY;
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    const forest *self = call->state;
    setup->task_scratch_bytes = self->ending.targets * sizeof(double);
    return forest_check_input(call, &self->ending);
}

static bool holds(const forest *self, const tree_node *node, uint64_t x) {
    if (x == TREE_NAN || (node->threshold == TREE_NAN && node->mode != TREE_MEMBER)) {
        return node->mode == TREE_NEQ || (x == TREE_NAN && node->takes_missing);
    }
    switch (node->mode) {
    case TREE_LEQ:
        return x <= node->threshold;
    case TREE_LT:
        return x < node->threshold;
    case TREE_GTE:
        return x >= node->threshold;
    case TREE_GT:
        return x > node->threshold;
    case TREE_EQ:
        return x == node->threshold;
    case TREE_NEQ:
        return x != node->threshold;
    default:
        for (int32_t i = 0; i < node->count; i++) {
            if (x == self->members[node->first + i]) {
                return true;
            }
        }
        return false;
    }
}

static double combine(const tree_ending *ending, double total, double weight) {
    if (ending->aggregate == TREE_SUM || ending->aggregate == TREE_AVERAGE) {
        return tree_round(ending, total + weight);
    }
    bool is_better = ending->aggregate == TREE_MIN ? weight < total : weight > total;
    return is_better || !has_vote(total) ? weight : total;
}

/* Adds the votes of one tree for the row that starts at `first`, and returns the steps taken. */
static int64_t vote(const forest *self, int32_t root, const ge_tensor *x, int64_t first,
                    double *totals) {
    const tree_node *node = &self->nodes[root];
    int64_t steps = 1;
    for (; node->mode != TREE_LEAF; steps += 1 + node->count) {
        const char *element =
            (const char *)x->data + (first + node->feature) * ge_type_size(x->type);
        node = &self->nodes[node->next[holds(self, node, tree_key(x->type, element))]];
    }
    for (int32_t i = 0; i < node->count; i++) {
        const tree_vote *each = &self->votes[node->first + i];
        totals[each->target] = combine(&self->ending, totals[each->target], each->weight);
    }
    return steps;
}

static void run_rows(const ge_call *call, const void *context, int64_t first, int64_t end,
                     void *scratch) {
    const forest *self = context;
    double *totals = scratch;
    for (int64_t row = first, done = 0; row < end; row++) {
        for (int32_t i = 0; i < self->ending.targets; i++) {
            totals[i] = TREE_NO_VOTE;
        }
        for (int32_t i = 0; i < self->ending.trees; i++) {
            int64_t start = row * ml_feature_count(call->in[0]);
            if (ge_poll(call, &done, vote(self, self->roots[i], call->in[0], start, totals))) {
                return;
            }
        }
        forest_end_row(call, &self->ending, row, totals);
    }
}

static ge_status run(ge_call *call) {
    const forest *self = call->state;
    double row_ns = 50.0 * self->ending.trees + 5.0 * self->ending.targets;
    ge_parallel_items(call, ml_row_count(call->in[0]), row_ns, true, run_rows, self);
    return GE_OK;
}

#define NODES                                                                                      \
    "nodes_featureids:ints nodes_truenodeids:ints nodes_falsenodeids:ints "                        \
    "nodes_missing_value_tracks_true?:ints "
#define NODES_WITH_IDS                                                                             \
    NODES                                                                                          \
    "nodes_treeids:ints nodes_nodeids:ints nodes_modes:strings nodes_values?:floats "              \
    "nodes_values_as_tensor?:tensor nodes_hitrates?:floats nodes_hitrates_as_tensor?:tensor "      \
    "base_values?:floats base_values_as_tensor?:tensor " ML_POST_TRANSFORM
#define PHASES                                                                                     \
    .flags = GE_OP_INFERS_UNRANKED, .infer = infer, .expand = cast_unless_double,                  \
    .kernel = {.run = run, .prepare = prepare, .create = create}

ge_status ml_register_ensembles(ge_registry *registry) {
    static const ge_op ops[] = {
        {.name = "ai.onnx.ml.TreeEnsemble",
         .since = 5,
         .inputs = "X:T",
         .outputs = "Y:T",
         .types = "T:float",
         .attributes = NODES "nodes_modes:tensor nodes_splits:tensor nodes_trueleafs:ints "
                             "nodes_falseleafs:ints nodes_hitrates?:tensor tree_roots:ints "
                             "membership_values?:tensor leaf_targetids:ints leaf_weights:tensor "
                             "n_targets:int aggregate_function:int=1 post_transform:int=0",
         .summary = "The predictions of decision trees, whose nodes may test membership of a set.",
         PHASES},
        {.name = "ai.onnx.ml.TreeEnsembleClassifier",
         .inputs = "X:" ML_NUMBERS,
         .outputs = ML_CLASSIFIER_OUTPUTS,
         .attributes = NODES_WITH_IDS " class_treeids:ints class_nodeids:ints class_ids:ints "
                                      "class_weights?:floats class_weights_as_tensor?:tensor "
                                      "classlabels_int64s?:ints classlabels_strings?:strings",
         .summary = "The label and the scores of a forest or of boosted trees.",
         PHASES},
        {.name = "ai.onnx.ml.TreeEnsembleRegressor",
         .inputs = "X:" ML_NUMBERS,
         .outputs = "Y:float32",
         .attributes = NODES_WITH_IDS " target_treeids:ints target_nodeids:ints target_ids:ints "
                                      "target_weights?:floats target_weights_as_tensor?:tensor "
                                      "n_targets:int aggregate_function:AVERAGE|SUM|MIN|MAX=SUM",
         .summary = "The predictions of a forest or of boosted trees.",
         PHASES},
    };
    return ge_register_ops(registry, ops, GE_COUNT_OF(ops));
}
