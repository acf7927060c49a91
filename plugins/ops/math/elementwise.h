/* The frame of ops that compute each element from those at the same place in their operands.
 *
 * An op has a loop for a few types. Other types are converted, block by block, to the nearest of
 * those, and back. */
#ifndef GE_OPS_MATH_ELEMENTWISE_H
#define GE_OPS_MATH_ELEMENTWISE_H

#include "primitives/op.h"

#define MAP_OPERANDS 3
#define MAP_LANES 16

/* A loop reads MAP_LANES elements of each operand, and then moves on by `advance`: by as many, or
 * by none where the operand is one element that has been repeated. */
typedef struct ops_lanes {
    const void *data[MAP_OPERANDS];
    int64_t advance[MAP_OPERANDS];
    const double *parameters;
} ops_lanes;

typedef struct ops_loop {
    void (*many)(void *result, const ops_lanes *lanes, int64_t count);
    ge_callback one; /* the whole kernel for one element */
} ops_loop;

typedef enum ops_form {
    FORM_FLOAT32,
    FORM_FLOAT64,
    FORM_INT32,
    FORM_INT64,
    FORM_UINT64, /* only where it differs from FORM_INT64 */
    FORM_BOOL,
    FORM_COUNT
} ops_form;

/* An op's `data`. */
typedef struct ops_map {
    ops_loop loops[FORM_COUNT];
    const char *parameters[2]; /* the attributes that the expression knows as p and q */
    float element_ns;          /* on top of the cost of reading and writing */
    bool has_condition;        /* the first operand is a bool in every form */
} ops_map;

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define MAP_ELEMENT(A, T, first, second, third, parameters)                                        \
    __attribute__((unused)) const A a = (first);                                                   \
    __attribute__((unused)) const T b = (second), c = (third), p = (T)(parameters)[0],             \
                                    q = (T)(parameters)[1]

/* Defines NAME_many and NAME_one, which store an expression of the operands a, b and c as a Y.
 * The fixed count lets the compiler vectorise; the result overlaps an operand exactly or not at
 * all. */
#define MIXED_LOOP(NAME, Y, A, T, expression)                                                      \
    static void NAME##_many(void *result, const ops_lanes *lanes, int64_t count) {                 \
        const int64_t advance[] = {lanes->advance[0], lanes->advance[1], lanes->advance[2]};       \
        const double parameters[] = {lanes->parameters[0], lanes->parameters[1]};                  \
        const A *as = lanes->data[0];                                                              \
        const T *bs = lanes->data[1], *cs = lanes->data[2];                                        \
        Y *ys = result;                                                                            \
        for (; count >= MAP_LANES; count -= MAP_LANES, ys += MAP_LANES) {                          \
            INDEPENDENT_TURNS _Pragma("GCC unroll 4") for (int i = 0; i < MAP_LANES; i++) {        \
                MAP_ELEMENT(A, T, as[i], bs[i], cs[i], parameters);                                \
                ys[i] = (Y)(expression);                                                           \
            }                                                                                      \
            as += advance[0], bs += advance[1], cs += advance[2];                                  \
        }                                                                                          \
        for (int i = 0; i < count; i++) {                                                          \
            MAP_ELEMENT(A, T, as[i], bs[i], cs[i], parameters);                                    \
            ys[i] = (Y)(expression);                                                               \
        }                                                                                          \
    }                                                                                              \
    static ge_status NAME##_one(ge_call *call) {                                                   \
        MAP_ELEMENT(A, T, *(const A *)call->in[0]->data,                                           \
                    *(const T *)call->in[ge_min(1, call->in_count - 1)]->data,                     \
                    *(const T *)call->in[call->in_count - 1]->data,                                \
                    (const double *)call->prepared);                                               \
        *(Y *)call->out[0]->data = (Y)(expression);                                                \
        return GE_OK;                                                                              \
    }                                                                                              \
    _Static_assert(true, "takes the semicolon")
/* NOLINTEND(bugprone-macro-parentheses) */

#define LOOP(NAME, T, expression) MIXED_LOOP(NAME, T, T, T, expression)
#define TEST_LOOP(NAME, T, expression) MIXED_LOOP(NAME, uint8_t, T, T, expression)

/* One expression for several forms. `DEFINE` is LOOP or TEST_LOOP. */
#define FLOAT_LOOPS(DEFINE, NAME, expression)                                                      \
    DEFINE(NAME##_float32, float, expression);                                                     \
    DEFINE(NAME##_float64, double, expression)
#define SIGNED_LOOPS(DEFINE, NAME, expression)                                                     \
    DEFINE(NAME##_int32, int32_t, expression);                                                     \
    DEFINE(NAME##_int64, int64_t, expression)
/* Signed integers as unsigned ones, whose arithmetic wraps round. */
#define WRAPPING_LOOPS(NAME, expression)                                                           \
    LOOP(NAME##_int32, uint32_t, expression);                                                      \
    LOOP(NAME##_int64, uint64_t, expression)
#define NUMBER_LOOPS(DEFINE, NAME, expression)                                                     \
    FLOAT_LOOPS(DEFINE, NAME, expression);                                                         \
    SIGNED_LOOPS(DEFINE, NAME, expression);                                                        \
    DEFINE(NAME##_uint64, uint64_t, expression)

/* Fields of an ops_map, from the loops that those define. */
#define FORM(WHICH, NAME) .loops[FORM_##WHICH] = {NAME##_many, NAME##_one}
#define FLOAT_FORMS(NAME) FORM(FLOAT32, NAME##_float32), FORM(FLOAT64, NAME##_float64)
#define SIGNED_FORMS(NAME) FORM(INT32, NAME##_int32), FORM(INT64, NAME##_int64)
#define NUMBER_FORMS(NAME) FLOAT_FORMS(NAME), SIGNED_FORMS(NAME), FORM(UINT64, NAME##_uint64)

ge_status ops_infer_broadcast(ge_call *call);
ge_status ops_prepare_map(ge_call *call, ge_setup *setup);
ge_status ops_run_map(ge_call *call);
/* The same two on operands other than the node's own. */
ge_status ops_plan_map(ge_call *call, ge_setup *setup, const ge_tensor *const *in, int32_t count);
void ops_apply_map(const ge_call *call, const ge_tensor *const *in);

/* The fields of an op, from those of its ops_map. */
#define MAP_WITH(INFER, PREPARE, RUN, ...)                                                         \
    .infer = (INFER), .kernel = {.run = (RUN), .prepare = (PREPARE)}, .data = &(const ops_map) {   \
        __VA_ARGS__                                                                                \
    }
#define MAP(...) MAP_WITH(ops_infer_broadcast, ops_prepare_map, ops_run_map, __VA_ARGS__)

/* Before opset 7, the second operand of a binary op was broadcast from a stated axis on. With any
 * `data`, a vector goes along the channels instead. */
ge_status ops_expand_old_broadcast(ge_graph *graph, const ge_node *node, const void *data);

#define OLD_BINARY(NAME, OUTPUT, TYPES)                                                            \
    OP(NAME, 1, "A:T B:T", OUTPUT, TYPES, "axis?:int broadcast:int=0",                             \
       "As in later opsets, with B's dimensions placed from `axis` on.",                           \
       .expand = ops_expand_old_broadcast)

#endif
