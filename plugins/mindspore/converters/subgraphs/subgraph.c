/* Lowers the subgraphs of a model, and hands each node to its converter. */
#include "scope.h"

static const mindspore_converter *find_converter(const char *name) {
    static const mindspore_converter *const families[] = {
        mindspore_activations,  mindspore_casts,         mindspore_control_flow,
        mindspore_convolutions, mindspore_detection,     mindspore_elementwise,
        mindspore_images,       mindspore_indexing,      mindspore_lists,
        mindspore_matmul,       mindspore_normalization, mindspore_padding,
        mindspore_recurrent,    mindspore_reductions,    mindspore_shapes,
        mindspore_slicing,      mindspore_speech};
    for (size_t i = 0; i < GE_COUNT_OF(families); i++) {
        for (const mindspore_converter *converter = families[i]; converter->name; converter++) {
            if (strcmp(converter->name, name) == 0) {
                return converter;
            }
        }
    }
    return NULL;
}

static bool have_same_scale(const mindspore_tensor *a, const mindspore_tensor *b) {
    return a->stated.type == b->stated.type && a->channel_count == 1 && b->channel_count == 1 &&
           a->channels->scale == b->channels->scale &&
           a->channels->zero_point == b->channels->zero_point;
}

/* The converter sometimes states a scale on only one side of a node that moves elements. */
static void pass_scale_on(mindspore_op *op) {
    const mindspore_tensor *x = op->in[0];
    for (int32_t i = 0; i < op->out_count && x->channel_count == 1; i++) {
        mindspore_tensor *y = op->out[i];
        if (y->stated.type == x->stated.type && y->channel_count == 0 && x->is_computed) {
            y->channels = x->channels;
            y->channel_count = 1;
        }
    }
}

/* Whether a node that moves elements can leave them as they are stored. */
static bool keeps_scale(const mindspore_op *op) {
    int32_t count = op->converter->flags & MINDSPORE_JOINS ? op->in_count : 1;
    for (int32_t i = 1; i < count + op->out_count; i++) {
        const mindspore_tensor *x = i < count ? op->in[i] : op->in[0];
        const mindspore_tensor *y = i < count ? op->out[0] : op->out[i - count];
        if (mindspore_is_quantized(x) && !have_same_scale(x, y)) {
            return false;
        }
    }
    return true;
}

static void lower(mindspore_op *op) {
    uint32_t flags = op->converter->flags;
    if (op->in_count < op->converter->required || op->out_count == 0) {
        mindspore_fail(op, "it lacks an input or an output");
        return;
    }
    if (flags & (MINDSPORE_MOVES | MINDSPORE_JOINS | MINDSPORE_KEEPS_RANGE)) {
        pass_scale_on(op);
    }
    op->is_raw =
        flags & MINDSPORE_RAW || (flags & (MINDSPORE_MOVES | MINDSPORE_JOINS) && keeps_scale(op));
    op->activation = flags & MINDSPORE_FUSED ? mindspore_byte(op, 0) : 0;
    ge_graph_set_origin(op->graph, mindspore_describe(op));
    op->converter->lower(op);
    ge_graph_set_origin(op->graph, NULL);
    for (int32_t i = op->written; i < op->out_count; i++) {
        if (op->out[i]->is_read) {
            mindspore_note_missing(op, ge_graph_format(op->graph, "%d outputs", op->out_count));
            return;
        }
    }
}

static void lower_node(ge_graph *graph, mindspore_scope *scope, const mindspore_node *node) {
    mindspore_op op = {.scope = scope,
                       .node = node,
                       .converter = find_converter(node->primitive),
                       .graph = graph,
                       .in = node->in.items,
                       .out = node->out.items,
                       .in_count = node->in.count,
                       .out_count = node->out.count};
    if (op.converter) {
        lower(&op);
    } else if (strcmp(node->primitive, "Custom") == 0) {
        const char *type = ge_flatbuffer_string(node->attributes, 0);
        mindspore_note_missing(&op, ge_graph_format(graph, "the type '%s'", type));
    } else {
        ge_graph_note_missing(graph, ge_graph_format(graph, "mindspore.%s", node->primitive));
    }
}

static void assign(ge_graph *graph, mindspore_tensor *tensor, ge_value *value) {
    if (tensor->graph == graph) {
        mindspore_fail_tensor(tensor, "is written twice");
    }
    tensor->graph = graph;
    tensor->value = value;
}

