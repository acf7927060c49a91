/* Builds and searches a trie of tokens. */
#include "base/trie.h"

#include <stdlib.h>

static int compare(const void *first, const void *second) {
    const ge_string *a = first, *b = second;
    int order = memcmp(a->text, b->text, a->length < b->length ? a->length : b->length);
    return order ? order : (a->length > b->length) - (a->length < b->length);
}

/* In sorted order, a token adds a node for each character that it does not share with the last. */
static size_t count_nodes(text_work *work, const ge_string *tokens, size_t count) {
    ge_string *sorted = malloc((count + 1) * sizeof *sorted);
    if (!sorted) {
        work->status = GE_NO_MEMORY;
        return 0;
    }
    size_t used = 0, nodes = 0;
    for (size_t i = 0; i < count; i++) {
        sorted[used] = tokens[i];
        used += tokens[i].length > 0;
    }
    qsort(sorted, used, sizeof *sorted, compare);
    for (size_t i = 0; i < used; i++) {
        bool is_shared = i > 0;
        for (size_t at = 0, other = 0; at < sorted[i].length; nodes += !is_shared) {
            uint32_t code = text_next(sorted[i], &at);
            is_shared = is_shared && other < sorted[i - 1].length &&
                        text_next(sorted[i - 1], &other) == code;
        }
    }
    free(sorted);
    return nodes;
}

void text_trie_build(text_work *work, const ge_string *tokens, size_t count, text_trie *trie) {
    static text_trie_node no_nodes[1];
    size_t nodes = count_nodes(work, tokens, count), slots = 2;
    while (slots < nodes + nodes / 2 + 1) {
        slots *= 2;
    }
    if (slots > 1U << 31) {
        text_fail(work, "the vocabulary is too large");
    }
    *trie = (text_trie){text_allocate(work, slots * sizeof *trie->nodes), (uint32_t)slots - 1};
    if (!trie->nodes) {
        *trie = (text_trie){no_nodes, 0};
        return;
    }
    for (size_t id = 0; id < count; id++) {
        text_walk walk = TEXT_ROOT;
        text_trie_node root = {0}, *node = &root;
        for (size_t at = 0; at < tokens[id].length;) {
            uint32_t parent = walk.node, code = text_next(tokens[id], &at);
            node->children |= 1U << code % 32;
            node = text_trie_probe(trie, &walk, code);
            *node = node->parent ? *node : (text_trie_node){parent, code, TEXT_NO_ID, 0};
        }
        node->id = (uint32_t)id;
    }
}

uint32_t text_trie_follow(const text_trie *trie, text_walk *walk, ge_string text) {
    uint32_t id = TEXT_NO_ID;
    for (size_t at = 0; at < text.length;) {
        const text_trie_node *node = text_trie_step(trie, walk, text_next(text, &at));
        if (!node) {
            return TEXT_NO_ID;
        }
        id = node->id;
    }
    return id;
}

uint32_t text_trie_longest(const text_trie *trie, text_walk walk, ge_string text, size_t *at) {
    uint32_t id = TEXT_NO_ID;
    size_t end = *at;
    for (size_t next = *at; next < text.length;) {
        const text_trie_node *node = text_trie_step(trie, &walk, text_next(text, &next));
        if (!node) {
            break;
        }
        end = node->id != TEXT_NO_ID ? next : end;
        id = node->id != TEXT_NO_ID ? node->id : id;
    }
    *at = end;
    return id;
}
