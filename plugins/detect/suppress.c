/* detect.Suppress: non-maximum suppression, plain or weighted.
 *
 * Candidates are taken best first. One that overlaps a leader joins the first such leader, and any
 * other becomes a leader. A candidate is compared only with the leaders of its group, which is its
 * class or else everything. The results are the leaders, or the means of those that joined them. */
#include "candidates.h"
#include "detect.h"
#include "vector.h"

#include <gengine/kit/parallel.h>
#include <math.h>

/* The boxes of LANES leaders, and their rows in the results. Unused lanes are 0, and so empty. */
typedef struct leader_block {
    vector left, top, right, bottom, area;
    uint32_t ranks[LANES];
} leader_block;

typedef struct group {
    leader_block *blocks;
    int64_t count;
} group;

typedef struct plan {
    detect_filter filter;
    int64_t width, groups, most_candidates, most_leaders, most_blocks;
    float max_overlap;
    bool is_weighted;
} plan;

#define NO_LEADER UINT32_MAX

/* A run's scratch memory. */
typedef struct workspace {
    leader_block *blocks;
    group *groups;
    detect_candidate *heap; /* those that were taken lie behind it, with the best last */
    double *weights;        /* for each leader */
    uint32_t *positions;    /* for each leader, in the scores */
    uint32_t *joined;       /* for each place in `heap`, the rank of its leader */
    size_t bytes;
} workspace;

static void *carve(workspace *work, char *scratch, int64_t count, size_t size) {
    void *part = scratch ? scratch + work->bytes : NULL;
    work->bytes += (size_t)count * size;
    return part;
}

/* With NULL for `scratch`, it only counts the bytes. The most aligned types come first. */
static workspace lay_out(const plan *self, char *scratch) {
    workspace work = {0};
    work.blocks = carve(&work, scratch, self->most_blocks, sizeof *work.blocks);
    work.groups = carve(&work, scratch, self->groups, sizeof *work.groups);
    work.heap = carve(&work, scratch, self->most_candidates, sizeof *work.heap);
    work.weights = carve(&work, scratch, self->most_leaders, sizeof *work.weights);
    work.positions = carve(&work, scratch, self->most_leaders, sizeof *work.positions);
    work.joined = carve(&work, scratch, self->most_candidates, sizeof *work.joined);
    return work;
}

/* ---- Shapes ---- */

static int64_t count_classes(const ge_tensor *boxes, const ge_tensor *scores) {
    if (boxes->rank < 0 || scores->rank < 0) {
        return GE_UNKNOWN;
    }
    return scores->rank == boxes->rank ? scores->shape[scores->rank - 1] : 1;
}

static ge_status check_operands(const ge_call *call) {
    const ge_tensor *boxes = call->in[0], *scores = call->in[1];
    if (!detect_has_rows(boxes)) {
        return ge_call_fail(call, "the boxes must be [n, 4 or more], but are %s",
                            GE_SHAPE_TEXT(boxes));
    }
    bool fits = boxes->rank < 0 || scores->rank < 0 || scores->rank == boxes->rank ||
                scores->rank == boxes->rank - 1;
    for (int32_t axis = 0; axis < boxes->rank - 1; axis++) {
        int64_t length = boxes->shape[axis];
        fits &= ge_unify_dimension(&length, ge_dimension(scores, axis));
    }
    if (!fits) {
        return ge_call_fail(call,
                            "the boxes are %s and need a score each, or one for each class, "
                            "but the scores are %s",
                            GE_SHAPE_TEXT(boxes), GE_SHAPE_TEXT(scores));
    }
    if (ge_tensor_count(scores) > INT32_MAX) {
        return ge_call_fail(call, "there are more than %d scores", INT32_MAX);
    }
    return GE_OK;
}

