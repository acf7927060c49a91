/* Regular expressions on UTF-8 text, by PCRE2. Several threads may use one at the same time. */
#ifndef TEXT_REGEX_H
#define TEXT_REGEX_H

#include <gengine/kit/base.h>

typedef struct text_regex text_regex;

enum {
    TEXT_REGEX_WHOLE = 1 << 0,   /* a match covers all of the text */
    TEXT_REGEX_UNICODE = 1 << 1, /* \d, \s, \w and \b know more than ASCII */
    TEXT_REGEX_LINES = 1 << 2,   /* ^ and $ match at each line; otherwise only at the very ends */
    TEXT_REGEX_LITERAL = 1 << 3  /* the pattern is plain text; takes no other flag */
};

typedef enum text_match {
    TEXT_MATCH_GAVE_UP = -1, /* it backtracks too much on this text, or memory ran out */
    TEXT_MATCH_NONE = 0,
    TEXT_MATCH_FOUND = 1
} text_match;

/* In a kernel's create. A bad pattern fails the call. The caller frees `*regex`. */
ge_status text_regex_compile(const ge_call *call, ge_string pattern, unsigned flags,
                             text_regex **regex);
/* Takes NULL too. */
void text_regex_free(text_regex *regex);

/* Finds the first match that starts at byte `from` or later, and sets its start and end. `text`
 * must be valid UTF-8, and `from` at a character. Only a deep match allocates. */
text_match text_regex_find(const text_regex *regex, ge_string text, size_t from, size_t span[2]);
/* The same, but of the matches that start there it takes the longest, as POSIX does. */
text_match text_regex_find_longest(const text_regex *regex, ge_string text, size_t from,
                                   size_t span[2]);

bool text_is_utf8(ge_string text);

#endif
