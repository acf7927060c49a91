/* Cuts a direct convolution into tasks. */
#include "direct.h"

double cpu_layer_cost_ns(const cpu_kernels *kernels, const cpu_layer *layer) {
    const cpu_gemm_kernels *gemm = kernels->gemm;
    if (layer->kind != CPU_CONV) {
        return cpu_layer_flops(layer) * 3 / gemm->flops_per_ns;
    }
    /* With few pixels, loading the weights from memory takes most of the time. */
    return 2.0 * (double)cpu_direct_packed_count(kernels, layer) *
           (double)ge_max(cpu_layer_pixels(layer), 4) / gemm->flops_per_ns;
}

/* Tasks are cut between rows, so the rows had best be short. A pointwise or 1-D layer can view its
 * memory as an image of one column. */
static void view_as_column(cpu_direct_tasks *plan, bool gated) {
    cpu_layer *layer = &plan->direct.layer;
    cpu_axis single = {.kernel = 1, .stride = 1, .dilation = 1, .input = 1, .output = 1};
    if (cpu_layer_is_pointwise(layer)) {
        int64_t joined = gated || plan->direct.planar ? 1 : plan->images;
        layer->down.input = layer->down.output = cpu_layer_pixels(layer) * joined;
        layer->across = single;
        plan->images /= joined;
    } else if (layer->down.input == 1 && cpu_axis_is_pointwise(&layer->down)) {
        layer->down = layer->across;
        layer->across = single;
    }
}

static int64_t filter_unit(const cpu_direct *direct) {
    const cpu_layer *layer = &direct->layer;
    return layer->groups > 1 ? layer->filters / layer->groups : direct->kernels->gemm->nr;
}

/* A task with some of the rows reads all weights, and one with some of the filters all pixels.
 * Pixels cost more, since they come from another core's cache. So filters are split only if the
 * weights are far larger than the input, and divide evenly. */
static void choose_split(cpu_direct_tasks *plan, int64_t tasks, int64_t threads) {
    const cpu_layer *layer = &plan->direct.layer;
    int64_t unit = filter_unit(&plan->direct), units = ge_ceil_div(layer->filters, unit);
    int64_t pixels = cpu_layer_pixels(layer), rows = layer->down.output;
    int64_t widest = ge_ceil_div(units, threads) * unit * threads;
    bool is_even = widest * 10 <= layer->filters * 11 || pixels < 6 * threads;
    if (layer->filters * cpu_layer_taps(layer) > 3 * pixels && is_even) {
        plan->filter_parts = ge_min(units, tasks);
        plan->row_parts =
            plan->filter_parts < threads ? ge_min(rows, ge_ceil_div(tasks, plan->filter_parts)) : 1;
    } else {
        plan->row_parts = ge_min(rows, pixels < 48 * tasks ? ge_min(tasks, threads) : tasks);
        plan->filter_parts =
            plan->row_parts < threads ? ge_min(units, ge_ceil_div(tasks, plan->row_parts)) : 1;
    }
}

ge_status cpu_direct_tasks_plan(ge_call *call, cpu_direct_tasks *plan, bool gated,
                                ge_setup *setup) {
    view_as_column(plan, gated);
    GE_TRY(cpu_direct_plan(call, &plan->direct, gated));
    double cost_ns =
        cpu_layer_cost_ns(plan->direct.kernels, &plan->direct.layer) * (double)plan->images;
    int64_t tasks = ge_ceil_div(cpu_task_count(call->threads, cost_ns), plan->images);
    choose_split(plan, tasks, ge_min(tasks, call->threads));
    setup->cost_ns += cost_ns;
    setup->task_scratch_bytes = (size_t)ge_max(
        (int64_t)setup->task_scratch_bytes, plan->direct.scratch_floats * (int64_t)sizeof(float));
    return GE_OK;
}

typedef struct job {
    const ge_call *call;
    const cpu_direct_tasks *plan;
    const cpu_layer_args *args;
} job;

static void run_task(void *context, int64_t index, void *scratch) {
    const job *work = context;
    const cpu_direct_tasks *plan = work->plan;
    const cpu_layer *layer = &plan->direct.layer;
    int64_t row_part = index / plan->filter_parts, image = row_part / plan->row_parts;
    ge_range rows = ge_split(layer->down.output, 1, plan->row_parts, row_part % plan->row_parts);
    ge_range filters = ge_split(layer->filters, filter_unit(&plan->direct), plan->filter_parts,
                                index % plan->filter_parts);
    int64_t pixel = (image * layer->down.output + rows.first) * layer->across.output;
    cpu_layer_args part = *work->args;
    part.in += image * cpu_layer_input_floats(layer);
    part.gate = part.gate ? part.gate + image * layer->channels : NULL;
    part.out += pixel * part.out_stride + filters.first;
    part.epilogue = cpu_epilogue_at(&part.epilogue, pixel, filters.first);
    cpu_direct_run(work->call, &plan->direct, &part, rows, filters, scratch);
}

void cpu_direct_tasks_run(const ge_call *call, const cpu_direct_tasks *plan,
                          const cpu_layer_args *args) {
    job work = {call, plan, args};
    ge_parallel_for(call, plan->images * plan->row_parts * plan->filter_parts, run_task, &work);
}
