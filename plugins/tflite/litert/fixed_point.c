/* Ops that reproduce LiteRT's fixed-point arithmetic bit for bit. */
#include "litert.h"

#include <math.h>

#define MULTIPLIER "multiplier:int left_shift:int=0 right_shift:int=0"

litert_multiplier litert_quantize_multiplier(double factor) {
    int exponent = 0;
    int64_t fraction = isfinite(factor) ? llround(ldexp(frexp(factor, &exponent), 31)) : 0;
    if (fraction > INT32_MAX) {
        fraction /= 2;
        exponent++;
    }
    return (litert_multiplier){fraction, ge_clamp(exponent, 0, 30), ge_clamp(-exponent, 0, 62)};
}

static litert_multiplier multiplier_of(const ge_node *node) {
    return (litert_multiplier){ge_node_int(node, "multiplier"), ge_node_int(node, "left_shift"),
                               ge_node_int(node, "right_shift")};
}

static inline int32_t look_up(const int16_t *table, int64_t x) {
    enum { BITS = 7, LENGTH = 1 << BITS };
    const int16_t *ends = table + LITERT_SEGMENTS / 2 + (x >> BITS);
    int64_t rise = (int16_t)(ends[1] - ends[0]) * (x & (LENGTH - 1));
    return (int16_t)(ends[0] + ((rise + LENGTH / 2) >> BITS));
}

/* The result has the first input's shape, and any further input is a table. */
static ge_status infer(ge_call *call) {
    static const char *const names[] = {"multiplier", "input_zero_point", "output_zero_point"};
    ge_copy_shape(call->out[0], call->in[0]);
    for (int32_t i = 1; i < call->in_count; i++) {
        GE_TRY(ge_check_count(call, call->in[i], "a table", LITERT_SEGMENTS + 1));
    }
    for (size_t i = 0; i < GE_COUNT_OF(names); i++) {
        if (ge_node_int(call->node, names[i]) != (int32_t)ge_node_int(call->node, names[i])) {
            return ge_call_fail(call, "%s must fit 32 bits", names[i]);
        }
    }
    litert_multiplier by = multiplier_of(call->node);
    if ((uint64_t)by.left > 30 || (uint64_t)by.right > 62) {
        return ge_call_fail(call, "left_shift must be from 0 to 30, and right_shift to 62");
    }
    return GE_OK;
}

/* ---- Rescale ---- */

static ge_status infer_rescale(ge_call *call) {
    ge_type type = (ge_type)ge_node_int(call->node, "to");
    call->out[0]->type = type;
    if (type != GE_INT8 && type != GE_UINT8 && type != GE_INT16 && type != GE_INT32) {
        return ge_call_fail(call, "the result must be int8, uint8, int16 or int32");
    }
    return infer(call);
}

static void rescale_range(const ge_node *node, ge_tensor x, ge_tensor y, int64_t first,
                          int64_t end) {
    litert_multiplier by = multiplier_of(node);
    int64_t from = ge_node_int(node, "input_zero_point");
    int64_t to = ge_node_int(node, "output_zero_point");
    int64_t range = INT64_C(1) << 8 * ge_type_size(y.type);
    int64_t lowest = y.type == GE_UINT8 ? 0 : -range / 2;
    for (int64_t i = first; i < end; i++) {
        int64_t value = to + litert_multiply(litert_load(&x, i) - from, by);
        litert_store(&y, i, ge_clamp(value, lowest, lowest + range - 1));
    }
}

/* The operands of a comparison go from bytes to int32, for which a table is faster. */
static ge_status prepare_rescale(ge_call *call, ge_setup *setup) {
    (void)setup;
    ge_type type = call->in[0]->type;
    if (ge_type_size(type) != 1 || call->out[0]->type != GE_INT32) {
        return GE_OK;
    }
    uint8_t bytes[UINT8_MAX + 1];
    int32_t *table = ge_call_allocate(call, GE_COUNT_OF(bytes) * sizeof *table);
    if (!table) {
        return GE_NO_MEMORY;
    }
    for (int i = 0; i <= UINT8_MAX; i++) {
        bytes[i] = (uint8_t)i;
    }
    rescale_range(call->node, (ge_tensor){.data = bytes, .type = type},
                  (ge_tensor){.data = table, .type = GE_INT32}, 0, GE_COUNT_OF(bytes));
    call->prepared = table;
    return GE_OK;
}

