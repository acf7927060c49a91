/* Reduces long columns in chunks, and adds in float64 where float32 overflows or underflows. */
#include "reduce.h"

#include <math.h>

static double add_in_float64(cpu_reduction kind, int64_t rows, const float *x, int64_t stride) {
    double sum = 0;
    for (int64_t row = 0; row < rows; row++, x += stride) {
        sum += kind == CPU_REDUCE_SUM ? *x : (double)*x * *x;
    }
    return sum;
}

/* Adds a chunk of a column, for which the microkernel gave `part`, to the column's total. */
static double join(cpu_reduction kind, double total, float part, int64_t rows, const float *x,
                   int64_t stride) {
    if (kind == CPU_REDUCE_MAX || kind == CPU_REDUCE_MIN) {
        return isnan(total) || (kind == CPU_REDUCE_MAX ? total > part : total < part) ? total
                                                                                      : part;
    }
    bool is_in_range = isfinite(part) && (kind == CPU_REDUCE_SUM || part >= CPU_MIN_SQUARES);
    return total + (is_in_range ? part : add_in_float64(kind, rows, x, stride));
}

void cpu_reduce_wide(const ge_call *call, cpu_reduction kind, int64_t rows, int64_t columns,
                     const float *x, int64_t stride, double *totals) {
    const cpu_reduce_kernels *reduce = cpu_kernels_of(call)->reduce;
    for (int64_t j = 0; j < columns; j++) {
        totals[j] = kind == CPU_REDUCE_MAX ? -INFINITY : kind == CPU_REDUCE_MIN ? INFINITY : 0;
    }
    const int64_t step = CPU_CHUNK_ELEMENTS / CPU_WIDE_COLUMNS;
    for (; rows > 0 && !ge_call_cancelled(call); rows -= step) {
        int64_t count = ge_min(rows, step);
        float parts[CPU_WIDE_COLUMNS];
        if (stride == 1) {
            reduce->reduce_rows(kind, 1, count, x, parts);
        } else {
            reduce->reduce_columns(kind, count, columns, x, stride, parts);
        }
        for (int64_t j = 0; j < columns; j++) {
            totals[j] = join(kind, totals[j], parts[j], count, x + j, stride);
        }
        x += rows > step ? step * stride : 0;
    }
}
