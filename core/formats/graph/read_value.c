/* Reads a graph file's constants, and the types and shapes of its ports. */
#include "reader.h"

void ge_suggest_keys(ge_suggestion *suggestion, const ge_map *map) {
    for (size_t i = 0; i < map->capacity; i++) {
        if (map->entries[i].key) {
            ge_suggest(suggestion, map->entries[i].key);
        }
    }
}

ge_status ge_read_named_file(ge_module *module, const ge_tree *item, const char *what,
                             ge_mapping *file) {
    const char *path = NULL;
    GE_TRY(ge_tree_text(module, item, what, &path));
    ge_tree_locate(module, item);
    char resolved[PATH_MAX];
    GE_TRY(ge_file_resolve(module, path, resolved));
    return ge_module_open_file(module, resolved, false, file);
}

static ge_constant *read_file(ge_module *module, const ge_tree *item, const ge_port *wanted) {
    ge_mapping file = {0};
    if (ge_read_named_file(module, item, "'file'", &file) != GE_OK) {
        return NULL;
    }
    ge_constant *constant = ge_tensor_file_read(module, &file, wanted);
    if (!constant) {
        ge_error_locate(&module->error, &module->location);
    }
    return constant;
}

static ge_constant *read_weight(ge_scope *scope, const ge_tree *item, const ge_tensor *wanted) {
    ge_module *module = scope->module;
    const char *name = NULL;
    if (ge_tree_text(module, item, "'weight'", &name) != GE_OK) {
        return NULL;
    }
    ge_tree_locate(module, item);
    if (!ge_map_get(&scope->weights.entries, name)) {
        ge_module_fail(module, GE_INVALID, "the weights have no tensor '%s'", name);
        ge_suggestion suggestion = {.word = name};
        ge_suggest_keys(&suggestion, &scope->weights.entries);
        ge_error_suggest(&module->error, &suggestion);
        return NULL;
    }
    return ge_weights_read(module, &scope->weights, name, wanted->type);
}

ge_status ge_read_port_type(ge_module *module, const ge_tree *item, ge_port *port, bool may_vary) {
    const ge_tree *type = ge_tree_find(item, "type");
    const ge_tree *shape = ge_tree_find(item, "shape");
    const ge_tree *rate = ge_tree_find(item, "sample_rate");
    if (type) {
        GE_TRY(ge_tree_type(module, type, &port->tensor.type));
    }
    if (shape && ge_type_is_container(port->tensor.type)) {
        return GE_TREE_FAIL(module, shape, "%s has no shape, since its items may differ in theirs",
                            ge_type_text(port->tensor.type).text);
    }
    if (shape) {
        GE_TRY(
            ge_tree_shape(module, shape, &port->tensor, may_vary ? port->dimension_names : NULL));
    }
    return rate ? ge_read_sample_rate(module, rate, port) : GE_OK;
}

ge_status ge_read_quantization(ge_module *module, const ge_tree *item, ge_port *port) {
    const ge_tree *scale = ge_tree_find(item, "scale");
    const ge_tree *zero_point = ge_tree_find(item, "zero_point");
    if (scale) {
        GE_TRY(ge_tree_number(module, scale, "'scale'", GE_FLOAT64, &port->scale));
    }
    return zero_point
               ? ge_tree_number(module, zero_point, "'zero_point'", GE_INT64, &port->zero_point)
               : GE_OK;
}

/* Lets the mapping's own type, shape and sample rate replace the wanted ones. */
static ge_status read_declaration(ge_module *module, const ge_tree *item, ge_port *port) {
    static const char *const keys[] = {"type", "shape",  "sample_rate", "value",
                                       "file", "weight", NULL};
    GE_TRY(ge_tree_check_keys(module, item, "a tensor", keys));
    GE_TRY(ge_read_port_type(module, item, port, false));
    int sources = 0;
    for (size_t i = 3; keys[i]; i++) {
        sources += ge_tree_find(item, keys[i]) != NULL;
    }
    return sources == 1
               ? GE_OK
               : GE_TREE_FAIL(module, item, "a tensor needs one of 'value', 'file' and 'weight'");
}

