/* StringSplit: cuts strings at a delimiter, or at runs of white space. */
#include "strings/pieces.h"

#include <gengine/kit/utf8.h>
#include <utf8proc.h>

typedef struct splitter {
    ge_string delimiter;
    int64_t most_splits;
} splitter;

static bool is_space(uint32_t code) {
    if (code <= 0x85) {
        return code == ' ' || (code >= '\t' && code <= '\r') || code == 0x85;
    }
    utf8proc_category_t category = utf8proc_category((int32_t)code);
    return category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP;
}

/* The end of the run of spaces, or of other characters, that starts at `at`. */
static size_t skip(ge_string text, size_t at, bool spaces) {
    while (at < text.length) {
        uint32_t code = 0;
        size_t length = ge_utf8_decode(text.text + at, text.length - at, &code);
        if ((length && is_space(code)) != spaces) {
            break;
        }
        at += length ? length : 1;
    }
    return at;
}

static void cut_at_spaces(const void *state, ge_string text, piece_list *pieces) {
    const splitter *self = state;
    size_t start = skip(text, 0, true);
    for (size_t at = start; at < text.length && pieces_continue(pieces, 16);) {
        size_t end = skip(text, at, false);
        at = skip(text, end, true);
        if (pieces->count < self->most_splits || at == text.length) {
            pieces_add(pieces, strings_slice(text, start, end));
            start = at;
        }
    }
}

static void cut_at_delimiter(const void *state, ge_string text, piece_list *pieces) {
    const splitter *self = state;
    size_t at = 0;
    while (at < text.length && pieces->count < self->most_splits && pieces_continue(pieces, 16)) {
        const char *found =
            memmem(text.text + at, text.length - at, self->delimiter.text, self->delimiter.length);
        if (!found) {
            break;
        }
        pieces_add(pieces, strings_slice(text, at, found - text.text));
        at = found - text.text + self->delimiter.length;
    }
    if (text.length > 0) {
        pieces_add(pieces, strings_slice(text, at, text.length));
    }
}

static ge_status create(ge_call *call) {
    splitter *self = ge_call_allocate(call, sizeof *self);
    if (!self) {
        return GE_NO_MEMORY;
    }
    int64_t most = ge_node_int(call->node, "maxsplit");
    *self = (splitter){strings_view(ge_node_string(call->node, "delimiter")),
                       most < 0 ? INT64_MAX : most};
    call->state = self;
    return GE_OK;
}

static ge_status run(ge_call *call) {
    const splitter *self = call->state;
    piece_cutter cutter = {.cut = self->delimiter.length ? cut_at_delimiter : cut_at_spaces};
    return pieces_run(call, &cutter);
}

const ge_op strings_split = {
    .name = "StringSplit",
    .since = 20,
    .inputs = "X:string",
    .outputs = "Y:string Z:int64",
    .attributes = "delimiter?:string maxsplit:int=-1",
    .summary =
        "The pieces of each string along a new axis, padded with empty ones, and their number.",
    .infer = pieces_infer,
    .kernel = {.run = run, .create = create}};
