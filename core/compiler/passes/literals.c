/* Gives each literal the type that its reader needs. One that is passed to a subgraph's input of no
 * declared type stays a literal, for the ops inside. */
#include "passes.h"

static bool is_literal(const ge_value *value) {
    return value && ge_constant_is_literal(value->constant);
}

ge_value *ge_settle_literal(const ge_value *literal, ge_type type) {
    ge_module *module = literal->graph->module;
    if (ge_literal_misfit(literal->constant, type)) {
        return NULL;
    }
    ge_constant *constant = ge_literal_as(module, literal->constant, type);
    ge_value *value = ge_ir_add_constant(literal->graph, literal->name, constant);
    ge_constant_release(module, constant);
    return value;
}

static ge_status settle(ge_node *node, int32_t slot, ge_type type) {
    const ge_value *literal = node->inputs[slot];
    ge_value *value = ge_settle_literal(literal, type);
    if (!value) {
        return ge_node_fail(node, GE_INVALID,
                            "the literal %.80s must be %s here, which cannot hold it",
                            ge_literal_misfit(literal->constant, type), ge_type_name(type));
    }
    ge_ir_set_input(node, slot, value);
    return node->graph->module->error.status;
}

/* That of an operand which must have the same type; or else that of the first float among the
 * operands, as for 2 ** x; or its own; or the first that the op allows and that holds it. */
static ge_type choose_type(const ge_node *node, int32_t slot) {
    const ge_operand *operand = ge_schema_input(node->schema, slot);
    ge_type own = node->inputs[slot]->tensor.type;
    ge_type real = ge_type_is_float(own) ? own : GE_TYPE_UNKNOWN;
    bool has_real = false;
    for (int32_t i = 0; i < node->input_count; i++) {
        const ge_value *other = node->inputs[i];
        ge_type type = other ? other->tensor.type : GE_TYPE_UNKNOWN;
        if (other && !is_literal(other) && operand->variable >= 0 &&
            ge_schema_input(node->schema, i)->variable == operand->variable) {
            return type;
        }
        if (!has_real && other && ge_type_is_float(type) && real != GE_FLOAT64) {
            real = type;
            has_real = !is_literal(other);
        }
    }
    if (real && ge_types_have(operand->types, real)) {
        return real;
    }
    for (int type = 0; !ge_types_have(operand->types, own) && type < GE_TYPE_LIMIT; type++) {
        if (ge_types_have(operand->types, type) &&
            !ge_literal_misfit(node->inputs[slot]->constant, (ge_type)type)) {
            return (ge_type)type;
        }
    }
    return own;
}

static ge_status type_arguments(ge_node *node, const ge_branch *branch) {
    for (int32_t i = 0; i < branch->argument_count; i++) {
        const ge_value *argument = node->inputs[branch->arguments[i]];
        ge_type declared = branch->source->inputs.items[i].port.tensor.type;
        if (declared && is_literal(argument) &&
            !ge_input_takes_reals(branch->source, i, argument->tensor.type)) {
            GE_TRY(settle(node, branch->arguments[i], declared));
        }
    }
    return GE_OK;
}

ge_status ge_type_literals(ge_node *node) {
    for (int32_t i = 0; node->dispatch && i < node->dispatch->branches.count; i++) {
        const ge_branch *branch = &node->dispatch->branches.items[i];
        GE_TRY(branch->source ? type_arguments(node, branch) : GE_OK);
    }
    for (int32_t i = 0; !node->dispatch && i < node->input_count; i++) {
        GE_TRY(is_literal(node->inputs[i]) ? settle(node, i, choose_type(node, i)) : GE_OK);
    }
    return GE_OK;
}
