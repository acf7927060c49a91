/* Reads the declared types and shapes of ONNX values. */
#include "import.h"

/* Steps into a sequence or an optional, and gives the kind of what `*type` then is. */
static uint32_t enter(proto_bytes *type, uint32_t container) {
    if (container) {
        *type = proto_child(proto_child(*type, container), CONTAINER_TYPE_ITEM);
    }
    return proto_oneof(type, 1 << TYPE_TENSOR | 1 << TYPE_SEQUENCE | 1 << TYPE_MAP |
                                 1 << TYPE_OPAQUE | 1 << TYPE_SPARSE | 1 << TYPE_OPTIONAL);
}

ge_type onnx_type(proto_bytes type, const char **missing) {
    static const char kinds[][24] = {[TYPE_SEQUENCE] = "sequences of sequences",
                                     [TYPE_MAP] = "maps",
                                     [TYPE_OPAQUE] = "opaque values",
                                     [TYPE_SPARSE] = "sparse tensors",
                                     [TYPE_OPTIONAL] = "nested optionals"};
    uint32_t kind = enter(&type, 0);
    ge_type containers = kind == TYPE_OPTIONAL ? GE_OPTIONAL : 0;
    kind = containers ? enter(&type, kind) : kind;
    containers |= kind == TYPE_SEQUENCE ? GE_SEQUENCE : 0;
    kind = kind == TYPE_SEQUENCE ? enter(&type, kind) : kind;
    int64_t element = proto_int(proto_child(type, TYPE_TENSOR), TENSOR_TYPE_ELEMENT, 0);
    *missing = kinds[kind][0] ? kinds[kind] : onnx_missing_type(type.graph, element);
    return *missing || !element ? GE_TYPE_UNKNOWN : containers | (ge_type)element;
}

ge_port onnx_port(proto_bytes info, const char **missing) {
    proto_bytes type = proto_child(info, INFO_TYPE);
    const char *unused = NULL;
    ge_port port = {.size = sizeof port,
                    .name = proto_string(info, INFO_NAME),
                    .tensor.type = onnx_type(type, missing ? missing : &unused)};
    enter(&type, 0);
    proto_bytes shape = proto_child(proto_child(type, TYPE_TENSOR), TENSOR_TYPE_SHAPE);
    if (!shape.at || !onnx_check_rank(info.graph, (size_t)proto_count(shape, SHAPE_DIMENSION))) {
        port.tensor.rank = GE_UNKNOWN;
        return port;
    }
    FOR_EACH(dimension, shape, SHAPE_DIMENSION) {
        proto_oneof(&dimension, 1 << DIMENSION_VALUE | 1 << DIMENSION_NAME);
        int64_t size = proto_int(dimension, DIMENSION_VALUE, GE_UNKNOWN);
        const char *name = proto_string(dimension, DIMENSION_NAME);
        port.dimension_names[port.tensor.rank] = size < 0 && *name ? name : NULL;
        port.tensor.shape[port.tensor.rank++] = size < 0 ? GE_UNKNOWN : size;
    }
    return port;
}
