/* Reads the protobuf wire format in place, checking every length. */
#include "protobuf.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "weights are used as they are stored");

static bool damaged(const onnx_bytes *rest) {
    if (rest->graph) {
        ge_graph_fail(rest->graph, GE_INVALID,
                      "the ONNX data is damaged or cut short; copy or export the file again");
    }
    return false;
}

static bool take_bytes(onnx_bytes *rest, uint64_t size, onnx_bytes *taken) {
    if (size > rest->size) {
        return damaged(rest);
    }
    *taken = (onnx_bytes){rest->at, (size_t)size, rest->graph, rest->is_copy};
    rest->at += size;
    rest->size -= size;
    return true;
}

static bool take_number(onnx_bytes *rest, onnx_encoding encoding, uint64_t *value) {
    *value = 0;
    if (encoding == WIRE_FIXED32 || encoding == WIRE_FIXED64) {
        onnx_bytes taken = {0};
        if (!take_bytes(rest, encoding == WIRE_FIXED32 ? 4 : 8, &taken)) {
            return false;
        }
        memcpy(value, taken.at, taken.size);
        return true;
    }
    for (int shift = 0; shift < 64 && rest->size > 0; shift += 7) {
        uint8_t byte = *rest->at++;
        rest->size--;
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            return true;
        }
    }
    return damaged(rest);
}

/* The start and the end of a group are tokens without a value. */
static bool take_token(onnx_bytes *rest, wire_field *field) {
    uint64_t tag;
    if (!take_number(rest, WIRE_VARINT, &tag)) {
        return false;
    }
    *field = (wire_field){.number = tag >> 3, .encoding = (onnx_encoding)(tag & 7)};
    if (field->number == 0 || field->encoding > WIRE_FIXED32) {
        return damaged(rest);
    }
    return field->encoding == WIRE_GROUP || field->encoding == WIRE_GROUP_END ||
           (take_number(rest, field->encoding, &field->value) &&
            (field->encoding != WIRE_BYTES || take_bytes(rest, field->value, &field->bytes)));
}

/* ONNX has no groups, so one is an unknown field and its contents are passed over. */
bool take_field(onnx_bytes *rest, wire_field *field) {
    if (rest->size == 0 || !take_token(rest, field)) {
        return false;
    }
    for (size_t depth = field->encoding == WIRE_GROUP; depth > 0;) {
        wire_field inner;
        if (!take_token(rest, &inner)) {
            return false;
        }
        depth += inner.encoding == WIRE_GROUP;
        depth -= inner.encoding == WIRE_GROUP_END;
    }
    return field->encoding != WIRE_GROUP_END || damaged(rest);
}

bool onnx_next(onnx_bytes *rest, uint32_t field, onnx_bytes *item) {
    if (rest->size == 0 || ge_graph_status(rest->graph) != GE_OK) {
        return false;
    }
    for (wire_field found; take_field(rest, &found);) {
        if (found.number == field && found.encoding == WIRE_BYTES) {
            *item = found.bytes;
            return true;
        }
    }
    return false;
}

int32_t onnx_count(onnx_bytes message, uint32_t field) {
    int32_t count = 0;
    FOR_EACH(item, message, field) {
        if (++count == INT32_MAX / 2) {
            ge_graph_fail(message.graph, GE_LIMIT, "an ONNX list has too many items");
        }
    }
    return count;
}

bool onnx_has(onnx_bytes message, uint32_t field) {
    for (wire_field found; take_field(&message, &found);) {
        if (found.number == field) {
            return true;
        }
    }
    return false;
}

/* To merge messages is to read them one after the other. */
onnx_bytes onnx_child(onnx_bytes message, uint32_t field) {
    onnx_bytes child = {.graph = message.graph};
    size_t size = 0;
    FOR_EACH(part, message, field) {
        child = part;
        size += part.size;
    }
    uint8_t *joined = size > child.size ? ge_graph_allocate(message.graph, size, 1) : NULL;
    if (joined) {
        child = (onnx_bytes){joined, size, message.graph, true};
        FOR_EACH(part, message, field) {
            joined = (uint8_t *)memcpy(joined, part.at, part.size) + part.size;
        }
    }
    return child;
}

/* Leaves `*last` as it is if the field is absent. */
static void find_last(onnx_bytes message, uint32_t field, onnx_encoding encoding,
                      wire_field *last) {
    for (wire_field found; take_field(&message, &found);) {
        if (found.number == field && found.encoding == encoding) {
            *last = found;
        }
    }
}

onnx_bytes onnx_last(onnx_bytes message, uint32_t field) {
    wire_field last = {.bytes.graph = message.graph};
    find_last(message, field, WIRE_BYTES, &last);
    return last.bytes;
}

int64_t onnx_number(onnx_bytes message, uint32_t field, int64_t absent) {
    wire_field last = {.value = (uint64_t)absent};
    find_last(message, field, WIRE_VARINT, &last);
    return (int64_t)last.value;
}

float onnx_float(onnx_bytes message, uint32_t field) {
    wire_field last = {0};
    float real;
    find_last(message, field, WIRE_FIXED32, &last);
    memcpy(&real, &last.value, sizeof real);
    return real;
}

uint32_t onnx_oneof(onnx_bytes *message, uint32_t members) {
    uint32_t member = 0;
    onnx_bytes rest = *message;
    wire_field found;
    for (onnx_bytes start = rest; take_field(&rest, &found); start = rest) {
        if (found.number < 32 && members >> found.number & 1 && found.number != member) {
            member = (uint32_t)found.number;
            *message = start;
        }
    }
    return member;
}

size_t onnx_numbers(onnx_bytes message, uint32_t field, onnx_encoding encoding, void *items,
                    size_t item_size, size_t capacity) {
    size_t count = 0;
    for (wire_field found; take_field(&message, &found);) {
        bool is_single = found.encoding != WIRE_BYTES;
        if (found.number != field || (is_single && found.encoding != encoding)) {
            continue;
        }
        while (is_single ||
               (found.bytes.size && take_number(&found.bytes, encoding, &found.value))) {
            if (count < capacity) {
                memcpy((char *)items + count * item_size, &found.value, item_size);
            }
            count++;
            is_single = false;
        }
    }
    return count;
}

onnx_bytes onnx_packed(onnx_bytes message, uint32_t field) {
    onnx_bytes run = {.graph = message.graph};
    for (wire_field found; take_field(&message, &found);) {
        if (found.number == field) {
            if (run.at || found.encoding != WIRE_BYTES) {
                return (onnx_bytes){.graph = message.graph};
            }
            run = found.bytes;
        }
    }
    return run;
}

const char *onnx_text(onnx_bytes bytes) {
    if (bytes.size == 0) {
        return "";
    }
    static const char zero[] = "\u2400";
    size_t growth = memchr(bytes.at, 0, bytes.size) ? sizeof zero - 1 : 1;
    char *text = ge_graph_allocate(bytes.graph, bytes.size + 1, growth);
    if (!text || growth == 1) {
        return text ? memcpy(text, bytes.at, bytes.size) : "";
    }
    char *end = text;
    for (size_t i = 0; i < bytes.size; i++) {
        end = stpcpy(end, bytes.at[i] ? (const char[]){(char)bytes.at[i], 0} : zero);
    }
    return text;
}

const char *onnx_string(onnx_bytes message, uint32_t field) {
    return onnx_text(onnx_last(message, field));
}
