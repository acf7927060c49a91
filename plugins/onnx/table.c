/* Hash tables and joined strings in the host's working memory. */
#include "import.h"

typedef struct onnx_slot {
    const char *key;
    void *value;
} onnx_slot;

/* The table's address seeds the hash, so that a file cannot be written to collide. */
static onnx_slot *find_slot(const onnx_table *table, const char *key) {
    uint64_t hash = (uintptr_t)table->slots;
    for (const char *at = key; *at; at++) {
        hash = (hash ^ (uint8_t)*at) * UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 29;
    }
    for (;; hash++) {
        onnx_slot *slot = &table->slots[hash & (table->capacity - 1)];
        if (!slot->key || strcmp(slot->key, key) == 0) {
            return slot;
        }
    }
}

void *onnx_table_find(const onnx_table *table, const char *key) {
    return table->count ? find_slot(table, key)->value : NULL;
}

void onnx_table_put(ge_graph *graph, onnx_table *table, const char *key, void *value) {
    if (table->count * 2 >= table->capacity) {
        onnx_table grown = {.count = table->count,
                            .capacity = table->capacity ? table->capacity * 2 : 8};
        grown.slots = ge_graph_allocate(graph, grown.capacity, sizeof *grown.slots);
        if (!grown.slots) {
            return;
        }
        for (size_t i = 0; i < table->capacity; i++) {
            if (table->slots[i].key) {
                *find_slot(&grown, table->slots[i].key) = table->slots[i];
            }
        }
        *table = grown;
    }
    onnx_slot *slot = find_slot(table, key);
    table->count += !slot->key;
    *slot = (onnx_slot){key, value};
}

void onnx_table_put_bytes(onnx_table *table, const char *key, proto_bytes bytes) {
    proto_bytes *copy = ge_graph_allocate(bytes.graph, 1, sizeof *copy);
    if (copy) {
        *copy = bytes;
        onnx_table_put(bytes.graph, table, key, copy);
    }
}

proto_bytes onnx_table_bytes(ge_graph *graph, const onnx_table *table, const char *key) {
    const proto_bytes *bytes = onnx_table_find(table, key);
    return bytes ? *bytes : (proto_bytes){.graph = graph};
}

const char *onnx_join(ge_graph *graph, const char *first, const char *between, const char *last) {
    char *text = ge_graph_allocate(graph, strlen(first) + strlen(between) + strlen(last) + 1, 1);
    if (!text) {
        return "";
    }
    stpcpy(stpcpy(stpcpy(text, first), between), last);
    return text;
}
