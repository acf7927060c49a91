/* Keeps the list of uses of each value, and removes what loses its last use. */
#include "node.h"

void ge_ir_note_unused(ge_value *value) {
    if (value && !ge_value_is_used(value) &&
        !GE_PUSH(&value->graph->arena, &value->graph->unused, value)) {
        ge_module_fail_memory(value->graph->module);
    }
}

void ge_ir_set_input(ge_node *node, int32_t slot, ge_value *value) {
    ge_value *old = node->inputs[slot];
    if (old) {
        int32_t position = node->use_positions[slot];
        ge_use last = old->uses.items[--old->uses.count];
        old->uses.items[position] = last;
        last.node->use_positions[last.slot] = position;
        node->inputs[slot] = NULL;
        ge_ir_note_unused(old);
    }
    if (value) {
        if (!GE_PUSH(&node->graph->arena, &value->uses, (ge_use){node, slot})) {
            ge_module_fail_memory(node->graph->module);
            return;
        }
        node->inputs[slot] = value;
        node->use_positions[slot] = value->uses.count - 1;
    }
    node->inferred = false;
}

void ge_ir_set_output(ge_graph_port *output, ge_value *value) {
    if (value) {
        output->value->output_uses--;
        output->value = value;
        value->output_uses++;
    }
}

void ge_ir_remove_node(ge_node *node) {
    for (int32_t i = 0; i < node->input_count; i++) {
        ge_ir_set_input(node, i, NULL);
    }
    for (int32_t i = 0; i < node->output_count; i++) {
        if (node->outputs[i] && node->outputs[i]->producer == node) {
            node->outputs[i]->producer = NULL;
        }
    }
    node->removed = true;
}

void ge_ir_replace_uses(ge_value *from, ge_value *to, int32_t node_limit) {
    for (int32_t i = from->uses.count; i-- > 0;) {
        ge_use reader = from->uses.items[i];
        if (reader.node->index < node_limit) {
            ge_ir_set_input(reader.node, reader.slot, to);
        }
    }
    ge_graph *graph = from->graph;
    for (int32_t i = 0; from->output_uses > 0 && i < graph->outputs.count; i++) {
        if (graph->outputs.items[i].value == from) {
            ge_ir_set_output(&graph->outputs.items[i], to);
        }
    }
    to->name = to->name ? to->name : from->name;
    from->replacement = to;
    ge_ir_note_unused(from);
}

static bool is_needed(const ge_node *node) {
    for (int32_t i = 0; i < node->output_count; i++) {
        if (ge_value_is_used(node->outputs[i])) {
            return true;
        }
    }
    if (node->dispatch) {
        return node->graph->module->calls_are_impure;
    }
    const ge_value *first = node->outputs[0];
    return node->schema->has_effects && !(first && first->replacement);
}

void ge_ir_remove_unused(ge_graph *graph) {
    while (graph->unused.count > 0) {
        ge_value *value = graph->unused.items[--graph->unused.count];
        if (ge_value_is_used(value)) {
            continue;
        }
        if (value->constant) {
            ge_constant_release(graph->module, value->constant);
            value->constant = NULL;
        } else if (value->producer && !is_needed(value->producer)) {
            ge_ir_remove_node(value->producer);
        }
    }
}
