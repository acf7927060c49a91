/* com.microsoft.Tokenizer: the matches of a regular expression, what lies between the matches of
 * separators, or single characters. scikit-learn's text vectorisers are exported with it. */
#include "regex/regex.h"
#include "strings/pieces.h"

#include <gengine/kit/utf8.h>

/* Each separator cuts the pieces of the one before, by recursion. */
enum { MOST_SEPARATORS = 256 };

typedef enum byte_class { BYTE_UNKNOWN, BYTE_INSIDE, BYTE_OUTSIDE } byte_class;

typedef struct pattern {
    text_regex *regex;
    bool has_choices; /* so that the first match to be found may not be the longest */
    /* If a match is any run of one class of characters: where each byte of ASCII belongs. */
    uint8_t classes[256];
} pattern;

typedef struct tokenizer {
    piece_cutter cutter;
    int64_t least_length;
    bool has_separators;
    int32_t pattern_count; /* 0 for single characters */
    pattern patterns[];
} tokenizer;

/* ---- Matching ---- */

/* Such as [a-z0-9_]+, which is what the exporter writes by default, or \S+. */
static bool is_run_of_class(const char *source) {
    size_t length = strlen(source);
    if (length == 3 && source[0] == '\\') {
        return strchr("dDsSwW", source[1]) && source[2] == '+';
    }
    return source[0] == '[' && length > 3 && strchr(source, ']') == source + length - 2 &&
           source[length - 1] == '+';
}

static bool has_choices(const char *source) {
    for (const char *mark = source; (mark = strchr(mark, '?')); mark++) {
        if (mark > source && strchr("*+?}", mark[-1])) {
            return true;
        }
    }
    return strpbrk(source, "|(");
}

static ge_status compile(ge_call *call, const char *source, pattern *self) {
    GE_TRY(text_regex_compile(call, strings_view(source), 0, &self->regex));
    self->has_choices = has_choices(source);
    for (int byte = 0; is_run_of_class(source) && byte < 0x80; byte++) {
        size_t span[2];
        text_match match =
            text_regex_find(self->regex, (ge_string){&(char){(char)byte}, 1}, 0, span);
        self->classes[byte] = match == TEXT_MATCH_FOUND  ? BYTE_INSIDE
                              : match == TEXT_MATCH_NONE ? BYTE_OUTSIDE
                                                         : BYTE_UNKNOWN;
    }
    return GE_OK;
}

static size_t skip_class(const pattern *self, ge_string text, size_t at, byte_class kind) {
    while (at < text.length && self->classes[(uint8_t)text.text[at]] == kind) {
        at++;
    }
    return at;
}

/* The longest of the matches that start first, as RE2 finds it for ONNX Runtime. */
static bool find(const pattern *self, ge_string text, size_t from, size_t span[2],
                 piece_list *pieces) {
    span[0] = skip_class(self, text, from, BYTE_OUTSIDE);
    span[1] = skip_class(self, text, span[0], BYTE_INSIDE);
    if (span[1] == text.length || self->classes[(uint8_t)text.text[span[1]]] != BYTE_UNKNOWN) {
        return span[0] < span[1] && pieces_continue(pieces, 16);
    }
    size_t start = span[0];
    text_match match =
        self->has_choices ? TEXT_MATCH_GAVE_UP : text_regex_find(self->regex, text, start, span);
    if (match == TEXT_MATCH_GAVE_UP) { /* the slower matcher does not backtrack */
        match = text_regex_find_longest(self->regex, text, start, span);
    }
    pieces->problem = match == TEXT_MATCH_GAVE_UP ? STRINGS_GAVE_UP : NULL;
    return match == TEXT_MATCH_FOUND && pieces_continue(pieces, 256);
}

/* ---- Cutting ---- */

static size_t next_character(ge_string text, size_t at) {
    uint32_t code = 0;
    return at < text.length ? at + ge_utf8_decode(text.text + at, text.length - at, &code) : at;
}

static bool is_long_enough(const tokenizer *self, ge_string token) {
    size_t at = 0;
    for (int64_t i = 1; i < self->least_length && at < token.length; i++) {
        at = next_character(token, at);
    }
    return at < token.length;
}

