/* Checks the matrix transpose. */
#include "check.h"

void check_transpose(const cpu_kernels *table) {
    static const int64_t sizes[] = {1, 3, 4, 8, 15, 16, 17, 37};
    for (int64_t i = 0; i < CHECK_COUNT_OF(sizes) * CHECK_COUNT_OF(sizes); i++) {
        int64_t rows = sizes[i / CHECK_COUNT_OF(sizes)], columns = sizes[i % CHECK_COUNT_OF(sizes)];
        check_case("%d x %d", (int)rows, (int)columns);
        float *x = check_floats(rows * columns, 1), *want = check_floats(rows * columns, 0);
        float *got = check_bytes(rows * columns * sizeof *got);
        for (int64_t at = 0; at < rows * columns; at++) {
            want[at % columns * rows + at / columns] = x[at];
        }
        table->transpose->transpose(rows, columns, x, columns, got, rows);
        check_close(got, want, rows * columns, 0);
    }
}
