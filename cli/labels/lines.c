/* Reads labels that stand one on each line, bare or after their index. */
#include "labels.h"

#include <strings.h>

#define SPACE " \t"

static void split_lines(const char *text, label_table *lines) {
    size_t filled = 0;
    for (const char *line = text; *line;) {
        size_t length = strcspn(line, "\r\n");
        const char *next =
            line + length + (line[length] != '\0') + !strncmp(line + length, "\r\n", 2);
        while (length > 0 && strchr(SPACE, line[length - 1])) {
            length--;
        }
        label_table_add(lines, (int64_t)lines->count, check_allocation(strndup(line, length)));
        filled = length ? lines->count : filled;
        line = next;
    }
    while (lines->count > filled) {
        free(lines->items[--lines->count].name);
    }
}

/* What follows the separator in "3 three", "3: three", "3,three" or "3. three", or NULL. A full
 * stop or a dash needs a space after it, since "0.5" and "3-5" are names. */
static const char *after_separator(const char *text) {
    const char *mark = text + strspn(text, SPACE);
    bool has_mark =
        *mark && (strchr(":,;=|", *mark) || (strchr(".)-", *mark) && strspn(mark + 1, SPACE) > 0));
    const char *name = mark + has_mark + strspn(mark + has_mark, SPACE);
    return name > text && *name ? name : NULL;
}

/* Takes off what a spreadsheet adds: quotes around the field, and empty cells after it. */
static char *unquote(const char *field, char separator) {
    size_t length = strlen(field);
    while (length > 1 && field[length - 1] == separator && strchr(",;", separator)) {
        length--;
    }
    if (length < 2 || field[0] != '"' || field[length - 1] != '"') {
        return check_allocation(strndup(field, length));
    }
    char *name = allocate_zeroed(length, 1);
    for (size_t from = 1, to = 0; from < length - 1; from++) {
        name[to++] = field[from];
        from += field[from] == '"' && field[from + 1] == '"';
    }
    return name;
}

/* Such as "index,name" above a table. */
static bool is_heading(const char *line) {
    static const char *const words[] = {"index", "idx", "id", "class_id", "class", "label"};
    for (size_t i = 0; i < GE_COUNT_OF(words); i++) {
        size_t length = strlen(words[i]);
        if (strncasecmp(line, words[i], length) == 0 &&
            after_separator(line + length + (line[length] == '"'))) {
            return true;
        }
    }
    return false;
}

/* Adds the lines that have an index and a name. Returns the first other one with a label on it. */
static const label *read_numbered(const label_table *lines, label_table *numbered) {
    const label *bare = NULL;
    for (size_t i = 0; i < lines->count; i++) {
        const char *line = lines->items[i].name + strspn(lines->items[i].name, SPACE "\"");
        int64_t index = 0;
        size_t digits = label_read_index(line, &index);
        bool is_quoted = line > lines->items[i].name && line[-1] == '"' && line[digits] == '"';
        const char *name = digits ? after_separator(line + digits + is_quoted) : NULL;
        bool is_empty = line[strspn(line, SPACE ",;")] == '\0';
        if (name) {
            label_table_add(numbered, index, unquote(name, line[digits + is_quoted]));
        } else if (!bare && !is_empty && *line != '#' && !(i == 0 && is_heading(line))) {
            bare = &lines->items[i];
        }
    }
    return bare;
}

/* As in "0 stars", "1 star", "2 stars", where only the numbers tell the labels apart. */
static bool are_quantities(const label_table *numbered) {
    const char *unit = numbered->items[0].name;
    size_t stem = strlen(unit);
    stem -= stem > 1 && unit[stem - 1] == 's';
    for (size_t i = 1; i < numbered->count; i++) {
        const char *name = numbered->items[i].name;
        if (strncmp(name, unit, stem) != 0 || (name[stem] && strcmp(name + stem, "s") != 0)) {
            return false;
        }
    }
    return numbered->count > 1;
}

static bool is_ascending(const label_table *numbered) {
    for (size_t i = 1; i < numbered->count; i++) {
        if (numbered->items[i].index <= numbered->items[i - 1].index) {
            return false;
        }
    }
    return true;
}

/* Where the numbers count the lines, but in another order, going by position would be wrong. */
static bool choose_tables(const char *path, label_table *numbered, label_table *lines,
                          const label *bare, ge_error *error) {
    bool is_in_order = is_ascending(numbered);
    const label *repeated = label_table_sort(numbered);
    int64_t lowest = numbered->items[0].index;
    int64_t highest = numbered->items[numbered->count - 1].index;
    bool counts_lines = 2 * numbered->count > lines->count && highest <= (int64_t)lines->count &&
                        (lowest == 0 || (lowest == 1 && !repeated && !bare));
    if (is_in_order || !counts_lines) {
        if (bare || repeated) {
            label_table_clear(numbered);
        }
        return true;
    }
    if (repeated) {
        return fail(error,
                    "%s: both '%.80s' and '%.80s' have the index %" PRId64
                    "; if the numbers are part of the names, give a JSON list",
                    path, repeated[-1].name, repeated->name, repeated->index);
    }
    if (bare) {
        return fail(error,
                    "%s:%" PRId64 ": '%.80s' is not an index and a name, as the other lines are; "
                    "if their numbers are part of the names, give a JSON list",
                    path, bare->index + 1, bare->name);
    }
    label_table_clear(lines);
    return true;
}

bool label_lines_read(const char *text, const char *path, label_table *by_number,
                      label_table *by_position, ge_error *error) {
    split_lines(text, by_position);
    const label *bare = read_numbered(by_position, by_number);
    if (by_number->count == 0 || are_quantities(by_number)) {
        label_table_clear(by_number);
        return true;
    }
    return choose_tables(path, by_number, by_position, bare, error);
}
