/* The order of a plan's steps, and which of them precede which under any schedule. */
#include "planner.h"

#define WINDOW (64 * GE_WINDOW_WORDS)

static bool is_tail_call(const ge_node *node) {
    return node->dispatch && node->dispatch->is_tail;
}

/* Pushes the readers that waited for nothing but `node`, and returns the new height. */
static int32_t push_ready(const ge_node *node, int32_t *waits, const ge_node **stack,
                          int32_t height) {
    for (int32_t i = node->output_count - 1; i >= 0; i--) {
        const ge_value *value = node->outputs[i];
        for (int32_t r = value ? value->uses.count - 1 : -1; r >= 0; r--) {
            const ge_node *reader = value->uses.items[r].node;
            if (--waits[reader->index] == 0 && !is_tail_call(reader)) {
                stack[height++] = reader;
            }
        }
    }
    return height;
}

/* Depth first: a node runs right after its last operand, so that chains lie together and data is
 * read while it is in the cache. */
const ge_node **ge_planner_order(ge_planner *self) {
    const ge_graph *graph = self->plan->graph;
    int32_t count = graph->nodes.count;
    const ge_node **order = ge_planner_temporary(self, count, sizeof *order);
    const ge_node **stack = ge_planner_temporary(self, count, sizeof *stack);
    int32_t *waits = ge_planner_temporary(self, count, sizeof *waits);
    if (!order || !stack || !waits) {
        return NULL;
    }
    int32_t height = 0;
    for (int32_t i = count - 1; i >= 0; i--) {
        const ge_node *node = graph->nodes.items[i];
        for (int32_t j = 0; j < node->input_count; j++) {
            waits[i] += node->inputs[j] && node->inputs[j]->producer;
        }
        if (is_tail_call(node)) {
            order[count - 1] = node;
        } else if (waits[i] == 0) {
            stack[height++] = node;
        }
    }
    for (int32_t done = 0; height > 0; done++) {
        order[done] = stack[--height];
        height = push_ready(order[done], waits, stack, height);
    }
    if (graph->state_count > 0) {
        ge_planner_order_by_state(self, order);
    }
    return order;
}

static bool is_in_window(const ge_ancestry *ancestry, int32_t distance) {
    return distance <= WINDOW && ancestry->window[(distance - 1) / 64] >> (distance - 1) % 64 & 1;
}

static void inherit(ge_ancestry *child, const ge_ancestry *parent, int32_t distance) {
    child->prefix = (int32_t)ge_max(child->prefix, parent->prefix);
    if (distance > WINDOW) {
        return;
    }
    child->window[(distance - 1) / 64] |= UINT64_C(1) << (distance - 1) % 64;
    int32_t words = distance / 64;
    int32_t bits = distance % 64;
    for (int32_t i = words; i < GE_WINDOW_WORDS; i++) {
        child->window[i] |= parent->window[i - words] << bits;
        if (bits > 0 && i > words) {
            child->window[i] |= parent->window[i - words - 1] >> (64 - bits);
        }
    }
}

void ge_planner_find_ancestors(ge_planner *self) {
    const ge_plan *plan = self->plan;
    self->ancestry = ge_planner_temporary(self, plan->step_count, sizeof *self->ancestry);
    /* For each step, 1 + the latest step that reads from it. */
    int32_t *read_by = ge_planner_temporary(self, plan->step_count, sizeof *read_by);
    for (int32_t s = 0; self->ancestry && read_by && s < plan->step_count; s++) {
        ge_ancestry *own = &self->ancestry[s];
        for (int32_t i = 0; i < plan->steps[s].in_count; i++) {
            int32_t slot = plan->operand_slots[plan->steps[s].inputs + i];
            int32_t producer = slot < 0 ? -1 : self->buffers[slot].producer;
            assert(producer < s);
            if (producer >= 0 && read_by[producer] != s + 1) {
                read_by[producer] = s + 1;
                ge_planner_append(self, &self->infos[s].predecessors, producer);
                inherit(own, &self->ancestry[producer], s - producer);
            }
        }
        while (own->prefix < s &&
               (read_by[own->prefix] == s + 1 || is_in_window(own, s - own->prefix))) {
            own->prefix++;
        }
    }
}

bool ge_planner_precedes(const ge_planner *self, int32_t earlier, int32_t later) {
    return earlier < later && (!self->ancestry || earlier < self->ancestry[later].prefix ||
                               is_in_window(&self->ancestry[later], later - earlier));
}

bool ge_planner_is_done_with(const ge_planner *self, const ge_buffer *buffer, int32_t step) {
    if (!self->ancestry) {
        return true;
    }
    const ge_entry *entries = self->entries.items;
    bool is_done = buffer->users.count <= GE_MAX_USERS;
    for (int32_t at = buffer->users.first; is_done && at; at = entries[at].next) {
        is_done = entries[at].step == step || ge_planner_precedes(self, entries[at].step, step);
    }
    return is_done;
}
