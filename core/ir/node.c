/* Makes nodes, after checking them against their op's schema. */
#include "node.h"

#include <stdio.h>

const char *ge_node_label(const ge_node *node) {
    if (node->name && *node->name) {
        return node->name;
    }
    for (int32_t i = 0; i < node->output_count; i++) {
        if (node->outputs[i] && node->outputs[i]->name) {
            return node->outputs[i]->name;
        }
    }
    return node->schema->op.name;
}

bool ge_node_has_types(const ge_node *node, ge_type_set types) {
    /* The outputs follow the inputs in one array. */
    for (int32_t i = 0; types && i < node->input_slots + node->output_slots; i++) {
        if (node->inputs[i] && ge_types_have(types, node->inputs[i]->tensor.type)) {
            return true;
        }
    }
    return false;
}

ge_error ge_describe_node(const ge_node *node) {
    const char *label = ge_node_label(node);
    ge_error text = {0};
    if (node->location.origin) {
        ge_error_append(&text, "%s", node->location.origin);
    } else if (label == node->schema->op.name) {
        ge_error_append(&text, "%s", label);
    } else {
        ge_error_append(&text, "%s '%s'", node->schema->op.name, label);
    }
    return text;
}

void ge_error_at_node(ge_error *error, const ge_node *node) {
    ge_error_prepend(error, "%s: ", ge_describe_node(node).message);
    ge_error_locate(error, &node->location);
    if (node->inlined_from) {
        ge_error_append(error, "; %s", node->inlined_from);
    }
}

ge_status ge_node_fail(const ge_node *node, ge_status status, const char *format, ...) {
    ge_module *module = node->graph->module;
    GE_TRY(module->error.status);
    if (module->missing.count > 0) {
        return ge_module_fail_missing(module);
    }
    va_list arguments;
    va_start(arguments, format);
    ge_error_format(&module->error, status, NULL, format, arguments);
    va_end(arguments);
    ge_error_at_node(&module->error, node);
    return status;
}

static ge_node *allocate_node(ge_graph *graph, const ge_schema *schema, int32_t input_count,
                              int32_t output_count) {
    ge_module *module = graph->module;
    if (graph->nodes.count >= GE_MAX_NODES || module->node_count > GE_MAX_NODES) {
        ge_module_fail(module, GE_LIMIT, "more nodes than the limit of %d", GE_MAX_NODES);
    }
    if (module->error.status != GE_OK) {
        return NULL;
    }
    int32_t input_slots = ge_max(input_count, schema->inputs.count);
    int32_t output_slots = ge_max(ge_max(output_count, schema->outputs.count), 1);
    ge_node *node = ge_arena_allocate(&graph->arena, 1, sizeof *node);
    ge_value **operands =
        ge_arena_allocate(&graph->arena, (size_t)input_slots + output_slots, sizeof(ge_value *));
    int32_t *positions = ge_arena_allocate(&graph->arena, input_slots, sizeof *positions);
    if (!node || !operands || !positions || !GE_PUSH(&graph->arena, &graph->nodes, node)) {
        ge_module_fail_memory(module);
        return NULL;
    }
    /* Sessions read it while more is compiled, and then it is already set. */
    if ((schema->op.flags & GE_OP_RANDOM) && !module->has_random_ops) {
        module->has_random_ops = true;
    }
    *node = (ge_node){.host = module->registry->host,
                      .graph = graph,
                      .schema = schema,
                      .inputs = operands,
                      .outputs = operands + input_slots,
                      .input_count = input_count,
                      .input_slots = input_slots,
                      .output_count = output_count,
                      .output_slots = output_slots,
                      .use_positions = positions,
                      .index = graph->nodes.count - 1};
    return node;
}

ge_node *ge_ir_add_like(ge_graph *graph, const ge_node *model, ge_value *const *inputs,
                        int32_t input_count, ge_value *const *outputs, int32_t output_count) {
    ge_node *node = allocate_node(graph, model->schema, input_count, output_count);
    if (!node) {
        return NULL;
    }
    node->opset = model->opset;
    node->name = model->name;
    node->location = model->location;
    node->inlined_from = model->inlined_from;
    node->salt = model->salt;
    node->attributes = model->attributes;
    node->attribute_count = model->attribute_count;
    for (int32_t i = 0; inputs && i < input_count; i++) {
        ge_ir_set_input(node, i, inputs[i]);
    }
    for (int32_t i = 0; outputs && i < output_count; i++) {
        node->outputs[i] = outputs[i];
        if (outputs[i]) {
            outputs[i]->producer = node;
        }
    }
    return graph->module->error.status == GE_OK ? node : NULL;
}

/* A placeholder is named for what is missing. */
static const char *name_placeholder(ge_module *module, const char *op, int32_t opset) {
    char text[200];
    const ge_schema *later = ge_registry_find_op(module->registry, op, INT32_MAX);
    if (later && !(later->op.flags & GE_OP_PRIVATE)) {
        snprintf(text, sizeof text, "%s (in opset %d)", op, opset);
        op = text;
    }
    return ge_module_copy_string(module, op);
}

