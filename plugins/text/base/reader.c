/* Reads the JSON of a tokenizer.json, with jansson. */
#include "base/reader.h"

#include <malloc.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* jansson takes no NUL in a key, so these two noncharacters stand in for it while it parses. */
#define NUL_ESCAPED "\\uFDD0\\uFDEF"
#define NUL_PARSED "\uFDD0\uFDEF"

static bool is_among(char byte, const char *bytes) {
    return byte && strchr(bytes, byte);
}

/* Copies the string that starts at `*at`, with its quotes. */
static char *copy_string(ge_string file, size_t *at, char *to) {
    size_t end = *at + 1;
    while (end < file.length && file.text[end] != '"') {
        end += file.text[end] == '\\' ? 2 : 1;
    }
    end = end < file.length ? end + 1 : file.length;
    size_t next = end;
    while (next < file.length && is_among(file.text[next], " \t\r\n")) {
        next++;
    }
    bool is_key = next < file.length && file.text[next] == ':';
    for (bool is_escaped = false; *at < end;) {
        is_escaped = !is_escaped && file.text[*at] == '\\';
        if (is_escaped && is_key &&
            text_starts_with(text_slice(file, *at, end), TEXT_LITERAL("\\u0000"))) {
            to = stpcpy(to, NUL_ESCAPED);
            *at += 6;
            is_escaped = false;
        } else {
            *to++ = file.text[(*at)++];
        }
    }
    return to;
}

/* Copies the number at `*at`. A fraction goes in quotes, so that text_json_real sees its digits. */
static char *copy_number(ge_string file, size_t *at, char *to) {
    size_t start = *at;
    while (*at < file.length && is_among(file.text[*at], "0123456789+-.eE")) {
        ++*at;
    }
    size_t length = *at - start;
    bool is_fraction = length > 2 && memchr(file.text + start, '.', length);
    to = mempcpy(to, "\"", is_fraction);
    return mempcpy(mempcpy(to, file.text + start, length), "\"", is_fraction);
}

static void parse(text_reader *reader, ge_string file) {
    char *copy = malloc(2 * file.length + 1), *to = copy;
    if (!copy) {
        reader->work.status = GE_NO_MEMORY;
        return;
    }
    for (size_t at = text_starts_with(file, TEXT_LITERAL("\uFEFF")) ? 3 : 0; at < file.length;) {
        char byte = file.text[at];
        if (byte == '"') {
            to = copy_string(file, &at, to);
        } else if (byte == '-' || (byte >= '0' && byte <= '9')) {
            to = copy_number(file, &at, to);
        } else {
            *to++ = file.text[at++];
        }
    }
    json_error_t error;
    reader->root = json_loadb(copy, (size_t)(to - copy), JSON_ALLOW_NUL, &error);
    free(copy);
    if (!reader->root) {
        text_refuse(reader, "line %d: %s", error.line, error.text);
    }
}

void text_reader_open(text_reader *reader, ge_call *call, text_regexes *regexes) {
    *reader = (text_reader){.work = {.call = call, .creating = call}, .regexes = regexes};
    const ge_tensor *file = ge_node_attribute(call->node, "tokenizer")->pointer;
    parse(reader, (ge_string){file->data, (size_t)ge_tensor_count(file)});
}

ge_status text_reader_close(text_reader *reader) {
    json_decref(reader->root);
#ifdef __GLIBC__
    /* It would keep the many small pieces of the tree, which take ten times the file's size. */
    malloc_trim(0);
#endif
    ge_status status = text_report(&reader->work);
    if (status == GE_OK && reader->lacks[0]) {
        status = ge_call_fail(reader->work.call, "the tokenizer needs what gengine lacks: %s",
                              reader->lacks);
    }
    if (status != GE_OK) {
        text_regexes_free(reader->regexes);
    }
    return status;
}

void text_regexes_free(const text_regexes *regexes) {
    for (int i = 0; i < regexes->count; i++) {
        text_regex_free(regexes->items[i]);
    }
}

void text_refuse(text_reader *reader, const char *format, ...) {
    if (text_reader_is_ok(reader)) {
        char message[256];
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(message, sizeof message, format, arguments);
        va_end(arguments);
        reader->work.status = ge_call_fail(reader->work.call, "bad tokenizer: %s", message);
    }
}

void text_note_lack(text_reader *reader, const char *kind, const char *name) {
    size_t used = strlen(reader->lacks);
    snprintf(reader->lacks + used, sizeof reader->lacks - used, "%sthe %s '%.60s'",
             used ? ", " : "", kind, name);
}

ge_string text_json_string(const json_t *value) {
    return json_is_string(value) ? (ge_string){json_string_value(value), json_string_length(value)}
                                 : TEXT_LITERAL("");
}

