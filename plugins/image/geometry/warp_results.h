/* A part of warp_tiles.h: scales a row of samples, and writes it in the result's layout. */
#include "warp_samples.h"

/* A row of samples: `upper`, or with a `lower` a mix of the two, which is made as it is read. */
typedef struct blend {
    const planes *upper, *lower;
    float share;
} blend;

INLINE vec read_blend(blend row, int c, int v) {
    return row.lower ? vec_mix(row.upper->at[c][v], row.lower->at[c][v], vec_set(row.share))
                     : row.upper->at[c][v];
}

/* Writes whole vectors of `channels` planes from `first` on, with `step` floats to a pixel. */
INLINE void scale_as(const tile *self, blend row, int first, int channels, float *restrict out,
                     int64_t step) {
    vec scale[GROUP], bias[GROUP], values[GROUP];
    UNROLL for (int c = 0; c < channels; c++) {
        scale[c] = vec_set(self->plan->scale[self->channel + first + c]);
        bias[c] = vec_set(self->plan->bias[self->channel + first + c]);
    }
    const int vectors = self->vectors;
    _Pragma("GCC unroll 2") for (int v = 0; v < vectors; v++, out += LANES * step) {
        UNROLL for (int c = 0; c < channels; c++) {
            values[c] = vec_fma(read_blend(row, first + c, v), scale[c], bias[c]);
        }
        if (channels == 1) {
            memcpy(out, values, sizeof(vec));
        } else {
            vec_store_pixels(out, step, values, channels);
        }
    }
}

INLINE void scale(const tile *self, blend row, int first, int channels, float *out, int64_t step) {
    switch (channels) {
    case 1:
        scale_as(self, row, first, 1, out, 1);
        break;
    case 2:
        scale_as(self, row, first, 2, out, 2);
        break;
    case 3:
        scale_as(self, row, first, 3, out, 3);
        break;
    default:
        scale_as(self, row, first, GROUP, out, step);
    }
}

/* For bytes, and for a row that ends within a vector. */
TARGET static void write_buffered(const tile *self, blend row, int first, int channels, char *out) {
    const warp_plan *plan = self->plan;
    vec floats[GROUP * WARP_TILE_WIDTH / LANES];
    uint8_t bytes[GROUP * WARP_TILE_WIDTH];
    scale(self, row, first, channels, (float *)floats, channels);
    for (int v = 0; !plan->writes_floats && v < self->vectors * channels; v++) {
        /* At 2^23 a float has no fraction, so the sum is rounded into its low bits. */
        vec rounded = vec_clamp(floats[v], vec_set(0), vec_set(255)) + 0x1p23F;
        vec_store_bytes(bytes + v * LANES, (vec_bits)rounded);
    }
    size_t size = plan->writes_floats ? sizeof(float) : 1;
    if (plan->pixel_step == channels) {
        memcpy(out, plan->writes_floats ? (void *)floats : bytes, self->width * channels * size);
        return;
    }
    for (int x = 0; x < self->width; x++, out += plan->pixel_step * size) {
        if (plan->writes_floats) {
            memcpy(out, (float *)floats + x * GROUP, GROUP * sizeof(float));
        } else {
            memcpy(out, bytes + x * GROUP, GROUP);
        }
    }
}

INLINE void write_row(const tile *self, blend row, int y) {
    const warp_plan *plan = self->plan;
    int64_t size = plan->writes_floats ? sizeof(float) : 1;
    int together = plan->pixel_step == 1 ? 1 : self->channels;
    for (int c = 0; c < self->channels; c += together) {
        char *out =
            self->out + (y * plan->out_width * plan->pixel_step + c * plan->channel_step) * size;
        if (plan->writes_floats && self->width % LANES == 0) {
            scale(self, row, c, together, (float *)out, plan->pixel_step);
        } else {
            write_buffered(self, row, c, together, out);
        }
    }
}
