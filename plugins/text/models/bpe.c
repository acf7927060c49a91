/* Byte-pair encoding: merges the neighbours of lowest rank, leftmost first, while any are left. */
#include "models/bpe.h"

static inline bool may_join(const text_bpe *bpe, uint32_t left, uint32_t right) {
    size_t bit = join_bit(left, right);
    return bpe->joins[bit / 8] >> bit % 8 & 1;
}

static inline uint32_t id_of_character(const text_model *model, uint32_t code) {
    return code < TEXT_DIRECT_CODES ? model->bpe->direct_ids[code] : find_character(model, code);
}

bool text_bpe_can_cut(const text_model *model, uint32_t left, uint32_t right) {
    return !may_join(model->bpe, left, right) && id_of_character(model, left) != TEXT_NO_ID &&
           id_of_character(model, right) != TEXT_NO_ID;
}

/* ---- Merging ---- */

enum { FEW = 32 };

static inline uint64_t least(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

/* Merges up to FEW ids in place, and returns how many are left. It takes the rank of each pair, and
 * makes that a key by adding the position. */
static size_t merge_ranked(const text_bpe *bpe, uint32_t *ids, uint32_t *keys, size_t count) {
    const uint32_t none = NO_RANK * FEW;
    uint32_t best = none;
    uint64_t alive = ((uint64_t)1 << count) - 1;
    for (uint32_t i = 0; i + 1 < count; i++) {
        keys[i] = keys[i] * FEW + i;
        best = (uint32_t)least(best, keys[i]);
    }
    while (best < none) {
        uint32_t at = best % FEW, id = bpe->merged_ids[best / FEW];
        uint64_t before = alive & (((uint64_t)1 << at) - 1), after = alive >> (at + 1) << (at + 1);
        uint32_t gone = (uint32_t)__builtin_ctzll(after);
        after &= after - 1;
        alive = before | (uint64_t)1 << at | after;
        /* Without a branch: a missing neighbour is looked up as some other id, and then ignored. */
        uint32_t previous = 63 - (uint32_t)__builtin_clzll(before | 1);
        uint32_t next = (uint32_t)__builtin_ctzll(after | (uint64_t)!after << gone);
        uint32_t left = (rank_of(bpe, ids[previous], id) * FEW + previous) | -(uint32_t)!before;
        uint32_t right = (rank_of(bpe, id, ids[next]) * FEW + at) | -(uint32_t)!after;
        /* The other keys are searched while those two come from memory. */
        keys[previous] = keys[at] = keys[gone] = best = none;
        for (size_t i = 0; i + 1 < count; i++) {
            best = (uint32_t)least(best, keys[i]);
        }
        ids[at] = id;
        keys[previous] = left;
        keys[at] = right;
        best = (uint32_t)least(best, least(left, right));
    }
    for (count = 0; alive; alive &= alive - 1) {
        ids[count++] = ids[__builtin_ctzll(alive)];
    }
    return count;
}

static size_t merge_few(const text_bpe *bpe, uint32_t *ids, size_t count) {
    uint32_t ranks[FEW];
    for (size_t i = 0; i + 1 < count; i++) {
        ranks[i] = rank_of(bpe, ids[i], ids[i + 1]);
    }
    return merge_ranked(bpe, ids, ranks, count);
}

/* A token in a doubly linked list. */
typedef struct symbol {
    uint32_t id, previous, next;
} symbol;

/* A tournament tree has the pairs' keys as its leaves, from index `count` on, and the least key at
 * index 1. A key is a rank and then a position. */
typedef struct merger {
    const text_bpe *bpe;
    symbol *symbols;
    uint64_t *tree;
    uint32_t count;
} merger;

#define NO_MERGE UINT64_MAX

static inline uint64_t key_of_pair(const merger *self, uint32_t at) {
    const symbol *left = &self->symbols[at];
    uint32_t rank = left->next < self->count
                        ? rank_of(self->bpe, left->id, self->symbols[left->next].id)
                        : NO_RANK;
    return rank < NO_RANK ? (uint64_t)rank << 32 | at : NO_MERGE;
}

static inline void set_key(const merger *self, uint32_t at, uint64_t key) {
    size_t node = (size_t)self->count + at;
    for (; node > 1 && self->tree[node] != key; node /= 2) {
        self->tree[node] = key;
        key = least(key, self->tree[node ^ 1]);
    }
    self->tree[node] = key;
}

static void merge_pair(const merger *self, uint64_t key) {
    uint32_t at = (uint32_t)key;
    symbol *left = &self->symbols[at];
    uint32_t gone = left->next;
    left->id = self->bpe->merged_ids[key >> 32];
    left->next = self->symbols[gone].next;
    self->symbols[left->next].previous = at;
    set_key(self, gone, NO_MERGE);
    if (at > 0) {
        set_key(self, left->previous, key_of_pair(self, left->previous));
    }
    set_key(self, at, key_of_pair(self, at));
}

/* As merge_few, for any number of ids, in time n log n. */
static size_t merge_many(text_work *work, const text_bpe *bpe, text_buffer *scratch, uint32_t *ids,
                         size_t count) {
    scratch->length = 0;
    uint64_t *tree = text_reserve(work, scratch, (count + 1) * (sizeof(symbol) + 2 * sizeof *tree));
    if (!tree) {
        return count;
    }
    merger self = {bpe, (symbol *)(tree + 2 * count), tree, (uint32_t)count};
    for (uint32_t i = self.count; i-- > 0;) {
        self.symbols[i] = (symbol){ids[i], i - 1, i + 1};
        tree[count + i] = key_of_pair(&self, i);
    }
    for (size_t node = count - 1; node > 0; node--) {
        tree[node] = least(tree[2 * node], tree[2 * node + 1]);
    }
    while (tree[1] != NO_MERGE && !text_should_stop(work, 4)) {
        merge_pair(&self, tree[1]);
    }
    size_t left = 0;
    for (uint32_t at = 0; at < count; at = self.symbols[at].next) {
        ids[left++] = self.symbols[at].id;
    }
    return left;
}

/* Merges the ids from byte `start` of the buffer on. */
static inline void merge(text_work *work, const text_bpe *bpe, text_buffer *scratch,
                         text_buffer *ids, size_t start) {
    size_t count = (ids->length - start) / sizeof(uint32_t);
    if (count > 1) {
        uint32_t *first = (uint32_t *)(ids->data + start);
        count = count <= FEW ? merge_few(bpe, first, count)
                             : merge_many(work, bpe, scratch, first, count);
        ids->length = start + count * sizeof *first;
    }
}

/* ---- Encoding ---- */

/* The character from `start` to `end`, with the affixes that it has at this place in the word. */
static ge_string with_affixes(text_work *work, const text_bpe *bpe, ge_string word, size_t start,
                              size_t end, text_buffer *scratch) {
    scratch->length = 0;
    text_append(work, scratch, start > 0 ? bpe->prefix : TEXT_LITERAL(""));
    text_append(work, scratch, text_slice(word, start, end));
    text_append(work, scratch, end == word.length ? bpe->suffix : TEXT_LITERAL(""));
    return text_of(scratch);
}

/* Stretches that no merge can span are merged one by one, which keeps them short. */
void text_bpe_encode(text_work *work, const text_model *model, ge_string word, text_buffer *scratch,
                     text_buffer *ids) {
    const text_bpe *bpe = model->bpe;
    uint32_t id = bpe->ignores_merges ? text_trie_find(&model->vocabulary.trie, word) : TEXT_NO_ID;
    if (id != TEXT_NO_ID) {
        text_append_number(work, ids, id);
        return;
    }
    bool has_affixes = bpe->prefix.length || bpe->suffix.length, was_unknown = false;
    size_t stretch = ids->length;
    for (size_t start = 0, end = 0, last_code = 0; start < word.length; start = end) {
        uint32_t code = text_next(word, &end);
        ge_string character = text_slice(word, start, end);
        bool was_token = id != TEXT_NO_ID;
        if (has_affixes) {
            character = with_affixes(work, bpe, word, start, end, scratch);
            id = text_trie_find(&model->vocabulary.trie, character);
        } else {
            id = id_of_character(model, code);
        }
        if (!has_affixes && was_token && id != TEXT_NO_ID && !may_join(bpe, last_code, code)) {
            merge(work, bpe, scratch, ids, stretch);
            stretch = ids->length;
        }
        bool is_unknown =
            id == TEXT_NO_ID && !text_fall_back(work, model->byte_ids, character, ids);
        if (id != TEXT_NO_ID) {
            text_append_number(work, ids, id);
        } else if (is_unknown && !bpe->drops_unknown && !(was_unknown && bpe->fuses_unknown)) {
            text_append_unknown(work, model, ids);
        }
        was_unknown = is_unknown;
        last_code = code;
    }
    merge(work, bpe, scratch, ids, stretch);
}

bool text_bpe_encode_bytes(text_work *work, const text_model *model, ge_string word,
                           text_buffer *ids) {
    const text_bpe *bpe = model->bpe;
    const uint8_t *bytes = (const uint8_t *)word.text;
    bool suits = bpe && bpe->byte_ranks && word.length <= FEW;
    uint32_t ranks[FEW], *to = suits ? text_reserve(work, ids, FEW * sizeof *to) : NULL;
    if (!to) {
        return false;
    }
    for (size_t i = 0; i < word.length; i++) {
        to[i] = bpe->byte_ids[bytes[i]];
        suits &= to[i] != TEXT_NO_ID;
        ranks[i] = bpe->byte_ranks[bytes[i]][bytes[i + (i + 1 < word.length)]];
    }
    ids->length += suits ? merge_ranked(bpe, to, ranks, word.length) * sizeof *to : 0;
    return suits;
}
