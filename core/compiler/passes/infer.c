/* Checks a node's types against its schema, and infers what can be known of its outputs. */
#include "passes.h"

/* Far apart, so that a shape rule that does arithmetic on one unknown does not hit another. */
#define SYMBOL_STEP (INT64_C(1) << 24)

bool ge_node_is_ready(const ge_node *node) {
    for (int32_t i = 0; i < node->input_count; i++) {
        if (node->inputs[i] && !ge_value_is_typed(node->inputs[i])) {
            return false;
        }
    }
    return true;
}

/* A size is best. Of two symbols the older is, since more values share it. */
static int64_t better_dimension(int64_t held, int64_t offered) {
    if (held >= 0 || offered == GE_UNKNOWN) {
        return held;
    }
    return held == GE_UNKNOWN || offered > held ? offered : held;
}

void ge_refine_value(ge_value *value, const ge_tensor *known) {
    ge_tensor *tensor = &value->tensor;
    bool has_changed = tensor->type != known->type;
    tensor->type = known->type;
    if (tensor->rank < 0 && known->rank >= 0) {
        *tensor = *known;
        tensor->data = NULL;
        has_changed = true;
    }
    for (int32_t i = 0; i < tensor->rank; i++) {
        int64_t offered = known->rank == tensor->rank ? known->shape[i] : GE_UNKNOWN;
        int64_t size = better_dimension(tensor->shape[i], offered);
        if (size == GE_UNKNOWN) {
            size = value->graph->module->next_symbol -= SYMBOL_STEP;
        }
        has_changed = has_changed || size != tensor->shape[i];
        tensor->shape[i] = size;
    }
    for (int32_t i = 0; has_changed && i < value->uses.count; i++) {
        value->uses.items[i].node->inferred = false;
    }
}

ge_status ge_gather_operands(ge_compiler *compiler, const ge_node *node, ge_operands *operands) {
    ge_arena_reset(&compiler->operands);
    if (!ge_operands_create(&compiler->operands, node, NULL, operands)) {
        ge_module_fail_memory(compiler->module);
        return GE_NO_MEMORY;
    }
    return GE_OK;
}

static const char *name_of(const ge_node *node, int32_t input) {
    const char *name = node->inputs[input]->name;
    return name ? name : ge_schema_input(node->schema, input)->name;
}

static ge_status fail_type(const ge_node *node, int32_t input, ge_type_set allowed) {
    ge_error types = {0};
    ge_error_append_types(&types, allowed);
    return ge_node_fail(node, GE_INVALID, "input %d, '%s', is %s, and must be %s", input + 1,
                        name_of(node, input), ge_type_text(node->inputs[input]->tensor.type).text,
                        types.message);
}

static ge_status check_types(const ge_node *node) {
    int32_t setters[GE_MAX_TYPE_VARIABLES];
    ge_type types[GE_MAX_TYPE_VARIABLES] = {0};
    for (int32_t i = 0; i < node->input_count; i++) {
        const ge_operand *operand = ge_schema_input(node->schema, i);
        if (!node->inputs[i]) {
            continue;
        }
        ge_type type = node->inputs[i]->tensor.type;
        if (!ge_types_have(operand->types, type)) {
            return fail_type(node, i, operand->types);
        }
        int variable = operand->variable;
        if (variable >= 0 && types[variable] == GE_TYPE_UNKNOWN) {
            types[variable] = type;
            setters[variable] = i;
        } else if (variable >= 0 && types[variable] != type) {
            return ge_node_fail(node, GE_INVALID,
                                "'%s' is %s and '%s' is %s, but they must have one type; Cast one",
                                name_of(node, setters[variable]),
                                ge_type_text(types[variable]).text, name_of(node, i),
                                ge_type_text(type).text);
        }
    }
    for (int32_t i = 0; i < node->output_count; i++) {
        const ge_operand *operand = ge_schema_output(node->schema, i);
        ge_value *output = node->outputs[i];
        if (output && operand->variable >= 0 && types[operand->variable] != GE_TYPE_UNKNOWN) {
            output->tensor.type = types[operand->variable];
        } else if (output && __builtin_popcountll(operand->types) == 1 &&
                   !ge_type_is_container(ge_types_first(operand->types))) {
            output->tensor.type = ge_types_first(operand->types);
        }
    }
    return GE_OK;
}

/* Whether a shape rule can have copied the symbol: from an input's shape, or from a shape that the
 * graph computes an operand from. */
static bool has_dimension(const ge_node *node, int64_t symbol) {
    int64_t newest = node->graph->module->next_symbol;
    bool exists = symbol >= newest && (symbol - newest) % SYMBOL_STEP == 0;
    for (int32_t i = 0; i < node->input_count; i++) {
        if (exists && ge_node_reads_value(node, i)) {
            return true;
        }
        for (int32_t axis = 0; node->inputs[i] && axis < node->inputs[i]->tensor.rank; axis++) {
            if (node->inputs[i]->tensor.shape[axis] == symbol) {
                return true;
            }
        }
    }
    return false;
}

static ge_status keep_result(const ge_node *node, int32_t index, ge_tensor *result) {
    if (result->type != GE_TYPE_UNKNOWN && !ge_type_exists(result->type)) {
        return ge_node_fail(node, GE_UNSUPPORTED, "output %d would have the unknown type %d",
                            index + 1, (int)result->type);
    }
    for (int32_t axis = 0; axis < result->rank; axis++) {
        if (result->shape[axis] < GE_UNKNOWN && !has_dimension(node, result->shape[axis])) {
            result->shape[axis] = GE_UNKNOWN;
        }
    }
    ge_refine_value(node->outputs[index], result);
    return GE_OK;
}

ge_status ge_infer_node(ge_rewrite_driver *driver, ge_node *node) {
    ge_compiler *compiler = driver->compiler;
    GE_TRY(check_types(node));
    ge_operands operands;
    GE_TRY(ge_gather_operands(compiler, node, &operands));
    for (int32_t i = 0; i < node->input_count; i++) {
        ge_value *input = node->inputs[i];
        if (input && input->constant && !ge_node_reads_value(node, i)) {
            operands.in[i] = &input->tensor;
        } else if (input && input->constant &&
                   !ge_constant_align(compiler->module, input->constant)) {
            return GE_NO_MEMORY;
        }
    }
    ge_error *error = &compiler->module->error;
    ge_status status = ge_node_infer(node, operands.in, operands.out, error);
    error->status = status;
    compiler->can_defer = status == GE_INVALID || status == GE_LIMIT;
    for (int32_t i = 0; status == GE_OK && i < node->output_count; i++) {
        status = node->outputs[i] ? keep_result(node, i, operands.out[i]) : GE_OK;
    }
    return status;
}
