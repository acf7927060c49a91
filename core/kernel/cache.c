/* Reads and writes the entries of the cache folder.
 *
 * An entry is a file of the data and then a checksum that starts from its key. It is renamed into
 * place whole and never changed, and it is checked at each load. */
#include "cache.h"

#include <gengine/kit/output.h>
#include <inttypes.h>
#include <stdatomic.h>

enum { PIECE_BYTES = 128 << 10 };

ge_status ge_cache_open(ge_module *module, const char *folder) {
    char *path = ge_arena_string(&module->arena, folder);
    if (!path) {
        return ge_module_fail_memory(module);
    }
    ge_path_make_parents(path);
    int cause = mkdir(path, 0777) == 0 || errno == EEXIST ? ENOTDIR : errno;
    char real[PATH_MAX];
    struct stat facts;
    if (realpath(path, real) && stat(real, &facts) == 0 && S_ISDIR(facts.st_mode)) {
        module->cache_dir = ge_module_copy_string(module, real);
    } else if (cause == ENOSPC || cause == EDQUOT) {
        ge_log(&module->registry->logger, GE_LOG_WARNING, "cannot make the cache folder '%s': %s",
               folder, strerror(cause));
    } else {
        ge_module_fail(module, GE_IO, "cannot use '%s' as the cache folder: %s", folder,
                       strerror(cause));
    }
    return module->error.status;
}

typedef struct entry {
    char path[PATH_MAX + 32];
    uint64_t seed;
    size_t bytes;
    const char *data;
    _Atomic uint64_t sum;
} entry;

static void add_piece(void *context, int64_t index, void *scratch) {
    (void)scratch;
    entry *self = context;
    size_t start = (size_t)index * PIECE_BYTES;
    self->sum += ge_hash_large(ge_hash(self->seed, &index, sizeof index), self->data + start,
                               (size_t)ge_min((int64_t)(self->bytes - start), PIECE_BYTES));
}

static uint64_t checksum(const ge_call *call, entry *self, const void *data) {
    self->data = data;
    self->sum = self->seed;
    ge_parallel_for(call, ge_ceil_div((int64_t)self->bytes, PIECE_BYTES), add_piece, self);
    return self->sum;
}

static void unmap(const void *file) {
    ge_mapping_close((ge_mapping *)file, NULL);
}

/* NULL unless the file is there and sound. The mapping lasts as long as the kernel. */
static const void *map_entry(ge_call *call, entry *self) {
    ge_arena *arena = ge_call_context_of(call)->arena;
    ge_mapping file = {.path = self->path};
    ge_error ignored;
    if (ge_mapping_open(&file, arena->heap, false, &ignored) != GE_OK) {
        return NULL;
    }
    uint64_t sum = 0;
    bool is_sound = file.is_mapped && file.size == self->bytes + sizeof sum;
    if (is_sound) {
        sum = checksum(call, self, file.bytes);
        is_sound = memcmp(self->data + self->bytes, &sum, sizeof sum) == 0;
    }
    const ge_mapping *kept = is_sound ? ge_arena_copy(arena, &file, 1, sizeof file) : NULL;
    if (!kept) {
        ge_mapping_close(&file, arena->heap);
    }
    return kept && ge_arena_defer(arena, unmap, kept) ? file.bytes : NULL;
}

static void write_entry(const ge_call *call, entry *self, const void *data) {
    uint64_t sum = checksum(call, self, data);
    ge_output output;
    ge_output_open(&output, self->path);
    ge_output_write(&output, data, self->bytes);
    ge_output_write(&output, &sum, sizeof sum);
    if (!ge_output_commit(&output, ge_output_close(&output))) {
        const ge_module *module = call->node->graph->module;
        ge_log(&module->registry->logger, GE_LOG_WARNING,
               "cannot write to the cache folder '%s': %s", module->cache_dir,
               strerror(output.failure));
        ge_call_context_of(call)->cache->cannot_write = true;
    }
}

/* The file is mapped at once, so that this process too shares it with later ones. */
static const void *make_entry(ge_call *call, entry *self, ge_filler fill, void *context) {
    ge_call_context *host_side = ge_call_context_of(call);
    ge_arena scratch = {.heap = host_side->arena->heap};
    void *data = ge_arena_aligned(&scratch, self->bytes);
    const void *result = NULL;
    if (data) {
        fill(context, data);
        write_entry(call, self, data);
        result = map_entry(call, self);
        void *copy = result ? NULL : ge_call_allocate(call, self->bytes);
        result = copy ? memcpy(copy, data, self->bytes) : result;
    }
    ge_arena_clear(&scratch);
    host_side->lacks_memory |= !result;
    return result;
}

const void *ge_host_call_cache(ge_call *call, uint64_t recipe, size_t bytes, ge_filler fill,
                               void *context) {
    ge_cache *cache = ge_call_context_of(call)->cache;
    if (cache && (cache->entries > 0 || ge_cache_key_of(call->node, &cache->key))) {
        const uint64_t place[] = {cache->key.place, cache->entries++, recipe, bytes};
        const uint64_t version[] = {ge_hash(0, place, sizeof place), cache->key.version,
                                    ge_cache_hash_code(cache, fill)};
        entry self = {.seed = ge_hash(0, version, sizeof version), .bytes = bytes};
        snprintf(self.path, sizeof self.path, "%s/%016" PRIx64 ".packed",
                 call->node->graph->module->cache_dir, version[0]);
        const void *found = map_entry(call, &self);
        if (found || !cache->cannot_write) {
            return found ? found : make_entry(call, &self, fill, context);
        }
    }
    void *memory = ge_call_allocate(call, bytes);
    if (memory) {
        fill(context, memory);
    }
    return memory;
}
