/* Plans and runs an 8-bit convolution band by band. */
#include "bands.h"
#include "tasks.h"

/* A band's input and output fit the first-level cache, unless the weights are larger still. */
#define SMALL_BAND_BYTES (24 << 10)
/* A depthwise band stages this many lines at least, since it overlaps its neighbours. */
#define LEAST_ZIPPED_LINES 8
/* A multiple of every tile's rows. */
#define TILE_MULTIPLE 24

typedef struct banding {
    const cpu_integer_weights *weights;
    window_geometry window;
    int64_t images, lines, bands, parts, tasks; /* `lines` of output in a band */
    cpu_staging staging;                        /* what is the same for all bands */
    cpu_byte_format format;
    int64_t element_size, pixel_size, line_size; /* as staged */
    int64_t staged_bytes;
    int32_t *row_offsets, *step_offsets;
} banding;

static int64_t staged_lines(const banding *plan, int64_t lines) {
    return (lines - 1) * plan->window.stride[0] + window_extent(&plan->window, 0);
}

static void stage_band(const ge_call *call, const banding *plan, int64_t image, cpu_range lines,
                       cpu_staging *job) {
    int64_t first = lines.first * plan->window.stride[0] - plan->window.before[0];
    int64_t count = staged_lines(plan, lines.end - lines.first), height = plan->window.input[0];
    job->above = cpu_min(cpu_max(-first, 0), count);
    job->lines = cpu_max(cpu_min(height, first + count) - cpu_max(first, 0), 0);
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

static void multiply_panel(const banding *plan, const cpu_integer_panel *panel,
                           const cpu_staging *staged, cpu_integer_product *job) {
    const cpu_integer_weights *weights = plan->weights;
    const cpu_filter_shape *shape = &weights->shape;
    job->input = staged->target;
    job->weights = panel->weights;
    if (weights->form == CPU_ZIPPED) {
        cpu_staging part = *staged;
        part.source += panel->column;
        part.channels = panel->columns;
        weights->kernels->stage[CPU_ZIPPED](&part);
    } else if (shape->groups > 1) {
        job->input += panel->column / shape->filters * shape->channels * plan->element_size;
    }
    if (weights->is_narrow) {
        int16_t *wide = (int16_t *)(staged->target + plan->staged_bytes);
        weights->kernels->widen((const int8_t *)panel->weights, panel->bytes, wide);
        job->weights = wide;
    }
    job->columns = panel->columns;
    job->steps = panel->steps;
    job->step_offsets = plan->step_offsets + panel->first_step;
    job->bias = panel->bias;
    job->weight_sums = panel->weight_sums;
    job->scales = panel->scales;
    bool has_next = panel + 1 < weights->panels + weights->panel_count;
    job->upcoming = panel[has_next].weights;
    job->upcoming_bytes = has_next && weights->bytes > SMALL_BAND_BYTES ? panel[1].bytes : 0;
    weights->kernels->multiply[weights->form](job);
}

static void run_band(const ge_call *call, int64_t item, void *scratch) {
    const banding *plan = call->prepared;
    const cpu_integer_weights *weights = plan->weights;
    const ge_tensor *zero = call->in[CPU_IN_X_ZERO];
    int64_t image = item / plan->parts / plan->bands, band = item / plan->parts % plan->bands;
    int64_t height = plan->window.output[0], width = plan->window.output[1];
    cpu_range lines = {band * plan->lines, cpu_min((band + 1) * plan->lines, height)};
    cpu_range panels = cpu_share(weights->panel_count, 1, plan->parts, item % plan->parts);
    cpu_staging staged = plan->staging;
    staged.format = cpu_format_of(call->in[CPU_IN_X]->type, zero ? zero->data : NULL);
    staged.target = scratch;
    stage_band(call, plan, image, lines, &staged);
    bool is_signed = weights->form == CPU_QUADS && weights->kernels->stages_quads_signed;
    cpu_integer_product job = {.rows = (lines.end - lines.first) * width,
                               .row_offsets = plan->row_offsets,
                               .input_zero = staged.format.zero - (is_signed ? 128 : 0),
                               .format = plan->format,
                               .output_stride = weights->shape.groups * weights->shape.filters};
    int64_t first = (image * height + lines.first) * width * job.output_stride;
    int64_t size = (int64_t)ge_type_size(call->out[0]->type);
    for (int64_t i = panels.first; i < panels.end; i++) {
        job.output = (char *)call->out[0]->data + (first + weights->panels[i].column) * size;
        multiply_panel(plan, &weights->panels[i], &staged, &job);
    }
}

static void run_task(void *context, int64_t task, void *scratch) {
    const ge_call *call = context;
    const banding *plan = call->prepared;
    cpu_range items = cpu_share(plan->images * plan->bands * plan->parts, 1, plan->tasks, task);
    for (int64_t item = items.first; item < items.end && !ge_call_cancelled(call); item++) {
        run_band(call, item, scratch);
    }
}

static ge_status run(ge_call *call) {
    ge_parallel_for(call, ((const banding *)call->prepared)->tasks, run_task, call);
    return GE_OK;
}

static void lay_out_staging(banding *plan) {
    const cpu_integer_weights *weights = plan->weights;
    const window_geometry *window = &plan->window;
    int64_t channels = weights->shape.groups * weights->shape.channels;
    cpu_staging *job = &plan->staging;
    job->line_bytes = window->input[1] * channels;
    if (weights->form != CPU_ZIPPED) {
        job->before = window->before[1] * channels;
        job->after = window->after[1] * channels;
        plan->element_size = weights->form == CPU_PAIRS ? 2 : 1;
        plan->pixel_size = channels * plan->element_size;
        plan->line_size = (job->before + job->line_bytes + job->after) * plan->element_size;
        return;
    }
    int64_t stride = window->stride[1], reach = 2 * (weights->run_words - 1) * window->dilation[1];
    job->before = window->before[1];
    job->gap = window->dilation[1];
    job->step = reach == 0 || 2 * job->gap % stride == 0 ? stride : 1;
    job->words = ((window->output[1] - 1) * stride + reach) / job->step + 1;
    job->pixel_bytes = channels;
    job->pitch = cpu_min(cpu_round_up(channels, weights->kernels->lanes), weights->kernels->panel);
    plan->pixel_size = 4 * job->pitch;
    plan->line_size = job->words * plan->pixel_size;
}

/* Threads share out the lines, unless the weights outweigh the input: then they share the panels.
 */
static void cut_bands(banding *plan, int64_t tasks) {
    const cpu_integer_weights *weights = plan->weights;
    int64_t height = plan->window.output[0], width = plan->window.output[1];
    int64_t columns = weights->shape.groups * weights->shape.filters;
    int64_t line_bytes = plan->line_size * plan->window.stride[0];
    int64_t budget = cpu_min(cpu_max(2 * weights->bytes, SMALL_BAND_BYTES), cpu_cache_bytes() / 2);
    int64_t lines = budget / (line_bytes + width * cpu_min(columns, 256));
    lines = cpu_max(lines, weights->form == CPU_ZIPPED ? LEAST_ZIPPED_LINES
                                                       : cpu_divide_up(2 * TILE_MULTIPLE, width));
    int64_t bands = cpu_divide_up(height, lines), wanted = cpu_divide_up(tasks, plan->images);
    bool is_weighty = weights->form == CPU_ZIPPED || weights->bytes / line_bytes > height;
    plan->parts = 1;
    if ((bands < wanted && is_weighty && weights->panel_count >= 2 * wanted) || height < wanted) {
        plan->parts = cpu_min(wanted, weights->panel_count);
    } else {
        bands = cpu_round_up(bands, wanted);
    }
    plan->lines = cpu_divide_up(height, bands);
    if (width == 1) {
        plan->lines =
            cpu_min(cpu_round_up(plan->lines, plan->lines > 96 ? TILE_MULTIPLE : 6), height);
    }
    plan->bands = cpu_divide_up(height, plan->lines);
    plan->tasks = cpu_min(tasks, plan->images * plan->bands * plan->parts);
}

static void fill_offsets(const banding *plan) {
    const cpu_integer_weights *weights = plan->weights;
    const window_geometry *window = &plan->window;
    bool is_zipped = weights->form == CPU_ZIPPED;
    int64_t step = is_zipped ? plan->staging.step : 1, width = window->output[1];
    for (int64_t i = 0; i < plan->lines * width; i++) {
        plan->row_offsets[i] = (int32_t)(i / width * window->stride[0] * plan->line_size +
                                         i % width * window->stride[1] / step * plan->pixel_size);
    }
    for (int64_t i = 0; i < weights->step_count; i++) {
        int64_t tap = weights->step_words[i] / weights->run_words * weights->run_taps;
        int64_t word = weights->step_words[i] % weights->run_words;
        int64_t column = is_zipped ? 2 * word : tap % window->kernel[1];
        plan->step_offsets[i] =
            (int32_t)(tap / window->kernel[1] * window->dilation[0] * plan->line_size +
                      column * window->dilation[1] / step * plan->pixel_size +
                      (is_zipped ? 0 : 4 * word));
    }
}

ge_status cpu_prepare_integer_bands(ge_call *call, ge_setup *setup,
                                    const cpu_integer_weights *weights, int64_t images,
                                    const window_geometry *window) {
    static const char *const variants[] = {"integer pairs", "integer quads", "integer depthwise"};
    banding plan = {.weights = weights,
                    .window = *window,
                    .images = images,
                    .format = cpu_node_format(call->node, "y")};
    double words = (double)ge_tensor_count(call->out[0]) * (double)(weights->words + 3);
    setup->cost_ns =
        100 + words / (double)weights->kernels->lanes / (weights->form == CPU_ZIPPED ? 4 : 6);
    setup->variant = variants[weights->form];
    setup->run = run;
    lay_out_staging(&plan);
    cut_bands(&plan, cpu_task_count(call->threads, setup->cost_ns));
    if ((double)staged_lines(&plan, plan.lines) * (double)plan.line_size > INT32_MAX) {
        return ge_call_fail(call, "the lines of this image are too long for the 8-bit kernels");
    }
    plan.staged_bytes =
        cpu_round_up(staged_lines(&plan, plan.lines) * plan.line_size + CPU_STAGE_SLACK, 64);
    setup->task_scratch_bytes =
        plan.staged_bytes +
        (weights->is_narrow ? 4 * weights->most_steps * weights->kernels->panel : 0);
    plan.row_offsets = ge_call_allocate(call, plan.lines * window->output[1] * sizeof(int32_t));
    plan.step_offsets = ge_call_allocate(call, weights->step_count * sizeof(int32_t));
    if (!plan.row_offsets || !plan.step_offsets) {
        return GE_NO_MEMORY;
    }
    fill_offsets(&plan);
    return cpu_keep_plan(call, &plan, sizeof plan);
}
