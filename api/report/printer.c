/* Buffering, escaping and layout for reports. */
#include "report.h"

#include <gengine/kit/utf8.h>

#define LINE_WIDTH 80

static void flush(ge_printer *out) {
    out->failed = out->failed || (out->used && !out->writer(out->user, out->buffer, out->used));
    out->used = 0;
}

static void put(ge_printer *out, const char *bytes, size_t length) {
    for (size_t i = 0; i < length; i++) {
        if (out->used == sizeof out->buffer) {
            flush(out);
        }
        out->buffer[out->used++] = bytes[i];
        out->column = bytes[i] == '\n' ? 0 : out->column + ((bytes[i] & 0xC0) != 0x80);
    }
}

static void put_escaped(ge_printer *out, const char *text) {
    bool is_dot = out->report == GE_REPORT_DOT;
    ge_escaping escaping = out->report == GE_REPORT_JSON ? GE_ESCAPE_JSON : GE_ESCAPE_TERMINAL;
    for (char piece[8]; *text;) {
        if (is_dot && strchr("&<>\"\\", *text)) {
            put(out, piece, sprintf(piece, *text == '\\' ? "\\%c" : "&#%d;", *text));
            text++;
        } else {
            put(out, piece, ge_utf8_escape(&text, escaping, piece));
        }
    }
}

void ge_print(ge_printer *out, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    for (const char *at = format; *at; at++) {
        char digits[320]; /* the largest double has 309 */
        if (*at != '%' || *++at == '%') {
            put(out, at, 1);
        } else if (*at == 's') {
            const char *text = va_arg(arguments, const char *);
            put_escaped(out, text ? text : "");
        } else if (*at == 'd') {
            put(out, digits, sprintf(digits, "%d", va_arg(arguments, int)));
        } else if (*at == 'l') {
            put(out, digits, sprintf(digits, "%lld", va_arg(arguments, long long)));
            at += strlen("ld");
        } else {
            put(out, digits, sprintf(digits, "%.0f", va_arg(arguments, double)));
            at += strlen("0f");
        }
    }
    va_end(arguments);
}

void ge_print_gap(ge_printer *out, int32_t column) {
    for (int32_t spaces = 0; spaces < 2 || out->column < column; spaces++) {
        put(out, " ", 1);
    }
}

void ge_print_comma(ge_printer *out, int64_t index) {
    put(out, ", ", index > 0 ? 2 : 0);
}

void ge_print_wrapped(ge_printer *out, int32_t index, int32_t indent, const char *word) {
    if (index > 0 && out->column + strlen(word) + strlen(", ,") > LINE_WIDTH) {
        ge_print(out, ",\n");
        index = 0;
    }
    if (index == 0) {
        ge_print_gap(out, indent);
    }
    ge_print_comma(out, index);
    put_escaped(out, word);
}

void ge_print_json(ge_printer *out, const char *text) {
    if (text) {
        ge_print(out, "\"%s\"", text);
    } else {
        ge_print(out, "null");
    }
}

void ge_print_amount(ge_printer *out, double amount, const char *unit) {
    static const char prefixes[][2] = {"", "k", "M", "G", "T", "P", "E"};
    size_t prefix = 0;
    for (; amount >= 999.5 && prefix + 1 < GE_COUNT_OF(prefixes); prefix++) {
        amount /= 1000;
    }
    if (prefix == 0 || amount >= 99.95) {
        ge_print(out, "%.0f", amount);
    } else if (amount >= 9.995) {
        int tenths = (int)(amount * 10 + 0.5);
        ge_print(out, "%d.%d", tenths / 10, tenths % 10);
    } else {
        int hundredths = (int)(amount * 100 + 0.5);
        ge_print(out, "%d.%d%d", hundredths / 100, hundredths / 10 % 10, hundredths % 10);
    }
    ge_print(out, "%s%s%s", prefix || *unit ? " " : "", prefixes[prefix], unit);
}

void ge_print_shape(ge_printer *out, const ge_tensor *tensor, const char *const *names) {
    ge_print(out, "%s", ge_type_text(tensor->type).text);
    if (ge_type_is_container(tensor->type)) {
        return;
    }
    ge_print(out, "[%s", tensor->rank < 0 ? "..." : "");
    for (int32_t axis = 0; axis < tensor->rank; axis++) {
        ge_print_comma(out, axis);
        if (tensor->shape[axis] >= 0) {
            ge_print(out, "%lld", (long long)tensor->shape[axis]);
        } else {
            ge_print(out, "%s", names && names[axis] ? names[axis] : "?");
        }
    }
    ge_print(out, "]");
}

ge_status ge_printer_finish(ge_printer *out, ge_error *error) {
    flush(out);
    return out->failed ? GE_FAIL(error, GE_IO, "the report could not be written") : GE_OK;
}
