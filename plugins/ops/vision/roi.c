/* Pools over regions of interest: RoiAlign and MaxRoiPool. */
#include "primitives/interpolate.h"
#include "primitives/iterator.h"
#include "primitives/op.h"

#include <gengine/kit/window.h>

/* ---- RoiAlign ---- */

enum { AVERAGE, MAXIMUM };

/* One axis of a region. */
typedef struct roi_axis {
    float start, bin;
    int64_t samples; /* in each bin */
} roi_axis;

static ge_status check_operands(const ge_call *call, int64_t columns) {
    GE_TRY(ops_check_rank(call, call->in[0], "X", 4));
    return ops_check_shape(call, call->in[1], "rois", GE_COUNTED(GE_UNKNOWN, columns));
}

static ge_status infer_align(ge_call *call) {
    int64_t height;
    int64_t width;
    int64_t samples;
    GE_TRY(check_operands(call, 4));
    GE_TRY(ge_read_count(call, "output_height", 1, &height));
    GE_TRY(ge_read_count(call, "output_width", 1, &width));
    GE_TRY(ge_read_count(call, "sampling_ratio", INT32_MIN, &samples));
    int64_t regions = call->in[1]->shape[0];
    ge_set_shape(call->out[0], GE_COUNTED(regions, call->in[0]->shape[1], height, width));
    return ops_check_shape(call, call->in[2], "batch_indices", GE_COUNTED(regions));
}

/* In float32, so that a whole number of samples comes out as in other runtimes. */
static roi_axis divide_into_bins(const ge_call *call, int64_t region, int axis) {
    bool is_centered = ge_node_int(call->node, "coordinate_transformation_mode");
    float scale = (float)ge_node_float(call->node, "spatial_scale");
    float shift = is_centered ? 0.5F : 0;
    float start = (float)ops_load(call->in[1], 4 * region + 1 - axis) * scale - shift;
    float size = (float)ops_load(call->in[1], 4 * region + 3 - axis) * scale - shift - start;
    float bin = (is_centered ? size : fmaxf(size, 1)) / (float)call->out[0]->shape[2 + axis];
    int64_t samples = ge_node_int(call->node, "sampling_ratio");
    return (roi_axis){start, bin,
                      samples > 0 ? samples : (int64_t)fminf(fmaxf(ceilf(bin), 0), 0x1p31F)};
}

/* Within one element of the image, a sample moves to its edge. Its position is found in float32, as
 * in other runtimes, so that the same samples lie just that far out. */
static void find_taps(const roi_axis *along, int64_t bin, int64_t sample, int64_t size,
                      ops_taps *taps) {
    float at = along->start + (float)bin * along->bin +
               ((float)sample + 0.5F) * along->bin / (float)along->samples;
    taps->count = 0;
    if (at >= -1 && at <= (float)size) {
        double inside = at < 0 ? 0 : at, last = (double)size - 1;
        ops_linear_taps(taps, inside < last ? inside : last, size);
    }
}

/* For a maximum, ONNX takes the largest of the four weighted neighbours, and not of their sum. */
static void sample_bin(const ge_call *call, const roi_axis axes[2], int64_t bin,
                       ops_sampler *sampler) {
    const int64_t *sizes = call->in[0]->shape + 2, width = call->out[0]->shape[3];
    int64_t samples = axes[0].samples * axes[1].samples, row = bin / width, column = bin % width;
    bool has_zero = false;
    ops_sampler_next(sampler, sampler->takes_maximum && samples ? -INFINITY : 0);
    GE_FOR_ROWS(call, i, axes[0].samples, 4 * OPS_PLANES * axes[1].samples) {
        ops_taps taps[2];
        find_taps(&axes[0], row, i, sizes[0], &taps[0]);
        GE_FOR_ROWS(call, k, axes[1].samples, 4 * OPS_PLANES) {
            find_taps(&axes[1], column, k, sizes[1], &taps[1]);
            ops_sampler_add(sampler, taps, sampler->takes_maximum ? 1 : 1 / (double)samples);
            has_zero = has_zero || taps[0].count * taps[1].count < 4;
        }
    }
    for (int64_t k = 0; has_zero && sampler->takes_maximum && k < sampler->planes; k++) {
        double *value = &sampler->values[k][sampler->results - 1];
        *value = fmax(*value, 0);
    }
}

/* A task takes up to OPS_PLANES channels of one region. */
static void align_planes(void *context, int64_t index, void *scratch) {
    (void)scratch;
    const ge_call *call = context;
    const ge_tensor *x = call->in[0];
    const ge_tensor *y = call->out[0];
    /* Regions come first, so that the same planes stay in the cache. */
    int64_t region = index % y->shape[0], channel = index / y->shape[0] * OPS_PLANES;
    int64_t bins = y->shape[2] * y->shape[3];
    roi_axis axes[] = {divide_into_bins(call, region, 0), divide_into_bins(call, region, 1)};
    ops_sampler sampler;
    ops_sampler_init(&sampler, x, 2, ops_load_int(call->in[2], region) * x->shape[1] + channel,
                     x->shape[1] - channel);
    sampler.takes_maximum = ge_node_int(call->node, "mode") == MAXIMUM;
    GE_FOR_CHUNKS(call, first, end, bins, OPS_RESULTS) {
        for (int64_t bin = first; bin < end && !ge_call_cancelled(call); bin++) {
            sample_bin(call, axes, bin, &sampler);
        }
        ops_sampler_store(&sampler, y, (region * x->shape[1] + channel) * bins + first, bins);
    }
}

