/* Lowers the nodes that bind, choose and call subgraphs. */
#include "scope.h"

enum { PARTIAL_SUBGRAPH };
enum { CALL_IS_TAIL };

static bool is(const mindspore_node *node, const char *primitive) {
    return strcmp(node->primitive, primitive) == 0;
}

/* Files from before the attribute have it true on all calls. */
static bool is_tail_call(const mindspore_subgraph *subgraph, const mindspore_node *node) {
    return is(node, "Call") && ge_flatbuffer_scalar(node->attributes, CALL_IS_TAIL, 1, true) &&
           node->in.count > 0 && node->out.count == 1 && subgraph->out.count == 1 &&
           node->out.items[0] == subgraph->out.items[0];
}

/* GE_UNKNOWN after a failure. */
static int32_t callee_of(const mindspore_model *model, const mindspore_node *partial) {
    int64_t index = ge_flatbuffer_scalar(partial->attributes, PARTIAL_SUBGRAPH, 8, 0);
    if (index < 0 || index >= model->subgraph_count) {
        ge_graph_fail(model->file.graph, GE_INVALID,
                      "the model has no subgraph %" PRId64 " to call", index);
        return GE_UNKNOWN;
    }
    return (int32_t)index;
}

/* ---- What a tail call returns ---- */

/* Disjoint sets of subgraphs, and of the partials numbered after them, that return the same. */
static int32_t root_of(int32_t *parents, int32_t item) {
    while (parents[item] != item) {
        item = parents[item] = parents[parents[item]];
    }
    return item;
}

static void join(const mindspore_model *model, int32_t *parents, int32_t item,
                 const mindspore_tensor *partial) {
    int32_t root = root_of(parents, item);
    parents[root] = root_of(parents, model->subgraph_count + partial->index);
}

/* Gives whether the subgraph ends in a tail call. */
static bool join_calls(const mindspore_model *model, int32_t *parents, int32_t index) {
    const mindspore_subgraph *subgraph = &model->subgraphs[index];
    bool has_tail_call = false;
    for (int32_t i = 0; i < subgraph->node_count; i++) {
        const mindspore_node *node = &subgraph->nodes[i];
        const mindspore_tensor *output = node->out.count ? node->out.items[0] : NULL;
        if (is_tail_call(subgraph, node)) {
            join(model, parents, index, node->in.items[0]);
            has_tail_call = true;
        } else if (output && is(node, "PartialFusion") && callee_of(model, node) >= 0) {
            join(model, parents, callee_of(model, node), output);
        } else if (output && (is(node, "Switch") || is(node, "SwitchLayer"))) {
            for (int32_t choice = 1; choice < node->in.count; choice++) {
                join(model, parents, model->subgraph_count + node->in.items[choice]->index, output);
            }
        }
    }
    return has_tail_call;
}

ge_status mindspore_find_exits(mindspore_module *module) {
    const mindspore_model *model = &module->model;
    ge_graph *graph = model->file.graph;
    int32_t count = model->subgraph_count + model->tensor_tables.count;
    int32_t *parents = ge_graph_allocate(graph, count, sizeof *parents);
    const mindspore_subgraph **by_root = ge_graph_allocate(graph, count, sizeof *by_root);
    module->exits = ge_graph_allocate(graph, model->subgraph_count, sizeof *module->exits);
    GE_TRY(ge_graph_status(graph));
    for (int32_t i = 0; i < count; i++) {
        parents[i] = i;
    }
    for (int32_t i = 0; i < model->subgraph_count; i++) {
        module->exits[i] = join_calls(model, parents, i) ? NULL : &model->subgraphs[i];
    }
    for (int32_t i = 0; i < model->subgraph_count; i++) {
        const mindspore_subgraph **found = &by_root[root_of(parents, i)];
        *found = *found ? *found : module->exits[i];
    }
    for (int32_t i = 0; i < model->subgraph_count; i++) {
        module->exits[i] = module->exits[i] ? module->exits[i] : by_root[root_of(parents, i)];
    }
    return ge_graph_status(graph);
}

