/* The tables of byte-pair encoding, which bpe_reader.c fills and bpe.c reads. */
#ifndef TEXT_BPE_H
#define TEXT_BPE_H

#include "models/model.h"

enum { ID_BITS = 21, PAIR_BITS = 2 * ID_BITS, NO_RANK = (1 << (64 - PAIR_BITS)) - 1 };
#define PAIR_MASK (((uint64_t)1 << PAIR_BITS) - 1)

static inline uint64_t *slot_of(const text_bpe *bpe, uint64_t pair, int way) {
    return &bpe->merges[pair * bpe->multipliers[way] >> bpe->shift];
}

/* It has no branch, since whether a pair merges is hard to predict. */
static inline uint32_t rank_of(const text_bpe *bpe, uint32_t left, uint32_t right) {
    uint64_t pair = (uint64_t)left << ID_BITS | right;
    uint64_t first = *slot_of(bpe, pair, 0), second = *slot_of(bpe, pair, 1);
    first |= -(uint64_t)((first & PAIR_MASK) != pair);
    second |= -(uint64_t)((second & PAIR_MASK) != pair);
    return (uint32_t)((first & second) >> PAIR_BITS);
}

static inline size_t join_bit(uint32_t left, uint32_t right) {
    return ((uint64_t)left << 21 | right) * 0x9e3779b97f4a7c15 >> (64 - TEXT_JOIN_BITS);
}

static inline uint32_t find_character(const text_model *model, uint32_t code) {
    const text_trie_node *node = text_trie_step(&model->vocabulary.trie, &TEXT_ROOT, code);
    return node ? node->id : TEXT_NO_ID;
}

/* A text_word_encoder. */
void text_bpe_encode(text_work *work, const text_model *model, ge_string word, text_buffer *scratch,
                     text_buffer *ids);

#endif
