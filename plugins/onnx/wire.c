/* Reads the protobuf wire format in place, checking every length. */
#include "wire.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "weights are used as they are stored");

typedef struct wire_field {
    uint64_t number;
    onnx_encoding encoding;
    uint64_t value; /* the length, for WIRE_BYTES */
    onnx_bytes bytes;
} wire_field;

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
    *taken = (onnx_bytes){rest->at, (size_t)size, rest->graph};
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

static bool take_field(onnx_bytes *rest, wire_field *field) {
    uint64_t tag;
    if (rest->size == 0 || !take_number(rest, WIRE_VARINT, &tag)) {
        return false;
    }
    *field = (wire_field){.number = tag >> 3, .encoding = (onnx_encoding)(tag & 7)};
    if (field->number == 0 || (field->encoding > WIRE_BYTES && field->encoding != WIRE_FIXED32)) {
        return damaged(rest);
    }
    return take_number(rest, field->encoding, &field->value) &&
           (field->encoding != WIRE_BYTES || take_bytes(rest, field->value, &field->bytes));
}

bool onnx_next(onnx_bytes *rest, uint32_t field, onnx_bytes *item) {
    if (rest->size == 0 || ge_graph_status(rest->graph) != GE_OK) {
        return false;
    }
    for (wire_field found; take_field(rest, &found);) {
        if (found.number == field) {
            *item = found.bytes;
            return found.encoding == WIRE_BYTES || damaged(rest);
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

onnx_bytes onnx_child(onnx_bytes message, uint32_t field) {
    onnx_bytes last = {.graph = message.graph};
    FOR_EACH(item, message, field) {
        last = item;
    }
    return last;
}

int64_t onnx_number(onnx_bytes message, uint32_t field, int64_t absent) {
    int64_t last = absent;
    for (wire_field found; take_field(&message, &found);) {
        if (found.number == field && (found.encoding != WIRE_BYTES || damaged(&message))) {
            last = (int64_t)found.value;
        }
    }
    return last;
}

size_t onnx_numbers(onnx_bytes message, uint32_t field, onnx_encoding encoding, void *items,
                    size_t item_size, size_t capacity) {
    size_t count = 0;
    for (wire_field found; take_field(&message, &found);) {
        if (found.number != field) {
            continue;
        }
        bool is_single = found.encoding != WIRE_BYTES;
        if (is_single && found.encoding != encoding) {
            damaged(&message);
            break;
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
    if (memchr(bytes.at, 0, bytes.size)) {
        ge_graph_fail(bytes.graph, GE_INVALID, "a name or a string in the model has a zero byte");
        return "";
    }
    char *text = ge_graph_allocate(bytes.graph, bytes.size + 1, 1);
    return text ? memcpy(text, bytes.at, bytes.size) : "";
}

const char *onnx_string(onnx_bytes message, uint32_t field) {
    return onnx_text(onnx_child(message, field));
}

/* Protobuf has no signature. Writers put the IR version first, which also identifies a file that
 * is cut short; one in another order must be whole. */
bool onnx_recognize(const void *bytes, size_t size) {
    const uint8_t *head = bytes;
    if (size >= 3 && head[0] == MODEL_IR_VERSION << 3 && head[1] > 0 && head[1] < 0x80 &&
        (head[2] & 7) == WIRE_BYTES) {
        return true;
    }
    onnx_bytes rest = {head, size, NULL};
    bool has_graph = false;
    bool has_version = false;
    for (wire_field found; rest.size > 0;) {
        if (!take_field(&rest, &found)) {
            return false;
        }
        has_graph |= found.number == MODEL_GRAPH && found.encoding == WIRE_BYTES;
        has_version |= found.number == MODEL_IR_VERSION && found.encoding == WIRE_VARINT;
    }
    return has_graph && has_version;
}
