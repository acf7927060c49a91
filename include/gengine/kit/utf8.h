/* UTF-8: decoding, encoding, and escaping text that comes from a file. */
#ifndef GENGINE_KIT_UTF8_H
#define GENGINE_KIT_UTF8_H

#include "base.h"

#include <stdio.h>

/* Decodes the character at `text` and returns its length, or 0 if the bytes are not valid UTF-8.
 * It reads at most `size` bytes, of 1 or more, and none past a NUL. */
static inline size_t ge_utf8_decode(const char *text, size_t size, uint32_t *code) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    unsigned char first = (unsigned char)*text;
    size_t length = first < 0x80 ? 1 : first < 0xc0 ? 0 : first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
    *code = length > 1 ? first & 0xffU >> length : first;
    for (size_t i = 1; i < length; i++) {
        if (i == size || (text[i] & 0xc0) != 0x80) {
            return 0;
        }
        *code = *code << 6 | (text[i] & 0x3f);
    }
    bool is_surrogate = *code >= 0xd800 && *code < 0xe000;
    return *code < least[length] || *code > 0x10ffff || is_surrogate ? 0 : length;
}

/* Writes a code point of at most 0x10ffff as up to 4 bytes, and returns their end. */
static inline char *ge_utf8_encode(uint32_t code, char *to) {
    int rest = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *to++ = (char)((rest ? 0xff80U >> rest : 0) | code >> 6 * rest);
    while (rest-- > 0) {
        *to++ = (char)(0x80 | (code >> 6 * rest & 0x3f));
    }
    return to;
}

/* False for controls, for the separators and changes of direction that disguise the rest of a
 * line, and for the two characters that XML and YAML forbid. */
static inline bool ge_is_printable(uint32_t code) {
    return code >= 0x20 && !(code >= 0x7f && code < 0xa0) && !(code >= 0x2028 && code <= 0x202e) &&
           !(code >= 0x2066 && code <= 0x2069) && code != 0xfffe && code != 0xffff;
}

typedef enum ge_escaping {
    GE_ESCAPE_TERMINAL, /* each byte that is not printable becomes \xNN */
    GE_ESCAPE_JSON,     /* inside double quotes; an invalid byte becomes U+FFFD */
    /* Valid in JSON too. An invalid byte counts as Latin-1, so that names stay apart. */
    GE_ESCAPE_YAML
} ge_escaping;

/* Writes the character at `*text`, which is no NUL, or its escape. Moves `*text` past it, and
 * returns the number of bytes written. */
static inline size_t ge_utf8_escape(const char **text, ge_escaping escaping, char to[8]) {
    const char *from = *text;
    uint32_t code = 0;
    size_t length = ge_utf8_decode(from, SIZE_MAX, &code);
    if (length && ge_is_printable(code) && !(escaping == GE_ESCAPE_YAML && code == 0xfeff)) {
        bool has_backslash = escaping != GE_ESCAPE_TERMINAL && (code == '"' || code == '\\');
        to[0] = '\\';
        memcpy(to + has_backslash, from, length);
        *text += length;
        return has_backslash + length;
    }
    if (escaping == GE_ESCAPE_TERMINAL) {
        return (size_t)snprintf(to, 8, "\\x%02x", (unsigned char)*(*text)++);
    }
    *text += length ? length : 1;
    code = length ? code : escaping == GE_ESCAPE_JSON ? 0xfffd : (unsigned char)*from;
    return (size_t)snprintf(to, 8, "\\u%04x", (unsigned)(code & 0xffff));
}

#endif
