/* Regular expressions, by PCRE2. */
#include "regex/regex.h"

#include <stdalign.h>
#include <stdlib.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

ge_status text_regex_compile(const ge_call *call, ge_string pattern, unsigned flags,
                             text_regex **regex) {
    uint32_t options = PCRE2_UTF;
    options |= flags & TEXT_REGEX_WHOLE ? PCRE2_ANCHORED | PCRE2_ENDANCHORED : 0;
    options |= flags & TEXT_REGEX_UNICODE ? PCRE2_UCP : 0;
    options |= flags & TEXT_REGEX_LINES ? PCRE2_MULTILINE : 0;
    /* \C could end a match inside a character. */
    options |=
        flags & TEXT_REGEX_LITERAL ? PCRE2_LITERAL : PCRE2_NEVER_BACKSLASH_C | PCRE2_DOLLAR_ENDONLY;
    int error = 0;
    size_t place = 0;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)(pattern.length ? pattern.text : ""),
                                     pattern.length, options, &error, &place, NULL);
    *regex = (text_regex *)code;
    if (!code) {
        PCRE2_UCHAR message[128];
        pcre2_get_error_message(error, message, sizeof message);
        return ge_call_fail(call, "at byte %zu of the regular expression '%.*s': %s", place,
                            (int)ge_min((int64_t)pattern.length, 80), pattern.text, message);
    }
    /* Where there is no JIT, the interpreter gives the same matches. */
    pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);
    return GE_OK;
}

void text_regex_free(text_regex *regex) {
    pcre2_code_free((pcre2_code *)regex);
}

/* PCRE2's small objects for one match, on the stack. */
typedef struct match_memory {
    alignas(16) char bytes[512];
    size_t used;
} match_memory;

static void *take(size_t size, void *context) {
    match_memory *memory = context;
    if (size > sizeof memory->bytes - memory->used) {
        return malloc(size);
    }
    void *block = memory->bytes + memory->used;
    memory->used += (size + 15) & ~(size_t)15;
    return block;
}

static void give_back(void *block, void *context) {
    const match_memory *memory = context;
    if ((uintptr_t)block - (uintptr_t)memory->bytes >= sizeof memory->bytes) {
        free(block);
    }
}

static text_match find(const text_regex *regex, ge_string text, size_t from, bool is_longest,
                       size_t span[2]) {
    match_memory memory;
    memory.used = 0;
    pcre2_match_data *data =
        pcre2_match_data_create(1, pcre2_general_context_create(take, give_back, &memory));
    const pcre2_code *code = (const pcre2_code *)regex;
    PCRE2_SPTR subject = (PCRE2_SPTR)(text.length ? text.text : "");
    int states[1024];
    int result =
        is_longest ? pcre2_dfa_match(code, subject, text.length, from, PCRE2_NO_UTF_CHECK, data,
                                     NULL, states, GE_COUNT_OF(states))
                   : pcre2_match(code, subject, text.length, from, PCRE2_NO_UTF_CHECK, data, NULL);
    if (result == PCRE2_ERROR_JIT_STACKLIMIT) {
        /* The interpreter keeps its backtracking on the heap. */
        result = pcre2_match(code, subject, text.length, from, PCRE2_NO_UTF_CHECK | PCRE2_NO_JIT,
                             data, NULL);
    }
    if (result >= 0) {
        memcpy(span, pcre2_get_ovector_pointer(data), 2 * sizeof *span);
    }
    pcre2_match_data_free(data);
    if (result >= 0) {
        return TEXT_MATCH_FOUND;
    }
    return result == PCRE2_ERROR_NOMATCH ? TEXT_MATCH_NONE : TEXT_MATCH_GAVE_UP;
}

text_match text_regex_find(const text_regex *regex, ge_string text, size_t from, size_t span[2]) {
    return find(regex, text, from, false, span);
}

text_match text_regex_find_longest(const text_regex *regex, ge_string text, size_t from,
                                   size_t span[2]) {
    return find(regex, text, from, true, span);
}

typedef uint8_t lanes __attribute__((vector_size(16)));

static inline lanes lanes_at(const char *bytes) {
    lanes loaded;
    memcpy(&loaded, bytes, sizeof loaded);
    return loaded;
}

/* Marks each of 16 bytes that cannot follow the three before it. */
static inline lanes find_faults(const char *bytes) {
    lanes byte = lanes_at(bytes), last = lanes_at(bytes - 1);
    lanes must_continue =
        (lanes)((last >= 0xc0) | (lanes_at(bytes - 2) >= 0xe0) | (lanes_at(bytes - 3) >= 0xf0));
    lanes is_overlong = (lanes)(((byte & 0xfe) == 0xc0) | ((last == 0xe0) & (byte < 0xa0)) |
                                ((last == 0xf0) & (byte < 0x90)));
    lanes is_no_character = (lanes)((byte > 0xf4) | ((last == 0xed) & (byte >= 0xa0)) |
                                    ((last == 0xf4) & (byte >= 0x90)));
    return (must_continue ^ (lanes)((byte & 0xc0) == 0x80)) | is_overlong | is_no_character;
}

static inline bool has_any(lanes flags) {
    uint64_t halves[2];
    memcpy(halves, &flags, sizeof halves);
    return halves[0] | halves[1];
}

bool text_is_utf8(ge_string text) {
    const size_t step = sizeof(lanes);
    lanes faults = {0};
    for (size_t at = 0; text.length && at <= text.length; at += step) {
        /* Both ends are checked in a copy, among zeros. */
        char copy[3 + sizeof(lanes)];
        const char *bytes = text.text + at;
        size_t before = at ? 3 : 0, left = text.length - at;
        if (at == 0 || left < step) {
            memset(copy, 0, sizeof copy);
            memcpy(copy + 3 - before, bytes - before, before + (left < step ? left : step));
            bytes = copy + 3;
        }
        if (has_any((lanes_at(bytes - 3) | lanes_at(bytes)) & 0x80)) {
            faults |= find_faults(bytes);
        }
    }
    return !has_any(faults);
}
