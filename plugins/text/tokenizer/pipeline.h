/* The way from a text to its ids: added tokens, the normaliser, the splitter and the model.
 *
 * In most tokenizers no stage looks across a single space between two ordinary characters. Their
 * texts are cut there into chunks, and a chunk that was seen before skips all of the stages. The
 * same cuts share a long text among threads. With GPT-2's grammar, most chunks are single words. */
#ifndef TEXT_PIPELINE_H
#define TEXT_PIPELINE_H

#include "stages/added.h"
#include "stages/splitter.h"
#include "tokenizer/cache.h"

typedef struct text_pipeline {
    text_model model;
    text_normalizer normalizer;
    text_splitter splitter;
    text_added added;
    bool has_chunks;
    bool cuts_words; /* and not only at spaces, so added tokens must be found first */
    /* The characters that are ordinary: normalised, they have no space, and only a mark may
     * vanish. */
    uint8_t ordinary_codes[0x10000 / 8];
} text_pipeline;

/* A text whose entry in the cache is on its way from memory. */
typedef struct text_lookup {
    text_key key;
    const text_cache_entry *entry;
    ge_string text;
} text_lookup;

/* One thread's use of a pipeline. It starts zeroed, but for the first three members. */
typedef struct text_encoder {
    text_work *work;
    const text_pipeline *pipeline;
    text_cache *cache;     /* may be NULL */
    text_buffer ids;       /* uint32_t */
    size_t enough;         /* bytes of ids, after which it may stop */
    size_t chunk_length;   /* of the one that the stages work on */
    text_lookup words[16]; /* whose ids are yet to be appended */
    size_t word_count;
    text_splitting splitting;
    text_buffer padded, normalized[3], spelled, scratch;
} text_encoder;

void text_read_pipeline(text_reader *reader, text_pipeline *pipeline);

/* Appends the ids of valid UTF-8, or at least the first `enough` of them. `is_first` is false for
 * what follows a cut. */
void text_encode(text_encoder *encoder, ge_string text, bool is_first, size_t enough);

/* ---- cuts.c ---- */

/* With a neighbour on either side, a block has a byte for each bit of a uint64_t. */
enum { TEXT_BLOCK = 62, TEXT_WINDOW = 6 * TEXT_BLOCK, TEXT_MOST_CHUNKS = TEXT_WINDOW + 1 };

/* Sets `has_chunks` and what follows it, once the stages are read. */
void text_choose_cuts(text_work *work, text_pipeline *pipeline);
/* The first place from `from` on where `text` may be cut, or its end. It may be invalid UTF-8. */
size_t text_next_cut(const text_pipeline *pipeline, ge_string text, size_t from);
/* Lists the ends of the chunks that end in the window at `base`, and returns their number. `text`
 * has a zero before it, and a block of them after. */
size_t text_find_cuts(const text_pipeline *pipeline, ge_string text, size_t base,
                      uint32_t ends[TEXT_MOST_CHUNKS]);

#endif
