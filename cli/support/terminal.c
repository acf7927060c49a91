/* Writes to a terminal: text from models and files, escaped so that it stays text, and colour. */
#include "support.h"

#include <gengine/kit/utf8.h>
#include <unistd.h>

int print_text(FILE *stream, const char *text) {
    int columns = 0;
    for (char piece[8]; *text;) {
        size_t length = ge_utf8_escape(&text, GE_ESCAPE_TERMINAL, piece);
        fwrite(piece, 1, length, stream);
        columns += piece[0] == '\\' ? (int)length : 1;
    }
    return columns;
}

void print_column(const char *text, int width) {
    int used = print_text(stdout, text);
    printf("%*s", used < width ? width - used : 1, "");
}

void print_quoted(FILE *stream, ge_string string) {
    fputc('"', stream);
    for (size_t done = 0; done < string.length;) {
        const char *next = string.text + done;
        uint32_t code = 0;
        size_t length = ge_utf8_decode(next, string.length - done, &code);
        if (!length || !code) {
            fputs(length ? "\\u0000" : "\\ufffd", stream);
        } else if (code == '\n' || code == '\t') {
            fputs(code == '\n' ? "\\n" : "\\t", stream);
        } else {
            char piece[8];
            fwrite(piece, 1, ge_utf8_escape(&next, GE_ESCAPE_JSON, piece), stream);
        }
        done += length ? length : 1;
    }
    fputc('"', stream);
}

void print_json_string(FILE *stream, const char *before, const char *text) {
    fputs(before, stream);
    if (text) {
        print_quoted(stream, (ge_string){text, strlen(text)});
    } else {
        fputs("null", stream);
    }
}

static bool wants_colour(FILE *stream) {
    const char *refusal = getenv("NO_COLOR");
    const char *kind = getenv("TERM");
    return !(refusal && *refusal) && !(kind && strcmp(kind, "dumb") == 0) && isatty(fileno(stream));
}

void set_colour(FILE *stream, colour wanted) {
    if (wants_colour(stream)) {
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
