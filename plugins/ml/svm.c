/* SVMClassifier and SVMRegressor, which hold the models of LIBSVM. */
#include "scores.h"
#include "supports.h"

#include <gengine/kit/parallel.h>
#include <math.h>

typedef struct machine {
    ml_supports supports;
    ml_transform transform;
    bool is_one_class;
    /* Without support vectors, `vectors` is the coefficients, with a row for each score. */
    bool has_supports;
    ml_list vectors, coefficients, rho, labels, slopes, intercepts, per_class;
    int64_t vector_count, features, classes, pairs, width;
} machine;

/* ---- The attributes ---- */

static ge_status count_supports(const ge_call *call, machine *self) {
    self->vector_count = ge_node_int(call->node, "n_supports");
    for (int64_t i = 0; i < self->per_class.count; i++) {
        int64_t count = ml_integer(&self->per_class, i);
        if (count < 0 || count > INT32_MAX) {
            return ge_call_fail(call, "a class cannot have %" PRId64 " vectors", count);
        }
        self->vector_count += count;
    }
    self->has_supports = self->vector_count != 0;
    if (!self->has_supports) {
        self->vectors = self->coefficients;
        self->vector_count = ge_max(self->classes, 1);
        self->supports.kernel = ML_LINEAR;
    }
    if (self->vector_count < 0 || !self->vectors.count ||
        self->vectors.count % self->vector_count) {
        return ge_call_fail(call, "the %" PRId64 " items of %s do not make %" PRId64 " vectors",
                            self->vectors.count, self->vectors.name, self->vector_count);
    }
    self->features = self->vectors.count / self->vector_count;
    return GE_OK;
}

static ge_status check_pairs(const ge_call *call, machine *self) {
    const char *each = "one for each pair of classes";
    self->pairs = self->classes * (self->classes - 1) / 2;
    self->width = self->slopes.count || self->classes == 2 ? self->classes : self->pairs;
    GE_TRY(ml_check_count(call, &self->per_class, self->classes, "one for each class"));
    GE_TRY(ml_check_count(call, &self->rho, self->pairs, each));
    if (self->slopes.count || self->intercepts.count) {
        GE_TRY(ml_check_count(call, &self->slopes, self->pairs, each));
        GE_TRY(ml_check_count(call, &self->intercepts, self->pairs, each));
    }
    return ml_check_count(call, &self->coefficients, (self->classes - 1) * self->vector_count,
                          "one for each vector and each other class");
}

static ge_status read_machine(const ge_call *call, machine *self) {
    const ge_node *node = call->node;
    *self = (machine){.supports.kernel = ge_node_int(node, "kernel_type"),
                      .transform = ge_node_int(node, "post_transform"),
                      .is_one_class = ge_node_int(node, "one_class"),
                      .vectors = ML_LIST(node, "support_vectors"),
                      .coefficients = ML_LIST(node, "coefficients"),
                      .rho = ML_LIST(node, "rho"),
                      .labels = ml_class_labels(node),
                      .slopes = ML_LIST(node, "prob_a"),
                      .intercepts = ML_LIST(node, "prob_b"),
                      .per_class = ML_LIST(node, "vectors_per_class")};
    self->classes = self->labels.count;
    self->width = ge_max(self->classes, 1);
    ml_list parameters = ML_LIST(node, "kernel_params");
    if (parameters.count) {
        GE_TRY(ml_check_count(call, &parameters, 3, "gamma, coef0 and the degree"));
        const float *items = parameters.items;
        self->supports.gamma = items[0];
        self->supports.offset = items[1];
        self->supports.degree = items[2];
    }
    if (self->rho.count == 0) {
        return ge_call_fail(call, "rho is empty");
    }
    GE_TRY(count_supports(call, self));
    if (!self->has_supports) {
        return GE_OK;
    }
    return self->classes ? check_pairs(call, self)
                         : ml_check_count(call, &self->coefficients, self->vector_count,
                                          "one for each vector");
}

static ge_status infer(ge_call *call) {
    machine self;
    GE_TRY(ml_infer_scores(call, GE_UNKNOWN, GE_UNKNOWN));
    GE_TRY(read_machine(call, &self));
    return ml_infer_scores(call, self.features, self.width);
}

