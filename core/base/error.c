/* Builds error messages. */
#include "error.h"

#include <stdio.h>
#include <string.h>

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

void ge_suggest(ge_suggestion *suggestion, const char *candidate) {
    ge_suggestion_consider(suggestion, candidate);
}

void ge_error_suggest(ge_error *error, const ge_suggestion *suggestion) {
    if (suggestion->best) {
        ge_error_append(error, "; %sdid you mean '%s'?",
                        suggestion->distance == 0 ? "letter case matters: " : "", suggestion->best);
    }
}
