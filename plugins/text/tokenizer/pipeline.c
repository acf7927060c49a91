/* Turns a text into ids. */
#include "tokenizer/pipeline.h"

#include "base/characters.h"

#include <gengine/kit/utf8.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

/* ---- The stages ---- */

static void run_model(text_encoder *self, ge_string word) {
    const text_pipeline *pipeline = self->pipeline;
    if (pipeline->splitter.spells_bytes) {
        self->spelled.length = 0;
        text_spell_bytes(self->work, word, &self->spelled);
        word = text_of(&self->spelled);
    }
    pipeline->model.encode(self->work, &pipeline->model, word, &self->scratch, &self->ids);
}

/* The cache is larger than the CPU's, so many entries are fetched before the first is read. */
static inline text_lookup start_lookup(const text_cache *cache, text_key key, ge_string text) {
    const text_cache_entry *entry = &cache->entries[text_cache_slot(key)];
    __builtin_prefetch(entry);
    return (text_lookup){key, entry, text};
}

/* Takes each text's ids from the cache, or has `encode` make them and offers them to it. */
static void finish_lookups(text_encoder *self, const text_lookup *next, size_t count,
                           void (*encode)(text_encoder *, ge_string)) {
    for (const text_lookup *end = next + count; next < end; next++) {
        uint32_t *to = text_reserve(self->work, &self->ids, count * TEXT_INLINE_IDS * sizeof *to);
        if (!to) {
            return;
        }
        while (next < end && text_cache_peek(next->entry, next->key, &to)) {
            next++;
        }
        size_t start = self->ids.length = (size_t)((char *)to - self->ids.data);
        if (next == end) {
            return;
        }
        if (!text_cache_find(self->work, self->cache, next->key, next->text, &self->ids)) {
            encode(self, next->text);
            if (self->work->status == GE_OK) {
                text_cache_add(self->cache, next->key, next->text, &self->ids, start);
            }
        }
    }
}

static void finish_words(text_encoder *self) {
    finish_lookups(self, self->words, self->word_count, run_model);
    self->word_count = 0;
}

static void encode_word(void *context, ge_string word) {
    text_encoder *self = context;
    if (text_should_stop(self->work, word.length)) {
        return;
    }
    /* A word of a chunk may recur in others, but only BPE takes long enough for that to matter.
     * One that is its whole chunk is cached as that. */
    bool is_worth_caching = !self->pipeline->has_chunks ||
                            (self->pipeline->model.bpe && word.length != self->chunk_length);
    if (!self->cache || !is_worth_caching) {
        finish_words(self);
        run_model(self, word);
        return;
    }
    text_lookup *lookup = &self->words[self->word_count++];
    *lookup = start_lookup(self->cache, text_key_of(word, TEXT_CACHE_WORD), word);
    /* The splitter may overwrite the word, so only one that its key holds can wait. */
    if (word.length <= TEXT_SHORT_KEY) {
        lookup->text.text = (const char *)&lookup->key;
    }
    if (word.length > TEXT_SHORT_KEY || self->word_count == GE_COUNT_OF(self->words)) {
        finish_words(self);
    }
}

/* `text` has none of the added tokens that are not normalised. */
static void run_stages(text_encoder *self, ge_string text, bool is_first) {
    const text_pipeline *pipeline = self->pipeline;
    text = text_normalize(self->work, &pipeline->normalizer, text, self->normalized);
    for (size_t at = 0, span[2]; at < text.length; at = span[1]) {
        uint32_t id = text_find_added(&pipeline->added.normalized, text, at, span);
        text_split_words(&self->splitting, text_slice(text, at, span[0]), is_first && at == 0);
        finish_words(self);
        if (id != TEXT_NO_ID) {
            text_append_number(self->work, &self->ids, id);
        }
    }
}

/* ---- Chunks ---- */

static bool is_ordinary(const text_pipeline *pipeline, uint32_t code) {
    return code < 8 * sizeof pipeline->ordinary_codes &&
           pipeline->ordinary_codes[code / 8] >> code % 8 & 1;
}

