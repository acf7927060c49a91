/* Errors, warnings and notes on standard error. */
#include "support.h"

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
