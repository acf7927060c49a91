/* The cache folder, which keeps what kernels make of their constants from one load to the next. */
#ifndef GE_CORE_KERNEL_CACHE_H
#define GE_CORE_KERNEL_CACHE_H

#include "kernel.h"

/* Two hashes of what an entry was made from. `place` names its file, and `version` must match too,
 * so the entries of a model that is saved again replace the old ones. */
typedef struct ge_cache_key {
    uint64_t place, version;
} ge_cache_key;

/* What is remembered while one program's kernels are created. Start it zeroed. */
typedef struct ge_cache {
    ge_cache_key key; /* of the node */
    uint64_t entries; /* that its create has asked for; zero it before each create */
    uintptr_t code_start, code_end;
    uint64_t code_hash; /* of the plugin that lies there */
    bool cannot_write;
} ge_cache;

/* Makes the folder and its parents, and sets module->cache_dir. */
ge_status ge_cache_open(ge_module *module, const char *folder);
const void *ge_host_call_cache(ge_call *call, uint64_t recipe, size_t bytes, ge_filler fill,
                               void *context);

/* -- cache_key.c -- */

/* A hash that keeps up with memory. */
uint64_t ge_hash_large(uint64_t hash, const void *bytes, size_t size);
/* Hashes the node: op, attributes, input shapes and constants. False if it is too small to be worth
 * a file, or has an attribute that is a tensor, a graph or a list of strings. */
bool ge_cache_key_of(const ge_node *node, ge_cache_key *key);
/* A hash of the build of the shared object that holds this function. */
uint64_t ge_cache_hash_code(ge_cache *cache, ge_filler function);

#endif
