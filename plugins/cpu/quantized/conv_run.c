/* Runs an 8-bit convolution band by band. */
#include "conv.h"

static void stage_band(const ge_call *call, const banding *plan, int64_t image, ge_range lines,
                       cpu_staging *job) {
    int64_t first = lines.first * plan->window.stride[0] - plan->window.before[0];
    int64_t count = staged_lines(plan, lines.end - lines.first), height = plan->window.input[0];
    job->above = ge_clamp(-first, 0, count);
    job->lines = ge_max(ge_min(height, first + count) - ge_max(first, 0), 0);
    job->below = count - job->above - job->lines;
    job->source = (const uint8_t *)call->in[CPU_IN_X]->data +
                  (image * height + (job->lines ? first + job->above : 0)) * job->line_bytes;
    if (plan->weights->form == CPU_ZIPPED) {
        return;
    }
    if (job->lines == count && !job->before && !job->after) {
        job->line_bytes *= job->lines;
        job->lines = 1;
    }
    plan->weights->kernels->stage[plan->weights->form](job);
}

typedef enum parting { WHOLE, LOW_BITS, UNZIPPED } parting;

/* A band on its way through some panels. */
typedef struct band {
    const ge_call *call;
    const banding *plan;
    cpu_staging staged;
    ge_range panels;
    cpu_integer_product job;
    char *output; /* of the first row and column */
    int64_t output_size;
    parting parted; /* what a split product has made of the staged input */
} band;

static bool goes_on(const band *work) {
    return !work->plan->has_long_bands || !ge_call_cancelled(work->call);
}

static void aim_at_panel(band *work, const cpu_integer_panel *panel) {
    const cpu_integer_weights *weights = work->plan->weights;
    cpu_integer_product *job = &work->job;
    bool has_next = panel + 1 < weights->panels + weights->panel_count;
    job->columns = panel->columns;
    job->steps = panel->steps;
    job->step_offsets = work->plan->step_offsets + panel->first_step;
    job->weights = panel->weights;
    job->bias = panel->bias;
    job->weight_sums = panel->weight_sums;
    job->scales = panel->scales;
    job->output = work->output + panel->column * work->output_size;
    job->upcoming = panel[has_next].weights;
    job->upcoming_bytes = has_next && weights->bytes > SMALL_BAND_BYTES ? panel[1].bytes : 0;
}

static void multiply_panel(band *work, const cpu_integer_panel *panel) {
    const banding *plan = work->plan;
    const cpu_integer_weights *weights = plan->weights;
    const cpu_filter_shape *shape = &weights->shape;
    aim_at_panel(work, panel);
    work->job.input = work->staged.target;
    if (weights->form == CPU_ZIPPED) {
        cpu_staging part = work->staged;
        part.source += panel->column;
        part.channels = panel->columns;
        weights->kernels->stage[CPU_ZIPPED](&part);
    } else if (shape->groups > 1) {
        work->job.input += panel->column / shape->filters * shape->channels * plan->element_size;
    }
    if (weights->is_narrow) {
        int16_t *wide = (int16_t *)(work->staged.target + plan->staged_bytes);
        weights->kernels->widen((const int8_t *)panel->weights, panel->bytes, wide);
        work->job.weights = wide;
    }
    cpu_integer_product part = work->job;
    for (int64_t row = 0; row < work->job.rows && goes_on(work); row += plan->stretch_rows) {
        part.rows = ge_min(plan->stretch_rows, work->job.rows - row);
        part.row_offsets = work->job.row_offsets + row;
        part.output = (char *)work->job.output + row * part.output_stride * work->output_size;
        weights->kernels->multiply[weights->form](&part);
    }
}

/* The room for a split product's own use, or for its weights as pairs. */
static int64_t split_panel_bytes(const cpu_integer_weights *weights) {
    return 4 * (CPU_SPLIT_ROWS + 2 * weights->words) * weights->kernels->panel;
}

