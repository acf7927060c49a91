/* Reads unsigned integers of 2, 4 or 8 bits that are packed into bytes, the first one lowest. */
#ifndef MICROSOFT_QUANTIZED_PACKED_H
#define MICROSOFT_QUANTIZED_PACKED_H

#include "microsoft.h"

static inline int ms_unpack(const uint8_t *bytes, int64_t index, int64_t bits) {
    return bytes[index * bits / 8] >> index * bits % 8 & ((1 << bits) - 1);
}

/* The bytes that hold `count` of them. */
static inline int64_t ms_packed_bytes(int64_t count, int64_t bits) {
    return count < 0 ? GE_UNKNOWN : ge_ceil_div(count, 8 / bits);
}

/* Reads the attributes `bits` and `block_size`. */
static inline ge_status ms_read_blocks(const ge_call *call, int64_t *bits, int64_t *block_size) {
    GE_TRY(ge_read_count(call, "block_size", 16, block_size));
    *bits = ge_node_int(call->node, "bits");
    if ((*bits != 2 && *bits != 4 && *bits != 8) || *block_size & (*block_size - 1)) {
        return ge_call_fail(call, "bits must be 2, 4 or 8, and block_size a power of 2");
    }
    return GE_OK;
}

#endif
