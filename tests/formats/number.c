/* Numbers between text and elements. */
#include "base/number.h"
#include "support.h"

#include <math.h>

/* The format's definition, in place of the kit's operations on bits. */
static float defined_value(uint16_t half) {
    int exponent = half >> 10 & 31;
    float fraction = (float)(half & 1023);
    float size = exponent ? ldexpf(1024 + fraction, exponent - 25) : ldexpf(fraction, -24);
    size = exponent < 31 ? size : fraction ? NAN : INFINITY;
    return half & 0x8000 ? -size : size;
}

Test(number, every_float16_has_its_value_rounds_to_even_and_survives_text) {
    for (uint32_t bits = 0; bits <= UINT16_MAX; bits++) {
        uint16_t half = (uint16_t)bits;
        float real = defined_value(half);
        double loaded = ge_number_load(GE_FLOAT16, &half).real;
        uint16_t parsed = 0;
        bool is_right =
            ge_number_parse(ge_number_format(GE_FLOAT16, &half).text, GE_FLOAT16, &parsed);
        is_right &= isnan(real) ? isnan(loaded) && isnan(defined_value(parsed))
                                : loaded == real && parsed == half;
        double tie = ((double)real + defined_value(half + 1)) / 2;
        ge_number_store((ge_number){.real = tie}, GE_FLOAT16, &parsed);
        if (!is_right || (!isnan(tie) && parsed != half + (half & 1))) {
            cr_assert_fail("float16 0x%04x", bits);
        }
    }
}

Test(number, random_elements_survive_text) {
    const ge_type types[] = {GE_FLOAT32, GE_FLOAT64, GE_INT8, GE_INT32, GE_INT64, GE_UINT64};
    uint64_t seed = 1;
    for (int i = 0; i < 3000; i++) {
        ge_type type = types[i % 6];
        uint64_t bits = test_random(&seed);
        uint64_t parsed = 0;
        ge_number_text text = ge_number_format(type, &bits);
        if (!ge_number_parse(text.text, type, &parsed) ||
            (memcmp(&bits, &parsed, ge_type_size(type)) != 0 && strcmp(text.text, ".nan") != 0)) {
            cr_assert_fail("%s %s", ge_type_name(type), text.text);
        }
    }
}

Test(number, the_usual_spellings_are_read) {
    const struct {
        const char *text;
        double value;
    } cases[] = {{"1e-3", 0.001},     {"1.E+2", 100},         {"+.5", 0.5},
                 {"1_000.5", 1000.5}, {"0x1F", 31},           {"0o17", 15},
                 {"010", 10},         {".inf", INFINITY},     {"-.INF", -INFINITY},
                 {"True", 1},         {"Infinity", INFINITY}, {"1e-999", 0}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        double value = -1;
        cr_assert(ge_number_parse(cases[i].text, GE_FLOAT64, &value), "%s", cases[i].text);
        cr_assert_eq(value, cases[i].value, "%s", cases[i].text);
    }
}

Test(number, what_a_type_cannot_hold_is_refused) {
    const struct {
        const char *text;
        ge_type type;
    } cases[] = {{"1,5", GE_FLOAT32},   {"", GE_FLOAT32},     {"1e", GE_FLOAT32},
                 {"1.2.3", GE_FLOAT32}, {"1e39", GE_FLOAT32}, {"65520", GE_FLOAT16},
                 {"128", GE_INT8},      {"-129", GE_INT8},    {"-1", GE_UINT64},
                 {"1.5", GE_INT32},     {"2", GE_BOOL},       {"9223372036854775808", GE_INT64},
                 {".nan", GE_INT64},    {"0x", GE_INT64},     {"9007199254740993.0", GE_INT64}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        uint64_t value = 0;
        cr_assert_not(ge_number_parse(cases[i].text, cases[i].type, &value), "%s", cases[i].text);
    }
}
