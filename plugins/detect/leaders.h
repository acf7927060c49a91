/* The boxes that suppression has kept so far, and the search for one that overlaps a candidate.
 *
 * They are held in cells: one for each group, which is a class or else everything. Where there may
 * be many, a group has a grid of cells instead, and a leader lies in the cell of its centre. */
#ifndef GE_DETECT_LEADERS_H
#define GE_DETECT_LEADERS_H

#include "candidates.h"

#define DETECT_NO_LEADER UINT32_MAX

/* The sizes of a suppression. */
typedef struct detect_problem {
    detect_filter filter;
    int64_t width, groups, most_candidates, most_leaders;
    float max_overlap;
} detect_problem;

typedef struct detect_leaders {
    const detect_problem *problem;
    const float *boxes;
    struct detect_cell *cells;
    /* A box that overlaps another has its centre within `reach` of that one's sides. */
    double reach, origin[2], cells_per_unit[2];
    int64_t sides[2]; /* of a grid: across, then down */
} detect_leaders;

static inline const float *detect_box_at(const detect_leaders *self, uint32_t position) {
    return self->boxes + position / (uint32_t)self->problem->filter.classes * self->problem->width;
}

/* Whether a row's corners are in order, and its area is finite. */
bool detect_is_box(const float *box);

/* The memory that detect_leaders_start needs, which is aligned to 16. A multiple of 16. */
size_t detect_leaders_bytes(const detect_problem *problem);
/* Makes room for any of the candidates. If the run is cancelled meanwhile, it cannot be used. */
void detect_leaders_start(const ge_call *call, detect_leaders *self,
                          const detect_candidate *candidates, int64_t count, void *memory);

/* These take the position of a candidate that detect_is_box. */

/* The lowest rank of a leader that overlaps it too much. Adds the work that it did to `*done`. */
uint32_t detect_leaders_find(const detect_leaders *self, uint32_t position, int64_t *done);
/* Ranks must rise. */
void detect_leaders_add(detect_leaders *self, uint32_t position, uint32_t rank);

#endif
