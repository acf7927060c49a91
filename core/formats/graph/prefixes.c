/* A Call's `weights`, which lets one subgraph serve every module of a checkpoint that has its form.
 * The subgraph is read again for each prefix, and so the compiler sees plain constants. */
#include "reader.h"

/* What follows `prefix` in the name of each weight that has it, one at a time. */
static const char *next_rest(const ge_scope *scope, const char *prefix, size_t *position) {
    const ge_map *weights = &scope->weights.entries;
    size_t length = strlen(prefix);
    while (*position < weights->capacity) {
        const char *name = weights->entries[(*position)++].key;
        if (name && strncmp(name, prefix, length) == 0) {
            return name + length;
        }
    }
    return NULL;
}

/* One more than the highest number after the prefix, so that a missing layer is an error. */
static int32_t count_layers(const ge_scope *scope, const char *prefix) {
    long count = 1;
    size_t position = 0;
    for (const char *rest; (rest = next_rest(scope, prefix, &position));) {
        size_t digits = strspn(rest, "0123456789");
        if (digits > 0 && digits < 9 && rest[digits] == '.') {
            count = ge_max(count, strtol(rest, NULL, 10) + 1);
        }
    }
    return (int32_t)count;
}

ge_status ge_read_prefixes(ge_graph_reader *reader, const ge_tree *item, ge_prefixes *prefixes) {
    const char *text = NULL;
    GE_TRY(ge_tree_text(reader->module, item, "'weights'", &text));
    const char *star = strchr(text, '*');
    if (star && star[1]) {
        return GE_TREE_FAIL(reader->module, item, "a '*' stands only at the end, as in layers.*");
    }
    int length = (int)strcspn(text, "*");
    const char *dot = star || (length > 0 && text[length - 1] == '.') ? "" : ".";
    prefixes->start = ge_arena_format(reader->scope->arena, "%s%.*s%s",
                                      reader->prefix ? reader->prefix : "", length, text, dot);
    if (!prefixes->start) {
        return ge_module_fail_memory(reader->module);
    }
    prefixes->layers = star ? count_layers(reader->scope, prefixes->start) : 0;
    return GE_OK;
}

ge_status ge_prefix_at(ge_scope *scope, const ge_prefixes *prefixes, int32_t layer,
                       const char **prefix) {
    *prefix = prefixes->layers ? ge_arena_format(scope->arena, "%s%d.", prefixes->start, layer)
                               : prefixes->start;
    if (!*prefix) {
        return ge_module_fail_memory(scope->module);
    }
    return next_rest(scope, *prefix, &(size_t){0})
               ? GE_OK
               : ge_module_fail(scope->module, GE_INVALID, "no weight's name starts with '%s'",
                                *prefix);
}

const char *ge_prefixed_weight(const ge_graph_reader *reader, const char *name) {
    if (!reader->prefix) {
        return NULL;
    }
    const char *whole = ge_arena_format(reader->scope->arena, "%s%s", reader->prefix, name);
    if (!whole) {
        ge_module_fail_memory(reader->module);
    }
    return whole && ge_map_get(&reader->scope->weights.entries, whole) ? whole : NULL;
}

ge_status ge_find_instance(ge_scope *scope, ge_subgraph *subgraph, const char *prefix,
                           ge_graph **graph) {
    const ge_tree *body = subgraph->key + 1;
    const char *key = prefix ? prefix : "";
    *graph = ge_tree_find(body, "import") ? subgraph->first : ge_map_get(&subgraph->instances, key);
    if (*graph) {
        return GE_OK;
    }
    ge_tree_locate(scope->module, subgraph->key);
    *graph = subgraph->instances.count == 0 ? subgraph->first
                                            : ge_ir_add_graph(scope->module, subgraph->key->text);
    return *graph && ge_map_put(&subgraph->instances, scope->arena, key, *graph) &&
                   GE_PUSH(scope->arena, &scope->instances, (ge_instance){body, prefix, *graph})
               ? GE_OK
               : ge_module_fail_memory(scope->module);
}
