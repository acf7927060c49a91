/* Checks, copies, finds and compares the attributes of nodes. */
#include "node.h"

#include <stdio.h>

static const char *kind_name(ge_attribute_kind kind) {
    static const char names[][20] = {"nothing known",     "an integer",         "a number",
                                     "a string",          "a list of integers", "a list of numbers",
                                     "a list of strings", "a tensor",           "a graph"};
    return names[kind >= GE_ATTRIBUTE_INT && kind <= GE_ATTRIBUTE_GRAPH ? kind : 0];
}

static bool is_list(ge_attribute_kind kind) {
    return kind >= GE_ATTRIBUTE_INTS && kind <= GE_ATTRIBUTE_STRINGS;
}

/* An integer will do for a number, and one item or an empty list for any list. */
static bool converts(const ge_attribute *given, ge_attribute_kind kind) {
    int list_offset = GE_ATTRIBUTE_INTS - GE_ATTRIBUTE_INT;
    if (is_list(given->kind) && (!is_list(kind) || given->count <= 0)) {
        return is_list(kind) && given->count == 0;
    }
    if (given->kind >= GE_ATTRIBUTE_STRING && !given->pointer) {
        return false;
    }
    int from = (int)given->kind - (is_list(given->kind) ? list_offset : 0);
    int to = (int)kind - (is_list(kind) ? list_offset : 0);
    return from == to || (from == GE_ATTRIBUTE_INT && to == GE_ATTRIBUTE_FLOAT);
}

static size_t item_size(ge_attribute_kind list) {
    return list == GE_ATTRIBUTE_INTS     ? sizeof(int64_t)
           : list == GE_ATTRIBUTE_FLOATS ? sizeof(float)
                                         : sizeof(char *);
}

static int64_t integer_at(const ge_attribute *given, int32_t index) {
    return is_list(given->kind) ? ((const int64_t *)given->pointer)[index] : given->integer;
}

/* ONNX stores float32, so a file and its conversion agree only if every source is rounded so. */
static float float_at(const ge_attribute *given, int32_t index) {
    if (given->kind == GE_ATTRIBUTE_FLOATS) {
        return ((const float *)given->pointer)[index];
    }
    return given->kind == GE_ATTRIBUTE_FLOAT ? (float)given->real : (float)integer_at(given, index);
}

static void copy_list(ge_module *module, const ge_attribute *given, ge_attribute *kept) {
    kept->count = is_list(given->kind) ? given->count : 1;
    void *items = ge_arena_allocate(&module->arena, kept->count, item_size(kept->kind));
    kept->pointer = items;
    for (int32_t i = 0; items && i < kept->count; i++) {
        if (kept->kind == GE_ATTRIBUTE_INTS) {
            ((int64_t *)items)[i] = integer_at(given, i);
        } else if (kept->kind == GE_ATTRIBUTE_FLOATS) {
            ((float *)items)[i] = float_at(given, i);
        } else {
            const char *text = is_list(given->kind) && given->pointer
                                   ? ((const char *const *)given->pointer)[i]
                                   : given->pointer;
            ((const char **)items)[i] = ge_module_copy_string(module, text ? text : "");
        }
    }
    if (!items) {
        ge_module_fail_memory(module);
    }
}

static void copy_word(const ge_node *node, const ge_attribute_schema *declared, const char *word,
                      ge_attribute *kept) {
    kept->integer = ge_attribute_choice(declared, word);
    if (kept->integer >= 0) {
        kept->pointer = ge_module_copy_string(node->graph->module, word);
        return;
    }
    ge_error choices = {0};
    for (int32_t i = 0; i < declared->choice_count; i++) {
        ge_error_append(&choices, "%s%s", i > 0 ? ", " : "", declared->choices[i]);
    }
    ge_node_fail(node, GE_INVALID, "attribute '%s' is '%s', and must be one of %s", kept->name,
                 word, choices.message);
}

/* The bytes that decide an attribute's value. Lists of strings, tensors and graphs are told apart
 * by address, which at worst misses a match. */
static const void *identity(const ge_attribute *attribute, size_t *size) {
    switch (attribute->kind) {
    case GE_ATTRIBUTE_INT:
        *size = sizeof attribute->integer;
        return &attribute->integer;
    case GE_ATTRIBUTE_FLOAT:
        *size = sizeof attribute->real;
        return &attribute->real;
    case GE_ATTRIBUTE_STRING:
        *size = strlen(attribute->pointer);
        return attribute->pointer;
    case GE_ATTRIBUTE_INTS:
    case GE_ATTRIBUTE_FLOATS:
    case GE_ATTRIBUTE_STRINGS:
        *size = (size_t)attribute->count * item_size(attribute->kind);
        return attribute->pointer;
    default:
        *size = sizeof attribute->pointer;
        return &attribute->pointer;
    }
}

/* Of two attributes of one kind. */
static bool same_value(const ge_attribute *a, const ge_attribute *b) {
    size_t a_size = 0;
    size_t b_size = 0;
    const void *a_bytes = identity(a, &a_size);
    const void *b_bytes = identity(b, &b_size);
    return a_size == b_size && memcmp(a_bytes, b_bytes, a_size) == 0;
}

static void note_unsupported(const ge_node *node, const char *text) {
    if (node->graph->module->is_importing) {
        ge_module_note_missing(node->graph->module, text);
    } else {
        ge_node_fail(node, GE_UNSUPPORTED, "%s is not supported", text);
    }
}

