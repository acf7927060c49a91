/* A tokenizer's added tokens, which are found in a text before it is cut into words. */
#ifndef TEXT_ADDED_H
#define TEXT_ADDED_H

#include "models/vocabulary.h"
#include "stages/normalizer.h"

typedef struct text_added_token {
    ge_string content; /* after the normaliser, if it `is_normalized` */
    uint32_t id;
    bool is_special, is_normalized, is_single_word, strips_left, strips_right;
} text_added_token;

/* Finds either the tokens that are normalised or those that are not. */
typedef struct text_matcher {
    const text_added_token *tokens;
    text_trie trie; /* gives positions in `tokens` */
    bool is_first_byte[256];
    int first_byte_count, first_byte; /* the latter is any of them */
} text_matcher;

typedef struct text_added {
    text_added_token *tokens;
    size_t count;
    text_matcher raw, normalized;
    bool is_local; /* no match reaches across a single space between other characters */
} text_added;

void text_read_added(text_reader *reader, const text_vocabulary *vocabulary,
                     const text_normalizer *normalizer, text_added *added);

/* Finds the first token from `from` on, and there the longest. Sets the bytes that it takes, and
 * returns its id. If there is none, that is TEXT_NO_ID and both ends are the text's. */
uint32_t text_find_added(const text_matcher *matcher, ge_string text, size_t from, size_t span[2]);

#endif
