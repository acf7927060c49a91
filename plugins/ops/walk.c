/* Walks over several strided arrays at once, run by run. */
#include "ops.h"

void ops_strides(const ge_tensor *operand, int32_t rank, int64_t *strides) {
    int64_t stride = 1;
    for (int32_t back = 1; back <= rank; back++) {
        int64_t size = back <= operand->rank ? operand->shape[operand->rank - back] : 1;
        strides[rank - back] = size == 1 ? 0 : stride;
        stride *= size;
    }
}

void ops_walk_start(ops_walk *walk, const ge_tensor *tensor) {
    *walk = (ops_walk){.rank = tensor->rank};
    memcpy(walk->shape, tensor->shape, sizeof walk->shape);
    ops_strides(tensor, tensor->rank, walk->strides[0]);
}

void ops_walk_collapse(ops_walk *walk) {
    int32_t rank = 0;
    for (int32_t i = 0; i < walk->rank; i++) {
        int64_t size = walk->shape[i];
        if (size == 1) {
            continue;
        }
        bool merges = rank > 0;
        for (int k = 0; merges && k < OPS_WALK_OPERANDS; k++) {
            merges = walk->strides[k][rank - 1] == walk->strides[k][i] * size;
        }
        if (merges) {
            walk->shape[rank - 1] *= size;
        } else {
            walk->shape[rank++] = size;
        }
        for (int k = 0; k < OPS_WALK_OPERANDS; k++) {
            walk->strides[k][rank - 1] = walk->strides[k][i];
        }
    }
    walk->rank = rank;
}

/* Steps through the dimensions before the last. Returns false at the end. */
static inline bool next_row(const ops_walk *walk, int64_t *index, int64_t *start) {
    for (int32_t i = walk->rank - 2; i >= 0; i--) {
        bool wraps = ++index[i] == walk->shape[i];
        int64_t moves = wraps ? 1 - index[i] : 1;
        for (int k = 0; k < OPS_WALK_OPERANDS; k++) {
            start[k] += moves * walk->strides[k][i];
        }
        if (!wraps) {
            return true;
        }
        index[i] = 0;
    }
    return false;
}

ge_status ops_walk_visit(const ge_call *call, const ops_walk *walk, ops_visitor visit,
                         const void *context) {
    int64_t index[GE_MAX_RANK] = {0};
    int64_t row[OPS_WALK_OPERANDS] = {0};
    int64_t length = 1;
    int64_t unpolled = 0;
    ops_run run = {0};
    for (int32_t i = 0; i < walk->rank; i++) {
        length = walk->shape[i];
        if (length == 0) {
            return GE_OK;
        }
    }
    for (int k = 0; walk->rank > 0 && k < OPS_WALK_OPERANDS; k++) {
        run.step[k] = walk->strides[k][walk->rank - 1];
    }
    do {
        for (int64_t done = 0; done < length; done += run.count) {
            run.count = length - done < OPS_POLL_INTERVAL ? length - done : OPS_POLL_INTERVAL;
            for (int k = 0; k < OPS_WALK_OPERANDS; k++) {
                run.start[k] = row[k] + done * run.step[k];
            }
            TRY(visit(call, &run, context));
            unpolled += run.count;
            if (unpolled >= OPS_POLL_INTERVAL) {
                unpolled = 0;
                TRY(ge_call_cancelled(call) ? GE_CANCELLED : GE_OK);
            }
        }
    } while (next_row(walk, index, row));
    return GE_OK;
}

typedef struct copy {
    int64_t size;
    char *target;
    const char *source;
} copy;

/* Inlined for each size, so that memcpy becomes one move. */
static inline void copy_elements(char *target, const char *source, const ops_run *run,
                                 int64_t size) {
    int64_t target_step = run->step[0] * size;
    int64_t source_step = run->step[1] * size;
    for (int64_t i = 0, count = run->count; i < count; i++) {
        memcpy(target + i * target_step, source + i * source_step, size);
    }
}

static ge_status copy_run(const ge_call *call, const ops_run *run, const void *context) {
    (void)call;
    const copy *job = context;
    char *target = job->target + run->start[0] * job->size;
    const char *source = job->source + run->start[1] * job->size;
    if (run->step[0] == 1 && run->step[1] == 1) {
        if (target != source) { /* the planner may have put it there already */
            memcpy(target, source, run->count * job->size);
        }
    } else if (job->size == 4) {
        copy_elements(target, source, run, 4);
    } else if (job->size == 8) {
        copy_elements(target, source, run, 8);
    } else if (job->size == 2) {
        copy_elements(target, source, run, 2);
    } else {
        copy_elements(target, source, run, 1);
    }
    return GE_OK;
}

ge_status ops_walk_copy(const ge_call *call, const ops_walk *walk, size_t size, void *target,
                        const void *source) {
    copy job = {(int64_t)size, target, source};
    return ops_walk_visit(call, walk, copy_run, &job);
}
