/* An op's schema, parsed from the strings of its ge_op. */
#ifndef GE_CORE_PLUGIN_SCHEMA_H
#define GE_CORE_PLUGIN_SCHEMA_H

#include "base/arena.h"
#include "base/tensor.h"

#define GE_MAX_TYPE_VARIABLES 8

typedef struct ge_operand {
    const char *name;
    ge_type_set types;
    int32_t variable; /* -1 if the type is not tied to another operand's */
    bool optional, variadic;
    bool value_is_read; /* marked `!` */
} ge_operand;

typedef struct ge_attribute_schema {
    ge_attribute default_value; /* name and kind; the value too, if has_default */
    bool required, has_default;
    bool is_type;           /* an int that files may write as a type's name */
    bool is_file;           /* a uint8 tensor that files write as a path */
    const char *only_value; /* the default as written, if the op supports no other */
    const char **choices;
    int32_t choice_count;
} ge_attribute_schema;

/* The ops that the core itself gives meaning to. */
typedef enum ge_builtin {
    GE_BUILTIN_NONE,
    GE_BUILTIN_PARTIAL,
    GE_BUILTIN_SWITCH,
    GE_BUILTIN_CASE,
    GE_BUILTIN_CALL,
    GE_BUILTIN_WHILE,
    GE_BUILTIN_IF, /* in no graph: the reader of graph files spells it out */
    GE_BUILTIN_MAP,
    /* gengine.Append(list, item) gives `list` with `item` as one more row. A list without rows
     * takes any item. It has a plain kernel, which an executor may better by growing in place. */
    GE_BUILTIN_APPEND,
    GE_BUILTIN_YIELD,
    GE_BUILTIN_ASSERT,
    GE_BUILTIN_MISSING, /* a placeholder for an op that no plugin has, until the import fails */
    GE_BUILTIN_REGION   /* a delegate's region, in node->region */
} ge_builtin;

typedef struct ge_schema {
    ge_op op;
    ge_builtin builtin;
    bool has_effects; /* it is impure, and not just for being random */
    const char *plugin;
    ge_type_set known_types; /* by that plugin's ABI */
    GE_LIST(ge_operand) inputs, outputs;
    GE_LIST(ge_attribute_schema) attributes;
    struct ge_op_entry *entry; /* all that is registered under this op's name */
    struct ge_schema *older;
} ge_schema;

/* Fills in the operands and attributes, from `op` and `known_types`. */
ge_status ge_schema_parse(ge_schema *schema, ge_arena *arena, ge_error *error);
const ge_attribute_schema *ge_schema_attribute(const ge_schema *schema, const char *name);
/* The position of a word among the choices: -1 if it is none, and 0 if any word will do. */
int32_t ge_attribute_choice(const ge_attribute_schema *declared, const char *word);
/* The operand that describes a node's input or output `index`, or NULL. */
const ge_operand *ge_schema_input(const ge_schema *schema, int32_t index);
const ge_operand *ge_schema_output(const ge_schema *schema, int32_t index);
/* Appends a set to a message, as "float32, int32 or bool". */
void ge_error_append_types(ge_error *error, ge_type_set types);

#endif
