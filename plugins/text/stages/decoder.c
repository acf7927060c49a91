/* Reads and runs the decoders. */
#include "stages/decoder.h"

#include "base/characters.h"
#include "stages/splitter.h"

#include <gengine/kit/utf8.h>
#include <stdlib.h>

#define REPLACEMENT TEXT_LITERAL("\uFFFD")

static size_t count_of(const text_decoding *self) {
    return self->from.ends.length / sizeof(uint32_t);
}

/* The tokens from `first` up to `end`, joined. */
static ge_string tokens_at(const text_decoding *self, size_t first, size_t end) {
    const uint32_t *ends = (const uint32_t *)self->from.ends.data;
    return text_slice(text_of(&self->from.bytes), first ? ends[first - 1] : 0, ends[end - 1]);
}

static void put(text_decoding *self, ge_string text) {
    text_append(self->work, &self->to.bytes, text);
}

static void put_token(text_decoding *self, ge_string token) {
    put(self, token);
    text_end_token(self->work, &self->to);
}

/* The result lies in the scratch buffer that `text` does not. */
static ge_string replaced(text_decoding *self, ge_string text, ge_string plain, ge_string content) {
    text_buffer *to = &self->scratch[text.text == self->scratch[0].data];
    to->length = 0;
    text_replace(self->work, &(text_pattern){plain, NULL}, content, text, to);
    return text_of(to);
}

/* Takes out the spaces that English does not have. */
static ge_string cleaned_up(text_decoding *self, ge_string text) {
    static const char *const pairs[][2] = {{" .", "."},     {" ?", "?"},           {" !", "!"},
                                           {" ,", ","},     {" ' ", "'"},          {" n't", "n't"},
                                           {" 'm", "'m"},   {" do not", " don't"}, {" 's", "'s"},
                                           {" 've", "'ve"}, {" 're", "'re"}};
    bool may_match = false;
    for (size_t i = 1; i < text.length; i++) {
        may_match |= text.text[i - 1] == ' ' && strchr(".?!,'nd", text.text[i]);
    }
    for (size_t i = 0; may_match && i < GE_COUNT_OF(pairs); i++) {
        text = replaced(self, text, (ge_string){pairs[i][0], strlen(pairs[i][0])},
                        (ge_string){pairs[i][1], strlen(pairs[i][1])});
    }
    return text;
}

/* ---- Steps on single tokens ---- */

static void join_with_spaces(text_decoding *self, ge_string token, size_t index) {
    put(self, (ge_string){" ", index > 0});
    put(self, token);
}

static void join_pieces(text_decoding *self, ge_string token, size_t index) {
    ge_string prefix = self->step->content;
    if (index > 0 && text_starts_with(token, prefix)) {
        token = text_slice(token, prefix.length, token.length);
    } else if (index > 0) {
        self->scratch[0].length = 0;
        text_append(self->work, &self->scratch[0], TEXT_LITERAL(" "));
        text_append(self->work, &self->scratch[0], token);
        token = text_of(&self->scratch[0]);
    }
    put(self, self->step->option ? cleaned_up(self, token) : token);
}

static void replace(text_decoding *self, ge_string token, size_t index) {
    (void)index;
    text_replace(self->work, &self->step->pattern, self->step->content, token, &self->to.bytes);
}

static void unmark_spaces(text_decoding *self, ge_string token, size_t index) {
    ge_string space = {" ", index > 0 || !self->step->option};
    text_replace(self->work, &self->step->pattern, space, token, &self->to.bytes);
}

static void end_words(text_decoding *self, ge_string token, size_t index) {
    ge_string space = {" ", index + 1 < count_of(self)};
    text_replace(self->work, &self->step->pattern, space, token, &self->to.bytes);
}

static void strip(text_decoding *self, ge_string token, size_t index) {
    (void)index;
    ge_string content = self->step->content;
    for (uint32_t i = 0; i < self->step->start && text_starts_with(token, content); i++) {
        token = text_slice(token, content.length, token.length);
    }
    for (uint32_t i = 0;
         i < self->step->stop && token.length >= content.length &&
         text_equals(text_slice(token, token.length - content.length, token.length), content);
         i++) {
        token.length -= content.length;
    }
    put(self, token);
}

static void unspell_bytes(text_decoding *self, ge_string token, size_t index) {
    (void)index;
    text_unspell_bytes(self->work, token, &self->to.bytes);
}

/* ---- Steps on the list ---- */

static void fuse(text_decoding *self) {
    put_token(self, text_of(&self->from.bytes));
}

/* The length of the start of a character at `at`, which is cut short or no start at all. */
static size_t broken_length(ge_string bytes, size_t at) {
    size_t length = 1;
    for (uint32_t code = 0; length < 3 && at + length < bytes.length; length++) {
        char completed[4] = {'\x80', '\x80', '\x80', '\x80'};
        if (ge_utf8_decode(memcpy(completed, bytes.text + at, length + 1), 4, &code) <= length) {
            break;
        }
    }
    return length;
}

/* Fuses bytes into text, with U+FFFD for each broken character. */
static void repair(text_decoding *self) {
    ge_string bytes = text_of(&self->from.bytes);
    size_t done = 0;
    for (size_t at = text_is_utf8(bytes) ? bytes.length : 0, length = 0; at < bytes.length;
         at += length) {
        uint32_t code = 0;
        length = ge_utf8_decode(bytes.text + at, bytes.length - at, &code);
        if (length == 0) {
            put(self, text_slice(bytes, done, at));
            put(self, REPLACEMENT);
            length = broken_length(bytes, at);
            done = at + length;
        }
    }
    put_token(self, text_slice(bytes, done, bytes.length));
}

