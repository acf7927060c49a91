/* Cuts an 8-bit convolution into blocks, and lays out their packed input. */
#include "conv.h"

/* A depthwise block packs this many lines at least, since it overlaps its neighbours. */
#define MIN_ZIPPED_LINES 8
/* A multiple of every tile's rows. */
#define TILE_MULTIPLE 24

static void widen_to_tiles(ge_window *window) {
    for (int32_t axis = 0; axis < 2; axis++) {
        window->after[axis] +=
            ge_round_up(window->output[axis], CPU_QTILE_SIDE) - window->output[axis];
        window->output[axis] = ge_ceil_div(window->output[axis], CPU_QTILE_SIDE);
        window->kernel[axis] += CPU_QTILE_SIDE - 1;
        window->stride[axis] = CPU_QTILE_SIDE;
    }
}

static void lay_out_input(cpu_qconv_plan *plan) {
    const cpu_qweights *weights = plan->weights;
    const ge_window *window = &plan->window;
    int64_t channels = weights->shape.groups * weights->shape.channels;
    cpu_qpack *job = &plan->pack;
    job->line_bytes = window->input[1] * channels;
    if (weights->layout != CPU_ZIPPED || plan->is_row) {
        job->before = window->before[1] * channels;
        job->after = window->after[1] * channels;
        plan->element_size = weights->layout == CPU_PAIRS ? 2 : 1;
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
    job->pitch = ge_min(ge_round_up(channels, weights->qgemm->lanes), weights->qgemm->nr);
    plan->pixel_size = 4 * job->pitch;
    plan->line_size = job->words * plan->pixel_size;
}

static int64_t lines_that_fit(const cpu_qconv_plan *plan) {
    const cpu_qweights *weights = plan->weights;
    int64_t width = plan->window.output[1],
            columns = weights->shape.groups * weights->shape.filters;
    if (weights->winograd) {
        return ge_ceil_div(TILE_MULTIPLE, width);
    }
    int64_t budget = ge_clamp(2 * weights->bytes, SMALL_BLOCK_BYTES, cpu_cache_bytes() / 2);
    int64_t lines =
        budget / (plan->line_size * plan->window.stride[0] + width * ge_min(columns, 256));
    return ge_max(lines, weights->layout == CPU_ZIPPED ? MIN_ZIPPED_LINES
                                                       : ge_ceil_div(2 * TILE_MULTIPLE, width));
}

/* Threads divide the lines, or the panels if the weights are larger than the input. */
static void cut_blocks(cpu_qconv_plan *plan, int64_t tasks) {
    const cpu_qweights *weights = plan->weights;
    int64_t height = plan->window.output[0], width = plan->window.output[1];
    int64_t line_bytes = plan->line_size * plan->window.stride[0];
    int64_t lines = lines_that_fit(plan);
    int64_t blocks = ge_ceil_div(height, lines), wanted = ge_ceil_div(tasks, plan->images);
    bool is_weight_bound = weights->layout == CPU_ZIPPED || weights->bytes / line_bytes > height;
    plan->parts = 1;
    if ((blocks < wanted && is_weight_bound && weights->panel_count >= 2 * wanted) ||
        height < wanted) {
        plan->parts = ge_min(wanted, weights->panel_count);
    } else {
        blocks = ge_round_up(blocks, wanted);
    }
    plan->lines = ge_ceil_div(height, blocks);
    if (width == 1) {
        plan->lines =
            ge_min(ge_round_up(plan->lines, plan->lines > 96 ? TILE_MULTIPLE : 6), height);
    }
    plan->blocks = ge_ceil_div(height, plan->lines);
    plan->tasks = tasks;
}

static void fill_offsets(const cpu_qconv_plan *plan) {
    const cpu_qweights *weights = plan->weights;
    const ge_window *window = &plan->window;
    bool is_zipped = weights->layout == CPU_ZIPPED;
    int64_t step = is_zipped && !plan->is_row ? plan->pack.step : 1, width = window->output[1];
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
    for (int64_t i = 0; weights->split && i < weights->words; i++) { /* of the odd bytes */
        plan->step_offsets[weights->words + i] =
            (int32_t)(plan->step_offsets[i] + plan->input_bytes);
    }
}

ge_status cpu_qconv_prepare(ge_call *call, ge_setup *setup, const cpu_qweights *weights,
                            int64_t images, const ge_window *window) {
    static const char *const variants[] = {"integer pairs", "integer quads", "integer depthwise"};
    cpu_qconv_plan plan = {.weights = weights,
                           .window = *window,
                           .height = window->output[0],
                           .width = window->output[1],
                           .images = images,
                           .format = cpu_node_format(call->node, "y"),
                           .gives_floats = call->out[0]->type == GE_FLOAT32,
                           .activation = cpu_node_activation(call->node)};
    double words = (double)ge_tensor_count(call->out[0]) * (double)(weights->words + 3);
    words *= weights->winograd ? 0.35 : 1;
    setup->cost_ns =
        100 + words / (double)weights->qgemm->lanes / (weights->layout == CPU_ZIPPED ? 4 : 6);
    setup->variant = weights->winograd ? "integer winograd"
                     : weights->split  ? "integer split"
                     : weights->burst  ? "integer bursts"
                                       : variants[weights->layout];
    plan.is_row =
        cpu_is_one_row(&weights->shape, call->out[0]) && !weights->winograd && !weights->split;
    if (weights->winograd) {
        widen_to_tiles(&plan.window);
    }
    lay_out_input(&plan);
    cut_blocks(&plan, cpu_task_count(call->threads, setup->cost_ns));
    if ((double)input_lines(&plan, plan.lines) * (double)plan.line_size > INT32_MAX / 4.0) {
        return ge_call_fail(call, "the lines of this image are too long for the 8-bit kernels");
    }
    plan.input_bytes =
        ge_round_up(input_lines(&plan, plan.lines) * plan.line_size + CPU_QPACK_SLACK, 64);
    setup->task_scratch_bytes = cpu_qconv_scratch_bytes(&plan);
    int64_t rows = plan.lines * plan.window.output[1];
    /* A word holds up to four products. */
    plan.chunk_rows = ge_round_up(
        CPU_CHUNK_MACS / 4 / (weights->words * weights->qgemm->nr + 1) + 1, TILE_MULTIPLE);
    plan.has_long_blocks = rows * weights->panel_count > plan.chunk_rows;
    plan.row_offsets = ge_call_allocate(call, (weights->winograd ? 2 : 1) * rows * sizeof(int32_t));
    plan.step_offsets =
        ge_call_allocate(call, (weights->split ? 2 : 1) * weights->step_count * sizeof(int32_t));
    if (!plan.row_offsets || !plan.step_offsets) {
        return GE_NO_MEMORY;
    }
    fill_offsets(&plan);
    plan.tile_offsets = plan.row_offsets + rows;
    for (int64_t i = 0; weights->winograd && i < rows; i++) {
        plan.tile_offsets[i] = (int32_t)(i * tile_row_bytes(&plan));
    }
    return plan.is_row ? cpu_qconv_prepare_row(call, setup, &plan)
                       : ge_call_keep(call, &plan, sizeof plan);
}
