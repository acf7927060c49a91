/* detect.Suppress: non-maximum suppression, plain or weighted.
 *
 * Candidates are taken best first. One that overlaps a leader joins the first such leader, and any
 * other becomes a leader. The results are the leaders, or the means of those that joined them. */
#include "detect.h"
#include "leaders.h"

#include <gengine/kit/parallel.h>
#include <math.h>

typedef struct plan {
    detect_problem problem;
    bool is_weighted;
} plan;

/* A run, and its scratch memory. That starts with the cells of `leaders`. */
typedef struct workspace {
    detect_leaders leaders;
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
static workspace lay_out(const detect_problem *problem, char *scratch) {
    workspace work = {.leaders.problem = problem, .bytes = detect_leaders_bytes(problem)};
    work.heap = carve(&work, scratch, problem->most_candidates, sizeof *work.heap);
    work.weights = carve(&work, scratch, problem->most_leaders, sizeof *work.weights);
    work.positions = carve(&work, scratch, problem->most_leaders, sizeof *work.positions);
    work.joined = carve(&work, scratch, problem->most_candidates, sizeof *work.joined);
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
    detect_problem self = {.filter = {.rows = rows,
                                      .classes = classes,
                                      .first_class = ge_node_int(node, "first_class"),
                                      .min_score = (float)ge_node_float(node, "min_score"),
                                      .takes_all_classes = ge_node_int(node, "multi_label") != 0},
                           .width = boxes->shape[boxes->rank - 1],
                           .groups = rows > 0 && ge_node_int(node, "per_class") ? classes : 1,
                           .max_overlap = (float)ge_node_float(node, "max_overlap")};
    self.most_candidates = self.filter.takes_all_classes ? rows * classes : rows;
    self.most_leaders = ge_node_attribute(node, "max_count")
                            ? ge_min(ge_node_int(node, "max_count"), self.most_candidates)
                            : self.most_candidates;
    setup->scratch_bytes = lay_out(&self, NULL).bytes;
    setup->cost_ns = 200 + 0.1 * (double)(rows * classes);
    plan kept = {self, ge_node_int(node, "weighted") != 0};
    return ge_call_keep(call, &kept, sizeof kept);
}

/* ---- Running ---- */

/* Returns the number of leaders. Weighted, it fills all of `joined`, unless it is cancelled. */
static int64_t choose_leaders(const ge_call *call, workspace *work, int64_t candidates) {
    const plan *self = call->prepared;
    int64_t most = self->problem.most_leaders, count = 0, done = 0;
    for (int64_t left = candidates; left > 0 && !ge_poll(call, &done, 32); left--) {
        if (count == most && !self->is_weighted) {
            break;
        }
        uint32_t position = detect_position(detect_take_best(work->heap, left));
        bool is_box = detect_is_box(detect_box_at(&work->leaders, position));
        uint32_t rank =
            is_box ? detect_leaders_find(&work->leaders, position, &done) : DETECT_NO_LEADER;
        work->joined[left - 1] = rank;
        if (is_box && rank == DETECT_NO_LEADER && count < most) {
            work->positions[count] = position;
            detect_leaders_add(&work->leaders, position, (uint32_t)count++);
        }
    }
    return count;
}

static ge_status write_leaders(ge_call *call, const workspace *work, int64_t count) {
    const detect_problem *self = work->leaders.problem;
    ge_tensor *const *out = call->out;
    for (int i = 0; i < 4; i++) {
        if (out[i]) {
            GE_TRY(ge_call_allocate_output(call, i, i ? 1 : 2, (int64_t[]){count, self->width}));
        }
    }
    GE_FOR_ROWS(call, rank, count, self->width) {
        uint32_t position = work->positions[rank];
        float score = ((const float *)call->in[1]->data)[position];
        memcpy((float *)out[0]->data + rank * self->width, detect_box_at(&work->leaders, position),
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
    const detect_problem *self = work->leaders.problem;
    GE_FOR_ROWS(call, i, candidates, self->width) {
        uint32_t rank = work->joined[i], position = detect_position(work->heap[i]);
        float score = ((const float *)call->in[1]->data)[position];
        if (rank == DETECT_NO_LEADER || !(score > 0) || isinf(score)) {
            continue;
        }
        work->weights[rank] += score;
        float share = (float)(score / work->weights[rank]);
        float *mean = (float *)call->out[0]->data + rank * self->width;
        const float *box = detect_box_at(&work->leaders, position);
        for (int64_t column = 0; column < self->width; column++) {
            mean[column] += (box[column] - mean[column]) * share;
        }
    }
}

static ge_status run(ge_call *call) {
    const plan *self = call->prepared;
    workspace work = lay_out(&self->problem, call->scratch);
    work.leaders.boxes = call->in[0]->data;
    int64_t candidates =
        detect_find_candidates(call, &self->problem.filter, call->in[1]->data, work.heap);
    detect_leaders_start(call, &work.leaders, work.heap, candidates, call->scratch);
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
