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
                       .atol = isnan(arguments->atol) ? fallback.atol : arguments->atol,
                       .bfloat16_rtol = isnan(arguments->rtol) ? fallback.bfloat16_rtol : 0};
}

/* Of the finite elements of a float type. */
static double largest_size(const ge_tensor *tensor) {
    double largest = 0;
    if (ge_type_is_container(tensor->type)) {
        ge_tensor item;
        for (int64_t offset = 0; ge_container_next(tensor, &offset, &item);) {
            largest = fmax(largest, largest_size(&item));
        }
        return largest;
    }
    for (int64_t i = 0, count = ge_tensor_count(tensor); i < count; i++) {
        double size = fabs((double)element_value(tensor, i));
        largest = isfinite(size) && size > largest ? size : largest;
    }
    return largest;
}

/* The error of a sum follows the size of its terms, not its own, so the largest value sets atol.
 * The least such error can round a narrow type to its next step. */
tolerance tolerance_for_diff(const options *arguments, const ge_tensor *want) {
    ge_type type = ge_type_element(want->type);
    tolerance fallback = {.atol = is_quantized(type) ? 1 : 0};
    if (ge_type_is_float(type)) {
        double share = ge_type_size(type) <= 2 ? 1e-2 : 1e-4;
        fallback.atol = DEFAULT_TOLERANCE.atol + share * largest_size(want);
        fallback.rtol = ge_type_is_narrow(type) ? ldexp(1, -ge_narrow_format(type).fraction_bits)
                                                : DEFAULT_TOLERANCE.rtol;
    }
    return tolerance_from(arguments, fallback);
}

static error_sums count_different_strings(const ge_tensor *got, const ge_tensor *want) {
    const ge_string *actual = got->data;
    const ge_string *wanted = want->data;
    error_sums sums = {0};
    for (int64_t i = ge_tensor_count(want); i-- > 0;) {
        if (actual[i].length != wanted[i].length ||
            (wanted[i].length && memcmp(actual[i].text, wanted[i].text, wanted[i].length) != 0)) {
            sums.wrong++;
            sums.worst = i;
        }
    }
    return sums;
}

