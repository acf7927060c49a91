/* Runs the rewrites of GE_STAGE_CONVERT. Nothing has been inferred, so a replacement is not checked
 * until the written file is loaded. */
#include "convert.h"

void ge_conversion_replace(ge_graph *graph, const ge_value *old_value, ge_value *new_value) {
    if (graph->module->error.status != GE_OK || !old_value || !new_value) {
        return;
    }
    ge_ir_replace_uses((ge_value *)old_value, new_value, INT32_MAX);
    for (int32_t i = 0; i < graph->states.count; i++) {
        if (graph->states.items[i].next.value == old_value) {
            ge_ir_set_output(&graph->states.items[i].next, new_value);
        }
    }
}

static ge_status convert_node(ge_node *node) {
    ge_module *module = node->graph->module;
    const ge_op_entry *entry = node->schema->entry;
    for (int32_t i = 0; entry && !node->removed && i < entry->rewrites.count; i++) {
        const ge_rewrite *rewrite = entry->rewrites.items[i];
        if (rewrite->stage != GE_STAGE_CONVERT) {
            continue;
        }
        module->location = node->location;
        ge_status status = rewrite->apply(node->graph, node, rewrite->data);
        ge_arena_reset(module->scratch);
        if (status != GE_OK) {
            return ge_node_fail(node, status, "rewrite '%s' failed", rewrite->name);
        }
        ge_ir_remove_unused(node->graph);
    }
    return module->error.status;
}

/* A setting that changed nothing must not pass for one that did. */
static ge_status check_quantized(ge_module *module, int32_t nodes_before) {
    static const char key[] = "quantize.weights=";
    module->location = (ge_location){.file = module->graphs.items[0]->location.file};
    for (int32_t i = 0; module->node_count == nodes_before && i < module->settings.count; i++) {
        const ge_setting *setting = &module->settings.items[i];
        if (strncmp(setting->text, key, sizeof key - 1) == 0) {
            return ge_module_fail(module, GE_UNSUPPORTED, "nothing was quantised: %s",
                                  setting->was_read
                                      ? "no product has a large constant matrix of floats"
                                      : "that takes the microsoft plugin");
        }
    }
    return module->error.status;
}

static ge_status convert_graph(ge_graph *graph) {
    int32_t count = graph->nodes.count;
    for (int32_t i = 0; i < count; i++) {
        GE_TRY(convert_node(graph->nodes.items[i]));
    }
    return graph->nodes.count > count ? ge_graph_sort(graph) : GE_OK;
}

ge_status ge_module_convert(ge_module *module) {
    ge_arena scratch = {.heap = module->heap};
    int32_t nodes_before = module->node_count;
    module->scratch = &scratch;
    module->is_converting = true;
    for (int32_t i = 0; module->error.status == GE_OK && i < module->graphs.count; i++) {
        convert_graph(module->graphs.items[i]);
    }
    module->is_converting = false;
    module->scratch = NULL;
    ge_arena_clear(&scratch);
    return check_quantized(module, nodes_before);
}
