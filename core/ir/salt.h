/* Gives each run of each node random bits of its own, without any order between them.
 *
 * A run starts from a key. Each call passes on a key that its node's salt makes of the caller's,
 * and a node mixes what its own salt makes of that. A salt is an affine map, so inlining a call
 * composes two, and changes no draw. */
#ifndef GE_CORE_IR_SALT_H
#define GE_CORE_IR_SALT_H

#include <stdint.h>

typedef struct ge_salt {
    uint64_t factor, offset;
} ge_salt;

/* A bijection after which close numbers have unrelated bits: the finaliser of SplitMix64. */
static inline uint64_t ge_mix(uint64_t bits) {
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

/* These two forms give a loop, which applies one salt again and again, the full period. */
static inline ge_salt ge_salt_of(uint64_t identity) {
    uint64_t bits = ge_mix(identity + 1);
    return (ge_salt){bits << 3 | 5, ge_mix(bits) | 1};
}

static inline uint64_t ge_salt_apply(ge_salt salt, uint64_t key) {
    return salt.factor * key + salt.offset;
}

/* `first`, and then `second`. */
static inline ge_salt ge_salt_compose(ge_salt first, ge_salt second) {
    return (ge_salt){second.factor * first.factor, ge_salt_apply(second, first.offset)};
}

/* The key of one of several: a session's runs, or a Map's rows. */
static inline uint64_t ge_key_at(uint64_t key, int64_t index) {
    return key + (uint64_t)index * UINT64_C(0x9e3779b97f4a7c15);
}

#endif
