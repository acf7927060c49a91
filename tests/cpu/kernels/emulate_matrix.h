/* A model of AMX and of AVX-512 BF16 in plain C, after Intel's description of each instruction.
 * What would fault on the CPU aborts. */
#ifndef CPU_TESTS_EMULATE_MATRIX_H
#define CPU_TESTS_EMULATE_MATRIX_H

#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define MODELLED static __attribute__((noinline, unused))

typedef struct emulated_tile {
    int rows, row_bytes;
    uint32_t words[16][16];
} emulated_tile;

static _Thread_local __attribute__((unused)) emulated_tile emulated_tiles[8];

MODELLED void emulated_require(int holds) {
    if (!holds) {
        abort();
    }
}

/* Subnormal numbers count as zeros, going in and coming out. */
MODELLED float emulated_float(uint32_t bits) {
    float x;
    bits = bits & 0x7f800000 ? bits : bits & 0x80000000;
    memcpy(&x, &bits, sizeof x);
    return x;
}

MODELLED uint32_t emulated_add_product(uint32_t sum, uint32_t a, uint32_t b) {
    float x = fmaf(emulated_float(a), emulated_float(b), emulated_float(sum));
    memcpy(&sum, &x, sizeof x);
    return sum & 0x7f800000 ? sum : sum & 0x80000000;
}

MODELLED void emulated_vcvtneps2bf16(void *to, const void *from) {
    uint32_t x[16];
    uint16_t y[16];
    memcpy(x, from, sizeof x);
    for (int i = 0; i < 16; i++) {
        y[i] = (x[i] & 0x7fffffff) > 0x7f800000 ? x[i] >> 16 | 0x40
               : !(x[i] & 0x7f800000)           ? x[i] >> 16 & 0x8000
                                                : (x[i] + 0x7fff + (x[i] >> 16 & 1)) >> 16;
    }
    memcpy(to, y, sizeof y);
}

MODELLED void emulated_vdpbf16ps(void *sums, const void *left, const void *right) {
    uint32_t c[16], a[16], b[16];
    memcpy(c, sums, sizeof c);
    memcpy(a, left, sizeof a);
    memcpy(b, right, sizeof b);
    for (int i = 0; i < 16; i++) {
        c[i] = emulated_add_product(c[i], a[i] & 0xffff0000, b[i] & 0xffff0000);
        c[i] = emulated_add_product(c[i], a[i] << 16, b[i] << 16);
    }
    memcpy(sums, c, sizeof c);
}

/* Palette 1: a byte for it, one for the first row, 14 reserved, 16 widths and 16 heights. */
MODELLED void emulated_ldtilecfg(const void *address) {
    const uint8_t *bytes = address;
    for (int i = 0; i < 16; i++) {
        int width = bytes[16 + 2 * i] | bytes[17 + 2 * i] << 8, height = bytes[48 + i];
        emulated_require(bytes[i] == (i == 0) && !width == !height && width <= (i < 8 ? 64 : 0) &&
                         height <= 16);
        if (i < 8) {
            emulated_tiles[i] = (emulated_tile){.rows = height, .row_bytes = width};
        }
    }
}

MODELLED emulated_tile *emulated_configured(int number) {
    emulated_require(number < 8 && emulated_tiles[number].rows > 0);
    return &emulated_tiles[number];
}

MODELLED void emulated_tileloadd(int number, const void *address, int64_t stride) {
    emulated_tile *tile = emulated_configured(number);
    for (int row = 0; row < tile->rows; row++) {
        memcpy(tile->words[row], (const char *)address + row * stride, (size_t)tile->row_bytes);
    }
}

MODELLED void emulated_tilestored(int number, void *address, int64_t stride) {
    const emulated_tile *tile = emulated_configured(number);
    for (int row = 0; row < tile->rows; row++) {
        memcpy((char *)address + row * stride, tile->words[row], (size_t)tile->row_bytes);
    }
}

/* These two give one sum, from a row of the left tile and a column of the right. */

MODELLED uint32_t emulated_tdpbusd(uint32_t sum, const uint32_t *row, const emulated_tile *right,
                                   int column) {
    for (int k = 0; k < 4 * right->rows; k++) {
        int shift = k % 4 * 8;
        sum += (uint8_t)(row[k / 4] >> shift) * (int8_t)(right->words[k / 4][column] >> shift);
    }
    return sum;
}

MODELLED uint32_t emulated_tdpbf16ps(uint32_t sum, const uint32_t *row, const emulated_tile *right,
                                     int column) {
    const uint32_t one = 0x3f800000;
    uint32_t even = 0, odd = 0;
    for (int k = 0; k < right->rows; k++) {
        even = emulated_add_product(even, row[k] << 16, right->words[k][column] << 16);
        odd = emulated_add_product(odd, row[k] & 0xffff0000, right->words[k][column] & 0xffff0000);
    }
    return emulated_add_product(sum, emulated_add_product(even, odd, one), one);
}

MODELLED void emulated_multiply(uint32_t (*add)(uint32_t, const uint32_t *, const emulated_tile *,
                                                int),
                                int sums, int left, int right) {
    emulated_tile *c = emulated_configured(sums);
    const emulated_tile *a = emulated_configured(left), *b = emulated_configured(right);
    emulated_require(a != b && c != a && c != b && c->rows == a->rows &&
                     c->row_bytes == b->row_bytes && a->row_bytes == 4 * b->rows);
    for (int row = 0; row < c->rows; row++) {
        for (int column = 0; column < c->row_bytes / 4; column++) {
            c->words[row][column] = add(c->words[row][column], a->words[row], b, column);
        }
    }
}

#define AMX_CONFIGURE(address) emulated_ldtilecfg(address)
#define AMX_RELEASE() memset(emulated_tiles, 0, sizeof emulated_tiles)
#define AMX_LOAD(tile, address, stride) emulated_tileloadd(tile, address, stride)
#define AMX_STORE(tile, address, stride) emulated_tilestored(tile, address, stride)
#define AMX_MULTIPLY(instruction, sums, left, right)                                               \
    emulated_multiply(emulated_##instruction, sums, left, right)

#endif
