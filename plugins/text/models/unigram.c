/* SentencePiece's Unigram model: Viterbi's search for the tokens with the highest total score. */
#include "models/model.h"

#include <math.h>

/* The best way to reach a byte of the word. */
typedef struct arrival {
    double score;
    uint32_t start; /* of the last token, or TEXT_NO_ID while there is no way */
    uint32_t id;
} arrival;

/* Of equal scores the first offer wins, which has the longest last token. */
static inline void offer(arrival *best, double score, size_t start, uint32_t id) {
    if (best->start == TEXT_NO_ID || score > best->score) {
        *best = (arrival){score, (uint32_t)start, id};
    }
}

/* Offers each token at `start`, and the unknown token if its first character is not one. */
static void offer_tokens(const text_model *model, ge_string word, size_t start, size_t next,
                         arrival *arrivals) {
    double score = arrivals[start].score;
    bool is_known = false;
    text_walk walk = TEXT_ROOT;
    for (size_t end = start; end < word.length;) {
        const text_trie_node *node =
            text_trie_step(&model->vocabulary.trie, &walk, text_next(word, &end));
        if (!node) {
            break;
        }
        if (node->id != TEXT_NO_ID) {
            offer(&arrivals[end], score + model->unigram.scores[node->id], start, node->id);
            is_known |= end == next;
        }
    }
    if (!is_known) {
        offer(&arrivals[next], score + model->unigram.unknown_score, start, model->unknown);
    }
}

/* Turns the best path around: each of its tokens moves to the byte where it starts, and `start`
 * becomes its end. Unknown tokens in a row become one. */
static void reverse_path(const text_model *model, arrival *arrivals, size_t length) {
    arrival last = arrivals[length];
    for (size_t end = length; end > 0;) {
        size_t start = last.start;
        while (last.id == model->unknown && start > 0 && arrivals[start].id == model->unknown) {
            start = arrivals[start].start;
        }
        arrival before = arrivals[start];
        arrivals[start] = (arrival){0, (uint32_t)end, last.id};
        last = before;
        end = start;
    }
}

static void encode(text_work *work, const text_model *model, ge_string word, text_buffer *scratch,
                   text_buffer *ids) {
    scratch->length = 0;
    arrival *arrivals = text_reserve(work, scratch, (word.length + 1) * sizeof *arrivals);
    if (!arrivals) {
        return;
    }
    for (size_t i = 0; i <= word.length; i++) {
        arrivals[i] = (arrival){0, TEXT_NO_ID, TEXT_NO_ID};
    }
    for (size_t start = 0, next = 0; start < word.length; start = next) {
        if (text_should_stop(work, 4)) {
            return;
        }
        text_next(word, &next);
        offer_tokens(model, word, start, next, arrivals);
    }
    reverse_path(model, arrivals, word.length);
    for (size_t at = 0; at < word.length; at = arrivals[at].start) {
        ge_string piece = text_slice(word, at, arrivals[at].start);
        uint32_t id = arrivals[at].id;
        id = id == model->unknown ? text_trie_find(&model->vocabulary.trie, piece) : id;
        if (id != TEXT_NO_ID) {
            text_append_number(work, ids, id);
        } else if (!text_fall_back(work, model->byte_ids, piece, ids)) {
            text_append_unknown(work, model, ids);
        }
    }
}

void text_read_unigram(text_reader *reader, const json_t *json, text_model *model) {
    const double unknown_penalty = 10;
    uint32_t count = model->vocabulary.id_limit;
    double *scores = text_allocate(&reader->work, count * sizeof *scores), lowest = INFINITY;
    const json_t *entries = text_field(json, "vocab");
    for (uint32_t id = 0; scores && id < count; id++) {
        scores[id] = text_json_real(reader, json_array_get(json_array_get(entries, id), 1),
                                    "a token's score");
        lowest = fmin(lowest, scores[id]);
    }
    model->encode = encode;
    model->unigram.scores = scores;
    model->unigram.unknown_score = lowest - unknown_penalty;
    model->unknown = text_read_number(reader, json, "unk_id", TEXT_NO_ID);
    if (model->unknown != TEXT_NO_ID && model->unknown >= count) {
        text_refuse(reader, "'unk_id' is not in the vocabulary");
    }
}
