/* Reads the normalisers, and holds the simple ones. */
#include "stages/normalizer.h"

#include "base/characters.h"

#include <gengine/kit/utf8.h>
#include <utf8proc.h>

/* Changes single characters. `options` holds the classes to change, and what happens to each is
 * what BERT does to it. */
static ge_string map_characters(text_work *work, const text_rewrite *step, ge_string text,
                                text_buffer *to, text_buffer *scratch) {
    (void)scratch;
    char *end = text_reserve(work, to, 2 * text.length);
    for (size_t at = 0; end && at < text.length;) {
        uint32_t code = text_next(text, &at);
        unsigned classes = text_classes(code) & step->options;
        if (code < 0x80 && !(classes & ~TEXT_UPPER)) {
            *end++ = (char)(classes ? code | 0x20 : code);
        } else if (classes & (TEXT_CONTROL | TEXT_NONSPACING | TEXT_ACCENT)) {
            continue;
        } else if (classes & TEXT_CHINESE) {
            end = ge_utf8_encode(' ', ge_utf8_encode(code, ge_utf8_encode(' ', end)));
        } else if (classes & TEXT_UPPER) {
            end = ge_utf8_encode((uint32_t)utf8proc_tolower((int32_t)code), end);
            /* The one letter whose lower case is two characters keeps its dot. */
            end = code == 0x130 ? ge_utf8_encode(0x307, end) : end;
        } else {
            end = ge_utf8_encode(classes & TEXT_SPACE ? ' ' : code, end);
        }
    }
    to->length = end ? (size_t)(end - to->data) : 0;
    return text_of(to);
}

static ge_string clean_for_translation(text_work *work, const text_rewrite *step, ge_string text,
                                       text_buffer *to, text_buffer *scratch) {
    (void)step, (void)scratch;
    for (size_t start = 0, end = 0; start < text.length; start = end) {
        uint32_t code = text_next(text, &end);
        bool is_space = code == '\t' || code == '\n' || code == '\f' || code == '\r' ||
                        code == 0x1680 || (code >= 0x200b && code <= 0x200f) || code == 0x2028 ||
                        code == 0x2029 || code == 0x2581 || code == 0xfeff || code == 0xfffd;
        bool is_control = (code > 0 && code < ' ') || code == 0x7f || code == 0x8f || code == 0x9f;
        if (is_space || !is_control) {
            text_append(work, to, is_space ? TEXT_LITERAL(" ") : text_slice(text, start, end));
        }
    }
    return text_of(to);
}

enum { STRIP_LEFT = 1, STRIP_RIGHT = 2 };

static ge_string strip(text_work *work, const text_rewrite *step, ge_string text, text_buffer *to,
                       text_buffer *scratch) {
    (void)work, (void)to, (void)scratch;
    if (step->options & STRIP_RIGHT) {
        text.length = text_skip_back(text, text.length, TEXT_SPACE);
    }
    size_t start = step->options & STRIP_LEFT ? text_skip(text, 0, TEXT_SPACE) : 0;
    return text_slice(text, start, text.length);
}

static ge_string replace(text_work *work, const text_rewrite *step, ge_string text, text_buffer *to,
                         text_buffer *scratch) {
    (void)scratch;
    text_replace(work, &step->pattern, step->content, text, to);
    return text_of(to);
}

static ge_string prepend(text_work *work, const text_rewrite *step, ge_string text, text_buffer *to,
                         text_buffer *scratch) {
    (void)scratch;
    text_append(work, to, text.length ? step->content : text);
    text_append(work, to, text);
    return text_of(to);
}

static ge_string spell_bytes(text_work *work, const text_rewrite *step, ge_string text,
                             text_buffer *to, text_buffer *scratch) {
    (void)step, (void)scratch;
    text_spell_bytes(work, text, to);
    return text_of(to);
}

ge_string text_normalize(text_work *work, const text_normalizer *normalizer, ge_string text,
                         text_buffer buffers[3]) {
    for (int i = 0, spare = 0; i < normalizer->count && !text_should_stop(work, text.length); i++) {
        const text_rewrite *step = &normalizer->steps[i];
        buffers[spare].length = 0;
        text = step->apply(work, step, text, &buffers[spare], &buffers[2]);
        spare ^= buffers[spare].length > 0;
    }
    return text;
}

