/* Reads label files as editors save them. */
#include "labels.h"

#include "memory.h"
#include "terminal.h"

#include <errno.h>
#include <string.h>

bool labels_read(label_list *labels, const char *path, ge_error *error) {
    FILE *file = fopen(path, "r");
    if (!file) {
        return fail(error, "%s: %s", path, strerror(errno));
    }
    char *line = NULL;
    size_t capacity = 0;
    bool is_text = true;
    for (ssize_t length = 0; is_text && (length = getline(&line, &capacity, file)) >= 0;) {
        is_text = strlen(line) == (size_t)length;
        const char *name = line + (!labels->count && strncmp(line, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0);
        labels->names = grow(labels->names, labels->count, sizeof *labels->names);
        labels->names[labels->count++] = format_text("%.*s", (int)strcspn(name, "\r\n"), name);
    }
    while (labels->count && !labels->names[labels->count - 1][0]) {
        free(labels->names[--labels->count]);
    }
    bool is_read = (!ferror(file) || fail(error, "%s: %s", path, strerror(errno))) &&
                   (is_text || fail(error, "%s: not UTF-8 text; save the labels as that", path)) &&
                   (labels->count || fail(error, "%s: the file has no labels", path));
    free(line);
    fclose(file);
    return is_read;
}

char *const *labels_for(const label_list *labels, int64_t classes) {
    int64_t extra = (int64_t)labels->count - classes;
    return labels->count && (extra == 0 || extra == 1) ? labels->names + extra : NULL;
}

void labels_clear(label_list *labels) {
    for (size_t i = 0; i < labels->count; i++) {
        free(labels->names[i]);
    }
    free(labels->names);
}
