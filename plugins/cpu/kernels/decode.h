/* The microkernels for attention with one query in each head, as when text is generated.
 *
 * They wait for memory. So they read keys and values where they lie, once for all the heads of a
 * call, and from several distant places at once. No size is 0, and strides count floats.
 * The size of a key or a value is a multiple of the GEMM's `lanes`. */
#ifndef CPU_KERNELS_DECODE_H
#define CPU_KERNELS_DECODE_H

#include <stdint.h>

typedef struct cpu_decode_head {
    const float *query, *keys, *values; /* each key and each value is dense */
    float *scores, *result;
} cpu_decode_head;

typedef struct cpu_decode {
    const cpu_decode_head *heads;
    int64_t head_count, keys;
    int64_t key_size, key_stride, value_size, value_stride;
} cpu_decode;

typedef struct cpu_decode_kernels {
    /* Each score is the product of the query and a key. */
    void (*score)(const cpu_decode *job);
    /* Adds the values times the scores to the result. */
    void (*add_values)(const cpu_decode *job);
} cpu_decode_kernels;

#endif
