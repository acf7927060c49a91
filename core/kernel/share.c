/* Finds memory that an earlier node has filled from the same constants. */
#include "share.h"

#include "cache.h"

/* A constant keeps its address for the module's life, even once its data has gone. */
static const char *key_of(ge_arena *arena, const ge_node *node, uint32_t inputs, uint64_t recipe,
                          size_t bytes, ge_filler fill) {
    const char *key =
        ge_arena_format(arena, "%" PRIxPTR " %" PRIx64 " %zu", (uintptr_t)fill, recipe, bytes);
    for (int32_t i = 0; key && inputs; i++, inputs >>= 1) {
        if (inputs & 1) {
            const ge_value *input = i < node->input_count ? node->inputs[i] : NULL;
            const void *identity = input && input->constant
                                       ? (const void *)ge_constant_stored(input->constant)
                                       : input;
            key = ge_arena_format(arena, "%s %p", key, identity);
        }
    }
    return key;
}

const void *ge_host_call_share(ge_call *call, uint32_t inputs, uint64_t recipe, size_t bytes,
                               ge_filler fill, void *context) {
    ge_call_context *host_side = ge_call_context_of(call);
    ge_shared_memory *shared = host_side->shared;
    if (!shared) {
        return ge_host_call_cache(call, recipe, bytes, fill, context);
    }
    const char *key = key_of(shared->arena, call->node, inputs, recipe, bytes, fill);
    const void *memory = key ? ge_map_get(&shared->entries, key) : NULL;
    if (key && !memory) {
        memory = ge_host_call_cache(call, recipe, bytes, fill, context);
        if (memory && !ge_map_put(&shared->entries, shared->arena, key, (void *)memory)) {
            memory = NULL;
        }
    }
    host_side->lacks_memory |= !memory;
    return memory;
}
