/* Builds a graph by calls. They make the tree of a graph file, so one reader checks both. */
#include "base/number.h"
#include "base/tensor.h"
#include "formats/graph/model_file.h"
#include "objects.h"

typedef GE_LIST(ge_tree) tree_list;

typedef struct section {
    const char *name; /* NULL for the main graph */
    tree_list inputs, states, nodes, outputs;
} section;

struct ge_builder {
    ge_engine *engine;
    ge_module *module; /* remembers the first mistake; NULL once built */
    ge_arena arena;
    int32_t opset;
    section main, *selected;
    GE_LIST(section *) subgraphs;
    tree_list constants;
    ge_map subgraph_names, constant_names;
};

static bool is_open(const ge_builder *builder) {
    return builder && builder->module && builder->module->error.status == GE_OK;
}

/* These three leave a failure in the module, after which the tree is never read. */

static ge_tree text(ge_builder *builder, const char *characters) {
    const char *copy = ge_arena_string(&builder->arena, characters ? characters : "");
    if (!characters) {
        ge_module_fail(builder->module, GE_INVALID, "a name or an op given to a builder is NULL");
    } else if (!copy) {
        ge_module_fail_memory(builder->module);
    }
    return (ge_tree){.kind = GE_TREE_TEXT, .text = copy ? copy : ""};
}

static ge_tree number(ge_builder *builder, int64_t value) {
    return text(builder, ge_number_format(GE_INT64, &value).text);
}

static void push(ge_builder *builder, tree_list *list, ge_tree item) {
    if (!GE_PUSH(&builder->arena, list, item)) {
        ge_module_fail_memory(builder->module);
    }
}

static void push_pair(ge_builder *builder, tree_list *pairs, const char *key, ge_tree value) {
    push(builder, pairs, text(builder, key));
    push(builder, pairs, value);
}

static ge_tree list_of(tree_list items) {
    return (ge_tree){.kind = GE_TREE_LIST, .count = items.count, .items = items.items};
}

static ge_tree mapping_of(tree_list pairs) {
    return (ge_tree){.kind = GE_TREE_MAPPING, .count = pairs.count / 2, .items = pairs.items};
}

/* The tree keeps its reference until ge_model_build has read it. */
static ge_tree constant_of(ge_builder *builder, const char *name, const ge_tensor *tensor) {
    if (!tensor ||
        (!tensor->data && ge_tensor_check(tensor, NULL) == GE_OK && ge_tensor_bytes(tensor) > 0)) {
        ge_module_fail(builder->module, GE_INVALID, "the constant '%s' has no data", name);
        return (ge_tree){0};
    }
    return (ge_tree){.kind = GE_TREE_CONSTANT,
                     .constant = ge_constant_create(builder->module, tensor, false)};
}

ge_status ge_builder_create(ge_engine *engine, int32_t opset, ge_builder **builder,
                            ge_error *error) {
    if (!engine || !builder) {
        return GE_FAIL(error, GE_INVALID, "the engine and the result cannot be NULL");
    }
    *builder = NULL;
    ge_module *module = NULL;
    GE_TRY(ge_module_create(&engine->heap, &engine->registry, &module, error));
    ge_builder *self = ge_heap_allocate(&engine->heap, sizeof *self);
    if (!self) {
        ge_module_destroy(module);
        return ge_heap_fail(&engine->heap, error);
    }
    *self = (ge_builder){.engine = engine,
                         .module = module,
                         .arena = {.heap = &engine->heap},
                         .opset = opset ? opset : GE_DEFAULT_OPSET,
                         .selected = &self->main};
    *builder = self;
    return GE_OK;
}

void ge_builder_destroy(ge_builder *builder) {
    if (builder) {
        ge_module_destroy(builder->module);
        ge_arena_clear(&builder->arena);
        ge_heap_free(&builder->engine->heap, builder, sizeof *builder);
    }
}

void ge_builder_select(ge_builder *builder, const char *subgraph) {
    if (!is_open(builder)) {
        return;
    }
    builder->selected = subgraph ? ge_map_get(&builder->subgraph_names, subgraph) : &builder->main;
    if (builder->selected) {
        return;
    }
    section *added = ge_arena_copy(
        &builder->arena, &(section){.name = text(builder, subgraph).text}, 1, sizeof *added);
    if (!added || !GE_PUSH(&builder->arena, &builder->subgraphs, added) ||
        !ge_map_put(&builder->subgraph_names, &builder->arena, added->name, added)) {
        ge_module_fail_memory(builder->module);
    }
    builder->selected = added;
}

void ge_builder_add_input(ge_builder *builder, const char *name, const ge_tensor *tensor) {
    if (!is_open(builder) ||
        (tensor && ge_tensor_check_bounds(tensor, &builder->module->error) != GE_OK)) {
        return;
    }
    tree_list port = {0};
    if (tensor && tensor->type != GE_TYPE_UNKNOWN) {
        push_pair(builder, &port, "type", number(builder, tensor->type));
    }
    if (tensor && tensor->rank >= 0) {
        tree_list shape = {0};
        for (int32_t axis = 0; axis < tensor->rank; axis++) {
            push(builder, &shape, number(builder, tensor->shape[axis]));
        }
        push_pair(builder, &port, "shape", list_of(shape));
    }
    if (tensor && tensor->data) {
        push_pair(builder, &port, "default", constant_of(builder, name, tensor));
    }
    push_pair(builder, &builder->selected->inputs, name, mapping_of(port));
}

