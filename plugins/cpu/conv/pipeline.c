/* Plans and runs the layers of a block together. */
#include "pipeline.h"

static bool has_first(const cpu_pipeline *plan) {
    return plan->first.layer.kind != CPU_NO_LAYER;
}

static bool has_last(const cpu_pipeline *plan) {
    return plan->last.direct.layer.kind != CPU_NO_LAYER;
}

static bool fuses_last(const cpu_pipeline *plan) {
    return has_last(plan) && plan->channel_parts == 1;
}

static int64_t channel_unit(const cpu_pipeline *plan) {
    return has_first(plan) ? plan->kernels->gemm->nr : 16;
}

/* A split by rows keeps everything in one core's cache, but each part reads all weights at every
 * step and computes the first layer's rows at its edges again. So small, deep images are split by
 * channels. */
static void choose_split(cpu_pipeline *plan, int64_t tasks, int64_t threads) {
    const cpu_layer *middle = &plan->middle;
    int64_t cache = cpu_cache_bytes(), rows = middle->down.output;
    int64_t overlap = has_first(plan) ? cpu_axis_span(&middle->down, 1) - middle->down.stride : 0;
    int64_t max_row_parts = overlap > 0 ? middle->down.input / (3 * overlap) : rows;
    max_row_parts = ge_clamp(max_row_parts, 1, rows);
    int64_t units = ge_ceil_div(middle->channels, channel_unit(plan));
    bool fits =
        cpu_direct_weight_bytes(&plan->first) + cpu_direct_weight_bytes(&plan->last.direct) <=
        cache;
    plan->channel_parts = 1;
    plan->step_rows = ge_ceil_div(72, middle->across.output);
    if (units == 1 || (fits && max_row_parts >= threads)) {
        plan->row_parts = ge_min(rows, overlap > 0 && max_row_parts < 4 * tasks ? threads : tasks);
        return;
    }
    int64_t pixels = ge_min(middle->down.input * middle->across.input, 256);
    int64_t bytes = has_first(plan) ? pixels * middle->channels * (int64_t)sizeof(float) : 0;
    plan->channel_parts = ge_min(units, ge_round_up(ge_max(bytes / (cache / 8), 2), threads));
    plan->row_parts = ge_min(rows, ge_ceil_div(threads, plan->channel_parts));
    plan->step_rows = ge_ceil_div(256, middle->across.output);
}

static ge_status plan_buffers(ge_call *call, cpu_pipeline *plan, ge_setup *setup) {
    const cpu_layer *middle = &plan->middle;
    int64_t lanes = plan->kernels->gemm->lanes;
    plan->step_rows = ge_min(plan->step_rows, middle->down.output);
    if (has_first(plan)) {
        GE_TRY(cpu_direct_plan(call, &plan->first, false));
        plan->ring_rows = ge_min(cpu_axis_span(&middle->down, plan->step_rows), middle->down.input);
        plan->ring_width = ge_round_up(
            ge_split(middle->channels, channel_unit(plan), plan->channel_parts, 0).end, lanes);
        plan->ring_floats =
            ge_round_up(plan->ring_rows * middle->across.input * plan->ring_width, CPU_LINE_FLOATS);
    }
    if (fuses_last(plan)) {
        plan->step_floats = ge_round_up(plan->step_rows * middle->across.output * middle->channels,
                                        CPU_LINE_FLOATS);
        GE_TRY(cpu_direct_plan(call, &plan->last.direct, false));
    } else if (has_last(plan)) {
        setup->scratch_bytes =
            plan->images * cpu_layer_pixels(middle) * middle->channels * sizeof(float);
        GE_TRY(cpu_direct_tasks_plan(call, &plan->last, false, setup));
    } else if (call->out[1]) {
        setup->scratch_bytes =
            plan->images * middle->down.output * middle->channels * sizeof(float);
    }
    int64_t layer_floats = ge_max(plan->first.scratch_floats, plan->last.direct.scratch_floats);
    setup->task_scratch_bytes =
        (plan->ring_floats + plan->step_floats + layer_floats) * sizeof(float);
    return GE_OK;
}