/* ---- Converters ---- */

/* The empty list that starts a loop has no type of item, but the input that takes it states one. */
static void type_lists(mindspore_op *op, mindspore_tensors parameters) {
    for (int32_t i = 0; i < op->in_count && i < parameters.count; i++) {
        mindspore_tensor *list = op->in[i];
        if (list->is_list && !list->is_computed && parameters.items[i]->is_list) {
            size_t size;
            const uint8_t *header = mindspore_bytes(parameters.items[i], &size);
            int32_t id = 0;
            if (header && size >= sizeof id) {
                memcpy(&id, header, sizeof id);
            }
            list->stated.type = mindspore_type(id);
        }
    }
}

static void lower_partial(mindspore_op *op) {
    mindspore_module *module = op->scope->module;
    int32_t index = callee_of(&module->model, op->node);
    if (index < 0) {
        return;
    }
    if (!module->graphs[index]) {
        const char *name = module->model.subgraphs[index].name;
        module->graphs[index] = ge_graph_add_subgraph(op->graph, *name ? name : "subgraph");
        module->called[module->called_count] = index;
        module->called_count += module->graphs[index] != NULL;
    }
    type_lists(op, module->model.subgraphs[index].in);
    mindspore_finish(op, "Partial", mindspore_inputs(op), op->in_count,
                     GE_ATTRIBUTES(GE_GRAPH("graph", module->graphs[index])));
}

static void lower_switch(mindspore_op *op) {
    FINISH(op, "Switch", ge_emit_cast(op->graph, mindspore_raw(op, 0), GE_BOOL),
           mindspore_raw(op, 1), mindspore_raw(op, 2));
}

static void lower_switch_layer(mindspore_op *op) {
    mindspore_finish(op, "Case", mindspore_inputs(op), op->in_count, GE_NO_ATTRIBUTES);
}

static void lower_call(mindspore_op *op) {
    mindspore_scope *scope = op->scope;
    const mindspore_module *module = scope->module;
    if (!is_tail_call(scope->subgraph, op->node)) {
        mindspore_write(op, op->out_count, "Call", mindspore_inputs(op), op->in_count,
                        GE_NO_ATTRIBUTES);
        return;
    }
    const mindspore_subgraph *last = module->exits[scope->subgraph - module->model.subgraphs];
    if (!last) {
        mindspore_fail(op, "it calls no subgraph that ever returns");
        return;
    }
    /* Each tail call repeats the results, so they count as items of the file. */
    ge_flatbuffer_claim(op->node->attributes.file, NULL, 0, last->out.count);
    scope->tail_call = ge_emit_node(op->graph, "Call", last->out.count, mindspore_inputs(op),
                                    op->in_count, GE_NO_ATTRIBUTES);
    op->written = op->out_count;
}

ge_value *mindspore_choose(ge_graph *graph, ge_value *condition, ge_graph *if_true,
                           ge_graph *if_false, ge_value *const *inputs, int32_t count) {
    ge_value *first =
        ge_emit(graph, "Partial", inputs, count, GE_ATTRIBUTES(GE_GRAPH("graph", if_true)));
    ge_value *second =
        ge_emit(graph, "Partial", inputs, count, GE_ATTRIBUTES(GE_GRAPH("graph", if_false)));
    return GE_EMIT(graph, "Call", GE_EMIT(graph, "Switch", condition, first, second));
}

const mindspore_converter mindspore_control_flow[] = {
    {"Call", 1, MINDSPORE_RAW, lower_call, NULL},
    {"PartialFusion", 0, MINDSPORE_RAW, lower_partial, NULL},
    {"Switch", 3, MINDSPORE_RAW, lower_switch, NULL},
    {"SwitchLayer", 2, MINDSPORE_RAW, lower_switch_layer, NULL},
    {0},
};
