/* Types each call from the specialisations of its callees. */
#include "kernel/map.h"
#include "specialization.h"

bool ge_call_recurses(const ge_rewrite_driver *driver, const ge_node *node) {
    for (int32_t i = 0; i < node->dispatch->branches.count; i++) {
        int32_t callee = node->dispatch->branches.items[i].source->index;
        if (driver->compiler->sources[callee].component ==
            driver->specialization->group->component) {
            return true;
        }
    }
    return false;
}

static ge_status check_selector(const ge_node *node, const ge_choice *choice) {
    const ge_tensor *selector = &node->inputs[choice->selector]->tensor;
    bool is_bool = selector->type == GE_BOOL;
    ge_type_kind kind = ge_type_describe(selector->type)->kind;
    if (choice->is_switch ? is_bool : kind == GE_KIND_SIGNED || kind == GE_KIND_UNSIGNED) {
        return GE_OK;
    }
    return GE_FAIL_AT(&node->graph->module->error, GE_INVALID, &choice->location,
                      choice->is_switch ? "the condition of a Switch is %s, and must be a bool"
                                        : "the index of a Case is %s, and must be an integer",
                      ge_tensor_text(selector).text);
}

static ge_fact argument_of(const ge_node *node, const ge_branch *branch, int32_t index) {
    const ge_value *value = node->inputs[branch->arguments[index]];
    return ge_map_slices(node, index)
               ? (ge_fact){ge_map_row(&value->tensor, &branch->source->inputs.items[index].port),
                           NULL}
               : (ge_fact){value->tensor, value->constant};
}

static ge_status count_rows(ge_compiler *compiler, const ge_node *node, int64_t *rows) {
    ge_operands operands;
    GE_TRY(ge_gather_operands(compiler, node, &operands));
    ge_status status = ge_map_count_rows(node, operands.in, rows, &compiler->module->error);
    compiler->can_defer = status != GE_OK;
    return status;
}

/* A wrong shape matters only if that branch is chosen. */
static ge_status check_arguments(ge_compiler *compiler, const ge_node *node,
                                 const ge_branch *branch, bool with_shapes) {
    for (int32_t i = 0; i < branch->argument_count; i++) {
        const ge_port *port = &branch->source->inputs.items[i].port;
        ge_fact argument = argument_of(node, branch, i);
        const ge_tensor *given = &argument.tensor;
        GE_TRY(ge_check_state_type(branch->source, i, given->type));
        bool type_fits = port->tensor.type == GE_TYPE_UNKNOWN || port->tensor.type == given->type ||
                         ge_input_takes_reals(branch->source, i, given->type);
        if (!type_fits || (with_shapes && !ge_tensor_shapes_agree(&port->tensor, given))) {
            compiler->can_defer = type_fits;
            return ge_node_fail(node, GE_INVALID, "passes %s, but input '%s' of graph '%s' is %s",
                                ge_tensor_text(given).text, port->name, branch->source->name,
                                ge_tensor_text(&port->tensor).text);
        }
    }
    return GE_OK;
}

ge_status ge_check_call(ge_compiler *compiler, const ge_node *node) {
    const ge_dispatch *dispatch = node->dispatch;
    for (int32_t i = 0; i < dispatch->choices.count; i++) {
        GE_TRY(check_selector(node, &dispatch->choices.items[i]));
    }
    int64_t rows = 0;
    GE_TRY(dispatch->over > 0 ? count_rows(compiler, node, &rows) : GE_OK);
    if (dispatch->choices.count > 0) {
        const ge_tensor *first = &node->inputs[dispatch->choices.items[0].selector]->tensor;
        int32_t target = 0;
        if (ge_tensor_count(first) >= 0 && ge_tensor_count(first) != 1) {
            compiler->can_defer = true;
            return ge_choice_pick(dispatch->choices.items, first, &target,
                                  &compiler->module->error);
        }
    }
    for (int32_t i = 0; i < dispatch->branches.count; i++) {
        GE_TRY(check_arguments(compiler, node, &dispatch->branches.items[i],
                               dispatch->choices.count == 0));
    }
    return GE_OK;
}

static ge_status find_callee(ge_rewrite_driver *driver, const ge_node *node, ge_branch *branch) {
    ge_heap *heap = driver->compiler->module->heap;
    ge_fact *facts = ge_heap_zeroed(heap, branch->argument_count, sizeof *facts);
    if (!facts) {
        return ge_module_fail_memory(driver->compiler->module);
    }
    for (int32_t i = 0; i < branch->argument_count; i++) {
        facts[i] = argument_of(node, branch, i);
        ge_widen_shape(&facts[i].tensor, &facts[i].tensor); /* drops the symbols */
    }
    ge_status status =
        ge_specialization_find(driver->compiler, driver->specialization, branch->source, facts,
                               ge_call_gives_reals(node, branch), &branch->specialization);
    ge_heap_free(heap, facts, branch->argument_count * sizeof *facts);
    return status;
}

