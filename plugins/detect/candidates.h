/* Finds the scores that reach a threshold, and hands them out best first.
 *
 * They are kept in a binary heap, so a caller that stops early pays for no more order than it used.
 */
#ifndef GE_DETECT_CANDIDATES_H
#define GE_DETECT_CANDIDATES_H

#include <gengine/kit/base.h>

/* What to look for in a matrix of at most UINT32_MAX scores. */
typedef struct detect_filter {
    int64_t rows, classes, first_class;
    float min_score;
    bool takes_all_classes; /* or else only the best of each row */
} detect_filter;

/* Greater is better. It holds a score and its position in the matrix, of which the lower wins. */
typedef uint64_t detect_candidate;

static inline uint32_t detect_position(detect_candidate candidate) {
    return ~(uint32_t)candidate;
}

/* Fills `heap`, which has room for whatever the filter can pass, and returns the count. */
int64_t detect_find_candidates(const ge_call *call, const detect_filter *filter,
                               const float *scores, detect_candidate *heap);

/* Moves the best of a heap of `count` to its last place, which leaves a heap of one fewer. */
detect_candidate detect_take_best(detect_candidate *heap, int64_t count);

#endif
