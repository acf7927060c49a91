/* The `pattern` of a Split or a Replace: plain text, or a regular expression. */
#ifndef TEXT_PATTERN_H
#define TEXT_PATTERN_H

#include "base/reader.h"

typedef struct text_pattern {
    ge_string source;
    const text_regex *regex; /* NULL for plain text, which matches nowhere if it is empty */
} text_pattern;

/* The last match in a text. It starts zeroed. */
typedef struct text_search {
    size_t span[2];
    bool has_matched;
} text_search;

text_pattern text_read_pattern(text_reader *reader, const json_t *part);
/* `source` is in the syntax of Oniguruma, or in that of Rust. */
text_pattern text_compile_pattern(text_reader *reader, ge_string source, bool is_oniguruma);

/* Moves on to the next match. One that is empty never touches the one before it. */
bool text_search_next(text_work *work, const text_pattern *pattern, ge_string text,
                      text_search *search);
/* Appends `text` with `content` in place of each match. */
void text_replace(text_work *work, const text_pattern *pattern, ge_string content, ge_string text,
                  text_buffer *to);

#endif
