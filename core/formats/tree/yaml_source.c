/* Feeds text to libyaml, makes up for its gaps in YAML and JSON, and explains its errors. */
#include "yaml_source.h"

#include <stdio.h>

/* libyaml compares each %TAG directive with all the earlier ones. */
enum { MAX_DIRECTIVES = 100, SURROGATE_PAIR_LENGTH = 12 };

ge_tree ge_yaml_position(const ge_yaml_source *source, yaml_mark_t mark) {
    return (ge_tree){.line = source->has_positions ? (int32_t)mark.line + 1 : 0,
                     .column = source->has_positions ? (int32_t)mark.column + 1 : 0,
                     .text = ""};
}

/* The text is walked in units of its encoding, of which only ASCII is told apart. */
static size_t unit_size(const ge_yaml_source *self) {
    return self->encoding == YAML_UTF8_ENCODING ? 1 : 2;
}

static int unit_at(const ge_yaml_source *self, size_t offset) {
    if (offset + unit_size(self) > self->size) {
        return 0;
    }
    const unsigned char *at = self->bytes + offset;
    if (unit_size(self) == 1) {
        return at[0];
    }
    return self->encoding == YAML_UTF16LE_ENCODING ? at[0] | at[1] << 8 : at[0] << 8 | at[1];
}

static bool ends_line(const ge_yaml_source *self, size_t offset) {
    int unit = unit_at(self, offset);
    return unit == '\n' || (unit == '\r' && unit_at(self, offset + unit_size(self)) != '\n');
}

static yaml_mark_t mark_of_offset(const ge_yaml_source *self, size_t end) {
    yaml_mark_t mark = {0};
    for (size_t offset = 0; offset < end; offset += unit_size(self)) {
        mark.line += ends_line(self, offset);
        mark.column = ends_line(self, offset) ? 0 : mark.column + 1;
    }
    return mark;
}

static bool line_is_indented_by_tab(const ge_yaml_source *self, size_t line) {
    size_t offset = 0;
    for (; line > 0 && offset < self->size; offset += unit_size(self)) {
        line -= ends_line(self, offset);
    }
    while (unit_at(self, offset) == ' ' || unit_at(self, offset) == '-') {
        offset += unit_size(self);
    }
    return unit_at(self, offset) == '\t';
}

static ge_status fail_syntax(const ge_yaml_source *self) {
    const yaml_parser_t *yaml = &self->yaml;
    if (yaml->error == YAML_MEMORY_ERROR) {
        return ge_module_fail(self->module, GE_NO_MEMORY, "out of memory");
    }
    if (self->directives > MAX_DIRECTIVES) {
        return ge_module_fail(self->module, GE_LIMIT, "more %%TAG directives than the limit of %d",
                              MAX_DIRECTIVES);
    }
    if (yaml->error == YAML_READER_ERROR) {
        ge_tree position = ge_yaml_position(self, mark_of_offset(self, yaml->problem_offset));
        return GE_TREE_FAIL(self->module, &position, "%s; save the file as UTF-8 text",
                            yaml->problem);
    }
    ge_tree position = ge_yaml_position(self, yaml->problem_mark);
    if (yaml->error == YAML_SCANNER_ERROR &&
        line_is_indented_by_tab(self, yaml->problem_mark.line)) {
        return GE_TREE_FAIL(self->module, &position,
                            "a tab is used for indenting, which YAML forbids; use spaces");
    }
    ge_status status = GE_TREE_FAIL(self->module, &position, "invalid YAML: %s", yaml->problem);
    if (yaml->context && self->has_positions) {
        ge_error_append(&self->module->error, ", %s that starts at line %zu, column %zu",
                        yaml->context, yaml->context_mark.line + 1, yaml->context_mark.column + 1);
    }
    return status;
}

/* JSON escapes a character past U+FFFF as two surrogates, and YAML as one \U. Copies what is at
 * the source's offset, and returns the number of bytes written. */
static size_t copy_escape(ge_yaml_source *self, unsigned char *to) {
    const char *from = (const char *)self->bytes + self->offset;
    size_t left = self->size - self->offset;
    long code = ge_json_code_point(from, from + left);
    if (code > 0xffff) {
        self->offset += SURROGATE_PAIR_LENGTH;
        return (size_t)sprintf((char *)to, "\\U%08lx", (unsigned long)code);
    }
    size_t length = left > 1 ? 2 : 1;
    self->offset += length;
    memcpy(to, from, length);
    return length;
}

/* Tabs are harmless on a line that is blank or only a comment, but libyaml refuses them. */
static void start_line(ge_yaml_source *self) {
    size_t end = self->offset;
    while (unit_at(self, end) == ' ' || unit_at(self, end) == '\t') {
        end += unit_size(self);
    }
    int first = unit_at(self, end);
    if (first == '#' || first == '\n' || first == '\r' || first == 0) {
        self->blank_end = end;
    }
    self->directives += first == '%' && unit_at(self, end + unit_size(self)) == 'T';
}

static int feed(void *data, unsigned char *buffer, size_t room, size_t *length) {
    ge_yaml_source *self = data;
    size_t unit = unit_size(self);
    size_t used = 0;
    while (self->offset < self->size && used + SURROGATE_PAIR_LENGTH <= room) {
        size_t offset = self->offset;
        if (offset == 0 || ((offset & (unit - 1)) == 0 && ends_line(self, offset - unit))) {
            start_line(self);
        }
        unsigned char byte = self->bytes[offset];
        if (byte == '\\' && self->is_json) {
            used += copy_escape(self, buffer + used);
        } else {
            buffer[used++] = byte == '\t' && offset < self->blank_end ? ' ' : byte;
            self->offset++;
        }
    }
    *length = used;
    return self->directives <= MAX_DIRECTIVES;
}

/* libyaml knows UTF-16 only by its byte order mark, and keeps that mark if told the encoding. */
static void find_encoding(ge_yaml_source *self) {
    const unsigned char *bytes = self->bytes;
    self->encoding = YAML_UTF8_ENCODING;
    if (self->size >= 2 && bytes[0] + bytes[1] == 0xff + 0xfe) {
        self->encoding = bytes[0] == 0xff ? YAML_UTF16LE_ENCODING : YAML_UTF16BE_ENCODING;
    } else if (self->size >= 2 && (bytes[0] == 0) != (bytes[1] == 0)) {
        self->encoding = bytes[0] ? YAML_UTF16LE_ENCODING : YAML_UTF16BE_ENCODING;
        yaml_parser_set_encoding(&self->yaml, self->encoding);
    }
}

ge_status ge_yaml_open(ge_yaml_source *source) {
    if (source->size > GE_MAX_TEXT_BYTES) {
        return ge_module_fail(source->module, GE_LIMIT,
                              "the text is past the limit of %d MiB; keep weights in a "
                              ".safetensors file",
                              GE_MAX_TEXT_BYTES >> 20);
    }
    if (!yaml_parser_initialize(&source->yaml)) {
        return fail_syntax(source);
    }
    find_encoding(source);
    size_t start = 0;
    while (unit_at(source, start) && strchr(" \r\n\xef\xbb\xbf", source->bytes[start])) {
        start++;
    }
    source->is_json = source->encoding == YAML_UTF8_ENCODING && unit_at(source, start) == '{';
    yaml_parser_set_input(&source->yaml, feed, source);
    return GE_OK;
}

ge_status ge_yaml_next(ge_yaml_source *source, yaml_event_t *event) {
    return yaml_parser_parse(&source->yaml, event) ? GE_OK : fail_syntax(source);
}
