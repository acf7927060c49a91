/* A YAML or JSON document as a compact tree, with aliases and merge keys resolved.
 * Failures go to module->error, at the item's position in module->location.file. */
#ifndef GE_CORE_FORMATS_TREE_TREE_H
#define GE_CORE_FORMATS_TREE_TREE_H

#include "ir/node.h"

typedef enum ge_tree_kind {
    GE_TREE_NULL,
    GE_TREE_TEXT,
    GE_TREE_LIST,
    GE_TREE_MAPPING,
    GE_TREE_CONSTANT /* only from a builder */
} ge_tree_kind;

/* In `text`, a NUL has its overlong form, so that it does not end the text. */
#define GE_TREE_NUL "\xc0\x80"

/* As a `text_column`: YAML took a "!" before the text for a tag. */
enum { GE_TREE_LOST_BANG = -1 };

typedef struct ge_tree {
    ge_tree_kind kind;
    union {
        int32_t count;       /* of a list's items, or of a mapping's pairs */
        int32_t text_column; /* where text starts, if it stands on its line as it is; or else 0 */
    };
    int32_t line, column;
    union {
        const char *text;            /* a null has its spelling */
        const struct ge_tree *items; /* a mapping's are key, value, key, ...; keys have `text` */
        ge_constant *constant;
    };
} ge_tree;

/* -- yaml.c -- */

/* Without `has_positions` the text is no file of its own, and lines are left at 0. */
ge_status ge_tree_parse(ge_module *module, ge_arena *arena, const void *bytes, size_t size,
                        bool has_positions, ge_tree *root);

/* -- json.c -- */

/* For JSON, some of which libyaml refuses. Keys may repeat, and lines are left at 0. */
ge_status ge_json_parse(ge_module *module, ge_arena *arena, const void *bytes, size_t size,
                        ge_tree *root);
/* The character of an escape such as \u00e9, or of two that are a surrogate pair; or else -1. */
long ge_json_code_point(const char *text, const char *end);

/* -- tree.c. `what` names the item in a message. -- */

static inline const ge_tree *ge_tree_key(const ge_tree *mapping, int32_t index) {
    return &mapping->items[2 * (size_t)index];
}
static inline const ge_tree *ge_tree_value(const ge_tree *mapping, int32_t index) {
    return ge_tree_key(mapping, index) + 1;
}

/* Moves module->location to the item. */
void ge_tree_locate(ge_module *module, const ge_tree *item);
#define GE_TREE_FAIL(module, item, ...)                                                            \
    (ge_tree_locate(module, item), ge_module_fail(module, GE_INVALID, __VA_ARGS__), GE_INVALID)
/* Fails with "`what` must be `wanted`", and says what it is instead. */
ge_status ge_tree_mismatch(ge_module *module, const ge_tree *item, const char *what,
                           const char *wanted);

/* The value of a key, or NULL if it is absent or null or this is no mapping. */
const ge_tree *ge_tree_find(const ge_tree *mapping, const char *key);
/* Fails unless this is a mapping whose keys are among the NULL-ended `keys`, or start with "x-". */
ge_status ge_tree_check_keys(ge_module *module, const ge_tree *mapping, const char *what,
                             const char *const *keys);
/* A list's items. Anything else stands for a list of one, and NULL for an empty list. */
const ge_tree *ge_tree_items(const ge_tree *item, int32_t *count);

ge_status ge_tree_text(ge_module *module, const ge_tree *item, const char *what, const char **text);
ge_status ge_tree_number(ge_module *module, const ge_tree *item, const char *what, ge_type type,
                         void *element);
/* By NumPy's name or ONNX's number. */
ge_status ge_tree_type(ge_module *module, const ge_tree *item, ge_type *type);
/* Sets the rank and shape. With `names`, a dimension may be a word, ~ or -1. */
ge_status ge_tree_shape(ge_module *module, const ge_tree *item, ge_tensor *tensor,
                        const char **names);

#endif
