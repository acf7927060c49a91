/* A tokenizer's normalisers, which rewrite text before it is cut into words. */
#ifndef TEXT_NORMALIZER_H
#define TEXT_NORMALIZER_H

#include "base/pattern.h"

/* SentencePiece's rules: a double-array trie of bytes, whose values are places in a list of
 * replacements that end with NULs. */
typedef struct text_charsmap {
    const uint32_t *units;
    size_t count;
    ge_string replacements;
    bool keeps_ascii[128];
} text_charsmap;

typedef struct text_rewrite text_rewrite;

/* Returns the new text, which it appends to the empty `to` unless it is a part of `text`. */
typedef ge_string (*text_rewriter)(text_work *work, const text_rewrite *step, ge_string text,
                                   text_buffer *to, text_buffer *scratch);

struct text_rewrite {
    text_rewriter apply;
    unsigned options;
    text_pattern pattern;
    ge_string content;
    const text_charsmap *charsmap;
};

typedef struct text_normalizer {
    text_rewrite steps[TEXT_MOST_STEPS];
    int count;
    /* No step looks across a single space, or treats the start of the text apart. */
    bool is_local;
} text_normalizer;

void text_read_normalizer(text_reader *reader, text_normalizer *normalizer);
/* The result lies in `text` or in one of the buffers. */
ge_string text_normalize(text_work *work, const text_normalizer *normalizer, ge_string text,
                         text_buffer buffers[3]);

/* ---- The steps that have files of their own ---- */

enum { TEXT_FORM_COMPOSES = 1, TEXT_FORM_COMPATIBLE = 2 };

ge_string text_apply_form(text_work *work, const text_rewrite *step, ge_string text,
                          text_buffer *to, text_buffer *scratch);
ge_string text_apply_charsmap(text_work *work, const text_rewrite *step, ge_string text,
                              text_buffer *to, text_buffer *scratch);
const text_charsmap *text_read_charsmap(text_reader *reader, const json_t *part);

#endif
