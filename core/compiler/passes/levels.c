/* Keeps a graph free of cycles while rewrites move its edges. A node's level is never below a
 * producer's, so a search for a path can leave out nearly all of the graph. */
#include "passes.h"

typedef struct walk {
    ge_arena *arena;
    GE_LIST(ge_node *) stack;
    bool lacks_memory;
} walk;

static void push(walk *self, ge_node *node) {
    self->lacks_memory = self->lacks_memory || !GE_PUSH(self->arena, &self->stack, node);
}

static bool reads(const ge_node *node, const ge_value *value) {
    for (int32_t i = 0; i < node->input_count; i++) {
        if (node->inputs[i] == value) {
            return true;
        }
    }
    return false;
}

/* Whether `start` depends on one of those readers, none of which lies below `floor`. */
static bool depends_on_reader(walk *self, ge_node *start, const ge_value *value, int32_t limit,
                              int32_t floor) {
    uint32_t mark = ++start->graph->mark;
    push(self, start);
    while (self->stack.count > 0) {
        const ge_node *node = self->stack.items[--self->stack.count];
        if (node->index < limit && reads(node, value)) {
            return true;
        }
        for (int32_t i = 0; i < node->input_count; i++) {
            ge_node *producer = node->inputs[i] ? node->inputs[i]->producer : NULL;
            if (producer && producer->level >= floor && producer->mark != mark) {
                producer->mark = mark;
                push(self, producer);
            }
        }
    }
    return false;
}

static void raise_readers(walk *self, const ge_value *value, int32_t level) {
    for (int32_t i = 0; value && i < value->uses.count; i++) {
        ge_node *reader = value->uses.items[i].node;
        if (reader->level < level) {
            reader->level = level;
            push(self, reader);
        }
    }
}

ge_status ge_update_levels(ge_compiler *compiler, const ge_value *from, const ge_value *to,
                           int32_t limit, bool *is_possible) {
    *is_possible = true;
    if (!to->producer) {
        return GE_OK;
    }
    /* `to` is typed, so it cannot depend on a reader that inference has yet to reach. */
    int32_t floor = INT32_MAX;
    for (int32_t i = 0; i < from->uses.count; i++) {
        const ge_node *reader = from->uses.items[i].node;
        if (reader->index < limit && reader->is_visited && reader->level < floor) {
            floor = reader->level;
        }
    }
    ge_arena_reset(&compiler->operands);
    walk self = {.arena = &compiler->operands};
    int32_t level = to->producer->level;
    if (level >= floor && depends_on_reader(&self, to->producer, from, limit, floor)) {
        *is_possible = false;
        return GE_OK;
    }
    raise_readers(&self, from, level);
    while (self.stack.count > 0) {
        const ge_node *node = self.stack.items[--self.stack.count];
        for (int32_t i = 0; i < node->output_count; i++) {
            raise_readers(&self, node->outputs[i], level);
        }
    }
    return self.lacks_memory ? ge_module_fail_memory(compiler->module) : GE_OK;
}
