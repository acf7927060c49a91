/* The transform of one signal at a time, for long or few signals. */
#include "fft.h"

#include <gengine/kit/parallel.h>
#include <math.h>

int64_t sound_count_rows(int64_t length) {
    int64_t rows = (int64_t)sqrt((double)length);
    while (length % rows) {
        rows--;
    }
    return rows;
}

static size_t line_bytes(const sound_long_fft *plan) {
    return ge_round_up(2 * plan->padded * (int64_t)sizeof(float), 64);
}

/* The last lanes overlap those before, and write the same numbers again. */
static void transform_matrix(const ge_call *call, const sound_kernels *kernels,
                             const sound_long_fft *plan, float *line) {
    float *spare = line + line_bytes(plan) / sizeof(float);
    void *vectors = spare + line_bytes(plan) / sizeof(float);
    int64_t rows = plan->down.length, columns = plan->across.length, lanes = kernels->lanes;
    int64_t done = 0;
    for (int64_t i = 0; i < columns && !(call && ge_poll(call, &done, rows * lanes)); i += lanes) {
        kernels->transform_columns(plan, ge_min(i, columns - lanes), line, spare, vectors);
    }
    for (int64_t i = 0; i < rows && !(call && ge_poll(call, &done, columns * lanes)); i += lanes) {
        kernels->transform_rows(plan, ge_min(i, rows - lanes), spare, line, vectors);
    }
}

/* Multiplies the start of a line by another, with its imaginary parts times `before` and the
 * product's times `after`. */
static void multiply(float *line, const float *other, int64_t size, int64_t count, float before,
                     float after) {
    for (int64_t i = 0; i < count; i++) {
        float real = line[i], imaginary = before * line[size + i];
        line[i] = real * other[i] - imaginary * other[size + i];
        line[size + i] = after * (real * other[size + i] + imaginary * other[i]);
    }
}

void sound_run_long_fft(const ge_call *call, const sound_kernels *kernels,
                        const sound_long_fft *plan, float *work) {
    int64_t length = plan->length, size = plan->padded;
    if (plan->chirp) {
        multiply(work, plan->chirp, size, length, 1, 1);
        memset(work + length, 0, (size - length) * sizeof *work);
        memset(work + size + length, 0, (size - length) * sizeof *work);
        transform_matrix(call, kernels, plan, work);
        /* The inverse is the transform between two conjugations. */
        multiply(work, plan->response, size, size, 1, -1);
    }
    transform_matrix(call, kernels, plan, work);
    if (plan->chirp) {
        multiply(work, plan->chirp, size, length, -1, 1);
    }
}

/* By a recurrence in double precision, since a sine for each would take longer than a run. */
static void fill_twiddles(float *twiddles, int64_t rows, int64_t columns) {
    int64_t size = rows * columns;
    for (int64_t row = 0; row < rows; row++) {
        double angle = -2 * M_PI * (double)row / (double)size, c = cos(angle), s = sin(angle);
        double real = 1, imaginary = 0;
        for (int64_t i = row * columns; i < (row + 1) * columns; i++) {
            twiddles[i] = (float)real;
            twiddles[size + i] = (float)imaginary;
            double next = real * c - imaginary * s;
            imaginary = real * s + imaginary * c;
            real = next;
        }
    }
}

static ge_status plan_bluestein(ge_call *call, const sound_kernels *kernels, sound_long_fft *plan) {
    int64_t size = plan->padded;
    float *chirp = ge_call_allocate(call, line_bytes(plan));
    float *response = ge_call_allocate(call, plan->work_bytes);
    if (!chirp || !response) {
        return GE_NO_MEMORY;
    }
    for (int64_t i = 0; i < plan->length; i++) {
        sound_complex number = sound_chirp(i, plan->length);
        int64_t mirrored = (size - i) % size;
        chirp[i] = number.real;
        chirp[size + i] = number.imaginary;
        response[i] = response[mirrored] = number.real / (float)size;
        response[size + i] = response[size + mirrored] = -number.imaginary / (float)size;
    }
    transform_matrix(NULL, kernels, plan, response);
    plan->chirp = chirp;
    plan->response = response;
    plan->cost_ns *= 2;
    return GE_OK;
}

ge_status sound_plan_long_fft(ge_call *call, const sound_kernels *kernels, int64_t length,
                              sound_long_fft *plan) {
    *plan = (sound_long_fft){.length = length, .padded = length};
    if (sound_count_rows(length) < SOUND_MOST_LANES) {
        plan->padded = sound_convolution_length(length, SOUND_MOST_LANES * SOUND_MOST_LANES);
    }
    int64_t rows = sound_count_rows(plan->padded), columns = plan->padded / rows;
    GE_TRY(sound_plan_transform(call, kernels, SOUND_COMPLEX, rows, &plan->down));
    GE_TRY(sound_plan_transform(call, kernels, SOUND_COMPLEX, columns, &plan->across));
    float *twiddles = ge_call_allocate(call, line_bytes(plan));
    if (!twiddles) {
        return GE_NO_MEMORY;
    }
    fill_twiddles(twiddles, rows, columns);
    plan->twiddles = twiddles;
    plan->work_bytes =
        2 * line_bytes(plan) + ge_max(plan->down.work_bytes, plan->across.work_bytes);
    plan->cost_ns = (columns * plan->down.cost_ns + rows * plan->across.cost_ns) / kernels->lanes;
    return plan->padded > length ? plan_bluestein(call, kernels, plan) : GE_OK;
}
