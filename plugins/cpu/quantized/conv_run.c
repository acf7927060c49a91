/* Runs an 8-bit convolution block by block. */
#include "conv.h"

static void pack_block(const ge_call *call, const cpu_qconv_plan *plan, int64_t image,
                       ge_range lines, cpu_qpack *job) {
    int64_t first = image * plan->window.input[0] + select_lines(plan, lines, job);
    job->source = (const uint8_t *)call->in[CPU_IN_X]->data + first * job->line_bytes;
    if (plan->weights->layout != CPU_ZIPPED) {
        plan->weights->qgemm->pack_input[plan->weights->layout](job);
    }
}

typedef enum split_state { WHOLE, LOW_BITS, UNZIPPED } split_state;

/* The state of one block while it is multiplied by some panels. */
typedef struct row_block {
    const ge_call *call;
    const cpu_qconv_plan *plan;
    cpu_qpack packed;
    ge_range panels;
    cpu_qgemm job;
    char *output; /* of the first row and column */
    int64_t output_size;
    int32_t *norms;       /* of a burst GEMM's input */
    split_state split_as; /* what a split GEMM has made of the packed input */
} row_block;

static bool is_live(const row_block *work) {
    return !work->plan->has_long_blocks || !ge_call_cancelled(work->call);
}

static void select_panel(row_block *work, const cpu_qpanel *panel) {
    const cpu_qweights *weights = work->plan->weights;
    cpu_qgemm *job = &work->job;
    bool has_next = panel + 1 < weights->panels + weights->panel_count;
    job->column = panel->column;
    job->columns = panel->columns;
    job->steps = panel->steps;
    job->step_offsets = work->plan->step_offsets + panel->first_step;
    job->weights = panel->weights;
    job->bias = panel->bias;
    job->weight_sums = panel->weight_sums;
    job->scales = panel->scales;
    job->output = work->output + panel->column * work->output_size;
    job->prefetch = panel[has_next].weights;
    job->prefetch_bytes = has_next && weights->bytes > SMALL_BLOCK_BYTES ? panel[1].bytes : 0;
}

static void multiply_panel(row_block *work, const cpu_qpanel *panel) {
    const cpu_qconv_plan *plan = work->plan;
    const cpu_qweights *weights = plan->weights;
    const cpu_filter_shape *shape = &weights->shape;
    select_panel(work, panel);
    work->job.input = work->packed.target;
    if (weights->layout == CPU_ZIPPED) {
        cpu_qpack part = work->packed;
        part.source += panel->column;
        part.channels = panel->columns;
        weights->qgemm->pack_input[CPU_ZIPPED](&part);
    } else if (shape->groups > 1) {
        work->job.input += panel->column / shape->filters * shape->channels * plan->element_size;
    }
    if (weights->is_narrow) {
        int16_t *wide = (int16_t *)(work->packed.target + plan->input_bytes);
        weights->qgemm->widen((const int8_t *)panel->weights, panel->bytes, wide);
        work->job.weights = wide;
    }
    cpu_qgemm part = work->job;
    for (int64_t row = 0; row < work->job.rows && is_live(work); row += plan->chunk_rows) {
        part.rows = ge_min(plan->chunk_rows, work->job.rows - row);
        part.row_offsets = work->job.row_offsets + row;
        part.output = (char *)work->job.output + row * part.output_stride * work->output_size;
        if (weights->burst) {
            weights->burst->multiply(&part, &panel->chunks,
                                     work->norms + row / CPU_BURST_ROWS * panel->chunks.count);
        } else {
            weights->qgemm->multiply[weights->layout](&part);
        }
    }
}

/* The scratch holds the packed input, and then a widened panel or the input's norms. */
static void multiply_panels(row_block *work) {
    const cpu_qweights *weights = work->plan->weights;
    if (weights->burst) {
        work->norms = (int32_t *)(work->packed.target + work->plan->input_bytes);
        work->job.input = work->packed.target;
        work->job.step_offsets = work->plan->step_offsets;
        weights->burst->measure_input(&work->job, weights->panels->chunks.count, work->norms);
    }
    for (int64_t i = work->panels.first; i < work->panels.end && is_live(work); i++) {
        multiply_panel(work, &weights->panels[i]);
    }
}

