/* Finds the places where a text can be cut into chunks that no stage looks across. */
#include "tokenizer/pipeline.h"

#include "base/characters.h"

#include <gengine/kit/utf8.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

/* ---- One at a time ---- */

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

/* ---- A window at a time ---- */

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

/* A bit for each of 64 bytes. All but the last are kinds of ASCII characters. */
typedef struct kinds {
    uint64_t visible, space, blank; /* a blank is a space, a tab or a line's end */
    uint64_t letter, digit, apostrophe, high;
} kinds;

/* `first` and `last` are ASCII. The sum wraps round, so that one signed comparison will do. */
static inline lanes is_between(lanes x, int first, int last) {
    typedef uint8_t bytes __attribute__((vector_size(sizeof(lanes))));
    return (lanes)((bytes)x + (uint8_t)(0x80 - first)) < (int8_t)(INT8_MIN + last - first + 1);
}

static inline kinds kinds_of(const char *bytes, bool cuts_words) {
    kinds is = {0};
#pragma GCC unroll 4
    for (size_t i = 0; i < 64; i += sizeof(lanes)) {
        lanes x;
        memcpy(&x, bytes + i, sizeof x);
        is.visible |= bits_of(is_between(x, '!', '~')) << i;
        is.space |= bits_of(x == ' ') << i;
        is.high |= bits_of(x < 0) << i;
        if (cuts_words) {
            is.blank |= bits_of((x == ' ') | is_between(x, '\t', '\r')) << i;
            is.letter |= bits_of(is_between(x | 0x20, 'a', 'z')) << i;
            is.digit |= bits_of(is_between(x, '0', '9')) << i;
            is.apostrophe |= bits_of(x == '\'') << i;
        }
    }
    return is;
}

/* Where GPT-2's grammar starts a word, whatever else is around. A word takes the last of the blanks
 * before it, or leaves that on its own, but not if digits were split off first. An apostrophe may
 * start a contraction. */
static inline uint64_t word_starts(kinds is) {
    uint64_t follows_visible = is.visible << 1, takes_blank = is.visible & ~is.digit;
    uint64_t changes = (is.letter ^ is.letter << 1) | (is.digit ^ is.digit << 1);
    return (is.blank & (follows_visible | takes_blank >> 1)) |
           (takes_blank & (is.blank & ~is.space) << 1) |
           (is.visible & follows_visible & changes & ~(is.apostrophe << 1 & is.letter));
}

/* A bit for each cut in the block at `base`. Between visible ASCII characters, a space is one. */
static inline uint64_t cuts_in_block(const text_pipeline *pipeline, ge_string text, size_t base) {
    const uint64_t inner = (UINT64_C(1) << TEXT_BLOCK) - 1 - (base == 0);
    kinds is = kinds_of(text.text + base - 1, pipeline->cuts_words);
    uint64_t cuts =
        pipeline->cuts_words ? word_starts(is) : is.space & is.visible << 1 & is.visible >> 1;
    uint64_t doubts = (is.space & (is.high << 1 | is.high >> 1) & ~cuts) >> 1 & inner;
    for (cuts = cuts >> 1 & inner; doubts; doubts &= doubts - 1) {
        int bit = __builtin_ctzll(doubts);
        cuts |= (uint64_t)is_cut(pipeline, text, base + (size_t)bit) << bit;
    }
    return cuts;
}

size_t text_find_cuts(const text_pipeline *pipeline, ge_string text, size_t base,
                      uint32_t ends[TEXT_MOST_CHUNKS]) {
    size_t count = 0, stop = base + TEXT_WINDOW < text.length ? base + TEXT_WINDOW : text.length;
    for (; base < stop; base += TEXT_BLOCK) {
        /* Eight at a time, since the end of a loop for each would be mispredicted. */
        for (uint64_t cuts = cuts_in_block(pipeline, text, base); cuts;) {
#pragma GCC unroll 8
            for (int i = 0; i < 8; i++, cuts &= cuts - 1) {
                ends[count] = (uint32_t)base + (uint32_t)__builtin_ctzll(cuts | UINT64_C(1) << 63);
                count += cuts != 0;
            }
        }
    }
    ends[count] = (uint32_t)stop;
    return count + (stop == text.length);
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

/* GPT-2's grammar on text as it stands, perhaps after a split at digits. */
static bool has_plain_grammar(const text_pipeline *self) {
    const text_split *first = self->splitter.steps;
    int count = self->splitter.count;
    bool splits_digits = first->kind == TEXT_SPLIT_CLASSES && first->classes == TEXT_NUMBER &&
                         (first->behavior == TEXT_ISOLATED || first->behavior == TEXT_CONTIGUOUS);
    return self->normalizer.count == 0 && count == 1 + splits_digits &&
           first[count - 1].kind == TEXT_SPLIT_GRAMMAR &&
           first[count - 1].grammar == text_gpt2_word;
}

void text_choose_cuts(text_work *work, text_pipeline *pipeline) {
    if (pipeline->normalizer.is_local && pipeline->splitter.cuts_at_spaces &&
        pipeline->added.is_local) {
        find_ordinary_characters(work, pipeline);
        pipeline->cuts_words = pipeline->has_chunks && has_plain_grammar(pipeline);
    }
}
