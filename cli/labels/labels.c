/* Reads a label file, in UTF-8 or UTF-16, and matches its labels with an output's classes. */
#include "labels.h"

#include <ctype.h>

#define MAX_FILE_BYTES (64 << 20)

static bool parse(label_list *labels, const char *text, ge_error *error) {
    const char *path = labels->path;
    bool ok = label_json_recognize(text, path)
                  ? label_json_read(text, path, &labels->by_number, error)
                  : label_lines_read(text, path, &labels->by_number, &labels->by_position, error);
    return ok && (labels->by_number.count || labels->by_position.count ||
                  fail(error, "%s: the file has no labels", path));
}

bool labels_read(label_list *labels, const char *path, ge_error *error) {
    size_t size = 0;
    labels->path = path;
    char *text = read_text_file(path, MAX_FILE_BYTES, &size, error);
    if (!text) {
        return false;
    }
    bool ok = strlen(text) == size
                  ? parse(labels, text, error)
                  : fail(error, "%s: not text; the labels go one on each line, or in JSON", path);
    free(text);
    return ok;
}

/* Goes by the letters alone, so that "__Background__" is "background". */
static bool is_one_of(const char *name, const char *const *words) {
    char letters[32] = "";
    for (size_t length = 0; *name && length < sizeof letters - 1; name++) {
        if (isalpha((unsigned char)*name) || *name == '?' || *name & 0x80) {
            letters[length++] = (char)tolower((unsigned char)*name);
        }
    }
    while (*words && strcmp(letters, *words) != 0) {
        words++;
    }
    return *words != NULL;
}

static bool is_background(const char *name) {
    static const char *const words[] = {"background", "backgroundclass", "bg",         "dummy",
                                        "???",        "unlabeled",       "unlabelled", NULL};
    return !*name || is_one_of(name, words);
}

static bool is_catch_all(const char *name) {
    static const char *const words[] = {"unknown", "unk", "other", "others", "none", "na", NULL};
    return is_background(name) || is_one_of(name, words);
}

static const label *last_of(const label_table *table) {
    return &table->items[table->count - 1];
}

/* The first that is not at the start, or NULL. */
static const label *find_blank(const label_table *table) {
    for (size_t i = 1; i < table->count; i++) {
        if (!*table->items[i].name) {
            return &table->items[i];
        }
    }
    return NULL;
}

static label_view match(const label_table *table, int64_t classes) {
    int64_t span = table->count ? last_of(table)->index + 1 : 0;
    bool has_gaps = (int64_t)table->count < span;
    /* A list without gaps that ends too soon is another model's, or lacks this one's background. */
    if (span == classes || (span < classes && has_gaps)) {
        return (label_view){span ? table : NULL, 0, classes - span};
    }
    /* One label too many is left out if it is plain which: many lists have a first or a last one
     * for "none of these", which the model lacks. */
    if (span == classes + 1 && table->items[0].index == 0 && !find_blank(table) &&
        is_background(table->items[0].name) != is_catch_all(last_of(table)->name)) {
        return (label_view){table, is_background(table->items[0].name), 1};
    }
    return (label_view){0};
}

label_view labels_for(const label_list *labels, int64_t classes) {
    label_view view = match(&labels->by_number, classes);
    return view.table ? view : match(&labels->by_position, classes);
}

const char *label_of(label_view view, int64_t index) {
    return view.table ? label_table_find(view.table, view.first + index) : NULL;
}

static char *describe_mismatch(const label_table *table, int64_t classes) {
    const label *last = last_of(table);
    if (last->index >= (int64_t)table->count) {
        return format_text("; indexes count from 0, and '%.80s' has %" PRId64, last->name,
                           last->index);
    }
    if (last->index >= classes && find_blank(table)) {
        return format_text("; line %" PRId64 " is blank", find_blank(table)->index + 1);
    }
    return last->index == classes
               ? format_text("; remove the one that is no class (the first is '%.80s', and the "
                             "last '%.80s')",
                             table->items[0].name, last->name)
               : format_text("%s", "");
}

static const label_table *main_table(const label_list *labels) {
    return labels->by_number.count ? &labels->by_number : &labels->by_position;
}

int64_t labels_count(const label_list *labels) {
    return (int64_t)main_table(labels)->count;
}

bool labels_fail(const label_list *labels, int64_t classes, const char *output, ge_error *error) {
    const label_table *table = main_table(labels);
    char *reason = describe_mismatch(table, classes);
    fail(error, "%s: there are %zu labels, but output '%s' has %" PRId64 " class%s%s", labels->path,
         table->count, output, classes, classes == 1 ? "" : "es", reason);
    free(reason);
    return false;
}

void labels_clear(label_list *labels) {
    label_table_clear(&labels->by_number);
    label_table_clear(&labels->by_position);
}
