/* Keeps the leaders of a suppression in cells, and compares a box with four of them at a time. */
#include "leaders.h"
#include "vector.h"

#include <gengine/kit/parallel.h>
#include <math.h>

/* Fewer leaders are quicker to scan than a grid, and so are fewer candidates to a cell. */
enum { GRID_LEADERS = 256, CELL_CANDIDATES = 16 };

/* The boxes of LANES leaders, and their ranks. Unused lanes are 0, and so overlap nothing. */
typedef struct leader_block {
    vector left, top, right, bottom, area;
    uint32_t ranks[LANES];
} leader_block;

typedef struct detect_cell {
    leader_block *blocks;
    int64_t count;
} cell;

static float area_of(const float *box) {
    return (box[2] - box[0]) * (box[3] - box[1]);
}

bool detect_is_box(const float *box) {
    return box[2] >= box[0] && box[3] >= box[1] && isfinite(area_of(box));
}

static double centre_of(const float *box, int axis) {
    return ((double)box[axis] + box[2 + axis]) / 2;
}

static double reach_of(const detect_leaders *self, const float *box, int axis) {
    return self->reach * ((double)box[2 + axis] - box[axis]);
}

/* ---- The grid ---- */

static int64_t most_cells_in_group(const detect_problem *problem, int64_t candidates) {
    bool has_grid = problem->most_leaders > GRID_LEADERS && problem->max_overlap > 0 &&
                    candidates / problem->groups > GRID_LEADERS;
    return has_grid ? candidates / problem->groups / CELL_CANDIDATES : 1;
}

static int64_t most_blocks(const detect_problem *problem, int64_t cells) {
    return ge_min(problem->most_candidates, cells * problem->most_leaders) / LANES + cells;
}

size_t detect_leaders_bytes(const detect_problem *problem) {
    int64_t cells = problem->groups * most_cells_in_group(problem, problem->most_candidates);
    return ge_round_up(cells * (int64_t)sizeof(cell), sizeof(vector)) +
           most_blocks(problem, cells) * sizeof(leader_block);
}

/* Spans the candidates' centres, with cells no smaller than their mean reach. */
static void fit_grid(const ge_call *call, detect_leaders *self, const detect_candidate *candidates,
                     int64_t count, int64_t most_cells) {
    /* Two boxes with an overlap above t share more than t of the longer one's side, on each axis.
     * The factor is for the rounding of overlaps. */
    double overlap = self->problem->max_overlap * 0.99;
    self->reach = (1 - overlap) * fmax(1, 0.5 / overlap);
    for (int axis = 0; axis < 2; axis++) {
        double low = INFINITY, high = -INFINITY, reaches = 0;
        GE_FOR_ROWS(call, i, count, 8) {
            const float *box = detect_box_at(self, detect_position(candidates[i]));
            if (detect_is_box(box)) {
                double centre = centre_of(box, axis);
                low = centre < low ? centre : low;
                high = centre > high ? centre : high;
                reaches += reach_of(self, box, axis);
            }
        }
        if (high > low) {
            double side = fmin(sqrt((double)most_cells), (high - low) * (double)count / reaches);
            self->sides[axis] = ge_max((int64_t)side, 1);
            self->origin[axis] = low;
            self->cells_per_unit[axis] = (double)self->sides[axis] / (high - low);
        }
    }
}

static int64_t index_along(const detect_leaders *self, int axis, double place) {
    double index = (place - self->origin[axis]) * self->cells_per_unit[axis];
    int64_t last = self->sides[axis] - 1;
    return index >= (double)last ? last : index > 0 ? (int64_t)index : 0;
}

static cell *cell_at(const detect_leaders *self, uint32_t position, int64_t x, int64_t y) {
    int64_t group = position % (uint32_t)self->problem->groups;
    return &self->cells[(group * self->sides[1] + y) * self->sides[0] + x];
}

