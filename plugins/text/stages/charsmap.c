/* The Precompiled normaliser: SentencePiece's table of replacements, as `tokenizers` applies it. */
#include "base/characters.h"
#include "stages/normalizer.h"

#include <utf8proc.h>

/* A unit of a darts-clone trie has a label, a bit for a leaf, and the offset of its children. */
static size_t offset_of(uint32_t unit) {
    return (size_t)(unit >> 10) << (unit & 1U << 9 ? 8 : 0);
}

/* The replacement for the shortest key that `text` starts with, or NULL. */
static const char *look_up(const text_charsmap *map, ge_string text) {
    size_t node = offset_of(map->units[0]);
    for (size_t i = 0; i < text.length && text.text[i]; i++) {
        node ^= (uint8_t)text.text[i];
        uint32_t unit = node < map->count ? map->units[node] : 0;
        if ((unit & 0x800000ff) != (uint8_t)text.text[i]) {
            return NULL;
        }
        node ^= offset_of(unit);
        if (unit & 1U << 8) {
            size_t place = node < map->count ? map->units[node] & 0x7fffffff : SIZE_MAX;
            bool is_valid = place < map->replacements.length &&
                            !text_is_continuation(map->replacements.text[place]);
            return is_valid ? map->replacements.text + place : NULL;
        }
    }
    return NULL;
}

static bool append_replacement(text_work *work, const text_charsmap *map, ge_string text,
                               text_buffer *to) {
    const char *replacement = look_up(map, text);
    if (replacement) {
        text_append(work, to, (ge_string){replacement, strlen(replacement)});
    }
    return replacement;
}

static size_t end_of_grapheme(ge_string text, size_t at) {
    int32_t state = 0, last = (int32_t)text_next(text, &at);
    for (size_t next = at; at < text.length; at = next) {
        int32_t code = (int32_t)text_next(text, &next);
        if (utf8proc_grapheme_break_stateful(last, code, &state)) {
            break;
        }
        last = code;
    }
    return at;
}

/* The end of the ASCII characters that stay as they are, and are graphemes of their own. */
static size_t skip_kept(const text_charsmap *map, ge_string text, size_t at) {
    const uint8_t *bytes = (const uint8_t *)text.text;
    while (at < text.length && bytes[at] < 0x80 && map->keeps_ascii[bytes[at]] &&
           (at + 1 == text.length || bytes[at + 1] < 0x80)) {
        at++;
    }
    return at;
}

/* A grapheme of under 6 bytes is looked up whole, and failing that each of its characters. */
ge_string text_apply_charsmap(text_work *work, const text_rewrite *step, ge_string text,
                              text_buffer *to, text_buffer *scratch) {
    (void)scratch;
    const text_charsmap *map = step->charsmap;
    for (size_t at = 0; at < text.length;) {
        size_t start = skip_kept(map, text, at);
        if (start - at == text.length) {
            return text;
        }
        text_append(work, to, text_slice(text, at, start));
        at = start < text.length ? end_of_grapheme(text, start) : start;
        if (at - start < 6 && append_replacement(work, map, text_slice(text, start, at), to)) {
            continue;
        }
        for (size_t end = start; start < at; start = end) {
            text_next(text, &end);
            if (!append_replacement(work, map, text_slice(text, start, end), to)) {
                text_append(work, to, text_slice(text, start, end));
            }
        }
    }
    return text_of(to);
}

/* Returns the number of bytes, or 0 if the text is not base64. */
static size_t decode_base64(ge_string text, char *to) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    size_t count = 0;
    uint32_t bits = 0;
    for (size_t i = 0; i < text.length && text.text[i] != '='; i++) {
        const char *digit = text.text[i] ? strchr(digits, text.text[i]) : NULL;
        if (!digit) {
            return 0;
        }
        bits = bits << 6 | (uint32_t)(digit - digits);
        if (i % 4) {
            to[count++] = (char)(bits >> (6 - i % 4 * 2));
        }
    }
    return count;
}

/* The table is the trie's size in bytes, the trie, and the replacements. */
const text_charsmap *text_read_charsmap(text_reader *reader, const json_t *part) {
    ge_string text = text_json_string(text_field(part, "precompiled_charsmap"));
    text_charsmap *map = text_allocate(&reader->work, sizeof *map);
    uint32_t *table = text_allocate(&reader->work, text.length + sizeof *table);
    if (!table) {
        return NULL;
    }
    size_t bytes = decode_base64(text, (char *)table), end = sizeof *table + table[0];
    if (table[0] >= sizeof *table && end <= bytes) {
        *map = (text_charsmap){
            table + 1, table[0] / sizeof *table, {(char *)table + end, bytes - end}, {0}};
    }
    if (!map->units || !text_is_utf8(map->replacements)) {
        text_refuse(reader, "'precompiled_charsmap' is damaged");
        return NULL;
    }
    for (char byte = ' '; byte < 0x7f; byte++) {
        map->keeps_ascii[(int)byte] = !look_up(map, (ge_string){&byte, 1});
    }
    return map;
}
