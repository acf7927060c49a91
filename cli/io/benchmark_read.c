/* Reads the text in which MindSpore Lite's benchmark keeps expected outputs: for each one, a line
 * "name rank d0 d1 ..." and then its values. */
#include "io.h"

#include <errno.h>
#include <math.h>

#define BLANKS " \t\v\f"
#define LEAST_DIGITS 6 /* those of %g, and of a C++ stream */
#define MOST_QUOTED 40

typedef struct line_reader {
    const char *path;
    char *rest;
    size_t line, line_count; /* `line` is the number of the last that was taken */
} line_reader;

/* Ends the next line with a NUL. Gives NULL after the last. */
static char *take_line(line_reader *reader) {
    char *line = reader->rest;
    if (reader->line == reader->line_count) {
        return NULL;
    }
    char *end = line + strcspn(line, "\n");
    reader->rest = end + (*end != '\0');
    reader->line++;
    *end = '\0';
    return line;
}

/* The same for the next that is not blank, from its first word on. */
static char *take_words(line_reader *reader) {
    char *line = take_line(reader);
    while (line && !line[strspn(line, BLANKS)]) {
        line = take_line(reader);
    }
    return line ? line + strspn(line, BLANKS) : NULL;
}

static const char *next_word(const char *word) {
    word += strcspn(word, BLANKS);
    return word + strspn(word, BLANKS);
}

/* Whether `words` are a rank and just as many dimensions. One that overflows becomes INT64_MAX. */
static bool parse_shape(const char *words, ge_tensor *tensor) {
    int64_t numbers[1 + GE_MAX_RANK];
    size_t count = 0;
    for (; *words; words = next_word(words)) {
        if (count == GE_COUNT_OF(numbers) ||
            strspn(words, "0123456789") != strcspn(words, BLANKS)) {
            return false;
        }
        numbers[count++] = strtoll(words, NULL, 10);
    }
    if (count == 0 || numbers[0] != (int64_t)count - 1) {
        return false;
    }
    ge_set_shape(tensor, (int32_t)numbers[0], numbers + 1);
    return true;
}

/* Gives the name, to free, or NULL. As a name may hold spaces and numbers, a line can split in
 * several ways. An output's name wins, and else the shortest. */
static char *parse_header(const char *line, const ge_model *model, ge_tensor *tensor) {
    char *name = NULL;
    for (const char *word = line; *word; word = next_word(word)) {
        ge_tensor shaped = {0};
        if (!parse_shape(next_word(word), &shaped)) {
            continue;
        }
        char *candidate = check_allocation(strndup(line, word + strcspn(word, BLANKS) - line));
        if (!name || ge_model_find_output(model, candidate) >= 0) {
            free(name);
            name = candidate;
            *tensor = shaped;
        } else {
            free(candidate);
        }
    }
    return name;
}

/* How far from `value` an integer can be that was made a float and printed as this word. */
static double rounding_of(const char *word, size_t length, long double value) {
    if (strspn(word, "+-0123456789") == length || !isfinite(value) || fabsl(value) < 1) {
        return 0;
    }
    int digits = 0;
    for (word += strspn(word, "+-0."); *word && strchr(".0123456789", *word); word++) {
        digits += *word != '.';
    }
    double size = fabs((double)value);
    double last_place = pow(10, floor(log10(size)) + 1 - fmax(digits, LEAST_DIGITS));
    return last_place / 2 + (size >= 0x1p24 ? size * 0x1p-24 : 0);
}

static bool parse_value(const char *word, printed_number *number) {
    size_t length = strcspn(word, BLANKS);
    char *end = NULL;
    errno = 0;
    number->value = strtold(word, &end);
    bool is_number = end == word + length && !(errno == ERANGE && isinf(number->value));
    number->rounding = is_number ? rounding_of(word, length, number->value) : 0;
    return is_number;
}

static bool fail_count(const benchmark_entry *entry, size_t line, const char *found,
                       ge_error *error) {
    return fail(error, "%s:%zu: too %s values for '%s', whose shape %s takes %" PRId64, entry->path,
                line, found, entry->name, GE_SHAPE_TEXT(&entry->tensor),
                ge_tensor_count(&entry->tensor));
}

static bool fail_too_few(const benchmark_entry *entry, int64_t found, ge_error *error) {
    fail_count(entry, entry->line, "few", error);
    return fail(error, "%s, not %" PRId64, error->message, found);
}

static bool fail_word(const line_reader *reader, const char *word, ge_error *error) {
    size_t length = strcspn(word, BLANKS);
    return fail(error, "%s:%zu: '%.*s%s' is not a number%s", reader->path, reader->line,
                (int)ge_min((int64_t)length, MOST_QUOTED), word, length > MOST_QUOTED ? "..." : "",
                memchr(word, ',', length)
                    ? "; write decimals with a point, and spaces between values"
                    : "");
}

