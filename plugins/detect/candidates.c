/* The scan of a detector's scores, and the heap of those that pass. */
#include "candidates.h"
#include "vector.h"

#include <gengine/kit/parallel.h>

#define BLOCK (4 * LANES)

static detect_candidate make_candidate(float score, int64_t position) {
    uint32_t bits;
    score += 0.0F; /* -0 ties with 0 */
    memcpy(&bits, &score, sizeof bits);
    bits ^= bits >> 31 ? UINT32_MAX : UINT32_C(1) << 31;
    return (uint64_t)bits << 32 | (uint32_t) ~(uint32_t)position;
}

/* The first position from `at` on whose score is at least `least`, or else `end`. */
static inline int64_t find_score(const float *scores, int64_t at, int64_t end, float least) {
    for (; at + BLOCK <= end; at += BLOCK) {
        const float *block = scores + at;
        if (vector_any((vector_load(block) >= least) | (vector_load(block + LANES) >= least) |
                       (vector_load(block + 2 * LANES) >= least) |
                       (vector_load(block + 3 * LANES) >= least))) {
            break;
        }
    }
    while (at < end && !(scores[at] >= least)) {
        at++;
    }
    return at;
}

/* Adds the candidates among the rows from `first` up to `end`. Returns the new count. */
static int64_t scan_rows(const detect_filter *filter, const float *scores, int64_t first,
                         int64_t end, detect_candidate *found, int64_t count) {
    const int64_t classes = filter->classes, last = end * classes;
    for (int64_t at = first * classes;
         (at = find_score(scores, at, last, filter->min_score)) < last;) {
        int64_t row = at - (uint32_t)at % (uint32_t)classes, before = count;
        for (at = ge_max(at, row + filter->first_class); at < row + classes; at++) {
            if (scores[at] >= filter->min_score) {
                detect_candidate next = make_candidate(scores[at], at);
                if (filter->takes_all_classes || count == before) {
                    found[count++] = next;
                } else if (next > found[before]) {
                    found[before] = next;
                }
            }
        }
    }
    return count;
}

static void sift_down(detect_candidate *heap, int64_t count, int64_t at, detect_candidate moved) {
    for (int64_t child = 2 * at + 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && heap[child + 1] > heap[child];
        if (heap[child] < moved) {
            break;
        }
        heap[at] = heap[child];
    }
    heap[at] = moved;
}

int64_t detect_find_candidates(const ge_call *call, const detect_filter *filter,
                               const float *scores, detect_candidate *heap) {
    int64_t count = 0;
    GE_FOR_CHUNKS(call, first, end, filter->rows, 1 + GE_POLL_INTERVAL / filter->classes) {
        count = scan_rows(filter, scores, first, end, heap, count);
    }
    GE_FOR_ROWS(call, i, count / 2, 4) {
        int64_t at = count / 2 - 1 - i;
        sift_down(heap, count, at, heap[at]);
    }
    return count;
}

detect_candidate detect_take_best(detect_candidate *heap, int64_t count) {
    detect_candidate best = heap[0];
    sift_down(heap, count - 1, 0, heap[count - 1]);
    heap[count - 1] = best;
    return best;
}
