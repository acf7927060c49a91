/* Turns a text into ids. */
#include "tokenizer/pipeline.h"

#include "base/characters.h"

#include <gengine/kit/utf8.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

/* ---- The stages ---- */

static void encode_word(void *context, ge_string word) {
    text_encoder *self = context;
    const text_pipeline *pipeline = self->pipeline;
    /* Words recur in other chunks, but only BPE takes long enough for that to matter. */
    text_cache *cache = pipeline->model.bpe || !pipeline->has_chunks ? self->cache : NULL;
    text_key key = {0, 0};
    if (text_should_stop(self->work, word.length) ||
        text_cache_find(self->work, cache, TEXT_CACHE_WORD, word, &key, &self->ids)) {
        return;
    }
    size_t start = self->ids.length;
    ge_string spelled = word;
    if (pipeline->splitter.spells_bytes) {
        self->spelled.length = 0;
        text_spell_bytes(self->work, word, &self->spelled);
        spelled = text_of(&self->spelled);
    }
    pipeline->model.encode(self->work, &pipeline->model, spelled, &self->scratch, &self->ids);
    text_cache_add(self->work->status == GE_OK ? cache : NULL, key, word, &self->ids, start);
}

/* `text` has none of the added tokens that are not normalised. */
static void run_stages(text_encoder *self, ge_string text, bool is_first) {
    const text_pipeline *pipeline = self->pipeline;
    text = text_normalize(self->work, &pipeline->normalizer, text, self->normalized);
    for (size_t at = 0, span[2]; at < text.length; at = span[1]) {
        uint32_t id = text_find_added(&pipeline->added.normalized, text, at, span);
        text_split_words(&self->splitting, text_slice(text, at, span[0]), is_first && at == 0);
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
        if (text.text[at] == ' ' && is_cut(pipeline, text, at)) {
            return at;
        }
    }
    return text.length;
}

static void encode_chunk(text_encoder *self, ge_string chunk) {
    text_key key = {0, 0};
    if (!text_cache_find(self->work, self->cache, TEXT_CACHE_CHUNK, chunk, &key, &self->ids)) {
        size_t start = self->ids.length;
        run_stages(self, chunk, false);
        text_cache_add(self->work->status == GE_OK ? self->cache : NULL, key, chunk, &self->ids,
                       start);
    }
}

enum { BLOCK = 64, BLOCK_IDS = BLOCK / 2 * TEXT_INLINE_IDS };

/* A bit for each of BLOCK bytes. */
static inline uint64_t find_spaces(const char *block) {
    uint64_t spaces = 0;
#ifdef __SSE2__
    for (int i = 0; i < BLOCK; i += 16) {
        __m128i bytes = _mm_loadu_si128((const __m128i *)(block + i));
        spaces |= (uint64_t)_mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(' '))) << i;
    }
#else
    for (int i = 0; i < BLOCK; i++) {
        spaces |= (uint64_t)(block[i] == ' ') << i;
    }
#endif
    return spaces;
}

/* Encodes the chunks that end in the block at `base`, of which the first begins at `start`. Returns
 * where the next one begins. */
static size_t encode_block(text_encoder *self, ge_string text, size_t base, size_t start) {
    const bool *is_ordinary_byte = self->pipeline->is_ordinary_byte;
    const uint8_t *bytes = (const uint8_t *)text.text;
    const text_cache *cache = self->cache;
    uint32_t *to = text_reserve(self->work, &self->ids, BLOCK_IDS * sizeof *to);
    uint64_t spaces = find_spaces(text.text + base) & UINT64_MAX << (base == 0);
    for (; to && spaces; spaces &= spaces - 1) {
        size_t end = base + (size_t)__builtin_ctzll(spaces);
        if (!(is_ordinary_byte[bytes[end - 1]] & is_ordinary_byte[bytes[end + 1]]) &&
            (bytes[end + 1] == ' ' || !is_cut(self->pipeline, text, end))) {
            continue;
        }
        if (end - start > TEXT_SHORT_KEY ||
            !text_cache_peek(cache, text.text + start, end - start, &to)) {
            self->ids.length = (size_t)((char *)to - self->ids.data);
            encode_chunk(self, text_slice(text, start, end));
            to = text_reserve(self->work, &self->ids, BLOCK_IDS * sizeof *to);
        }
        start = end;
    }
    self->ids.length = to ? (size_t)((char *)to - self->ids.data) : self->ids.length;
    return start;
}

/* Stops once the ids take `enough` bytes. */
static void encode_chunks(text_encoder *self, ge_string text, size_t enough) {
    /* With zeros after it, blocks and keys can be read whole. */
    char *copy = text_reserve(self->work, &self->padded, text.length + BLOCK);
    if (!copy) {
        return;
    }
    memset(mempcpy(copy, text.text, text.length), 0, BLOCK);
    text.text = copy;
    size_t start = 0;
    for (size_t base = 0; base < text.length; base += BLOCK) {
        if (self->ids.length >= enough || text_should_stop(self->work, BLOCK)) {
            return;
        }
        start = encode_block(self, text, base, start);
    }
    encode_chunk(self, text_slice(text, start, text.length));
}

static void encode_segment(text_encoder *self, ge_string text, bool is_first, size_t enough) {
    const text_pipeline *pipeline = self->pipeline;
    /* The cache does not know where a chunk stands, so one for which that matters goes around it.
     */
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
    for (uint32_t byte = 0; byte < 0x80; byte++) {
        self->is_ordinary_byte[byte] = is_ordinary(self, byte);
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
