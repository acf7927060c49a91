/* Orders the nodes of a graph with state so that it reads each state late and writes it early.
 *
 * Between those two steps the next frame of a stream may have to wait. A state's stage is how deep
 * in the graph its next value is made. The nodes that the earliest stage needs come first, and
 * among those, the ones that read no state or only an early one. */
#include "planner.h"

static int32_t of_producer(const int32_t *by_node, const ge_value *value) {
    return value && value->producer ? by_node[value->producer->index] : 0;
}

/* A stable counting sort, by keys from 0 to `count` + 1. */
static void sort(ge_planner *self, const ge_node **order, int32_t count, const int32_t *keys) {
    int32_t *starts = ge_planner_temporary(self, (size_t)count + 3, sizeof *starts);
    const ge_node **sorted = ge_planner_temporary(self, count, sizeof *sorted);
    if (!starts || !sorted) {
        return;
    }
    for (int32_t i = 0; i < count; i++) {
        starts[keys[i] + 1]++;
    }
    for (int32_t i = 1; i < count + 2; i++) {
        starts[i] += starts[i - 1];
    }
    for (int32_t i = 0; i < count; i++) {
        sorted[starts[keys[order[i]->index]]++] = order[i];
    }
    memcpy(order, sorted, count * sizeof *order);
}

/* Gives each node the highest number of the nodes that it reads, plus `step`. */
static void spread_forwards(const ge_node **order, int32_t count, int32_t *by_node, int32_t step) {
    for (int32_t i = 0; i < count; i++) {
        int32_t *own = &by_node[order[i]->index];
        for (int32_t k = 0; k < order[i]->input_count; k++) {
            *own = (int32_t)ge_max(*own, of_producer(by_node, order[i]->inputs[k]));
        }
        *own += step;
    }
}

static void lower_at_producer(int32_t *by_node, const ge_value *value, int32_t number) {
    if (value && value->producer && number < by_node[value->producer->index]) {
        by_node[value->producer->index] = number;
    }
}

void ge_planner_order_by_state(ge_planner *self, const ge_node **order) {
    const ge_graph *graph = self->plan->graph;
    const ge_graph_port *states = graph->inputs.items + graph->inputs.count - graph->state_count;
    const ge_graph_port *next = graph->outputs.items + graph->outputs.count - graph->state_count;
    int32_t count = graph->nodes.count;
    int32_t *depth = ge_planner_temporary(self, count, 3 * sizeof *depth);
    if (!depth) {
        return;
    }
    int32_t *reads = depth + count;  /* the latest stage that a node depends on */
    int32_t *needed = reads + count; /* the earliest that depends on it */
    spread_forwards(order, count, depth, 1);
    for (int32_t i = 0; i < graph->state_count; i++) {
        for (int32_t k = 0; k < states[i].value->uses.count; k++) {
            int32_t *latest = &reads[states[i].value->uses.items[k].node->index];
            *latest = (int32_t)ge_max(*latest, 1 + of_producer(depth, next[i].value));
        }
    }
    spread_forwards(order, count, reads, 0);
    for (int32_t i = 0; i < count; i++) {
        needed[i] = count + 1;
    }
    for (int32_t i = 0; i < graph->state_count; i++) { /* no earlier than those that it reads */
        const ge_value *value = next[i].value;
        lower_at_producer(
            needed, value,
            (int32_t)ge_max(of_producer(depth, value), of_producer(reads, value) - 1));
    }
    for (int32_t i = count - 1; i >= 0; i--) {
        for (int32_t k = 0; k < order[i]->input_count; k++) {
            lower_at_producer(needed, order[i]->inputs[k], needed[order[i]->index]);
        }
    }
    /* Neither number falls from a node to its readers, so producers stay first. */
    sort(self, order, count, reads);
    sort(self, order, count, needed);
}