ge_status cpu_pipeline_plan(ge_call *call, const cpu_kernels *kernels,
                            const cpu_block_params *params, int64_t images, cpu_pipeline *plan,
                            ge_setup *setup) {
    *plan = (cpu_pipeline){
        .kernels = kernels,
        .images = images,
        .first = {.kernels = kernels, .layer = params->layers[CPU_FIRST], .planar = params->planar},
        .middle = params->layers[CPU_MIDDLE],
        .last = {.direct = {.kernels = kernels, .layer = params->layers[CPU_LAST]},
                 .images = images}};
    double cost_ns = 0;
    for (int i = 0; i < CPU_LAYERS; i++) {
        cost_ns += cpu_block_has(params, i)
                       ? cpu_layer_cost_ns(kernels, &params->layers[i]) * (double)images
                       : 0;
    }
    int64_t tasks = ge_ceil_div(cpu_task_count(call->threads, cost_ns), images);
    choose_split(plan, tasks, ge_min(tasks, call->threads));
    GE_TRY(plan_buffers(call, plan, setup));
    setup->cost_ns = cost_ns;
    setup->variant = plan->channel_parts == 1 ? "by rows" : "by channels";
    return GE_OK;
}

typedef struct job {
    const ge_call *call;
    const cpu_pipeline *plan;
    const cpu_layer_args *args;
    float *row_means;
} job;

/* One task's place in the image, and how far its first layer has got. */
typedef struct task {
    const job *work;
    int64_t image, next_row;
    ge_range channels;
    float *ring, *step, *scratch;
} task;

/* Runs the first layer for the rows that the middle layer's `rows` read and the ring lacks. */
static void fill_ring(task *t, ge_range rows) {
    const cpu_pipeline *plan = t->work->plan;
    const cpu_axis *down = &plan->middle.down;
    int64_t end = ge_min(cpu_axis_start(down, rows.end - 1) + cpu_axis_span(down, 1), down->input);
    cpu_layer_args part = t->work->args[CPU_FIRST];
    part.in += t->image * cpu_layer_input_floats(&plan->first.layer);
    part.out_stride = plan->ring_width;
    part.epilogue = cpu_epilogue_at(&part.epilogue, 0, t->channels.first);
    t->next_row = ge_max(t->next_row, cpu_axis_start(down, rows.first));
    while (t->next_row < end) {
        int64_t slot = t->next_row % plan->ring_rows;
        ge_range fresh = {t->next_row, ge_min(end, t->next_row + plan->ring_rows - slot)};
        part.out = t->ring + slot * plan->middle.across.input * plan->ring_width;
        cpu_direct_run(t->work->call, &plan->first, &part, fresh, t->channels, t->scratch);
        t->next_row = fresh.end;
    }
}

static cpu_channelwise describe_middle(const task *t) {
    const cpu_pipeline *plan = t->work->plan;
    const cpu_layer *middle = &plan->middle;
    const cpu_layer_args *args = &t->work->args[CPU_MIDDLE];
    cpu_epilogue epilogue = cpu_epilogue_at(&args->epilogue, 0, t->channels.first);
    cpu_channelwise layer = {.kind = (cpu_layer_kind)middle->kind,
                             .down = middle->down,
                             .across = middle->across,
                             .channels = t->channels.end - t->channels.first,
                             .in = t->ring,
                             .in_stride = plan->ring_width,
                             .held_rows = plan->ring_rows,
                             .out_stride = has_last(plan) ? middle->channels : args->out_stride,
                             .weights = args->weights ? args->weights + t->channels.first : NULL,
                             .weight_stride = middle->channels,
                             .bias = epilogue.bias,
                             .activation = epilogue.activation};
    if (!has_first(plan)) {
        layer.in = args->in + t->image * cpu_layer_input_floats(middle) + t->channels.first;
        layer.in_stride = middle->channels;
        layer.held_rows = middle->down.input;
    }
    return layer;
}

