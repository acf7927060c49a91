/* The regular expressions that cut words for GPT-2, Llama 3 and Qwen, as code. That is faster than
 * PCRE2, and does not hang on its version of Unicode. */
#include "base/characters.h"
#include "stages/splitter.h"

/* A character is of one of these kinds, or of none, which makes it a symbol. */
enum { KINDS = TEXT_SPACE | TEXT_LETTER | TEXT_NUMBER, SYMBOL = 0 };

/* The kind of the character at `*at`, which it moves past. The end of the text is a space. */
static inline unsigned next_kind(ge_string text, size_t *at) {
    return *at < text.length ? text_classes(text_next(text, at)) & KINDS : TEXT_SPACE;
}

static inline size_t skip_kind(ge_string text, size_t at, unsigned kind) {
    for (size_t next = at; at < text.length && next_kind(text, &next) == kind;) {
        at = next;
    }
    return at;
}

/* 's|'t|'re|'ve|'m|'ll|'d. Returns the end of the match, or 0. */
static size_t contraction(ge_string text, size_t at, bool ignores_case) {
    if (text.text[at++] != '\'' || at == text.length) {
        return 0;
    }
    uint32_t fold = ignores_case ? 0x20 : 0, first = text_next(text, &at);
    first = ignores_case && first == 0x17f ? 's' : first | fold; /* the long s */
    if (first == 's' || first == 't' || first == 'm' || first == 'd') {
        return at;
    }
    uint32_t second = at < text.length ? text_next(text, &at) | fold : 0;
    bool matches = first == 'l' ? second == 'l' : (first == 'r' || first == 'v') && second == 'e';
    return matches ? at : 0;
}

/* \s+(?!\S)|\s+ on the run from `start` to `end`: its last space goes to the word after it. */
static size_t end_of_spaces(ge_string text, size_t start, size_t end) {
    size_t last = end;
    text_previous(text, &last);
    return end < text.length && last > start ? last : end;
}

size_t text_gpt2_word(ge_string text, size_t at) {
    size_t end = contraction(text, at, false);
    if (end) {
        return end;
    }
    end = at + (text.text[at] == ' ');
    unsigned kind = next_kind(text, &end);
    end = skip_kind(text, end, kind);
    return kind == TEXT_SPACE ? end_of_spaces(text, at, end) : end;
}

static bool is_line_break(char byte) {
    return byte == '\r' || byte == '\n';
}

static size_t gpt4_word(ge_string text, size_t at, int most_digits) {
    size_t end = contraction(text, at, true);
    if (end) {
        return end;
    }
    end = at;
    unsigned kind = next_kind(text, &end);
    size_t next = end;
    if (kind == TEXT_NUMBER) {
        while (--most_digits > 0 && next_kind(text, &next) == TEXT_NUMBER) {
            end = next;
        }
        return end;
    }
    unsigned second = next_kind(text, &next);
    if (kind == TEXT_LETTER || (second == TEXT_LETTER && !is_line_break(text.text[at]))) {
        return skip_kind(text, end, TEXT_LETTER);
    }
    if (kind == SYMBOL || (second == SYMBOL && text.text[at] == ' ')) {
        end = skip_kind(text, end, SYMBOL);
        while (end < text.length && is_line_break(text.text[end])) {
            end++;
        }
        return end;
    }
    end = skip_kind(text, end, TEXT_SPACE);
    for (size_t last = end; last > at; last--) {
        if (is_line_break(text.text[last - 1])) {
            return last;
        }
    }
    return end_of_spaces(text, at, end);
}

static size_t llama_word(ge_string text, size_t at) {
    return gpt4_word(text, at, 3);
}

static size_t qwen_word(ge_string text, size_t at) {
    return gpt4_word(text, at, 1);
}

#define CONTRACTIONS "'s|'t|'re|'ve|'m|'ll|'d"
#define SPACES "\\s+(?!\\S)|\\s+"
#define GPT4(digits)                                                                               \
    "(?i:" CONTRACTIONS ")|[^\\r\\n\\p{L}\\p{N}]?\\p{L}+|" digits                                  \
    "| ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*|\\s*[\\r\\n]+|" SPACES

text_grammar text_find_grammar(ge_string source) {
    static const struct {
        const char *source;
        text_grammar grammar;
    } known[] = {
        {CONTRACTIONS "| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|" SPACES, text_gpt2_word},
        {GPT4("\\p{N}{1,3}"), llama_word},
        {GPT4("\\p{N}"), qwen_word}};
    for (size_t i = 0; i < GE_COUNT_OF(known); i++) {
        if (text_equals(source, (ge_string){known[i].source, strlen(known[i].source)})) {
            return known[i].grammar;
        }
    }
    return NULL;
}
