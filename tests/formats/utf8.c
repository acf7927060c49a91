/* The kit's UTF-8. */
#include "support.h"

#include <gengine/kit/utf8.h>

Test(utf8, every_character_survives_but_no_surrogate_or_truncation) {
    for (uint32_t code = 0; code <= 0x10ffff; code++) {
        char bytes[4] = {0};
        size_t length = (size_t)(ge_utf8_encode(code, bytes) - bytes);
        uint32_t decoded = 0;
        bool is_right = ge_utf8_decode(bytes, length, &decoded) == (code >> 11 == 27 ? 0 : length);
        if (!is_right || decoded != code ||
            (length > 1 && ge_utf8_decode(bytes, length - 1, &decoded) != 0)) {
            cr_assert_fail("U+%04X", code);
        }
    }
}

Test(utf8, each_format_has_its_escapes) {
    const char *wanted[] = {"\"é\\x0a\\xc0\\x80\\xe2\\x80\\xa8\ufeff",
                            "\\\"é\\u000a\\ufffd\\ufffd\\u2028\ufeff",
                            "\\\"é\\u000a\\u00c0\\u0080\\u2028\\ufeff"};
    for (ge_escaping escaping = GE_ESCAPE_TERMINAL; escaping <= GE_ESCAPE_YAML; escaping++) {
        char got[64];
        size_t length = 0;
        for (const char *text = "\"é\n\xc0\x80\u2028\ufeff"; *text;) {
            length += ge_utf8_escape(&text, escaping, got + length);
        }
        got[length] = '\0';
        cr_assert_str_eq(got, wanted[escaping]);
    }
}