/* Runs the middle layer. Long rows and large windows go in chunks, with a poll before each. */
static void slide(const job *work, const cpu_channelwise *layer, ge_range rows, float *out) {
    const cpu_channelwise_kernels *kernels = work->plan->kernels->channelwise;
    int64_t width = layer->across.output;
    int64_t step = CPU_CHUNK_MACS / 4 / cpu_layer_taps(&work->plan->middle) /
                   ge_max(work->plan->middle.channels, CPU_LINE_FLOATS);
    if ((rows.end - rows.first) * width <= step) {
        kernels->slide(layer, rows.first, rows.end, out);
        return;
    }
    cpu_channelwise chunk = *layer;
    for (int64_t row = rows.first; row < rows.end; row++) {
        for (int64_t x = 0; x < width && !ge_call_cancelled(work->call); x += chunk.across.output) {
            chunk.across.before = -cpu_axis_start(&layer->across, x);
            chunk.across.output = ge_min(ge_max(step, 1), width - x);
            kernels->slide(&chunk, row, row + 1,
                           out + ((row - rows.first) * width + x) * layer->out_stride);
        }
    }
}

static void run_step(task *t, const cpu_channelwise *layer, ge_range rows) {
    const job *work = t->work;
    const cpu_pipeline *plan = work->plan;
    const cpu_channelwise_kernels *kernels = plan->kernels->channelwise;
    int64_t width = layer->across.output, top = t->image * layer->down.output;
    int64_t pixel = (top + rows.first) * width;
    float *out = has_last(plan) ? work->call->scratch : work->args[CPU_MIDDLE].out;
    out = fuses_last(plan) ? t->step : out + pixel * layer->out_stride + t->channels.first;
    if (has_first(plan)) {
        fill_ring(t, rows);
    }
    slide(work, layer, rows, out);
    for (int64_t row = rows.first; work->row_means && row < rows.end;
         row++, out += width * layer->out_stride) {
        kernels->reduce(CPU_AVERAGE, width, layer->channels, out, layer->out_stride,
                        1 / (float)width,
                        work->row_means + (top + row) * plan->middle.channels + t->channels.first);
    }
    if (fuses_last(plan)) {
        cpu_layer_args part = work->args[CPU_LAST];
        part.in = t->step;
        part.out += pixel * part.out_stride;
        part.epilogue = cpu_epilogue_at(&part.epilogue, pixel, 0);
        cpu_direct_run(work->call, &plan->last.direct, &part, (ge_range){0, rows.end - rows.first},
                       (ge_range){0, plan->last.direct.layer.filters}, t->scratch);
    }
}

static void run_task(void *context, int64_t index, void *scratch) {
    const job *work = context;
    const cpu_pipeline *plan = work->plan;
    int64_t row_part = index / plan->channel_parts;
    ge_range rows =
        ge_split(plan->middle.down.output, 1, plan->row_parts, row_part % plan->row_parts);
    task t = {.work = work,
              .image = row_part / plan->row_parts,
              .channels = ge_split(plan->middle.channels, channel_unit(plan), plan->channel_parts,
                                   index % plan->channel_parts)};
    if (scratch) {
        t.ring = scratch;
        t.step = t.ring + plan->ring_floats;
        t.scratch = t.step + plan->step_floats;
    }
    cpu_channelwise layer = describe_middle(&t);
    int64_t count = rows.end - rows.first, steps = ge_ceil_div(count, plan->step_rows);
    for (int64_t i = 0; i < steps && !ge_call_cancelled(work->call); i++) {
        ge_range step = ge_split(count, 1, steps, i);
        run_step(&t, &layer, (ge_range){rows.first + step.first, rows.first + step.end});
    }
}

void cpu_pipeline_run(const ge_call *call, const cpu_pipeline *plan,
                      const cpu_layer_args args[CPU_LAYERS], float *means) {
    const cpu_layer *middle = &plan->middle;
    job work = {call, plan, args, means ? call->scratch : NULL};
    ge_parallel_for(call, plan->images * plan->row_parts * plan->channel_parts, run_task, &work);
    if (has_last(plan) && !fuses_last(plan)) {
        cpu_layer_args last = args[CPU_LAST];
        last.in = call->scratch;
        cpu_direct_tasks_run(call, &plan->last, &last);
    }
    /* The mean is taken of the rows' means, so that its bits do not depend on the split. */
    for (int64_t image = 0; means && image < plan->images; image++) {
        plan->kernels->channelwise->reduce(
            CPU_AVERAGE, middle->down.output, middle->channels,
            work.row_means + image * middle->down.output * middle->channels, middle->channels,
            1 / (float)middle->down.output, means + image * middle->channels);
    }
}
