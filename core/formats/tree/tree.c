/* Takes text, numbers, types and shapes from a tree, with a located message for each mistake. */
#include "tree.h"
#include "base/number.h"
#include "base/tensor.h"

void ge_tree_locate(ge_module *module, const ge_tree *item) {
    module->location.line = item->line;
    module->location.column = item->column;
}

ge_status ge_tree_mismatch(ge_module *module, const ge_tree *item, const char *what,
                           const char *wanted) {
    static const char *const kinds[] = {"empty", "text", "a list", "a mapping", "a tensor"};
    if (item->kind == GE_TREE_TEXT) {
        return GE_TREE_FAIL(module, item, "%s must be %s, but is '%.80s'", what, wanted,
                            item->text);
    }
    return GE_TREE_FAIL(module, item, "%s must be %s, but is %s", what, wanted, kinds[item->kind]);
}

const ge_tree *ge_tree_find(const ge_tree *mapping, const char *key) {
    for (int32_t i = 0; mapping->kind == GE_TREE_MAPPING && i < mapping->count; i++) {
        if (strcmp(ge_tree_key(mapping, i)->text, key) == 0) {
            const ge_tree *value = ge_tree_value(mapping, i);
            return value->kind == GE_TREE_NULL ? NULL : value;
        }
    }
    return NULL;
}

static ge_status fail_key(ge_module *module, const ge_tree *key, const char *what,
                          const char *const *keys) {
    ge_status status = GE_TREE_FAIL(module, key, "unknown key '%.80s' in %s", key->text, what);
    ge_suggestion suggestion = {.word = key->text};
    for (size_t i = 0; keys[i]; i++) {
        ge_suggest(&suggestion, keys[i]);
    }
    ge_error_suggest(&module->error, &suggestion);
    for (size_t i = 0; keys[i] && !suggestion.best; i++) {
        ge_error_append(&module->error, "%s%s", i == 0 ? "; it takes " : ", ", keys[i]);
    }
    return status;
}

ge_status ge_tree_check_keys(ge_module *module, const ge_tree *mapping, const char *what,
                             const char *const *keys) {
    if (mapping->kind != GE_TREE_MAPPING) {
        return ge_tree_mismatch(module, mapping, what, "a mapping");
    }
    for (int32_t i = 0; i < mapping->count; i++) {
        const ge_tree *key = ge_tree_key(mapping, i);
        const char *const *known = keys;
        while (*known && strcmp(*known, key->text) != 0) {
            known++;
        }
        if (!*known && strncmp(key->text, "x-", 2) != 0) {
            return fail_key(module, key, what, keys);
        }
    }
    return GE_OK;
}

const ge_tree *ge_tree_items(const ge_tree *item, int32_t *count) {
    bool is_list = item && item->kind == GE_TREE_LIST;
    *count = is_list ? item->count : item != NULL;
    return is_list ? item->items : item;
}

ge_status ge_tree_text(ge_module *module, const ge_tree *item, const char *what,
                       const char **text) {
    bool is_text = item->kind == GE_TREE_TEXT;
    *text = is_text ? item->text : "";
    if (strstr(*text, GE_TREE_NUL)) {
        return GE_TREE_FAIL(module, item, "text cannot hold a NUL character");
    }
    return is_text ? GE_OK : ge_tree_mismatch(module, item, what, "text");
}

ge_status ge_tree_number(ge_module *module, const ge_tree *item, const char *what, ge_type type,
                         void *element) {
    if (item->kind == GE_TREE_TEXT && ge_number_parse(item->text, type, element)) {
        return GE_OK;
    }
    if (item->kind == GE_TREE_TEXT && ge_number_type(item->text) != GE_TYPE_UNKNOWN) {
        return GE_TREE_FAIL(module, item, "%s is %.80s, which %s cannot hold", what, item->text,
                            ge_type_name(type));
    }
    return ge_tree_mismatch(module, item, what, type == GE_BOOL ? "true or false" : "a number");
}

ge_status ge_tree_type(ge_module *module, const ge_tree *item, ge_type *type) {
    const char *name = NULL;
    GE_TRY(ge_tree_text(module, item, "a type", &name));
    uint8_t number = 0;
    *type = ge_number_parse(name, GE_UINT8, &number) ? (ge_type)number : ge_type_from_name(name);
    if (number < GE_TYPE_LIMIT && ge_type_exists(*type)) {
        return GE_OK;
    }
    ge_status status = GE_TREE_FAIL(module, item, "unknown type '%.80s'", name);
    for (int known = GE_FLOAT32; known < GE_TYPE_LIMIT; known++) {
        if (ge_type_size((ge_type)known) > 0) {
            ge_error_append(&module->error, "%s%s", known == GE_FLOAT32 ? "; the types are " : ", ",
                            ge_type_name((ge_type)known));
        }
    }
    ge_error_append(&module->error, ", sequence(TYPE) and optional(TYPE)");
    return status;
}

static ge_status read_dimension(ge_module *module, const ge_tree *item, int64_t *size,
                                const char **name) {
    *size = GE_UNKNOWN;
    if (name && item->kind == GE_TREE_NULL) {
        return GE_OK;
    }
    if (name && item->kind == GE_TREE_TEXT && ge_number_type(item->text) == GE_TYPE_UNKNOWN) {
        *name = item->text[0] && strcmp(item->text, "?") != 0 ? item->text : NULL;
        return GE_OK;
    }
    GE_TRY(ge_tree_number(module, item, "a dimension", GE_INT64, size));
    if (*size < (name ? GE_UNKNOWN : 0)) {
        return GE_TREE_FAIL(module, item, "a dimension cannot be negative, but is %s", item->text);
    }
    return GE_OK;
}

ge_status ge_tree_shape(ge_module *module, const ge_tree *item, ge_tensor *tensor,
                        const char **names) {
    if (item->kind != GE_TREE_LIST) {
        return ge_tree_mismatch(module, item, "a shape", "a list such as [1, 3]");
    }
    ge_tree_locate(module, item);
    if (item->count > GE_MAX_RANK) {
        return ge_module_fail(module, GE_LIMIT, "the shape has rank %d, and the limit is %d",
                              item->count, GE_MAX_RANK);
    }
    tensor->rank = item->count;
    for (int32_t i = 0; i < item->count; i++) {
        GE_TRY(
            read_dimension(module, &item->items[i], &tensor->shape[i], names ? &names[i] : NULL));
    }
    ge_error error;
    ge_status status = ge_tensor_check_bounds(tensor, &error);
    return status == GE_OK ? GE_OK : ge_module_fail(module, status, "%s", error.message);
}
