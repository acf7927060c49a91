/* A reader of the protobuf wire format that works in place and checks every length. */
#ifndef GE_ONNX_PROTOBUF_H
#define GE_ONNX_PROTOBUF_H

#include <gengine/kit/base.h>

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

typedef struct wire_field {
    uint64_t number;
    onnx_encoding encoding;
    uint64_t value; /* the length, for WIRE_BYTES */
    onnx_bytes bytes;
} wire_field;

/* Takes the next field off the front of `rest`. False at the end, and after damage. */
bool take_field(onnx_bytes *rest, wire_field *field);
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

#define FOR_EACH(item, message, field)                                                             \
    for (onnx_bytes item, item##_rest = (message); onnx_next(&item##_rest, field, &(item));)

#endif
