/* Writes to a terminal: text from models and files, escaped so that it stays text, and colour. */
#include "support.h"

#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

/* Decodes one character and returns its length, or 0 if the bytes are not UTF-8. */
static int decode(const char *text, uint32_t *code) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    unsigned char first = (unsigned char)text[0];
    int length = first < 0x80 ? 1 : first < 0xC0 ? 0 : first < 0xE0 ? 2 : first < 0xF0 ? 3 : 4;
    *code = length == 1 ? first : first & (0xFFU >> length);
    for (int i = 1; i < length; i++) {
        if ((text[i] & 0xC0) != 0x80) {
            return 0;
        }
        *code = *code << 6 | (text[i] & 0x3F);
    }
    bool is_surrogate = *code >= 0xD800 && *code < 0xE000;
    return *code < least[length] || *code > 0x10FFFF || is_surrogate ? 0 : length;
}

/* Line separators and changes of writing direction count too: they disguise what follows. */
static bool is_control(uint32_t code) {
    return code < 0x20 || (code >= 0x7F && code < 0xA0) || (code >= 0x2028 && code <= 0x202E) ||
           (code >= 0x2066 && code <= 0x2069);
}

int print_text(FILE *stream, const char *text) {
    int columns = 0;
    while (*text) {
        uint32_t code = 0;
        int length = decode(text, &code);
        if (length == 0 || is_control(code)) {
            columns += fprintf(stream, "\\x%02x", (unsigned char)*text++);
        } else {
            fwrite(text, 1, length, stream);
            text += length;
            columns++;
        }
    }
    return columns;
}

void print_column(const char *text, int width) {
    int used = print_text(stdout, text);
    printf("%*s", used < width ? width - used : 1, "");
}

void print_json_string(FILE *stream, const char *text) {
    if (!text) {
        fputs("null", stream);
        return;
    }
    fputc('"', stream);
    while (*text) {
        uint32_t code = 0;
        int length = decode(text, &code);
        if (length == 0 || is_control(code)) {
            fprintf(stream, "\\u%04x", length ? code : 0xFFFD);
        } else {
            fprintf(stream, "%s%.*s", code == '"' || code == '\\' ? "\\" : "", length, text);
        }
        text += length ? length : 1;
    }
    fputc('"', stream);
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
