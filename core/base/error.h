/* Error messages: made where the fault is found, and given context on the way up. */
#ifndef GE_CORE_BASE_ERROR_H
#define GE_CORE_BASE_ERROR_H

#include <gengine/kit/suggest.h>

/* A place in a file. `file` may be NULL, and `line` is 0 in a binary file. */
typedef struct ge_location {
    const char *file;
    int32_t line, column;
    const char *origin; /* the file's op that an importer made a node for, or NULL */
} ge_location;

/* Every function accepts a NULL `error`. Control characters in a message become '?'. */
void ge_error_format(ge_error *error, ge_status status, const ge_location *location,
                     const char *format, va_list arguments);
GE_PRINTF(4, 5)
void ge_error_write(ge_error *error, ge_status status, const ge_location *location,
                    const char *format, ...);
GE_PRINTF(2, 3) void ge_error_prepend(ge_error *error, const char *format, ...);
GE_PRINTF(2, 3) void ge_error_append(ge_error *error, const char *format, ...);
/* ge_suggestion_consider, compiled once for the whole library. */
void ge_suggest(ge_suggestion *suggestion, const char *candidate);
/* Appends "; did you mean 'X'?" if there is an X, and says so if only the letter case differs. */
void ge_error_suggest(ge_error *error, const ge_suggestion *suggestion);
/* Puts "file:line:column: " before the message. */
void ge_error_locate(ge_error *error, const ge_location *location);

/* These evaluate to `status`, visibly to the compiler and the static analyser. */
#define GE_FAIL(error, status, ...) (ge_error_write(error, status, NULL, __VA_ARGS__), (status))
#define GE_FAIL_AT(error, status, location, ...)                                                   \
    (ge_error_write(error, status, location, __VA_ARGS__), (status))

#endif
