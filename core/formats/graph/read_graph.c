/* Reads the sections of a graph file: version, weights, subgraphs, inputs, nodes and outputs. */
#include "reader.h"

#define GRAPH_KEYS "inputs", "state", "nodes", "outputs", "opset", "bind_dimensions"

/* `item` is a mapping, a type's name, or null. */
static ge_status read_port(ge_module *module, const ge_tree *item, ge_port *port) {
    static const char *const keys[] = {"type",       "shape",       "default", "scale",
                                       "zero_point", "sample_rate", NULL};
    if (item->kind == GE_TREE_NULL) {
        return GE_OK;
    }
    if (item->kind == GE_TREE_TEXT) {
        return ge_tree_type(module, item, &port->tensor.type);
    }
    GE_TRY(ge_tree_check_keys(module, item, "an input", keys));
    GE_TRY(ge_read_port_type(module, item, port, true));
    return ge_read_quantization(module, item, port);
}

static ge_status check_input(const ge_graph_reader *reader, const ge_tree *name,
                             const ge_port *port, bool has_default) {
    ge_module *module = reader->module;
    bool is_main = reader->graph == module->graphs.items[0];
    if (ge_map_get(&reader->values, port->name)) {
        return GE_TREE_FAIL(module, name, "the input '%s' is repeated", port->name);
    }
    if (is_main && ge_scope_has_constant(reader->scope, port->name)) {
        return GE_TREE_FAIL(module, name, "'%s' is both an input and a constant; rename one",
                            port->name);
    }
    if (is_main && port->tensor.type == GE_TYPE_UNKNOWN && !has_default) {
        return GE_TREE_FAIL(module, name,
                            "the input '%s' needs a type, as in {type: float32, shape: [1]}",
                            port->name);
    }
    return GE_OK;
}

static ge_status read_input(ge_graph_reader *reader, const ge_tree *name, const ge_tree *item) {
    ge_module *module = reader->module;
    ge_port port = {.size = sizeof port, .tensor = {.rank = GE_UNKNOWN}};
    GE_TRY(ge_tree_text(module, name, "an input's name", &port.name));
    GE_TRY(read_port(module, item, &port));
    const ge_tree *given = ge_tree_find(item, "default");
    GE_TRY(check_input(reader, name, &port, given != NULL));
    ge_constant *default_value = given ? ge_read_tensor(reader->scope, given, &port) : NULL;
    GE_TRY(module->error.status);
    if (default_value) {
        port.tensor.type = default_value->tensor.type;
    }
    ge_tree_locate(module, name);
    ge_value *value = ge_ir_add_input(reader->graph, &port, default_value);
    if (default_value) {
        ge_constant_release(module, default_value);
    }
    return value && ge_map_put(&reader->values, reader->scope->arena, port.name, value)
               ? GE_OK
               : ge_module_fail_memory(module);
}

/* A mapping by name, a bare name, or a list of both. */
static ge_status read_inputs(ge_graph_reader *reader, const ge_tree *inputs) {
    int32_t count = 0;
    const ge_tree *items = ge_tree_items(inputs, &count);
    for (int32_t i = 0; i < count; i++) {
        const ge_tree *item = &items[i];
        if (item->kind != GE_TREE_MAPPING) {
            GE_TRY(read_input(reader, item, &(ge_tree){.kind = GE_TREE_NULL}));
            continue;
        }
        for (int32_t j = 0; j < item->count; j++) {
            GE_TRY(read_input(reader, ge_tree_key(item, j), ge_tree_value(item, j)));
        }
    }
    return GE_OK;
}

static ge_status read_output(ge_graph_reader *reader, const ge_tree *item) {
    static const char *const keys[] = {"name", "value", "scale", "zero_point", NULL};
    ge_module *module = reader->module;
    ge_port port = {.size = sizeof port, .tensor = {.rank = GE_UNKNOWN}};
    const ge_tree *name = item;
    if (item->kind == GE_TREE_MAPPING) {
        GE_TRY(ge_tree_check_keys(module, item, "an output", keys));
        GE_TRY(ge_read_quantization(module, item, &port));
        name = ge_tree_find(item, "name");
        if (!name) {
            return GE_TREE_FAIL(module, item, "the output has no 'name'");
        }
    }
    /* A model's outputs need names, and a subgraph's may be literals. */
    bool is_main = reader->graph->index == 0;
    if (is_main || item->kind != GE_TREE_LIST) {
        GE_TRY(ge_tree_text(module, name, "an output's name", &port.name));
    }
    const ge_tree *source = ge_tree_find(item, "value");
    ge_value *value = NULL;
    GE_TRY((is_main ? ge_read_value : ge_read_operand)(reader, source ? source : name, &value));
    ge_ir_add_output(reader->graph, value, &port);
    return module->error.status;
}

