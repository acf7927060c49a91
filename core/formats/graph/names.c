/* Gives every graph, value and constant of a module a name of its own, close to the one it has. */
#include "names.h"

enum { MAX_INLINE_ELEMENTS = 10 };

typedef struct address {
    char text[24];
} address;

static address address_of(const ge_tensor *tensor) {
    address result;
    snprintf(result.text, sizeof result.text, "%p", (const void *)tensor);
    return result;
}

static bool is_large(const ge_tensor *tensor) {
    return ge_type_is_plain(tensor->type) && ge_tensor_count(tensor) > MAX_INLINE_ELEMENTS;
}

const char *ge_names_weight(const ge_names *names, const ge_tensor *tensor) {
    return is_large(tensor) ? ge_map_get(&names->tensors, address_of(tensor).text) : NULL;
}

static int32_t *find_suffix(const ge_names *names, const ge_map *taken, const char *name) {
    int32_t *suffix = ge_map_get(taken, name);
    return suffix ? suffix : ge_map_get(&names->shared, name);
}

/* Takes `preferred`, or else the first that is free with _2, _3 and so on after it. The map keeps
 * the last suffix tried, so that many equal names take linear time. NULL if memory ran out. */
static const char *reserve(ge_names *names, ge_map *taken, const char *preferred) {
    int32_t *last = preferred ? find_suffix(names, taken, preferred) : NULL;
    const char *name = preferred;
    while (name && last && find_suffix(names, taken, name)) {
        name = ge_arena_format(&names->arena, "%s_%d", preferred, ++*last);
    }
    int32_t *own = name ? ge_arena_copy(&names->arena, &(int32_t){1}, 1, sizeof *own) : NULL;
    if (!own || !ge_map_put(taken, &names->arena, name, own)) {
        ge_module_fail_memory(names->module);
        return NULL;
    }
    names->has_numbers |= ge_number_type(name) != GE_TYPE_UNKNOWN;
    return name;
}

static const char *shorten(ge_names *names, const char *name, const char *otherwise) {
    name = name && *name ? name : otherwise;
    int length = (int)strnlen(name, GE_LONGEST_NAME);
    while (length > GE_LONGEST_NAME - 4 && (name[length] & 0xc0) == 0x80) {
        length--;
    }
    return name[length] ? ge_arena_format(&names->arena, "%.*s", length, name) : name;
}

/* A weight that `is_widened` is meant to be read as float32, and so is not declared. */
static const char *name_tensor(ge_names *names, const ge_tensor *tensor, const char *preferred,
                               bool is_widened) {
    const char *name = ge_map_get(&names->tensors, address_of(tensor).text);
    if (name) {
        return name;
    }
    ge_named_tensor item = {reserve(names, &names->shared, shorten(names, preferred, "constant")),
                            tensor};
    const char *key = ge_arena_string(&names->arena, address_of(tensor).text);
    bool is_listed = !is_large(tensor) || (ge_weights_need_type(tensor->type) && !is_widened);
    if (!item.name || !key || !ge_map_put(&names->tensors, &names->arena, key, (void *)item.name) ||
        (is_listed && !GE_PUSH(&names->arena, &names->constants, item)) ||
        (is_large(tensor) && !GE_PUSH(&names->arena, &names->weights, item))) {
        ge_module_fail_memory(names->module);
    }
    return item.name;
}

static void name_attributes(ge_names *names, const ge_node *node, bool *calls_main) {
    for (int32_t i = 0; i < node->attribute_count; i++) {
        const ge_attribute *attribute = &node->attributes[i];
        if (attribute->kind == GE_ATTRIBUTE_TENSOR && is_large(attribute->pointer)) {
            name_tensor(names, attribute->pointer, ge_node_label(node), false);
        }
        *calls_main |= attribute->pointer == names->module->graphs.items[0];
    }
}

static void name_default(ge_names *names, const ge_graph_port *input) {
    if (input->default_value && is_large(&input->default_value->tensor)) {
        name_tensor(names, &input->default_value->tensor, input->port.name, false);
    }
}

