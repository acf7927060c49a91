/* Checks operands and shares out work for the `litert` ops. */
#include "litert.h"

/* The elements of one portion: some tens of microseconds of work. */
#define PORTION (INT64_C(1) << 15)

typedef struct job {
    const ge_call *call;
    litert_work work;
    int64_t count, each;
} job;

static void do_portion(void *context, int64_t index, void *scratch) {
    const job *self = context;
    int64_t first = index * self->each;
    self->work(self->call, first, ge_min(first + self->each, self->count), scratch);
}

ge_status litert_share(const ge_call *call, int64_t count, int64_t item_size, litert_work work) {
    job self = {call, work, count, 1 + PORTION / ge_max(item_size, 1)};
    ge_parallel_for(call, (count + self.each - 1) / self.each, do_portion, &self);
    return GE_OK;
}

ge_status litert_check_count(const ge_call *call, int32_t input, const char *name, int64_t count) {
    int64_t has = call->in[input] ? ge_tensor_count(call->in[input]) : GE_UNKNOWN;
    if (has >= 0 && count >= 0 && has != count) {
        return ge_call_fail(call, "the size of %s must be %" PRId64 ", but is %" PRId64, name,
                            count, has);
    }
    return GE_OK;
}

ge_status litert_axis(const ge_call *call, int64_t *axis, int32_t rank) {
    if (*axis < -rank || *axis >= rank) {
        return ge_call_fail(call, "axis %" PRId64 " is out of range for rank %d", *axis, rank);
    }
    *axis += *axis < 0 ? rank : 0;
    return GE_OK;
}

ge_status litert_infer_resize(ge_call *call) {
    const ge_tensor *x = call->in[0];
    const int64_t *size = call->in[1]->data;
    GE_TRY(litert_check_count(call, 1, "size", 2));
    if (x->rank != 4) {
        return ge_call_fail(call, "the image must have rank 4, but has rank %d", x->rank);
    }
    *call->out[0] = (ge_tensor){.type = x->type, .rank = 4, .shape = {x->shape[0]}};
    call->out[0]->shape[3] = x->shape[3];
    for (int i = 0; i < 2; i++) {
        if (size && (size[i] <= 0 || size[i] > INT32_MAX || x->shape[i + 1] == 0)) {
            return ge_call_fail(call, "axis %d cannot get the size %" PRId64, i + 1, size[i]);
        }
        call->out[0]->shape[i + 1] = size ? size[i] : GE_UNKNOWN;
    }
    return GE_OK;
}
