/* Messages, colour and progress. The last two appear only on a terminal. */
#ifndef CLI_TERMINAL_H
#define CLI_TERMINAL_H

#include <gengine/gengine.h>

#include <stdarg.h>
#include <stdio.h>

typedef enum colour { PLAIN = 0, BOLD = 1, FAINT = 2, RED = 31, GREEN = 32, YELLOW = 33 } colour;

void set_colour(FILE *stream, colour wanted);
void print_coloured(FILE *stream, colour wanted, const char *text);
void print_heading(const char *title);
/* A ge_writer to standard output, whose failures main reports. */
bool write_report(void *unused, const char *text, size_t length);

/* These write one line to standard error, from any thread. */
__attribute__((format(printf, 1, 2))) void complain(const char *format, ...);
void complain_with(const char *format, va_list arguments);
__attribute__((format(printf, 2, 3))) void remark(const char *kind, const char *format, ...);

/* Describes a failure of the command's own as the library would, and returns false. */
__attribute__((format(printf, 2, 3))) bool fail(ge_error *error, const char *format, ...);
/* Reports the failure unless the work `succeeded`, and returns the exit status. */
int conclude(bool succeeded, const ge_error *error);

int64_t now_ns(void);

/* Such as "1.25 ms": duration_text(ns).text lasts for the enclosing expression. */
typedef struct short_text {
    char text[48];
} short_text;
short_text duration_text(double nanoseconds);

/* A line on standard error with the count, the rate and the time left. */
typedef struct progress {
    const char *unit;
    size_t total; /* 0 if it is not known */
    int64_t start_ns, shown_ns;
} progress;

void progress_show(progress *meter, size_t done);
/* Call it before writing to standard output. Messages call it themselves. */
void progress_erase(void);

#endif
