/* The tokens of a tokenizer's model, by id and by text. */
#ifndef TEXT_VOCABULARY_H
#define TEXT_VOCABULARY_H

#include "base/reader.h"
#include "base/trie.h"

typedef struct text_vocabulary {
    ge_string *tokens; /* by id; the text is NULL where ids have a gap */
    uint32_t id_limit, count;
    text_trie trie; /* only in a model, since decoding needs none */
} text_vocabulary;

/* `model.vocab` is an object of ids, or Unigram's list of tokens and scores. */
void text_read_vocabulary(text_reader *reader, const json_t *model, text_vocabulary *vocabulary);

/* The ids of the tokens <0x00> to <0xFF>, or TEXT_NO_ID for each without `byte_fallback`. */
void text_read_byte_ids(text_reader *reader, const json_t *model, const text_vocabulary *vocabulary,
                        uint32_t ids[256]);
/* Appends the id of each byte, if all of them have one. */
bool text_fall_back(text_work *work, const uint32_t byte_ids[256], ge_string text,
                    text_buffer *ids);

#endif
