/* Classes of characters, from utf8proc.
 *
 * The `tokenizers` package cuts words by Unicode 16, but cleans text by Unicode 8 and strips
 * accents by Unicode 8 and 9. The lists here bridge the gap from any utf8proc since Unicode 15. */
#include "base/characters.h"

#include <gengine/kit/utf8.h>
#include <pthread.h>
#include <utf8proc.h>

typedef struct code_range {
    uint32_t first, last;
} code_range;

/* clang-format off */
static const code_range letters_of_16[] = {
    {0x1c89, 0x1c8a}, {0xa7cb, 0xa7cd}, {0xa7da, 0xa7dc}, {0x105c0, 0x105f3}, {0x10d4a, 0x10d65},
    {0x10d6f, 0x10d85}, {0x10ec2, 0x10ec4}, {0x11380, 0x11389}, {0x1138b, 0x1138b},
    {0x1138e, 0x1138e}, {0x11390, 0x113b5}, {0x113b7, 0x113b7}, {0x113d1, 0x113d1},
    {0x113d3, 0x113d3}, {0x11bc0, 0x11be0}, {0x13460, 0x143fa}, {0x16100, 0x1611d},
    {0x16d40, 0x16d6c}, {0x18cff, 0x18cff}, {0x1e5d0, 0x1e5ed}, {0x1e5f0, 0x1e5f0},
    {0x2ebf0, 0x2ee5d}};
static const code_range digits_of_16[] = {
    {0x10d40, 0x10d49}, {0x116d0, 0x116e3}, {0x11bf0, 0x11bf9}, {0x16130, 0x16139},
    {0x16d70, 0x16d79}, {0x1ccf0, 0x1ccf9}, {0x1e5f1, 0x1e5fa}};
static const code_range punctuation_of_16[] = {
    {0x1b4e, 0x1b4f}, {0x1b7f, 0x1b7f}, {0x10d6e, 0x10d6e}, {0x113d4, 0x113d5}, {0x113d7, 0x113d8},
    {0x11be1, 0x11be1}, {0x16d6d, 0x16d6f}, {0x1e5ff, 0x1e5ff}};
/* Every mark in these ranges came after Unicode 9. */
static const code_range marks_after_9[] = {
    {0x7fd, 0x7fd}, {0x897, 0x8d3}, {0x9fe, 0x9fe}, {0xafa, 0xaff}, {0xb55, 0xb55}, {0xc04, 0xc3c},
    {0xcf3, 0xd00}, {0xd3b, 0xd3c}, {0xd81, 0xd81}, {0xeba, 0xeba}, {0xece, 0xece},
    {0x1715, 0x1715}, {0x180f, 0x180f}, {0x1abf, 0x1aeb}, {0x1cf7, 0x1cf7}, {0x1df6, 0x1dfa},
    {0xa82c, 0xa82c}, {0xa8ff, 0xa8ff}, {0x10d24, 0x10f85}, {0x11070, 0x11074}, {0x110c2, 0x110c2},
    {0x11145, 0x11146}, {0x111c9, 0x111c9}, {0x111ce, 0x111cf}, {0x11241, 0x11241},
    {0x1133b, 0x1133b}, {0x113b8, 0x113e2}, {0x1145e, 0x1145e}, {0x1182c, 0x11b67},
    {0x11d31, 0x1612f}, {0x16f4f, 0x16f4f}, {0x16f7f, 0x16f87}, {0x16fe4, 0x16ff1},
    {0x1cf00, 0x1cf46}, {0x1e08f, 0x1e6f5}};
/* Further nonspacing marks, and the format characters, that Unicode 8 did not have as such. */
static const code_range others_after_8[] = {
    {0x890, 0x891}, {0x8d4, 0x8e2}, {0x1885, 0x1886}, {0x1dfb, 0x1dfb}, {0xa8c5, 0xa8c5},
    {0xa9bd, 0xa9bd}, {0x110cd, 0x110cd}, {0x1123e, 0x1123e}, {0x11438, 0x11446},
    {0x11c30, 0x11cb6}, {0x13430, 0x1343f}, {0x1e000, 0x1e02a}, {0x1e944, 0x1e94a}};
/* The two joiners, and the symbols that are alphabetic. */
static const code_range other_word_characters[] = {
    {0x200c, 0x200d}, {0x24b6, 0x24e9}, {0x1f130, 0x1f149}, {0x1f150, 0x1f169}, {0x1f170, 0x1f189}};
static const code_range chinese[] = {
    {0x3400, 0x4dbf}, {0x4e00, 0x9fff}, {0xf900, 0xfaff}, {0x20000, 0x2a6df}, {0x2a700, 0x2b81f},
    {0x2b920, 0x2ceaf}, {0x2f800, 0x2fa1f}};
/* clang-format on */

static bool is_within(uint32_t code, const code_range *ranges, size_t count) {
    for (size_t i = 0; i < count && code >= ranges[i].first; i++) {
        if (code <= ranges[i].last) {
            return true;
        }
    }
    return false;
}
#define IS_WITHIN(code, ranges) is_within(code, ranges, GE_COUNT_OF(ranges))

