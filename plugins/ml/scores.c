/* Transforms scores, picks labels, and infers the shapes of classifiers and regressors. */
#include "scores.h"

#include <gengine/kit/shape.h>
#include <math.h>

static double logistic(double x) {
    return 1 / (1 + exp(-x));
}

/* By Winitzki's approximation of the inverse error function, which ONNX's reference has too. */
static double probit(double probability) {
    const double a = 0.147;
    double x = 2 * probability - 1, logarithm = log((1 - x) * (1 + x));
    double middle = 2 / (M_PI * a) + logarithm / 2;
    return copysign(sqrt(2 * (sqrt(middle * middle - logarithm / a) - middle)), x);
}

static void softmax(double *scores, int64_t count, bool keeps_zeros) {
    double highest = scores[ml_best_score(scores, count)], sum = 0;
    for (int64_t i = 0; i < count; i++) {
        scores[i] = keeps_zeros && fabs(scores[i]) <= 1e-7 ? 0 : exp(scores[i] - highest);
        sum += scores[i];
    }
    for (int64_t i = 0; i < count; i++) {
        scores[i] /= sum;
    }
}

void ml_transform_scores(ml_transform transform, double *scores, int64_t count) {
    if (transform == ML_NONE || (count == 1 && transform != ML_PROBIT)) {
        return;
    }
    if (transform == ML_SOFTMAX || transform == ML_SOFTMAX_ZERO) {
        softmax(scores, count, transform == ML_SOFTMAX_ZERO);
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        scores[i] = transform == ML_LOGISTIC ? logistic(scores[i]) : probit(scores[i]);
    }
}

void ml_pair_scores(ml_transform transform, bool is_probability, double scores[2]) {
    scores[1] = scores[0];
    scores[0] = is_probability && transform != ML_LOGISTIC ? 1 - scores[1] : -scores[1];
    if (transform == ML_LOGISTIC || transform == ML_PROBIT) {
        ml_transform_scores(transform, scores, 2);
    }
}

int64_t ml_best_score(const double *scores, int64_t count) {
    int64_t best = 0;
    for (int64_t i = 1; i < count; i++) {
        best = scores[i] > scores[best] ? i : best;
    }
    return best;
}

void ml_store_scores(const double *scores, int64_t count, ge_tensor *to, int64_t row) {
    if (to->type == GE_FLOAT64) {
        memcpy((double *)to->data + row * count, scores, count * sizeof *scores);
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        ((float *)to->data)[row * count + i] = (float)scores[i];
    }
}

ml_list ml_class_labels(const ge_node *node) {
    return ML_LIST(node, "classlabels_strings", "classlabels_ints", "classlabels_int64s");
}

int64_t ml_row_count(const ge_tensor *x) {
    return x->rank == 1 ? 1 : ge_dimension(x, 0);
}

int64_t ml_feature_count(const ge_tensor *x) {
    return ge_dimension(x, x->rank - 1);
}

ge_status ml_infer_scores(ge_call *call, int64_t features, int64_t width) {
    const ge_tensor *x = call->in[0];
    if (x->rank == 0 || x->rank > 2) {
        return ge_call_fail(call, "X must be [rows, features], but has the shape %s",
                            GE_SHAPE_TEXT(x));
    }
    if (!ge_unify_dimension(&features, ml_feature_count(x))) {
        return ge_call_fail(call, "the model takes %" PRId64 " features, but X has the shape %s",
                            features, GE_SHAPE_TEXT(x));
    }
    if (call->out_count == 2) {
        ml_list labels = ml_class_labels(call->node);
        if (labels.count == 0) {
            return ge_call_fail(call, "a classifier needs class labels");
        }
        call->out[0]->type = labels.type;
        ge_set_shape(call->out[0], GE_COUNTED(ml_row_count(x)));
    }
    ge_set_shape(call->out[call->out_count - 1], GE_COUNTED(ml_row_count(x), width));
    return GE_OK;
}