/* ---- Reading ---- */

static text_rewrite *add(text_reader *reader, text_normalizer *self, text_rewriter apply,
                         unsigned options) {
    text_rewrite *step = &self->steps[text_add_step(reader, &self->count)];
    *step = (text_rewrite){.apply = apply, .options = options};
    return step;
}

static void read_bert(text_reader *reader, text_normalizer *self, const json_t *part) {
    unsigned first = text_read_flag(reader, part, "handle_chinese_chars", true) ? TEXT_CHINESE : 0;
    first |= text_read_flag(reader, part, "clean_text", true) ? TEXT_CONTROL | TEXT_SPACE : 0;
    unsigned lower = text_read_flag(reader, part, "lowercase", true) ? TEXT_UPPER : 0;
    if (text_read_flag(reader, part, "strip_accents", lower)) {
        add(reader, self, map_characters, first);
        add(reader, self, text_apply_form, 0);
        first = TEXT_NONSPACING;
    }
    add(reader, self, map_characters, first | lower);
}

static bool is_visible_ascii(ge_string text) {
    bool is_visible = text.length > 0;
    for (size_t i = 0; i < text.length; i++) {
        is_visible &= text.text[i] > ' ' && text.text[i] < 0x7f;
    }
    return is_visible;
}

static void read_replace(text_reader *reader, text_normalizer *self, const json_t *part) {
    text_rewrite *step = add(reader, self, replace, 0);
    step->pattern = text_read_pattern(reader, part);
    step->content = text_read_string(reader, part, "content", NULL);
    ge_string source = step->pattern.source;
    self->is_local &= step->pattern.regex
                          ? text_equals(source, TEXT_LITERAL(" {2,}"))
                          : is_visible_ascii(source) && is_visible_ascii(step->content);
}

static void read_part(text_reader *reader, void *stage, const char *type, const json_t *part) {
    static const struct {
        const char *type;
        text_rewriter apply;
        unsigned options;
    } plain[] = {{"NFD", text_apply_form, 0},
                 {"NFC", text_apply_form, TEXT_FORM_COMPOSES},
                 {"NFKD", text_apply_form, TEXT_FORM_COMPATIBLE},
                 {"NFKC", text_apply_form, TEXT_FORM_COMPATIBLE | TEXT_FORM_COMPOSES},
                 {"Lowercase", map_characters, TEXT_UPPER},
                 {"StripAccents", map_characters, TEXT_ACCENT},
                 {"Nmt", clean_for_translation, 0},
                 {"ByteLevel", spell_bytes, 0}};
    text_normalizer *self = stage;
    self->is_local &= !text_is(type, "ByteLevel") && !text_is(type, "Prepend");
    for (size_t i = 0; i < GE_COUNT_OF(plain); i++) {
        if (text_is(type, plain[i].type)) {
            add(reader, self, plain[i].apply, plain[i].options);
            return;
        }
    }
    if (text_is(type, "BertNormalizer")) {
        read_bert(reader, self, part);
    } else if (text_is(type, "Replace")) {
        read_replace(reader, self, part);
    } else if (text_is(type, "Precompiled")) {
        add(reader, self, text_apply_charsmap, 0)->charsmap = text_read_charsmap(reader, part);
    } else if (text_is(type, "Prepend")) {
        add(reader, self, prepend, 0)->content = text_read_string(reader, part, "prepend", NULL);
    } else if (text_is(type, "Strip")) {
        unsigned left = text_read_flag(reader, part, "strip_left", true) ? STRIP_LEFT : 0;
        unsigned right = text_read_flag(reader, part, "strip_right", true) ? STRIP_RIGHT : 0;
        add(reader, self, strip, left | right);
        self->is_local &= !left;
    } else {
        text_note_lack(reader, "normalizer", type);
    }
}

void text_read_normalizer(text_reader *reader, text_normalizer *normalizer) {
    normalizer->is_local = true;
    text_read_parts(reader, text_field(reader->root, "normalizer"), "normalizers", read_part,
                    normalizer);
}
