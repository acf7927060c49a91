/* Numbers as text. A stream prints millions, so the usual ones take no call of printf. */
#include "io.h"

#include <math.h>

#define LEAST_DIGITS 6
#define FLOAT_DIGITS 9 /* enough for every float */

/* Those that a double holds exactly. */
static const double powers_of_ten[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                       1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                       1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

/* Writes `number` with a point before its last `decimals` digits. Returns the end. */
static char *write_decimal(char *to, uint64_t number, int decimals) {
    char reversed[24];
    int count = 0;
    for (; number || count <= decimals; number /= 10) {
        reversed[count++] = (char)('0' + number % 10);
    }
    while (count-- > 0) {
        *to++ = reversed[count];
        if (count == decimals && count > 0) {
            *to++ = '.';
        }
    }
    *to = '\0';
    return to;
}

static double times_power_of_ten(double value, int exponent) {
    return exponent < 0 ? value / powers_of_ten[-exponent] : value * powers_of_ten[exponent];
}

/* What write_by_trial gives for a float from 1e-13 to 1e22. An integer times an exact power of ten
 * rounds as strtod rounds its text (Clinger's fast path), so no trial needs the text. */
static void write_usual_float(char *to, double value) {
    int exponent = (int)floor(log10(value));
    int digits = LEAST_DIGITS - 1;
    double scaled = 0;
    do {
        digits++;
        scaled = rint(times_power_of_ten(value, digits - 1 - exponent));
    } while (digits < FLOAT_DIGITS &&
             (float)times_power_of_ten(scaled, exponent + 1 - digits) != value);
    if (scaled == powers_of_ten[digits]) {
        scaled /= 10;
        exponent++;
    }
    bool has_exponent = exponent < -4 || exponent >= digits; /* as for %g */
    uint64_t number = (uint64_t)scaled;
    int decimals = digits - 1 - (has_exponent ? 0 : exponent);
    for (; decimals > 0 && number % 10 == 0; decimals--) {
        number /= 10;
    }
    to = write_decimal(to, number, decimals);
    if (has_exponent) {
        to = stpcpy(stpcpy(to, exponent < 0 ? "e-" : "e+"), abs(exponent) < 10 ? "0" : "");
        write_decimal(to, abs(exponent), 0);
    }
}

static void write_by_trial(ge_text *result, bool is_wide, double value) {
    for (int digits = is_wide ? 15 : LEAST_DIGITS; digits <= 17; digits++) {
        snprintf(result->text, sizeof result->text, "%.*g", digits, value);
        double read_back = strtod(result->text, NULL);
        if ((is_wide ? read_back : (float)read_back) == value) {
            break;
        }
    }
}

ge_text number_text(ge_type type, long double value) {
    ge_text result;
    result.text[0] = '-';
    char *after_sign = result.text + (signbit(value) != 0);
    double size = fabs((double)value);
    if (type == GE_BOOL) {
        stpcpy(result.text, value != 0 ? "true" : "false");
    } else if (isnan(value)) {
        stpcpy(result.text, "nan");
    } else if (!ge_type_is_float(type) || value == 0) {
        write_decimal(after_sign, (uint64_t)fabsl(value), 0);
    } else if (type != GE_FLOAT64 && size >= 1e-13 && size < 1e22) {
        write_usual_float(after_sign, size);
    } else {
        write_by_trial(&result, type == GE_FLOAT64, (double)value);
    }
    return result;
}

void print_integer(FILE *stream, const char *before, int64_t number) {
    fputs(before, stream);
    fputs(number_text(GE_INT64, number).text, stream);
}