static const ge_schema *find_schema(ge_graph *graph, const char *op, int32_t opset) {
    ge_module *module = graph->module;
    const ge_schema *schema = ge_registry_find_op(module->registry, op, opset);
    if (schema && (graph->edit || !(schema->op.flags & GE_OP_PRIVATE))) {
        return schema;
    }
    if (module->is_importing) {
        return ge_registry_find_op(module->registry, "gengine.Missing", 1);
    }
    ge_registry_resolve_op(module->registry, op, opset, &schema, &module->error);
    ge_error_locate(&module->error, &module->location);
    return NULL;
}

/* Trailing operands that are optional and left out do not count. */
static int32_t count_given(ge_value *const *values, int32_t count, const ge_schema *schema,
                           const ge_operand *(*operand_at)(const ge_schema *, int32_t)) {
    while (values && count > 0 && !values[count - 1]) {
        const ge_operand *operand = operand_at(schema, count - 1);
        if (operand && (operand->variadic || !operand->optional)) {
            break;
        }
        count--;
    }
    return count;
}

static ge_status check_producer(const ge_node *node, const ge_value *value) {
    const char *name = value->name ? value->name : "?";
    if (value->graph != node->graph) {
        return ge_node_fail(node, GE_INVALID, "output '%s' belongs to another graph", name);
    }
    if (!value->producer && !value->is_input && !value->constant) {
        return GE_OK;
    }
    const char *first = value->is_input ? "an input" : "a constant";
    for (int32_t i = 0; i < node->graph->states.count; i++) {
        first = node->graph->states.items[i].current.value == value ? "a state" : first;
    }
    const ge_location *place = value->producer ? &value->producer->location : &value->location;
    char where[48] = "";
    if (place->line > 0 && !value->constant) {
        snprintf(where, sizeof where, " at line %d", place->line);
    }
    return ge_node_fail(node, GE_INVALID,
                        "value '%s' has two producers, this node and %s%s; rename one of them",
                        name, value->producer ? value->producer->schema->op.name : first, where);
}

static ge_status attach_outputs(ge_node *node, const ge_node_spec *spec) {
    int32_t given = node->output_count;
    for (int32_t i = 0; i < ge_max(given, node->schema->outputs.count); i++) {
        const ge_operand *operand = ge_schema_output(node->schema, i);
        if (!operand) {
            return ge_node_fail(node, GE_INVALID, "has %d outputs, but the op gives at most %d",
                                given, node->schema->outputs.count);
        }
        ge_value *value = spec->outputs && i < given ? spec->outputs[i] : NULL;
        bool is_wanted = i < given && (!spec->outputs || operand->variadic);
        if (!value && (is_wanted || !operand->optional)) {
            if (given == 0) {
                return ge_node_fail(node, GE_INVALID, "needs an output; name it in 'out'");
            }
            value = ge_ir_add_value(node->graph, NULL);
        }
        if (value) {
            GE_TRY(check_producer(node, value));
            value->producer = node;
            node->outputs[i] = value;
            node->output_count = ge_max(node->output_count, i + 1);
        }
    }
    return node->graph->module->error.status;
}

static ge_status attach_inputs(ge_node *node, const ge_node_spec *spec) {
    for (int32_t i = 0; i < node->input_slots; i++) {
        const ge_operand *operand = ge_schema_input(node->schema, i);
        ge_value *value = i < node->input_count ? spec->inputs[i] : NULL;
        if (!operand) {
            return ge_node_fail(node, GE_INVALID, "has %d inputs, but the op takes at most %d",
                                node->input_count, node->schema->inputs.count);
        }
        if (!value && !operand->optional) {
            return ge_node_fail(node, GE_INVALID, "lacks its input %d, '%s'", i + 1, operand->name);
        }
        if (value && value->graph != node->graph) {
            return ge_node_fail(node, GE_INVALID, "input %d belongs to another graph", i + 1);
        }
        ge_ir_set_input(node, i, value);
    }
    return node->graph->module->error.status;
}

ge_node *ge_ir_add_node(ge_graph *graph, const ge_node_spec *spec) {
    ge_module *module = graph->module;
    if (!spec->op || (uint32_t)spec->input_count > GE_MAX_OPERANDS ||
        (uint32_t)spec->output_count > GE_MAX_OPERANDS) {
        ge_module_fail(module, GE_LIMIT, "a node has no op, or more operands than the limit of %d",
                       GE_MAX_OPERANDS);
    }
    int32_t opset = spec->opset > 0 ? spec->opset : GE_DEFAULT_OPSET;
    const ge_schema *schema = module->error.status ? NULL : find_schema(graph, spec->op, opset);
    if (!schema) {
        return NULL;
    }
    module->node_count += !graph->edit;
    ge_node *node = allocate_node(
        graph, schema, count_given(spec->inputs, spec->input_count, schema, ge_schema_input),
        count_given(spec->outputs, spec->output_count, schema, ge_schema_output));
    if (!node) {
        return NULL;
    }
    node->opset = opset;
    bool is_placeholder = schema->builtin == GE_BUILTIN_MISSING;
    node->name = is_placeholder ? name_placeholder(module, spec->op, opset)
                                : ge_module_copy_string(module, spec->name);
    node->location = module->location;
    if (attach_outputs(node, spec) == GE_OK && attach_inputs(node, spec) == GE_OK &&
        !is_placeholder) {
        ge_ir_set_attributes(node, spec->attributes, spec->attribute_count);
    }
    return module->error.status == GE_OK ? node : NULL;
}
