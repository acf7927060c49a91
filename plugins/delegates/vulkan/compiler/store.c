/* Packs constants and uploads them, once for each layout. */
#include "passes.h"

#include <gengine/kit/float16.h>
#include <math.h>
#include <stdlib.h>

typedef struct gpu_block {
    struct gpu_block *next;
    gpu_constants *constants;
} gpu_block;

typedef struct gpu_stored {
    struct gpu_stored *next;
    const void *identity;
    gpu_view elements; /* its buffer counts only until it is uploaded */
    bool is_half;
    gpu_range range;
} gpu_stored;

/* The entries of one block: those before `end` in the store's list. */
typedef struct upload {
    gpu_builder *builder;
    gpu_store *store;
    const gpu_stored *end;
    int64_t bytes;
} upload;

static const void *identity_of(const gpu_buffer *packed) {
    const gpu_source *source = &packed->packs.buffer->source;
    return source->value ? (const void *)source->value : packed->packs.buffer;
}

static gpu_stored *find(const gpu_store *store, const gpu_buffer *packed) {
    const gpu_view *wanted = &packed->packs;
    size_t bytes = (size_t)wanted->rank * sizeof(int64_t);
    gpu_stored *entry = store->entries;
    while (entry &&
           !(entry->identity == identity_of(packed) && entry->is_half == packed->is_half &&
             entry->elements.offset == wanted->offset && entry->elements.rank == wanted->rank &&
             memcmp(entry->elements.shape, wanted->shape, bytes) == 0 &&
             memcmp(entry->elements.strides, wanted->strides, bytes) == 0)) {
        entry = entry->next;
    }
    return entry;
}

/* False if a number is too large for float16. */
static bool pack(const gpu_stored *entry, void *memory) {
    const gpu_view *view = &entry->elements;
    const gpu_source *source = &view->buffer->source;
    bool is_plain = source->type == GE_FLOAT32 && !source->dequantization.scales, fits = true;
    int64_t count = gpu_count(*view), width = view->rank ? view->shape[view->rank - 1] : 1;
    int64_t stride = view->rank ? view->strides[view->rank - 1] : 0;
    for (int64_t row = 0; row < count; row += width) {
        for (int64_t i = row, at = gpu_offset_of(view, row); i < row + width; i++, at += stride) {
            float x = is_plain ? ((const float *)source->data)[at] : (float)gpu_load(source, at);
            if (entry->is_half) {
                ((uint16_t *)memory)[i] = ge_float16_from_float(x);
                fits = fits && !(isfinite(x) && fabsf(x) > GPU_HALF_LIMIT);
            } else {
                ((float *)memory)[i] = x;
            }
        }
    }
    return fits;
}

static void fill(void *context, void *memory) {
    const upload *self = context;
    for (const gpu_stored *entry = self->store->entries; entry != self->end; entry = entry->next) {
        if (!pack(entry, (char *)memory + entry->range.offset)) {
            gpu_decline(self->builder, "a weight is too large for float16");
        }
    }
}

static void drop_entries(gpu_store *store, const gpu_stored *end) {
    while (store->entries != end) {
        gpu_stored *next = store->entries->next;
        free(store->entries);
        store->entries = next;
    }
}

static void upload_block(upload *self, gpu_device *device) {
    gpu_store *store = self->store;
    ge_error *error = &self->builder->error;
    gpu_block *block = self->bytes > 0 ? calloc(1, sizeof *block) : NULL;
    if (self->bytes > 0 && !block) {
        gpu_lack_memory(self->builder);
    }
    if (block && error->status == GE_OK) {
        gpu_constants_upload(device, self->bytes, fill, self, &block->constants, error);
    }
    if (!block || error->status != GE_OK) {
        gpu_constants_free(block ? block->constants : NULL);
        free(block);
        drop_entries(store, self->end);
        return;
    }
    block->next = store->blocks;
    store->blocks = block;
    for (gpu_stored *entry = store->entries; entry != self->end; entry = entry->next) {
        entry->range.constants = block->constants;
    }
    self->end = store->entries;
    self->bytes = 0;
}

static bool is_wanted(const gpu_buffer *buffer, bool lasting) {
    return buffer->packs.buffer && buffer->last_step > 0 &&
           (buffer->packs.buffer->source.value != NULL) == lasting;
}

int64_t gpu_store_constants(gpu_builder *builder, gpu_device *device, gpu_store *store,
                            bool lasting) {
    const gpu_limits *limits = builder->limits;
    const ge_error *error = &builder->error;
    upload self = {builder, store, store->entries, 0};
    int64_t total = 0;
    for (gpu_buffer *buffer = builder->buffers; buffer && !error->status; buffer = buffer->next) {
        if (!is_wanted(buffer, lasting) || find(store, buffer)) {
            continue;
        }
        int64_t bytes = ge_round_up(buffer->range.bytes, limits->alignment);
        /* Blocks stay small, since a staging buffer of the same size exists for a while. */
        if (self.bytes + bytes > ge_min(limits->allocation_bytes, 256 << 20)) {
            upload_block(&self, device);
        }
        gpu_stored *entry = malloc(sizeof *entry);
        if (!entry) {
            gpu_lack_memory(builder);
            break;
        }
        *entry = (gpu_stored){store->entries,
                              identity_of(buffer),
                              buffer->packs,
                              buffer->is_half,
                              {GPU_CONSTANTS, NULL, self.bytes, buffer->range.bytes}};
        store->entries = entry;
        self.bytes += bytes;
        total += buffer->range.bytes;
    }
    upload_block(&self, device);
    for (gpu_buffer *buffer = builder->buffers; buffer && !error->status; buffer = buffer->next) {
        if (is_wanted(buffer, lasting)) {
            buffer->range = find(store, buffer)->range;
        }
    }
    return total;
}

void gpu_store_clear(gpu_store *store) {
    drop_entries(store, NULL);
    while (store->blocks) {
        gpu_block *next = store->blocks->next;
        gpu_constants_free(store->blocks->constants);
        free(store->blocks);
        store->blocks = next;
    }
}
