/* Streams of random numbers. The generator is SplitMix64, which is counter-based: a draw follows
 * from the stream's key and its position alone, so threads can share a tensor in any way. */
#ifndef GE_OPS_RANDOM_STREAM_H
#define GE_OPS_RANDOM_STREAM_H

#include "primitives/op.h"

static inline uint64_t ops_random_bits(uint64_t key, uint64_t position) {
    uint64_t bits = key + (position + 1) * 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

/* From 0 up to, but without, 1. */
static inline double ops_random_uniform(uint64_t key, int64_t position) {
    return (double)(int64_t)(ops_random_bits(key, (uint64_t)position) >> 11) * 0x1p-53;
}

/* Run: the key for this run of the node, with its `seed` attribute mixed in. */
uint64_t ops_random_key(const ge_call *call);

#define OPS_NORMAL_BLOCK 64

/* Writes one block of a stream of standard normal numbers. */
void ops_random_normals(uint64_t key, int64_t block, float normals[OPS_NORMAL_BLOCK]);

#endif
