/* A reader of the protobuf wire format that works in place and checks every length. */
#ifndef GE_ONNX_PROTOBUF_H
#define GE_ONNX_PROTOBUF_H

#include <gengine/kit/base.h>

typedef enum proto_wire_type {
    PROTO_VARINT = 0,
    PROTO_FIXED64 = 1,
    PROTO_BYTES = 2,
    PROTO_GROUP = 3,
    PROTO_GROUP_END = 4,
    PROTO_FIXED32 = 5
} proto_wire_type;

/* A message or a string in the file. `at` is NULL for one that is absent, which reads as empty.
 * Damage fails `graph` and reads as the end of the message, so callers need not check each step.
 * As in protobuf, a field with another wire type than its own counts as unknown, and is skipped. */
typedef struct proto_bytes {
    const uint8_t *at;
    size_t size;
    ge_graph *graph;
    bool is_copy; /* it lies in working memory, and not in the file */
} proto_bytes;

typedef struct proto_field {
    uint64_t number;
    proto_wire_type wire_type;
    uint64_t value; /* the length, for PROTO_BYTES */
    proto_bytes bytes;
} proto_field;

/* Takes the next field off the front of `rest`. False at the end, and after damage. */
bool proto_next_field(proto_bytes *rest, proto_field *field);
/* Takes the next string or message with this field number off the front of `rest`. */
bool proto_next(proto_bytes *rest, uint32_t field, proto_bytes *item);
int32_t proto_count(proto_bytes message, uint32_t field);
bool proto_has(proto_bytes message, uint32_t field);
/* A message field, with all its occurrences merged as protobuf merges them. */
proto_bytes proto_child(proto_bytes message, uint32_t field);
/* A bytes, varint or float field, whose last occurrence counts. */
proto_bytes proto_last(proto_bytes message, uint32_t field);
int64_t proto_int(proto_bytes message, uint32_t field, int64_t absent);
float proto_float(proto_bytes message, uint32_t field);
/* `members` has a bit for each field number of a oneof. Gives the one that is set, or 0, and drops
 * the start of the message, where others were. */
uint32_t proto_oneof(proto_bytes *message, uint32_t members);
/* Counts the numbers of a repeated field, packed or not, and stores the low `item_size` bytes of
 * the first `capacity`. */
size_t proto_repeated(proto_bytes message, uint32_t field, proto_wire_type wire_type, void *items,
                      size_t item_size, size_t capacity);
/* The numbers of a repeated field if they are one packed run; otherwise absent. */
proto_bytes proto_packed(proto_bytes message, uint32_t field);

/* A copy in working memory, with U+2400 for each zero byte; "" after a failure. */
const char *proto_text(proto_bytes bytes);
const char *proto_string(proto_bytes message, uint32_t field);

#define FOR_EACH(item, message, field)                                                             \
    for (proto_bytes item, item##_rest = (message); proto_next(&item##_rest, field, &(item));)

#endif