static ge_status run_align(ge_call *call) {
    const ge_tensor *x = call->in[0];
    /* The time grows with a region's area, which nothing else bounds. */
    int64_t most = 16 * ge_max(ge_max(x->shape[2], x->shape[3]), 64);
    GE_TRY(ge_check_range(call, call->in[2], "batch_indices", 0, x->shape[0] - 1));
    GE_FOR_ROWS(call, i, 2 * call->in[1]->shape[0], 8) {
        if (divide_into_bins(call, i / 2, (int)(i % 2)).samples > most) {
            return ge_call_fail(
                call, "region %" PRId64 " needs over %" PRId64 " samples along a bin", i / 2, most);
        }
    }
    ge_parallel_for(call, call->in[1]->shape[0] * ge_ceil_div(x->shape[1], OPS_PLANES),
                    align_planes, call);
    return GE_OK;
}

/* ---- MaxRoiPool ---- */

static ge_status infer_pool(ge_call *call) {
    int64_t size[2];
    GE_TRY(check_operands(call, 5));
    if (!ge_window_read_list(call->node, "pooled_shape", 2, 1, size)) {
        return ge_call_fail(call, "pooled_shape needs two sizes from 1 to 2^31 - 1");
    }
    ge_set_shape(call->out[0],
                 GE_COUNTED(call->in[1]->shape[0], call->in[0]->shape[1], size[0], size[1]));
    return GE_OK;
}

/* The first element of a bin along an axis, and the one after its last. */
static void bound_bin(const ge_call *call, int64_t region, int axis, int64_t bin, int64_t *bounds) {
    float scale = (float)ge_node_float(call->node, "spatial_scale");
    float start = roundf((float)ops_load(call->in[1], 5 * region + 2 - axis) * scale);
    float end = roundf((float)ops_load(call->in[1], 5 * region + 4 - axis) * scale);
    float step = fmaxf(end - start + 1, 1) / (float)call->out[0]->shape[2 + axis];
    float edges[] = {floorf((float)bin * step), ceilf((float)(bin + 1) * step)};
    for (int i = 0; i < 2; i++) {
        bounds[i] = (int64_t)fmin(fmax(start + edges[i], 0), (double)call->in[0]->shape[2 + axis]);
    }
}

static void pool_bin(void *context, int64_t index, void *scratch) {
    (void)scratch;
    const ge_call *call = context;
    const ge_tensor *x = call->in[0];
    int64_t at[4];
    int64_t rows[2];
    int64_t columns[2];
    ops_unravel(index, 4, call->out[0]->shape, at);
    bound_bin(call, at[0], 0, at[2], rows);
    bound_bin(call, at[0], 1, at[3], columns);
    int64_t plane = ops_load_int(call->in[1], 5 * at[0]) * x->shape[1] + at[1];
    double largest = rows[0] < rows[1] && columns[0] < columns[1] ? -INFINITY : 0;
    int64_t work = 0;
    for (int64_t row = rows[0]; row < rows[1] && !ge_poll(call, &work, 1); row++) {
        for (int64_t column = columns[0]; column < columns[1] && !ge_poll(call, &work, 1);
             column++) {
            largest =
                fmax(largest, ops_load(x, (plane * x->shape[2] + row) * x->shape[3] + column));
        }
    }
    ops_store(call->out[0], index, largest);
}

static ge_status run_pool(ge_call *call) {
    GE_FOR_ELEMENTS(call, region, call->in[1]->shape[0]) {
        int64_t image = ops_load_int(call->in[1], 5 * region);
        if (image < 0 || image >= call->in[0]->shape[0]) {
            return ge_call_fail(call, "a region names image %" PRId64 " of an input of shape %s",
                                image, GE_SHAPE_TEXT(call->in[0]));
        }
    }
    GE_TRY(ops_check_cancelled(call));
    ge_parallel_for(call, ge_tensor_count(call->out[0]), pool_bin, call);
    return GE_OK;
}

#define ROI_ALIGN(SINCE, TRANSFORMATION)                                                           \
    OP("RoiAlign", SINCE, "X:T rois:T batch_indices:int64", "Y:T", "T:float|bfloat16",             \
       "mode:avg|max=avg output_height:int=1 output_width:int=1 sampling_ratio:int=0 "             \
       "spatial_scale:float=1 "                                                                    \
       "coordinate_transformation_mode:output_half_pixel|half_pixel=" TRANSFORMATION,              \
       "Pools interpolated samples from the bins of each region.", .infer = infer_align,           \
       .kernel.run = run_align)

static const ge_op ops[] = {
    ROI_ALIGN(10, "output_half_pixel"),
    ROI_ALIGN(16, "half_pixel"),
    OP("MaxRoiPool", 1, "X:T rois:T", "Y:T", "T:float|bfloat16",
       "pooled_shape:ints spatial_scale:float=1", "The largest element in each bin of each region.",
       .infer = infer_pool, .kernel.run = run_pool),
};

const ops_family ops_roi_family = {OPS(ops)};
