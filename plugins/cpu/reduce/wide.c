/* The folds that folds.h declares. */
#include "reduce.h"

#include <math.h>

static double add_in_float64(cpu_fold fold, int64_t rows, const float *x, int64_t stride) {
    double sum = 0;
    for (int64_t row = 0; row < rows; row++, x += stride) {
        sum += fold == CPU_SUM ? *x : (double)*x * *x;
    }
    return sum;
}

/* Joins a stretch of a line, which the microkernel made `part` of, to the line's total. */
static double join(cpu_fold fold, double total, float part, int64_t rows, const float *x,
                   int64_t stride) {
    if (fold == CPU_LARGEST || fold == CPU_SMALLEST) {
        return isnan(total) || (fold == CPU_LARGEST ? total > part : total < part) ? total : part;
    }
    bool is_sound = isfinite(part) && (fold == CPU_SUM || part >= CPU_LEAST_SQUARES);
    return total + (is_sound ? part : add_in_float64(fold, rows, x, stride));
}

void cpu_fold_widely(const ge_call *call, cpu_fold fold, int64_t rows, int64_t columns,
                     const float *x, int64_t stride, double *totals) {
    const cpu_reduce_kernels *lines = cpu_kernels_of(call)->reduce;
    for (int64_t j = 0; j < columns; j++) {
        totals[j] = fold == CPU_LARGEST ? -INFINITY : fold == CPU_SMALLEST ? INFINITY : 0;
    }
    const int64_t step = CPU_STRETCH / CPU_FOLDED_COLUMNS;
    for (; rows > 0 && !ge_call_cancelled(call); rows -= step) {
        int64_t count = ge_min(rows, step);
        float parts[CPU_FOLDED_COLUMNS];
        if (stride == 1) {
            lines->fold_rows(fold, 1, count, x, parts);
        } else {
            lines->fold_columns(fold, count, columns, x, stride, parts);
        }
        for (int64_t j = 0; j < columns; j++) {
            totals[j] = join(fold, totals[j], parts[j], count, x + j, stride);
        }
        x += rows > step ? step * stride : 0;
    }
}
