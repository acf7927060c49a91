/* Non-maximum suppression, hard or soft, as LiteRT does it. Unlike in ONNX, an overlap that equals
 * the threshold suppresses a box. */
#include "litert.h"

#include <math.h>

enum { IN_BOXES, IN_SCORES, IN_MOST, IN_OVERLAP, IN_THRESHOLD, IN_SIGMA };
enum { OUT_INDICES, OUT_SCORES, OUT_COUNT };

typedef struct candidate {
    int32_t box;
    int32_t compared; /* with this many of the chosen boxes */
    float score;
} candidate;

/* A binary heap with the best at the top. Equal scores leave in an order that depends on each move,
 * so the moves are those of C++'s priority_queue. */
typedef struct queue {
    candidate *items;
    int64_t count;
} queue;

static void rise(queue *waiting, int64_t slot, candidate item) {
    for (; slot > 0 && waiting->items[(slot - 1) / 2].score < item.score; slot = (slot - 1) / 2) {
        waiting->items[slot] = waiting->items[(slot - 1) / 2];
    }
    waiting->items[slot] = item;
}

static void push(queue *waiting, candidate item) {
    rise(waiting, waiting->count++, item);
}

/* The gap at the top sinks to a leaf, and the last item rises from there. */
static candidate pop(queue *waiting) {
    candidate *items = waiting->items;
    candidate best = items[0];
    int64_t gap = 0;
    waiting->count--;
    for (int64_t child = 1; child < waiting->count; child = 2 * gap + 1) {
        child += child + 1 < waiting->count && items[child + 1].score >= items[child].score;
        items[gap] = items[child];
        gap = child;
    }
    rise(waiting, gap, items[waiting->count]);
    return best;
}

static float overlap(const float *a, const float *b) {
    float areas[] = {1, 1};
    float shared = 1;
    for (int i = 0; i < 2; i++) {
        float low[] = {a[i] < a[i + 2] ? a[i] : a[i + 2], b[i] < b[i + 2] ? b[i] : b[i + 2]};
        float high[] = {a[i] < a[i + 2] ? a[i + 2] : a[i], b[i] < b[i + 2] ? b[i + 2] : b[i]};
        float side = (high[0] < high[1] ? high[0] : high[1]) - (low[0] < low[1] ? low[1] : low[0]);
        areas[0] *= high[0] - low[0];
        areas[1] *= high[1] - low[1];
        shared *= side < 0 ? 0 : side;
    }
    return areas[0] <= 0 || areas[1] <= 0 ? 0 : shared / (areas[0] + areas[1] - shared);
}

static float operand(const ge_call *call, int32_t input) {
    return call->in[input] ? *(const float *)call->in[input]->data : 0;
}

/* Lowers the score for each box that was chosen since the last time, from the newest back. False
 * if the candidate is out. */
static bool compete(const ge_call *call, candidate *next, int32_t chosen_count) {
    const float(*boxes)[4] = call->in[IN_BOXES]->data;
    const int32_t *chosen = call->out[OUT_INDICES]->data;
    float limit = operand(call, IN_OVERLAP);
    float threshold = operand(call, IN_THRESHOLD);
    float sigma = operand(call, IN_SIGMA);
    for (int32_t i = chosen_count - 1; i >= next->compared; i--) {
        float share = overlap(boxes[next->box], boxes[chosen[i]]);
        next->score *= sigma > 0 ? expf(-0.5F / sigma * share * share) : 1;
        if (share >= limit || !(next->score > threshold)) {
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
    queue waiting = {call->scratch, 0};
    for (int32_t i = 0; i < call->in[IN_SCORES]->shape[0]; i++) {
        if (scores[i] > operand(call, IN_THRESHOLD)) {
            push(&waiting, (candidate){i, 0, scores[i]});
        }
        if (i % 16384 == 16383 && ge_call_cancelled(call)) {
            return GE_OK;
        }
    }
    int64_t most = ge_min(call->out[OUT_INDICES]->shape[0], waiting.count);
    int32_t count = 0;
    while (count < most && waiting.count > 0 && !ge_call_cancelled(call)) {
        candidate next = pop(&waiting);
        float before = next.score;
        if (!compete(call, &next, count)) {
            continue;
        }
        if (next.score == before) {
            ((int32_t *)call->out[OUT_INDICES]->data)[count] = next.box;
            ((float *)call->out[OUT_SCORES]->data)[count++] = next.score;
        }
        /* Even a chosen box goes back. It then overlaps itself, unless it has no area. */
        push(&waiting, next);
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
    GE_TRY(litert_expect(call, IN_SCORES, "scores", boxes->shape[0]));
    for (int32_t i = IN_MOST; i <= IN_SIGMA; i++) {
        GE_TRY(litert_expect(call, i, names[i - IN_MOST], 1));
    }
    int64_t most = call->in[IN_MOST]->data ? litert_load(call->in[IN_MOST], 0) : GE_UNKNOWN;
    if (call->in[IN_MOST]->data && most < 0) {
        return ge_call_fail(call, "max_output_size is negative: %" PRId64, most);
    }
    for (int32_t i = OUT_INDICES; i <= OUT_COUNT; i++) {
        call->out[i]->rank = i != OUT_COUNT;
        call->out[i]->shape[0] = most;
    }
    return GE_OK;
}

const ge_op litert_suppression[] = {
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
