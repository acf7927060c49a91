/* The keys of random ops, and streams of normal numbers. */
#ifndef GE_OPS_RANDOM_STREAM_H
#define GE_OPS_RANDOM_STREAM_H

#include "primitives/op.h"

/* Run: the key for this run of the node, with its `seed` attribute mixed in. */
uint64_t ops_random_key(const ge_call *call);

#define OPS_NORMAL_BLOCK 64

/* Writes one block of a stream of standard normal numbers. */
void ops_random_normals(uint64_t key, int64_t block, float normals[OPS_NORMAL_BLOCK]);

#endif
