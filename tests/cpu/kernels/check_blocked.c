/* Checks the GEMMs by blocked weights of 4 and 8 bits, and the widening of those weights. */
#include "check_quantized.h"

#include <gengine/kit/element.h>

typedef struct matrix {
    cpu_blocked_weights packed;
    int64_t columns, width; /* of the matrix, and of a panel */
    int64_t lanes;
    float *plain; /* [depth][columns] */
} matrix;

static int64_t scale_bytes(const cpu_blocked_weights *w, int64_t width) {
    return width * (w->has_short_scales ? 2 : 4);
}

/* The weight that the packed bytes stand for, as kernels/blocked.h lays them out. */
static float weight_at(const matrix *m, int64_t k, int64_t column) {
    const cpu_blocked_weights *w = &m->packed;
    const int64_t own = column % m->width, vector = own / m->lanes, within = k % w->block_size;
    const uint8_t *block =
        w->panels + (column / m->width * w->blocks + k / w->block_size) * w->block_bytes;
    const float *zero = (const float *)(block + scale_bytes(w, m->width)) + own;
    const uint8_t *word =
        (const uint8_t *)(zero + (w->has_zeros + within * w->bits / 32) * m->width);
    const int64_t pair = vector / 2 * m->lanes + own % m->lanes;
    float scale = w->has_short_scales
                      ? ge_bfloat16_to_float(((const uint16_t *)block)[2 * pair + 1 - vector % 2])
                      : ((const float *)block)[own];
    int byte = word[k % 4],
        stored = w->bits == 8 ? (byte ^ 0x80) - 0x80 : byte >> k % 8 / 4 * 4 & 0xf;
    return ((float)stored - (w->has_zeros ? *zero : w->zero)) * scale;
}

static void draw_scales(const cpu_blocked_weights *w, int64_t width, uint8_t *block) {
    for (int64_t j = 0; j < width; j++) {
        const float scale = (float)check_between(-30, 30) / 999;
        if (w->has_short_scales) {
            ((uint16_t *)block)[j] = ge_bfloat16_from_float(scale);
        } else {
            ((float *)block)[j] = scale;
        }
        if (w->has_zeros) {
            ((float *)(block + scale_bytes(w, width)))[j] = (float)check_between(-30, 30) / 4;
        }
    }
}

static matrix any_matrix(const cpu_kernels *table, int bits, int64_t block_size, int64_t columns) {
    cpu_blocked_weights w = {.bits = bits,
                             .depth = check_between(1, 3) * block_size - CHECK_ONE_OF(0, 0, 1, 5),
                             .block_size = block_size,
                             .has_zeros = check_between(0, 1),
                             .has_short_scales = check_between(0, 1),
                             .zero = (float)check_between(0, 15)};
    const int64_t width = table->gemm->nr;
    w.blocks = ge_ceil_div(w.depth, block_size);
    w.block_bytes = scale_bytes(&w, width) + width * (4 * w.has_zeros + block_size * bits / 8);
    const int64_t blocks = ge_ceil_div(columns, width) * w.blocks;
    w.panels = check_random_bytes(blocks * w.block_bytes);
    if (check_between(0, 3) == 0) {
        /* The largest nibbles. Were they the zero point, a result would be nothing but rounding. */
        memset(w.panels, 0xff, blocks * w.block_bytes);
        w.zero = fminf(w.zero, 14);
    }
    for (int64_t i = 0; i < blocks; i++) {
        draw_scales(&w, width, w.panels + i * w.block_bytes);
    }
    matrix m = {w, columns, width, table->gemm->lanes, check_floats(w.depth * columns, 0)};
    for (int64_t i = 0; i < w.depth * columns; i++) {
        m.plain[i] = weight_at(&m, i / columns, i % columns);
    }
    return m;
}

static void round_blocks(const cpu_blocked_weights *w, float limit, float *row) {
    for (int64_t first = 0; first < w->depth; first += w->block_size) {
        const int64_t end = ge_min(first + w->block_size, w->depth);
        float largest = 0;
        for (int64_t k = first; k < end; k++) {
            largest = fmaxf(largest, fabsf(row[k]));
        }
        for (int64_t k = first; k < end && largest > 0; k++) {
            row[k] = rintf(row[k] * (limit / largest)) * (largest / limit);
        }
    }
}

static void check_product(const cpu_kernels *table, const matrix *m, int64_t rows, bool rounds) {
    const cpu_blocked_form *form = rounds ? &table->blocked->rounded : &table->blocked->exact;
    const cpu_blocked_weights *w = &m->packed;
    const int64_t count = rows * m->columns, stride = cpu_staged_floats(w);
    float *x = check_floats(rows * w->depth, 1), *staged = check_bytes(4 * rows * stride);
    float *wanted = check_floats(count, 0), level = (float)check_between(0, 1);
    for (int64_t k = 0; rows > 1 && k < ge_min(w->block_size, w->depth); k++) {
        x[k] = level; /* a block of zeros, or one that gives the largest sums */
    }
    for (int64_t row = 0; row < rows; row++) {
        form->stage(w, x + row * w->depth, staged + row * stride);
        if (rounds) {
            round_blocks(w, w->bits == 8 ? table->blocked->largest_for_bytes : 127,
                         x + row * w->depth);
        }
    }
    cpu_blocked_gemm job = {w,          rows,
                            m->columns, w->panels,
                            staged,     check_bytes(4 * count),
                            m->columns, check_epilogue(rows, m->columns)};
    for (int64_t i = 0; i < count; i++) {
        double sum = 0;
        for (int64_t k = 0; k < w->depth; k++) {
            sum += (double)x[i / m->columns * w->depth + k] *
                   m->plain[k * m->columns + i % m->columns];
        }
        wanted[i] = check_apply_epilogue(&job.epilogue, sum, i / m->columns, i % m->columns);
    }
    form->multiply(&job);
    check_close(job.output, wanted, count, 2e-5);
}

static void check_widening(const cpu_kernels *table, const matrix *m) {
    const cpu_blocked_weights *w = &m->packed;
    const int64_t columns = ge_min(m->columns, m->width),
                  width = ge_round_up(columns, table->gemm->lanes);
    float *wide = check_bytes(4 * w->blocks * w->block_size * width);
    table->blocked->widen(w, w->panels, w->blocks, columns, wide);
    for (int64_t k = 0; k < w->depth; k++) {
        check_same(wide + k * width, m->plain + k * m->columns, 4 * columns);
    }
}

void check_blocked(const cpu_kernels *table) {
    for (int64_t size = CPU_SMALLEST_BLOCK; size <= CPU_LARGEST_BLOCK; size *= 2) {
        for (int64_t rows = 1; rows <= 9; rows++) {
            for (int bits = 4; bits <= 8; bits += 4) {
                int64_t columns = check_between(5, CHECK_ONE_OF(2, 2, 19) * table->gemm->nr + 3);
                check_case("%d bits, blocks of %d, %d x %d", bits, (int)size, (int)rows,
                           (int)columns);
                matrix m = any_matrix(table, bits, size, columns);
                check_widening(table, &m);
                check_product(table, &m, rows, false);
                if (size >= CPU_ROUNDED_GROUP) {
                    check_product(table, &m, rows, true);
                }
            }
        }
    }
}