/* The room for a split GEMM's own use, or for its weights as pairs. */
static int64_t split_panel_bytes(const cpu_qweights *weights) {
    return 4 * (CPU_SPLIT_ROWS + 2 * weights->words) * weights->qgemm->nr;
}

/* With more top bits than this, unzipping into pairs is faster than the split GEMM. */
static int64_t most_top_bits(const cpu_qweights *weights, int64_t rows) {
    return rows * weights->words / 4;
}

/* The scratch holds the packed input, twice that for its parts, a panel, and the top bits. */
static void multiply_split_rows(row_block *work) {
    const cpu_qconv_plan *plan = work->plan;
    const cpu_qweights *weights = plan->weights;
    const cpu_qsplit_kernels *kernels = weights->split;
    cpu_qgemm *job = &work->job;
    uint8_t *parts = work->packed.target + plan->input_bytes, *room = parts + 2 * plan->input_bytes;
    cpu_top_bits *top_bits = (cpu_top_bits *)(room + split_panel_bytes(weights));
    int64_t most = most_top_bits(weights, job->rows);
    job->input = work->packed.target;
    select_panel(work, weights->panels);
    cpu_qsplit split = {top_bits, kernels->list_top_bits(job, weights->run_words, most, top_bits),
                        0, room};
    split_state wanted = split.top_count > most ? UNZIPPED : LOW_BITS;
    if (work->split_as != wanted && wanted == UNZIPPED) {
        kernels->unzip(job->input, plan->input_bytes, false, parts);
    } else if (work->split_as != wanted) {
        kernels->keep_low_bits(job->input, plan->input_bytes, parts);
    }
    work->split_as = wanted;
    job->input = parts;
    for (int64_t i = work->panels.first; i < work->panels.end; i++) {
        select_panel(work, &weights->panels[i]);
        if (wanted == UNZIPPED) {
            kernels->unzip(job->weights, weights->panels[i].bytes, true, room);
            job->weights = room;
            job->steps *= 2;
            weights->qgemm->multiply[CPU_PAIRS](job);
        } else {
            split.burst = weights->panels[i].burst;
            kernels->multiply(job, &split);
        }
    }
}

static void multiply_split(row_block *work) {
    cpu_qgemm *job = &work->job;
    for (int64_t left = job->rows; left > 0 && is_live(work); left -= job->rows) {
        job->rows = ge_min(left, CPU_SPLIT_ROWS);
        multiply_split_rows(work);
        job->row_offsets += job->rows;
        work->output += job->rows * job->output_stride * work->output_size;
    }
}

/* An odd number of cache lines, so that the planes do not evict each other. */
static int64_t plane_bytes(const cpu_qconv_plan *plan, int64_t row_bytes) {
    return ge_round_up(plan->lines * plan->window.output[1] * row_bytes, 128) + 64;
}

static void multiply_planes(const row_block *work, const cpu_qtile_planes *input,
                            const cpu_qtile_planes *sums) {
    static const int32_t zeros[CPU_MAX_COLUMNS];
    const cpu_qweights *weights = work->plan->weights;
    cpu_qgemm job = work->job;
    job.steps = weights->run_words;
    job.columns = ge_round_up(job.columns, weights->qgemm->lanes);
    job.row_offsets = work->plan->tile_offsets;
    job.bias = job.weight_sums = zeros;
    job.scales = NULL;
    job.floats = NULL;
    job.output_stride = sums->row_bytes / 4;
    int64_t bytes = 4 * job.steps * job.columns;
    job.prefetch_bytes = weights->bytes > SMALL_BLOCK_BYTES ? bytes : 0;
    for (int plane = 0; plane < CPU_QTILE_PLANES; plane++) {
        job.input = input->first + plane * input->plane_bytes;
        job.output = sums->first + plane * sums->plane_bytes;
        job.prefetch = (const uint8_t *)job.weights + bytes;
        weights->qgemm->multiply[CPU_PAIRS](&job);
        job.weights = job.prefetch;
    }
}

