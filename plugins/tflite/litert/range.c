/* A range whose length and values come from float32 arithmetic. */
#include "litert.h"

#include <math.h>

enum { IN_START, IN_LIMIT, IN_DELTA, IN_COUNT };

static float operand(const ge_call *call, int32_t input) {
    return *(const float *)call->in[input]->data;
}

static ge_status infer(ge_call *call) {
    static const char *const names[] = {"start", "limit", "delta"};
    bool is_known = true;
    for (int32_t i = 0; i < IN_COUNT; i++) {
        GE_TRY(ge_check_count(call, call->in[i], names[i], 1));
        is_known = is_known && call->in[i]->data;
    }
    ge_set_shape(call->out[0], GE_COUNTED(GE_UNKNOWN));
    if (!is_known) {
        return GE_OK;
    }
    float steps = (operand(call, IN_LIMIT) - operand(call, IN_START)) / operand(call, IN_DELTA);
    if (!(steps >= 0 && steps < 0x1p31F)) {
        return ge_call_fail(call, "fewer than 2^31 steps of %g do not lead from %g to %g",
                            operand(call, IN_DELTA), operand(call, IN_START),
                            operand(call, IN_LIMIT));
    }
    call->out[0]->shape[0] = (int64_t)ceilf(steps);
    return GE_OK;
}

/* Each value is the one before plus the step, so rounding errors add up as they do in LiteRT. */
static ge_status run(ge_call *call) {
    float *values = call->out[0]->data;
    float value = operand(call, IN_START);
    float delta = operand(call, IN_DELTA);
    GE_FOR_ELEMENTS(call, i, call->out[0]->shape[0]) {
        values[i] = value;
        value += delta;
    }
    return GE_OK;
}

const ge_op litert_range[] = {
    {.name = "litert.Range",
     .flags = GE_OP_INFERS_UNRANKED,
     .inputs = "start!:float32 limit!:float32 delta!:float32",
     .outputs = "y:float32",
     .summary = "Range in float32 arithmetic, with each value added to the one before.",
     .infer = infer,
     .kernel = {.run = run}},
    {0},
};