static ge_status check_attributes(const ge_call *call) {
    int64_t first_class = ge_node_int(call->node, "first_class");
    int64_t classes = count_classes(call->in[0], call->in[1]);
    double overlap = ge_node_float(call->node, "max_overlap");
    if (first_class < 0 || (classes >= 0 && first_class >= classes)) {
        return ge_call_fail(call, "'first_class' is %" PRId64 ", which the scores %s do not have",
                            first_class, GE_SHAPE_TEXT(call->in[1]));
    }
    if (!(overlap >= 0 && overlap <= 1)) {
        return ge_call_fail(call, "'max_overlap' is %g, and must be from 0 to 1", overlap);
    }
    if (ge_node_int(call->node, "max_count") < 0) {
        return ge_call_fail(call, "'max_count' is negative; leave it out for no limit");
    }
    return GE_OK;
}

static ge_status infer(ge_call *call) {
    const ge_tensor *boxes = call->in[0];
    GE_TRY(check_operands(call));
    ge_set_shape(call->out[0], GE_COUNTED(GE_UNKNOWN, ge_dimension(boxes, boxes->rank - 1)));
    for (int i = 1; i < 4; i++) {
        ge_set_shape(call->out[i], GE_COUNTED(GE_UNKNOWN));
    }
    return check_attributes(call);
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    const ge_node *node = call->node;
    const ge_tensor *boxes = call->in[0];
    int64_t rows = boxes->shape[boxes->rank - 2], classes = count_classes(boxes, call->in[1]);
    plan self = {.filter = {.rows = rows,
                            .classes = classes,
                            .first_class = ge_node_int(node, "first_class"),
                            .min_score = (float)ge_node_float(node, "min_score"),
                            .takes_all_classes = ge_node_int(node, "multi_label") != 0},
                 .width = boxes->shape[boxes->rank - 1],
                 .groups = rows > 0 && ge_node_int(node, "per_class") ? classes : 1,
                 .max_overlap = (float)ge_node_float(node, "max_overlap"),
                 .is_weighted = ge_node_int(node, "weighted") != 0};
    self.most_candidates = self.filter.takes_all_classes ? rows * classes : rows;
    self.most_leaders = ge_node_attribute(node, "max_count")
                            ? ge_min(ge_node_int(node, "max_count"), self.most_candidates)
                            : self.most_candidates;
    self.most_blocks =
        ge_min(self.most_candidates, self.groups * self.most_leaders) / LANES + self.groups;
    setup->scratch_bytes = lay_out(&self, NULL).bytes;
    setup->cost_ns = 200 + 0.1 * (double)(rows * classes);
    return ge_call_keep(call, &self, sizeof self);
}

/* ---- Leaders ---- */

static const float *box_at(const ge_call *call, uint32_t position) {
    const plan *self = call->prepared;
    return (const float *)call->in[0]->data +
           position / (uint32_t)self->filter.classes * self->width;
}

static group *group_at(const plan *self, const workspace *work, uint32_t position) {
    return &work->groups[position % (uint32_t)self->groups];
}

/* Gives each group room for as many leaders as it can get. */
static void make_groups(const ge_call *call, const workspace *work, int64_t candidates) {
    const plan *self = call->prepared;
    memset(work->groups, 0, (size_t)self->groups * sizeof *work->groups);
    GE_FOR_ELEMENTS(call, i, candidates) {
        group_at(self, work, detect_position(work->heap[i]))->count++;
    }
    leader_block *next = work->blocks;
    for (int64_t i = 0; i < self->groups; i++) {
        int64_t room = ge_min(work->groups[i].count, self->most_leaders);
        work->groups[i] = (group){next, 0};
        next += ge_ceil_div(room, LANES);
    }
}

static float area_of(const float *box) {
    return (box[2] - box[0]) * (box[3] - box[1]);
}

/* The rank of the first leader whose intersection over union with the box is above the limit. */
static uint32_t find_leader(const group *leaders, const float *box, float limit) {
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
    return NO_LEADER;
}