ge_string text_json_key(text_reader *reader, void *iterator, text_buffer *buffer) {
    const char *key = json_object_iter_key(iterator);
    buffer->length = 0;
    for (const char *nul; (nul = strstr(key, NUL_PARSED)); key = nul + strlen(NUL_PARSED)) {
        text_append(&reader->work, buffer, (ge_string){key, (size_t)(nul - key)});
        text_append(&reader->work, buffer, TEXT_LITERAL("\0"));
    }
    text_append(&reader->work, buffer, (ge_string){key, strlen(key)});
    return text_of(buffer);
}

/* The package rounds the digits to a double, and then scales them. The result may be one bit off,
 * and that bit decides between Unigram's ways to cut a run of one character. */
double text_json_real(text_reader *reader, const json_t *value, const char *what) {
    if (json_is_number(value)) {
        return json_number_value(value);
    }
    const char *text = text_json_string(value).text;
    bool is_negative = *text == '-', has_point = false;
    uint64_t digits = 0;
    double exponent = 0;
    for (text += is_negative; (*text >= '0' && *text <= '9') || (*text == '.' && !has_point);
         text++) {
        if (*text == '.') {
            has_point = true;
        } else if (digits < UINT64_MAX / 10) {
            digits = digits * 10 + (uint64_t)(*text - '0');
            exponent -= has_point;
        } else {
            exponent += !has_point;
        }
    }
    exponent += is_among(*text, "eE") ? (double)strtol(text + 1, (char **)&text, 10) : 0;
    double scale = pow(10, fabs(exponent));
    double real = exponent < 0 ? (double)digits / scale : (double)digits * scale;
    if (*text || !has_point || !isfinite(real)) {
        text_refuse(reader, "%s must be a number", what);
    }
    return is_negative ? -real : real;
}

uint32_t text_json_number(text_reader *reader, const json_t *value, const char *what) {
    json_int_t number = json_integer_value(value);
    if (!json_is_integer(value) || number < 0 || number > INT32_MAX) {
        text_refuse(reader, "'%s' must be a whole number from 0 to %d", what, INT32_MAX);
        return 0;
    }
    return (uint32_t)number;
}

json_t *text_field(const json_t *object, const char *key) {
    json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
}

bool text_read_flag(text_reader *reader, const json_t *object, const char *key, bool otherwise) {
    const json_t *value = text_field(object, key);
    if (value && !json_is_boolean(value)) {
        text_refuse(reader, "'%s' must be true or false", key);
    }
    return value ? json_is_true(value) : otherwise;
}

uint32_t text_read_number(text_reader *reader, const json_t *object, const char *key,
                          int64_t otherwise) {
    const json_t *value = text_field(object, key);
    return value || otherwise < 0 ? text_json_number(reader, value, key) : (uint32_t)otherwise;
}

ge_string text_read_string(text_reader *reader, const json_t *object, const char *key,
                           const char *otherwise) {
    const json_t *value = text_field(object, key);
    if (!value && otherwise) {
        return (ge_string){otherwise, strlen(otherwise)};
    }
    if (!json_is_string(value)) {
        text_refuse(reader, "'%s' must be a string", key);
    }
    return text_keep(&reader->work, text_json_string(value));
}

int text_read_choice(text_reader *reader, const json_t *object, const char *key,
                     const char *const *choices) {
    ge_string value = text_read_string(reader, object, key, choices[0]);
    for (int i = 0; choices[i]; i++) {
        if (text_is(value.text, choices[i])) {
            return i;
        }
    }
    text_note_lack(reader, key, value.text);
    return 0;
}

ge_string text_read_character(text_reader *reader, const json_t *object, const char *key) {
    ge_string text = text_read_string(reader, object, key, NULL);
    size_t end = 0;
    text_next(text, &end);
    if (end != text.length) {
        text_refuse(reader, "'%s' must be one character", key);
    }
    return text;
}

void text_read_parts(text_reader *reader, const json_t *part, const char *members,
                     text_part_reader read, void *stage) {
    if (!part || !text_reader_is_ok(reader)) {
        return;
    }
    const char *type = json_string_value(json_object_get(part, "type"));
    const json_t *list = json_object_get(part, members);
    if (!type) {
        text_refuse(reader, "one of its %s has no 'type'", members);
    } else if (!text_is(type, "Sequence")) {
        read(reader, stage, type, part);
    } else if (!json_is_array(list)) {
        text_refuse(reader, "a Sequence has no list of '%s'", members);
    } else {
        for (size_t i = 0; i < json_array_size(list); i++) {
            text_read_parts(reader, json_array_get(list, i), members, read, stage);
        }
    }
}

int text_add_step(text_reader *reader, int *count) {
    if (*count == TEXT_MOST_STEPS) {
        text_refuse(reader, "a stage has more than %d steps", TEXT_MOST_STEPS);
        return *count - 1;
    }
    return (*count)++;
}
