/* NGramHash, with which MediaPipe's language detector turns a text into rows of its embeddings. */
#include "mediapipe.h"

#include <gengine/kit/utf8.h>
#include <utf8proc.h>

typedef struct settings {
    uint64_t seed;
    int64_t most_characters; /* with the two that mark the text's ends */
    bool lowers;
    int64_t count;
    struct ngram {
        int64_t length, buckets;
    } ngrams[];
} settings;

static ge_status infer(ge_call *call) {
    mediapipe_options options = mediapipe_open_options(call);
    int64_t count = ge_flexbuffer_count(ge_flexbuffer_option(&options.file, "ngram_lengths"));
    mediapipe_require(&options, count > 0, "ngram_lengths", "list whole numbers");
    GE_TRY(options.status);
    ge_set_shape(call->out[0], GE_COUNTED(1, count, GE_UNKNOWN));
    return ge_check_scalar(call, call->in[0], "the text");
}

static ge_status create(ge_call *call) {
    enum { DEFAULT_CHARACTERS = 128 };
    mediapipe_options options = mediapipe_open_options(call);
    ge_flexbuffer_value lengths = ge_flexbuffer_option(&options.file, "ngram_lengths");
    ge_flexbuffer_value sizes = ge_flexbuffer_option(&options.file, "vocab_sizes");
    ge_flexbuffer_value seed = ge_flexbuffer_option(&options.file, "seed");
    int64_t count = ge_flexbuffer_count(lengths);
    settings *self = ge_call_allocate(call, sizeof *self + count * sizeof *self->ngrams);
    if (!self) {
        return GE_NO_MEMORY;
    }
    mediapipe_require(&options, ge_flexbuffer_number(seed, 0) >= 0, "seed", "not be negative");
    self->seed = seed.type ? ge_flexbuffer_load(&options.file, seed.at, seed.width) : 0;
    self->most_characters = mediapipe_has_option(&options, "max_splits")
                                ? mediapipe_int_option(&options, "max_splits", 1)
                                : DEFAULT_CHARACTERS;
    self->lowers =
        ge_flexbuffer_number(ge_flexbuffer_option(&options.file, "lowercase_input"), 1) != 0;
    self->count = count;
    for (int64_t i = 0; i < count; i++) {
        self->ngrams[i].length = mediapipe_int_item(&options, lengths, "ngram_lengths", i, 1);
        self->ngrams[i].buckets = mediapipe_int_item(&options, sizes, "vocab_sizes", i, 1);
    }
    call->state = self;
    return options.status;
}

/* Austin Appleby's MurmurHash64A. */
static uint64_t murmur(const char *bytes, size_t size, uint64_t seed) {
    const uint64_t factor = UINT64_C(0xc6a4a7935bd1e995);
    uint64_t hash = seed ^ size * factor;
    for (size_t at = 0; at < size; at += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, bytes + at, size - at < sizeof word ? size - at : sizeof word);
        if (size - at >= sizeof word) {
            word *= factor;
            word = (word ^ word >> 47) * factor;
        }
        hash = (hash ^ word) * factor;
    }
    hash = (hash ^ hash >> 47) * factor;
    return hash ^ hash >> 47;
}

/* Writes the text between ^ and $, with a space for all but letters, and a NUL. Gives the number of
 * characters. */
static int64_t normalize(const settings *self, ge_string text, char *to) {
    int64_t count = 2;
    *to++ = '^';
    for (size_t at = 0; at < text.length && count < self->most_characters; count++) {
        uint32_t code;
        size_t length = ge_utf8_decode(text.text + at, text.length - at, &code);
        utf8proc_category_t category = utf8proc_category(length ? (int32_t)code : ' ');
        bool is_letter = category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LO;
        code = !is_letter ? ' ' : self->lowers ? (uint32_t)utf8proc_tolower((int32_t)code) : code;
        to = ge_utf8_encode(code, to);
        at += length ? length : 1;
    }
    memcpy(to, "$", 2);
    return count;
}

static const char *skip(const char *text, int64_t characters) {
    for (; characters > 0 && *text; characters--) {
        do {
            text++;
        } while ((*text & 0xc0) == 0x80);
    }
    return text;
}

static ge_status run(ge_call *call) {
    const settings *self = call->state;
    ge_string text = *(const ge_string *)call->in[0]->data;
    char *normal =
        ge_call_allocate_text(call, 4 * ge_min((int64_t)text.length, self->most_characters) + 3);
    if (!normal) {
        return GE_NO_MEMORY;
    }
    int64_t count = normalize(self, text, normal);
    GE_TRY(ge_call_allocate_output(call, 0, GE_COUNTED(1, self->count, count)));
    int32_t *ids = call->out[0]->data;
    int64_t done = 0;
    for (const struct ngram *ngram = self->ngrams; ngram < self->ngrams + self->count; ngram++) {
        for (const char *start = normal; *start; start = skip(start, 1)) {
            int64_t size = skip(start, ngram->length) - start;
            *ids++ = (int32_t)(murmur(start, size, self->seed) % (uint64_t)ngram->buckets + 1);
            if (ge_poll(call, &done, size)) {
                return GE_CANCELLED;
            }
        }
    }
    return GE_OK;
}

const ge_op mediapipe_ngram_hash[] = {
    {.name = "tflite.NGramHash",
     .flags = GE_OP_INFERS_UNRANKED,
     .inputs = "text:string",
     .outputs = "ids:int32",
     .attributes = MEDIAPIPE_ATTRIBUTES,
     .summary = "Hashes the runs of some lengths that start at each character of a text.",
     .infer = infer,
     .kernel = {.create = create, .run = run}},
    {0},
};
