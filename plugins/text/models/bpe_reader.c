/* Reads a BPE model, and hashes its merges. */
#include "base/characters.h"
#include "models/bpe.h"

/* A merge is "left right" or ["left", "right"]. Both stay empty if it is neither. */
static void split_merge(const json_t *entry, ge_string *left, ge_string *right) {
    ge_string line = text_json_string(entry);
    const char *space = memchr(line.text, ' ', line.length);
    if (space) {
        *left = text_slice(line, 0, (size_t)(space - line.text));
        *right = text_slice(line, left->length + 1, line.length);
    } else if (json_array_size(entry) == 2) {
        *left = text_json_string(json_array_get(entry, 0));
        *right = text_json_string(json_array_get(entry, 1));
    }
}

/* Returns it as the table holds it. */
static uint64_t read_merge(text_reader *reader, const text_model *model, const json_t *entry,
                           uint32_t rank) {
    text_bpe *bpe = model->bpe;
    const text_trie *trie = &model->vocabulary.trie;
    ge_string left = TEXT_LITERAL(""), right = left;
    split_merge(entry, &left, &right);
    text_walk walk = TEXT_ROOT;
    uint32_t left_id = text_trie_follow(trie, &walk, left), right_id = text_trie_find(trie, right);
    uint32_t id = TEXT_NO_ID;
    if (left_id != TEXT_NO_ID && right_id != TEXT_NO_ID && text_starts_with(right, bpe->prefix)) {
        ge_string rest = text_slice(right, bpe->prefix.length, right.length);
        id = rest.length ? text_trie_follow(trie, &walk, rest) : left_id;
    }
    if (id == TEXT_NO_ID) {
        text_refuse(reader, "merge %u, of '%.*s' and '%.*s', leaves the vocabulary", rank,
                    TEXT_SHOWN(left), TEXT_SHOWN(right));
        return 0;
    }
    bpe->merged_ids[rank] = id;
    size_t end = left.length, start = 0;
    size_t bit = join_bit(text_previous(left, &end), text_next(right, &start));
    bpe->joins[bit / 8] |= 1 << bit % 8;
    return ((uint64_t)rank << ID_BITS | left_id) << ID_BITS | right_id;
}

/* Pushes others to their second slots as needed. A pair that comes again takes the later rank. */
static bool insert(const text_bpe *bpe, uint64_t merge) {
    uint64_t *slot = slot_of(bpe, merge & PAIR_MASK, 1);
    slot = (*slot ^ merge) & PAIR_MASK ? slot_of(bpe, merge & PAIR_MASK, 0) : slot;
    for (int moves = 0; moves < 200; moves++) {
        uint64_t pushed = *slot;
        *slot = merge;
        if (pushed == UINT64_MAX || !((pushed ^ merge) & PAIR_MASK)) {
            return true;
        }
        merge = pushed;
        slot = slot_of(bpe, merge & PAIR_MASK, slot == slot_of(bpe, merge & PAIR_MASK, 0));
    }
    return false;
}

static void read_merges(text_reader *reader, const json_t *list, const text_model *model) {
    text_bpe *bpe = model->bpe;
    size_t count = json_array_size(list), used = 0;
    if (count >= NO_RANK || model->vocabulary.id_limit >= 1 << ID_BITS) {
        text_refuse(reader, "a BPE model has too many tokens or merges");
    }
    bpe->shift = __builtin_clzll(count * 9 / 4 + 64);
    size_t bytes = sizeof *bpe->merges << (64 - bpe->shift);
    bpe->merges = text_allocate(&reader->work, bytes);
    bpe->merged_ids = text_allocate(&reader->work, count * sizeof *bpe->merged_ids);
    uint64_t *merges = text_allocate(&reader->work, count * sizeof *merges);
    for (size_t rank = 0; rank < count && text_reader_is_ok(reader); rank++) {
        const json_t *entry = json_array_get(list, rank);
        if (!text_starts_with(text_json_string(entry), TEXT_LITERAL("#version"))) {
            merges[used++] = read_merge(reader, model, entry, (uint32_t)rank);
        }
    }
    /* Cuckoo hashing fails now and then, and starts again with other hashes. */
    for (uint64_t attempt = 1; attempt < 100 && text_reader_is_ok(reader); attempt++) {
        bpe->multipliers[0] = text_mix(attempt, 0) | 1;
        bpe->multipliers[1] = text_mix(0, attempt) | 1;
        memset(bpe->merges, 0xff, bytes);
        size_t done = 0;
        while (done < used && insert(bpe, merges[done])) {
            done++;
        }
        if (done == used) {
            return;
        }
    }
    text_refuse(reader, "its merges cannot be hashed");
}

void text_read_bpe(text_reader *reader, const json_t *json, text_model *model) {
    const json_t *merges = text_field(json, "merges"), *dropout = text_field(json, "dropout");
    if (!json_is_array(merges)) {
        text_refuse(reader, "a BPE model needs a list of 'merges'");
    }
    if (dropout && text_json_real(reader, dropout, "'dropout'") != 0) {
        text_note_lack(reader, "BPE option", "dropout");
    }
    text_bpe *bpe = model->bpe = text_allocate(&reader->work, sizeof *bpe);
    if (!bpe) {
        return;
    }
    model->encode = text_bpe_encode;
    bpe->prefix = text_read_string(reader, json, "continuing_subword_prefix", "");
    bpe->suffix = text_read_string(reader, json, "end_of_word_suffix", "");
    bpe->drops_unknown = !text_field(json, "unk_token");
    bpe->fuses_unknown = text_read_flag(reader, json, "fuse_unk", false);
    bpe->ignores_merges = text_read_flag(reader, json, "ignore_merges", false);
    for (uint32_t code = 0; code < TEXT_DIRECT_CODES; code++) {
        bpe->direct_ids[code] = find_character(model, code);
    }
    read_merges(reader, merges, model);
}

void text_bpe_expect_bytes(text_work *work, const text_model *model) {
    text_bpe *bpe = model->bpe;
    if (bpe->ignores_merges || bpe->prefix.length || bpe->suffix.length) {
        return;
    }
    text_buffer spelled = {0};
    for (int byte = 0; byte < 256; byte++, spelled.length = 0) {
        text_spell_bytes(work, (ge_string){&(char){(char)byte}, 1}, &spelled);
        bpe->byte_ids[byte] = text_trie_find(&model->vocabulary.trie, text_of(&spelled));
    }
    bpe->byte_ranks = text_allocate(work, 256 * sizeof *bpe->byte_ranks);
    for (int i = 0; bpe->byte_ranks && i < 256 * 256; i++) {
        bpe->byte_ranks[i / 256][i % 256] =
            rank_of(bpe, bpe->byte_ids[i / 256], bpe->byte_ids[i % 256]);
    }
}
