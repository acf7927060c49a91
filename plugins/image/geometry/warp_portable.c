/* The vector operations of warp_tiles.h in the compiler's own 128-bit vectors: NEON, or SSE2. */
#include "unroll.h"
#include "warp.h"

#define TARGET
#define INLINE ALWAYS_INLINE
#define LANES 4
#define PICKS_QUICKLY false
#define WARP_TILES warp_tiles_portable
#define FIRST_PIXELS ((vec_double){0, 1})
#define SECOND_PIXELS ((vec_double){2, 3})

typedef float vec __attribute__((vector_size(16)));
typedef uint32_t vec_bits __attribute__((vector_size(16)));
typedef double vec_double __attribute__((vector_size(16)));
typedef int32_t mask __attribute__((vector_size(16)));

#define SELECT(condition, a, b) (((mask)(condition) & (mask)(a)) | (~(mask)(condition) & (mask)(b)))

INLINE vec vec_fma(vec a, vec b, vec c) {
    return a * b + c;
}
INLINE vec_double double_fma(vec_double a, vec_double b, vec_double c) {
    return a * b + c;
}
INLINE vec vec_clamp(vec x, vec low, vec high) {
    x = (vec)SELECT(x > low, x, low);
    return (vec)SELECT(x < high, x, high);
}
INLINE vec_double double_clamp(vec_double x, vec_double low, vec_double high) {
    x = (vec_double)SELECT(x > low, x, low);
    return (vec_double)SELECT(x < high, x, high);
}

INLINE void vec_unzip(vec_double a, vec_double b, vec_bits words[2]) {
    words[0] = (vec_bits)SHUFFLE(mask, (vec)a, (vec)b, 0, 2, 4, 6);
    words[1] = (vec_bits)SHUFFLE(mask, (vec)a, (vec)b, 1, 3, 5, 7);
}

INLINE vec_double gather_half(const uint8_t *base, const uint32_t *offsets) {
    double first, second;
    memcpy(&first, base + offsets[0], sizeof first);
    memcpy(&second, base + offsets[1], sizeof second);
    return (vec_double){first, second};
}

INLINE void vec_gather(const uint8_t *base, const uint32_t *offsets, vec_bits words[2]) {
    vec_unzip(gather_half(base, offsets), gather_half(base, offsets + 2), words);
}

INLINE vec vec_pick(const float *window, vec_bits indexes) {
    return (vec){window[indexes[0]], window[indexes[1]], window[indexes[2]], window[indexes[3]]};
}

INLINE vec vec_load_bytes(const uint8_t *bytes) {
    return __builtin_convertvector((mask){bytes[0], bytes[1], bytes[2], bytes[3]}, vec);
}

INLINE vec vec_byte(vec_bits words, int index) {
    return __builtin_convertvector((mask)(words >> 8 * index & 0xff), vec);
}

INLINE void store(float *out, vec x) {
    memcpy(out, &x, sizeof x);
}

INLINE void vec_store_pixels(float *out, int64_t step, const vec *planes, int channels) {
    vec low = SHUFFLE(mask, planes[0], planes[1], 0, 4, 1, 5);
    vec high = SHUFFLE(mask, planes[0], planes[1], 2, 6, 3, 7);
    if (channels == 2) {
        store(out, low);
        store(out + 4, high);
        return;
    }
    vec other_low = SHUFFLE(mask, planes[2], planes[channels - 1], 0, 4, 1, 5);
    vec other_high = SHUFFLE(mask, planes[2], planes[channels - 1], 2, 6, 3, 7);
    /* With three channels, each pixel overwrites the spare lane of the one before. */
    store(out, SHUFFLE(mask, low, other_low, 0, 1, 4, 5));
    store(out + step, SHUFFLE(mask, low, other_low, 2, 3, 6, 7));
    store(out + 2 * step, SHUFFLE(mask, high, other_high, 0, 1, 4, 5));
    vec last = SHUFFLE(mask, high, other_high, 2, 3, 6, 7);
    memcpy(out + 3 * step, &last, channels * sizeof(float));
}

INLINE void vec_store_bytes(uint8_t *out, vec_bits words) {
    vec_bits pairs = (words & 0xff) | SHUFFLE(mask, words, words, 1, 0, 3, 2) << 8;
    uint32_t bytes = (pairs[0] & 0xffff) | pairs[2] << 16;
    memcpy(out, &bytes, sizeof bytes);
}

#include "warp_tiles.h"
