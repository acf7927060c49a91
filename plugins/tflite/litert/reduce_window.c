/* Reduces a window that slides along one axis. A window of several axes is one node for each. */
#include "litert.h"

#include <math.h>

enum { ADD, MULTIPLY, MAXIMUM, MINIMUM };

typedef struct window {
    int32_t axis;
    int64_t size, stride, dilation, function;
} window;

static ge_status read_window(const ge_call *call, window *self) {
    *self = (window){.size = ge_node_int(call->node, "size"),
                     .stride = ge_node_int(call->node, "stride"),
                     .dilation = ge_node_int(call->node, "dilation"),
                     .function = ge_node_int(call->node, "function")};
    if (ge_min(self->size, ge_min(self->stride, self->dilation)) < 1 ||
        ge_max(self->size, ge_max(self->stride, self->dilation)) > INT32_MAX) {
        return ge_call_fail(call, "a window's size, stride and dilation must be 1 to 2^31 - 1");
    }
    return ge_check_node_axis(call, &self->axis);
}

static ge_status infer(ge_call *call) {
    window self;
    GE_TRY(read_window(call, &self));
    ge_copy_shape(call->out[0], call->in[0]);
    int64_t *length = &call->out[0]->shape[self.axis];
    int64_t reach = (self.size - 1) * self.dilation + 1;
    *length = *length < 0 ? GE_UNKNOWN : *length < reach ? 0 : (*length - reach) / self.stride + 1;
    return GE_OK;
}

/* Defines the reduction of `size` rows of `count` elements that lie `step` apart. Integers are
 * added and multiplied as the unsigned U, to wrap round. A NaN is the greatest and the least. */
#define REDUCE(NAME, T, U)                                                                         \
    static void NAME(void *to, const void *from, int64_t count, int64_t step, window self) {       \
        for (int64_t k = 1; k < self.size; k++) {                                                  \
            for (int64_t i = 0; i < count; i++) {                                                  \
                T a = ((T *)to)[i], b = ((const T *)from)[k * step + i];                           \
                bool wins = (self.function == MAXIMUM ? b > a : b < a) || isnan((double)b);        \
                ((T *)to)[i] = self.function == ADD        ? (T)((U)a + (U)b)                      \
                               : self.function == MULTIPLY ? (T)((U)a * (U)b)                      \
                               : wins                      ? b                                     \
                                                           : a;                                                         \
            }                                                                                      \
        }                                                                                          \
    }
REDUCE(reduce_floats, float, float)
REDUCE(reduce_doubles, double, double)
REDUCE(reduce_integers, int64_t, uint64_t)

static void reduce_rows(const ge_call *call, const void *context, int64_t first, int64_t end,
                        void *scratch) {
    (void)scratch;
    const window self = *(const window *)context;
    const ge_tensor *x = call->in[0];
    ge_axis_view view = ge_view_around_axis(call->out[0], self.axis);
    int64_t bytes = view.inner * (int64_t)ge_type_size(x->type);
    for (int64_t i = first; i < end; i++) {
        int64_t row = i / view.length * x->shape[self.axis] + i % view.length * self.stride;
        const char *from = (const char *)x->data + row * bytes;
        void *to = memcpy((char *)call->out[0]->data + i * bytes, from, bytes);
        (x->type == GE_FLOAT32 ? reduce_floats
         : x->type == GE_FLOAT64
             ? reduce_doubles
             : reduce_integers)(to, from, view.inner, self.dilation * view.inner, self);
    }
}

static ge_status run(ge_call *call) {
    window self;
    GE_TRY(read_window(call, &self));
    self.dilation = self.size > 1 ? self.dilation : 1; /* so that no step leaves the tensor */
    ge_axis_view view = ge_view_around_axis(call->out[0], self.axis);
    return litert_parallel(call, view.outer * view.length, view.inner * self.size, reduce_rows,
                           &self);
}

const ge_op litert_reduce_window[] = {
    {.name = "litert.ReduceWindow",
     .inputs = "x:T",
     .outputs = "y:T",
     .types = "T:float32|float64|int64",
     .attributes = "function:Add|Mul|Max|Min axis:int size:int stride:int=1 dilation:int=1",
     .summary = "Reduces each whole window along one axis.",
     .infer = infer,
     .kernel = {.run = run}},
    {0},
};
