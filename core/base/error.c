/* Builds error and log messages. */
#include "error.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

/* Names come from files, and must not steer the terminal that shows them. */
static void sanitize(char *text) {
    for (unsigned char *at = (unsigned char *)text; *at; at++) {
        if (*at < 0x20 || *at == 0x7f) {
            *at = '?';
        } else if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0) {
            at[0] = at[1] = '?';
        }
    }
}

static void append(ge_error *error, const char *format, va_list arguments) {
    size_t length = strlen(error->message);
    vsnprintf(error->message + length, sizeof error->message - length, format, arguments);
    sanitize(error->message + length);
}

void ge_error_format(ge_error *error, ge_status status, const ge_location *location,
                     const char *format, va_list arguments) {
    if (error) {
        error->status = status;
        error->message[0] = '\0';
        append(error, format, arguments);
        ge_error_locate(error, location);
    }
}

void ge_error_write(ge_error *error, ge_status status, const ge_location *location,
                    const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    ge_error_format(error, status, location, format, arguments);
    va_end(arguments);
}

void ge_error_append(ge_error *error, const char *format, ...) {
    if (error) {
        va_list arguments;
        va_start(arguments, format);
        append(error, format, arguments);
        va_end(arguments);
    }
}

void ge_error_prepend(ge_error *error, const char *format, ...) {
    if (error) {
        ge_error rest = *error;
        va_list arguments;
        va_start(arguments, format);
        error->message[0] = '\0';
        append(error, format, arguments);
        va_end(arguments);
        ge_error_append(error, "%s", rest.message);
    }
}

void ge_error_locate(ge_error *error, const ge_location *location) {
    if (location && location->line > 0) {
        ge_error_prepend(error, "%s%s%d:%d: ", location->file ? location->file : "",
                         location->file ? ":" : "", location->line, location->column);
    } else if (location && location->file) {
        ge_error_prepend(error, "%s: ", location->file);
    }
}

enum { LONGEST_WORD = 64 };

static int lower(char letter) {
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

static size_t least(size_t a, size_t b) {
    return a < b ? a : b;
}

/* Edits between two words, whatever their letter case. Swapping neighbours is one edit. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length) {
    size_t rows[3][LONGEST_WORD + 1] = {{0}};
    for (size_t i = 0; i <= a_length; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3];
        for (size_t j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                row[j] = i + j;
                continue;
            }
            row[j] = least(least(above[j], row[j - 1]) + 1,
                           above[j - 1] + (lower(a[i - 1]) != lower(b[j - 1])));
            if (i > 1 && j > 1 && lower(a[i - 1]) == lower(b[j - 2]) &&
                lower(a[i - 2]) == lower(b[j - 1])) {
                row[j] = least(row[j], rows[(i + 1) % 3][j - 2] + 1);
            }
        }
    }
    return rows[a_length % 3][b_length];
}

void ge_suggestion_consider(ge_suggestion *suggestion, const char *candidate) {
    size_t word_length = strlen(suggestion->word);
    size_t length = candidate ? strlen(candidate) : 0;
    if (length == 0 || length > LONGEST_WORD || word_length > LONGEST_WORD) {
        return;
    }
    size_t distance = edit_distance(suggestion->word, word_length, candidate, length);
    size_t shorter = least(length, word_length);
    bool is_prefix = shorter >= 3 && strncasecmp(candidate, suggestion->word, shorter) == 0;
    if ((!is_prefix && distance > (word_length + 2) / 3) || distance >= length) {
        return;
    }
    /* Ties go by the alphabet, so that the order of candidates does not matter. */
    if (!suggestion->best || distance < suggestion->distance ||
        (distance == suggestion->distance && strcmp(candidate, suggestion->best) < 0)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}

void ge_error_suggest(ge_error *error, const ge_suggestion *suggestion) {
    if (suggestion->best) {
        ge_error_append(error, "; %sdid you mean '%s'?",
                        suggestion->distance == 0 ? "letter case matters: " : "", suggestion->best);
    }
}

void ge_log(const ge_logger *logger, ge_log_level level, const char *format, ...) {
    if (logger->write) {
        ge_error line;
        va_list arguments;
        va_start(arguments, format);
        ge_error_format(&line, GE_OK, NULL, format, arguments);
        va_end(arguments);
        logger->write(logger->user, level, line.message);
    }
}
