/* Hashes all that an entry of the cache depends on, without reading weights that lie in a file. */
#include "cache.h"

#include "ir/constant.h"

#include <limits.h>
#include <link.h>
#include <stdlib.h>

enum { SMALLEST_CACHED = 16 << 10 };

/* A step is one-to-one in its lane and in its word, so a change of one word always shows. */
uint64_t ge_hash_large(uint64_t hash, const void *bytes, size_t size) {
    uint64_t lanes[8] = {size};
    const char *at = bytes;
    for (; size >= sizeof lanes; at += sizeof lanes, size -= sizeof lanes) {
        __builtin_prefetch(at + 2048);
        _Pragma("GCC unroll 8") for (size_t i = 0; i < GE_COUNT_OF(lanes); i++) {
            uint64_t word;
            memcpy(&word, at + i * sizeof word, sizeof word);
            word = lanes[i] + word * UINT64_C(0xbf58476d1ce4e5b9);
            lanes[i] = (word << 29 | word >> 35) * UINT64_C(0x9e3779b97f4a7c15);
        }
    }
    return ge_hash(ge_hash(hash, at, size), lanes, sizeof lanes);
}

static uint64_t hash_text(uint64_t hash, const char *text) {
    return ge_hash_large(hash, text, strlen(text));
}

static void add_constant(const ge_module *module, const ge_tensor *tensor, ge_cache_key *key) {
    const ge_mapping *file = ge_module_file_at(module, tensor->data);
    char path[PATH_MAX];
    if (file && file->version && realpath(file->path, path)) {
        ptrdiff_t offset = (const char *)tensor->data - (const char *)file->bytes;
        ge_mapping_settle(file);
        key->place = hash_text(ge_hash(key->place, &offset, sizeof offset), path);
        key->version = ge_hash(key->version, &file->version, sizeof file->version);
    } else {
        key->place = ge_hash_large(key->place, tensor->data, ge_tensor_bytes(tensor));
    }
}

bool ge_cache_key_of(const ge_node *node, ge_cache_key *key) {
    *key = (ge_cache_key){hash_text((uint64_t)node->opset, node->schema->op.name), 0};
    for (int32_t i = 0; i < node->attribute_count; i++) {
        const ge_attribute *attribute = &node->attributes[i];
        if (attribute->kind >= GE_ATTRIBUTE_STRINGS) {
            return false;
        }
        key->place = ge_hash(hash_text(key->place, attribute->name), &attribute->count,
                             sizeof attribute->count);
    }
    key->place = ge_node_hash_attributes(node, key->place);
    size_t total = 0;
    for (int32_t i = 0; i < node->input_count; i++) {
        const ge_value *input = node->inputs[i];
        if (!input) {
            continue;
        }
        const ge_tensor *tensor =
            input->constant ? &ge_constant_stored(input->constant)->tensor : &input->tensor;
        const int32_t kind[] = {i, tensor->type, tensor->rank, input->constant != NULL};
        key->place = ge_hash(ge_hash(key->place, kind, sizeof kind), tensor->shape,
                             (size_t)ge_max(tensor->rank, 0) * sizeof *tensor->shape);
        if (input->constant && tensor->data) {
            if (!ge_type_is_plain(tensor->type)) {
                return false;
            }
            add_constant(node->graph->module, tensor, key);
            total += ge_tensor_bytes(tensor);
        }
    }
    return total >= SMALLEST_CACHED;
}

/* The notes hold the linker's build ID, if there is one. */
static int hash_object(struct dl_phdr_info *object, size_t size, void *context) {
    (void)size;
    ge_cache *cache = context;
    bool is_found = false;
    for (int i = 0; !is_found && i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        is_found = segment->p_type == PT_LOAD && cache->code_start - start < segment->p_memsz;
        if (is_found) {
            cache->code_start = start;
            cache->code_end = start + segment->p_memsz;
        }
    }
    for (int i = 0; is_found && i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        const char *start = (const char *)(object->dlpi_addr + segment->p_vaddr);
        if (segment->p_type == PT_NOTE || (uintptr_t)start == cache->code_start) {
            cache->code_hash = ge_hash_large(cache->code_hash, start, segment->p_filesz);
        }
    }
    return is_found;
}

uint64_t ge_cache_hash_code(ge_cache *cache, ge_filler function) {
    uintptr_t address = (uintptr_t)function;
    if (address < cache->code_start || address >= cache->code_end) {
        cache->code_start = cache->code_end = address;
        cache->code_hash = 0;
        dl_iterate_phdr(hash_object, cache);
    }
    return cache->code_hash;
}