static void name_constants(ge_names *names, const ge_graph *graph, bool *calls_main) {
    for (int32_t i = 0; i < graph->values.count; i++) {
        const ge_value *value = graph->values.items[i];
        if (ge_constant_is_literal(value->constant)) {
            names->values[graph->index][i] = "literal";
        } else if (value->constant) {
            names->values[graph->index][i] =
                name_tensor(names, &ge_constant_stored(value->constant)->tensor, value->name,
                            value->constant->halves);
        }
    }
    for (int32_t i = 0; i < graph->inputs.count; i++) {
        name_default(names, &graph->inputs.items[i]);
    }
    for (int32_t i = 0; i < graph->states.count; i++) {
        name_default(names, &graph->states.items[i].current);
    }
    for (int32_t i = 0; i < graph->nodes.count; i++) {
        name_attributes(names, graph->nodes.items[i], calls_main);
    }
}

static void name_values(ge_names *names, const ge_graph *graph) {
    ge_map taken = {0};
    for (int32_t i = 0; i < graph->values.count; i++) {
        const ge_value *value = graph->values.items[i];
        const char **name = &names->values[graph->index][i];
        if (!*name) {
            const char *otherwise = value->producer ? value->producer->schema->op.name : "input";
            *name = reserve(names, &taken, shorten(names, value->name, otherwise));
        }
    }
}

/* Callers know states by name, so one is renamed only if its own graph has that name already. */
static void name_states(ge_names *names, const ge_graph *graph) {
    ge_map own = {0};
    for (int32_t i = 0; i < graph->states.count; i++) {
        const ge_graph_port *state = &graph->states.items[i].current;
        const char *name = *state->port.name ? state->port.name : "state";
        if (graph->index == 0 || !ge_map_get(&names->shared, name) || ge_map_get(&own, name)) {
            name = reserve(names, &names->shared, name);
        }
        if (name && !ge_map_put(&own, &names->arena, name, names)) {
            ge_module_fail_memory(names->module);
        }
        names->values[graph->index][state->value->index] = name;
    }
}

static ge_status allocate(ge_names *names) {
    ge_module *module = names->module;
    names->graphs = ge_arena_allocate(&names->arena, module->graphs.count, sizeof *names->graphs);
    names->values = ge_arena_allocate(&names->arena, module->graphs.count, sizeof *names->values);
    bool has_memory = names->graphs && names->values;
    for (int32_t i = 0; has_memory && i < module->graphs.count; i++) {
        int32_t count = module->graphs.items[i]->values.count;
        names->values[i] = ge_arena_allocate(&names->arena, count, sizeof **names->values);
        has_memory = names->values[i] != NULL;
    }
    return has_memory ? GE_OK : ge_module_fail_memory(module);
}

ge_status ge_names_choose(ge_names *names, ge_module *module) {
    *names = (ge_names){.module = module, .arena = {.heap = module->heap}};
    GE_TRY(allocate(names));
    /* The model's inputs go first, since callers know them by name. */
    const ge_graph *main = module->graphs.items[0];
    for (int32_t i = 0; i < main->inputs.count; i++) {
        const ge_graph_port *input = &main->inputs.items[i];
        names->values[0][input->value->index] =
            reserve(names, &names->shared, *input->port.name ? input->port.name : "input");
    }
    for (int32_t i = 0; i < module->graphs.count; i++) {
        name_states(names, module->graphs.items[i]);
    }
    reserve(names, &names->shared, "__metadata__"); /* safetensors reserves it */
    bool calls_main = false;
    for (int32_t i = 0; i < module->graphs.count; i++) {
        name_constants(names, module->graphs.items[i], &calls_main);
    }
    ge_map taken = {0};
    for (int32_t i = 0; i < module->graphs.count; i++) {
        const ge_graph *graph = module->graphs.items[i];
        name_values(names, graph);
        if (i > 0 || calls_main) {
            names->graphs[i] = reserve(names, &taken, shorten(names, graph->name, "subgraph"));
        }
    }
    return module->error.status;
}