/* A type of 0 is how ONNX leaves it to the op. */
static void check_support(const ge_node *node, const ge_attribute_schema *declared,
                          const ge_attribute *kept) {
    char text[200];
    if (declared->only_value && !same_value(kept, &declared->default_value)) {
        snprintf(text, sizeof text, "%s with %s other than %s", node->schema->op.name, kept->name,
                 declared->only_value);
        note_unsupported(node, text);
    } else if (declared->is_type && kept->integer != 0 &&
               !ge_types_have(node->schema->known_types, kept->integer)) {
        snprintf(text, sizeof text, "%s with ONNX type %lld as '%s'", node->schema->op.name,
                 (long long)kept->integer, kept->name);
        note_unsupported(node, text);
    }
}

static ge_status copy_attribute(const ge_node *node, const ge_attribute_schema *declared,
                                const ge_attribute *given, ge_attribute *kept) {
    ge_module *module = node->graph->module;
    *kept =
        (ge_attribute){.name = declared->default_value.name, .kind = declared->default_value.kind};
    if (!converts(given, kept->kind)) {
        return ge_node_fail(node, GE_INVALID, "attribute '%s' is %s, and must be %s", kept->name,
                            kind_name(given->kind), kind_name(kept->kind));
    }
    if (is_list(kept->kind)) {
        copy_list(module, given, kept);
    } else if (kept->kind == GE_ATTRIBUTE_STRING) {
        copy_word(node, declared, given->pointer, kept);
    } else if (declared->is_file && ((const ge_tensor *)given->pointer)->type != GE_UINT8) {
        ge_node_fail(node, GE_INVALID, "attribute '%s' must be a path, or a file's bytes as uint8",
                     kept->name);
    } else if (kept->kind == GE_ATTRIBUTE_TENSOR) {
        ge_constant *constant = ge_constant_create(module, given->pointer, false);
        kept->pointer = constant ? &constant->tensor : NULL;
    } else if (kept->kind == GE_ATTRIBUTE_GRAPH) {
        kept->pointer = given->pointer;
    } else if (kept->kind == GE_ATTRIBUTE_FLOAT) {
        kept->real = float_at(given, 0);
    } else {
        kept->integer = given->integer;
    }
    GE_TRY(module->error.status);
    check_support(node, declared, kept);
    return module->error.status;
}

static const ge_attribute *own_attribute(const ge_node *node, const char *name) {
    for (int32_t i = 0; i < node->attribute_count; i++) {
        if (strcmp(node->attributes[i].name, name) == 0) {
            return &node->attributes[i];
        }
    }
    return NULL;
}

const ge_attribute *ge_ir_attribute(const ge_node *node, const char *name) {
    const ge_attribute *own = own_attribute(node, name);
    const ge_attribute_schema *declared = own ? NULL : ge_schema_attribute(node->schema, name);
    return declared && declared->has_default ? &declared->default_value : own;
}

/* In another runtime's model it is a feature that gengine lacks, and joins the list of those. */
static ge_status fail_unknown(const ge_node *node, const char *name) {
    if (node->graph->module->is_importing) {
        char text[200];
        snprintf(text, sizeof text, "%s with attribute %s", node->schema->op.name, name);
        ge_module_note_missing(node->graph->module, text);
        return node->graph->module->error.status;
    }
    ge_suggestion suggestion = {.word = name};
    for (int32_t i = 0; i < node->schema->attributes.count; i++) {
        ge_suggest(&suggestion, node->schema->attributes.items[i].default_value.name);
    }
    ge_error hint = {0};
    ge_error_suggest(&hint, &suggestion);
    return ge_node_fail(node, GE_INVALID, "unknown attribute '%s'%s", name, hint.message);
}

ge_status ge_ir_set_attributes(ge_node *node, const ge_attribute *attributes, int32_t count) {
    ge_module *module = node->graph->module;
    ge_attribute *kept = count > 0 ? ge_arena_allocate(&module->arena, count, sizeof *kept) : NULL;
    if (count > 0 && !kept) {
        return ge_module_fail_memory(module);
    }
    node->attributes = kept;
    for (int32_t i = 0; i < count; i++) {
        const char *name = attributes[i].name ? attributes[i].name : "";
        const ge_attribute_schema *declared = ge_schema_attribute(node->schema, name);
        if (!declared) {
            GE_TRY(fail_unknown(node, name));
            continue;
        }
        if (own_attribute(node, name)) {
            return ge_node_fail(node, GE_INVALID, "attribute '%s' is given twice", name);
        }
        GE_TRY(copy_attribute(node, declared, &attributes[i], &kept[node->attribute_count]));
        node->attribute_count++;
    }
    for (int32_t i = 0; i < node->schema->attributes.count; i++) {
        const ge_attribute_schema *declared = &node->schema->attributes.items[i];
        if (declared->required && !own_attribute(node, declared->default_value.name)) {
            return ge_node_fail(node, GE_INVALID, "lacks the attribute '%s', which is %s",
                                declared->default_value.name,
                                kind_name(declared->default_value.kind));
        }
    }
    return GE_OK;
}

bool ge_node_same_attributes(const ge_node *a, const ge_node *b) {
    bool same = a->attribute_count == b->attribute_count;
    for (int32_t i = 0; same && i < a->attribute_count; i++) {
        same = a->attributes[i].name == b->attributes[i].name &&
               same_value(&a->attributes[i], &b->attributes[i]);
    }
    return same;
}

uint64_t ge_node_hash_attributes(const ge_node *node, uint64_t hash) {
    for (int32_t i = 0; i < node->attribute_count; i++) {
        size_t size = 0;
        const void *bytes = identity(&node->attributes[i], &size);
        hash = ge_hash(hash, bytes, size);
    }
    return hash;
}
