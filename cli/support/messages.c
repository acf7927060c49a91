/* Errors, warnings and notes on standard error. */
#include "support.h"

#include <signal.h>

void print_note(const char *kind, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *message = vformat_text(format, arguments);
    va_end(arguments);
    if (!kind) {
        fflush(stdout);
    }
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

bool fail(ge_error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *message = vformat_text(format, arguments); /* an argument may be the old message */
    va_end(arguments);
    error->status = GE_FAILED;
    snprintf(error->message, sizeof error->message, "%s", message);
    free(message);
    return false;
}

int exit_status(bool succeeded, const ge_error *error) {
    /* A reader such as head leaves on purpose. */
    if (!succeeded && interrupt_signal() != SIGPIPE) {
        print_error("%s", error->message);
    }
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}

ge_text hint_text(const ge_suggestion *nearest) {
    ge_text hint = {""};
    if (nearest->best) {
        snprintf(hint.text, sizeof hint.text, "; did you mean '%s'?", nearest->best);
    }
    return hint;
}
