/* Computes a row of attention in float64, where float32 gave no finite result. */
#include "head.h"

static double element_of(const cpu_rhs *rhs, int64_t row, int64_t column) {
    const float *data = rhs->data;
    return data[row * rhs->depth_stride + column * rhs->column_stride];
}

/* Fills h->wide with a row's scores. ONNX's Attention does not read the keys that it masks; returns
 * false if it masks them all. */
static bool score_in_float64(const head *h, int64_t row, const float *query) {
    const cpu_sdpa *sdpa = &h->plan->sdpa;
    cpu_operand keeps = mask_row(h, SDPA_KEEP, row, &one);
    cpu_operand addends = mask_row(h, SDPA_ADDEND, row, &zero);
    bool sees_any = false;
    ge_range seen = keys_seen(h, row);
    for (int64_t key = seen.first; key < seen.end; key++) {
        double sum = 0, addend = *cpu_operand_from(addends, key).data;
        bool is_read = sdpa->zeroed != CPU_MASKED_ROWS || addend != -INFINITY;
        for (int64_t i = 0; is_read && i < h->keys.depth && !isnan(sum); i++) {
            sum += query[i] * element_of(&h->keys, i, key);
        }
        bool is_kept = *cpu_operand_from(keeps, key).data != 0;
        sum *= sdpa->scale;
        sum = sdpa->cap != 0 ? sdpa->cap * tanh(sum / sdpa->cap) : sum;
        h->wide[key] = (is_kept ? sum : sdpa->fill) + addend;
        sees_any = sees_any || is_read;
    }
    return sees_any;
}

void cpu_attend_in_float64(const head *h, int64_t row, const float *query, float *result) {
    cpu_zeroed_rows zeroed = h->plan->sdpa.zeroed;
    ge_range seen = score_in_float64(h, row, query) ? keys_seen(h, row) : (ge_range){0, 0};
    double *weights = h->wide, *sums = weights + h->keys.columns, largest = -INFINITY, total = 0;
    for (int64_t key = seen.first; key < seen.end; key++) {
        largest = weights[key] > largest ? weights[key] : largest;
    }
    for (int64_t key = seen.first; key < seen.end; key++) {
        total += weights[key] = exp(weights[key] - largest);
    }
    memset(sums, 0, (size_t)h->values.columns * sizeof *sums);
    bool is_nan = isnan(total) && zeroed != CPU_NAN_ROWS;
    for (int64_t key = seen.first; key < seen.end && !is_nan; key++) {
        double weight = isnan(total) ? 0 : weights[key] / total;
        /* Match the unfused nodes, which round the weight and multiply even by a zero. */
        if (zeroed != CPU_MASKED_ROWS) {
            weight = (float)weight;
        } else if (weight == 0) {
            continue;
        }
        for (int64_t j = 0; j < h->values.columns; j++) {
            sums[j] += weight * element_of(&h->values, key, j);
        }
    }
    for (int64_t j = 0; j < h->values.columns; j++) {
        result[j] = is_nan ? NAN : (float)sums[j];
    }
}
