/* Reads, writes and converts the elements of a tensor of any type. */
#ifndef GE_OPS_PRIMITIVES_ELEMENT_H
#define GE_OPS_PRIMITIVES_ELEMENT_H

#include "copy.h"

#include <math.h>

/* Before a loop: no iteration reads what an earlier one wrote. Clang checks that for itself. */
#ifdef __clang__
#define INDEPENDENT_ITERATIONS
#else
#define INDEPENDENT_ITERATIONS _Pragma("GCC ivdep")
#endif

/* `a` if the test holds or `a` is NaN, and else `b`. It has no branch, so that it vectorises. */
#define NAN_OR(a, test, b) (((test) | (isnan(a) != 0)) ? (a) : (b))

/* log(exp(a) + exp(b)), without overflow. */
static inline double ops_log_add(double a, double b) {
    if (a == b) { /* which covers two infinities of one sign */
        return a + M_LN2;
    }
    return (a > b ? a : b) + log1p(exp(-fabs(a - b)));
}

/* The address of the element at a row-major position. */
static inline void *ops_at(const ge_tensor *tensor, int64_t index) {
    return (char *)tensor->data + index * (int64_t)ge_type_size(tensor->type);
}

/* Copies `count` adjacent elements between tensors of one type. */
static inline void ops_copy_elements(const ge_call *call, const ge_tensor *target, int64_t to,
                                     const ge_tensor *source, int64_t from, int64_t count) {
    ops_copy(call, ops_at(target, to), ops_at(source, from),
             count * (int64_t)ge_type_size(source->type));
}

/* Converts numbers as Cast does without `saturate`, between arrays whose steps count elements. A
 * float becomes an integer by truncation, saturated to 64 bits and with NaN as 0; an integer that
 * does not fit wraps round. But a float that does not fit 4 or 2 bits becomes 0. */
void ops_convert(ge_type to, void *target, int64_t target_step, ge_type from, const void *source,
                 int64_t source_step, int64_t count);
/* The same for any count: it ends early if the call is cancelled. */
void ops_convert_all(const ge_call *call, ge_type to, void *target, int64_t target_step,
                     ge_type from, const void *source, int64_t source_step, int64_t count);
/* One element, converted in the same way. */
double ops_load(const ge_tensor *tensor, int64_t index);
int64_t ops_load_int(const ge_tensor *tensor, int64_t index);
void ops_store(const ge_tensor *tensor, int64_t index, double value);
void ops_store_int(const ge_tensor *tensor, int64_t index, int64_t value);
/* Writes the highest or the lowest value of a type, which for a float is infinite. */
void ops_type_limit(ge_type type, bool highest, void *element);

/* The bytes of `count` doubles. If that would overflow, a size too large to allocate. */
size_t ops_double_bytes(int64_t count);

/* Elements `step` apart, as doubles. An absent tensor loads zeros and stores nothing. */
void ops_load_n(const ge_call *call, const ge_tensor *tensor, int64_t first, int64_t step,
                int64_t count, double *values);
void ops_store_n(const ge_call *call, const ge_tensor *tensor, int64_t first, int64_t step,
                 int64_t count, const double *values);
/* As ops_load, but an absent tensor gives `absent`, and a single element is broadcast. */
double ops_load_or(const ge_tensor *tensor, int64_t index, double absent);

typedef struct ops_interval {
    double lowest, highest;
} ops_interval;

/* The finite values of an integer type, or of a float type of 8 bits or fewer. */
ops_interval ops_type_range(ge_type type);
/* NaN stays NaN. */
static inline double ops_saturate(ops_interval range, double value) {
    return value > range.highest ? range.highest : value < range.lowest ? range.lowest : value;
}
/* Rounds ties to even, adds `zero_point` and saturates. NaN gives the lowest value. */
static inline double ops_round_into(ops_interval range, double value, double zero_point) {
    double rounded = rint(value) + zero_point;
    return rounded > range.highest  ? range.highest
           : rounded > range.lowest ? rounded
                                    : range.lowest;
}
/* The same for a type of ops_type_range. A float is left for its store to round. */
double ops_round_saturate(ge_type type, double value, double zero_point);

/* Like strcmp: by bytes, which for UTF-8 is by code points. */
static inline int ops_compare_strings(ge_string a, ge_string b) {
    size_t shared = a.length < b.length ? a.length : b.length;
    int order = shared ? memcmp(a.text, b.text, shared) : 0;
    return order ? order : (a.length > b.length) - (a.length < b.length);
}

#endif