/* Whether to cut before the space at `at`. Marks before it go by the character that bears them. */
static bool is_cut(const text_pipeline *pipeline, ge_string text, size_t at) {
    uint32_t code = 0;
    if (at + 1 == text.length || !ge_utf8_decode(text.text + at + 1, text.length - at - 1, &code) ||
        !is_ordinary(pipeline, code) || text_classes(code) & TEXT_ATTACHED) {
        return false;
    }
    for (size_t end = at; end > 0; end = at) {
        do {
            at--;
        } while (at > 0 && text_is_continuation(text.text[at]));
        if (ge_utf8_decode(text.text + at, end - at, &code) != end - at ||
            !is_ordinary(pipeline, code)) {
            return false;
        }
        if (!(text_classes(code) & TEXT_ATTACHED)) {
            return true;
        }
    }
    return false;
}

size_t text_next_cut(const text_pipeline *pipeline, ge_string text, size_t from) {
    for (size_t at = from; pipeline->has_chunks && at < text.length; at++) {
        const char *space = memchr(text.text + at, ' ', text.length - at);
        at = space ? (size_t)(space - text.text) : text.length;
        if (!space || is_cut(pipeline, text, at)) {
            return at;
        }
    }
    return text.length;
}

static void encode_chunk(text_encoder *self, ge_string chunk) {
    self->chunk_length = chunk.length;
    run_stages(self, chunk, false);
}

/* The chunks of a window are looked up together. */
enum { BLOCK = 64, WINDOW = 8 * BLOCK, MOST_CHUNKS = WINDOW / 2 + 1 };

typedef int8_t lanes __attribute__((vector_size(16)));

/* A bit for each lane, whose own bits are all equal. */
static inline uint64_t bits_of(lanes flags) {
#ifdef __SSE2__
    return (uint64_t)_mm_movemask_epi8((__m128i)flags);
#else
    const uint64_t lowest = 0x0101010101010101, gather = 0x0102040810204080;
    uint64_t halves[2];
    memcpy(halves, &flags, sizeof halves);
    return (halves[0] & lowest) * gather >> 56 | (halves[1] & lowest) * gather >> 56 << 8;
#endif
}

/* A bit for each cut in the block at `base`. Between visible ASCII characters, a space is one. */
static inline uint64_t cuts_in_block(const text_pipeline *pipeline, ge_string text, size_t base) {
    uint64_t cuts = 0, doubts = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < BLOCK; i += sizeof(lanes)) {
        lanes before, byte, after;
        memcpy(&before, text.text + base + i - 1, sizeof before);
        memcpy(&byte, text.text + base + i, sizeof byte);
        memcpy(&after, text.text + base + i + 1, sizeof after);
        lanes is_space = byte == ' ';
        cuts |=
            bits_of(is_space & (before > ' ') & (before < 0x7f) & (after > ' ') & (after < 0x7f))
            << i;
        doubts |= bits_of(is_space & ((before | after) < 0)) << i;
    }
    for (; doubts; doubts &= doubts - 1) {
        int bit = __builtin_ctzll(doubts);
        cuts |= (uint64_t)is_cut(pipeline, text, base + (size_t)bit) << bit;
    }
    return cuts;
}

/* Lists the ends of the chunks that end in the window at `base`, and returns their number. */
static size_t find_cuts(const text_pipeline *pipeline, ge_string text, size_t base,
                        uint32_t *ends) {
    size_t count = 0, stop = base + WINDOW < text.length ? base + WINDOW : text.length;
    for (; base < stop; base += BLOCK) {
        for (uint64_t cuts = cuts_in_block(pipeline, text, base); cuts; cuts &= cuts - 1) {
            ends[count++] = (uint32_t)base + (uint32_t)__builtin_ctzll(cuts);
        }
    }
    ends[count] = (uint32_t)stop;
    return count + (stop == text.length);
}

