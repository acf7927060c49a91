/* The tuned GridSample: linear, on images, with zeros or the border outside. */
#include "loops/tasks.h"
#include "resize.h"

enum { PLANES = 64 };
/* In the order of the schema's choices. */
enum { LINEAR = 1, BORDER = 1 };

typedef struct plan {
    cpu_sampling fixed;
    int64_t runs, blocks, units, tasks;
} plan;

static ge_status prepare(ge_call *call, ge_setup *setup) {
    const ge_tensor *x = call->in[0], *y = call->out[0];
    if (x->rank != 4 || call->in[1]->type != GE_FLOAT32 ||
        ge_node_int(call->node, "mode") != LINEAR ||
        ge_node_int(call->node, "padding_mode") > BORDER || ge_min(x->shape[2], x->shape[3]) < 2 ||
        ge_max(x->shape[2], x->shape[3]) > 1 << 15) {
        return GE_UNSUPPORTED;
    }
    plan p = {.fixed = {.height = x->shape[2],
                        .width = x->shape[3],
                        .aligns_corners = ge_node_int(call->node, "align_corners"),
                        .extends_border = ge_node_int(call->node, "padding_mode") == BORDER,
                        .out_stride = y->shape[2] * y->shape[3]},
              .blocks = ge_ceil_div(x->shape[1], PLANES)};
    p.runs = ge_ceil_div(p.fixed.out_stride, CPU_SAMPLED_POINTS);
    p.units = x->shape[0] * p.blocks * p.runs;
    setup->cost_ns = 50 + (double)ge_tensor_count(y) + (double)ge_tensor_count(call->in[1]);
    p.tasks = cpu_short_task_count(call, setup->cost_ns);
    return ge_call_keep(call, &p, sizeof p);
}

static void sample_units(const ge_call *call, const void *context, int64_t first, int64_t end,
                         void *scratch) {
    (void)scratch;
    const plan *p = context;
    cpu_sampling job = p->fixed;
    int64_t channels = call->in[0]->shape[1];
    for (int64_t unit = first; unit < end; unit++) {
        int64_t image = unit / p->runs / p->blocks, channel = unit / p->runs % p->blocks * PLANES;
        int64_t point = unit % p->runs * CPU_SAMPLED_POINTS, plane = image * channels + channel;
        job.points = ge_min(CPU_SAMPLED_POINTS, job.out_stride - point);
        job.planes = ge_min(PLANES, channels - channel);
        job.grid = (const float *)call->in[1]->data + 2 * (image * job.out_stride + point);
        job.in = (const float *)call->in[0]->data + plane * job.height * job.width;
        job.out = (float *)call->out[0]->data + plane * job.out_stride + point;
        cpu_kernels_of(call)->sample->sample(&job);
    }
}

static ge_status run(ge_call *call) {
    const plan *p = call->prepared;
    cpu_parallel_ranges(call, p->units, 1, p->tasks, sample_units, p);
    return GE_OK;
}

const ge_phases cpu_grid_sample_kernel = {
    .create = cpu_accept_floats, .prepare = prepare, .run = run};
