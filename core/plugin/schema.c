/* Parses the schema strings of a ge_op; plugin.h gives their grammar. */
#include "schema.h"

#include <locale.h>
#include <stdlib.h>

#define BIT(position) ((ge_type_set)1 << (position))
#define INTEGER_KINDS (BIT(GE_KIND_SIGNED) | BIT(GE_KIND_UNSIGNED))

typedef struct parser {
    ge_schema *schema;
    ge_arena *arena;
    ge_error *error;
    ge_operand variables[GE_MAX_TYPE_VARIABLES];
    int8_t variable_count;
} parser;

/* An item "name<marks>:rest", cut apart in place. */
typedef struct item {
    char *name, *rest;
    bool optional, variadic, value_is_read;
} item;

static ge_status refuse(const parser *state, const char *what, const char *text) {
    return GE_FAIL(state->error, GE_INVALID, "the schema of op '%s' has %s: '%s'",
                   state->schema->op.name, what, text);
}

/* The types that a word stands for: one by its name, or all of some kinds. The first words keep to
 * the types of ABI 1, so that a plugin that is built again meets no type that it does not know. */
static ge_type_set named_types(const char *word) {
    ge_type_set elements = BIT(GE_TYPE_LIMIT) - 1;
    if (strcmp(word, "all") == 0) {
        return elements;
    }
    if (strcmp(word, "narrow") == 0) {
        return elements & ~(BIT(GE_BFLOAT16) - 1);
    }
    if (strcmp(word, "sequence") == 0 || strcmp(word, "optional") == 0) {
        return BIT(word[0] == 's' ? GE_SEQUENCE_BIT : GE_OPTIONAL_BIT);
    }
    static const struct {
        char name[9];
        uint64_t kinds;
    } groups[] = {{"float", BIT(GE_KIND_FLOAT)},
                  {"signed", BIT(GE_KIND_SIGNED)},
                  {"unsigned", BIT(GE_KIND_UNSIGNED)},
                  {"integer", INTEGER_KINDS},
                  {"number", INTEGER_KINDS | BIT(GE_KIND_FLOAT)},
                  {"any", UINT64_MAX}};
    for (size_t i = 0; i < GE_COUNT_OF(groups); i++) {
        if (strcmp(groups[i].name, word) == 0) {
            ge_type_set types = 0;
            for (int type = 0; type < GE_TYPE_LIMIT; type++) {
                types |= (groups[i].kinds >> ge_type_describe(type)->kind & 1) << type;
            }
            return types & ge_types_of_abi(1);
        }
    }
    ge_type type = ge_type_from_name(word);
    return ge_type_is_container(type) ? 0 : BIT(type);
}

static ge_status parse_types(const parser *state, char *text, ge_type_set *types) {
    for (const char *word = strsep(&text, "|"); word; word = strsep(&text, "|")) {
        ge_type_set named = named_types(word) & state->schema->known_types;
        if (!named) {
            return refuse(state, "an unknown type or type variable", word);
        }
        *types |= named;
    }
    return GE_OK;
}

static ge_status add_variable(parser *state, const item *text) {
    if (state->variable_count == GE_MAX_TYPE_VARIABLES) {
        return refuse(state, "too many type variables", text->name);
    }
    ge_operand *variable = &state->variables[state->variable_count];
    *variable = (ge_operand){.name = text->name, .variable = state->variable_count++};
    return parse_types(state, text->rest, &variable->types);
}

static ge_status parse_operand(const parser *state, const item *text, ge_operand *operand) {
    *operand = (ge_operand){.variable = -1};
    for (int8_t i = 0; i < state->variable_count; i++) {
        if (strcmp(state->variables[i].name, text->rest) == 0) {
            *operand = state->variables[i];
        }
    }
    operand->name = text->name;
    operand->optional = text->optional;
    operand->variadic = text->variadic;
    operand->value_is_read = text->value_is_read;
    return operand->types ? GE_OK : parse_types(state, text->rest, &operand->types);
}

static ge_status add_input(parser *state, const item *text) {
    ge_operand operand;
    GE_TRY(parse_operand(state, text, &operand));
    return GE_PUSH(state->arena, &state->schema->inputs, operand) ? GE_OK : GE_NO_MEMORY;
}

static ge_status add_output(parser *state, const item *text) {
    ge_operand operand;
    GE_TRY(parse_operand(state, text, &operand));
    return GE_PUSH(state->arena, &state->schema->outputs, operand) ? GE_OK : GE_NO_MEMORY;
}

static ge_status parse_kind(const parser *state, char *text, ge_attribute_schema *declared) {
    declared->is_file = strcmp(text, "file") == 0;
    if (declared->is_file) {
        declared->default_value.kind = GE_ATTRIBUTE_TENSOR;
        return GE_OK;
    }
    static const char kinds[][8] = {"type",   "int",     "float",  "string", "ints",
                                    "floats", "strings", "tensor", "graph"};
    for (size_t i = 0; i < GE_COUNT_OF(kinds); i++) {
        if (strcmp(kinds[i], text) == 0) {
            declared->is_type = i == 0;
            declared->default_value.kind = i == 0 ? GE_ATTRIBUTE_INT : (ge_attribute_kind)i;
            return GE_OK;
        }
    }
    if (!strchr(text, '|')) {
        return refuse(state, "an unknown kind of attribute", text);
    }
    GE_LIST(const char *) choices = {0};
    for (const char *word = strsep(&text, "|"); word; word = strsep(&text, "|")) {
        if (!GE_PUSH(state->arena, &choices, word)) {
            return GE_NO_MEMORY;
        }
    }
    declared->default_value.kind = GE_ATTRIBUTE_STRING;
    declared->choices = choices.items;
    declared->choice_count = choices.count;
    return GE_OK;
}