static ge_status read_sections(ge_graph_reader *reader, const ge_tree *body) {
    ge_module *module = reader->module;
    const ge_tree *opset = ge_tree_find(body, "opset");
    const ge_tree *binds = ge_tree_find(body, "bind_dimensions");
    const ge_tree *nodes = ge_tree_find(body, "nodes");
    if (opset) {
        GE_TRY(ge_read_opset(module, opset, &reader->opset));
    }
    reader->graph->binds_dimension_names = true;
    if (binds) {
        GE_TRY(ge_tree_number(module, binds, "'bind_dimensions'", GE_BOOL,
                              &reader->graph->binds_dimension_names));
    }
    GE_TRY(read_inputs(reader, ge_tree_find(body, "inputs")));
    GE_TRY(ge_read_states(reader, ge_tree_find(body, "state")));
    if (nodes && nodes->kind != GE_TREE_LIST) {
        return ge_tree_mismatch(module, nodes, "'nodes'", "a list, with '- ' before each node");
    }
    reader->unlisted_nodes = nodes;
    for (int32_t i = 0; nodes && i < nodes->count; i++) {
        GE_TRY(ge_read_node(reader, &nodes->items[i]));
    }
    int32_t count = 0;
    const ge_tree *outputs = ge_tree_items(ge_tree_find(body, "outputs"), &count);
    if (!outputs && (reader->graph == module->graphs.items[0] || !ge_tree_find(body, "outputs"))) {
        return GE_TREE_FAIL(module, body, "the graph has no outputs; name them in 'outputs: [y]'");
    }
    for (int32_t i = 0; i < count; i++) {
        GE_TRY(read_output(reader, &outputs[i]));
    }
    GE_TRY(ge_read_next_values(reader, ge_tree_find(body, "state")));
    return ge_check_values_defined(reader);
}

/* `reader` starts with its scope, its graph, and the opset that holds around that. */
static ge_status read_graph(ge_graph_reader *reader, const ge_tree *body) {
    reader->module = reader->scope->module;
    reader->node_arena.heap = reader->module->heap;
    ge_status status = read_sections(reader, body);
    ge_arena_clear(&reader->node_arena);
    return status;
}

/* Leaves `*path` NULL if the key is absent. */
static ge_status read_path(ge_module *module, const ge_tree *mapping, const char *key,
                           const char **path) {
    const ge_tree *item = ge_tree_find(mapping, key);
    if (item) {
        char resolved[PATH_MAX];
        GE_TRY(ge_tree_text(module, item, key, path));
        ge_tree_locate(module, item);
        GE_TRY(ge_file_resolve(module, *path, resolved));
        *path = ge_module_copy_string(module, resolved);
    }
    return module->error.status;
}

/* Reads an import at once, and leaves any other subgraph empty. `key` is what names it. */
static ge_status declare_subgraph(ge_scope *scope, const char *name, const ge_tree *key,
                                  const ge_tree *body, ge_graph **graph) {
    static const char *const import_keys[] = {"import", "weights", NULL};
    static const char *const keys[] = {GRAPH_KEYS, "import", NULL};
    ge_module *module = scope->module;
    if (ge_tree_find(body, "import")) {
        const char *path = NULL;
        const char *weights = NULL;
        GE_TRY(ge_tree_check_keys(module, body, "an import", import_keys));
        GE_TRY(read_path(module, body, "weights", &weights));
        GE_TRY(read_path(module, body, "import", &path));
        return ge_read_import(scope->loader, name, path, weights, graph);
    }
    GE_TRY(ge_tree_check_keys(module, body, "a subgraph", keys));
    ge_tree_locate(module, key);
    *graph = ge_ir_add_graph(module, name);
    return module->error.status;
}

ge_status ge_read_body(ge_graph_reader *outer, const char *name, const char *prefix,
                       const ge_tree *item, ge_body *body) {
    GE_TRY(declare_subgraph(outer->scope, name, body->key, item, &body->graph));
    ge_graph_reader reader = {.scope = outer->scope,
                              .graph = body->graph,
                              .opset = outer->opset,
                              .prefix = prefix,
                              .outer = outer};
    GE_TRY(ge_tree_find(item, "import") ? GE_OK : read_graph(&reader, item));
    body->captures = reader.captures;
    return GE_OK;
}