/* The output, if it is a constant whose type was a guess: a literal, or the empty list that a loop
 * without iterations returns. */
static ge_graph_port *find_guess(const ge_specialization *specialization, int32_t index) {
    const ge_graph *graph = specialization->graph;
    ge_graph_port *output = graph && !graph->failure ? &graph->outputs.items[index] : NULL;
    const ge_constant *constant = output ? output->value->constant : NULL;
    bool is_own_literal = ge_constant_is_literal(constant) && specialization->has_literal &&
                          specialization->callers.count == 0;
    return is_own_literal || (constant && ge_tensor_count(&constant->tensor) == 0) ? output : NULL;
}

static bool retype(ge_specialization *specialization, int32_t index, ge_type type) {
    ge_graph_port *output = find_guess(specialization, index);
    if (!output || ge_type_is_container(type) || ge_type_is_container(output->value->tensor.type)) {
        return false;
    }
    ge_tensor empty = output->value->tensor;
    empty.type = type;
    ge_value *value = ge_tensor_count(&empty) == 0
                          ? ge_ir_add_tensor(specialization->graph, NULL, &empty, false)
                          : ge_settle_literal(output->value, type);
    specialization->results[index].type = value ? type : specialization->results[index].type;
    ge_ir_set_output(output, value);
    return value != NULL;
}

/* How much a branch has to say on a result's type. */
static int weigh(const ge_specialization *specialization, int32_t index) {
    const ge_tensor *result = specialization->results ? &specialization->results[index] : NULL;
    return !result                             ? -1
           : ge_tensor_count(result) == 0      ? 0
           : find_guess(specialization, index) ? 1 + ge_type_is_float(result->type)
                                               : 3;
}

static ge_status join_result(const ge_node *node, ge_specialization *first, int32_t index,
                             int64_t rows) {
    for (int32_t i = 0; i < node->dispatch->branches.count; i++) {
        ge_specialization *other = node->dispatch->branches.items[i].specialization;
        int weight = weigh(first, index);
        first = weigh(other, index) >= weight + (weight > 0) ? other : first;
    }
    ge_tensor joined = first->results[index];
    for (int32_t i = 0; i < node->dispatch->branches.count; i++) {
        ge_specialization *other = node->dispatch->branches.items[i].specialization;
        const ge_tensor *result = other->results ? &other->results[index] : NULL;
        if (result && result->type != joined.type && !retype(other, index, joined.type)) {
            return ge_node_fail(node, GE_INVALID,
                                "result %d is %s from graph '%s', but %s from graph '%s'",
                                index + 1, ge_type_text(joined.type).text, first->source->name,
                                ge_type_text(result->type).text, other->source->name);
        }
        if (result) {
            ge_widen_shape(&joined, result);
        }
    }
    ge_tensor whole = joined;
    if (node->dispatch->over > 0) {
        GE_TRY(ge_map_stack(node, &joined, rows, &whole, &node->graph->module->error));
    }
    ge_refine_value(node->outputs[index], &whole);
    return node->graph->module->error.status;
}

/* No branch is known to return: one of this group may yet, or else all of them fail. */
static ge_status await_or_fail(ge_rewrite_driver *driver, ge_node *node) {
    const ge_dispatch *dispatch = node->dispatch;
    for (int32_t i = 0; i < dispatch->branches.count; i++) {
        if (dispatch->branches.items[i].specialization->group == driver->specialization->group) {
            driver->specialization->awaited = dispatch->branches.items[i].specialization;
            node->is_visited = false;
            return GE_OK;
        }
    }
    const ge_graph *callee = dispatch->branches.items[0].specialization->graph;
    ge_error *error = &driver->compiler->module->error;
    ge_error_write(error, GE_INVALID, NULL, "%s; %s",
                   callee->failure ? callee->failure : "no result",
                   ge_describe_call(node, callee).message);
    driver->compiler->can_defer = true;
    return GE_INVALID;
}

ge_status ge_specialize_call(ge_rewrite_driver *driver, ge_node *node) {
    ge_specialization *first = NULL;
    for (int32_t i = 0; i < node->dispatch->branches.count; i++) {
        ge_branch *branch = &node->dispatch->branches.items[i];
        GE_TRY(find_callee(driver, node, branch));
        first = !first && branch->specialization->results ? branch->specialization : first;
    }
    if (!first) {
        return await_or_fail(driver, node);
    }
    int64_t rows = 0;
    GE_TRY(node->dispatch->over > 0 ? count_rows(driver->compiler, node, &rows) : GE_OK);
    for (int32_t i = 0; i < node->output_count; i++) {
        GE_TRY(join_result(node, first, i, rows));
    }
    return GE_OK;
}
