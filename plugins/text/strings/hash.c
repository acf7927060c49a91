/* com.microsoft.MurmurHash3: the 32-bit hash with which scikit-learn's FeatureHasher is exported.
 */
#include "strings/strings.h"

#include <gengine/kit/parallel.h>
#include <gengine/kit/shape.h>

static uint32_t rotate(uint32_t bits, int count) {
    return bits << count | bits >> (32 - count);
}

static uint32_t murmur(ge_string bytes, uint32_t hash) {
    for (size_t at = 0; at < bytes.length; at += 4) {
        uint32_t block = 0;
        size_t size = bytes.length - at < 4 ? bytes.length - at : 4;
        memcpy(&block, bytes.text + at, size);
        hash ^= rotate(block * 0xcc9e2d51, 15) * 0x1b873593;
        hash = size == 4 ? rotate(hash, 13) * 5 + 0xe6546b64 : hash;
    }
    hash ^= (uint32_t)bytes.length;
    hash = (hash ^ hash >> 16) * 0x85ebca6b;
    hash = (hash ^ hash >> 13) * 0xc2b2ae35;
    return hash ^ hash >> 16;
}

static ge_status infer(ge_call *call) {
    call->out[0]->type = ge_node_int(call->node, "positive") ? GE_UINT32 : GE_INT32;
    ge_copy_shape(call->out[0], call->in[0]);
    return GE_OK;
}

static ge_status run(ge_call *call) {
    const ge_tensor *x = call->in[0];
    uint32_t seed = (uint32_t)ge_node_int(call->node, "seed"), *y = call->out[0]->data;
    size_t size = ge_type_size(x->type);
    for (int64_t i = 0, count = ge_tensor_count(x), done = 0; i < count; i++) {
        ge_string bytes = x->type == GE_STRING
                              ? ((const ge_string *)x->data)[i]
                              : (ge_string){(const char *)x->data + i * size, size};
        y[i] = murmur(bytes, seed);
        if (ge_poll(call, &done, 4 + (int64_t)bytes.length)) {
            return GE_CANCELLED;
        }
    }
    return GE_OK;
}

const ge_op strings_hash = {
    .name = "com.microsoft.MurmurHash3",
    .flags = GE_OP_INFERS_UNRANKED,
    .inputs = "X:string|int32|uint32|int64|uint64|float32|float64",
    .outputs = "Y:int32|uint32",
    .attributes = "seed:int=0 positive:int=1",
    .summary = "The 32-bit MurmurHash3 of each element's bytes, unsigned if `positive`.",
    .infer = infer,
    .kernel.run = run};
