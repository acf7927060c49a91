/* Strings in files of text: one on each line, or one in the whole file. */
#include "io.h"

#include <gengine/kit/utf8.h>

#define MAX_TEXT_BYTES (1 << 30)

bool is_text_file(ge_type type, const char *path) {
    return type == GE_STRING && !ge_path_has_suffix(path, ".npy") &&
           !ge_path_has_suffix(path, ".pb");
}

/* Makes each CRLF and CR a newline, and drops the last. Returns the number of lines, or -1. */
static int64_t tidy_lines(char *text, size_t *size, const char *path, ge_error *error) {
    int64_t lines = 0;
    size_t kept = 0;
    for (size_t next = 0; next < *size;) {
        uint32_t code = 0;
        size_t length = ge_utf8_decode(text + next, *size - next, &code);
        if (!length || !code) {
            fail(error, "%s:%" PRId64 ": not UTF-8 text, at the byte 0x%02x", path, lines + 1,
                 (unsigned char)text[next]);
            return -1;
        }
        if (code == '\r' || code == '\n') {
            next += code == '\r' && text[next + 1] == '\n' ? 2 : 1;
            text[kept++] = '\n';
            lines++;
        } else {
            memmove(text + kept, text + next, length);
            kept += length;
            next += length;
        }
    }
    bool has_last_end = kept > 0 && text[kept - 1] == '\n';
    *size = kept - has_last_end;
    return lines + (kept > 0 && !has_last_end);
}

/* The lines go along the first dimension that may vary, and the others that may are 1. A port with
 * a default shows that one's shape, so there a name tells what may vary. */
static ge_tensor shape_for_lines(const ge_port *port, int64_t lines, bool *takes_one) {
    ge_tensor tensor = {.type = GE_STRING, .rank = 1, .shape = {GE_UNKNOWN}};
    if (port->tensor.rank >= 0) {
        ge_copy_shape(&tensor, &port->tensor);
    }
    int32_t along = -1;
    for (int32_t axis = tensor.rank; axis-- > 0;) {
        if (tensor.shape[axis] < 0 || (port->tensor.data && port->dimension_names[axis])) {
            tensor.shape[axis] = 1;
            along = axis;
        }
    }
    int64_t count = ge_tensor_count(&tensor);
    *takes_one = along < 0 && count == 1;
    if (along >= 0 && count > 0) {
        tensor.shape[along] = lines / count;
    }
    return tensor;
}

/* Takes over `text`, and puts `count` strings before it. The last one has all that is left. */
static ge_string *split_text(char *text, size_t size, int64_t count) {
    ge_string *strings = reallocate(text, count * sizeof *strings + size + 1, 1);
    const char *line = memmove(strings + count, strings, size);
    const char *end = line + size;
    for (int64_t i = 0; i < count; i++) {
        const char *stop = i + 1 < count ? memchr(line, '\n', end - line) : end;
        strings[i] = (ge_string){line, stop - line};
        line = stop + 1;
    }
    return strings;
}

int64_t text_read_lines(const char *path, char **text, size_t *size, ge_error *error) {
    *text = read_text_file(path, MAX_TEXT_BYTES, size, error);
    int64_t lines = *text ? tidy_lines(*text, size, path, error) : -1;
    if (lines < 0) {
        free(*text);
        *text = NULL;
    } else {
        (*text)[*size] = '\0';
    }
    return lines;
}

bool text_load(const char *path, const ge_port *port, ge_tensor *tensor, ge_error *error) {
    size_t size = 0;
    char *text = NULL;
    int64_t lines = text_read_lines(path, &text, &size, error);
    bool takes_one = false;
    ge_tensor shaped = shape_for_lines(port, lines, &takes_one);
    bool fits =
        lines >= 0 && (takes_one || ge_tensor_count(&shaped) == lines ||
                       fail(error, "%s: %" PRId64 " line%s cannot fill %s, for '%s'", path, lines,
                            lines == 1 ? "" : "s", ge_tensor_text(&port->tensor).text, port->name));
    if (!fits) {
        free(text);
        return false;
    }
    *tensor = shaped;
    tensor->data = split_text(text, size, ge_tensor_count(&shaped));
    return true;
}