/* Reads the subgraphs that nodes have asked for, and those that they ask for in turn. */
static ge_status read_instances(ge_scope *scope, int32_t opset) {
    while (scope->instances_read < scope->instances.count) {
        ge_instance next = scope->instances.items[scope->instances_read++];
        ge_graph_reader reader = {
            .scope = scope, .graph = next.graph, .opset = opset, .prefix = next.prefix};
        GE_TRY(read_graph(&reader, next.body));
    }
    return GE_OK;
}

static ge_status read_graphs(ge_scope *scope, const ge_tree *root, ge_graph *main) {
    const ge_tree *subgraphs = ge_tree_find(root, "subgraphs");
    if (subgraphs && subgraphs->kind != GE_TREE_MAPPING) {
        return ge_tree_mismatch(scope->module, subgraphs, "'subgraphs'", "a mapping by name");
    }
    int32_t count = subgraphs ? subgraphs->count : 0;
    for (int32_t i = 0; i < count; i++) {
        const ge_tree *key = ge_tree_key(subgraphs, i);
        ge_subgraph *subgraph = ge_arena_allocate(scope->arena, 1, sizeof *subgraph);
        if (!subgraph || !ge_map_put(&scope->subgraphs, scope->arena, key->text, subgraph)) {
            return ge_module_fail_memory(scope->module);
        }
        subgraph->key = key;
        GE_TRY(declare_subgraph(scope, key->text, key, key + 1, &subgraph->first));
    }
    ge_graph_reader first = {.scope = scope, .graph = main, .opset = GE_DEFAULT_OPSET};
    GE_TRY(read_graph(&first, root));
    GE_TRY(read_instances(scope, first.opset));
    for (int32_t i = 0; i < count; i++) { /* those that nothing calls are checked too */
        ge_subgraph *subgraph = ge_map_get(&scope->subgraphs, ge_tree_key(subgraphs, i)->text);
        ge_graph *graph = NULL;
        GE_TRY(subgraph->instances.count > 0 ? GE_OK
                                             : ge_find_instance(scope, subgraph, NULL, &graph));
        GE_TRY(read_instances(scope, first.opset));
    }
    return GE_OK;
}

static ge_status read_version(ge_module *module, const ge_tree *root) {
    static const char *const keys[] = {"gengine",  "weights", "constants", "subgraphs",
                                       GRAPH_KEYS, "$schema", NULL};
    const ge_tree *item = ge_tree_find(root, "gengine");
    if (!item) {
        return GE_TREE_FAIL(module, root, "this is no graph file: it lacks the line 'gengine: 1'");
    }
    int32_t version = 0;
    GE_TRY(ge_tree_number(module, item, "the format version", GE_INT32, &version));
    if (version != GE_FORMAT_VERSION) {
        ge_tree_locate(module, item);
        return ge_module_fail(module, GE_UNSUPPORTED,
                              "the file has format version %d, and this gengine reads version %d",
                              version, GE_FORMAT_VERSION);
    }
    return ge_tree_check_keys(module, root, "a graph file", keys);
}

static ge_status read_weights(ge_scope *scope, const ge_tree *root, ge_weights_override choice) {
    ge_module *module = scope->module;
    module->location.line = module->location.column = 0;
    bool is_own = !choice.path;
    if (is_own) {
        GE_TRY(read_path(module, root, "weights", &choice.path));
    }
    if (!choice.path) {
        return GE_OK;
    }
    ge_status status = ge_weights_open(module, scope->arena, choice.path,
                                       !is_own && choice.is_from_user, &scope->weights);
    if (status == GE_IO && is_own) {
        ge_error_append(&module->error, "; put the weights there, or give them by --weights");
    }
    return status;
}

static ge_status read_scope(ge_scope *scope, const ge_tree *root, ge_graph *graph,
                            ge_weights_override weights) {
    GE_TRY(read_version(scope->module, root));
    ge_tree_locate(scope->module, root);
    graph->location = scope->module->location;
    GE_TRY(read_weights(scope, root, weights));
    const ge_tree *constants = ge_tree_find(root, "constants");
    if (constants) {
        GE_TRY(ge_read_constants(scope, constants));
    }
    return read_graphs(scope, root, graph);
}

ge_status ge_read_document(ge_loader *loader, ge_arena *arena, const ge_tree *root, ge_graph *graph,
                           ge_weights_override weights) {
    ge_scope scope = {.loader = loader, .module = loader->module, .arena = arena};
    ge_status status = read_scope(&scope, root, graph, weights);
    for (size_t i = 0; i < scope.constants.capacity; i++) {
        if (scope.constants.entries[i].key) {
            ge_constant_release(scope.module, scope.constants.entries[i].value);
        }
    }
    return status;
}
