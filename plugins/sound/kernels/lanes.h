/* Arithmetic on vectors, and moving rows into lanes and out of them. Part of table.h. */
#ifndef SOUND_KERNELS_LANES_H
#define SOUND_KERNELS_LANES_H

#define KERNEL TARGET static
#define INLINE TARGET static inline __attribute__((always_inline))

typedef int32_t integers __attribute__((vector_size(sizeof(vector)), may_alias));

typedef struct __attribute__((may_alias)) complex_vector {
    vector real, imaginary;
} complex_vector;

INLINE vector broadcast(float number) {
    return number - (vector){0};
}

INLINE vector load_vector(const float *from) {
    vector loaded;
    memcpy(&loaded, from, sizeof loaded);
    return loaded;
}

INLINE void store_vector(float *to, vector stored) {
    memcpy(to, &stored, sizeof stored);
}

INLINE vector choose(integers mask, vector yes, vector no) {
    return (vector)((mask & (integers)yes) | (~mask & (integers)no));
}

/* The larger of the two, or `kept` if either is NaN. */
INLINE vector raise_to(vector kept, vector other) {
    return choose(other > kept, other, kept);
}

INLINE complex_vector add(complex_vector a, complex_vector b) {
    return (complex_vector){a.real + b.real, a.imaginary + b.imaginary};
}

INLINE complex_vector subtract(complex_vector a, complex_vector b) {
    return (complex_vector){a.real - b.real, a.imaginary - b.imaginary};
}

INLINE complex_vector conjugate(complex_vector a) {
    return (complex_vector){a.real, -a.imaginary};
}

INLINE complex_vector multiply(complex_vector a, complex_vector b) {
    return (complex_vector){a.real * b.real - a.imaginary * b.imaginary,
                            a.real * b.imaginary + a.imaginary * b.real};
}

INLINE complex_vector rotate(complex_vector a, const sound_complex *root) {
    return multiply(a, (complex_vector){broadcast(root->real), broadcast(root->imaginary)});
}

/* Member by member, since a compiler may copy a whole struct through the stack. */
INLINE complex_vector get(const complex_vector *from) {
    return (complex_vector){from->real, from->imaginary};
}

INLINE void put(complex_vector *to, complex_vector number) {
    to->real = number.real;
    to->imaginary = number.imaginary;
}

INLINE void transpose_quads(vector *four) {
    vector a = zip_low(four[0], four[2]), b = zip_high(four[0], four[2]);
    vector c = zip_low(four[1], four[3]), d = zip_high(four[1], four[3]);
    four[0] = zip_low(a, c);
    four[1] = zip_high(a, c);
    four[2] = zip_low(b, d);
    four[3] = zip_high(b, d);
}

/* Float i of the rows goes to vector slots[i * step], or to vector i if `step` is 0. */
INLINE void gather_to(const float *const *from, int64_t count, const float *weights,
                      const int32_t *slots, int64_t step, vector *to) {
    const float *rows[LANES]; /* a copy, which the stores cannot alias */
    memcpy(rows, from, sizeof rows);
    int64_t i = 0;
    for (; i + 4 <= count; i += 4) {
        vector four[] = {load_quads(rows, i), load_quads(rows + 1, i), load_quads(rows + 2, i),
                         load_quads(rows + 3, i)};
        transpose_quads(four);
#pragma GCC unroll 4
        for (int64_t k = 0; k < 4; k++) {
            if (weights) {
                four[k] *= weights[i + k];
            }
            to[step ? slots[(i + k) * step] : i + k] = four[k];
        }
    }
    for (; i < count; i++) {
        vector *one = &to[step ? slots[i * step] : i];
        for (int lane = 0; lane < LANES; lane++) {
            (*one)[lane] = weights ? from[lane][i] * weights[i] : from[lane][i];
        }
    }
}

KERNEL void gather(const float *const *rows, int64_t count, void *work) {
    gather_to(rows, count, NULL, NULL, 0, work);
}

KERNEL void scatter(const void *work, int64_t count, float *const *to) {
    const vector *from = work;
    float *rows[LANES];
    memcpy(rows, to, sizeof rows);
    int64_t i = 0;
    for (; i + 4 <= count; i += 4) {
        vector four[] = {from[i], from[i + 1], from[i + 2], from[i + 3]};
        transpose_quads(four);
#pragma GCC unroll 4
        for (int k = 0; k < 4; k++) {
            store_quads(rows + k, i, four[k]);
        }
    }
    for (; i < count; i++) {
        for (int lane = 0; lane < LANES; lane++) {
            memcpy(to[lane] + i, (const float *)&from[i] + lane, sizeof(float));
        }
    }
}

KERNEL void scale(void *work, int64_t count, const float *weights, float factor) {
    vector *x = work;
    for (int64_t i = 0; i < count; i++) {
        x[i] *= weights ? weights[i] : factor;
    }
}

KERNEL void accumulate(float *to, const float *from, int64_t count) {
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        store_vector(to + i, load_vector(to + i) + load_vector(from + i));
    }
    for (; i < count; i++) {
        to[i] += from[i];
    }
}

#endif
