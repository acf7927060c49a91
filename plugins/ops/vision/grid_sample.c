/* GridSample and AffineGrid. A grid's coordinates run from -1 to 1, the last axis first. */
#include "primitives/interpolate.h"
#include "primitives/iterator.h"
#include "primitives/op.h"

#include <gengine/kit/window.h>

#define SAMPLE_NS 2.0
#define AFFINE_POINTS 256

/* In the order of the schemas' choices. */
enum { NEAREST, LINEAR, CUBIC };
enum { ZEROS, BORDER, REFLECTION };

typedef struct sample_plan {
    int mode, padding;
    bool aligns_corners;
} sample_plan;

static ge_status infer_sample(ge_call *call) {
    const ge_tensor *x = call->in[0];
    ge_tensor *y = call->out[0];
    ge_tensor wanted;
    GE_TRY(ops_check_min_rank(call, x, "X", 3));
    GE_TRY(ge_set_rank(call, &wanted, x->rank));
    wanted.shape[0] = x->shape[0];
    wanted.shape[x->rank - 1] = x->rank - 2;
    GE_TRY(ops_check_shape(call, call->in[1], "grid", wanted.rank, wanted.shape));
    ge_copy_shape(y, x);
    memcpy(y->shape + 2, call->in[1]->shape + 1, (x->rank - 2) * sizeof *y->shape);
    return GE_OK;
}

static ge_status prepare_sample(ge_call *call, ge_setup *setup) {
    sample_plan plan = {(int)ge_node_int(call->node, "mode"),
                        (int)ge_node_int(call->node, "padding_mode"),
                        ge_node_int(call->node, "align_corners")};
    setup->cost_ns = 50 + SAMPLE_NS * (double)ge_tensor_count(call->out[0]);
    return ge_call_keep(call, &plan, sizeof plan);
}

/* Brings a position into the axis, unless the padding is zeros. */
static inline double pad(const sample_plan *plan, double position, int64_t size) {
    double last = (double)size - 1;
    if (plan->padding == REFLECTION) {
        double margin = plan->aligns_corners ? 0 : 0.5;
        double span = last + 2 * margin;
        position = span > 0 ? fabs(remainder(position + margin, 2 * span)) - margin : 0;
    }
    return plan->padding == ZEROS ? position
           : !(position > 0)      ? 0
           : position < last      ? position
                                  : last;
}

static void find_taps(const sample_plan *plan, double point, int64_t size, ops_taps *taps) {
    double at = plan->aligns_corners ? (point + 1) / 2 * ((double)size - 1)
                                     : ((point + 1) * (double)size - 1) / 2;
    taps->count = 0;
    if (plan->mode == LINEAR) {
        ops_linear_taps(taps, pad(plan, at, size), size);
    } else if (plan->mode ==
               NEAREST) { /* in float32, so that near-ties fall as in other runtimes */
        ops_add_tap(taps, pad(plan, rintf((float)at), size), size, 1);
    } else {
        double below = floor(at);
        for (int shift = -1; shift <= 2; shift++) {
            ops_add_tap(taps, pad(plan, below + shift, size), size,
                        ops_cubic_weight(at - below - shift, -0.75));
        }
    }
}

/* An item is up to OPS_RESULTS points in up to OPS_PLANES channels of one image. */
static void sample_points(const ge_call *call, const void *context, int64_t first, int64_t end,
                          void *scratch) {
    (void)context, (void)scratch;
    const ge_tensor *x = call->in[0];
    const ge_tensor *y = call->out[0];
    int32_t rank = x->rank - 2;
    int64_t points = ge_count_axes(y, 2, y->rank), runs = ge_ceil_div(points, OPS_RESULTS);
    int64_t blocks = ge_ceil_div(x->shape[1], OPS_PLANES);
    for (int64_t item = first; item < end; item++) {
        int64_t image = item / runs / blocks, channel = item / runs % blocks * OPS_PLANES;
        int64_t point = item % runs * OPS_RESULTS, count = ge_min(OPS_RESULTS, points - point);
        double grid[OPS_RESULTS * GE_WINDOW_MAX_RANK];
        ops_sampler sampler;
        ops_sampler_init(&sampler, x, rank, image * x->shape[1] + channel, x->shape[1] - channel);
        ops_load_n(call, call->in[1], (image * points + point) * rank, 1, count * rank, grid);
        for (int64_t i = 0; i < count && (rank <= 3 || !ge_call_cancelled(call)); i++) {
            ops_taps taps[GE_WINDOW_MAX_RANK];
            for (int32_t axis = 0; axis < rank; axis++) {
                find_taps(call->prepared, grid[(i + 1) * rank - 1 - axis], x->shape[axis + 2],
                          &taps[axis]);
            }
            ops_sampler_next(&sampler, 0);
            ops_sampler_add(&sampler, taps, 1);
        }
        ops_sampler_store(&sampler, y, sampler.first_plane * points + point, points);
    }
}

