/* StringNormalizer: drops stop words and changes case, by Unicode's simple mappings in any locale.
 */
#include "strings/strings.h"

#include <gengine/kit/map.h>
#include <gengine/kit/parallel.h>
#include <gengine/kit/shape.h>
#include <gengine/kit/utf8.h>
#include <utf8proc.h>

typedef enum case_change { CASE_NONE, CASE_LOWER, CASE_UPPER } case_change;

typedef struct normalizer {
    case_change change, comparison;
    int32_t word_count;
    ge_lookup words;
} normalizer;

/* A character of two bytes may become one of three. */
static size_t changed_room(size_t length) {
    return length + length / 2 + 1;
}

/* Flips the case of the letters from `first` on, in eight bytes of ASCII. */
static uint64_t flip_letters(uint64_t bytes, unsigned first) {
    const uint64_t ones = UINT64_C(0x0101010101010101);
    uint64_t is_letter = (bytes + (0x80 - first) * ones) & ~(bytes + (0x80 - 26 - first) * ones);
    return bytes ^ (is_letter >> 2 & 0x20 * ones);
}

static uint32_t change_character(case_change change, uint32_t code) {
    if (change == CASE_LOWER) {
        return utf8proc_tolower((int32_t)code);
    }
    /* utf8proc has a capital for the sharp s, which Unicode's mappings have not. */
    return code == 0xdf ? code : (uint32_t)utf8proc_toupper((int32_t)code);
}

/* Writes to `to`, which has changed_room. Bytes that are not UTF-8 stay as they are. */
static ge_string change_case(case_change change, ge_string text, char *to) {
    if (change == CASE_NONE) {
        return text;
    }
    char *end = to;
    for (size_t at = 0, length = 0; at < text.length; at += length) {
        uint64_t bytes = 0x80;
        uint32_t code = 0;
        if (text.length - at >= sizeof bytes) {
            memcpy(&bytes, text.text + at, sizeof bytes);
        }
        if (!(bytes & UINT64_C(0x8080808080808080))) {
            bytes = flip_letters(bytes, change == CASE_LOWER ? 'A' : 'a');
            length = sizeof bytes;
            end = mempcpy(end, &bytes, sizeof bytes);
        } else if ((length = ge_utf8_decode(text.text + at, text.length - at, &code))) {
            end = ge_utf8_encode(change_character(change, code), end);
        } else {
            length = 1;
            *end++ = text.text[at];
        }
    }
    return (ge_string){to, end - to};
}

static ge_status infer(ge_call *call) {
    const ge_tensor *x = call->in[0];
    int64_t rows = x->rank == 2 ? x->shape[0] : 1;
    if (x->rank < 1 || x->rank > 2 || !ge_unify_dimension(&rows, 1)) {
        return ge_call_fail(call, "X must be [n] or [1, n], but has the shape %s",
                            GE_SHAPE_TEXT(x));
    }
    const ge_attribute *words = ge_node_attribute(call->node, "stopwords");
    ge_copy_shape(call->out[0], x);
    if (words && words->count > 0) {
        call->out[0]->shape[x->rank - 1] = GE_UNKNOWN;
    }
    return GE_OK;
}

static ge_status create(ge_call *call) {
    normalizer *self = ge_call_allocate(call, sizeof *self);
    if (!self) {
        return GE_NO_MEMORY;
    }
    call->state = self;
    const ge_attribute *words = ge_node_attribute(call->node, "stopwords");
    self->change = ge_node_int(call->node, "case_change_action");
    self->comparison = ge_node_int(call->node, "is_case_sensitive") ? CASE_NONE : CASE_LOWER;
    self->word_count = words ? words->count : 0;
    GE_TRY(ge_call_lookup(call, &self->words, self->word_count));
    for (int32_t i = 0; words && i < words->count; i++) {
        ge_string word = strings_view(((const char *const *)words->pointer)[i]);
        char *room = ge_call_allocate(call, changed_room(word.length));
        if (!room) {
            return GE_NO_MEMORY;
        }
        word = change_case(self->comparison, word, room);
        ge_lookup_add(&self->words, ge_lookup_text(&self->words, word), i);
    }
    return GE_OK;
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    const normalizer *self = call->state;
    setup->scratch_bytes = self->word_count ? ge_tensor_count(call->in[0]) * sizeof(ge_string) : 0;
    return GE_OK;
}

static bool is_stop_word(const normalizer *self, ge_string text, char *room) {
    ge_string word = change_case(self->comparison, text, room);
    return ge_lookup_find(&self->words, ge_lookup_text(&self->words, word)) >= 0;
}

/* If no string is left, ONNX asks for an empty one. */
static ge_status put_kept(ge_call *call, const ge_string *kept, int64_t count) {
    int32_t rank = call->in[0]->rank;
    GE_TRY(ge_call_allocate_output(call, 0, rank, (int64_t[]){1, ge_max(count, 1)} + 2 - rank));
    memcpy(call->out[0]->data, count ? kept : &(ge_string){0}, ge_max(count, 1) * sizeof *kept);
    return GE_OK;
}

static ge_status run(ge_call *call) {
    const normalizer *self = call->state;
    const ge_string *x = call->in[0]->data;
    char *room = ge_call_allocate_text(call, changed_room(strings_total_length(call->in[0])));
    if (!room) {
        return GE_NO_MEMORY;
    }
    ge_string *kept = self->word_count ? call->scratch : call->out[0]->data;
    int64_t count = 0;
    for (int64_t i = 0, end = ge_tensor_count(call->in[0]), done = 0; i < end; i++) {
        if (!self->word_count || !is_stop_word(self, x[i], room)) {
            kept[count] = change_case(self->change, x[i], room);
            room += kept[count++].length;
        }
        if (ge_poll(call, &done, 16 + (int64_t)x[i].length)) {
            return GE_CANCELLED;
        }
    }
    return self->word_count ? put_kept(call, kept, count) : GE_OK;
}

const ge_op strings_normalizer = {
    .name = "StringNormalizer",
    .since = 10,
    .inputs = "X:string",
    .outputs = "Y:string",
    .attributes = "case_change_action:NONE|LOWER|UPPER=NONE is_case_sensitive:int=0 "
                  "stopwords?:strings locale?:string",
    .summary = "Drops the stop words, and changes the case of the rest. The locale has no effect.",
    .infer = infer,
    .kernel = {.run = run, .prepare = prepare, .create = create}};
