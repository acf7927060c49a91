/* What every part of the command uses: memory, output, messages, progress and signals. */
#ifndef CLI_SUPPORT_SUPPORT_H
#define CLI_SUPPORT_SUPPORT_H

#include <gengine/kit/shape.h>
#include <gengine/kit/suggest.h>
#include <stdatomic.h>
#include <stdlib.h>

/* -- memory.c: these exit when memory runs out. Free their results. -- */

/* Returns `pointer` unless it is NULL. */
__attribute__((returns_nonnull)) void *check_allocation(void *pointer);
__attribute__((returns_nonnull)) void *allocate_zeroed(size_t count, size_t item_size);
__attribute__((returns_nonnull)) void *reallocate(void *items, size_t count, size_t item_size);
/* Makes room for item `count` of an array that has only ever grown by this function. */
__attribute__((returns_nonnull)) void *grow(void *items, size_t count, size_t item_size);
__attribute__((format(printf, 1, 2), returns_nonnull)) char *format_text(const char *format, ...);
__attribute__((returns_nonnull)) char *vformat_text(const char *format, va_list arguments);

/* -- terminal.c: colour appears only on a terminal. -- */

/* Control characters and bytes that are not UTF-8 become \xNN. Returns the columns used. */
int print_text(FILE *stream, const char *text);
/* The same to standard output, followed by spaces up to `width` and at least one. */
void print_column(const char *text, int width);
/* As a JSON string, which is safe on a terminal too. Invalid bytes become U+FFFD. */
void print_quoted(FILE *stream, ge_string string);
/* Prints `before`, and then the same for `text`, or null for NULL. */
void print_json_string(FILE *stream, const char *before, const char *text);

typedef enum colour { PLAIN = 0, BOLD = 1, RED = 31, GREEN = 32, YELLOW = 33 } colour;

void set_colour(FILE *stream, colour wanted);
void print_coloured(FILE *stream, colour wanted, const char *text);
void print_heading(const char *title);
/* A ge_writer to standard output, whose failures main reports. */
bool write_report(void *unused, const char *text, size_t length);

/* -- messages.c -- */

/* Writes "kind: message" as a line to standard error, from any thread. An error has no kind. */
GE_PRINTF(2, 3) void print_note(const char *kind, const char *format, ...);
#define print_error(...) print_note(NULL, __VA_ARGS__)

/* Describes a failure of the command's own as the library would, and returns false. */
GE_PRINTF(2, 3) bool fail(ge_error *error, const char *format, ...);
/* Reports the failure unless the work `succeeded`, and returns the exit status. */
int exit_status(bool succeeded, const ge_error *error);

/* "; did you mean 'X'?", or "" if nothing is close. */
ge_text hint_text(const ge_suggestion *nearest);

/* -- text_file.c -- */

#define UTF8_MARK "\xEF\xBB\xBF"

/* Reads a file, or standard input for "-", as UTF-8 or by its byte order mark as UTF-16. Gives text
 * to free, without that mark, or NULL. It has `*size` bytes, which may hold NUL, and then a NUL. */
char *read_text_file(const char *path, size_t most_bytes, size_t *size, ge_error *error);

/* -- progress.c -- */

int64_t now_ns(void);

/* Such as "1.25 ms". */
ge_text duration_text(double nanoseconds);

/* A line on standard error with the count, the rate and the time left. */
typedef struct progress {
    const char *unit; /* NULL shows nothing */
    size_t total;     /* 0 if it is not known */
    int64_t start_ns, shown_ns;
} progress;

void progress_show(progress *meter, size_t done);
/* Call it before writing to standard output. Messages call it themselves. */
void progress_erase(void);

/* -- interrupt.c: SIGINT, SIGTERM and SIGHUP cancel the work, and end the process after its
 * clean-up. Only the main thread calls these, but for the last two. -- */

typedef struct interrupt_hook {
    void (*cancel)(void *target); /* is called in a signal handler */
    void *target;
    struct interrupt_hook *_Atomic next;
} interrupt_hook;

/* Whether a signal waits for the clean-up. At first it ends the process at once. Returns the
 * setting that it replaces. */
bool interrupt_defer(bool defers);
/* Defers signals, and has them cancel `target`. Fails if one has come already. */
bool interrupt_watch(interrupt_hook *hook, void (*cancel)(void *), void *target, ge_error *error);
/* The hook need not be watching. */
void interrupt_unwatch(interrupt_hook *hook);
/* Dies of the signal if one came, so that a shell knows to stop its script or loop too. */
void interrupt_finish(void);
/* Acts as if this signal had come. A stream that loses its reader passes SIGPIPE. */
void interrupt_stop(int number);
/* The signal that came, or 0. */
int interrupt_signal(void);

#endif
