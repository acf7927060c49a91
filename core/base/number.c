/* Numbers between text and tensor elements, the same in every locale. */
#include "number.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

enum { MAX_NUMBER_LENGTH = 800, MAX_EXPONENT = 100000 };

static ge_number from_real(double real) {
    bool is_integer = fabs(real) < 0x1p64 && real == trunc(real);
    return (ge_number){real, is_integer, is_integer ? (uint64_t)fabs(real) : 0};
}

static ge_number from_integer(bool negative, uint64_t magnitude) {
    return (ge_number){negative ? -(double)magnitude : (double)magnitude, true, magnitude};
}

ge_number ge_number_load(ge_type type, const void *element) {
    if (ge_type_is_float(type)) {
        return from_real(ge_load_float(type, element));
    }
    int64_t value = ge_load_integer(type, element);
    bool negative = value < 0 && ge_type_is_signed(type);
    return from_integer(negative, negative ? 0 - (uint64_t)value : (uint64_t)value);
}

static bool store_float(ge_number number, ge_type type, void *element) {
    uint16_t bits = ge_type_is_narrow(type) ? ge_narrow_from_double(type, number.real, false)
                                            : ge_float16_from_double(number.real);
    float single = (float)number.real;
    const void *source = type == GE_FLOAT32 ? (const void *)&single : &number.real;
    memcpy(element, ge_type_size(type) <= sizeof bits ? &bits : source, ge_type_size(type));
    ge_number stored = ge_number_load(type, element);
    return (isnan(number.real) && isnan(stored.real)) ||
           (stored.real == number.real && stored.magnitude == number.magnitude);
}

bool ge_number_store(ge_number number, ge_type type, void *element) {
    if (ge_type_is_float(type)) {
        return store_float(number, type, element);
    }
    const ge_type_info *info = ge_type_describe(type);
    if (!number.is_integer || info->bits == 0) {
        return false;
    }
    bool negative = number.real < 0;
    uint64_t largest =
        type == GE_BOOL ? 1 : UINT64_MAX >> (64 - info->bits + ge_type_is_signed(type));
    if (negative ? !ge_type_is_signed(type) || number.magnitude > largest + 1
                 : number.magnitude > largest) {
        return false;
    }
    uint64_t bits = negative ? 0 - number.magnitude : number.magnitude;
    memcpy(element, &bits, info->size);
    return true;
}

static bool is_digit(char letter) {
    return letter >= '0' && letter <= '9';
}

/* Decimal, 0x or 0o digits, with underscores between them. */
static bool scan_integer(const char *text, uint64_t *magnitude) {
    unsigned base = 10;
    if (text[0] == '0' && (text[1] == 'x' || text[1] == 'o')) {
        base = text[1] == 'x' ? 16 : 8;
        text += 2;
    }
    *magnitude = 0;
    for (const char *at = text; *at; at++) {
        if (*at == '_' && at > text) {
            continue;
        }
        char lower = (char)(*at | 0x20);
        unsigned digit = is_digit(*at) ? *at - '0' : lower >= 'a' ? lower - 'a' + 10 : 16;
        if (digit >= base || __builtin_mul_overflow(*magnitude, base, magnitude) ||
            __builtin_add_overflow(*magnitude, digit, magnitude)) {
            return false;
        }
    }
    return *text != '\0';
}

static bool scan_exponent(const char *text, int *exponent) {
    uint64_t magnitude = 0;
    if (!scan_integer(text + (*text == '-' || *text == '+'), &magnitude)) {
        return false;
    }
    *exponent = magnitude > MAX_EXPONENT ? MAX_EXPONENT : (int)magnitude;
    *exponent *= *text == '-' ? -1 : 1;
    return true;
}

/* The locale decides only what strtod takes for the point, so 1.25e3 is handed over as 125e1.
 * A float32 is rounded once, by strtof. */
