/* Real transforms and long ones, from the complex one. Part of table.h. */
#ifndef SOUND_KERNELS_TRANSFORMS_H
#define SOUND_KERNELS_TRANSFORMS_H

#include "passes.h"

KERNEL void load(const sound_transform *plan, const float *const *rows, int64_t count,
                 const float *weights, void *work) {
    vector *to = work;
    const int32_t *slots = plan->slots;
    if (weights) {
        gather_to(rows, count, weights, slots, 1, to);
    } else {
        gather_to(rows, count, NULL, slots, 1, to);
    }
    for (int64_t i = count, end = plan->slot_count; i < end; i++) {
        to[slots[i]] = broadcast(0);
    }
}

/* The even samples went in as real parts and the odd ones as imaginary parts. */
KERNEL void separate_halves(const sound_transform *plan, complex_vector *line) {
    const int64_t half = plan->fft.length;
    const sound_complex *roots = plan->roots;
    complex_vector first = get(line);
    put(line, (complex_vector){first.real + first.imaginary, broadcast(0)});
    put(line + half, (complex_vector){first.real - first.imaginary, broadcast(0)});
    for (int64_t bin = 1; bin <= half / 2; bin++) {
        complex_vector a = times(get(line + bin), 0.5f), b = times(get(line + half - bin), 0.5f);
        complex_vector even = {a.real + b.real, a.imaginary - b.imaginary};
        complex_vector odd = {a.imaginary + b.imaginary, b.real - a.real};
        odd = rotate(odd, &roots[bin]);
        put(line + half - bin,
            (complex_vector){even.real - odd.real, odd.imaginary - even.imaginary});
        put(line + bin, add(even, odd));
    }
}

/* Undoes that, and reverses the numbers, which makes the transform its inverse. */
KERNEL void join_halves(const sound_transform *plan, const complex_vector *bins,
                        complex_vector *line) {
    const int64_t half = plan->fft.length;
    const int32_t *order = plan->fft.order;
    put(line, (complex_vector){bins[0].real + bins[half].real, bins[0].real - bins[half].real});
    for (int64_t bin = 1; bin <= half / 2; bin++) {
        complex_vector a = conjugate(get(bins + bin)), b = get(bins + half - bin);
        complex_vector even = add(a, b), odd = rotate(subtract(a, b), &plan->roots[bin]);
        put(line + order[half - bin],
            (complex_vector){even.real + odd.imaginary, odd.real - even.imaginary});
        put(line + order[bin],
            (complex_vector){even.real - odd.imaginary, odd.real + even.imaginary});
    }
}

KERNEL void invert_odd_length(const sound_fft *fft, const complex_vector *bins,
                              complex_vector *line) {
    put(line, (complex_vector){bins[0].real, broadcast(0)});
    for (int64_t bin = 1; bin <= fft->length / 2; bin++) {
        put(line + fft->order[fft->length - bin], get(bins + bin));
        put(line + fft->order[bin], conjugate(get(bins + bin)));
    }
    run_fft(fft, line);
    for (int64_t i = 1; i < fft->length; i++) {
        ((vector *)line)[i] = line[i].real;
    }
}

KERNEL void transform(const sound_transform *plan, void *work) {
    complex_vector *line = work;
    bool is_even = plan->length % 2 == 0;
    if (plan->direction == SOUND_REAL_INVERSE && !is_even) {
        invert_odd_length(&plan->fft, line + plan->fft.room, line);
        return;
    }
    if (plan->direction == SOUND_REAL_INVERSE) {
        join_halves(plan, line + plan->fft.room, line);
    }
    run_fft(&plan->fft, line);
    if (plan->direction == SOUND_REAL && is_even) {
        separate_halves(plan, line);
    }
}

INLINE complex_vector load_parts(const float *line, int64_t size) {
    return (complex_vector){load_vector(line), load_vector(line + size)};
}

INLINE void store_parts(float *line, int64_t size, complex_vector number) {
    store_vector(line, number.real);
    store_vector(line + size, number.imaginary);
}

KERNEL void transform_columns(const sound_long_fft *plan, int64_t first, const float *from,
                              float *to, void *work) {
    complex_vector *line = work;
    const int64_t rows = plan->down.length, columns = plan->across.length, size = plan->padded;
    const int32_t *order = plan->down.fft.order;
    const float *twiddles = plan->twiddles;
    for (int64_t row = 0; row < rows; row++) {
        put(line + order[row], load_parts(from + row * columns + first, size));
    }
    run_fft(&plan->down.fft, line);
    for (int64_t row = 0, at = first; row < rows; row++, at += columns) {
        store_parts(to + at, size, multiply(get(line + row), load_parts(twiddles + at, size)));
    }
}

KERNEL void transform_rows(const sound_long_fft *plan, int64_t first, const float *from, float *to,
                           void *work) {
    complex_vector *line = work;
    const int64_t rows = plan->down.length, columns = plan->across.length, size = plan->padded;
    for (int part = 0; part < 2; part++) {
        const float *parts[LANES];
        for (int lane = 0; lane < LANES; lane++) {
            parts[lane] = from + part * size + (first + lane) * columns;
        }
        gather_to(parts, columns, NULL, plan->across.slots + part, 2, work);
    }
    run_fft(&plan->across.fft, line);
    for (int64_t column = 0; column < columns; column++) {
        store_parts(to + column * rows + first, size, get(line + column));
    }
}

#endif
