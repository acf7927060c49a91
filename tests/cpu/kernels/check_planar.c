/* Checks the kernels on channels-first planes: sliding windows, and bilinear samples. */
#include "check.h"

#include <math.h>

static void check_taking(const cpu_planar_kernels *kernels, int64_t step, int64_t count) {
    check_case("every %d, %d times", (int)step, (int)count);
    int64_t length = (count - 1) * step + 1;
    float *x = check_floats(2 * length, 1), *want = check_floats(2 * count, 0),
          *got = check_floats(2 * count, 1);
    for (int64_t i = 0; i < 2 * count; i++) {
        want[i] = x[i / count * length + i % count * step];
    }
    kernels->take_every(step, 2, count, x, length, got, count);
    check_close(got, want, 2 * count, 0);
}

static void check_slide(const cpu_kernels *table, cpu_layer_kind kind, int64_t rows,
                        int64_t width) {
    enum { TAPS = 5 };
    check_case("kind %d on %d x %d", kind, (int)rows, (int)width);
    const int64_t pitch = width + 3, offsets[TAPS] = {0, 1, 3, pitch, pitch + 2};
    float *want = check_floats(rows * width, 0);
    cpu_planar p = {kind,
                    rows,
                    width,
                    TAPS,
                    check_floats((rows + 1) * pitch + table->gemm->lanes, 1),
                    offsets,
                    pitch,
                    check_floats(TAPS, 1),
                    0.5F,
                    check_bytes(rows * width * sizeof(float))};
    for (int64_t i = 0; i < rows * width; i++) {
        double total = kind == CPU_DEPTHWISE ? p.bias : kind == CPU_MAXIMUM ? -INFINITY : 0;
        for (int tap = 0; tap < TAPS; tap++) {
            double x = p.copy[i / width * pitch + i % width + offsets[tap]];
            total = kind == CPU_MAXIMUM
                        ? fmax(total, x)
                        : total + x * (kind == CPU_DEPTHWISE ? p.weights[tap] : 1.0 / TAPS);
        }
        want[i] = (float)total;
    }
    table->planar->slide(&p);
    check_close(p.out, want, rows * width, 1e-6);
}

static double weight_of(const cpu_sampling *job, double point, int64_t size, int64_t pixel) {
    double last = (double)size - 1;
    double at = job->aligns_corners ? (point + 1) / 2 * last : ((point + 1) * (last + 1) - 1) / 2;
    return fmax(1 - fabs((job->extends_border ? fmin(fmax(at, 0), last) : at) - (double)pixel), 0);
}

static void check_sample(const cpu_sample_kernels *kernels, int64_t points) {
    cpu_sampling job = {.points = points,
                        .planes = 2,
                        .height = check_between(2, 6),
                        .width = check_between(2, 6),
                        .aligns_corners = check_between(0, 1),
                        .extends_border = check_between(0, 1),
                        .out_stride = points};
    check_case("%d samples of %d x %d", (int)points, (int)job.height, (int)job.width);
    int64_t size = job.height * job.width;
    float *grid = check_floats(2 * points, 2), *in = check_floats(2 * size, 1),
          *want = check_floats(2 * points, 0);
    grid[check_between(0, 2 * points - 1)] = check_between(0, 1) ? 3e38F : -INFINITY;
    job.grid = grid;
    job.in = in;
    job.out = check_bytes(2 * points * sizeof(float));
    for (int64_t i = 0; i < 2 * points; i++) {
        for (int64_t k = 0; k < size; k++) {
            want[i] +=
                (float)(in[i / points * size + k] *
                        weight_of(&job, grid[i % points * 2], job.width, k % job.width) *
                        weight_of(&job, grid[i % points * 2 + 1], job.height, k / job.width));
        }
    }
    kernels->sample(&job);
    for (int64_t i = 0; i < 2 * points; i++) {
        check_that(fabsf(job.out[i] - want[i]) <= 2e-6F, "sample %d is %g, not %g", (int)i,
                   job.out[i], want[i]);
    }
}

void check_planar(const cpu_kernels *table) {
    for (int64_t count = 1; count <= 70; count += count < 18 ? 1 : 13) {
        for (int64_t step = 1; step <= 5; step++) {
            check_taking(table->planar, step, count);
        }
        for (cpu_layer_kind kind = CPU_DEPTHWISE; kind <= CPU_AVERAGE; kind++) {
            check_slide(table, kind, check_between(1, 3), count);
        }
        check_sample(table->sample, count);
    }
    check_sample(table->sample, CPU_SAMPLED_POINTS);
}
