/* The `onnx` plugin: imports a ModelProto, or a tensor or a container from a .pb file. */
#include "import.h"

/* Functions may expand to this many bytes, plus the size of the file. */
#define INLINE_BUDGET ((size_t)64 << 20)

/* Protobuf has no signature. Writers put the IR version first, which also identifies a file that
 * is cut short; one in another order must be whole. */
static bool recognize(const void *bytes, size_t size) {
    const uint8_t *head = bytes;
    if (size >= 3 && head[0] == MODEL_IR_VERSION << 3 && head[1] > 0 && head[1] < 0x80 &&
        (head[2] & 7) == PROTO_BYTES) {
        return true;
    }
    proto_bytes rest = {.at = head, .size = size};
    bool has_graph = false;
    bool has_version = false;
    for (proto_field found; rest.size > 0;) {
        if (!proto_next_field(&rest, &found)) {
            return false;
        }
        has_graph |= found.number == MODEL_GRAPH && found.wire_type == PROTO_BYTES;
        has_version |= found.number == MODEL_IR_VERSION && found.wire_type == PROTO_VARINT;
    }
    return has_graph && has_version;
}

static ge_status import_model(ge_graph *graph, const void *bytes, size_t size) {
    proto_bytes message = {.at = bytes, .size = size, .graph = graph};
    onnx_model model = {.main = graph,
                        .ir_version = proto_int(message, MODEL_IR_VERSION, 0),
                        .inline_budget = INLINE_BUDGET + size};
    onnx_context context = {0};
    onnx_scope scope = {.model = &model, .context = &context, .graph = graph};
    proto_bytes main_graph = proto_child(message, MODEL_GRAPH);
    if (!main_graph.at) {
        return ge_graph_fail(graph, GE_INVALID, "the ONNX model has no graph");
    }
    onnx_read_opsets(&context, message, MODEL_OPSET);
    onnx_read_functions(&model, message);
    return onnx_import_main_graph(&scope, main_graph);
}

static ge_status import_tensor(ge_graph *graph, const void *bytes, size_t size) {
    onnx_model model = {.main = graph};
    proto_bytes message = {.at = bytes, .size = size, .graph = graph};
    const char *missing = onnx_missing_type(graph, proto_int(message, TENSOR_TYPE, 0));
    if (missing) {
        return ge_graph_fail(graph, GE_UNSUPPORTED, "gengine lacks %s", missing);
    }
    onnx_scope scope = {.model = &model, .graph = graph};
    ge_graph_add_output(graph, onnx_constant(&scope, "tensor", message), NULL);
    return ge_graph_status(graph);
}

static ge_status init(ge_registry *registry) {
    const ge_importer importer = {.name = "onnx",
                                  .recognize = recognize,
                                  .import = import_model,
                                  .tensor_suffix = ".pb",
                                  .import_tensor = import_tensor,
                                  .suffix = ".onnx"};
    const ge_tensor_reader containers = {"onnx", onnx_recognize_container, onnx_read_container};
    GE_TRY(ge_register_tensor_reader(registry, &containers));
    return ge_register_importer(registry, &importer);
}

GE_PLUGIN(onnx, "Imports ONNX models and tensors.", init);
