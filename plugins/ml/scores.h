/* What every classifier and regressor does with a row's scores, and the shapes that they share. */
#ifndef ML_SCORES_H
#define ML_SCORES_H

#include "lists.h"

/* In the order of ML_POST_TRANSFORM, and of TreeEnsemble's numbers. */
typedef enum ml_transform {
    ML_NONE,
    ML_SOFTMAX,
    ML_LOGISTIC,
    ML_SOFTMAX_ZERO,
    ML_PROBIT
} ml_transform;

#define ML_POST_TRANSFORM "post_transform:NONE|SOFTMAX|LOGISTIC|SOFTMAX_ZERO|PROBIT=NONE"
#define ML_CLASSIFIER_OUTPUTS "Y:string|int64 Z:float32"

/* As in ONNX Runtime, only ML_PROBIT changes a score that stands alone. */
void ml_transform_scores(ml_transform transform, double *scores, int64_t count);

/* Turns the one score of a binary classifier, which is a probability or else a margin, into a
 * transformed score for each class. */
void ml_pair_scores(ml_transform transform, bool is_probability, double scores[2]);

/* The index of the first of the highest. */
int64_t ml_best_score(const double *scores, int64_t count);

/* Writes a row of a float32 or float64 tensor. */
void ml_store_scores(const double *scores, int64_t count, ge_tensor *to, int64_t row);

ml_list ml_class_labels(const ge_node *node);

/* The input is [rows, features], or one row of rank 1. Both are negative if they are unknown. */
int64_t ml_row_count(const ge_tensor *x);
int64_t ml_feature_count(const ge_tensor *x);

/* Infer: gives the last output `width` scores for each row and, if there are two outputs, the first
 * a label. `features` is how many the input must have, or GE_UNKNOWN. */
ge_status ml_infer_scores(ge_call *call, int64_t features, int64_t width);

#endif
