/* NonMaxSuppression: keeps the best boxes of each class that do not overlap a better one. */
#include "primitives/iterator.h"
#include "primitives/op.h"

enum { IN_BOXES, IN_SCORES, IN_LIMIT, IN_OVERLAP, IN_THRESHOLD };

typedef struct box {
    float low[2], high[2];
} box;

enum { LANES = 16 };

typedef struct box_group {
    float low[2][LANES], high[2][LANES], area[LANES];
} box_group;

/* The candidate boxes of one class, in a binary heap with the best at the top. */
typedef struct heap {
    const float *scores;
    int64_t *boxes;
    int64_t count;
} heap;

static ge_status infer(ge_call *call) {
    static const char *const names[] = {"max_output_boxes_per_class", "iou_threshold",
                                        "score_threshold"};
    const ge_tensor *boxes = call->in[IN_BOXES];
    GE_TRY(ops_check_shape(call, boxes, "boxes", GE_COUNTED(GE_UNKNOWN, GE_UNKNOWN, 4)));
    GE_TRY(ops_check_shape(call, call->in[IN_SCORES], "scores",
                           GE_COUNTED(ge_dimension(boxes, 0), GE_UNKNOWN, ge_dimension(boxes, 1))));
    for (size_t i = 0; i < GE_COUNT_OF(names); i++) {
        GE_TRY(ge_check_scalar(call, call->in[IN_LIMIT + i], names[i]));
    }
    ge_set_shape(call->out[0], GE_COUNTED(GE_UNKNOWN, 3));
    return GE_OK;
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    const ge_tensor *scores = call->in[IN_SCORES];
    int64_t count = ge_tensor_count(scores);
    setup->scratch_bytes = ops_double_bytes(count ? count + scores->shape[2] : 0);
    /* The heap, the boxes that all classes keep, and the corners of those that one class does. */
    setup->scratch_bytes += count ? ge_ceil_div(scores->shape[2], LANES) * sizeof(box_group) : 0;
    return GE_OK;
}

static box load_box(const float *values, bool is_centered) {
    box result;
    for (int axis = 0; axis < 2; axis++) {
        float a = values[axis];
        float b = values[axis + 2];
        result.low[axis] = is_centered ? a - b / 2 : a < b ? a : b;
        result.high[axis] = is_centered ? a + b / 2 : a < b ? b : a;
    }
    return result;
}

static float area(const box *of) {
    float height = of->high[0] - of->low[0];
    float width = of->high[1] - of->low[1];
    return height > 0 && width > 0 ? height * width : 0;
}

/* Without branches, so that it vectorises. */
static bool overlaps_any(const box *a, const box_group *group, float threshold) {
    float own = area(a);
    int32_t found = 0;
    for (int i = 0; i < LANES; i++) {
        float sides[2];
        _Pragma("GCC unroll 2") for (int axis = 0; axis < 2; axis++) {
            float low = group->low[axis][i], high = group->high[axis][i];
            sides[axis] = (a->high[axis] < high ? a->high[axis] : high) -
                          (a->low[axis] > low ? a->low[axis] : low);
        }
        float shared = sides[0] * sides[1];
        found |= (sides[0] > 0) & (sides[1] > 0) & (shared > 0) &
                 (shared / (own + group->area[i] - shared) > threshold);
    }
    return found;
}

/* The lanes that are not filled yet hold boxes of no size, which overlap nothing. */
static void keep_box(box_group *groups, int64_t number, const box *kept) {
    box_group *group = &groups[number / LANES];
    int64_t lane = number % LANES;
    if (lane == 0) {
        memset(group, 0, sizeof *group);
    }
    for (int axis = 0; axis < 2; axis++) {
        group->low[axis][lane] = kept->low[axis];
        group->high[axis][lane] = kept->high[axis];
    }
    group->area[lane] = area(kept);
}

static bool precedes(const heap *candidates, int64_t a, int64_t b) {
    return candidates->scores[a] > candidates->scores[b] ||
           (candidates->scores[a] == candidates->scores[b] && a < b);
}

