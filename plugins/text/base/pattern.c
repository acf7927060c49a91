/* Patterns, and the translation of their regular expressions into PCRE2's syntax. */
#include "base/pattern.h"

#define SPACE "\\t-\\r\\x85\\p{Z}"
#define WORD                                                                                       \
    "\\p{L}\\p{Nl}\\x{24b6}-\\x{24e9}\\x{1f130}-\\x{1f149}\\x{1f150}-\\x{1f169}"                   \
    "\\x{1f170}-\\x{1f189}\\p{M}\\p{Nd}\\p{Pc}"
#define JOINERS "\\x{200c}\\x{200d}"
/* Outside a class, Oniguruma's \w also has the superscripts and fractions of Latin-1. */
#define LATIN_NUMBERS "\\xb2\\xb3\\xb9\\xbc-\\xbe"

typedef struct translation {
    text_reader *reader;
    bool is_oniguruma;
    int depth; /* of classes, which PCRE2 does not nest */
    text_buffer text;
} translation;

static void put(translation *self, const char *text) {
    text_append(&self->reader->work, &self->text, (ge_string){text, strlen(text)});
}

/* Writes `form` with the members of \w in place of each 'w'. */
static void put_word_form(translation *self, const char *form) {
    const char *word = !self->is_oniguruma ? WORD JOINERS : self->depth ? WORD : WORD LATIN_NUMBERS;
    for (; *form; form++) {
        put(self, *form == 'w' ? word : (char[]){*form, '\0'});
    }
}

/* PCRE2 would take a script's bare name for its Script_Extensions. */
static bool names_script(const char *text) {
    static const char *const scripts[] = {"{Arabic}", "{Cyrillic}", "{Devanagari}", "{Greek}",
                                          "{Han}",    "{Hangul}",   "{Hiragana}",   "{Katakana}",
                                          "{Latin}",  "{Thai}"};
    bool is_script = false;
    for (size_t i = 0; i < GE_COUNT_OF(scripts); i++) {
        is_script |= strncmp(text, scripts[i], strlen(scripts[i])) == 0;
    }
    return is_script;
}

/* Translates the escape whose letter is at `text`, and returns how many bytes that takes. */
static size_t put_escape(translation *self, const char *text) {
    char letter = text[0];
    if (letter == 's') {
        put(self, self->depth ? SPACE : "[" SPACE "]");
    } else if (letter == 'S') {
        put(self, self->depth ? "\\P{White_Space}" : "[^" SPACE "]");
    } else if (letter == 'h' || letter == 'v') {
        put(self, letter == 'v' ? "\\x0b" : self->depth ? "0-9A-Fa-f" : "[0-9A-Fa-f]");
    } else if (letter == 'W' && self->depth) {
        text_note_lack(self->reader, "regular expression", "[\\W]");
    } else if (letter == 'w' || letter == 'W') {
        put_word_form(self, letter == 'W' ? "[^w]" : self->depth ? "w" : "[w]");
    } else if ((letter == 'b' || letter == 'B') && !self->depth) {
        put_word_form(self,
                      letter == 'b' ? "(?(?<=[w])(?![w])|(?=[w]))" : "(?(?<=[w])(?=[w])|(?![w]))");
    } else if (letter == 'u' && strspn(text + 1, "0123456789abcdefABCDEF") >= 4) {
        put(self, (char[]){'\\', 'x', '{', text[1], text[2], text[3], text[4], '}', '\0'});
        return 5;
    } else if ((letter == 'p' || letter == 'P') && names_script(text + 1)) {
        put(self, letter == 'p' ? "\\p{sc:" : "\\P{sc:");
        return 2;
    } else {
        put(self, (char[]){'\\', letter == 'u' ? 'x' : letter, '\0'});
        return letter != '\0';
    }
    return 1;
}

