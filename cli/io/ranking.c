/* Selects the highest scores of a row with a bounded heap, since qsort allocates. */
#include "io.h"

#include <math.h>

/* Highest first, NaN last, and ties in their own order. */
static bool ranks_below(score a, score b) {
    if (isnan(a.value) || isnan(b.value)) {
        return isnan(a.value) && (!isnan(b.value) || a.index > b.index);
    }
    return a.value < b.value || (a.value == b.value && a.index > b.index);
}

/* Puts `item` in the hole at `place` or under it. The root of the heap ranks lowest. */
static void sift_down(score *heap, int64_t count, int64_t place, score item) {
    for (int64_t child = 0; (child = 2 * place + 1) < count; place = child) {
        child += child + 1 < count && ranks_below(heap[child + 1], heap[child]);
        if (!ranks_below(heap[child], item)) {
            break;
        }
        heap[place] = heap[child];
    }
    heap[place] = item;
}

static score score_at(const ge_port *port, const ge_tensor *row, int64_t index) {
    double value = (double)element_value(row, index);
    return (score){port->scale ? port->scale * (value - port->zero_point) : value, index};
}

void rank_scores(const ge_port *port, const ge_tensor *row, int64_t count, score *best) {
    for (int64_t i = count; i-- > 0;) {
        sift_down(best, count, i, score_at(port, row, i));
    }
    for (int64_t i = count; i < row->shape[0]; i++) {
        score next = score_at(port, row, i);
        if (ranks_below(best[0], next)) {
            sift_down(best, count, 0, next);
        }
    }
    for (int64_t left = count - 1; left > 0; left--) {
        score lowest = best[0];
        sift_down(best, left, 0, best[left]);
        best[left] = lowest;
    }
}
