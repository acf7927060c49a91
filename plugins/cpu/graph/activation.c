/* Recognises an activation by what its nodes compute, however an exporter spelled it.
 *
 * Every value that depends on x alone is reduced to a formula of one shape:
 *
 *   (x or 1) * (scale * f(p(x)) + offset)
 *
 * where p is a cubic, and f is nothing, clip, sigmoid, tanh or erf. */
#include "activation.h"

#include <math.h>

enum { TERMS = 4, MAX_NODES = 12 };

typedef enum curve { NO_CURVE, CLIP, SIGMOID, TANH, ERF } curve;

/* With NO_CURVE the value is p(x), and the other fields are unused. */
typedef struct formula {
    double p[TERMS];
    curve f;
    double low, high; /* of CLIP */
    double scale, offset;
    bool times_x;
} formula;

/* The values found so far, x first, each after those that it is computed from. */
typedef struct search {
    const ge_value *values[MAX_NODES + 1];
    formula formulas[MAX_NODES + 1];
    int count;
} search;

static bool near(double a, double b) {
    return fabs(a - b) <= 1e-6 * fabs(b);
}

static int degree(const formula *a) {
    int top = TERMS - 1;
    while (top > 0 && a->p[top] == 0) {
        top--;
    }
    return top;
}

static bool is_scalar(const formula *a) {
    return a->f == NO_CURVE && degree(a) == 0;
}

static int find_value(const search *s, const ge_value *value) {
    int index = s->count - 1;
    while (index >= 0 && s->values[index] != value) {
        index--;
    }
    return index;
}

/* An operand is a value found before, or one number that leaves x's shape as it is. */
static bool read_operand(const search *s, const ge_value *value, formula *result) {
    int index = find_value(s, value);
    if (index >= 0) {
        *result = s->formulas[index];
        return true;
    }
    float number = NAN;
    cpu_match_scalar(value, cpu_rank(s->values[0]), &number);
    *result = (formula){.p = {number}};
    return !isnan(number);
}

static bool add(formula *a, const formula *b) {
    if (a->f == NO_CURVE && b->f == NO_CURVE) {
        for (int i = 0; i < TERMS; i++) {
            a->p[i] += b->p[i];
        }
        return true;
    }
    a->offset += b->p[0];
    return is_scalar(b) && !a->times_x;
}

static bool multiply(formula *a, const formula *b) {
    if (b->f != NO_CURVE) {
        return false;
    }
    if (a->f == NO_CURVE) {
        formula product = {0};
        for (int i = 0; i < TERMS; i++) {
            for (int j = 0; i + j < TERMS; j++) {
                product.p[i + j] += a->p[i] * b->p[j];
            }
        }
        bool fits = degree(a) + degree(b) < TERMS;
        *a = product;
        return fits;
    }
    bool by_x = degree(b) == 1 && b->p[0] == 0 && !a->times_x;
    a->times_x |= by_x;
    a->scale *= b->p[by_x];
    a->offset *= b->p[by_x];
    return by_x || is_scalar(b);
}

static bool apply_curve(formula *a, curve f, double low, double high) {
    if (f == CLIP && a->f == CLIP && a->scale == 1 && a->offset == 0 && !a->times_x) {
        a->low = fmax(a->low, low);
        a->high = fmin(a->high, high);
        return a->low <= a->high;
    }
    bool plain = a->f == NO_CURVE;
    a->f = f;
    a->low = low;
    a->high = high;
    a->scale = 1;
    a->offset = 0;
    return plain && low <= high;
}

static bool apply_clip(const search *s, const ge_node *node, formula *a) {
    double limits[2] = {-INFINITY, INFINITY};
    for (int i = 0; i < 2; i++) {
        const ge_attribute *attribute = ge_node_attribute(node, i ? "max" : "min");
        const ge_value *operand = ge_node_input(node, 1 + i);
        formula limit = {.p = {attribute ? attribute->real : limits[i]}};
        if (operand && !(read_operand(s, operand, &limit) && is_scalar(&limit))) {
            return false;
        }
        limits[i] = limit.p[0];
    }
    return apply_curve(a, CLIP, limits[0], limits[1]);
}