/* With more top bits than this, pairs are faster. */
static int64_t most_top_bits(const cpu_integer_weights *weights, int64_t rows) {
    return rows * weights->words / 4;
}

/* The scratch holds the staged input, twice that for its parts, a panel, and the top bits. */
static void multiply_split_rows(band *work) {
    const banding *plan = work->plan;
    const cpu_integer_weights *weights = plan->weights;
    const cpu_qsplit_kernels *kernels = weights->split;
    cpu_integer_product *job = &work->job;
    uint8_t *parts = work->staged.target + plan->staged_bytes,
            *room = parts + 2 * plan->staged_bytes;
    cpu_top_bits *top_bits = (cpu_top_bits *)(room + split_panel_bytes(weights));
    int64_t most = most_top_bits(weights, job->rows);
    job->input = work->staged.target;
    aim_at_panel(work, weights->panels);
    cpu_split_product split = {
        top_bits, kernels->list_top_bits(job, weights->run_words, most, top_bits), 0, room};
    parting wanted = split.top_count > most ? UNZIPPED : LOW_BITS;
    if (work->parted != wanted && wanted == UNZIPPED) {
        kernels->unzip(job->input, plan->staged_bytes, false, parts);
    } else if (work->parted != wanted) {
        kernels->keep_low_bits(job->input, plan->staged_bytes, parts);
    }
    work->parted = wanted;
    job->input = parts;
    for (int64_t i = work->panels.first; i < work->panels.end; i++) {
        aim_at_panel(work, &weights->panels[i]);
        if (wanted == UNZIPPED) {
            kernels->unzip(job->weights, weights->panels[i].bytes, true, room);
            job->weights = room;
            job->steps *= 2;
            weights->kernels->multiply[CPU_PAIRS](job);
        } else {
            split.burst = weights->panels[i].burst;
            kernels->multiply(job, &split);
        }
    }
}

static void multiply_split(band *work) {
    cpu_integer_product *job = &work->job;
    for (int64_t left = job->rows; left > 0 && goes_on(work); left -= job->rows) {
        job->rows = ge_min(left, CPU_SPLIT_ROWS);
        multiply_split_rows(work);
        job->row_offsets += job->rows;
        work->output += job->rows * job->output_stride * work->output_size;
    }
}

/* An odd number of cache lines, so that the planes do not evict each other. */
static int64_t plane_bytes(const banding *plan, int64_t row_bytes) {
    return ge_round_up(plan->lines * plan->window.output[1] * row_bytes, 128) + 64;
}

static void multiply_planes(const band *work, const cpu_tile_planes *input,
                            const cpu_tile_planes *sums) {
    static const int32_t zeros[CPU_MOST_COLUMNS];
    const cpu_integer_weights *weights = work->plan->weights;
    cpu_integer_product job = work->job;
    job.steps = weights->run_words;
    job.columns = ge_round_up(job.columns, weights->kernels->lanes);
    job.row_offsets = work->plan->tile_offsets;
    job.bias = job.weight_sums = zeros;
    job.scales = NULL;
    job.output_stride = sums->row_bytes / 4;
    int64_t bytes = 4 * job.steps * job.columns;
    job.upcoming_bytes = weights->bytes > SMALL_BAND_BYTES ? bytes : 0;
    for (int plane = 0; plane < CPU_QTILE_PLANES; plane++) {
        job.input = input->first + plane * input->plane_bytes;
        job.output = sums->first + plane * sums->plane_bytes;
        job.upcoming = (const uint8_t *)job.weights + bytes;
        weights->kernels->multiply[CPU_PAIRS](&job);
        job.weights = job.upcoming;
    }
}