static error_sums count_errors(const ge_tensor *got, const ge_tensor *want, tolerance allowed) {
    if (got->type == GE_BOOL || (!ge_type_is_float(got->type) && allowed.atol < 1)) {
        allowed = (tolerance){0};
    } else if (got->type == GE_BFLOAT16) {
        allowed.rtol = fmax(allowed.rtol, allowed.bfloat16_rtol);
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

/* A long string is cut short. */
static ge_text element_text(const ge_tensor *tensor, int64_t index) {
    if (tensor->type != GE_STRING) {
        return number_text(tensor->type, element_value(tensor, index));
    }
    ge_string whole = ((const ge_string *)tensor->data)[index];
    ge_text result = {""};
    ge_string start = {whole.text, ge_min((int64_t)whole.length, sizeof result.text / 6 - 1)};
    while (start.length > 0 && start.length < whole.length &&
           (whole.text[start.length] & 0xc0) == 0x80) {
        start.length--;
    }
    FILE *stream = check_allocation(fmemopen(result.text, sizeof result.text, "w"));
    print_quoted(stream, start);
    fputs(start.length < whole.length ? "..." : "", stream);
    fclose(stream);
    return result;
}

static char *describe_mismatches(const ge_tensor *got, const ge_tensor *want,
                                 const error_sums *sums) {
    int64_t count = ge_tensor_count(want);
    if (!sums->wrong) {
        return format_text("%" PRId64 " of %" PRId64 " values agree", count, count);
    }
    return format_text("%" PRId64 " of %" PRId64 " values differ; %s at %s: got %s, want %s",
                       sums->wrong, count, want->type == GE_STRING ? "first" : "worst",
                       position_text(want, sums->worst).text, element_text(got, sums->worst).text,
                       element_text(want, sums->worst).text);
}

static comparison compare_strings(const ge_tensor *got, const ge_tensor *want) {
    error_sums sums = count_different_strings(got, want);
    comparison result = {.agrees = sums.wrong == 0, .mean_error = (double)sums.wrong};
    char *verdict = describe_mismatches(got, want, &sums);
    snprintf(result.text, sizeof result.text, "%s", verdict);
    free(verdict);
    return result;
}

/* Tells of the first item that differs. */
static comparison compare_items(const ge_tensor *got, const ge_tensor *want, tolerance allowed) {
    comparison result = {.mean_error = INFINITY};
    int64_t length = ge_container_length(want);
    if (ge_container_length(got) != length) {
        snprintf(result.text, sizeof result.text, "got %s of length %" PRId64 ", want %" PRId64,
                 ge_type_text(got->type).text, ge_container_length(got), length);
        return result;
    }
    ge_tensor actual;
    ge_tensor wanted;
    for (int64_t i = 0, got_offset = 0, want_offset = 0;
         ge_container_next(got, &got_offset, &actual) &&
         ge_container_next(want, &want_offset, &wanted);
         i++) {
        comparison item = compare_tensors(&actual, &wanted, allowed);
        if (want->type & GE_OPTIONAL) {
            return item;
        }
        if (!item.agrees) {
            result.mean_error = item.mean_error;
            snprintf(result.text, sizeof result.text, "item %" PRId64 ": %.700s", i, item.text);
            return result;
        }
    }
    result = (comparison){.agrees = true};
    snprintf(result.text, sizeof result.text, "%" PRId64 " of %" PRId64 " items agree", length,
             length);
    return result;
}

comparison compare_numbers(const ge_tensor *got, const ge_tensor *want, tolerance allowed) {
    comparison result = {0};
    error_sums sums = count_errors(got, want, allowed);
    result.agrees = sums.wrong == 0;
    result.mean_error = sums.finite ? (double)(sums.absolute_sum / sums.finite) : 0;
    char *verdict = describe_mismatches(got, want, &sums);
    int length = snprintf(
        result.text, sizeof result.text, "%s; mean absolute error %.3g, mean relative error %.3g",
        verdict, result.mean_error, sums.nonzero ? (double)(sums.relative_sum / sums.nonzero) : 0);
    free(verdict);
    if (is_quantized(got->type) && sums.finite) {
        snprintf(result.text + length, sizeof result.text - length, "; %.3g%% off by one",
                 100.0 * (double)sums.off_by_one / (double)sums.finite);
    }
    return result;
}

comparison compare_tensors(const ge_tensor *got, const ge_tensor *want, tolerance allowed) {
    if (got->type == want->type && ge_type_is_container(want->type)) {
        return compare_items(got, want, allowed);
    }
    if (ge_same_type_and_shape(got, want)) {
        return want->type == GE_STRING ? compare_strings(got, want)
                                       : compare_numbers(got, want, allowed);
    }
    comparison result = {.mean_error = INFINITY};
    snprintf(result.text, sizeof result.text, "got %s, want %s", ge_tensor_text(got).text,
             ge_tensor_text(want).text);
    return result;
}

bool compare_with_file(ge_engine *engine, const ge_tensor *got, const char *path, tolerance allowed,
                       comparison *result, ge_error *error) {
    ge_port port = {.size = sizeof port, .name = "the output", .tensor.rank = GE_UNKNOWN};
    if (ge_type_is_container(got->type) ||
        (ge_type_is_narrow(got->type) && ge_path_has_suffix(path, ".npy"))) {
        port.tensor.type = got->type;
    } else if (ge_path_has_suffix(path, ".bin") || ge_path_has_suffix(path, ".raw") ||
               ge_path_has_suffix(path, ".png") || is_text_file(got->type, path)) {
        port.tensor = *got;
        port.tensor.data = NULL;
    }
    input_value want = {0};
    bool is_read = input_read_file(&want, engine, path, &port, error);
    if (is_read) {
        *result = compare_tensors(got, &want.tensor, allowed);
    }
    input_clear(&want);
    return is_read;
}