/* Memory follows the values that are there, not the shape that is claimed. */
static bool read_numbers(line_reader *reader, benchmark_entry *entry, const ge_model *model,
                         ge_error *error) {
    for (int64_t found = 0, count = ge_tensor_count(&entry->tensor); found < count;) {
        const char *line = take_words(reader);
        if (!line) {
            return fail_too_few(entry, found, error);
        }
        int64_t before = found;
        for (const char *word = line; *word; word = next_word(word)) {
            entry->numbers = grow(entry->numbers, found, sizeof *entry->numbers);
            if (!parse_value(word, &entry->numbers[found])) {
                char *name = parse_header(line, model, &(ge_tensor){0});
                bool is_header = name != NULL;
                free(name);
                return is_header ? fail_too_few(entry, before, error)
                                 : fail_word(reader, word, error);
            }
            if (++found > count) {
                return fail_count(entry, reader->line, "many", error);
            }
        }
    }
    return true;
}

static bool read_strings(line_reader *reader, benchmark_entry *entry, ge_error *error) {
    entry->tensor.type = GE_STRING;
    for (int64_t found = 0; found < ge_tensor_count(&entry->tensor); found++) {
        const char *line = take_line(reader);
        if (!line) {
            return fail_too_few(entry, found, error);
        }
        ge_string *strings = entry->tensor.data = grow(entry->tensor.data, found, sizeof *strings);
        strings[found] = (ge_string){line, strlen(line)};
    }
    return true;
}

static bool is_too_large(const ge_tensor *tensor) {
    int64_t count = 1;
    for (int32_t axis = 0; axis < tensor->rank; axis++) {
        count = ge_multiply_dimensions(count, ge_max(tensor->shape[axis], 1));
    }
    return count > INT64_MAX / (int64_t)sizeof(printed_number);
}

static bool fail_header(const line_reader *reader, const char *line, const benchmark_entry *last,
                        ge_error *error) {
    const char *word = line;
    while (*word && parse_value(word, &(printed_number){0})) {
        word = next_word(word);
    }
    if (last && !*word) {
        return fail_count(last, reader->line, "many", error);
    }
    return fail(error,
                "%s:%zu: an output's name, its rank and that many dimensions are wanted, such as "
                "'logits 2 1 10', not '%.*s%s'",
                reader->path, reader->line, MOST_QUOTED, line,
                strlen(line) > MOST_QUOTED ? "..." : "");
}

static bool read_entry(line_reader *reader, const char *header, benchmark_data *data,
                       const ge_model *model, ge_error *error) {
    benchmark_entry entry = {.path = reader->path, .line = reader->line};
    entry.name = parse_header(header, model, &entry.tensor);
    if (!entry.name) {
        const benchmark_entry *last = data->count ? &data->entries[data->count - 1] : NULL;
        return fail_header(reader, header, last && last->path == entry.path ? last : NULL, error);
    }
    ptrdiff_t named = ge_model_find_output(model, entry.name);
    const ge_port *port = ge_model_output(model, named >= 0 ? (size_t)named : data->count);
    bool is_read =
        is_too_large(&entry.tensor) ? fail(error, "%s:%zu: the shape of '%s' is too large",
                                           entry.path, entry.line, entry.name)
        : port && port->tensor.type == GE_STRING ? read_strings(reader, &entry, error)
                                                 : read_numbers(reader, &entry, model, error);
    data->entries = grow(data->entries, data->count, sizeof entry);
    data->entries[data->count++] = entry;
    return is_read;
}

static bool read_file(benchmark_data *data, const char *path, const ge_model *model,
                      ge_error *error) {
    size_t size = 0;
    char *text = NULL;
    int64_t lines = text_read_lines(path, &text, &size, error);
    if (lines < 0) {
        return false;
    }
    string_list_add(&data->texts, text);
    line_reader reader = {.path = path, .rest = text, .line_count = lines};
    size_t before = data->count;
    for (const char *header = NULL; (header = take_words(&reader));) {
        if (!read_entry(&reader, header, data, model, error)) {
            return false;
        }
    }
    return data->count > before || fail(error, "%s: the file is empty", path);
}

bool is_benchmark_file(const char *path) {
    return ge_path_has_suffix(path, ".out") || ge_path_has_suffix(path, ".txt");
}

bool benchmark_read(benchmark_data *data, const string_list *paths, const ge_model *model,
                    ge_error *error) {
    bool is_read = true;
    for (size_t i = 0; is_read && i < paths->count; i++) {
        is_read = read_file(data, paths->items[i], model, error);
    }
    return is_read;
}

void benchmark_clear(benchmark_data *data) {
    for (size_t i = 0; i < data->count; i++) {
        free(data->entries[i].name);
        free(data->entries[i].numbers);
        free(data->entries[i].tensor.data);
    }
    free(data->entries);
    string_list_free_all(&data->texts);
    *data = (benchmark_data){0};
}
