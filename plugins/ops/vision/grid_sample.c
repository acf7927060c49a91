/* GridSample and AffineGrid. A grid's coordinates run from -1 to 1, the last axis first. */
#include "primitives/gemm.h"
#include "primitives/interpolate.h"
#include "primitives/iterator.h"

#include <gengine/kit/window.h>

#define SAMPLE_NS 6.0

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
static double pad(const sample_plan *plan, double position, int64_t size) {
    double last = (double)size - 1;
    if (plan->padding == REFLECTION) {
        double margin = plan->aligns_corners ? 0 : 0.5;
        double span = last + 2 * margin;
        position = span > 0 ? fabs(remainder(position + margin, 2 * span)) - margin : 0;
    }
    return plan->padding == ZEROS ? position : fmin(fmax(position, 0), last);
}

static ops_taps find_taps(const sample_plan *plan, double point, int64_t size) {
    double at = plan->aligns_corners ? (point + 1) / 2 * ((double)size - 1)
                                     : ((point + 1) * (double)size - 1) / 2;
    ops_taps taps = {0};
    if (plan->mode == LINEAR) {
        return ops_linear_taps(pad(plan, at, size), size);
    }
    if (plan->mode == NEAREST) { /* in float32, so that near-ties fall as in other runtimes */
        ops_add_tap(&taps, pad(plan, rintf((float)at), size), size, 1);
    }
    for (int shift = -1; plan->mode == CUBIC && shift <= 2; shift++) {
        ops_add_tap(&taps, pad(plan, floor(at) + shift, size), size,
                    ops_cubic_weight(at - floor(at) - shift, -0.75));
    }
    return taps;
}

static void sample_points(const ge_call *call, const void *context, int64_t first, int64_t end,
                          void *scratch) {
    (void)context, (void)scratch;
    const ge_tensor *x = call->in[0];
    const ge_tensor *y = call->out[0];
    int32_t rank = x->rank - 2;
    int64_t points = ge_count_axes(y, 2, y->rank);
    for (int64_t index = first; index < end; index++) {
        ops_taps taps[GE_WINDOW_MAX_RANK];
        for (int32_t axis = 0; axis < rank; axis++) {
            double point = ops_load(call->in[1], index * rank + rank - 1 - axis);
            taps[axis] = find_taps(call->prepared, point, x->shape[axis + 2]);
        }
        GE_FOR_ROWS(call, block, ge_ceil_div(x->shape[1], OPS_PLANES), OPS_PLANES << rank) {
            int64_t channel = block * OPS_PLANES;
            ops_planes planes = {x, index / points * x->shape[1] + channel,
                                 ge_min(x->shape[1] - channel, OPS_PLANES), rank, x->shape + 2};
            double sums[OPS_PLANES];
            memset(sums, 0, planes.count * sizeof *sums);
            ops_sample(&planes, taps, 1, sums);
            ops_store_n(call, y, planes.first * points + index % points, points, planes.count,
                        sums);
        }
    }
}

static ge_status run_sample(ge_call *call) {
    int64_t channels = call->in[0]->shape[1];
    ge_parallel_items(call, ge_tensor_count(call->out[0]) / channels,
                      30 + SAMPLE_NS * (double)channels, false, sample_points, NULL);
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

static ge_status run_affine(ge_call *call) {
    const ge_tensor *grid = call->out[0];
    int32_t rank = grid->rank - 2;
    bool aligns_corners = ge_node_int(call->node, "align_corners");
    int64_t points = ge_tensor_count(grid) / rank;
    GE_FOR_ROWS(call, index, points, rank * rank) {
        int64_t coordinates[GE_MAX_RANK];
        double point[GE_MAX_RANK];
        ops_unravel(index, rank + 1, grid->shape, coordinates);
        for (int32_t i = 0; i < rank; i++) {
            double size = (double)grid->shape[rank - i];
            double twice = 2 * (double)coordinates[rank - i];
            point[i] = (aligns_corners ? twice / fmax(size - 1, 1) : (twice + 1) / size) - 1;
        }
        point[rank] = 1;
        for (int32_t i = 0; i < rank; i++) {
            ops_store(grid, index * rank + i,
                      ops_dot(call, call->in[0], (coordinates[0] * rank + i) * (rank + 1), point,
                              rank + 1));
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
