/* text.Decode: looks up the token of each id, and has the decoder join them. */
#include "base/characters.h"
#include "stages/added.h"
#include "stages/decoder.h"
#include "stages/splitter.h"
#include "tokenizer/ops.h"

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

static void decode_rows(const ge_call *call, const void *context, int64_t first, int64_t end,
                        void *scratch) {
    const decode_state *state = call->state;
    text_work work = {.call = call, .spare = scratch, .spare_bytes = TEXT_SPARE_BYTES};
    text_decoding decoding = {.work = &work};
    int64_t width = width_of(call->in[0]);
    for (int64_t row = first; row < end && !text_should_stop(&work, (size_t)width); row++) {
        decoding.from.bytes.length = decoding.from.ends.length = 0;
        for (int64_t i = row * width; i < (row + 1) * width; i++) {
            uint64_t id = (uint64_t)id_at(call->in[0], i);
            if (id < state->count && state->tokens[id].text) {
                text_append(&work, &decoding.from.bytes, state->tokens[id]);
                text_end_token(&work, &decoding.from);
            }
        }
        ge_string text = text_run_decoder(&state->decoder, &decoding);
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
    for (int64_t i = 0, count = ge_tensor_count(ids); i < count; i++) {
        if (id_at(ids, i) < 0) {
            return ge_call_fail(call, "the id %" PRId64 " is negative", id_at(ids, i));
        }
    }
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
    static const ge_op op = {
        .name = "text.Decode",
        .inputs = "ids:int64|int32",
        .outputs = "text:string",
        .attributes = "tokenizer:file skip_special_tokens:int=1",
        .summary =
            "Turns the token ids along the last axis back into text, as a tokenizer.json says.",
        .infer = infer,
        .kernel = {run, prepare, create, destroy}};
    return ge_register_ops(registry, &op, 1);
}
