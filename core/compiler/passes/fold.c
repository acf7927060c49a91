/* Folds constants, by running a node's reference kernel ahead of time. */
#include "passes.h"

/* A result may always take this much, or else so many times its inputs: enough to widen weights,
 * but not for an Expand or a Range to fill the model. */
#define FREE_BYTES ((size_t)16 << 20)
#define LARGEST_GROWTH 4

static bool can_fold(const ge_rewrite_driver *driver, const ge_node *node) {
    const ge_op *op = &node->schema->op;
    if (!op->kernel.run || (op->flags & GE_OP_IMPURE) ||
        ((op->flags & GE_OP_FOLDS_LATE) && !driver->folds_late)) {
        return false;
    }
    for (int32_t i = 0; i < node->input_count; i++) {
        const ge_value *input = node->inputs[i];
        bool is_enough =
            input && (op->flags & GE_OP_READS_SHAPES_ONLY) && ge_tensor_count(&input->tensor) >= 0;
        if (input && !input->constant && !is_enough) {
            return false;
        }
    }
    return true;
}

bool ge_node_awaits_folding(ge_node *node) {
    const ge_op *op = &node->schema->op;
    bool is_constant = op->kernel.run && !(op->flags & GE_OP_IMPURE);
    bool waits = op->flags & GE_OP_FOLDS_LATE;
    for (int32_t i = 0; is_constant && i < node->input_count; i++) {
        const ge_value *input = node->inputs[i];
        bool comes_late = input && input->producer && input->producer->awaits_folding;
        is_constant = !input || input->constant || comes_late;
        waits = waits || comes_late;
    }
    node->awaits_folding = is_constant && waits;
    return node->awaits_folding;
}

/* Takes over the reference. Accepts NULL after a failure. */
static void become_constant(ge_value *output, ge_constant *constant) {
    if (!constant) {
        return;
    }
    ge_ir_make_constant(output, constant);
    ge_constant_release(output->graph->module, constant);
    ge_ir_note_unused(output);
    for (int32_t i = 0; i < output->uses.count; i++) {
        output->uses.items[i].node->inferred = false;
    }
}

static ge_status become_constants(ge_node *node, ge_tensor *const *results) {
    ge_module *module = node->graph->module;
    ge_ir_remove_node(node);
    for (int32_t i = 0; i < node->output_count; i++) {
        if (node->outputs[i]) {
            become_constant(node->outputs[i], ge_constant_adopt(module, results[i]));
        }
    }
    return module->error.status;
}

static bool widens_halves(const ge_node *node) {
    if (strcmp(node->schema->op.name, "Cast") != 0 || !node->outputs[0]) {
        return false;
    }
    ge_type from = node->inputs[0]->tensor.type;
    return (from == GE_FLOAT16 || from == GE_BFLOAT16) &&
           node->outputs[0]->tensor.type == GE_FLOAT32;
}

static char *allocate_text(void *module, size_t bytes) {
    return ge_arena_allocate(&((ge_module *)module)->arena, bytes, 1);
}

ge_status ge_fold_node(ge_rewrite_driver *driver, ge_node *node) {
    ge_module *module = driver->compiler->module;
    if (!can_fold(driver, node)) {
        return GE_OK;
    }
    if (widens_halves(node)) {
        ge_constant *widened = ge_constant_widen(module, node->inputs[0]->constant);
        ge_ir_remove_node(node);
        become_constant(node->outputs[0], widened);
        driver->has_changed = true;
        return module->error.status;
    }
    bool reads_data = !(node->schema->op.flags & GE_OP_READS_SHAPES_ONLY);
    ge_evaluation evaluation = {.heap = module->heap,
                                .max_bytes = FREE_BYTES,
                                .allocate_text = allocate_text,
                                .user = module};
    for (int32_t i = 0; i < node->input_count; i++) {
        ge_constant *constant = node->inputs[i] ? node->inputs[i]->constant : NULL;
        if (constant && reads_data && !ge_constant_align(module, constant)) {
            return GE_NO_MEMORY;
        }
        evaluation.max_bytes += constant ? LARGEST_GROWTH * ge_tensor_bytes(&constant->tensor) : 0;
    }
    ge_operands operands;
    GE_TRY(ge_gather_operands(driver->compiler, node, &operands));
    ge_status status = ge_node_evaluate(node, operands.in, operands.out, &evaluation, NULL);
    if (status != GE_OK) {
        /* Any other failure is the run's to report, if the run gets that far. */
        return status == GE_NO_MEMORY ? ge_module_fail_memory(module) : GE_OK;
    }
    driver->has_changed = true;
    return become_constants(node, operands.out);
}
