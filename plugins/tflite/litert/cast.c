/* A conversion from floats to integers that saturates, where ONNX's wraps round, and one of bits
 * between types of different sizes. */
#include "litert.h"

static ge_status infer(ge_call *call) {
    ge_type type = (ge_type)ge_node_int(call->node, "to");
    call->out[0]->type = type;
    ge_copy_shape(call->out[0], call->in[0]);
    if (!ge_type_is_signed(type) && type != GE_UINT8 && type != GE_UINT16 && type != GE_UINT32) {
        return ge_call_fail(call, "the result must be an integer type other than uint64");
    }
    return GE_OK;
}

/* Chooses by masks, since a comparison of floats would keep the loop from vectorising. */
static inline int32_t to_int32(float x) {
    int32_t bits;
    memcpy(&bits, &x, sizeof bits);
    int32_t magnitude = bits & INT32_MAX;
    int32_t fits = -(magnitude < 0x4f000000);                   /* below 2^31 */
    int32_t is_low = (bits >> 31) & -(magnitude <= 0x7f800000); /* negative, and no NaN */
    bits &= fits;
    memcpy(&x, &bits, sizeof x);
    return (int32_t)x | (~fits & (INT32_MAX ^ is_low));
}

static inline uint8_t to_uint8(float x) {
    int32_t whole = to_int32(x);
    return (uint8_t)((whole | -(whole > UINT8_MAX)) & ~(whole >> 31));
}

/* Does all but the last few, for the types that carry bulk data. Returns how many. */
static int64_t cast_vectorized(void *restrict y, ge_type type, const float *restrict x,
                               int64_t count) {
    int64_t done = 0;
    for (; type == GE_INT32 && done + LITERT_LANES <= count; done += LITERT_LANES) {
        for (int i = 0; i < LITERT_LANES; i++) {
            ((int32_t *)y + done)[i] = to_int32((x + done)[i]);
        }
    }
    for (; type == GE_UINT8 && done + LITERT_LANES <= count; done += LITERT_LANES) {
        for (int i = 0; i < LITERT_LANES; i++) {
            ((uint8_t *)y + done)[i] = to_uint8((x + done)[i]);
        }
    }
    return done;
}

static void cast(const ge_call *call, const void *context, int64_t first, int64_t end,
                 void *scratch) {
    (void)scratch;
    const ge_tensor x = *(const ge_tensor *)context;
    const ge_tensor y = *call->out[0];
    size_t size = ge_type_size(y.type);
    int64_t highest = (int64_t)(UINT64_MAX >> (64 - 8 * size + ge_type_is_signed(y.type)));
    int64_t lowest = ge_type_is_signed(y.type) ? ~highest : 0;
    if (x.type == GE_FLOAT32) {
        first += cast_vectorized((char *)y.data + first * size, y.type,
                                 (const float *)x.data + first, end - first);
    }
    for (int64_t i = first; i < end; i++) {
        double real =
            x.type == GE_FLOAT32 ? ((const float *)x.data)[i] : ((const double *)x.data)[i];
        litert_store(&y, i,
                     real <= (double)lowest   ? lowest
                     : real < (double)highest ? (int64_t)real
                                              : highest);
    }
}

static ge_status run(ge_call *call) {
    return litert_parallel(call, ge_tensor_count(call->in[0]), 1, cast, call->in[0]);
}

/* The parts of a larger element lie along a last axis. */
static ge_status infer_bits(ge_call *call) {
    const ge_tensor *x = call->in[0];
    ge_tensor *y = call->out[0];
    y->type = (ge_type)ge_node_int(call->node, "to");
    int64_t from = (int64_t)ge_type_size(x->type);
    int64_t to = (int64_t)ge_type_size(y->type);
    if (x->rank < 0 || from == 0 || to == 0) {
        return GE_OK;
    }
    if (from < to &&
        (x->rank == 0 || !ge_unify_dimension(&(int64_t){to / from}, x->shape[x->rank - 1]))) {
        return ge_call_fail(call, "the last axis must have the size %" PRId64, to / from);
    }
    GE_TRY(ge_set_rank(call, y, x->rank + (from > to) - (from < to)));
    for (int32_t i = 0; i < y->rank; i++) {
        y->shape[i] = i < x->rank ? x->shape[i] : from / to;
    }
    return GE_OK;
}

static ge_status run_bits(ge_call *call) {
    memcpy(call->out[0]->data, call->in[0]->data, ge_tensor_bytes(call->out[0]));
    return GE_OK;
}

const ge_op litert_cast[] = {
    {.name = "litert.Cast",
     .flags = GE_OP_INFERS_UNRANKED,
     .inputs = "x:float32|float64",
     .outputs = "y:integer",
     .attributes = "to:type",
     .summary = "Truncates to an integer type and saturates. A NaN gives the highest value.",
     .infer = infer,
     .kernel = {.run = run}},
    {.name = "litert.BitCast",
     .flags = GE_OP_INFERS_UNRANKED,
     .inputs = "x:number|bfloat16",
     .outputs = "y:number|bfloat16",
     .attributes = "to:type",
     .summary = "Reads the same bytes as another type. A last axis holds the parts of the larger.",
     .infer = infer_bits,
     .kernel = {.run = run_bits}},
    {0},
};