void ge_builder_add_constant(ge_builder *builder, const char *name, const ge_tensor *tensor) {
    if (!is_open(builder)) {
        return;
    }
    const char *key = text(builder, name).text;
    if (ge_map_get(&builder->constant_names, key)) {
        ge_module_fail(builder->module, GE_INVALID, "the constant '%s' is repeated", key);
    } else if (!ge_map_put(&builder->constant_names, &builder->arena, key, builder)) {
        ge_module_fail_memory(builder->module);
    }
    push_pair(builder, &builder->constants, key, constant_of(builder, key, tensor));
}

void ge_builder_add_state(ge_builder *builder, const char *name, const ge_tensor *tensor,
                          const char *next) {
    if (is_open(builder)) {
        tree_list state = {0};
        push_pair(builder, &state, "value", constant_of(builder, text(builder, name).text, tensor));
        push_pair(builder, &state, "next", text(builder, next));
        push_pair(builder, &builder->selected->states, name, mapping_of(state));
    }
}

static ge_tree names_of(ge_builder *builder, const char *const *names) {
    tree_list list = {0};
    for (; names && *names; names++) {
        push(builder, &list, text(builder, *names));
    }
    return list_of(list);
}

void ge_builder_add_node(ge_builder *builder, const char *op, const char *const *inputs,
                         const char *const *outputs, const char *attributes) {
    if (!is_open(builder)) {
        return;
    }
    ge_module *module = builder->module;
    tree_list node = {0};
    push_pair(builder, &node, "op", text(builder, op));
    push_pair(builder, &node, "in", names_of(builder, inputs));
    push_pair(builder, &node, "out", names_of(builder, outputs));
    ge_tree parsed = {0};
    const char *flow = attributes ? ge_arena_format(&builder->arena, "{%s}", attributes) : NULL;
    if (attributes && !flow) {
        ge_module_fail_memory(module);
    } else if (flow && is_open(builder) &&
               ge_tree_parse(module, &builder->arena, flow, strlen(flow), false, &parsed) !=
                   GE_OK) {
        ge_error_prepend(&module->error, "the attributes '%s' of %s: ", attributes, op);
    }
    for (int32_t i = 0; is_open(builder) && i < parsed.count; i++) {
        const char *key = ge_tree_key(&parsed, i)->text;
        if (ge_is_reserved_key(key) && strcmp(key, "name") != 0) {
            ge_module_fail(module, GE_INVALID, "'%s' is no attribute of %s", key, op);
        }
        push_pair(builder, &node, key, *ge_tree_value(&parsed, i));
    }
    push(builder, &builder->selected->nodes, mapping_of(node));
}

void ge_builder_add_output(ge_builder *builder, const char *name) {
    if (is_open(builder)) {
        push(builder, &builder->selected->outputs, text(builder, name));
    }
}

static tree_list pairs_of(ge_builder *builder, const section *graph) {
    tree_list pairs = {0};
    push_pair(builder, &pairs, "inputs", mapping_of(graph->inputs));
    push_pair(builder, &pairs, "state", mapping_of(graph->states));
    push_pair(builder, &pairs, "nodes", list_of(graph->nodes));
    push_pair(builder, &pairs, "outputs", list_of(graph->outputs));
    return pairs;
}

static ge_tree document_of(ge_builder *builder) {
    tree_list subgraphs = {0};
    for (int32_t i = 0; i < builder->subgraphs.count; i++) {
        const section *graph = builder->subgraphs.items[i];
        push_pair(builder, &subgraphs, graph->name, mapping_of(pairs_of(builder, graph)));
    }
    tree_list pairs = pairs_of(builder, &builder->main);
    push_pair(builder, &pairs, "gengine", number(builder, GE_FORMAT_VERSION));
    push_pair(builder, &pairs, "opset", number(builder, builder->opset));
    push_pair(builder, &pairs, "constants", mapping_of(builder->constants));
    push_pair(builder, &pairs, "subgraphs", mapping_of(subgraphs));
    return mapping_of(pairs);
}

ge_status ge_model_build(ge_builder *builder, const ge_model_options *options, ge_model **model,
                         ge_error *error) {
    if (!builder || !builder->module || !model) {
        return GE_FAIL(error, GE_INVALID, "the builder or the result is NULL, or it was built");
    }
    *model = NULL;
    ge_module *module = builder->module;
    ge_model_options settings;
    GE_TRY(ge_options_read(&settings, sizeof settings, options, error));
    ge_module_set_read_options(module, &settings);
    ge_tree root = document_of(builder);
    GE_TRY(ge_module_status(module, error));
    ge_module_read_tree(module, &root, settings.weights);
    GE_TRY(ge_module_status(module, error));
    for (int32_t i = 1; i < builder->constants.count; i += 2) {
        ge_constant_release(module, builder->constants.items[i].constant);
    }
    builder->module = NULL;
    return ge_model_adopt(builder->engine, module, options, model, error);
}