/* Stops once the ids take `enough` bytes. */
static void encode_chunks(text_encoder *self, ge_string text, size_t enough) {
    /* With zeros around it, blocks and keys can be read whole. */
    char *copy = text_reserve(self->work, &self->padded, 1 + text.length + BLOCK);
    if (!copy) {
        return;
    }
    *copy++ = 0;
    memset(mempcpy(copy, text.text, text.length), 0, BLOCK);
    text.text = copy;
    uint32_t ends[MOST_CHUNKS];
    text_lookup lookups[MOST_CHUNKS];
    for (size_t base = 0, start = 0;
         base < text.length && self->ids.length < enough && !text_should_stop(self->work, WINDOW);
         base += WINDOW) {
        size_t count = find_cuts(self->pipeline, text, base, ends);
        for (size_t i = 0; i < count; start = ends[i++]) {
            ge_string chunk = text_slice(text, start, ends[i]);
            lookups[i] = start_lookup(self->cache, text_key_of_padded(chunk), chunk);
        }
        finish_lookups(self, lookups, count, encode_chunk);
    }
}

static void encode_segment(text_encoder *self, ge_string text, bool is_first, size_t enough) {
    const text_pipeline *pipeline = self->pipeline;
    /* The cache does not know where a chunk stands. One for which that matters goes around it. */
    size_t start = !self->cache || !pipeline->has_chunks        ? text.length
                   : is_first && pipeline->splitter.marks_first ? text_next_cut(pipeline, text, 0)
                                                                : 0;
    if (start > 0) {
        run_stages(self, text_slice(text, 0, start), is_first);
    }
    if (start < text.length) {
        encode_chunks(self, text_slice(text, start, text.length), enough);
    }
}

void text_encode(text_encoder *encoder, ge_string text, bool is_first, size_t enough) {
    text_splitting *splitting = &encoder->splitting;
    splitting->work = encoder->work;
    splitting->splitter = &encoder->pipeline->splitter;
    splitting->take_word = encode_word;
    splitting->context = encoder;
    enough = enough < UINT32_MAX ? encoder->ids.length + enough * sizeof(uint32_t) : SIZE_MAX;
    for (size_t at = 0, span[2]; at < text.length && encoder->ids.length < enough; at = span[1]) {
        uint32_t id = text_find_added(&encoder->pipeline->added.raw, text, at, span);
        encode_segment(encoder, text_slice(text, at, span[0]), is_first && at == 0, enough);
        if (id != TEXT_NO_ID) {
            text_append_number(encoder->work, &encoder->ids, id);
        }
    }
}

/* ---- Reading ---- */

static void find_ordinary_characters(text_work *work, text_pipeline *self) {
    text_buffer buffers[3] = {0};
    ge_string spaced = TEXT_LITERAL("0 0");
    self->has_chunks =
        text_equals(text_normalize(work, &self->normalizer, spaced, buffers), spaced);
    for (uint32_t code = 0; code < 8 * sizeof self->ordinary_codes; code++) {
        if (text_classes(code) & (TEXT_SPACE | TEXT_CONTROL)) {
            continue;
        }
        char bytes[4];
        ge_string text = {bytes, (size_t)(ge_utf8_encode(code, bytes) - bytes)};
        text = text_normalize(work, &self->normalizer, text, buffers);
        unsigned classes = text.length || text_classes(code) & TEXT_ATTACHED ? 0 : TEXT_SPACE;
        for (size_t at = 0; at < text.length;) {
            classes |= text_classes(text_next(text, &at));
        }
        self->ordinary_codes[code / 8] |= !(classes & TEXT_SPACE) << code % 8;
    }
    for (uint32_t code = '!'; code <= '~'; code++) {
        self->has_chunks &= is_ordinary(self, code);
    }
}

void text_read_pipeline(text_reader *reader, text_pipeline *pipeline) {
    text_read_model(reader, text_field(reader->root, "model"), &pipeline->model);
    text_read_normalizer(reader, &pipeline->normalizer);
    text_read_splitter(reader, &pipeline->model, &pipeline->splitter);
    text_read_added(reader, &pipeline->model.vocabulary, &pipeline->normalizer, &pipeline->added);
    if (pipeline->normalizer.is_local && pipeline->splitter.cuts_at_spaces &&
        pipeline->added.is_local) {
        find_ordinary_characters(&reader->work, pipeline);
    }
}
