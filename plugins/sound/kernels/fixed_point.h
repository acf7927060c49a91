/* The window and the 16-bit transform of TFLite Micro's front end, with each of their roundings.
 * Part of table.h. */
#ifndef SOUND_KERNELS_FIXED_POINT_H
#define SOUND_KERNELS_FIXED_POINT_H

#include "lanes.h"

typedef uint32_t naturals __attribute__((vector_size(sizeof(vector)), may_alias));
/* A complex number in each lane, with its real part in the low half. Sums wrap around. */
typedef uint16_t pairs __attribute__((vector_size(sizeof(vector)), may_alias));

INLINE pairs pair(integers real, integers imaginary) {
    return (pairs)(((naturals)real & UINT16_MAX) | (naturals)imaginary << 16);
}

INLINE integers real_part(pairs x) {
    return (integers)((naturals)x << 16) >> 16;
}

INLINE integers imaginary_part(pairs x) {
    return (integers)x >> 16;
}

INLINE integers round_product(integers x) {
    return (x + (1 << 14)) >> 15;
}

#ifndef scale_pairs
INLINE pairs scale_pairs(pairs x, int32_t factor) {
    return pair(round_product(real_part(x) * factor), round_product(imaginary_part(x) * factor));
}

INLINE integers weigh_pairs(pairs x, const int16_t *weights) {
    return real_part(x) * (int32_t)weights[0] + imaginary_part(x) * (int32_t)weights[1];
}
#endif

/* Each pass divides by its radix, by a factor that is a little too small. */
INLINE pairs fixed_divide(pairs x, int radix) {
    return scale_pairs(x, INT16_MAX / radix);
}

INLINE pairs fixed_rotate(pairs x, const sound_fixed_root *root) {
    return pair(round_product(weigh_pairs(x, root->to_real)),
                round_product(weigh_pairs(x, root->to_imaginary)));
}

INLINE void fixed_butterfly(pairs *x, int64_t step, int64_t radix, const sound_fixed_root *roots,
                            int64_t power) {
    if (radix == 2) {
        pairs a = fixed_divide(x[0], 2), b = fixed_rotate(fixed_divide(x[step], 2), roots + power);
        x[0] = a + b;
        x[step] = a - b;
        return;
    }
    pairs a = fixed_divide(x[0], 4), b = fixed_rotate(fixed_divide(x[step], 4), roots + power);
    pairs c = fixed_rotate(fixed_divide(x[2 * step], 4), roots + 2 * power);
    pairs d = fixed_rotate(fixed_divide(x[3 * step], 4), roots + 3 * power);
    pairs turned = pair(imaginary_part(b - d), (integers)(d - b));
    x[0] = a + c + (b + d);
    x[step] = a - c + turned;
    x[2 * step] = a + c - (b + d);
    x[3 * step] = a - c - turned;
}

/* Real samples to the nearest int16, with 0 for a NaN. */
INLINE integers to_int16(vector sample) {
    const float rounder = 0x1.8p23f; /* leaves no bit for a fraction */
    vector x = raise_to(sample * 32768, broadcast(INT16_MIN));
    x = choose(x < INT16_MAX, x, choose(x >= INT16_MAX, broadcast(INT16_MAX), broadcast(0)));
    return __builtin_convertvector(x + rounder - rounder, integers);
}

/* Also shifts each frame as far left as it fits, and makes pairs of it. -32768 has no magnitude in
 * 16 bits, and does not count. */
KERNEL void fixed_window(const sound_fixed_transform *fixed, integers *x, int32_t *shifts) {
    const int32_t *slots = fixed->plan.slots;
    integers bits = {0}, shift;
    for (int64_t i = 0, count = fixed->frame_length; i < count; i++) {
        integers sample = to_int16((vector)x[slots[i]]) * (int32_t)fixed->window[i] >> 12;
        bits |= (sample ^ sample >> 31) - (sample >> 31);
        x[slots[i]] = sample;
    }
    for (int lane = 0; lane < LANES; lane++) {
        shift[lane] = shifts[lane] = __builtin_clz((bits[lane] & INT16_MAX) << 1 | 1) - 16;
    }
    for (int64_t i = 0, count = fixed->plan.fft.length; i < count; i++) {
        x[i] = (integers)pair((integers)((naturals)x[2 * i] << (naturals)shift),
                              (integers)((naturals)x[2 * i + 1] << (naturals)shift));
    }
}

INLINE pairs halved_energy(integers real, integers imaginary) {
    naturals a = (naturals)(real >> 1), b = (naturals)(imaginary >> 1);
    return (pairs)(a * a + b * b);
}

KERNEL void fixed_energies(const sound_fixed_transform *fixed, void *work, int32_t *shifts) {
    const sound_fft *fft = &fixed->plan.fft;
    const sound_fixed_root *roots = fixed->roots;
    const int64_t half = fft->length;
    pairs *line = work;
    fixed_window(fixed, work, shifts);
    for (const sound_pass *pass = fft->passes; pass < fft->passes + fft->pass_count; pass++) {
        const int64_t radix = pass->radix, done = pass->done, stride = half / radix / done;
        for (pairs *x = line; x < line + half; x += radix * done) {
            for (int64_t bin = 0; bin < done; bin++) {
                fixed_butterfly(x + bin, done, radix, roots, bin * stride);
            }
        }
    }
    /* No band has the bin of 0 Hz, which is left as it is. */
    for (int64_t bin = 1; bin <= half / 2; bin++) {
        pairs a = fixed_divide(line[bin], 2), b = line[half - bin];
        b = fixed_divide(pair((integers)b, -imaginary_part(b)), 2);
        pairs even = a + b, odd = fixed_rotate(a - b, &fixed->separator[bin]);
        line[bin] = halved_energy(real_part(even) + real_part(odd),
                                  imaginary_part(even) + imaginary_part(odd));
        line[half - bin] = halved_energy(real_part(even) - real_part(odd),
                                         imaginary_part(odd) - imaginary_part(even));
    }
}

#endif
