/* What the command says to people. */
#include "terminal.h"

#include "memory.h"
#include "text.h"

#include <stdatomic.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define PROGRESS_INTERVAL_NS 100000000

static atomic_bool progress_is_shown;

static bool is_fancy(FILE *stream) {
    const char *refusal = getenv("NO_COLOR");
    const char *kind = getenv("TERM");
    return !(refusal && *refusal) && !(kind && strcmp(kind, "dumb") == 0) && isatty(fileno(stream));
}

void set_colour(FILE *stream, colour wanted) {
    if (is_fancy(stream)) {
        fprintf(stream, "\033[%dm", wanted);
    }
}

void print_coloured(FILE *stream, colour wanted, const char *text) {
    set_colour(stream, wanted);
    print_text(stream, text);
    set_colour(stream, PLAIN);
}

void print_heading(const char *title) {
    putchar('\n');
    print_coloured(stdout, BOLD, title);
    puts(":");
}

bool write_report(void *unused, const char *text, size_t length) {
    (void)unused;
    fwrite(text, 1, length, stdout);
    return true;
}

static void say(const char *kind, const char *format, va_list arguments) {
    char *message = format_text_with(format, arguments);
    flockfile(stderr);
    progress_erase();
    if (kind) {
        print_coloured(stderr, YELLOW, kind);
        fputs(": ", stderr);
    }
    print_coloured(stderr, kind ? PLAIN : RED, message);
    fputc('\n', stderr);
    funlockfile(stderr);
    free(message);
}

void complain_with(const char *format, va_list arguments) {
    fflush(stdout);
    say(NULL, format, arguments);
}

void complain(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    complain_with(format, arguments);
    va_end(arguments);
}

void remark(const char *kind, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    say(kind, format, arguments);
    va_end(arguments);
}

bool fail(ge_error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *message = format_text_with(format, arguments); /* an argument may be the old message */
    va_end(arguments);
    error->status = GE_FAILED;
    snprintf(error->message, sizeof error->message, "%s", message);
    free(message);
    return false;
}

int conclude(bool succeeded, const ge_error *error) {
    if (!succeeded) {
        complain("%s", error->message);
    }
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}

int64_t now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

short_text duration_text(double nanoseconds) {
    static const char *const units[] = {"ns", "us", "ms", "s"};
    int unit = 0;
    double amount = nanoseconds;
    for (; unit < 3 && amount >= 999.5; unit++) {
        amount /= 1000;
    }
    int decimals = unit == 0 || amount >= 100 ? 0 : amount >= 10 ? 1 : 2;
    short_text result;
    snprintf(result.text, sizeof result.text, "%.*f %s", decimals, amount, units[unit]);
    return result;
}

void progress_show(progress *meter, size_t done) {
    int64_t now = now_ns();
    if (!meter->start_ns) {
        meter->start_ns = meter->shown_ns = now;
    }
    bool was_erased = meter->shown_ns != meter->start_ns && !progress_is_shown;
    if ((now - meter->shown_ns < PROGRESS_INTERVAL_NS && !was_erased) || !done ||
        !isatty(STDERR_FILENO)) {
        return;
    }
    meter->shown_ns = now;
    double rate = (double)done * 1e9 / (double)(now - meter->start_ns);
    flockfile(stderr);
    progress_erase();
    if (meter->total >= done) {
        long left = (long)((double)(meter->total - done) / rate + 0.5);
        fprintf(stderr, "%zu of %zu %s, %.1f a second, %ld:%02ld left", done, meter->total,
                meter->unit, rate, left / 60, left % 60);
    } else {
        fprintf(stderr, "%zu %s, %.1f a second", done, meter->unit, rate);
    }
    fflush(stderr);
    progress_is_shown = true;
    funlockfile(stderr);
}

/* Spaces rather than an escape sequence, so that it works on every terminal. */
void progress_erase(void) {
    if (atomic_exchange(&progress_is_shown, false)) {
        fprintf(stderr, "\r%64s\r", "");
        fflush(stderr);
    }
}
