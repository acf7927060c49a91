/* A bounded reader of the protobuf wire format, and the field numbers of onnx.proto. */
#ifndef GE_ONNX_WIRE_H
#define GE_ONNX_WIRE_H

#include <gengine/kit/emit.h>
#include <gengine/kit/match.h>

enum { MODEL_IR_VERSION = 1, MODEL_GRAPH = 7, MODEL_OPSET = 8, MODEL_FUNCTION = 25 };
enum { OPSET_DOMAIN = 1, OPSET_VERSION = 2 };
enum { ENTRY_KEY = 1, ENTRY_VALUE = 2 };
enum { INFO_NAME = 1, INFO_TYPE = 2 };
enum {
    TYPE_TENSOR = 1,
    TYPE_SEQUENCE = 4,
    TYPE_MAP = 5,
    TYPE_OPAQUE = 7,
    TYPE_SPARSE = 8,
    TYPE_OPTIONAL = 9
};
enum { TENSOR_TYPE_ELEMENT = 1, TENSOR_TYPE_SHAPE = 2 };
enum { SHAPE_DIMENSION = 1 };
enum { DIMENSION_VALUE = 1, DIMENSION_NAME = 2 };
enum { SPARSE_VALUES = 1, SPARSE_INDICES = 2, SPARSE_SHAPE = 3 };
enum {
    GRAPH_NODE = 1,
    GRAPH_INITIALIZER = 5,
    GRAPH_INPUT = 11,
    GRAPH_OUTPUT = 12,
    GRAPH_VALUE_INFO = 13,
    GRAPH_SPARSE_INITIALIZER = 15
};
enum {
    NODE_INPUT = 1,
    NODE_OUTPUT = 2,
    NODE_NAME = 3,
    NODE_OP = 4,
    NODE_ATTRIBUTE = 5,
    NODE_DOMAIN = 7,
    NODE_OVERLOAD = 8
};
enum {
    ATTRIBUTE_NAME = 1,
    ATTRIBUTE_FLOAT = 2,
    ATTRIBUTE_INT = 3,
    ATTRIBUTE_STRING = 4,
    ATTRIBUTE_TENSOR = 5,
    ATTRIBUTE_GRAPH = 6,
    ATTRIBUTE_FLOATS = 7,
    ATTRIBUTE_INTS = 8,
    ATTRIBUTE_STRINGS = 9,
    ATTRIBUTE_TYPE = 20,
    ATTRIBUTE_REFERENCE = 21,
    ATTRIBUTE_SPARSE_TENSOR = 22
};
enum {
    TENSOR_SHAPE = 1,
    TENSOR_TYPE = 2,
    TENSOR_FLOAT_DATA = 4,
    TENSOR_INT32_DATA = 5,
    TENSOR_INT64_DATA = 7,
    TENSOR_NAME = 8,
    TENSOR_RAW_DATA = 9,
    TENSOR_DOUBLE_DATA = 10,
    TENSOR_UINT64_DATA = 11,
    TENSOR_EXTERNAL_DATA = 13,
    TENSOR_LOCATION = 14
};
enum {
    FUNCTION_NAME = 1,
    FUNCTION_INPUT = 4,
    FUNCTION_OUTPUT = 5,
    FUNCTION_NODE = 7,
    FUNCTION_OPSET = 9,
    FUNCTION_DOMAIN = 10,
    FUNCTION_DEFAULT = 11,
    FUNCTION_OVERLOAD = 13
};

typedef enum onnx_encoding {
    WIRE_VARINT = 0,
    WIRE_FIXED64 = 1,
    WIRE_BYTES = 2,
    WIRE_GROUP = 3,
    WIRE_GROUP_END = 4,
    WIRE_FIXED32 = 5
} onnx_encoding;

/* A message or a string in the file. `at` is NULL for one that is absent, which reads as empty.
 * Damage fails `graph` and reads as the end of the message, so callers need not check each step.
 * As in protobuf, a field with another encoding than its own counts as unknown, and is skipped. */
typedef struct onnx_bytes {
    const uint8_t *at;
    size_t size;
    ge_graph *graph;
    bool is_copy; /* it lies in working memory, and not in the file */
} onnx_bytes;

/* Takes the next string or message with this field number off the front of `rest`. */
bool onnx_next(onnx_bytes *rest, uint32_t field, onnx_bytes *item);
int32_t onnx_count(onnx_bytes message, uint32_t field);
bool onnx_has(onnx_bytes message, uint32_t field);
/* A message field, with all its occurrences merged as protobuf merges them. */
onnx_bytes onnx_child(onnx_bytes message, uint32_t field);
/* A bytes, varint or float field, whose last occurrence counts. */
onnx_bytes onnx_last(onnx_bytes message, uint32_t field);
int64_t onnx_number(onnx_bytes message, uint32_t field, int64_t absent);
float onnx_float(onnx_bytes message, uint32_t field);
/* `members` has a bit for each field number of a oneof. Gives the one that is set, or 0, and drops
 * the start of the message, where others were. */
uint32_t onnx_oneof(onnx_bytes *message, uint32_t members);
/* Counts the numbers of a repeated field, packed or not, and stores the low `item_size` bytes of
 * the first `capacity`. */
size_t onnx_numbers(onnx_bytes message, uint32_t field, onnx_encoding encoding, void *items,
                    size_t item_size, size_t capacity);
/* The numbers of a repeated field if they are one packed run; otherwise absent. */
onnx_bytes onnx_packed(onnx_bytes message, uint32_t field);

/* A copy in working memory, with U+2400 for each zero byte; "" after a failure. */
const char *onnx_text(onnx_bytes bytes);
const char *onnx_string(onnx_bytes message, uint32_t field);

/* Whether the bytes are a ModelProto, or the start of one. */
bool onnx_recognize(const void *bytes, size_t size);

#define FOR_EACH(item, message, field)                                                             \
    for (onnx_bytes item, item##_rest = (message); onnx_next(&item##_rest, field, &(item));)

#endif