static bool scan_decimal(const char *text, ge_type type, double *real) {
    char digits[MAX_NUMBER_LENGTH + 16];
    int count = 0;
    int point = -1;
    for (; *text && *text != 'e' && *text != 'E'; text++) {
        if (is_digit(*text) && count < MAX_NUMBER_LENGTH) {
            digits[count++] = *text;
        } else if (*text == '.' && point < 0) {
            point = count;
        } else if (*text != '_' || count == 0) {
            return false;
        }
    }
    int exponent = 0;
    if (count == 0 || (*text && !scan_exponent(text + 1, &exponent))) {
        return false;
    }
    snprintf(digits + count, 16, "e%d", point < 0 ? exponent : exponent + point - count);
    *real = type == GE_FLOAT32 ? strtof(digits, NULL) : strtod(digits, NULL);
    return isfinite(*real);
}

/* YAML's spellings, and those of Python and JSON writers. */
static bool scan_special(const char *text, double *real) {
    text += *text == '.';
    *real = strcasecmp(text, "nan") == 0 ? NAN : INFINITY;
    return isnan(*real) || strcmp(text, "Infinity") == 0 || strcmp(text, "inf") == 0 ||
           strcmp(text, "Inf") == 0 || strcmp(text, "INF") == 0;
}

/* Returns the type that the text suggests. */
static ge_type scan(const char *text, ge_type type, ge_number *number) {
    bool is_true = strcasecmp(text, "true") == 0;
    if (is_true || strcasecmp(text, "false") == 0) {
        *number = from_integer(false, is_true);
        return GE_BOOL;
    }
    bool negative = *text == '-';
    text += negative || *text == '+';
    uint64_t magnitude = 0;
    if (scan_integer(text, &magnitude)) {
        *number = from_integer(negative, magnitude);
        return GE_INT64;
    }
    double real = 0;
    if (!scan_decimal(text, type, &real) && !scan_special(text, &real)) {
        return GE_TYPE_UNKNOWN;
    }
    *number = from_real(negative ? -real : real);
    /* Past 2^53 the digits may have been rounded, so it is not known to be that integer. */
    number->is_integer = number->is_integer && real < 0x1p53;
    return GE_FLOAT32;
}

ge_type ge_number_type(const char *text) {
    ge_number number;
    return scan(text, GE_FLOAT64, &number);
}

bool ge_number_parse(const char *text, ge_type type, void *element) {
    ge_number number = {0};
    if (scan(text, type, &number) == GE_TYPE_UNKNOWN) {
        return false;
    }
    if (ge_number_store(number, type, element)) {
        return true;
    }
    /* A type without infinities saturates, by more than rounding ever changes a large number. */
    double stored = ge_type_is_float(type) ? ge_load_float(type, element) : NAN;
    return isfinite(stored) && fabs(number.real) <= 1.5 * fabs(stored) + 1;
}

/* Prints with a point, whatever the locale has in its place. */
static void format_real(ge_number_text *result, double real, int digits) {
    char local[sizeof result->text];
    snprintf(local, sizeof local, "%.*g", digits, real);
    char *next = result->text;
    for (const char *at = local; *at; at++) {
        if (strchr("0123456789e+-", *at)) {
            *next++ = *at;
        } else if (at > local && is_digit(at[-1])) {
            *next++ = '.';
        }
    }
    *next = '\0';
}

ge_number_text ge_number_format(ge_type type, const void *element) {
    ge_number_text result = {{0}};
    ge_number number = ge_number_load(type, element);
    const char *sign = number.real < 0 ? "-" : "";
    if (type == GE_BOOL) {
        snprintf(result.text, sizeof result.text, "%s", number.magnitude ? "true" : "false");
    } else if (!ge_type_is_float(type)) {
        snprintf(result.text, sizeof result.text, "%s%" PRIu64, sign, number.magnitude);
    } else if (!isfinite(number.real)) {
        snprintf(result.text, sizeof result.text, "%s.%s", sign,
                 isnan(number.real) ? "nan" : "inf");
    } else if (number.real == 0 && signbit(number.real)) {
        snprintf(result.text, sizeof result.text, "-0.0");
    } else {
        for (int digits = 5; digits <= 17; digits++) {
            uint64_t parsed = 0;
            format_real(&result, number.real, digits);
            if (ge_number_parse(result.text, type, &parsed) &&
                memcmp(&parsed, element, ge_type_size(type)) == 0) {
                break;
            }
        }
    }
    return result;
}
