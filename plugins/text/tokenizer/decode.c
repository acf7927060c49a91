/* text.Decode and text.DecodeStream: look up the token of each id, and have the decoder join them.
 */
#include "base/characters.h"
#include "stages/added.h"
#include "stages/decoder.h"
#include "stages/splitter.h"
#include "tokenizer/ops.h"

#include <gengine/kit/operand.h>
#include <stdatomic.h>

typedef struct decode_state {
    text_regexes regexes;
    text_decoder decoder;
    ge_string *tokens; /* by id; the text is NULL for those to skip */
    size_t count;
} decode_state;

static int64_t id_at(const ge_tensor *ids, int64_t index) {
    return ids->type == GE_INT64 ? ((const int64_t *)ids->data)[index]
                                 : ((const int32_t *)ids->data)[index];
}

/* The ids of one text. */
static int64_t width_of(const ge_tensor *ids) {
    return ids->rank ? ids->shape[ids->rank - 1] : 1;
}

typedef struct failures {
    atomic_bool lacks_memory;
    const char *_Atomic message; /* any of them */
} failures;

/* The text of the ids from `first` up to `end`, which lasts until the next call. */
static ge_string decode(const ge_call *call, text_decoding *decoding, int64_t first, int64_t end) {
    const decode_state *state = call->state;
    decoding->from.bytes.length = decoding->from.ends.length = 0;
    for (int64_t i = first; i < end; i++) {
        uint64_t id = (uint64_t)id_at(call->in[0], i);
        if (id < state->count && state->tokens[id].text) {
            text_append(decoding->work, &decoding->from.bytes, state->tokens[id]);
            text_end_token(decoding->work, &decoding->from);
        }
    }
    return text_run_decoder(&state->decoder, decoding);
}

static ge_status check_ids(const ge_call *call, int64_t first) {
    const ge_tensor *ids = call->in[0];
    for (int64_t i = first, count = ge_tensor_count(ids); i < count; i++) {
        if (id_at(ids, i) < 0) {
            return ge_call_fail(call, "the id %" PRId64 " is negative", id_at(ids, i));
        }
    }
    return GE_OK;
}

static void decode_rows(const ge_call *call, const void *context, int64_t first, int64_t end,
                        void *scratch) {
    text_work work = {.call = call, .spare = scratch, .spare_bytes = TEXT_SPARE_BYTES};
    text_decoding decoding = {.work = &work};
    int64_t width = width_of(call->in[0]);
    for (int64_t row = first; row < end && !text_should_stop(&work, (size_t)width); row++) {
        ge_string text = decode(call, &decoding, row * width, (row + 1) * width);
        ((ge_string *)call->out[0]->data)[row] = text_keep(&work, text);
    }
    failures *failed = (failures *)context;
    if (work.failure) {
        failed->message = work.failure;
    } else if (work.status != GE_OK) {
        failed->lacks_memory = true;
    }
}

static ge_status run(ge_call *call) {
    const ge_tensor *ids = call->in[0];
    GE_TRY(check_ids(call, 0));
    failures failed = {false, NULL};
    ge_parallel_items(call, ge_tensor_count(call->out[0]), 50 + 10 * (double)width_of(ids), true,
                      decode_rows, &failed);
    if (failed.message) {
        return ge_call_fail(call, "%s", failed.message);
    }
    return failed.lacks_memory ? GE_NO_MEMORY : GE_OK;
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    (void)call;
    setup->task_scratch_bytes = TEXT_SPARE_BYTES;
    return GE_OK;
}

/* ---- text.DecodeStream ---- */

enum { IN_MARKS = 1, IN_IS_LAST };
/* The ids before SHOWN have given their text. Those from CONTEXT on are decoded again, since a
 * token's text may depend on the one before it. Both lie between whole characters. */
enum { CONTEXT, SHOWN, MARKS };

static ge_status run_stream(ge_call *call) {
    const ge_string broken = TEXT_LITERAL("\xef\xbf\xbd");
    const int64_t *marks = call->in[IN_MARKS]->data, count = ge_tensor_count(call->in[0]);
    if (marks[CONTEXT] < 0 || marks[CONTEXT] > marks[SHOWN] || marks[SHOWN] > count) {
        return ge_call_fail(call, "marks must start as [0, 0], and the ids may only grow");
    }
    GE_TRY(check_ids(call, marks[CONTEXT]));
    text_work work = {.call = call, .spare = call->scratch, .spare_bytes = TEXT_SPARE_BYTES};
    text_decoding decoding = {.work = &work};
    size_t known = decode(call, &decoding, marks[CONTEXT], marks[SHOWN]).length;
    ge_string text = decode(call, &decoding, marks[CONTEXT], count);
    while (known < text.length && text_is_continuation(text.text[known])) {
        known++;
    }
    text = text_slice(text, known < text.length ? known : text.length, text.length);
    bool is_cut = text.length >= broken.length &&
                  text_equals(text_slice(text, text.length - broken.length, text.length), broken);
    bool is_last = call->in[IN_IS_LAST] && *(const bool *)call->in[IN_IS_LAST]->data;
    bool waits = text.length == 0 || (is_cut && !is_last);
    *(ge_string *)call->out[0]->data = waits ? TEXT_LITERAL("") : text_keep(&work, text);
    const int64_t next[] = {marks[SHOWN], count};
    memcpy(call->out[1]->data, waits ? marks : next, sizeof next);
    return text_report(&work);
}

