/* Decodes protobuf fields: tags, varints, merged messages and repeated numbers. */
#include "protobuf.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "weights are used as they are stored");

static bool damaged(const proto_bytes *rest) {
    if (rest->graph) {
        ge_graph_fail(rest->graph, GE_INVALID,
                      "the ONNX data is damaged or cut short; copy or export the file again");
    }
    return false;
}

static bool read_bytes(proto_bytes *rest, uint64_t size, proto_bytes *taken) {
    if (size > rest->size) {
        return damaged(rest);
    }
    *taken = (proto_bytes){rest->at, (size_t)size, rest->graph, rest->is_copy};
    rest->at += size;
    rest->size -= size;
    return true;
}

static bool read_number(proto_bytes *rest, proto_wire_type wire_type, uint64_t *value) {
    *value = 0;
    if (wire_type == PROTO_FIXED32 || wire_type == PROTO_FIXED64) {
        proto_bytes taken = {0};
        if (!read_bytes(rest, wire_type == PROTO_FIXED32 ? 4 : 8, &taken)) {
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
static bool read_token(proto_bytes *rest, proto_field *field) {
    uint64_t tag;
    if (!read_number(rest, PROTO_VARINT, &tag)) {
        return false;
    }
    *field = (proto_field){.number = tag >> 3, .wire_type = (proto_wire_type)(tag & 7)};
    if (field->number == 0 || field->wire_type > PROTO_FIXED32) {
        return damaged(rest);
    }
    return field->wire_type == PROTO_GROUP || field->wire_type == PROTO_GROUP_END ||
           (read_number(rest, field->wire_type, &field->value) &&
            (field->wire_type != PROTO_BYTES || read_bytes(rest, field->value, &field->bytes)));
}

/* ONNX has no groups, so one is an unknown field and its contents are passed over. */
bool proto_next_field(proto_bytes *rest, proto_field *field) {
    if (rest->size == 0 || !read_token(rest, field)) {
        return false;
    }
    for (size_t depth = field->wire_type == PROTO_GROUP; depth > 0;) {
        proto_field inner;
        if (!read_token(rest, &inner)) {
            return false;
        }
        depth += inner.wire_type == PROTO_GROUP;
        depth -= inner.wire_type == PROTO_GROUP_END;
    }
    return field->wire_type != PROTO_GROUP_END || damaged(rest);
}

bool proto_next(proto_bytes *rest, uint32_t field, proto_bytes *item) {
    if (rest->size == 0 || ge_graph_status(rest->graph) != GE_OK) {
        return false;
    }
    for (proto_field found; proto_next_field(rest, &found);) {
        if (found.number == field && found.wire_type == PROTO_BYTES) {
            *item = found.bytes;
            return true;
        }
    }
    return false;
}

int32_t proto_count(proto_bytes message, uint32_t field) {
    int32_t count = 0;
    FOR_EACH(item, message, field) {
        if (++count == INT32_MAX / 2) {
            ge_graph_fail(message.graph, GE_LIMIT, "an ONNX list has too many items");
        }
    }
    return count;
}

bool proto_has(proto_bytes message, uint32_t field) {
    for (proto_field found; proto_next_field(&message, &found);) {
        if (found.number == field) {
            return true;
        }
    }
    return false;
}

/* Protobuf merges messages by concatenating their bytes. */
proto_bytes proto_child(proto_bytes message, uint32_t field) {
    proto_bytes child = {.graph = message.graph};
    size_t size = 0;
    FOR_EACH(part, message, field) {
        child = part;
        size += part.size;
    }
    uint8_t *joined = size > child.size ? ge_graph_allocate(message.graph, size, 1) : NULL;
    if (joined) {
        child = (proto_bytes){joined, size, message.graph, true};
        FOR_EACH(part, message, field) {
            joined = (uint8_t *)memcpy(joined, part.at, part.size) + part.size;
        }
    }
    return child;
}

/* Leaves `*last` as it is if the field is absent. */
static void find_last(proto_bytes message, uint32_t field, proto_wire_type wire_type,
                      proto_field *last) {
    for (proto_field found; proto_next_field(&message, &found);) {
        if (found.number == field && found.wire_type == wire_type) {
            *last = found;
        }
    }
}

proto_bytes proto_last(proto_bytes message, uint32_t field) {
    proto_field last = {.bytes.graph = message.graph};
    find_last(message, field, PROTO_BYTES, &last);
    return last.bytes;
}

int64_t proto_int(proto_bytes message, uint32_t field, int64_t absent) {
    proto_field last = {.value = (uint64_t)absent};
    find_last(message, field, PROTO_VARINT, &last);
    return (int64_t)last.value;
}

float proto_float(proto_bytes message, uint32_t field) {
    proto_field last = {0};
    float real;
    find_last(message, field, PROTO_FIXED32, &last);
    memcpy(&real, &last.value, sizeof real);
    return real;
}

uint32_t proto_oneof(proto_bytes *message, uint32_t members) {
    uint32_t member = 0;
    proto_bytes rest = *message;
    proto_field found;
    for (proto_bytes start = rest; proto_next_field(&rest, &found); start = rest) {
        if (found.number < 32 && members >> found.number & 1 && found.number != member) {
            member = (uint32_t)found.number;
            *message = start;
        }
    }
    return member;
}

size_t proto_repeated(proto_bytes message, uint32_t field, proto_wire_type wire_type, void *items,
                      size_t item_size, size_t capacity) {
    size_t count = 0;
    for (proto_field found; proto_next_field(&message, &found);) {
        bool is_single = found.wire_type != PROTO_BYTES;
        if (found.number != field || (is_single && found.wire_type != wire_type)) {
            continue;
        }
        while (is_single ||
               (found.bytes.size && read_number(&found.bytes, wire_type, &found.value))) {
            if (count < capacity) {
                memcpy((char *)items + count * item_size, &found.value, item_size);
            }
            count++;
            is_single = false;
        }
    }
    return count;
}

proto_bytes proto_packed(proto_bytes message, uint32_t field) {
    proto_bytes run = {.graph = message.graph};
    for (proto_field found; proto_next_field(&message, &found);) {
        if (found.number == field) {
            if (run.at || found.wire_type != PROTO_BYTES) {
                return (proto_bytes){.graph = message.graph};
            }
            run = found.bytes;
        }
    }
    return run;
}

const char *proto_text(proto_bytes bytes) {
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

const char *proto_string(proto_bytes message, uint32_t field) {
    return proto_text(proto_last(message, field));
}
