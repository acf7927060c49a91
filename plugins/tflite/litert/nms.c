/* Non-maximum suppression, hard or soft, as LiteRT does it. Unlike in ONNX, an overlap that equals
 * the threshold suppresses a box. */
#include "litert.h"

#include <math.h>

enum { IN_BOXES, IN_SCORES, IN_MAX_COUNT, IN_IOU, IN_THRESHOLD, IN_SIGMA };
enum { OUT_INDICES, OUT_SCORES, OUT_COUNT };

typedef struct candidate {
    int32_t box;
    int32_t compared; /* with this many of the chosen boxes */
    float score;
} candidate;

/* A binary max-heap by score. Equal scores leave in an order that depends on each move,
 * so the moves are those of C++'s priority_queue. */
typedef struct queue {
    candidate *items;
    int64_t count;
} queue;

static void sift_up(queue *heap, int64_t slot, candidate item) {
    for (; slot > 0 && heap->items[(slot - 1) / 2].score < item.score; slot = (slot - 1) / 2) {
        heap->items[slot] = heap->items[(slot - 1) / 2];
    }
    heap->items[slot] = item;
}

static void push(queue *heap, candidate item) {
    sift_up(heap, heap->count++, item);
}

/* The hole at the top sinks to a leaf, and the last item rises from there. */
static candidate pop(queue *heap) {
    candidate *items = heap->items;
    candidate best = items[0];
    int64_t hole = 0;
    heap->count--;
    for (int64_t child = 1; child < heap->count; child = 2 * hole + 1) {
        child += child + 1 < heap->count && items[child + 1].score >= items[child].score;
        items[hole] = items[child];
        hole = child;
    }
    sift_up(heap, hole, items[heap->count]);
    return best;
}

static float intersection_over_union(const float *a, const float *b) {
    float areas[] = {1, 1};
    float intersection = 1;
    for (int i = 0; i < 2; i++) {
        float low[] = {a[i] < a[i + 2] ? a[i] : a[i + 2], b[i] < b[i + 2] ? b[i] : b[i + 2]};
        float high[] = {a[i] < a[i + 2] ? a[i + 2] : a[i], b[i] < b[i + 2] ? b[i + 2] : b[i]};
        float side = (high[0] < high[1] ? high[0] : high[1]) - (low[0] < low[1] ? low[1] : low[0]);
        areas[0] *= high[0] - low[0];
        areas[1] *= high[1] - low[1];
        intersection *= side < 0 ? 0 : side;
    }
    return areas[0] <= 0 || areas[1] <= 0 ? 0 : intersection / (areas[0] + areas[1] - intersection);
}

static float operand(const ge_call *call, int32_t input) {
    return call->in[input] ? *(const float *)call->in[input]->data : 0;
}

/* Lowers the score for each box that was chosen since the last time, from the newest back. False if
 * the candidate is suppressed. */
static bool survives(const ge_call *call, candidate *next, int32_t chosen_count) {
    const float(*boxes)[4] = call->in[IN_BOXES]->data;
    const int32_t *chosen = call->out[OUT_INDICES]->data;
    float limit = operand(call, IN_IOU);
    float threshold = operand(call, IN_THRESHOLD);
    float sigma = operand(call, IN_SIGMA);
    for (int32_t i = chosen_count - 1; i >= next->compared; i--) {
        float iou = intersection_over_union(boxes[next->box], boxes[chosen[i]]);
        next->score *= sigma > 0 ? expf(-0.5F / sigma * iou * iou) : 1;
        if (iou >= limit || !(next->score > threshold)) {
            return false;
        }
    }
    next->compared = chosen_count;
    return true;
}

static ge_status run(ge_call *call) {
    if (operand(call, IN_SIGMA) < 0) {
        return ge_call_fail(call, "sigma is negative: %g", operand(call, IN_SIGMA));
    }
    const float *scores = call->in[IN_SCORES]->data;
    queue heap = {call->scratch, 0};
    GE_FOR_ROWS(call, i, call->in[IN_SCORES]->shape[0], 4) {
        if (scores[i] > operand(call, IN_THRESHOLD)) {
            push(&heap, (candidate){(int32_t)i, 0, scores[i]});
        }
    }
    int64_t max_count = ge_min(call->out[OUT_INDICES]->shape[0], heap.count);
    int32_t count = 0;
    while (count < max_count && heap.count > 0 && !ge_call_cancelled(call)) {
        candidate next = pop(&heap);
        float before = next.score;
        if (!survives(call, &next, count)) {
            continue;
        }
        if (next.score == before) {
            ((int32_t *)call->out[OUT_INDICES]->data)[count] = next.box;
            ((float *)call->out[OUT_SCORES]->data)[count++] = next.score;
        }
        /* Even a chosen box goes back. It then overlaps itself, unless it has no area. */
        push(&heap, next);
    }
    for (int32_t i = OUT_INDICES; i <= OUT_SCORES && count < call->out[i]->shape[0]; i++) {
        memset((int32_t *)call->out[i]->data + count, 0,
               (call->out[i]->shape[0] - count) * sizeof(int32_t));
    }
    *(int32_t *)call->out[OUT_COUNT]->data = count;
    return GE_OK;
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    setup->scratch_bytes = call->in[IN_SCORES]->shape[0] * sizeof(candidate);
    return GE_OK;
}

static ge_status infer(ge_call *call) {
    static const char *const names[] = {"max_output_size", "iou_threshold", "score_threshold",
                                        "sigma"};
    const ge_tensor *boxes = call->in[IN_BOXES];
    const ge_tensor *scores = call->in[IN_SCORES];
    if (boxes->rank != 2 || (boxes->shape[1] >= 0 && boxes->shape[1] != 4) || scores->rank != 1 ||
        scores->shape[0] > INT32_MAX) {
        return ge_call_fail(call, "it needs a row of 4 for each box, and a list of scores");
    }
    GE_TRY(ge_check_count(call, call->in[IN_SCORES], "scores", boxes->shape[0]));
    for (int32_t i = IN_MAX_COUNT; i <= IN_SIGMA; i++) {
        GE_TRY(ge_check_count(call, call->in[i], names[i - IN_MAX_COUNT], 1));
    }
    int64_t max_count =
        call->in[IN_MAX_COUNT]->data ? litert_load(call->in[IN_MAX_COUNT], 0) : GE_UNKNOWN;
    if (call->in[IN_MAX_COUNT]->data && max_count < 0) {
        return ge_call_fail(call, "max_output_size is negative: %" PRId64, max_count);
    }
    for (int32_t i = OUT_INDICES; i <= OUT_COUNT; i++) {
        call->out[i]->rank = i != OUT_COUNT;
        call->out[i]->shape[0] = max_count;
    }
    return GE_OK;
}

const ge_op litert_nms[] = {
    {.name = "litert.NonMaxSuppression",
     .inputs = "boxes:float32 scores:float32 max_output_size!:int64 iou_threshold:float32 "
               "score_threshold:float32 sigma?:float32",
     .outputs = "indices:int32 selected_scores:float32 count:int32",
     .summary = "The boxes that overlap no better one, padded with zeros. With sigma above 0, a "
                "smaller overlap lowers a box's score.",
     .infer = infer,
     .kernel = {.run = run, .prepare = prepare}},
    {0},
};
