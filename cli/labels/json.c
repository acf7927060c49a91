/* Reads labels from JSON with jansson: a list, an object, or a model's config.json. */
#include "labels.h"

#include <gengine/kit/output.h>

#define SPACE " \t\r\n"

bool label_json_recognize(const char *text, const char *path) {
    text += strspn(text, SPACE);
    bool opens_string = (*text == '[' || *text == '{') && text[1 + strspn(text + 1, SPACE)] == '"';
    bool is_one_list = *text == '[' && !strchr(text + 1, '[') && text[strcspn(text, ",]")] == ',';
    return opens_string || is_one_list || ge_path_has_suffix(path, ".json");
}

#ifdef CLI_WITHOUT_JANSSON

bool label_json_read(const char *text, const char *path, label_table *table, ge_error *error) {
    (void)text;
    (void)table;
    return fail(error, "%s: this gengine was built without jansson; put one label on each line",
                path);
}

#else

#include <jansson.h>

/* A string, a number, or Keras's pair of a WordNet id and a name. NULL for anything else. */
static char *name_of(const json_t *value) {
    if (json_array_size(value) == 2 && json_is_string(json_array_get(value, 0))) {
        value = json_array_get(value, 1);
    }
    if (json_is_number(value)) {
        return format_text("%.15g", json_number_value(value));
    }
    return json_is_string(value) ? check_allocation(strdup(json_string_value(value))) : NULL;
}

static bool is_index(const char *text, int64_t *index) {
    size_t digits = label_read_index(text, index);
    return digits > 0 && text[digits] == '\0';
}

static bool read_list(const json_t *list, const char *path, label_table *table, ge_error *error) {
    for (size_t i = 0; i < json_array_size(list); i++) {
        char *name = name_of(json_array_get(list, i));
        if (!name) {
            return fail(error, "%s: item %zu of the list is not a name", path, i);
        }
        label_table_add(table, (int64_t)i, name);
    }
    return true;
}

/* Whether it maps names to indexes, as torchvision's class_to_idx does. */
static bool is_inverted(json_t *object) {
    const char *key = NULL;
    json_t *value = NULL;
    bool has_name = false;
    json_object_foreach(object, key, value) {
        int64_t index = 0;
        has_name |= !is_index(key, &index);
    }
    return has_name;
}

static bool read_object(json_t *object, bool is_id2label, const char *path, label_table *table,
                        ge_error *error) {
    bool maps_names = !is_id2label && is_inverted(object);
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(object, key, value) {
        char *text = name_of(value);
        int64_t index = 0;
        if (!text || !is_index(maps_names ? text : key, &index)) {
            free(text);
            return fail(error,
                        "%s: '%.80s' does not pair an index with a name; give a list of names, "
                        "an object of them by index, or a config.json that has 'id2label'",
                        path, key);
        }
        label_table_add(table, index, maps_names ? check_allocation(strdup(key)) : text);
        if (maps_names) {
            free(text);
        } else if (!is_id2label && json_is_number(value) && json_number_value(value) != index) {
            return fail(error, "%s: in \"%s\": %s either could be the index; give a list of names",
                        path, key, text);
        }
    }
    const label *repeated = label_table_sort(table);
    return !repeated || fail(error, "%s: both '%.80s' and '%.80s' have the index %" PRId64, path,
                             repeated[-1].name, repeated->name, repeated->index);
}

bool label_json_read(const char *text, const char *path, label_table *table, ge_error *error) {
    json_error_t why;
    json_t *root = json_loads(text, JSON_DECODE_INT_AS_REAL | JSON_REJECT_DUPLICATES, &why);
    if (!root) {
        return fail(error, "%s:%d:%d: not valid JSON: %s", path, why.line, why.column, why.text);
    }
    json_t *id2label = json_object_get(root, "id2label");
    json_t *names = id2label ? id2label : root;
    bool ok = json_is_array(names) ? read_list(names, path, table, error)
                                   : read_object(names, id2label != NULL, path, table, error);
    json_decref(root);
    return ok;
}

#endif