static void cut_characters(ge_string text, piece_list *pieces) {
    for (size_t at = 0, end = 0; at < text.length && pieces_continue(pieces, 4); at = end) {
        end = next_character(text, at);
        pieces_add(pieces, strings_slice(text, at, end));
    }
}

static void cut_matches(const tokenizer *self, ge_string text, piece_list *pieces) {
    for (size_t at = 0, span[2]; find(self->patterns, text, at, span, pieces);) {
        ge_string token = strings_slice(text, span[0], span[1]);
        if (is_long_enough(self, token)) {
            pieces_add(pieces, token);
            at = span[1];
        } else {
            at = next_character(text, span[0]);
        }
    }
}

/* A separator that matches no text takes the character after it, as in ONNX Runtime. */
static void cut_between(const tokenizer *self, int32_t level, ge_string text, piece_list *pieces) {
    if (pieces->problem || !is_long_enough(self, text)) {
        return;
    }
    if (level == self->pattern_count) {
        pieces_add(pieces, text);
        return;
    }
    size_t at = 0;
    for (size_t span[2];
         !pieces->problem && find(&self->patterns[level], text, at, span, pieces);) {
        cut_between(self, level + 1, strings_slice(text, at, span[0]), pieces);
        at = span[0] < span[1] ? span[1] : next_character(text, span[0]);
    }
    cut_between(self, level + 1, strings_slice(text, at, text.length), pieces);
}

static void cut(const void *state, ge_string text, piece_list *pieces) {
    const tokenizer *self = state;
    if (!text_is_utf8(text)) {
        pieces->problem = STRINGS_NOT_UTF8;
    } else if (self->pattern_count == 0) {
        cut_characters(text, pieces);
    } else if (self->has_separators) {
        cut_between(self, 0, text, pieces);
    } else {
        cut_matches(self, text, pieces);
    }
}

/* ---- The op ---- */

static void destroy(const void *state) {
    const tokenizer *self = state;
    for (int32_t i = 0; i < self->pattern_count; i++) {
        text_regex_free(self->patterns[i].regex);
    }
}

static ge_status create(ge_call *call) {
    const ge_attribute *separators = ge_node_attribute(call->node, "separators");
    const char *expression = ge_node_string(call->node, "tokenexp");
    const char *const *sources = separators ? separators->pointer : &expression;
    int32_t count = separators ? separators->count : expression && *expression;
    if (count < 1 || count > MOST_SEPARATORS) {
        return ge_call_fail(call, "it needs a tokenexp, or from 1 to %d separators",
                            MOST_SEPARATORS);
    }
    count = count == 1 && strcmp(sources[0], separators ? "" : ".") == 0 ? 0 : count;
    int64_t least_length = ge_node_int(call->node, "mincharnum");
    if (least_length < 1 || (count == 0 && least_length > 1)) {
        return ge_call_fail(call, "mincharnum must be 1 or more, and 1 for single characters");
    }
    tokenizer *self = ge_call_allocate(call, sizeof *self + count * sizeof(pattern));
    if (!self) {
        return GE_NO_MEMORY;
    }
    self->cutter = (piece_cutter){cut, strings_view(ge_node_string(call->node, "pad_value")),
                                  ge_node_int(call->node, "mark")};
    self->least_length = least_length;
    self->has_separators = separators;
    self->pattern_count = count;
    call->state = self;
    ge_status status = GE_OK;
    for (int32_t i = 0; status == GE_OK && i < count; i++) {
        status = compile(call, sources[i], &self->patterns[i]);
    }
    if (status != GE_OK) {
        destroy(self);
    }
    return status;
}

static ge_status run(ge_call *call) {
    return pieces_run(call, &((const tokenizer *)call->state)->cutter);
}

const ge_op strings_tokenizer = {
    .name = "com.microsoft.Tokenizer",
    .inputs = "X:string",
    .outputs = "Y:string",
    .attributes = "tokenexp?:string separators?:strings mark:int mincharnum:int pad_value:string",
    .summary = "The tokens of each string along a new axis, by regular expressions.",
    .infer = pieces_infer,
    .kernel = {.run = run, .create = create, .destroy = destroy}};