static bool apply_hard_sigmoid(formula *a, double alpha, double beta) {
    return multiply(a, &(formula){.p = {alpha}}) && add(a, &(formula){.p = {beta}}) &&
           apply_curve(a, CLIP, 0, 1);
}

static bool apply_binary(const ge_node *node, formula *a, formula b) {
    if (ge_node_is(node, "Div")) {
        return is_scalar(&b) && b.p[0] != 0 && multiply(a, &(formula){.p = {1 / b.p[0]}});
    }
    if (ge_node_is(node, "Pow")) {
        formula base = *a;
        return is_scalar(&b) && (b.p[0] == 2 || b.p[0] == 3) && multiply(a, &base) &&
               (b.p[0] == 2 || multiply(a, &base));
    }
    /* The rest commute. */
    if (b.f != NO_CURVE || is_scalar(a)) {
        formula first = *a;
        *a = b;
        b = first;
    }
    if (ge_node_is(node, "Max")) {
        return is_scalar(&b) && apply_curve(a, CLIP, b.p[0], INFINITY);
    }
    if (ge_node_is(node, "Min")) {
        return is_scalar(&b) && apply_curve(a, CLIP, -INFINITY, b.p[0]);
    }
    return ge_node_is(node, "Add") ? add(a, &b) : ge_node_is(node, "Mul") && multiply(a, &b);
}

/* The formula of the node's result, if it has one. */
static bool evaluate(const search *s, const ge_node *node, formula *a) {
    static const struct {
        const char *op;
        curve f;
    } curves[] = {{"Relu", CLIP}, {"Sigmoid", SIGMOID}, {"Tanh", TANH}, {"Erf", ERF}};
    if (!read_operand(s, ge_node_input(node, 0), a)) {
        return false;
    }
    for (size_t i = 0; i < GE_COUNT_OF(curves); i++) {
        if (ge_node_is(node, curves[i].op)) {
            return apply_curve(a, curves[i].f, 0, INFINITY);
        }
    }
    if (ge_node_is(node, "Clip")) {
        return apply_clip(s, node, a);
    }
    if (ge_node_is(node, "HardSigmoid")) {
        return apply_hard_sigmoid(a, ge_node_float(node, "alpha"), ge_node_float(node, "beta"));
    }
    formula b;
    return ge_node_input_count(node) == 2 && read_operand(s, ge_node_input(node, 1), &b) &&
           apply_binary(node, a, b);
}

static cpu_activation classify_clip(const formula *a) {
    if (!a->times_x && a->p[0] == 0 && a->p[1] == 1 && a->scale == 1 && a->offset == 0) {
        return (cpu_activation){CPU_CLAMP, (float)a->low, (float)a->high, NULL};
    }
    if (near(a->scale * a->high + a->offset, 1) && a->scale * a->low + a->offset == 0) {
        return (cpu_activation){a->times_x ? CPU_HARD_SWISH : CPU_HARD_SIGMOID,
                                (float)(a->scale * a->p[1]),
                                (float)(a->scale * a->p[0] + a->offset), NULL};
    }
    return (cpu_activation){0};
}

static cpu_activation classify(const formula *a) {
    const double *p = a->p;
    bool linear = degree(a) == 1, bare = a->scale == 1 && a->offset == 0;
    bool gates = a->times_x && near(a->scale, 0.5) && near(a->offset, 0.5);
    cpu_activation found = {.alpha = (float)p[1]};
    if (a->f == CLIP && linear) {
        return classify_clip(a);
    }
    if (p[0] != 0 || p[2] != 0) {
        return found;
    }
    if (a->f == SIGMOID && linear && bare) {
        found.kind = a->times_x ? CPU_SILU : p[1] == 1 ? CPU_SIGMOID : CPU_IDENTITY;
    } else if (a->f == TANH && linear && bare && !a->times_x && p[1] == 1) {
        found.kind = CPU_TANH;
    } else if (a->f == ERF && linear && gates && near(p[1], M_SQRT1_2)) {
        found.kind = CPU_GELU;
    } else if (a->f == TANH && gates && near(p[1], sqrt(M_2_PI)) && near(p[3], 0.044715 * p[1])) {
        found.kind = CPU_GELU_TANH;
    }
    return found;
}