static bool parse_float(const char *text, double *value) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    if (!plain) {
        return false;
    }
    char *end = NULL;
    *value = strtof_l(text, &end, plain);
    freelocale(plain);
    return end != text && *end == '\0';
}

static bool parse_default(const char *text, ge_attribute_schema *declared) {
    ge_attribute *value = &declared->default_value;
    if (value->kind == GE_ATTRIBUTE_STRING) {
        value->pointer = text;
        value->integer = ge_attribute_choice(declared, text);
        return value->integer >= 0;
    }
    if (value->kind == GE_ATTRIBUTE_FLOAT) {
        return parse_float(text, &value->real);
    }
    if (declared->is_type && ge_type_from_name(text) != GE_TYPE_UNKNOWN) {
        value->integer = ge_type_from_name(text);
        return true;
    }
    char *end = NULL;
    value->integer = strtoll(text, &end, 10);
    return value->kind == GE_ATTRIBUTE_INT && end != text && *end == '\0';
}

static ge_status add_attribute(parser *state, const item *text) {
    char *default_value = text->rest;
    char *kind = strsep(&default_value, "=");
    ge_attribute_schema declared = {.default_value.name = text->name,
                                    .required = !text->optional && !default_value,
                                    .has_default = default_value != NULL};
    GE_TRY(parse_kind(state, kind, &declared));
    if (default_value && *default_value == '=') {
        declared.only_value = ++default_value;
    }
    if (default_value && !parse_default(default_value, &declared)) {
        return refuse(state, "a default that does not fit its kind", text->name);
    }
    return GE_PUSH(state->arena, &state->schema->attributes, declared) ? GE_OK : GE_NO_MEMORY;
}

static ge_status parse_list(parser *state, const char *list,
                            ge_status (*add)(parser *, const item *)) {
    char *rest = ge_arena_string(state->arena, list);
    if (list && !rest) {
        return GE_NO_MEMORY;
    }
    for (char *word = strsep(&rest, " "); word; word = strsep(&rest, " ")) {
        if (*word == '\0') {
            continue;
        }
        item text = {.rest = word};
        text.name = strsep(&text.rest, ":");
        if (!text.rest) {
            return refuse(state, "an item without a colon", word);
        }
        char *marks = text.name + strcspn(text.name, "?*!");
        text.optional = strchr(marks, '?') != NULL;
        text.variadic = strchr(marks, '*') != NULL;
        text.value_is_read = strchr(marks, '!') != NULL;
        *marks = '\0';
        GE_TRY(add(state, &text));
    }
    return GE_OK;
}

ge_status ge_schema_parse(ge_schema *schema, ge_arena *arena, ge_error *error) {
    parser state = {.schema = schema, .arena = arena, .error = error};
    GE_TRY(parse_list(&state, schema->op.types, add_variable));
    GE_TRY(parse_list(&state, schema->op.inputs, add_input));
    GE_TRY(parse_list(&state, schema->op.outputs, add_output));
    return parse_list(&state, schema->op.attributes, add_attribute);
}

const ge_attribute_schema *ge_schema_attribute(const ge_schema *schema, const char *name) {
    for (int32_t i = 0; i < schema->attributes.count; i++) {
        if (strcmp(schema->attributes.items[i].default_value.name, name) == 0) {
            return &schema->attributes.items[i];
        }
    }
    return NULL;
}

int32_t ge_attribute_choice(const ge_attribute_schema *declared, const char *word) {
    for (int32_t i = 0; i < declared->choice_count; i++) {
        if (strcmp(declared->choices[i], word) == 0) {
            return i;
        }
    }
    return declared->choice_count > 0 ? -1 : 0;
}

static const ge_operand *operand_at(const ge_operand *operands, int32_t count, int32_t index) {
    if (index < count) {
        return &operands[index];
    }
    return count > 0 && operands[count - 1].variadic ? &operands[count - 1] : NULL;
}

const ge_operand *ge_schema_input(const ge_schema *schema, int32_t index) {
    return operand_at(schema->inputs.items, schema->inputs.count, index);
}

const ge_operand *ge_schema_output(const ge_schema *schema, int32_t index) {
    return operand_at(schema->outputs.items, schema->outputs.count, index);
}

void ge_error_append_types(ge_error *error, ge_type_set types) {
    while (types) {
        ge_type type = ge_types_first(types);
        types &= types - 1;
        const char *separator = types & (types - 1) ? ", " : " or ";
        ge_error_append(error, "%s%s", ge_type_name(type), types ? separator : "");
    }
}
