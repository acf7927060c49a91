/* The comparison behind check, diff and --expect. */
#include "io.h"

#include <math.h>

typedef struct error_sums {
    int64_t wrong, off_by_one;
    int64_t worst; /* the element furthest past its tolerance, or else nearest to it */
    int64_t finite, nonzero;
    long double absolute_sum, relative_sum;
} error_sums;

tolerance tolerance_from(const options *arguments, tolerance fallback) {
    return (tolerance){.rtol = isnan(arguments->rtol) ? fallback.rtol : arguments->rtol,
                       .atol = isnan(arguments->atol) ? fallback.atol : arguments->atol};
}

/* The error of a sum follows the size of its terms, not its own, so the largest value sets atol. */
tolerance tolerance_for_diff(const options *arguments, const ge_tensor *want) {
    double largest = 0;
    for (int64_t i = 0, count = ge_tensor_count(want); i < count; i++) {
        double size = fabs((double)element_value(want, i));
        largest = isfinite(size) && size > largest ? size : largest;
    }
    double share = want->type == GE_FLOAT16 ? 1e-2 : 1e-4;
    tolerance fallback = {.atol = is_quantized(want->type) ? 1 : 0};
    if (ge_type_is_float(want->type)) {
        fallback = (tolerance){.rtol = DEFAULT_TOLERANCE.rtol,
                               .atol = DEFAULT_TOLERANCE.atol + share * largest};
    }
    return tolerance_from(arguments, fallback);
}

static error_sums count_errors(const ge_tensor *got, const ge_tensor *want, tolerance allowed) {
    if (want->type == GE_BOOL || (!ge_type_is_float(want->type) && allowed.atol < 1)) {
        allowed = (tolerance){0};
    }
    error_sums sums = {0};
    long double worst_excess = -INFINITY;
    for (int64_t i = 0, count = ge_tensor_count(want); i < count; i++) {
        long double actual = element_value(got, i);
        long double wanted = element_value(want, i);
        long double excess = -INFINITY;
        if (isfinite(actual) && isfinite(wanted)) {
            long double error = fabsl(actual - wanted);
            excess = error - (allowed.atol + allowed.rtol * fabsl(wanted));
            sums.finite++;
            sums.absolute_sum += error;
            sums.off_by_one += error == 1;
            if (wanted != 0) {
                sums.nonzero++;
                sums.relative_sum += error / fabsl(wanted);
            }
        } else if (actual != wanted && !(isnan(actual) && isnan(wanted))) {
            excess = INFINITY;
        }
        sums.wrong += excess > 0;
        if (excess > worst_excess) {
            worst_excess = excess;
            sums.worst = i;
        }
    }
    return sums;
}

static char *describe_mismatches(const ge_tensor *got, const ge_tensor *want,
                                 const error_sums *sums) {
    int64_t count = ge_tensor_count(want);
    if (!sums->wrong) {
        return format_text("%" PRId64 " of %" PRId64 " values agree", count, count);
    }
    return format_text("%" PRId64 " of %" PRId64 " values differ; worst at %s: got %s, want %s",
                       sums->wrong, count, position_text(want, sums->worst).text,
                       number_text(got->type, element_value(got, sums->worst)).text,
                       number_text(want->type, element_value(want, sums->worst)).text);
}

comparison compare_tensors(const ge_tensor *got, const ge_tensor *want, tolerance allowed) {
    comparison result = {.mean_error = INFINITY};
    if (!ge_same_type_and_shape(got, want)) {
        snprintf(result.text, sizeof result.text, "got %s, want %s", ge_tensor_text(got).text,
                 ge_tensor_text(want).text);
        return result;
    }
    error_sums sums = count_errors(got, want, allowed);
    result.agrees = sums.wrong == 0;
    result.mean_error = sums.finite ? (double)(sums.absolute_sum / sums.finite) : 0;
    char *verdict = describe_mismatches(got, want, &sums);
    int length = snprintf(
        result.text, sizeof result.text, "%s; mean absolute error %.3g, mean relative error %.3g",
        verdict, result.mean_error, sums.nonzero ? (double)(sums.relative_sum / sums.nonzero) : 0);
    free(verdict);
    if (is_quantized(want->type) && sums.finite) {
        snprintf(result.text + length, sizeof result.text - length, "; %.3g%% off by one",
                 100.0 * (double)sums.off_by_one / (double)sums.finite);
    }
    return result;
}

bool compare_with_file(ge_engine *engine, const ge_tensor *got, const char *path, tolerance allowed,
                       comparison *result, ge_error *error) {
    bool needs_port = ge_path_has_suffix(path, ".bin") || ge_path_has_suffix(path, ".raw") ||
                      ge_path_has_suffix(path, ".png");
    ge_port port = {.size = sizeof port, .name = "the output", .tensor = *got};
    port.tensor.data = NULL;
    ge_tensor *want = NULL;
    if (ge_tensor_load(engine, path, needs_port ? &port : NULL, &want, error) != GE_OK) {
        return false;
    }
    *result = compare_tensors(got, want, allowed);
    ge_tensor_destroy(want);
    return true;
}
