/* Sequences and optionals in ONNX: their .pb files, and SequenceMap. */
#include "import.h"

#include <gengine/kit/container.h>
#include <gengine/kit/shape.h>
#include <strings.h>

static bool read_value(onnx_model *model, proto_bytes message, ge_type type, ge_tensor *value);

/* A SequenceProto or an OptionalProto, whose fields for items have the same numbers. */
static bool read_container(onnx_model *model, proto_bytes message, ge_type type, ge_tensor *value) {
    ge_type inner = ge_type_item(type);
    uint32_t field = ge_type_is_container(inner) ? CONTAINER_SEQUENCE : CONTAINER_TENSOR;
    for (uint32_t other = CONTAINER_TENSOR; other <= CONTAINER_OPTIONAL; other++) {
        if (other != field && proto_has(message, other)) {
            ge_graph_fail(model->main, GE_INVALID, "its items are not those of %s",
                          ge_type_text(type).text);
        }
    }
    int32_t count = proto_count(message, field), index = 0;
    ge_tensor *items = ge_graph_allocate(model->main, (size_t)count + 1, sizeof *items);
    *value = (ge_tensor){.type = type, .rank = 1};
    FOR_EACH(item, message, field) {
        if (!items || !read_value(model, item, inner, &items[index])) {
            return false;
        }
        value->shape[0] += ge_item_words(&items[index++]);
    }
    int64_t *next = value->data = ge_graph_allocate(model->main, value->shape[0] + 1, sizeof *next);
    for (int32_t i = 0; next && i < index; i++) {
        next = ge_item_write(next, &items[i]);
    }
    return next != NULL;
}

static bool read_value(onnx_model *model, proto_bytes message, ge_type type, ge_tensor *value) {
    if (ge_type_is_container(type)) {
        return read_container(model, message, type, value);
    }
    if (onnx_read_tensor(model, message, value, &(bool){false}) && value->type != type) {
        ge_graph_fail(model->main, GE_INVALID, "an item is %s where %s is wanted",
                      ge_type_name(value->type), ge_type_name(type));
    }
    return ge_graph_status(model->main) == GE_OK;
}

/* A TensorProto is left to the host, which takes it for the only item. It has a number where a
 * container has its name, or else data or a name in a field that containers lack. */
bool onnx_recognize_container(const char *path, const void *bytes, size_t size,
                              const ge_port *port) {
    const char *suffix = strrchr(path, '.');
    bool is_container =
        ge_type_is_container(port->tensor.type) && suffix && strcasecmp(suffix, ".pb") == 0;
    proto_bytes rest = {.at = bytes, .size = size};
    for (proto_field field; is_container && rest.size > 0 && proto_next_field(&rest, &field);) {
        is_container = field.number <= CONTAINER_OPTIONAL && field.number != TENSOR_FLOAT_DATA &&
                       (field.number != TENSOR_SHAPE || field.wire_type == PROTO_BYTES);
    }
    return is_container;
}

ge_status onnx_read_container(ge_graph *graph, const void *bytes, size_t size,
                              const ge_port *port) {
    onnx_model model = {.main = graph};
    ge_tensor value;
    if (read_value(&model, (proto_bytes){bytes, size, graph, false}, port->tensor.type, &value)) {
        ge_graph_add_output(graph, ge_graph_add_constant(graph, "container", &value, false), NULL);
    }
    return ge_graph_status(graph);
}

/* A loop over the first sequence, which reads each of the others by a cursor of its own. */
ge_status onnx_lower_sequence_map(onnx_scope *scope, const onnx_node *node) {
    ge_graph *graph = scope->graph;
    proto_bytes body = onnx_graph_attribute(scope, node, "body");
    ge_value **items = ge_graph_allocate(graph, (size_t)node->input_count + 1, sizeof *items);
    onnx_loop loop;
    GE_TRY(
        onnx_loop_open(&loop, scope, node, GE_EMIT(graph, "SequenceLength", node->inputs[0]), 0));
    ge_graph *inside = loop.body.graph;
    for (int32_t i = 0; i < node->input_count; i++) {
        onnx_parameter *cursor = onnx_add_parameter(&loop.body, "cursor",
                                                    ge_emit_scalar(graph, GE_INT64, &(int64_t){0}));
        GE_TRY(ge_graph_status(graph));
        const ge_node *read = ge_emit_node(
            inside, "gengine.NextItem", 2,
            GE_INPUTS(onnx_capture(&loop.body, node->inputs[i]), cursor->inner), GE_NO_ATTRIBUTES);
        items[i] = ge_node_output(read, 0);
        cursor->next = ge_node_output(read, 1);
    }
    ge_value **results = onnx_import_subgraph(&loop.body, node, "body", items, node->input_count,
                                              node->output_count);
    GE_TRY(ge_graph_status(graph));
    FOR_EACH(info, body, GRAPH_OUTPUT) {
        ge_attribute type = GE_INT("dtype", onnx_port(info, NULL).tensor.type);
        ge_value *list =
            onnx_loop_add_state(&loop, ge_emit(graph, "SequenceEmpty", NULL, 0, &type, 1));
        GE_TRY(ge_graph_status(graph));
        loop.results[loop.result_count - 1]->next =
            GE_EMIT(inside, "SequenceInsert", list, *results++);
    }
    onnx_loop_close(&loop, NULL, NULL, node->outputs);
    return ge_graph_status(graph);
}
