/* Reads label files as editors save them: UTF-8 or UTF-16, with any kind of line end. */
#include "labels.h"

#include "memory.h"
#include "terminal.h"

#include <errno.h>
#include <string.h>

#define MAX_FILE_BYTES (64 << 20)

/* Gives the bytes with a NUL after them, or NULL. */
static char *read_bytes(const char *path, size_t *size, ge_error *error) {
    FILE *file = fopen(path, "rb");
    if (!file) {
        fail(error, "%s: %s", path, strerror(errno));
        return NULL;
    }
    char *bytes = NULL;
    *size = 0;
    for (size_t capacity = BUFSIZ; !bytes || (*size == capacity / 2 && *size < MAX_FILE_BYTES);
         capacity *= 2) {
        bytes = reallocate(bytes, capacity + 1, 1);
        *size += fread(bytes + *size, 1, capacity - *size, file);
    }
    bytes[*size] = '\0';
    if (ferror(file) || !feof(file)) {
        fail(error, "%s: %s", path, strerror(ferror(file) ? errno : EFBIG));
        free(bytes);
        bytes = NULL;
    }
    fclose(file);
    return bytes;
}

/* Takes over `bytes`, which start with a byte order mark. */
static char *utf16_to_utf8(char *bytes, size_t *size) {
    const unsigned char *units = (const unsigned char *)bytes;
    size_t high = units[0] == 0xFF;
    char *text = allocate_zeroed(*size + 1, 2);
    size_t length = 0;
    uint32_t surrogate = 0;
    for (size_t i = 0; i + 1 < *size; i += 2) {
        uint32_t code = (uint32_t)units[i + high] << 8 | units[i + !high];
        if ((code & 0xFC00) == 0xD800) {
            surrogate = code & 0x3FF;
            continue;
        }
        if ((code & 0xFC00) == 0xDC00) {
            code = 0x10000 + (surrogate << 10 | (code & 0x3FF));
        }
        int rest = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
        text[length++] = (char)((rest ? 0xFF80U >> rest : 0) | code >> 6 * rest);
        while (rest-- > 0) {
            text[length++] = (char)(0x80 | (code >> 6 * rest & 0x3F));
        }
    }
    free(bytes);
    *size = length;
    return text;
}

static bool starts_with(const char *text, const char *mark) {
    return strncmp(text, mark, strlen(mark)) == 0;
}

static bool is_blank(const char *line) {
    return line[strspn(line, " \t")] == '\0';
}

bool labels_read(label_list *labels, const char *path, ge_error *error) {
    size_t size = 0;
    labels->text = read_bytes(path, &size, error);
    if (!labels->text) {
        return false;
    }
    if (starts_with(labels->text, "\xFF\xFE") || starts_with(labels->text, "\xFE\xFF")) {
        labels->text = utf16_to_utf8(labels->text, &size);
    }
    if (strlen(labels->text) != size) {
        return fail(error, "%s: not text; the labels go one on each line", path);
    }
    for (char *line = labels->text + (starts_with(labels->text, "\xEF\xBB\xBF") ? 3 : 0); *line;) {
        labels->names = grow(labels->names, labels->count, sizeof *labels->names);
        labels->names[labels->count++] = line;
        char *end = line + strcspn(line, "\r\n");
        line = end + (*end != '\0') + starts_with(end, "\r\n");
        *end = '\0';
    }
    while (labels->count && is_blank(labels->names[labels->count - 1])) {
        labels->count--;
    }
    for (size_t line = labels->count; line > 1; line--) {
        labels->blank_line = is_blank(labels->names[line - 1]) ? line : labels->blank_line;
    }
    return labels->count || fail(error, "%s: the file has no labels", path);
}

char *const *labels_for(const label_list *labels, int64_t classes) {
    int64_t extra = (int64_t)labels->count - classes;
    bool fits = extra == 0 || (extra == 1 && !labels->blank_line);
    return labels->count && fits ? labels->names + extra : NULL;
}

void labels_clear(label_list *labels) {
    free(labels->names);
    free(labels->text);
}