/* Adds one more value that depends on x alone. */
static bool extend(search *s) {
    for (int i = 0; i < s->count && s->count <= MAX_NODES; i++) {
        for (int r = 0; r < MAX_NODES && ge_value_reader(s->values[i], r); r++) {
            const ge_node *node = ge_value_reader(s->values[i], r);
            const ge_value *result = ge_node_output(node, 0);
            if (find_value(s, result) < 0 && evaluate(s, node, &s->formulas[s->count])) {
                s->values[s->count++] = result;
                return true;
            }
        }
    }
    return false;
}

/* Whether all but the last value are read only by the nodes that were found. */
static bool is_closed(const search *s) {
    for (int i = 0; i < s->count - 1; i++) {
        const ge_value *value = s->values[i];
        if (ge_value_is_output(value) || !ge_value_reader(value, 0)) {
            return false;
        }
        for (int r = 0; ge_value_reader(value, r); r++) {
            if (find_value(s, ge_node_output(ge_value_reader(value, r), 0)) < 0) {
                return false;
            }
        }
    }
    return true;
}

/* The activations that are one node with no formula. */
static cpu_activation match_node(const search *s, const ge_node *node) {
    formula slope;
    if (ge_node_is(node, "LeakyRelu") || ge_node_is(node, "Swish")) {
        return (cpu_activation){.kind = ge_node_is(node, "Swish") ? CPU_SILU : CPU_LEAKY,
                                .alpha = (float)ge_node_float(node, "alpha")};
    }
    if (ge_node_is(node, "PRelu") && read_operand(s, ge_node_input(node, 1), &slope) &&
        is_scalar(&slope)) {
        return (cpu_activation){.kind = CPU_LEAKY, .alpha = (float)slope.p[0]};
    }
    if (ge_node_is(node, "HardSwish")) {
        return (cpu_activation){CPU_HARD_SWISH, 1.0F / 6, 0.5F, NULL};
    }
    if (ge_node_is(node, "Gelu")) {
        const char *approximate = ge_node_string(node, "approximate");
        bool by_tanh = approximate && strcmp(approximate, "tanh") == 0;
        return (cpu_activation){.kind = by_tanh ? CPU_GELU_TANH : CPU_GELU};
    }
    return (cpu_activation){0};
}

ge_value *cpu_match_activation(const ge_value *x, cpu_activation *activation) {
    search s = {.values = {x}, .formulas = {{.p = {0, 1}}}, .count = 1};
    *activation = (cpu_activation){0};
    if (!cpu_is_float(x)) {
        return NULL;
    }
    *activation = match_node(&s, ge_sole_reader(x));
    if (activation->kind != CPU_IDENTITY) {
        return ge_node_output(ge_sole_reader(x), 0);
    }
    /* The longest match wins: Max then Min is one clamp. */
    const ge_value *result = NULL;
    while (extend(&s)) {
        cpu_activation found = classify(&s.formulas[s.count - 1]);
        if (found.kind != CPU_IDENTITY && is_closed(&s)) {
            *activation = found;
            result = s.values[s.count - 1];
        }
    }
    return ge_node_output(ge_value_producer(result), 0);
}

cpu_activation cpu_activation_of_node(const ge_node *node) {
    search s = {.values = {ge_node_input(node, 0)}, .formulas = {{.p = {0, 1}}}, .count = 1};
    if (!cpu_is_float(s.values[0])) {
        return (cpu_activation){0};
    }
    formula result;
    return evaluate(&s, node, &result) && result.f != NO_CURVE ? classify(&result)
                                                               : match_node(&s, node);
}
