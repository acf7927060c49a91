/* StringConcat, text.Join and RegexFullMatch, and the list of the ops on strings. */
#include "strings/strings.h"

#include "regex/regex.h"

#include <gengine/kit/broadcast.h>
#include <gengine/kit/parallel.h>

static ge_status infer_concat(ge_call *call) {
    ge_copy_shape(call->out[0], call->in[0]);
    return ge_broadcast(call, call->out[0], call->in[1]);
}

/* The element of `operand` that broadcasts to element `index` of `result`. */
static ge_string broadcast_element(const ge_tensor *operand, const int64_t *strides,
                                   const ge_tensor *result, int64_t index) {
    int64_t at = 0;
    for (int32_t axis = result->rank - 1; axis >= 0; index /= result->shape[axis--]) {
        at += index % result->shape[axis] * strides[axis];
    }
    return ((const ge_string *)operand->data)[at];
}

static ge_status run_concat(ge_call *call) {
    ge_tensor *z = call->out[0];
    int64_t strides[2][GE_MAX_RANK], done = 0;
    ge_broadcast_strides(call->in[0], z->rank, strides[0]);
    ge_broadcast_strides(call->in[1], z->rank, strides[1]);
    for (int64_t i = 0, count = ge_tensor_count(z); i < count; i++) {
        ge_string x = broadcast_element(call->in[0], strides[0], z, i);
        ge_string y = broadcast_element(call->in[1], strides[1], z, i);
        ge_string joined = x.length ? x : y;
        if (x.length && y.length) {
            char *text = ge_call_allocate_text(call, x.length + y.length);
            if (!text) {
                return GE_NO_MEMORY;
            }
            memcpy(text, x.text, x.length);
            memcpy(text + x.length, y.text, y.length);
            joined = (ge_string){text, x.length + y.length};
        }
        ((ge_string *)z->data)[i] = joined;
        if (ge_poll(call, &done, 16 + (int64_t)joined.length)) {
            return GE_CANCELLED;
        }
    }
    return GE_OK;
}

static ge_status infer_join(ge_call *call) {
    ge_set_shape(call->out[0], (int32_t)ge_max(call->in[0]->rank - 1, 0), call->in[0]->shape);
    return GE_OK;
}

static ge_status run_join(ge_call *call) {
    const int64_t rows = ge_tensor_count(call->out[0]), width = ge_tensor_count(call->in[0]) / rows;
    GE_FOR_ROWS(call, row, rows, width) {
        const ge_string *parts = call->in[0]->data;
        size_t length = 0;
        for (int64_t i = row * width; i < (row + 1) * width; i++) {
            length += parts[i].length;
        }
        char *text = ge_call_allocate_text(call, length + 1);
        if (!text) {
            return GE_NO_MEMORY;
        }
        ((ge_string *)call->out[0]->data)[row] = (ge_string){text, length};
        for (int64_t i = row * width; i < (row + 1) * width; i++) {
            text = parts[i].length ? mempcpy(text, parts[i].text, parts[i].length) : text;
        }
    }
    return GE_OK;
}

static ge_status create_match(ge_call *call) {
    text_regex *regex = NULL;
    ge_string pattern = strings_view(ge_node_string(call->node, "pattern"));
    ge_status status = text_regex_compile(call, pattern, TEXT_REGEX_WHOLE, &regex);
    call->state = regex;
    return status;
}

static void destroy_match(const void *state) {
    text_regex_free((text_regex *)state);
}

static ge_status run_match(ge_call *call) {
    const ge_string *x = call->in[0]->data;
    for (int64_t i = 0, count = ge_tensor_count(call->in[0]), done = 0; i < count; i++) {
        if (!text_is_utf8(x[i])) {
            return ge_call_fail(call, "element %" PRId64 " " STRINGS_NOT_UTF8, i);
        }
        size_t span[2];
        text_match match = text_regex_find(call->state, x[i], 0, span);
        if (match == TEXT_MATCH_GAVE_UP) { /* the slower matcher does not backtrack */
            match = text_regex_find_longest(call->state, x[i], 0, span);
        }
        if (match == TEXT_MATCH_GAVE_UP) {
            return ge_call_fail(call, "element %" PRId64 " " STRINGS_GAVE_UP, i);
        }
        ((bool *)call->out[0]->data)[i] = match == TEXT_MATCH_FOUND;
        if (ge_poll(call, &done, 256 + (int64_t)x[i].length)) {
            return GE_CANCELLED;
        }
    }
    return GE_OK;
}

ge_status text_register_strings(ge_registry *registry) {
    const ge_op ops[] = {
        {.name = "RegexFullMatch",
         .since = 20,
         .inputs = "X:string",
         .outputs = "Y:bool",
         .attributes = "pattern:string",
         .summary = "Whether a regular expression matches all of each string.",
         .kernel = {.run = run_match, .create = create_match, .destroy = destroy_match}},
        {.name = "StringConcat",
         .since = 20,
         .inputs = "X:string Y:string",
         .outputs = "Z:string",
         .summary = "Joins each pair of strings, with broadcasting.",
         .infer = infer_concat,
         .kernel.run = run_concat},
        {.name = "text.Join",
         .inputs = "parts:string",
         .outputs = "text:string",
         .summary = "Joins the strings along the last axis.",
         .infer = infer_join,
         .kernel.run = run_join},
        strings_hash,
        strings_normalizer,
        strings_split,
        strings_tfidf,
        strings_tokenizer,
    };
    return ge_register_ops(registry, ops, GE_COUNT_OF(ops));
}
