/* A tokenizer's decoders, each of which rewrites a list of tokens on their way back to text. */
#ifndef TEXT_DECODER_H
#define TEXT_DECODER_H

#include "base/pattern.h"

/* The tokens' bytes one after another, and the end of each as a uint32_t. */
typedef struct text_tokens {
    text_buffer bytes, ends;
} text_tokens;

typedef struct text_decoding text_decoding;

typedef struct text_decoder_step {
    /* Either rewrites the whole list, or appends what becomes of one token. */
    void (*rewrite_all)(text_decoding *decoding);
    void (*rewrite)(text_decoding *decoding, ge_string token, size_t index);
    text_pattern pattern;
    ge_string content;
    uint32_t start, stop;
    bool option;
} text_decoder_step;

typedef struct text_decoder {
    text_decoder_step steps[TEXT_MOST_STEPS];
    int count;
} text_decoder;

/* One thread's use of a decoder. The caller sets `work`, and fills `from`. */
struct text_decoding {
    text_work *work;
    text_tokens from, to;
    text_buffer scratch[2];
    const text_decoder_step *step;
};

/* For a byte-level model the tokens are bytes already, and the file's decoder does not count. */
void text_read_decoder(text_reader *reader, bool is_byte_level, text_decoder *decoder);
/* The text lies in one of the buffers. */
ge_string text_run_decoder(const text_decoder *decoder, text_decoding *decoding);

static inline void text_end_token(text_work *work, text_tokens *tokens) {
    text_append_number(work, &tokens->ends, (uint32_t)tokens->bytes.length);
}

#endif