static ge_status prepare_stream(ge_call *call, ge_setup *setup) {
    (void)call;
    setup->scratch_bytes = TEXT_SPARE_BYTES;
    setup->cost_ns = 200;
    return GE_OK;
}

static ge_status infer_stream(ge_call *call) {
    GE_TRY(ge_check_shape(call, call->in[0], "ids", GE_COUNTED(GE_UNKNOWN)));
    GE_TRY(ge_check_shape(call, call->in[IN_MARKS], "marks", GE_COUNTED(MARKS)));
    GE_TRY(ge_check_scalar(call, call->in[IN_IS_LAST], "is_last"));
    call->out[0]->rank = 0;
    ge_set_shape(call->out[1], GE_COUNTED(MARKS));
    return GE_OK;
}

/* ---- Reading the tokenizer ---- */

/* A token's bytes are never more than its spelling, so they take its place. */
static void unspell_vocabulary(text_work *work, const text_vocabulary *vocabulary) {
    text_buffer bytes = {0};
    for (ge_string *token = vocabulary->tokens; token < vocabulary->tokens + vocabulary->id_limit;
         token++) {
        bytes.length = 0;
        text_unspell_bytes(work, *token, &bytes);
        if (bytes.length) {
            *token =
                (ge_string){memcpy((char *)token->text, bytes.data, bytes.length), bytes.length};
        }
    }
}

static void read_tokens(text_reader *reader, bool is_byte_level, decode_state *state) {
    text_vocabulary vocabulary = {0};
    text_normalizer normalizer = {0};
    text_added added = {0};
    text_read_vocabulary(reader, text_field(reader->root, "model"), &vocabulary);
    text_read_normalizer(reader, &normalizer);
    text_read_added(reader, &vocabulary, &normalizer, &added);
    state->count = vocabulary.id_limit + added.count;
    state->tokens = text_allocate(&reader->work, state->count * sizeof *state->tokens);
    if (!state->tokens) {
        return;
    }
    if (is_byte_level) {
        unspell_vocabulary(&reader->work, &vocabulary);
    }
    memcpy(state->tokens, vocabulary.tokens, vocabulary.id_limit * sizeof *state->tokens);
    bool skips_specials = ge_node_int(reader->work.call->node, "skip_special_tokens");
    for (const text_added_token *token = added.tokens; token < added.tokens + added.count;
         token++) {
        if (token->id == TEXT_NO_ID) {
            continue;
        }
        if (token->is_special && skips_specials) {
            state->tokens[token->id] = (ge_string){NULL, 0};
        } else if (!is_byte_level || !state->tokens[token->id].text) {
            state->tokens[token->id] = token->content;
        }
    }
}

static ge_status create(ge_call *call) {
    decode_state *state = ge_call_allocate(call, sizeof *state);
    if (!state) {
        return GE_NO_MEMORY;
    }
    call->state = state;
    text_characters_init();
    text_reader reader;
    text_reader_open(&reader, call, &state->regexes);
    bool is_byte_level = text_is_byte_level(&reader);
    read_tokens(&reader, is_byte_level, state);
    text_read_decoder(&reader, is_byte_level, &state->decoder);
    return text_reader_close(&reader);
}

static void destroy(const void *state) {
    text_regexes_free(&((const decode_state *)state)->regexes);
}

static ge_status infer(ge_call *call) {
    call->out[0]->rank = (int32_t)ge_max(call->in[0]->rank - 1, 0);
    memcpy(call->out[0]->shape, call->in[0]->shape, (size_t)call->out[0]->rank * sizeof(int64_t));
    return GE_OK;
}

ge_status text_register_decode(ge_registry *registry) {
    static const ge_op ops[] = {
        {.name = "text.Decode",
         .inputs = "ids:int64|int32",
         .outputs = "text:string",
         .attributes = "tokenizer:file skip_special_tokens:int=1",
         .summary =
             "Turns the token ids along the last axis back into text, as a tokenizer.json says.",
         .infer = infer,
         .kernel = {run, prepare, create, destroy}},
        {.name = "text.DecodeStream",
         .inputs = "ids:int64|int32 marks:int64 is_last?:bool",
         .outputs = "text:string next_marks:int64",
         .attributes = "tokenizer:file skip_special_tokens:int=1",
         .summary = "The whole characters that a growing list of token ids has gained.",
         .infer = infer_stream,
         .kernel = {run_stream, prepare_stream, create, destroy}}};
    return ge_register_ops(registry, ops, GE_COUNT_OF(ops));
}
