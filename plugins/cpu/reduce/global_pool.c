/* cpu.GlobalPool: the mean or the maximum of each channel of a channels-last image. */
#include "layout/layout.h"
#include "reduce.h"

enum { SLICE_UNIT = CPU_WIDE_COLUMNS };

typedef struct pooling {
    cpu_layer_kind kind;
    int64_t pixels, channels, slices;
} pooling;

static ge_status infer(ge_call *call) {
    *call->out[0] = *call->in[0];
    for (int32_t axis = 1; axis < call->in[0]->rank - 1; axis++) {
        call->out[0]->shape[axis] = 1;
    }
    return GE_OK;
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    const ge_tensor *x = call->in[0];
    pooling plan = {.kind = (cpu_layer_kind)ge_node_int(call->node, "kind"),
                    .pixels = ge_count_axes(x, 1, x->rank - 1),
                    .channels = x->shape[x->rank - 1]};
    setup->flops = (double)ge_tensor_count(x);
    setup->cost_ns = 20 + setup->flops / 16;
    plan.slices =
        ge_min(ge_ceil_div(plan.channels, SLICE_UNIT), cpu_short_task_count(call, setup->cost_ns));
    return ge_call_keep(call, &plan, sizeof plan);
}

static void pool_slice(void *context, int64_t index, void *scratch) {
    (void)scratch;
    const ge_call *call = context;
    const pooling *plan = call->prepared;
    int64_t first = index / plan->slices * plan->channels;
    ge_range slice = ge_split(plan->channels, SLICE_UNIT, plan->slices, index % plan->slices);
    const float *x = (const float *)call->in[0]->data + first * plan->pixels;
    float *y = (float *)call->out[0]->data + first;
    if (plan->pixels * SLICE_UNIT <= CPU_CHUNK_ELEMENTS) {
        cpu_kernels_of(call)->channelwise->reduce(
            plan->kind, plan->pixels, slice.end - slice.first, x + slice.first, plan->channels,
            1 / (float)ge_max(plan->pixels, 1), y + slice.first);
        return;
    }
    bool averages = plan->kind == CPU_AVERAGE;
    for (int64_t channel = slice.first; channel < slice.end; channel += SLICE_UNIT) {
        int64_t count = ge_min(SLICE_UNIT, slice.end - channel);
        double totals[SLICE_UNIT];
        cpu_reduce_wide(call, averages ? CPU_REDUCE_SUM : CPU_REDUCE_MAX, plan->pixels, count,
                        x + channel, plan->channels, totals);
        for (int64_t i = 0; i < count; i++) {
            y[channel + i] = (float)(averages ? totals[i] / (double)plan->pixels : totals[i]);
        }
    }
}

static ge_status run(ge_call *call) {
    const pooling *plan = call->prepared;
    ge_parallel_for(call, call->in[0]->shape[0] * plan->slices, pool_slice, call);
    return GE_OK;
}

static ge_value *emit_pool(ge_graph *graph, ge_value *x, bool is_maximum) {
    return ge_emit(graph, "cpu.GlobalPool", GE_INPUTS(x),
                   GE_ATTRIBUTES(GE_INT("kind", is_maximum ? CPU_MAXIMUM : CPU_AVERAGE)));
}

ge_status cpu_lower_global_pool(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    const ge_tensor *x = ge_value_tensor(ge_node_input(node, 0));
    if (x->type != GE_FLOAT32 || x->rank < 3 || x->rank > 4) {
        return GE_OK;
    }
    bool is_maximum = ge_node_is(node, "GlobalMaxPool");
    if (!ge_value_producer(ge_node_input(node, 0)) && ge_count_axes(x, 2, x->rank) > 0) {
        /* A graph's input is channels-first, and is quicker to reduce as it lies. */
        ge_graph_replace(graph, ge_node_output(node, 0),
                         cpu_emit_with_list(graph, is_maximum ? "ReduceMax" : "ReduceMean",
                                            ge_node_input(node, 0), x->rank - 2,
                                            (int64_t[]){2, 3}));
        return ge_graph_status(graph);
    }
    ge_value *y =
        emit_pool(graph, cpu_to_channels_last(graph, ge_node_input(node, 0), x->rank), is_maximum);
    ge_graph_replace(graph, ge_node_output(node, 0), cpu_to_channels_first(graph, y, x->rank));
    return ge_graph_status(graph);
}

/* A reduction over all axes but the outer two is the same pool. */
ge_status cpu_lower_spatial_reduction(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    const ge_tensor *x = ge_value_tensor(ge_node_input(node, 0));
    int64_t axes[GE_MAX_RANK];
    int32_t count = cpu_read_axes(node, 1, x->rank, axes);
    bool is_spatial = x->rank == 4 && count == 2 && axes[0] * axes[1] == 2;
    if (x->type != GE_FLOAT32 || !is_spatial || x->shape[1] == 0 || x->shape[2] == 0) {
        return GE_OK;
    }
    ge_value *y = emit_pool(graph, ge_node_input(node, 0), ge_node_is(node, "ReduceMax"));
    if (!ge_node_int(node, "keepdims")) {
        y = cpu_emit_with_list(graph, "Squeeze", y, count, axes);
    }
    ge_graph_replace(graph, ge_node_output(node, 0), y);
    return ge_graph_status(graph);
}

const ge_op cpu_global_pool_op = {
    .inputs = "X:T",
    .outputs = "Y:T",
    .types = "T:float32",
    .attributes = "kind:int",
    .summary = "The mean or the maximum of each channel of a channels-last image.",
    .infer = infer,
    .kernel = {.prepare = prepare, .run = run},
};
