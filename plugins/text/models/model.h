/* A tokenizer's model, which turns one word into ids: BPE, Unigram, WordPiece or WordLevel. */
#ifndef TEXT_MODEL_H
#define TEXT_MODEL_H

#include "models/vocabulary.h"

typedef struct text_model text_model;

/* Appends the ids of a word that is not empty, as uint32_t. It may use `scratch` as it likes. */
typedef void (*text_word_encoder)(text_work *work, const text_model *model, ge_string word,
                                  text_buffer *scratch, text_buffer *ids);

enum { TEXT_JOIN_BITS = 18, TEXT_DIRECT_CODES = 0x800 };

typedef struct text_bpe {
    /* A cuckoo hash table of merges. Each is a rank and two ids in 64 bits; a free slot has all
     * set. */
    uint64_t *merges;
    uint64_t multipliers[2];
    int shift;            /* of a hash, to make it a slot */
    uint32_t *merged_ids; /* by rank */
    ge_string prefix, suffix;
    bool drops_unknown, fuses_unknown, ignores_merges;
    uint32_t direct_ids[TEXT_DIRECT_CODES]; /* of single characters */
    /* Of a byte-level model, or NULL: the rank of the merge of each two bytes, and their ids. */
    uint32_t (*byte_ranks)[256];
    uint32_t byte_ids[256];
    /* A Bloom filter of the pairs of characters that meet where some merge joins two tokens. */
    uint8_t joins[(1 << TEXT_JOIN_BITS) / 8];
} text_bpe;

struct text_model {
    text_word_encoder encode;
    text_vocabulary vocabulary;
    uint32_t unknown; /* or TEXT_NO_ID */
    uint32_t byte_ids[256];
    text_bpe *bpe; /* NULL for the other kinds */
    struct {
        double *scores, unknown_score;
    } unigram;
    struct {
        text_walk continuation; /* after the prefix of tokens that continue a word */
        uint32_t most_characters;
    } wordpiece;
};

/* Old files do not name the kind of their model. */
const char *text_model_type(const json_t *model);
void text_read_model(text_reader *reader, const json_t *json, text_model *model);

/* Whether a word gives the same ids if it is cut in two between these characters. */
bool text_bpe_can_cut(const text_model *model, uint32_t left, uint32_t right);

/* For a BPE model whose words are spelled by text_spell_bytes: prepares for the next function. */
void text_bpe_expect_bytes(text_work *work, const text_model *model);
/* Appends the ids of a word that is not spelled yet. False for one that needs `model->encode`. */
bool text_bpe_encode_bytes(text_work *work, const text_model *model, ge_string word,
                           text_buffer *ids);

/* ---- For the kinds of model ---- */

void text_read_bpe(text_reader *reader, const json_t *json, text_model *model);
void text_read_unigram(text_reader *reader, const json_t *json, text_model *model);
void text_append_unknown(text_work *work, const text_model *model, text_buffer *ids);

#endif
