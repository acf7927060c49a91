/* Classes of characters as the `tokenizers` package draws them, and its alphabet for bytes. */
#ifndef TEXT_CHARACTERS_H
#define TEXT_CHARACTERS_H

#include "base/work.h"

enum {
    TEXT_SPACE = 1 << 0,
    TEXT_LETTER = 1 << 1,
    TEXT_NUMBER = 1 << 2,
    TEXT_PUNCTUATION = 1 << 3, /* with the symbols of ASCII */
    TEXT_WORD = 1 << 4,        /* \w */
    TEXT_CONTROL = 1 << 5,     /* what BERT cleans away */
    TEXT_CHINESE = 1 << 6,     /* what BERT puts between spaces */
    TEXT_NONSPACING = 1 << 7,  /* BERT's accents */
    TEXT_ACCENT = 1 << 8,      /* those of StripAccents */
    TEXT_UPPER = 1 << 9,       /* has another lower case */
    TEXT_ATTACHED = 1 << 10,   /* may join its neighbour's grapheme, or compose with it */
    TEXT_COMPOSED = 1 << 11    /* has a decomposition of any kind */
};

enum { TEXT_TABLED_CODES = 0x10000 };
extern uint16_t text_class_table[TEXT_TABLED_CODES];

/* Call it before any of the rest, on any thread. */
void text_characters_init(void);
unsigned text_compute_classes(uint32_t code);

static inline unsigned text_classes(uint32_t code) {
    return code < TEXT_TABLED_CODES ? text_class_table[code] : text_compute_classes(code);
}

/* The end of the run of `classes` that starts at `at`, and the start of one that ends there. */
size_t text_skip(ge_string text, size_t at, unsigned classes);
size_t text_skip_back(ge_string text, size_t at, unsigned classes);

/* Appends the printable character that byte-level vocabularies have for each byte. */
void text_spell_bytes(text_work *work, ge_string bytes, text_buffer *to);
/* The reverse. A token with a character outside the alphabet stands for itself. */
void text_unspell_bytes(text_work *work, ge_string token, text_buffer *to);

#endif