/* All outputs get their values first, since the nodes need not be in order. */
static void lower_nodes(ge_graph *graph, mindspore_scope *scope) {
    const mindspore_subgraph *subgraph = scope->subgraph;
    for (int32_t i = 0; i < subgraph->node_count; i++) {
        const mindspore_tensors *outputs = &subgraph->nodes[i].out;
        for (int32_t k = 0; k < outputs->count; k++) {
            assign(graph, outputs->items[k], ge_graph_add_value(graph, outputs->items[k]->name));
        }
    }
    for (int32_t i = 0; i < subgraph->node_count && ge_graph_status(graph) == GE_OK; i++) {
        lower_node(graph, scope, &subgraph->nodes[i]);
    }
}

/* Its inputs take their types and shapes from its callers. */
static ge_status lower_callee(mindspore_module *module, int32_t index) {
    ge_graph *graph = module->graphs[index];
    const mindspore_subgraph *subgraph = &module->model.subgraphs[index];
    mindspore_scope scope = {module, subgraph, NULL};
    for (int32_t i = 0; i < subgraph->in.count; i++) {
        mindspore_tensor *tensor = subgraph->in.items[i];
        ge_port port = {.size = sizeof port, .name = tensor->name, .tensor.rank = GE_UNKNOWN};
        assign(graph, tensor, ge_graph_add_input(graph, &port));
    }
    lower_nodes(graph, &scope);
    int32_t count = scope.tail_call ? ge_node_output_count(scope.tail_call) : subgraph->out.count;
    for (int32_t i = 0; i < count; i++) {
        ge_graph_add_output(graph,
                            scope.tail_call ? ge_node_output(scope.tail_call, i)
                                            : mindspore_value(graph, subgraph->out.items[i]),
                            NULL);
    }
    return ge_graph_status(graph);
}

/* After a tail call, the model lists the outputs of the subgraph that returns. */
static ge_value *main_output(ge_graph *graph, const mindspore_scope *scope,
                             mindspore_tensors outputs, int32_t index) {
    mindspore_tensor *tensor = outputs.items[index];
    if (!scope->tail_call) {
        return mindspore_value(graph, tensor);
    }
    mindspore_tensors results = scope->module->exits[0]->out;
    ge_flatbuffer_claim(tensor->table.file, NULL, 0, (size_t)results.count / 16);
    for (int32_t i = 0; i < results.count; i++) {
        if (results.items[i] == tensor) {
            return ge_node_output(scope->tail_call, i);
        }
    }
    bool is_own = tensor->graph == graph && tensor != scope->subgraph->out.items[0];
    return is_own || results.count != outputs.count ? mindspore_value(graph, tensor)
                                                    : ge_node_output(scope->tail_call, index);
}

/* Only the model's own ports have float16 as their type. */
static ge_status lower_main(ge_graph *graph, mindspore_module *module) {
    const mindspore_model *model = &module->model;
    mindspore_scope scope = {module, model->subgraphs, NULL};
    mindspore_tensors inputs = model->in.count ? model->in : scope.subgraph->in;
    for (int32_t i = 0; i < inputs.count; i++) {
        ge_port port = mindspore_port(inputs.items[i]);
        if (!port.tensor.type) {
            ge_graph_note_missing(graph, "inputs that are tensor lists, or of an unknown type");
            port.tensor.type = GE_FLOAT32;
        }
        ge_value *value = ge_graph_add_input(graph, &port);
        assign(graph, inputs.items[i],
               port.tensor.type == GE_FLOAT16 ? ge_emit_cast(graph, value, GE_FLOAT32) : value);
    }
    lower_nodes(graph, &scope);
    mindspore_tensors outputs = model->out.count ? model->out : scope.subgraph->out;
    for (int32_t i = 0; i < outputs.count && ge_graph_status(graph) == GE_OK; i++) {
        ge_port port = mindspore_port(outputs.items[i]);
        ge_value *value = main_output(graph, &scope, outputs, i);
        value = port.tensor.type == GE_FLOAT16 ? ge_emit_cast(graph, value, GE_FLOAT16) : value;
        ge_graph_add_output(graph, value, &port);
    }
    return ge_graph_status(graph);
}

ge_status mindspore_import(ge_graph *graph, const void *bytes, size_t size) {
    mindspore_module module = {0};
    GE_TRY(mindspore_read_model(&module.model, graph, bytes, size));
    GE_TRY(mindspore_find_exits(&module));
    module.graphs = ge_graph_allocate(graph, module.model.subgraph_count, sizeof *module.graphs);
    module.called = ge_graph_allocate(graph, module.model.subgraph_count, sizeof *module.called);
    GE_TRY(ge_graph_status(graph));
    GE_TRY(lower_main(graph, &module));
    for (int32_t i = 0; i < module.called_count; i++) {
        GE_TRY(lower_callee(&module, module.called[i]));
    }
    return GE_OK;
}