static unsigned classes_of_category(uint32_t code) {
    const char *category = utf8proc_category_string((int32_t)code);
    switch (category[0]) {
    case 'L':
        return TEXT_LETTER | TEXT_WORD;
    case 'N':
        return TEXT_NUMBER | (category[1] == 'o' ? 0 : TEXT_WORD);
    case 'P':
        return TEXT_PUNCTUATION | (category[1] == 'c' ? TEXT_WORD : 0);
    case 'S':
        return code < 0x80 ? TEXT_PUNCTUATION : 0;
    case 'Z':
        return TEXT_SPACE;
    case 'M': {
        bool is_in_9 = !IS_WITHIN(code, marks_after_9);
        bool is_nonspacing = category[1] == 'n' && is_in_9 && !IS_WITHIN(code, others_after_8);
        return TEXT_WORD | TEXT_ATTACHED | (is_in_9 ? TEXT_ACCENT : 0) |
               (is_nonspacing ? TEXT_NONSPACING : 0);
    }
    default:
        if (category[1] != 'n') {
            return IS_WITHIN(code, others_after_8) ? 0 : TEXT_CONTROL;
        }
        return (IS_WITHIN(code, letters_of_16) ? TEXT_LETTER | TEXT_WORD : 0) |
               (IS_WITHIN(code, digits_of_16) ? TEXT_NUMBER | TEXT_WORD : 0) |
               (IS_WITHIN(code, punctuation_of_16) ? TEXT_PUNCTUATION : 0);
    }
}

static unsigned classes_of_exception(uint32_t code) {
    switch (code) {
    case '\t':
    case '\n':
    case '\r':
        return TEXT_SPACE;
    case '\v':
    case '\f':
    case 0x85:
        return TEXT_SPACE | TEXT_CONTROL;
    case 0xfffd:
        return TEXT_CONTROL;
    /* These have changed their category since Unicode 8 or 9. */
    case 0x1734:
    case 0x1171e:
        return TEXT_WORD | TEXT_ATTACHED | TEXT_ACCENT | TEXT_NONSPACING;
    case 0x1cf2:
    case 0x1cf3:
        return TEXT_LETTER | TEXT_WORD | TEXT_ACCENT;
    default:
        return 0;
    }
}

unsigned text_compute_classes(uint32_t code) {
    unsigned classes = classes_of_exception(code);
    classes = classes ? classes : classes_of_category(code);
    classes |= IS_WITHIN(code, other_word_characters) ? TEXT_WORD : 0;
    classes |= IS_WITHIN(code, chinese) ? TEXT_CHINESE : 0;
    classes |= (uint32_t)utf8proc_tolower((int32_t)code) != code ? TEXT_UPPER : 0;
    const utf8proc_property_t *property = utf8proc_get_property((int32_t)code);
    classes |= property->decomp_seqindex != UINT16_MAX ? TEXT_COMPOSED : 0;
    switch (property->boundclass) {
    case UTF8PROC_BOUNDCLASS_LV:
    case UTF8PROC_BOUNDCLASS_LVT:
        return classes | TEXT_COMPOSED;
    case UTF8PROC_BOUNDCLASS_EXTEND:
    case UTF8PROC_BOUNDCLASS_V:
    case UTF8PROC_BOUNDCLASS_T:
    case UTF8PROC_BOUNDCLASS_SPACINGMARK:
    case UTF8PROC_BOUNDCLASS_PREPEND:
    case UTF8PROC_BOUNDCLASS_ZWJ:
        return classes | TEXT_ATTACHED;
    default:
        return classes;
    }
}

uint16_t text_class_table[TEXT_TABLED_CODES];

/* A printable byte of Latin-1 stands for itself, and the other 68 follow U+00FF in order. */
enum { ALPHABET_END = 256 + 68 };
static char spelling_of_byte[256][2];
static int16_t byte_of_code[ALPHABET_END];

static void fill_tables(void) {
    for (uint32_t code = 0; code < TEXT_TABLED_CODES; code++) {
        text_class_table[code] = (uint16_t)text_compute_classes(code);
    }
    memset(byte_of_code, -1, sizeof byte_of_code);
    for (int byte = 0, next = 256; byte < 256; byte++) {
        bool is_printable = (byte > ' ' && byte < 0x7f) || (byte > 0xa0 && byte != 0xad);
        int code = is_printable ? byte : next++;
        char spelling[4] = {0};
        ge_utf8_encode((uint32_t)code, spelling);
        memcpy(spelling_of_byte[byte], spelling, 2);
        byte_of_code[code] = (int16_t)byte;
    }
}

void text_characters_init(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_tables);
}

size_t text_skip(ge_string text, size_t at, unsigned classes) {
    for (size_t next = at; next < text.length && text_classes(text_next(text, &next)) & classes;) {
        at = next;
    }
    return at;
}

size_t text_skip_back(ge_string text, size_t at, unsigned classes) {
    for (size_t next = at; next > 0 && text_classes(text_previous(text, &next)) & classes;) {
        at = next;
    }
    return at;
}

void text_spell_bytes(text_work *work, ge_string bytes, text_buffer *to) {
    char *end = text_reserve(work, to, 2 * bytes.length);
    for (size_t i = 0; end && i < bytes.length; i++) {
        const char *spelling = spelling_of_byte[(uint8_t)bytes.text[i]];
        memcpy(end, spelling, 2);
        end += 1 + (spelling[1] != 0);
    }
    to->length = end ? (size_t)(end - to->data) : to->length;
}

void text_unspell_bytes(text_work *work, ge_string token, text_buffer *to) {
    char *bytes = text_reserve(work, to, token.length);
    size_t count = 0;
    for (size_t at = 0; bytes && at < token.length; count++) {
        uint32_t code = text_next(token, &at);
        if (code >= ALPHABET_END || byte_of_code[code] < 0) {
            text_append(work, to, token);
            return;
        }
        bytes[count] = (char)byte_of_code[code];
    }
    to->length += count;
}
