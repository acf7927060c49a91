/* Reads a file of text, as editors and shells on any system save it. */
#include "support.h"

#include <errno.h>
#include <iconv.h>

/* Gives the bytes with a NUL after them, or NULL. */
static char *read_bytes(const char *path, size_t most_bytes, size_t *size, ge_error *error) {
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rb");
    if (!file) {
        fail(error, "%s: %s", path, strerror(errno));
        return NULL;
    }
    char *bytes = NULL;
    *size = 0;
    for (size_t capacity = BUFSIZ; !bytes || (*size == capacity / 2 && *size < most_bytes);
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
    if (file != stdin) {
        fclose(file);
    }
    return bytes;
}

/* Takes over `bytes`, which start with a byte order mark. Gives NULL if they are not UTF-16. */
static char *utf16_to_utf8(char *bytes, size_t *size) {
    size_t room = 2 * *size;
    char *text = allocate_zeroed(room + 1, 1);
    char *from = bytes;
    char *to = text;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    bool is_open = (intptr_t)converter != -1;
    bool is_converted = is_open && iconv(converter, &from, size, &to, &room) != (size_t)-1;
    if (is_open) {
        iconv_close(converter);
    }
    *size = to - text;
    free(bytes);
    if (!is_converted) {
        free(text);
    }
    return is_converted ? text : NULL;
}

static bool starts_with(const char *text, const char *mark) {
    return strncmp(text, mark, strlen(mark)) == 0;
}

char *read_text_file(const char *path, size_t most_bytes, size_t *size, ge_error *error) {
    char *text = read_bytes(path, most_bytes, size, error);
    if (text && (starts_with(text, "\xFF\xFE") || starts_with(text, "\xFE\xFF"))) {
        text = utf16_to_utf8(text, size);
        if (!text) {
            fail(error, "%s: not text: it starts as UTF-16 does, but is not valid", path);
        }
    } else if (text && starts_with(text, UTF8_MARK)) {
        *size -= strlen(UTF8_MARK);
        memmove(text, text + strlen(UTF8_MARK), *size + 1);
    }
    return text;
}
