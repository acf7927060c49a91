/* Keeps a scope's initializers and Constant nodes by name, and reads one when it is first used.
 * As in ONNX Runtime, an unused one may be anything, and the last of one name counts. */
#include "import.h"

typedef struct initializer {
    proto_bytes message;
    ge_value *(*read)(onnx_scope *scope, const char *name, proto_bytes message);
} initializer;

static void add_initializer(onnx_scope *scope, const char *name, initializer item) {
    onnx_put_copy(scope->graph, &scope->initializers, name, &item, sizeof item);
}

void onnx_list_initializers(onnx_scope *scope, proto_bytes graph) {
    FOR_EACH(tensor, graph, GRAPH_INITIALIZER) {
        add_initializer(scope, proto_string(tensor, TENSOR_NAME),
                        (initializer){tensor, onnx_constant});
    }
    onnx_list_constants(scope, graph, GRAPH_NODE);
    FOR_EACH(sparse, graph, GRAPH_SPARSE_INITIALIZER) {
        add_initializer(scope, proto_string(proto_child(sparse, SPARSE_VALUES), TENSOR_NAME),
                        (initializer){sparse, onnx_sparse_constant});
    }
}

bool onnx_is_constant_node(proto_bytes node) {
    return strcmp(proto_string(node, NODE_OP), "Constant") == 0 && !*onnx_domain(node, NODE_DOMAIN);
}

void onnx_list_constants(onnx_scope *scope, proto_bytes message, uint32_t field) {
    FOR_EACH(node, message, field) {
        proto_bytes outputs = onnx_is_constant_node(node) ? node : (proto_bytes){0};
        FOR_EACH(output, outputs, NODE_OUTPUT) {
            add_initializer(scope, proto_text(output), (initializer){node, onnx_constant_node});
        }
    }
}

ge_value *onnx_read_initializer(onnx_scope *scope, const char *name) {
    const initializer *found = ge_map_get(&scope->initializers, name);
    return found ? found->read(scope, name, found->message) : NULL;
}