static void sift_down(heap *candidates, int64_t slot, int64_t moved) {
    int64_t *boxes = candidates->boxes;
    for (int64_t child = 2 * slot + 1; child < candidates->count; child = 2 * slot + 1) {
        child +=
            child + 1 < candidates->count && precedes(candidates, boxes[child + 1], boxes[child]);
        if (!precedes(candidates, boxes[child], moved)) {
            break;
        }
        boxes[slot] = boxes[child];
        slot = child;
    }
    boxes[slot] = moved;
}

static void fill_heap(const ge_call *call, heap *candidates, int64_t count) {
    const ge_tensor *threshold = call->in[IN_THRESHOLD];
    float least = (float)ops_load_or(threshold, 0, 0);
    GE_FOR_ELEMENTS(call, i, count) {
        candidates->boxes[candidates->count] = i;
        candidates->count += !threshold || candidates->scores[i] > least;
    }
    GE_FOR_ROWS(call, i, candidates->count / 2, 8) {
        int64_t slot = candidates->count / 2 - 1 - i;
        sift_down(candidates, slot, candidates->boxes[slot]);
    }
}

/* Lists the positions of the scores that one class of one image keeps, and returns how many. */
static int64_t select_boxes(const ge_call *call, int64_t line, int64_t *kept) {
    const ge_tensor *scores = call->in[IN_SCORES];
    int64_t count = scores->shape[2];
    const float *boxes = ops_at(call->in[IN_BOXES], line / scores->shape[1] * count * 4);
    bool is_centered = ge_node_int(call->node, "center_point_box");
    int64_t limit = call->in[IN_LIMIT] ? ops_load_int(call->in[IN_LIMIT], 0) : 0;
    float threshold = (float)ops_load_or(call->in[IN_OVERLAP], 0, 0);
    heap candidates = {.scores = ops_at(scores, line * count), .boxes = call->scratch};
    box_group *groups = (box_group *)(candidates.boxes + count + ge_tensor_count(scores));
    int64_t kept_count = 0;
    fill_heap(call, &candidates, count);
    while (candidates.count > 0 && kept_count < limit && !ge_call_cancelled(call)) {
        int64_t best = candidates.boxes[0];
        box candidate = load_box(boxes + 4 * best, is_centered);
        bool is_suppressed = false;
        candidates.count--;
        sift_down(&candidates, 0, candidates.boxes[candidates.count]);
        for (int64_t i = 0; i < kept_count && !is_suppressed; i += LANES) {
            is_suppressed = overlaps_any(&candidate, &groups[i / LANES], threshold);
        }
        if (!is_suppressed) {
            keep_box(groups, kept_count, &candidate);
            kept[kept_count++] = line * count + best;
        }
    }
    return kept_count;
}

static ge_status run(ge_call *call) {
    const ge_tensor *scores = call->in[IN_SCORES];
    if (ge_tensor_count(scores) == 0) {
        return ge_call_allocate_output(call, 0, GE_COUNTED(0, 3));
    }
    int64_t *kept = (int64_t *)call->scratch + scores->shape[2];
    int64_t count = 0;
    GE_FOR_ROWS(call, line, ge_count_axes(scores, 0, 2), scores->shape[2] + 16) {
        count += select_boxes(call, line, kept + count);
    }
    GE_TRY(ge_call_allocate_output(call, 0, GE_COUNTED(count, 3)));
    GE_FOR_ROWS(call, i, count, 3) {
        ops_unravel(kept[i], 3, scores->shape, ops_at(call->out[0], 3 * i));
    }
    return GE_OK;
}

static const ge_op ops[] = {
    OP("NonMaxSuppression", 10,
       "boxes:float32 scores:float32 max_output_boxes_per_class?:int64 "
       "iou_threshold?:float32 score_threshold?:float32",
       "selected_indices:int64", "", "center_point_box:int=0",
       "The image, class and number of each box that overlaps no better one.",
       .flags = GE_OP_INFERS_UNRANKED, .infer = infer, .kernel = {.run = run, .prepare = prepare}),
};

const ops_family ops_nms_family = {OPS(ops)};