static ge_status create(ge_call *call) {
    machine *self = ge_call_allocate(call, sizeof *self);
    GE_TRY(self ? read_machine(call, self) : GE_NO_MEMORY);
    call->state = self;
    return ml_pack_supports(call, self->vectors.items, self->vector_count, self->features,
                            &self->supports);
}

/* ---- Classes ---- */

/* The values from `first` on, times their coefficients in one row. */
static double weigh(const machine *self, const float *values, int64_t row, int64_t first,
                    int64_t count) {
    const float *coefficients = (const float *)self->coefficients.items + row * self->vector_count;
    double sums[4] = {0};
    int64_t at = first;
    for (; at + 4 <= first + count; at += 4) {
#pragma GCC unroll 4
        for (int i = 0; i < 4; i++) {
            sums[i] += coefficients[at + i] * values[at + i];
        }
    }
    for (; at < first + count; at++) {
        sums[0] += coefficients[at] * values[at];
    }
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

/* Each pair of classes gets a margin, and gives the winner a vote. */
static void compare_classes(const machine *self, const float *values, double *margins,
                            double *votes) {
    const int64_t *counts = self->per_class.items;
    memset(votes, 0, self->classes * sizeof *votes);
    for (int64_t i = 0, first = 0, pair = 0; i < self->classes; first += counts[i++]) {
        for (int64_t j = i + 1, other = first + counts[i]; j < self->classes; j++, pair++) {
            margins[pair] = weigh(self, values, j - 1, first, counts[i]) +
                            weigh(self, values, i, other, counts[j]) + ml_real(&self->rho, pair);
            votes[margins[pair] > 0 ? i : j]++;
            other += counts[j];
        }
    }
}

/* The matrix Q of Wu, Lin and Weng's second method, from Platt's probability for each pair. */
static void fill_couplings(const machine *self, const double *margins, double *q) {
    int64_t n = self->classes;
    memset(q, 0, n * n * sizeof *q);
    for (int64_t i = 0, pair = 0; i < n; i++) {
        for (int64_t j = i + 1; j < n; j++, pair++) {
            double z =
                margins[pair] * ml_real(&self->slopes, pair) + ml_real(&self->intercepts, pair);
            double win = fmin(fmax(1 / (1 + exp(z)), 1e-7), 1 - 1e-7), loss = 1 - win;
            q[i * n + i] += loss * loss;
            q[j * n + j] += win * win;
            q[i * n + j] = q[j * n + i] = -win * loss;
        }
    }
}

/* Minimises p'Qp over probabilities by coordinate descent, and stops where LIBSVM does. */
static void couple(const double *q, int64_t n, double *qp, double *p) {
    for (int64_t i = 0; i < n; i++) {
        p[i] = 1 / (double)n;
    }
    for (int round = 0; round < 100; round++) {
        double objective = 0, error = 0;
        for (int64_t i = 0; i < n; i++) {
            qp[i] = 0;
            for (int64_t j = 0; j < n; j++) {
                qp[i] += q[i * n + j] * p[j];
            }
            objective += p[i] * qp[i];
        }
        for (int64_t i = 0; i < n; i++) {
            error = fmax(error, fabs(qp[i] - objective));
        }
        if (error < 0.005 / (double)n) {
            return;
        }
        for (int64_t i = 0; i < n; i++) {
            double step = (objective - qp[i]) / q[i * n + i], scale = 1 / (1 + step);
            p[i] += step;
            objective = (objective + step * (step * q[i * n + i] + 2 * qp[i])) * scale * scale;
            for (int64_t j = 0; j < n; j++) {
                qp[j] = (qp[j] + step * q[i * n + j]) * scale;
                p[j] *= scale;
            }
        }
    }
}

/* Returns the class, and leaves the scores at the start of `work`. */
static int64_t classify(const machine *self, const float *values, double *work) {
    double *votes = work + self->pairs + 1, *q = votes + self->classes;
    compare_classes(self, values, work, votes);
    int64_t best = ml_best_score(votes, self->classes);
    if (self->slopes.count) {
        fill_couplings(self, work, q);
        couple(q, self->classes, votes, work);
    } else if (self->classes == 2) {
        ml_pair_scores(self->transform, self->transform != ML_NONE, work);
        return best;
    }
    ml_transform_scores(self->transform, work, self->width);
    return best;
}

static int64_t classify_linearly(const machine *self, const float *values, double *scores) {
    for (int64_t i = 0; i < self->classes; i++) {
        scores[i] = values[i] + ml_real(&self->rho, 0);
    }
    int64_t best = ml_best_score(scores, self->classes);
    ml_transform_scores(self->transform, scores, self->classes);
    return best;
}

/* As in ONNX Runtime, a regressor's post_transform has no effect. */
static double regress(const machine *self, const float *values) {
    double sum = self->has_supports ? weigh(self, values, 0, 0, self->vector_count) : values[0];
    sum += ml_real(&self->rho, 0);
    return !self->is_one_class ? sum : sum > 0 ? 1 : -1;
}

/* ---- Runs ---- */

static ge_status prepare(ge_call *call, ge_setup *setup) {
    const machine *self = call->state;
    int64_t couplings = self->pairs ? self->classes * self->classes : 0;
    setup->task_scratch_bytes = ge_round_up(self->vector_count, ML_PANEL) * sizeof(float) +
                                (self->pairs + 1 + self->classes + couplings) * sizeof(double);
    setup->flops = 2.0 * (double)ml_row_count(call->in[0]) * (double)self->vectors.count;
    return GE_OK;
}

static void run_rows(const ge_call *call, const void *context, int64_t first, int64_t end,
                     void *scratch) {
    const machine *self = context;
    float *values = scratch;
    double *work = (double *)(values + ge_round_up(self->vector_count, ML_PANEL));
    for (int64_t row = first; row < end; row++) {
        ml_compare_with_supports(&self->supports,
                                 (const float *)call->in[0]->data + row * self->features, values);
        if (self->classes) {
            int64_t best = (self->has_supports ? classify : classify_linearly)(self, values, work);
            ml_copy_item(&self->labels, best, call->out[0], row);
        } else {
            work[0] = regress(self, values);
        }
        ml_store_scores(work, self->width, call->out[call->out_count - 1], row);
    }
}

static ge_status run(ge_call *call) {
    const machine *self = call->state;
    double row_ns = 20 + (double)self->vector_count * (2 + 0.05 * (double)self->features);
    ge_parallel_items(call, ml_row_count(call->in[0]), row_ns, true, run_rows, self);
    return GE_OK;
}

#define ATTRIBUTES                                                                                 \
    "kernel_type:LINEAR|POLY|RBF|SIGMOID=LINEAR kernel_params?:floats support_vectors?:floats "    \
    "coefficients:floats rho:floats " ML_POST_TRANSFORM

ge_status ml_register_svms(ge_registry *registry) {
    static const ge_op ops[] = {
        {.name = "ai.onnx.ml.SVMClassifier",
         .flags = GE_OP_INFERS_UNRANKED,
         .inputs = "X:" ML_NUMBERS,
         .outputs = ML_CLASSIFIER_OUTPUTS,
         .attributes = ATTRIBUTES " vectors_per_class?:ints prob_a?:floats prob_b?:floats "
                                  "classlabels_ints?:ints classlabels_strings?:strings",
         .summary = "The label of a support vector machine, and its margins or probabilities.",
         .infer = infer,
         .kernel = {.run = run, .prepare = prepare, .create = create},
         .expand = ml_cast_input},
        {.name = "ai.onnx.ml.SVMRegressor",
         .flags = GE_OP_INFERS_UNRANKED,
         .inputs = "X:" ML_NUMBERS,
         .outputs = "Y:float32",
         .attributes = ATTRIBUTES " n_supports:int=0 one_class:int=0",
         .summary = "The prediction of a support vector machine, or with one_class its sign.",
         .infer = infer,
         .kernel = {.run = run, .prepare = prepare, .create = create},
         .expand = ml_cast_input},
    };
    return ge_register_ops(registry, ops, GE_COUNT_OF(ops));
}
