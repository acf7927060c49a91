/* Defines elementwise ops from C expressions. FLOAT_LOOPS(LOOP, add, a + b) defines the loops, and
 * MAP(FOR_FLOATS(add)) in a table of ops supplies the shape rule and the kernel.
 *
 * An op has loops for a few types. Other types are converted, block by block, to the nearest of
 * those, and back. */
#ifndef GE_OPS_MATH_ELEMENTWISE_H
#define GE_OPS_MATH_ELEMENTWISE_H

#include "primitives/op.h"

#define MAP_OPERANDS 3
#define MAP_LANES 16

/* A loop reads MAP_LANES elements of each operand, and then moves on by `advance`: by as many, or
 * by none where the operand is one element that has been repeated. */
typedef struct ops_loop_operands {
    const void *data[MAP_OPERANDS];
    int64_t advance[MAP_OPERANDS];
    const double *parameters;
} ops_loop_operands;

typedef struct ops_loop {
    void (*array)(void *result, const ops_loop_operands *lanes, int64_t count);
    ge_callback scalar; /* the whole kernel for one element; may be NULL */
} ops_loop;

/* The types that a loop can compute in. */
typedef enum ops_loop_type {
    LOOP_FLOAT32,
    LOOP_FLOAT64,
    LOOP_INT32,
    LOOP_INT64,
    LOOP_UINT64, /* only where it differs from LOOP_INT64 */
    LOOP_BOOL,
    LOOP_UINT8,
    LOOP_INT8,
    LOOP_STRING,
    LOOP_TYPES
} ops_loop_type;

/* An op's `data`. */
typedef struct ops_map {
    ops_loop loops[LOOP_TYPES];
    const char *parameters[2]; /* the attributes that the expression knows as p and q */
    float element_ns;          /* on top of the cost of reading and writing */
    bool has_condition;        /* the first operand is a bool in every loop */
} ops_map;

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define MAP_ELEMENT(A, T, first, second, third, parameters)                                        \
    __attribute__((unused)) const A a = (first);                                                   \
    __attribute__((unused)) const T b = (second), c = (third), p = (T)(parameters)[0],             \
                                    q = (T)(parameters)[1]

/* Defines NAME_array and NAME_scalar, which store an expression of the operands a, b and c as a Y.
 * The fixed count lets the compiler vectorise; the result overlaps an operand exactly or not at
 * all. */
#define MIXED_LOOP(NAME, Y, A, T, expression)                                                      \
    static void NAME##_array(void *result, const ops_loop_operands *lanes, int64_t count) {        \
        const int64_t advance[] = {lanes->advance[0], lanes->advance[1], lanes->advance[2]};       \
        const double parameters[] = {lanes->parameters[0], lanes->parameters[1]};                  \
        const A *as = lanes->data[0];                                                              \
        const T *bs = lanes->data[1], *cs = lanes->data[2];                                        \
        Y *ys = result;                                                                            \
        for (; count >= MAP_LANES; count -= MAP_LANES, ys += MAP_LANES) {                          \
            INDEPENDENT_ITERATIONS _Pragma("GCC unroll 4") for (int i = 0; i < MAP_LANES; i++) {   \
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
    static ge_status NAME##_scalar(ge_call *call) {                                                \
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
#define PREDICATE_LOOP(NAME, T, expression) MIXED_LOOP(NAME, uint8_t, T, T, expression)

/* One expression for several types. `DEFINE` is LOOP or PREDICATE_LOOP. */
#define FLOAT_LOOPS(DEFINE, NAME, expression)                                                      \
    DEFINE(NAME##_float32, float, expression);                                                     \
    DEFINE(NAME##_float64, double, expression)
#define SIGNED_LOOPS(DEFINE, NAME, expression)                                                     \
    DEFINE(NAME##_int32, int32_t, expression);                                                     \
    DEFINE(NAME##_int64, int64_t, expression)
/* Signed integers as unsigned ones, whose arithmetic wraps round. */
#define WRAPPING_LOOPS(NAME, expression)                                                           \
    LOOP(NAME##_uint8, uint8_t, expression);                                                       \
    LOOP(NAME##_int32, uint32_t, expression);                                                      \
    LOOP(NAME##_int64, uint64_t, expression)
#define BYTE_LOOPS(DEFINE, NAME, expression)                                                       \
    DEFINE(NAME##_uint8, uint8_t, expression);                                                     \
    DEFINE(NAME##_int8, int8_t, expression)
#define NUMBER_LOOPS(DEFINE, NAME, expression)                                                     \
    FLOAT_LOOPS(DEFINE, NAME, expression);                                                         \
    SIGNED_LOOPS(DEFINE, NAME, expression);                                                        \
    DEFINE(NAME##_uint64, uint64_t, expression)

/* Fields of an ops_map, which name the loops that those macros define. */
#define FOR_TYPE(WHICH, NAME) .loops[LOOP_##WHICH] = {NAME##_array, NAME##_scalar}
#define FOR_FLOATS(NAME) FOR_TYPE(FLOAT32, NAME##_float32), FOR_TYPE(FLOAT64, NAME##_float64)
#define FOR_SIGNED(NAME) FOR_TYPE(INT32, NAME##_int32), FOR_TYPE(INT64, NAME##_int64)
#define FOR_WRAPPING(NAME)                                                                         \
    FOR_SIGNED(NAME), FOR_TYPE(UINT8, NAME##_uint8), FOR_TYPE(INT8, NAME##_uint8)
#define FOR_BYTES(NAME) FOR_TYPE(UINT8, NAME##_uint8), FOR_TYPE(INT8, NAME##_int8)
#define FOR_NUMBERS(NAME) FOR_FLOATS(NAME), FOR_SIGNED(NAME), FOR_TYPE(UINT64, NAME##_uint64)

/* The shape rule and the kernel of an op whose `data` is an ops_map. */
ge_status ops_infer_broadcast(ge_call *call);
ge_status ops_prepare_map(ge_call *call, ge_setup *setup);
ge_status ops_run_map(ge_call *call);
/* Prepare and run, on operands other than the node's own. */
ge_status ops_plan_map(ge_call *call, ge_setup *setup, const ge_tensor *const *in, int32_t count);
void ops_apply_map(const ge_call *call, const ge_tensor *const *in);

/* The fields of an op, from those of its ops_map. */
#define MAP_WITH(INFER, PREPARE, RUN, ...)                                                         \
    .infer = (INFER), .kernel = {.run = (RUN), .prepare = (PREPARE)}, .data = &(const ops_map) {   \
        __VA_ARGS__                                                                                \
    }
#define MAP(...) MAP_WITH(ops_infer_broadcast, ops_prepare_map, ops_run_map, __VA_ARGS__)

/* Before opset 7, the second operand of a binary op was broadcast from a stated axis on. If `data`
 * is not NULL, as for PRelu, a vector goes along the channels instead. */
ge_status ops_expand_old_broadcast(ge_graph *graph, const ge_node *node, const void *data);

#define OLD_BINARY(NAME, OUTPUT, TYPES)                                                            \
    OP(NAME, 1, "A:T B:T", OUTPUT, TYPES, "axis?:int broadcast:int=0",                             \
       "As in later opsets, with B's dimensions placed from `axis` on.",                           \
       .expand = ops_expand_old_broadcast)

#endif
