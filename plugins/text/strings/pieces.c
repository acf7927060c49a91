/* Cuts strings in two passes: one finds the most pieces of any, and one writes them. */
#include "strings/pieces.h"

#include <gengine/kit/shape.h>
#include <stdatomic.h>

/* The atomics are read only after ge_parallel_for, which orders them, so relaxed will do. */
typedef struct pass {
    const piece_cutter *cutter;
    _Atomic int64_t most;
    atomic_bool has_failed;
} pass;

ge_status pieces_infer(ge_call *call) {
    const ge_tensor *x = call->in[0];
    GE_TRY(ge_set_rank(call, call->out[0], x->rank + 1));
    memcpy(call->out[0]->shape, x->shape, x->rank * sizeof *x->shape);
    call->out[0]->shape[x->rank] = ge_count_axes(x, 0, x->rank) == 0 ? 0 : GE_UNKNOWN;
    if (call->out_count > 1) {
        ge_copy_shape(call->out[1], x);
    }
    return GE_OK;
}

static piece_list cut(const ge_call *call, const pass *self, int64_t index, ge_string *items,
                      int64_t room) {
    piece_list pieces = {.call = call, .items = items, .room = room};
    self->cutter->cut(call->state, ((const ge_string *)call->in[0]->data)[index], &pieces);
    return pieces;
}

static void count_pieces(const ge_call *call, const void *context, int64_t first, int64_t end,
                         void *scratch) {
    (void)scratch;
    pass *self = (pass *)context;
    int64_t most = 0, seen = 0;
    for (int64_t i = first; i < end; i++) {
        piece_list pieces = cut(call, self, i, NULL, 0);
        most = ge_max(most, pieces.count);
        if (pieces.problem) {
            atomic_store_explicit(&self->has_failed, true, memory_order_relaxed);
        }
    }
    while (seen < most &&
           !atomic_compare_exchange_weak_explicit(&self->most, &seen, most, memory_order_relaxed,
                                                  memory_order_relaxed)) {
    }
}

static void write_pieces(const ge_call *call, const void *context, int64_t first, int64_t end,
                         void *scratch) {
    (void)scratch;
    const pass *self = context;
    int64_t width = call->out[0]->shape[call->in[0]->rank];
    int64_t marks = self->cutter->has_marks && width > 0, room = width - 2 * marks;
    for (int64_t i = first; i < end; i++) {
        ge_string *row = width > 0 ? (ge_string *)call->out[0]->data + i * width : NULL;
        int64_t count = row ? ge_min(cut(call, self, i, row + marks, room).count, room) : 0;
        if (row && marks) {
            row[0] = strings_view("\2");
            row[count + 1] = strings_view("\3");
        }
        for (int64_t k = count + 2 * marks; row && k < width; k++) {
            row[k] = self->cutter->padding;
        }
        if (call->out_count > 1) {
            ((int64_t *)call->out[1]->data)[i] = count;
        }
    }
}

static ge_status report_first_problem(const ge_call *call, const pass *self) {
    for (int64_t i = 0; i < ge_tensor_count(call->in[0]) && !ge_call_cancelled(call); i++) {
        const char *problem = cut(call, self, i, NULL, 0).problem;
        if (problem) {
            return ge_call_fail(call, "element %" PRId64 " %s", i, problem);
        }
    }
    return GE_NO_MEMORY; /* the only problem that can go away */
}

ge_status pieces_run(ge_call *call, const piece_cutter *cutter) {
    ge_tensor shape = *call->in[0];
    int64_t count = ge_tensor_count(&shape);
    double item_ns = 20 + 3 * (double)strings_total_length(&shape) / (double)ge_max(count, 1);
    pass self = {.cutter = cutter};
    ge_parallel_items(call, count, item_ns, false, count_pieces, &self);
    if (self.has_failed) {
        return report_first_problem(call, &self);
    }
    shape.shape[shape.rank] = self.most + (cutter->has_marks && self.most > 0 ? 2 : 0);
    GE_TRY(ge_call_allocate_output(call, 0, shape.rank + 1, shape.shape));
    ge_parallel_items(call, count, item_ns + (double)self.most, false, write_pieces, &self);
    return GE_OK;
}