static ge_status run_sample(ge_call *call) {
    const ge_tensor *y = call->out[0];
    int64_t runs = ge_ceil_div(ge_count_axes(y, 2, y->rank), OPS_RESULTS);
    ge_parallel_items(call, y->shape[0] * ge_ceil_div(y->shape[1], OPS_PLANES) * runs,
                      OPS_RESULTS * (15 + SAMPLE_NS * (double)ge_min(y->shape[1], OPS_PLANES)),
                      false, sample_points, NULL);
    return GE_OK;
}

static ge_status infer_affine(ge_call *call) {
    ge_tensor *grid = call->out[0];
    ge_tensor image;
    GE_TRY(ops_read_shape(call, 1, "size", &image));
    if (image.rank < 0) {
        return GE_OK;
    }
    if (image.rank != 4 && image.rank != 5) {
        return ge_call_fail(call, "size needs 4 or 5 values, but has %d", image.rank);
    }
    int32_t rank = image.rank - 2;
    grid->rank = image.rank;
    grid->shape[0] = image.shape[0];
    memcpy(grid->shape + 1, image.shape + 2, rank * sizeof *grid->shape);
    grid->shape[rank + 1] = rank;
    return ops_check_shape(call, call->in[0], "theta", GE_COUNTED(image.shape[0], rank, rank + 1));
}

static double normalized(const ge_call *call, int64_t index, int64_t size) {
    double twice = 2 * (double)index;
    return (ge_node_int(call->node, "align_corners") ? twice / fmax((double)size - 1, 1)
                                                     : (twice + 1) / (double)size) -
           1;
}

/* Writes some columns of every row of one image. */
static void map_columns(const ge_call *call, int64_t image, int64_t column, int64_t count) {
    const ge_tensor *grid = call->out[0];
    int32_t rank = grid->rank - 2;
    int64_t width = grid->shape[rank], height = grid->shape[rank - 1];
    int64_t rows = ge_count_axes(grid, 1, rank);
    double theta[3 * 4], terms[AFFINE_POINTS * 3] = {0}, values[AFFINE_POINTS * 3];
    ops_load_n(call, call->in[0], image * rank * (rank + 1), 1, rank * (rank + 1), theta);
    for (int64_t i = 0; i < count * rank; i++) {
        terms[i] = theta[i % rank * (rank + 1)] * normalized(call, column + i / rank, width);
    }
    GE_FOR_ROWS(call, row, rows, count * rank + 32) {
        double y = normalized(call, row % height, height), shifts[6];
        double z = rank == 3 ? normalized(call, row / height, grid->shape[1]) : 0;
        for (int i = 0; i < 6; i++) { /* as many as hold whole points of either rank */
            const double *line = theta + i % rank * (rank + 1);
            shifts[i] = line[1] * y + (rank == 3 ? line[2] * z : 0) + line[rank];
        }
        for (int64_t i = 0; i < count * rank; i += 6) {
            _Pragma("GCC unroll 6") for (int k = 0; k < 6; k++) {
                values[i + k] = terms[i + k] + shifts[k];
            }
        }
        ops_store_n(call, grid, ((image * rows + row) * width + column) * rank, 1, count * rank,
                    values);
    }
}

static ge_status run_affine(ge_call *call) {
    const ge_tensor *grid = call->out[0];
    for (int64_t image = 0; image < grid->shape[0] && !ge_call_cancelled(call); image++) {
        GE_FOR_CHUNKS(call, first, end, grid->shape[grid->rank - 2], AFFINE_POINTS) {
            map_columns(call, image, first, end - first);
        }
    }
    return GE_OK;
}

#define GRID_SAMPLE(SINCE, MODES)                                                                  \
    OP("GridSample", SINCE, "X:T grid:float|bfloat16", "Y:T", "T:any|bfloat16",                    \
       "align_corners:int=0 padding_mode:zeros|border|reflection=zeros " MODES,                    \
       "Interpolates the input at each place of a grid.", .infer = infer_sample,                   \
       .kernel = {.run = run_sample, .prepare = prepare_sample})

static const ge_op ops[] = {
    GRID_SAMPLE(16, "mode:nearest|bilinear|bicubic=bilinear"),
    GRID_SAMPLE(20, "mode:nearest|linear|cubic=linear"),
    OP("AffineGrid", 20, "theta:T size!:int64", "grid:T", "T:float|bfloat16", "align_corners:int=0",
       "The places to which an affine map takes the elements of an image.", .infer = infer_affine,
       .kernel.run = run_affine),
};

const ops_family ops_grid_sample_family = {OPS(ops)};