static void add_leader(group *leaders, const float *box, uint32_t rank) {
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

static bool is_box(const float *box) {
    return box[2] >= box[0] && box[3] >= box[1] && isfinite(area_of(box));
}

/* Returns the number of leaders. Weighted, it fills all of `joined`, unless it is cancelled. */
static int64_t choose_leaders(const ge_call *call, const workspace *work, int64_t candidates) {
    const plan *self = call->prepared;
    int64_t count = 0, done = 0;
    for (int64_t left = candidates; left > 0; left--) {
        if (count == self->most_leaders && !self->is_weighted) {
            break;
        }
        uint32_t position = detect_position(detect_take_best(work->heap, left));
        const float *box = box_at(call, position);
        group *leaders = group_at(self, work, position);
        uint32_t rank = is_box(box) ? find_leader(leaders, box, self->max_overlap) : NO_LEADER;
        work->joined[left - 1] = rank;
        if (rank == NO_LEADER && count < self->most_leaders && is_box(box)) {
            work->positions[count] = position;
            add_leader(leaders, box, (uint32_t)count++);
        }
        if (ge_poll(call, &done, 32 + leaders->count)) {
            break;
        }
    }
    return count;
}

/* ---- Results ---- */

static ge_status write_leaders(ge_call *call, const workspace *work, int64_t count) {
    const plan *self = call->prepared;
    ge_tensor *const *out = call->out;
    for (int i = 0; i < 4; i++) {
        if (out[i]) {
            GE_TRY(ge_call_allocate_output(call, i, i ? 1 : 2, (int64_t[]){count, self->width}));
        }
    }
    GE_FOR_ROWS(call, rank, count, self->width) {
        uint32_t position = work->positions[rank];
        float score = ((const float *)call->in[1]->data)[position];
        memcpy((float *)out[0]->data + rank * self->width, box_at(call, position),
               (size_t)self->width * sizeof(float));
        work->weights[rank] = score;
        if (out[1]) {
            ((float *)out[1]->data)[rank] = score;
        }
        if (out[2]) {
            ((int64_t *)out[2]->data)[rank] = position % self->filter.classes;
        }
        if (out[3]) {
            ((int64_t *)out[3]->data)[rank] = position / self->filter.classes;
        }
    }
    return GE_OK;
}

/* Moves each leader to the mean of its candidates, by score. A score up to 0 has no weight. */
static void blend(const ge_call *call, const workspace *work, int64_t candidates) {
    const plan *self = call->prepared;
    GE_FOR_ROWS(call, i, candidates, self->width) {
        uint32_t rank = work->joined[i], position = detect_position(work->heap[i]);
        float score = ((const float *)call->in[1]->data)[position];
        if (rank == NO_LEADER || !(score > 0) || isinf(score)) {
            continue;
        }
        work->weights[rank] += score;
        float share = (float)(score / work->weights[rank]);
        float *mean = (float *)call->out[0]->data + rank * self->width;
        const float *box = box_at(call, position);
        for (int64_t column = 0; column < self->width; column++) {
            mean[column] += (box[column] - mean[column]) * share;
        }
    }
}

static ge_status run(ge_call *call) {
    const plan *self = call->prepared;
    workspace work = lay_out(self, call->scratch);
    int64_t candidates = detect_find_candidates(call, &self->filter, call->in[1]->data, work.heap);
    make_groups(call, &work, candidates);
    /* A pass that was cancelled leaves indices that the next would trust. */
    int64_t count = ge_call_cancelled(call) ? 0 : choose_leaders(call, &work, candidates);
    GE_TRY(write_leaders(call, &work, count));
    if (self->is_weighted && !ge_call_cancelled(call)) {
        blend(call, &work, candidates);
    }
    return GE_OK;
}

const ge_op detect_suppress = {
    .name = "detect.Suppress",
    .flags = GE_OP_INFERS_UNRANKED,
    .inputs = "boxes:float32 scores:float32",
    .outputs = "kept:float32 kept_scores?:float32 classes?:int64 indices?:int64",
    .attributes = "min_score:float=0.5 max_overlap:float=0.3 max_count?:int weighted:int=0 "
                  "per_class:int=0 multi_label:int=0 first_class:int=0",
    .summary = "Non-maximum suppression, plain or weighted: the boxes that remain, best first.",
    .infer = infer,
    .kernel = {.prepare = prepare, .run = run}};
