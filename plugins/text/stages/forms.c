/* Unicode's four normal forms. utf8proc decomposes and composes, but the marks are put in order
 * here, because its own sort takes quadratic time on a long run of them. */
#include "base/characters.h"
#include "stages/normalizer.h"

#include <gengine/kit/utf8.h>
#include <utf8proc.h>

enum { LONGEST_DECOMPOSITION = 18, HANGUL_TRAILING_BASE = 0x11a7 };

static int combining_class(int32_t code) {
    return utf8proc_get_property(code)->combining_class;
}

/* A stable sort, with a pass for each of the few classes that occur. */
static void sort_marks(int32_t *marks, size_t count, int32_t *copy) {
    memcpy(copy, marks, count * sizeof *marks);
    for (int wanted = 0, next = 0; next < INT32_MAX; wanted = next) {
        next = INT32_MAX;
        for (size_t i = 0; i < count; i++) {
            int found = combining_class(copy[i]);
            if (found == wanted) {
                *marks++ = copy[i];
            }
            next = found > wanted && found < next ? found : next;
        }
    }
}

/* Leaves the decomposed characters in `codes`, and returns how many there are. */
static size_t decompose(text_work *work, ge_string text, utf8proc_option_t options,
                        text_buffer *codes) {
    codes->length = 0;
    for (size_t at = 0; at < text.length;) {
        int32_t *to = text_reserve(work, codes, LONGEST_DECOMPOSITION * sizeof *to);
        if (!to) {
            return 0;
        }
        codes->length +=
            sizeof *to * (size_t)utf8proc_decompose_char((int32_t)text_next(text, &at), to,
                                                         LONGEST_DECOMPOSITION, options, &(int){0});
    }
    int32_t *spare = text_reserve(work, codes, codes->length), *all = (int32_t *)codes->data;
    size_t count = spare ? codes->length / sizeof *all : 0;
    for (size_t start = 0, end = 0; start < count; start = ++end) {
        while (end < count && combining_class(all[end])) {
            end++;
        }
        if (end - start > 1) {
            sort_marks(all + start, end - start, spare);
        }
    }
    return count;
}

static void append_form(text_work *work, unsigned form, ge_string text, text_buffer *to,
                        text_buffer *scratch) {
    utf8proc_option_t options = form & TEXT_FORM_COMPATIBLE ? UTF8PROC_COMPAT : 0;
    size_t count = decompose(work, text, options | UTF8PROC_DECOMPOSE, scratch);
    char *end = text_reserve(work, to, 4 * count);
    int32_t *codes = (int32_t *)scratch->data;
    for (size_t start = 0, stop = 1; end && start < count; start = stop++) {
        /* utf8proc 2.8 lets a Hangul syllable swallow this vowel. */
        while (stop < count && codes[stop] != HANGUL_TRAILING_BASE) {
            stop++;
        }
        utf8proc_ssize_t length = (utf8proc_ssize_t)(stop - start);
        if (form & TEXT_FORM_COMPOSES) {
            length =
                utf8proc_normalize_utf32(codes + start, length, UTF8PROC_COMPOSE | UTF8PROC_STABLE);
        }
        for (utf8proc_ssize_t i = 0; i < length; i++) {
            end = ge_utf8_encode((uint32_t)codes[start + i], end);
        }
        to->length = (size_t)(end - to->data);
    }
}

/* Only a run of characters that may change is looked at, with the character before it. */
ge_string text_apply_form(text_work *work, const text_rewrite *step, ge_string text,
                          text_buffer *to, text_buffer *scratch) {
    const unsigned may_change = TEXT_ATTACHED | TEXT_COMPOSED;
    size_t done = 0;
    for (size_t before = 0, at = 0, next = 0; at < text.length; before = at, at = next) {
        if (text_classes(text_next(text, &next)) & may_change) {
            next = text_skip(text, next, may_change);
            text_append(work, to, text_slice(text, done, before));
            append_form(work, step->options, text_slice(text, before, next), to, scratch);
            done = next;
        }
    }
    if (done == 0) {
        return text;
    }
    text_append(work, to, text_slice(text, done, text.length));
    return text_of(to);
}