static void rescale(const ge_call *call, const void *context, int64_t first, int64_t end,
                    void *scratch) {
    (void)scratch;
    const int32_t *table = context;
    if (!table) {
        rescale_range(call->node, *call->in[0], *call->out[0], first, end);
        return;
    }
    const uint8_t *x = call->in[0]->data;
    int32_t *y = call->out[0]->data;
    for (int64_t i = first; i < end; i++) {
        y[i] = table[x[i]];
    }
}

static ge_status run_rescale(ge_call *call) {
    return litert_parallel(call, ge_tensor_count(call->in[0]), 1, rescale, call->prepared);
}

/* ---- Interpolate ---- */

static void interpolate(const ge_call *call, const void *context, int64_t first, int64_t end,
                        void *scratch) {
    (void)scratch;
    const int16_t *x = call->in[0]->data;
    const int16_t *table = context;
    int16_t *y = call->out[0]->data;
    for (int64_t i = first; i < end; i++) {
        y[i] = (int16_t)look_up(table, x[i]);
    }
}

static ge_status run_interpolate(ge_call *call) {
    return litert_parallel(call, ge_tensor_count(call->in[0]), 1, interpolate, call->in[1]->data);
}

/* ---- Softmax ---- */

/* The sum is shifted to lie from 1 to 2, where the second table has its reciprocal. */
static void normalize(int16_t *y, int64_t count, int64_t sum, const int16_t *reciprocals) {
    sum = ge_clamp(sum, 1, INT32_MAX);
    int bits = 31 - __builtin_clz((uint32_t)sum);
    int64_t shifted = ((sum << (30 - bits)) + (1 << 13)) >> 14;
    int64_t reciprocal = look_up(reciprocals, ge_min(shifted - (3 << 15), INT16_MAX));
    for (int64_t i = 0; i < count; i++) {
        int64_t probability = (y[i] * reciprocal + (INT64_C(1) << bits >> 1)) >> bits;
        y[i] = (int16_t)ge_clamp(probability, 0, INT16_MAX);
    }
}

static void softmax_rows(const ge_call *call, const void *context, int64_t first, int64_t end,
                         void *scratch) {
    (void)scratch;
    int64_t count = *(const int64_t *)context;
    litert_multiplier by = multiplier_of(call->node);
    for (int64_t row = first; row < end; row++) {
        const int16_t *x = (const int16_t *)call->in[0]->data + row * count;
        int16_t *y = (int16_t *)call->out[0]->data + row * count;
        int64_t largest = INT16_MIN;
        int64_t sum = 0;
        for (int64_t i = 0; i < count; i++) {
            largest = ge_max(largest, x[i]);
        }
        for (int64_t i = 0; i < count; i++) {
            int64_t at =
                ge_clamp(INT16_MAX + litert_multiply(x[i] - largest, by), INT16_MIN, INT16_MAX);
            y[i] = (int16_t)look_up(call->in[1]->data, at);
            sum += y[i];
        }
        normalize(y, count, sum, call->in[2]->data);
    }
}

static ge_status run_softmax(ge_call *call) {
    const ge_tensor *x = call->in[0];
    int64_t count = x->rank > 0 ? x->shape[x->rank - 1] : 1;
    return litert_parallel(call, ge_tensor_count(x) / count, count, softmax_rows, &count);
}

const ge_op litert_fixed_point[] = {
    {.name = "litert.Rescale",
     .flags = GE_OP_INFERS_UNRANKED,
     .inputs = "x:int8|uint8|int16|int32",
     .outputs = "y:int8|uint8|int16|int32",
     .attributes = MULTIPLIER " to:type input_zero_point:int=0 output_zero_point:int=0",
     .summary = "Shifts left, multiplies by a fraction of 2^31, shifts right and saturates.",
     .infer = infer_rescale,
     .kernel = {.run = run_rescale, .prepare = prepare_rescale}},
    {.name = "litert.Interpolate",
     .inputs = "x:int16 table:int16",
     .outputs = "y:int16",
     .summary = "A function of 512 straight segments, whose ends the table lists.",
     .infer = infer,
     .kernel = {.run = run_interpolate}},
    {.name = "litert.Softmax",
     .inputs = "x:int16 exponentials:int16 reciprocals:int16",
     .outputs = "y:int16",
     .attributes = MULTIPLIER,
     .summary = "Softmax along the last axis, by two tables like that of litert.Interpolate.",
     .infer = infer,
     .kernel = {.run = run_softmax}},
    {0},
};