/* The byte that a token such as <0x0A> stands for, or -1. */
static int byte_of(ge_string token) {
    if (token.length != 6 || !text_starts_with(token, TEXT_LITERAL("<0x")) ||
        token.text[5] != '>') {
        return -1;
    }
    char digits[3] = {token.text[3], token.text[4], '\0'};
    return strspn(digits, "0123456789abcdefABCDEF") == 2 ? (int)strtol(digits, NULL, 16) : -1;
}

/* A run of byte tokens becomes text if all of it is valid, and else a U+FFFD for each. */
static void join_bytes(text_decoding *self) {
    text_buffer *run = &self->scratch[0];
    run->length = 0;
    for (size_t i = 0, count = count_of(self); i <= count; i++) {
        int byte = i < count ? byte_of(tokens_at(self, i, i + 1)) : -1;
        if (byte >= 0) {
            text_append(self->work, run, (ge_string){&(char){(char)byte}, 1});
            continue;
        }
        if (run->length && text_is_utf8(text_of(run))) {
            put_token(self, text_of(run));
            run->length = 0;
        }
        for (; run->length; run->length--) {
            put_token(self, REPLACEMENT);
        }
        if (i < count) {
            put_token(self, tokens_at(self, i, i + 1));
        }
    }
}

/* CTC: repeats collapse, and the blank goes. */
static void collapse(text_decoding *self) {
    for (size_t i = 0; i < count_of(self); i++) {
        ge_string token = tokens_at(self, i, i + 1);
        if (i > 0 && text_equals(token, tokens_at(self, i - 1, i))) {
            continue;
        }
        token = replaced(self, token, self->step->pattern.source, TEXT_LITERAL(""));
        if (self->step->option) {
            token = replaced(self, cleaned_up(self, token), self->step->content, TEXT_LITERAL(" "));
        }
        if (token.length) {
            put_token(self, token);
        }
    }
}

ge_string text_run_decoder(const text_decoder *decoder, text_decoding *decoding) {
    text_work *work = decoding->work;
    for (int i = 0; i < decoder->count && work->status == GE_OK; i++) {
        const text_decoder_step *step = decoding->step = &decoder->steps[i];
        decoding->to.bytes.length = decoding->to.ends.length = 0;
        if (step->rewrite_all) {
            step->rewrite_all(decoding);
        }
        for (size_t j = 0; step->rewrite && j < count_of(decoding) && !text_should_stop(work, 4);
             j++) {
            step->rewrite(decoding, tokens_at(decoding, j, j + 1), j);
            text_end_token(work, &decoding->to);
        }
        text_tokens result = decoding->to;
        decoding->to = decoding->from;
        decoding->from = result;
    }
    return text_of(&decoding->from.bytes);
}

/* ---- Reading ---- */

static void add(text_reader *reader, text_decoder *self, text_decoder_step step) {
    self->steps[text_add_step(reader, &self->count)] = step;
}

static void read_part(text_reader *reader, void *self, const char *type, const json_t *part) {
    text_decoder_step step = {0};
    if (text_is(type, "ByteLevel")) {
        add(reader, self, (text_decoder_step){.rewrite = unspell_bytes});
        step.rewrite_all = repair;
    } else if (text_is(type, "Fuse") || text_is(type, "ByteFallback")) {
        step.rewrite_all = text_is(type, "Fuse") ? fuse : join_bytes;
    } else if (text_is(type, "WordPiece")) {
        step.rewrite = join_pieces;
        step.content = text_read_string(reader, part, "prefix", "##");
        step.option = text_read_flag(reader, part, "cleanup", true);
    } else if (text_is(type, "Metaspace")) {
        step.rewrite = unmark_spaces;
        step.pattern.source = text_read_character(reader, part, "replacement");
        step.option = text_read_prepend(reader, part) != TEXT_NEVER;
    } else if (text_is(type, "BPEDecoder")) {
        step.rewrite = end_words;
        step.pattern.source = text_read_string(reader, part, "suffix", "</w>");
    } else if (text_is(type, "Replace")) {
        step.rewrite = replace;
        step.pattern = text_read_pattern(reader, part);
        step.content = text_read_string(reader, part, "content", NULL);
    } else if (text_is(type, "Strip")) {
        step.rewrite = strip;
        step.content = text_read_character(reader, part, "content");
        step.start = text_read_number(reader, part, "start", 0);
        step.stop = text_read_number(reader, part, "stop", 0);
    } else if (text_is(type, "CTC")) {
        step.rewrite_all = collapse;
        step.pattern.source = text_read_string(reader, part, "pad_token", "<pad>");
        step.content = text_read_string(reader, part, "word_delimiter_token", "|");
        step.option = text_read_flag(reader, part, "cleanup", true);
    } else {
        text_note_lack(reader, "decoder", type);
    }
    add(reader, self, step);
}

void text_read_decoder(text_reader *reader, bool is_byte_level, text_decoder *decoder) {
    const json_t *part = text_field(reader->root, "decoder");
    if (is_byte_level) {
        add(reader, decoder, (text_decoder_step){.rewrite_all = repair});
    } else if (part) {
        text_read_parts(reader, part, "decoders", read_part, decoder);
    } else {
        add(reader, decoder, (text_decoder_step){.rewrite = join_with_spaces});
    }
}
