/* The complex transform of a signal in each lane. Part of table.h. */
#ifndef SOUND_KERNELS_PASSES_H
#define SOUND_KERNELS_PASSES_H

#include "lanes.h"

/* A butterfly works on numbers that lie `step` apart. Bin 0 has no twiddles. */
INLINE complex_vector twiddled(const complex_vector *x, int64_t step, int part,
                               const sound_complex *twiddles) {
    return twiddles ? rotate(get(x + part * step), &twiddles[part - 1]) : get(x + part * step);
}

INLINE void butterfly_2(complex_vector *x, int64_t step, const sound_complex *twiddles) {
    complex_vector a = get(x), b = twiddled(x, step, 1, twiddles);
    put(x, add(a, b));
    put(x + step, subtract(a, b));
}

/* Writes even - i * odd, and even + i * odd. */
INLINE void put_turned(complex_vector *low, complex_vector *high, complex_vector even,
                       complex_vector odd) {
    put(low, (complex_vector){even.real + odd.imaginary, even.imaginary - odd.real});
    put(high, (complex_vector){even.real - odd.imaginary, even.imaginary + odd.real});
}

INLINE void butterfly_4(complex_vector *x, int64_t step, const sound_complex *twiddles) {
    complex_vector a = get(x), b = twiddled(x, step, 1, twiddles);
    complex_vector c = twiddled(x, step, 2, twiddles), d = twiddled(x, step, 3, twiddles);
    put(x, add(add(a, c), add(b, d)));
    put(x + 2 * step, subtract(add(a, c), add(b, d)));
    put_turned(x + step, x + 3 * step, subtract(a, c), subtract(b, d));
}

INLINE complex_vector times(complex_vector a, float factor) {
    return (complex_vector){a.real * factor, a.imaginary * factor};
}

/* Opposite parts have conjugate roots, so their sums and differences need only real factors. */
INLINE void butterfly_odd(complex_vector *x, int64_t step, const sound_complex *twiddles, int radix,
                          const sound_complex *roots) {
    complex_vector sums[SOUND_LARGEST_RADIX / 2 + 1], differences[SOUND_LARGEST_RADIX / 2 + 1];
    complex_vector first = get(x), total = first;
#pragma GCC unroll 2
    for (int part = 1; part <= radix / 2; part++) {
        complex_vector a = twiddled(x, step, part, twiddles);
        complex_vector b = twiddled(x, step, radix - part, twiddles);
        put(&sums[part], add(a, b));
        put(&differences[part], subtract(b, a));
        total = add(total, add(a, b));
    }
    put(x, total);
#pragma GCC unroll 2
    for (int bin = 1; bin <= radix / 2; bin++) {
        complex_vector even = add(first, times(get(&sums[1]), roots[bin].real));
        complex_vector odd = times(get(&differences[1]), roots[bin].imaginary);
        for (int part = 2, power = bin; part <= radix / 2; part++) {
            power += power + bin < radix ? bin : bin - radix;
            even = add(even, times(get(&sums[part]), roots[power].real));
            odd = add(odd, times(get(&differences[part]), roots[power].imaginary));
        }
        put_turned(x + bin * step, x + (radix - bin) * step, even, odd);
    }
}

INLINE void butterfly(complex_vector *x, int64_t step, const sound_complex *twiddles, int radix,
                      const sound_complex *roots) {
    if (radix == 2) {
        butterfly_2(x, step, twiddles);
    } else if (radix == 4) {
        butterfly_4(x, step, twiddles);
    } else {
        butterfly_odd(x, step, twiddles, radix, roots);
    }
}

INLINE void run_pass(const sound_pass *pass, int radix, complex_vector *line, int64_t length) {
    const int64_t done = pass->done;
    const sound_complex *roots = pass->roots, *twiddles = pass->twiddles;
    if (!twiddles) {
        __builtin_unreachable();
    }
    for (complex_vector *x = line; x < line + length; x += radix * done) {
        butterfly(x, done, NULL, radix, roots);
        for (int64_t bin = 1; bin < done; bin++) {
            butterfly(x + bin, done, twiddles + bin * (radix - 1), radix, roots);
        }
    }
}

KERNEL void run_passes(const sound_fft *fft, complex_vector *line) {
    for (const sound_pass *pass = fft->passes; pass < fft->passes + fft->pass_count; pass++) {
        switch (pass->radix) {
        case 2:
            run_pass(pass, 2, line, fft->length);
            break;
        case 3:
            run_pass(pass, 3, line, fft->length);
            break;
        case 4:
            run_pass(pass, 4, line, fft->length);
            break;
        case 5:
            run_pass(pass, 5, line, fft->length);
            break;
        default:
            run_pass(pass, pass->radix | 1, line, fft->length);
        }
    }
}

/* The spare line follows the line. */
KERNEL void run_fft(const sound_fft *fft, complex_vector *line) {
    const sound_fft *padded = fft->padded;
    if (!padded) {
        run_passes(fft, line);
        return;
    }
    complex_vector *spare = line + fft->room;
    memset(spare, 0, padded->length * sizeof *spare);
    for (int64_t i = 0; i < fft->length; i++) {
        put(spare + padded->order[i], rotate(get(line + i), &fft->chirp[i]));
    }
    run_passes(padded, spare);
    /* The inverse is the transform between two conjugations. */
    for (int64_t i = 0; i < padded->length; i++) {
        put(line + padded->order[i], conjugate(rotate(get(spare + i), &fft->response[i])));
    }
    run_passes(padded, line);
    for (int64_t i = 0; i < fft->length; i++) {
        put(line + i, rotate(conjugate(get(line + i)), &fft->chirp[i]));
    }
}

#endif