/* Translates what starts at `text`, which a NUL follows at some point, and returns its length. */
static size_t put_next(translation *self, const char *text) {
    if (text[0] == '\\') {
        return 1 + put_escape(self, text + 1);
    }
    const char *posix_end = self->depth && strncmp(text, "[:", 2) == 0 ? strstr(text, ":]") : NULL;
    size_t length = posix_end ? (size_t)(posix_end + 2 - text) : 1;
    if (self->depth && (strncmp(text, "&&", 2) == 0 || strncmp(text, "[^", 2) == 0)) {
        text_note_lack(self->reader, "operator on classes", text[0] == '&' ? "&&" : "[^");
    }
    if (text[0] == '[' && !posix_end && self->depth++ > 0) {
        return 1;
    }
    if (text[0] == ']' && self->depth > 0 && --self->depth > 0) {
        return 1;
    }
    text_append(&self->reader->work, &self->text, (ge_string){text, length});
    put(self, !self->depth && strncmp(text, "{,", 2) == 0 ? "0" : "");
    return length;
}

text_pattern text_compile_pattern(text_reader *reader, ge_string source, bool is_oniguruma) {
    text_pattern pattern = {text_keep(&reader->work, source), NULL};
    translation self = {.reader = reader, .is_oniguruma = is_oniguruma};
    for (size_t at = 0; at < pattern.source.length;) {
        at += put_next(&self, pattern.source.text + at);
    }
    text_regexes *regexes = reader->regexes;
    if (regexes->count == GE_COUNT_OF(regexes->items)) {
        text_refuse(reader, "it has more than %d regular expressions", regexes->count);
    }
    if (text_reader_is_ok(reader)) {
        unsigned flags = TEXT_REGEX_UNICODE | (is_oniguruma ? TEXT_REGEX_LINES : 0);
        reader->work.status = text_regex_compile(reader->work.call, text_of(&self.text), flags,
                                                 &regexes->items[regexes->count]);
        pattern.regex = regexes->items[regexes->count++];
    }
    return pattern;
}

text_pattern text_read_pattern(text_reader *reader, const json_t *part) {
    static const char *const syntaxes[] = {"oniguruma", "fancy_regex", NULL};
    const json_t *pattern = text_field(part, "pattern"), *regex = text_field(pattern, "Regex");
    if (!regex) {
        return (text_pattern){text_read_string(reader, pattern, "String", NULL), NULL};
    }
    ge_string source = json_is_string(regex) ? text_json_string(regex)
                                             : text_read_string(reader, regex, "pattern", NULL);
    return text_compile_pattern(reader, source,
                                !text_read_choice(reader, regex, "syntax", syntaxes));
}

static bool find(text_work *work, const text_pattern *pattern, ge_string text, size_t from,
                 size_t span[2]) {
    if (pattern->regex) {
        text_match match = text_regex_find(pattern->regex, text, from, span);
        /* \K can move the start of a match anywhere. */
        if (match == TEXT_MATCH_GAVE_UP || (match && (span[0] < from || span[1] < span[0]))) {
            text_fail(work, "the tokenizer's regular expression backtracks too far on this text");
        }
        return match == TEXT_MATCH_FOUND && !text_should_stop(work, 32);
    }
    ge_string plain = pattern->source;
    const char *found = plain.length
                            ? memmem(text.text + from, text.length - from, plain.text, plain.length)
                            : NULL;
    if (found) {
        span[0] = (size_t)(found - text.text);
        span[1] = span[0] + plain.length;
    }
    return found;
}

bool text_search_next(text_work *work, const text_pattern *pattern, ge_string text,
                      text_search *search) {
    size_t from = search->span[1];
    bool is_found = find(work, pattern, text, from, search->span);
    if (is_found && search->has_matched && search->span[1] == from) {
        if (from == text.length) {
            return false;
        }
        text_next(text, &from);
        is_found = find(work, pattern, text, from, search->span);
    }
    search->has_matched = true;
    return is_found;
}

void text_replace(text_work *work, const text_pattern *pattern, ge_string content, ge_string text,
                  text_buffer *to) {
    size_t done = 0;
    for (text_search search = {0}; text_search_next(work, pattern, text, &search);) {
        text_append(work, to, text_slice(text, done, search.span[0]));
        text_append(work, to, content);
        done = search.span[1];
    }
    text_append(work, to, text_slice(text, done, text.length));
}
