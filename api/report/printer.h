/* Writes a report to the caller's ge_writer, so that names from a model stay text. */
#ifndef GE_API_REPORT_PRINTER_H
#define GE_API_REPORT_PRINTER_H

#include "base/error.h"

/* Start it with the first three fields set. */
typedef struct ge_printer {
    ge_report report; /* decides how strings are escaped */
    ge_writer writer;
    void *user;
    bool failed;
    int32_t column;
    size_t used;
    char buffer[2048];
} ge_printer;

/* Knows %s, %d, %lld, %.0f and %%, none of which depends on the locale. A %s is escaped for a
 * terminal, or for the inside of a JSON string or of an HTML label of Graphviz. */
GE_PRINTF(2, 3) void ge_print(ge_printer *out, const char *format, ...);
/* Spaces up to `column`, and at least two. */
void ge_print_gap(ge_printer *out, int32_t column);
/* The comma before item `index` of a list. */
void ge_print_comma(ge_printer *out, int64_t index);
/* One word of a list that wraps at 80 columns and goes on at `indent`. */
void ge_print_wrapped(ge_printer *out, int32_t index, int32_t indent, const char *word);
/* A quoted string, or null. */
void ge_print_json(ge_printer *out, const char *text);
/* Three digits and a prefix, such as "11.7 M", to which the caller may add a unit. */
void ge_print_amount(ge_printer *out, double amount, const char *unit);
/* Writes what is left, and fails if the writer ever did. */
ge_status ge_printer_finish(ge_printer *out, ge_error *error);

#endif
