/* A trie of tokens by their characters, whose nodes are the slots of one hash table.
 *
 * A node's slot follows from a hash of its whole prefix and not from its parent's slot, so the CPU
 * can fetch the steps of a walk side by side. */
#ifndef TEXT_TRIE_H
#define TEXT_TRIE_H

#include "base/work.h"

#define TEXT_NO_ID UINT32_MAX

typedef struct text_trie_node {
    uint32_t parent; /* its slot + 2; 1 is the root, and 0 marks a free slot */
    uint32_t code;
    uint32_t id;       /* of the token that ends here, or TEXT_NO_ID */
    uint32_t children; /* a bit for each one's code, modulo 32, which spares most failing probes */
} text_trie_node;

typedef struct text_trie {
    text_trie_node *nodes;
    uint32_t mask;
} text_trie;

/* A place in a trie. After a step that fails, every step fails. */
typedef struct text_walk {
    uint64_t hash;
    uint32_t node, children;
} text_walk;

#define TEXT_ROOT ((text_walk){0, 1, UINT32_MAX})

/* A token's id is its position. Empty tokens are left out, and of equal ones the last counts. */
void text_trie_build(text_work *work, const ge_string *tokens, size_t count, text_trie *trie);

/* Moves on by a character. Returns the node there, or the free slot where it would be. */
static inline text_trie_node *text_trie_probe(const text_trie *trie, text_walk *walk,
                                              uint32_t code) {
    walk->hash = (walk->hash + code + 1) * 0x9e3779b97f4a7c15;
    walk->hash ^= walk->hash >> 32;
    uint32_t slot = (uint32_t)walk->hash & trie->mask;
    text_trie_node *node = &trie->nodes[slot];
    while (node->parent && (node->parent != walk->node || node->code != code)) {
        slot = (slot + 1) & trie->mask;
        node = &trie->nodes[slot];
    }
    walk->node = slot + 2;
    return node;
}

/* Moves on by a character. Returns the node there, or NULL. */
static inline const text_trie_node *text_trie_step(const text_trie *trie, text_walk *walk,
                                                   uint32_t code) {
    const text_trie_node *node =
        walk->children >> code % 32 & 1 ? text_trie_probe(trie, walk, code) : NULL;
    walk->children = node ? node->children : 0;
    return node && node->parent ? node : NULL;
}

/* Moves on by all of `text`, and returns the id of the token that ends there, or TEXT_NO_ID. */
uint32_t text_trie_follow(const text_trie *trie, text_walk *walk, ge_string text);
/* The longest token that continues `walk` with the text from `*at` on, and moves `*at` past it. */
uint32_t text_trie_longest(const text_trie *trie, text_walk walk, ge_string text, size_t *at);

static inline uint32_t text_trie_find(const text_trie *trie, ge_string token) {
    return text_trie_follow(trie, &TEXT_ROOT, token);
}

#endif