static ge_constant *read_data(ge_scope *scope, const ge_tree *item, ge_port *port) {
    ge_module *module = scope->module;
    const ge_tensor *wanted = &port->tensor;
    if (item->kind == GE_TREE_CONSTANT) {
        item->constant->references++;
        return item->constant;
    }
    if (item->kind != GE_TREE_MAPPING) {
        return ge_literal_read(module, item, wanted, true);
    }
    if (read_declaration(module, item, port) != GE_OK) {
        return NULL;
    }
    const ge_tree *file = ge_tree_find(item, "file");
    const ge_tree *weight = ge_tree_find(item, "weight");
    if (file) {
        return read_file(module, file, port);
    }
    return weight ? read_weight(scope, weight, wanted)
                  : ge_literal_read(module, ge_tree_find(item, "value"), wanted, true);
}

/* A weight may still be in 16 bits. */
static ge_constant *read_checked(ge_scope *scope, const ge_tree *item, const ge_port *port) {
    ge_port stated = port ? *port : (ge_port){.size = sizeof stated, .tensor.rank = GE_UNKNOWN};
    ge_constant *constant = read_data(scope, item, &stated);
    if (!constant) {
        return NULL;
    }
    const ge_tensor *wanted = port ? &port->tensor : NULL;
    ge_tensor declared = stated.tensor;
    const ge_tensor *found = &constant->tensor;
    declared.type = found->type;
    if (wanted &&
        ((wanted->type && wanted->type != found->type) || !ge_tensor_shapes_agree(found, wanted))) {
        declared = *wanted;
    } else if (ge_tensor_shapes_agree(found, &declared)) {
        return constant;
    }
    (void)GE_TREE_FAIL(scope->module, item, "the data is %s, but %s is declared",
                       ge_tensor_text(found).text, ge_tensor_text(&declared).text);
    ge_constant_release(scope->module, constant);
    return NULL;
}

ge_constant *ge_read_tensor(ge_scope *scope, const ge_tree *item, const ge_port *port) {
    ge_constant *constant = read_checked(scope, item, port);
    return constant && constant->halves && !ge_constant_align(scope->module, constant) ? NULL
                                                                                       : constant;
}

/* Takes over the caller's reference. Accepts NULL after a failure. */
static ge_status keep_constant(ge_scope *scope, const char *name, ge_constant *constant) {
    if (constant && !ge_map_put(&scope->constants, scope->arena, name, constant)) {
        ge_constant_release(scope->module, constant);
        return ge_module_fail_memory(scope->module);
    }
    return scope->module->error.status;
}

ge_status ge_read_constants(ge_scope *scope, const ge_tree *constants) {
    if (constants->kind != GE_TREE_MAPPING) {
        return ge_tree_mismatch(scope->module, constants, "'constants'", "a mapping by name");
    }
    for (int32_t i = 0; i < constants->count; i++) {
        const ge_tree *name = ge_tree_key(constants, i);
        const ge_tree *item = ge_tree_value(constants, i);
        if (ge_map_get(&scope->weights.entries, name->text) && !ge_tree_find(item, "weight")) {
            return GE_TREE_FAIL(scope->module, name,
                                "'%s' is defined both here and in %s; rename or remove one",
                                name->text, scope->weights.path);
        }
        GE_TRY(keep_constant(scope, name->text, read_checked(scope, item, NULL)));
    }
    return GE_OK;
}

bool ge_scope_has_constant(const ge_scope *scope, const char *name) {
    return ge_map_get(&scope->constants, name) || ge_map_get(&scope->weights.entries, name);
}

ge_constant *ge_scope_constant(ge_scope *scope, const char *name) {
    if (!ge_map_get(&scope->constants, name) && ge_map_get(&scope->weights.entries, name)) {
        keep_constant(scope, name,
                      ge_weights_read(scope->module, &scope->weights, name, GE_TYPE_UNKNOWN));
    }
    return ge_map_get(&scope->constants, name);
}
