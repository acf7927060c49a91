/* Small things that every plugin needs: early returns, integer arithmetic and classes of types.
 *
 * The kit is header-only C11. It is compiled into the plugin, and so is no part of the ABI. */
#ifndef GENGINE_KIT_BASE_H
#define GENGINE_KIT_BASE_H

#include "../plugin.h"

#include <inttypes.h>
#include <string.h>

#define GE_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* In place of `static inline`: for what is too large to copy into each caller, and for what only a
 * failure needs, which is compiled for size. */
#define GE_OUT_OF_LINE static __attribute__((noinline, unused))
#define GE_COLD static __attribute__((noinline, unused, cold))

/* Returns from the function on failure. Only for functions with nothing to clean up. */
#define GE_TRY(expression)                                                                         \
    do {                                                                                           \
        ge_status try_status = (expression);                                                       \
        if (try_status != GE_OK) {                                                                 \
            return try_status;                                                                     \
        }                                                                                          \
    } while (0)

/* A count and a list of int64_t, as two arguments: ge_emit_ints(graph, GE_COUNTED(0, 2, 1)). */
#define GE_COUNTED(...)                                                                            \
    (int32_t)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)), ((const int64_t[]){__VA_ARGS__})

static inline int64_t ge_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}
static inline int64_t ge_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}
static inline int64_t ge_clamp(int64_t value, int64_t lowest, int64_t highest) {
    return ge_min(ge_max(value, lowest), highest);
}
/* For a `count` that is not negative. It cannot overflow. */
static inline int64_t ge_ceil_div(int64_t count, int64_t step) {
    return count / step + (count % step > 0);
}
static inline int64_t ge_round_up(int64_t count, int64_t step) {
    return ge_ceil_div(count, step) * step;
}

static inline bool ge_type_is_float(ge_type type) {
    return ge_type_describe(type)->kind == GE_KIND_FLOAT;
}
/* Whether it is a signed integer type. */
static inline bool ge_type_is_signed(ge_type type) {
    return ge_type_describe(type)->kind == GE_KIND_SIGNED;
}

/* Whether it is bfloat16, or a number of 8 bits or fewer other than int8 and uint8. */
static inline bool ge_type_is_narrow(ge_type type) {
    return type >= GE_BFLOAT16 && type < GE_TYPE_LIMIT;
}
static inline bool ge_type_is_container(ge_type type) {
    return type >= GE_SEQUENCE;
}
/* The type inside all containers. */
static inline ge_type ge_type_element(ge_type type) {
    return (ge_type)(type & ~(GE_SEQUENCE | GE_OPTIONAL));
}

/* Prepare: makes a copy of `plan`, which the host frees, the call's `prepared`. */
static inline ge_status ge_call_keep(ge_call *call, const void *plan, size_t size) {
    void *copy = ge_call_allocate(call, size);
    call->prepared = copy ? memcpy(copy, plan, size) : NULL;
    return copy ? GE_OK : GE_NO_MEMORY;
}

/* Random bits for a key, such as ge_call_seed's. The generator is SplitMix64, which is
 * counter-based: a draw follows from the key and its position alone, so threads can share a tensor
 * in any way. */
static inline uint64_t ge_random_bits(uint64_t key, uint64_t position) {
    uint64_t bits = key + (position + 1) * 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

/* From 0 up to, but without, 1. */
static inline double ge_random_uniform(uint64_t key, int64_t position) {
    return (double)(int64_t)(ge_random_bits(key, (uint64_t)position) >> 11) * 0x1p-53;
}

#endif