/* The scratch holds the packed input, its planes, and the planes of one panel's sums. */
static void multiply_winograd(row_block *work, int64_t lines) {
    const cpu_qconv_plan *plan = work->plan;
    const cpu_qweights *weights = plan->weights;
    int64_t row_bytes = tile_row_bytes(plan), sum_bytes = 4 * weights->qgemm->nr;
    cpu_qtile_planes input = {work->packed.target + plan->input_bytes, row_bytes,
                              plane_bytes(plan, row_bytes)};
    cpu_qtile_planes sums = {input.first + CPU_QTILE_PLANES * input.plane_bytes, sum_bytes,
                             plane_bytes(plan, sum_bytes)};
    work->job.input = work->packed.target;
    weights->winograd->transform_input(&work->job, plan->pixel_size, plan->line_size, &input);
    for (int64_t i = work->panels.first; i < work->panels.end && is_live(work); i++) {
        select_panel(work, &weights->panels[i]);
        multiply_planes(work, &input, &sums);
        weights->winograd->transform_output(&work->job, lines, plan->width, &sums);
    }
}

static void run_block(const ge_call *call, const cpu_qconv_plan *plan, int64_t item,
                      void *scratch) {
    const cpu_qweights *weights = plan->weights;
    int64_t image = item / plan->parts / plan->blocks,
            first = item / plan->parts % plan->blocks * plan->lines;
    int64_t height = plan->window.output[0], width = plan->window.output[1];
    int64_t columns = weights->shape.groups * weights->shape.filters;
    ge_range lines = {first, ge_min(first + plan->lines, height)};
    cpu_byte_format format = input_format(call);
    bool is_signed = weights->layout == CPU_QUADS && weights->qgemm->packs_quads_signed;
    cpu_qfloats floats = plan->gives_floats ? floats_of(call, plan->activation) : (cpu_qfloats){0};
    row_block work = {.call = call,
                      .plan = plan,
                      .packed = plan->pack,
                      .panels = ge_split(weights->panel_count, 1, plan->parts, item % plan->parts),
                      .job = {.rows = (lines.end - first) * width,
                              .row_offsets = plan->row_offsets,
                              .input_zero = format.zero - (is_signed ? 128 : 0),
                              .format = plan->format,
                              .floats = plan->gives_floats ? &floats : NULL,
                              .output_stride = columns},
                      .output_size = (int64_t)ge_type_size(call->out[0]->type)};
    int64_t top = first * (weights->winograd ? CPU_QTILE_SIDE : 1);
    work.output = (char *)call->out[0]->data +
                  (image * plan->height + top) * plan->width * columns * work.output_size;
    work.packed.format = format;
    work.packed.target = scratch;
    pack_block(call, plan, image, lines, &work.packed);
    if (weights->winograd) {
        multiply_winograd(&work, ge_min(plan->lines * CPU_QTILE_SIDE, plan->height - top));
    } else if (weights->split) {
        multiply_split(&work);
    } else {
        multiply_panels(&work);
    }
}

static void run_blocks(const ge_call *call, const void *context, int64_t first, int64_t end,
                       void *scratch) {
    for (int64_t item = first; item < end && !ge_call_cancelled(call); item++) {
        run_block(call, context, item, scratch);
    }
}

ge_status cpu_qconv_run(ge_call *call) {
    const cpu_qconv_plan *plan = call->prepared;
    ge_parallel_ranges(call, plan->images * plan->blocks * plan->parts, 1, plan->tasks, run_blocks,
                       plan);
    return GE_OK;
}

int64_t cpu_qconv_scratch_bytes(const cpu_qconv_plan *plan) {
    const cpu_qweights *weights = plan->weights;
    if (weights->winograd) {
        return plan->input_bytes + CPU_QTILE_PLANES * (plane_bytes(plan, tile_row_bytes(plan)) +
                                                       plane_bytes(plan, 4 * weights->qgemm->nr));
    }
    if (weights->split) {
        int64_t rows = ge_min(plan->lines * plan->window.output[1], CPU_SPLIT_ROWS);
        return 3 * plan->input_bytes + split_panel_bytes(weights) +
               (most_top_bits(weights, rows) + 64) * (int64_t)sizeof(cpu_top_bits);
    }
    if (weights->burst) {
        int64_t tiles = ge_ceil_div(plan->lines * plan->window.output[1], CPU_BURST_ROWS);
        return plan->input_bytes + tiles * weights->panels->chunks.count * (int64_t)sizeof(int32_t);
    }
    return plan->input_bytes +
           (weights->is_narrow ? 4 * weights->most_steps * weights->qgemm->nr : 0);
}
