/* Runs the layers that the host computes: strided copies, quantisation and dequantisation. */
#include "layers.h"

#define TILE 64
#define CHUNK 32768

void *layer_data(const layer_plan *plan, const ge_call *call, int32_t buffer) {
    const layer_buffer *item = &plan->buffers[buffer];
    switch (item->storage) {
    case STORAGE_INPUT:
        return call->in[item->location]->data;
    case STORAGE_OUTPUT:
        return call->out[item->location]->data;
    case STORAGE_CONSTANT:
        return item->constant;
    default:
        return (char *)call->scratch + item->location;
    }
}

static inline int32_t quantize(float value, float scale, int32_t zero, int32_t lowest) {
    float least = (float)(lowest - zero);
    float units = value / scale;
    units = units > least ? units : least; /* a NaN too, as on the CPU */
    units = units < least + 255 ? units : least + 255;
    return (int32_t)(units + 0x1.8p23F - 0x1.8p23F) + zero; /* rounds ties to even */
}

int32_t layer_quantize(const layer_operand *operand, float value) {
    return quantize(value, operand->scale, operand->zero, operand->type == GE_INT8 ? -128 : 0);
}

typedef struct job {
    const layer *item;
    const void *source;
    void *target;
    int32_t rank; /* of the input, with its axes merged, from the fastest of the result on */
    int64_t shape[LAYER_MAX_RANK + 2], strides[LAYER_MAX_RANK + 2];
} job;

static void convert_chunk(void *context, int64_t index, void *scratch) {
    (void)scratch;
    const job *work = context;
    const layer *item = work->item;
    int64_t first = index * CHUNK;
    int64_t count = ge_min(layer_count(&item->out) - first, CHUNK);
    const layer_operand integers = item->kind == LAYER_QUANTIZE ? item->out : item->in[0];
    uint8_t flip = integers.type == GE_INT8 ? 0x80 : 0;
    int32_t zero = integers.zero + flip;
    if (item->kind == LAYER_QUANTIZE) {
        const float *restrict x = (const float *)work->source + first;
        uint8_t *restrict y = (uint8_t *)work->target + first;
        for (int64_t i = 0; i < count; i++) {
            y[i] = (uint8_t)quantize(x[i], integers.scale, zero, 0) ^ flip;
        }
    } else {
        const uint8_t *restrict x = (const uint8_t *)work->source + first;
        float *restrict y = (float *)work->target + first;
        for (int64_t i = 0; i < count; i++) {
            y[i] = (float)((x[i] ^ flip) - zero) * integers.scale;
        }
    }
}

static void copy_line(const job *work, int64_t to, int64_t to_step, int64_t from, int64_t from_step,
                      int64_t count) {
    if (work->item->out.type == GE_FLOAT32) {
        const float *x = (const float *)work->source + from;
        float *y = (float *)work->target + to;
        for (int64_t i = 0; i < count; i++) {
            y[i * to_step] = x[i * from_step];
        }
        return;
    }
    uint8_t flip = work->item->out.type == work->item->in[0].type ? 0 : 0x80;
    const uint8_t *x = (const uint8_t *)work->source + from;
    uint8_t *y = (uint8_t *)work->target + to;
    for (int64_t i = 0; i < count; i++) {
        y[i * to_step] = x[i * from_step] ^ flip;
    }
}

static int64_t band_rows(const job *work) {
    return TILE * (1 + CHUNK / TILE / work->shape[0] / 8);
}

/* Copies a band of rows from one plane of the result's last two axes, tile by tile. */
static void copy_band(void *context, int64_t index, void *scratch) {
    (void)scratch;
    const job *work = context;
    int64_t width = work->shape[0];
    int64_t height = band_rows(work);
    int64_t bands = ge_ceil_div(work->shape[1], height);
    int64_t top = index % bands * height;
    int64_t to = (index / bands * work->shape[1] + top) * width;
    int64_t from = top * work->strides[1];
    for (int64_t i = 2, rest = index / bands; i < work->rank; rest /= work->shape[i++]) {
        from += rest % work->shape[i] * work->strides[i];
    }
    int64_t rows = ge_min(work->shape[1] - top, height);
    for (int64_t column = 0; width < 8 && column < width; column++) {
        copy_line(work, to + column, width, from + column * work->strides[0], work->strides[1],
                  rows);
    }
    for (int64_t left = 0, span = rows > 1 ? TILE : width; width >= 8 && left < width;
         left += span) {
        for (int64_t row = 0; row < rows; row++) {
            copy_line(work, to + row * width + left, 1,
                      from + row * work->strides[1] + left * work->strides[0], work->strides[0],
                      ge_min(width - left, span));
        }
    }
}

static void merge_axes(job *work, const layer_operand *x) {
    for (int32_t i = x->rank - 1; i >= 0; i--) {
        int32_t last = work->rank - 1;
        if (last >= 0 && x->strides[i] == work->strides[last] * work->shape[last]) {
            work->shape[last] *= x->shape[i];
        } else if (x->shape[i] > 1) {
            work->shape[work->rank] = x->shape[i];
            work->strides[work->rank++] = x->strides[i];
        }
    }
}

void layer_run_on_host(const layer_plan *plan, const ge_call *call, const layer *item) {
    job work = {item, .shape = {1, 1}, .strides = {1, 1}};
    work.source = layer_data(plan, call, item->in[0].buffer);
    work.target = layer_data(plan, call, item->out.buffer);
    int64_t count = layer_count(&item->out);
    if (item->kind != LAYER_COPY) {
        ge_parallel_for(call, ge_ceil_div(count, CHUNK), convert_chunk, &work);
        return;
    }
    merge_axes(&work, &item->in[0]);
    if (work.rank <= 1 && item->in[0].type == item->out.type) {
        memcpy(work.target, work.source, layer_bytes(&item->out));
        return;
    }
    int64_t bands = ge_ceil_div(work.shape[1], band_rows(&work));
    ge_parallel_for(call, count / (work.shape[0] * work.shape[1]) * bands, copy_band, &work);
}