/* The scratch holds the staged input, its planes, and the planes of one panel's sums. */
static void multiply_tiles(band *work, int64_t lines) {
    const banding *plan = work->plan;
    const cpu_integer_weights *weights = plan->weights;
    int64_t row_bytes = tile_row_bytes(plan), sum_bytes = 4 * weights->kernels->panel;
    cpu_tile_planes input = {work->staged.target + plan->staged_bytes, row_bytes,
                             plane_bytes(plan, row_bytes)};
    cpu_tile_planes sums = {input.first + CPU_QTILE_PLANES * input.plane_bytes, sum_bytes,
                            plane_bytes(plan, sum_bytes)};
    work->job.input = work->staged.target;
    weights->tiles->transform_input(&work->job, plan->pixel_size, plan->line_size, &input);
    for (int64_t i = work->panels.first; i < work->panels.end && goes_on(work); i++) {
        aim_at_panel(work, &weights->panels[i]);
        multiply_planes(work, &input, &sums);
        weights->tiles->transform_output(&work->job, lines, plan->width, &sums);
    }
}

static void run_band(const ge_call *call, const banding *plan, int64_t item, void *scratch) {
    const cpu_integer_weights *weights = plan->weights;
    const ge_tensor *zero = call->in[CPU_IN_X_ZERO];
    int64_t image = item / plan->parts / plan->bands,
            first = item / plan->parts % plan->bands * plan->lines;
    int64_t height = plan->window.output[0], width = plan->window.output[1];
    int64_t columns = weights->shape.groups * weights->shape.filters;
    ge_range lines = {first, ge_min(first + plan->lines, height)};
    cpu_byte_format format = cpu_format_of(call->in[CPU_IN_X]->type, cpu_optional_data(zero));
    bool is_signed = weights->form == CPU_QUADS && weights->kernels->stages_quads_signed;
    band work = {.call = call,
                 .plan = plan,
                 .staged = plan->staging,
                 .panels = ge_split(weights->panel_count, 1, plan->parts, item % plan->parts),
                 .job = {.rows = (lines.end - first) * width,
                         .row_offsets = plan->row_offsets,
                         .input_zero = format.zero - (is_signed ? 128 : 0),
                         .format = plan->format,
                         .output_stride = columns},
                 .output_size = (int64_t)ge_type_size(call->out[0]->type)};
    int64_t top = first * (weights->tiles ? CPU_QTILE_SIDE : 1);
    work.output = (char *)call->out[0]->data +
                  (image * plan->height + top) * plan->width * columns * work.output_size;
    work.staged.format = format;
    work.staged.target = scratch;
    stage_band(call, plan, image, lines, &work.staged);
    if (weights->tiles) {
        multiply_tiles(&work, ge_min(plan->lines * CPU_QTILE_SIDE, plan->height - top));
    } else if (weights->split) {
        multiply_split(&work);
    } else {
        for (int64_t i = work.panels.first; i < work.panels.end && goes_on(&work); i++) {
            multiply_panel(&work, &weights->panels[i]);
        }
    }
}

static void run_bands(const ge_call *call, const void *context, int64_t first, int64_t end,
                      void *scratch) {
    for (int64_t item = first; item < end && !ge_call_cancelled(call); item++) {
        run_band(call, context, item, scratch);
    }
}

ge_status cpu_run_integer_bands(ge_call *call) {
    const banding *plan = call->prepared;
    cpu_parallel_ranges(call, plan->images * plan->bands * plan->parts, plan->tasks, run_bands,
                        plan);
    return GE_OK;
}

int64_t cpu_band_scratch_bytes(const banding *plan) {
    const cpu_integer_weights *weights = plan->weights;
    if (weights->tiles) {
        return plan->staged_bytes +
               CPU_QTILE_PLANES * (plane_bytes(plan, tile_row_bytes(plan)) +
                                   plane_bytes(plan, 4 * weights->kernels->panel));
    }
    if (weights->split) {
        int64_t rows = ge_min(plan->lines * plan->window.output[1], CPU_SPLIT_ROWS);
        return 3 * plan->staged_bytes + split_panel_bytes(weights) +
               (most_top_bits(weights, rows) + 64) * (int64_t)sizeof(cpu_top_bits);
    }
    return plan->staged_bytes +
           (weights->is_narrow ? 4 * weights->most_steps * weights->kernels->panel : 0);
}