static cell *home_of(const detect_leaders *self, uint32_t position) {
    const float *box = detect_box_at(self, position);
    return cell_at(self, position, index_along(self, 0, centre_of(box, 0)),
                   index_along(self, 1, centre_of(box, 1)));
}

void detect_leaders_start(const ge_call *call, detect_leaders *self,
                          const detect_candidate *candidates, int64_t count, void *memory) {
    const detect_problem *problem = self->problem;
    *self = (detect_leaders){problem, self->boxes, memory, .sides = {1, 1}};
    int64_t most_cells = most_cells_in_group(problem, count);
    if (most_cells > 1) {
        fit_grid(call, self, candidates, count, most_cells);
    }
    int64_t cells = problem->groups * self->sides[0] * self->sides[1];
    size_t bytes = ge_round_up(cells * (int64_t)sizeof(cell), sizeof(vector));
    memset(memory, 0, bytes);
    GE_FOR_ROWS(call, i, count, 8) {
        home_of(self, detect_position(candidates[i]))->count++;
    }
    leader_block *next = (leader_block *)((char *)memory + bytes);
    for (int64_t i = 0; i < cells; i++) {
        int64_t room = ge_min(self->cells[i].count, problem->most_leaders);
        self->cells[i] = (cell){next, 0};
        next += ge_ceil_div(room, LANES);
    }
}

/* ---- Leaders ---- */

/* The rank of the first leader whose intersection over union with the box is above the limit. */
static uint32_t search_cell(const cell *leaders, const float *box, float limit) {
    const vector zero = {0}, left = zero + box[0], top = zero + box[1];
    const vector right = zero + box[2], bottom = zero + box[3], area = zero + area_of(box);
    const leader_block *block = leaders->blocks;
    for (int64_t done = 0; done < leaders->count; done += LANES, block++) {
        vector_mask meets = (block->left < right) & (block->right > left) & (block->top < bottom) &
                            (block->bottom > top);
        if (!vector_any(meets)) {
            continue;
        }
        vector shared = (vector_min(block->right, right) - vector_max(block->left, left)) *
                        (vector_min(block->bottom, bottom) - vector_max(block->top, top));
        meets &= shared / (block->area + area - shared) > limit;
        for (int lane = 0; vector_any(meets) && lane < LANES; lane++) {
            if (meets[lane]) {
                return block->ranks[lane];
            }
        }
    }
    return DETECT_NO_LEADER;
}

uint32_t detect_leaders_find(const detect_leaders *self, uint32_t position, int64_t *done) {
    const float *box = detect_box_at(self, position);
    int64_t first[2], last[2];
    for (int axis = 0; axis < 2; axis++) {
        double centre = centre_of(box, axis), reach = reach_of(self, box, axis);
        first[axis] = index_along(self, axis, centre - reach);
        last[axis] = index_along(self, axis, centre + reach);
    }
    uint32_t best = DETECT_NO_LEADER;
    for (int64_t y = first[1]; y <= last[1]; y++) {
        for (int64_t x = first[0]; x <= last[0]; x++) {
            const cell *leaders = cell_at(self, position, x, y);
            uint32_t rank = search_cell(leaders, box, self->problem->max_overlap);
            best = rank < best ? rank : best;
            *done += LANES + leaders->count;
        }
    }
    return best;
}

void detect_leaders_add(detect_leaders *self, uint32_t position, uint32_t rank) {
    const float *box = detect_box_at(self, position);
    cell *leaders = home_of(self, position);
    leader_block *block = &leaders->blocks[leaders->count / LANES];
    int64_t lane = leaders->count++ % LANES;
    if (lane == 0) {
        memset(block, 0, sizeof *block);
    }
    block->left[lane] = box[0];
    block->top[lane] = box[1];
    block->right[lane] = box[2];
    block->bottom[lane] = box[3];
    block->area[lane] = area_of(box);
    block->ranks[lane] = rank;
}
