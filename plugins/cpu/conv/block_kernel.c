/* The shape rule and the kernel of a block, which runs as a direct convolution, as Winograd, or as
 * a pipeline of its layers. */
#include "conv.h"
#include "pipeline.h"
#include "winograd.h"

/* Up to this many weights, a layer on sequences of any length keeps them in two forms. */
enum { MAX_DOUBLED_WEIGHTS = 1 << 20 };

typedef struct block_state {
    const cpu_kernels *kernels;
    cpu_block block;
    const cpu_winograd_variant *winograd;
    const float *transformed, *packed[CPU_LAYERS];
    bool is_finite[CPU_LAYERS], is_rounded[CPU_LAYERS];
} block_state;

/* Infers the sizes of each layer from those of the one before it. */
static ge_status resolve(const ge_call *call, cpu_block_params *params) {
    const ge_tensor *x = call->in[CPU_IMAGE];
    if (x->rank >= 0 && x->rank != params->rank) {
        return ge_call_fail(call, "the input needs the rank %d, and has %d", (int)params->rank,
                            x->rank);
    }
    int32_t across = (int32_t)(params->rank - 2 + params->planar);
    int64_t height = params->rank == 4 ? ge_dimension(x, across - 1) : 1;
    int64_t width = ge_dimension(x, across);
    int64_t channels = ge_dimension(x, params->planar ? 1 : across + 1);
    for (int i = 0; i < CPU_LAYERS; i++) {
        cpu_layer *layer = &params->layers[i];
        if (cpu_block_has(params, i)) {
            GE_TRY(cpu_layer_resolve(call, layer, height, width, channels));
            height = layer->down.output;
            width = layer->across.output;
            channels = layer->filters;
        }
    }
    return GE_OK;
}

static void set_shape(ge_tensor *tensor, int64_t rank, int64_t images, int64_t height,
                      int64_t width, int64_t channels) {
    tensor->rank = (int32_t)rank;
    tensor->shape[0] = images;
    tensor->shape[1] = height;
    tensor->shape[rank - 2] = width;
    tensor->shape[rank - 1] = channels;
}

/* The parts of a Concat need one size, which may come out only now. */
static ge_status check_concat(const ge_call *call) {
    const ge_tensor *concat = call->in[CPU_CONCAT], *y = call->out[0];
    for (int32_t axis = 0; concat && axis < concat->rank; axis++) {
        if (concat->shape[axis] >= 0 && y->shape[axis] >= 0 &&
            concat->shape[axis] != y->shape[axis]) {
            return ge_call_fail(call, "the images to concatenate differ in size: %lld and %lld",
                                (long long)concat->shape[axis], (long long)y->shape[axis]);
        }
    }
    return GE_OK;
}

static ge_status infer(ge_call *call) {
    cpu_block block;
    cpu_block_read(call->node, &block);
    cpu_block_params *params = &block.params;
    GE_TRY(resolve(call, params));
    const cpu_layer *final = &params->layers[cpu_block_final(params)];
    int64_t images = ge_dimension(call->in[CPU_IMAGE], 0);
    set_shape(call->out[0], params->rank, images, final->down.output, final->across.output,
              params->concat_channels ? params->concat_channels : final->filters);
    if (call->out[1]) {
        set_shape(call->out[1], params->rank, images, 1, 1, final->filters);
    }
    return check_concat(call);
}

/* After the packed weights comes a float that is 1 if they are all finite. */
typedef struct packing {
    const ge_call *call;
    const cpu_layer *layer;
    const cpu_winograd_variant *variant; /* or NULL */
    int index;
    int64_t count;
} packing;

static void fill_weights(void *context, void *memory) {
    const packing *work = context;
    const block_state *state = work->call->state;
    const void *weights = work->call->in[CPU_WEIGHTS + work->index]->data;
    float *packed = memory;
    if (work->variant) {
        packed[work->count] = cpu_winograd_pack(work->call, state->kernels, work->variant,
                                                work->layer, weights, packed);
        return;
    }
    cpu_direct_pack(work->call, state->kernels, work->layer,
                    work->index == CPU_FIRST && state->block.params.planar, weights, packed);
    packed[work->count] = state->kernels->reduce->are_finite(1, work->count, packed, 0);
    if (state->is_rounded[work->index]) {
        cpu_direct_round(state->kernels, work->layer, packed);
    }
}

static const float *pack(ge_call *call, const block_state *state, packing *work) {
    uint32_t choice = work->variant ? 2 + work->variant - state->kernels->winograd->variants
                                    : state->is_rounded[work->index];
    return cpu_cached(call, state->kernels, choice, (work->count + 1) * sizeof(float), fill_weights,
                      work);
}

static ge_status pack_layer(ge_call *call, block_state *state, int index) {
    const cpu_layer *layer = &state->block.params.layers[index];
    packing work = {call, layer, NULL, index, cpu_direct_packed_count(state->kernels, layer)};
    const float *packed = pack(call, state, &work);
    if (!packed) {
        return GE_NO_MEMORY;
    }
    state->is_finite[index] = packed[work.count] != 0;
    state->packed[index] = packed;
    return GE_OK;
}

/* Sets `winograd` if that may be faster, and the weights allow it. */
static ge_status transform_weights(ge_call *call, block_state *state, const cpu_layer *layer) {
    const cpu_winograd_variant *variant =
        cpu_winograd_choose(state->kernels, layer, ge_dimension(call->in[CPU_IMAGE], 0));
    if (!variant || (cpu_layer_has_open_length(layer) &&
                     ge_tensor_count(call->in[CPU_WEIGHTS]) > MAX_DOUBLED_WEIGHTS)) {
        return GE_OK;
    }
    packing work = {call, layer, variant, CPU_FIRST,
                    cpu_winograd_packed_count(state->kernels, variant, layer)};
    const float *packed = pack(call, state, &work);
    if (packed && packed[work.count] != 0) {
        state->winograd = variant;
        state->transformed = packed;
    }
    return packed ? GE_OK : GE_NO_MEMORY;
}

static ge_status create(ge_call *call) {
    block_state *state = ge_call_allocate(call, sizeof *state);
    if (!state) {
        return GE_NO_MEMORY;
    }
    state->kernels = cpu_kernels_of(call);
    call->state = state;
    cpu_block_read(call->node, &state->block);
    cpu_block_params sized = state->block.params;
    for (int i = 0; i < CPU_LAYERS; i++) {
        state->is_rounded[i] = sized.layers[i].kind == CPU_CONV &&
                               call->in[CPU_WEIGHTS + i]->data && !call->in[CPU_GATE] &&
                               !(sized.planar && i == CPU_FIRST) &&
                               cpu_direct_rounds(call, state->kernels, &sized.layers[i]);
    }
    if (sized.winograd &&
        !(state->is_rounded[CPU_FIRST] && state->kernels->rounded->beats_winograd) &&
        !sized.planar && !cpu_block_has(&sized, CPU_MIDDLE) &&
        !cpu_direct_is_narrow(state->kernels, &sized.layers[CPU_FIRST]) &&
        call->in[CPU_WEIGHTS]->data && resolve(call, &sized) == GE_OK) {
        GE_TRY(transform_weights(call, state, &sized.layers[CPU_FIRST]));
    }
    for (int i = 0; i < CPU_LAYERS; i++) {
        if (sized.layers[i].kind == CPU_CONV && call->in[CPU_WEIGHTS + i]->data) {
            /* A short sequence is faster without Winograd, which has more weights to read. */
            if (!state->winograd || cpu_layer_has_open_length(&sized.layers[i])) {
                GE_TRY(pack_layer(call, state, i));
            }
            ge_call_release_input(call, CPU_WEIGHTS + i);
        }
    }
    return GE_OK;
}

static cpu_layer_args args_of(const ge_call *call, int index) {
    const block_state *state = call->state;
    const cpu_block_params *params = &state->block.params;
    const ge_tensor *y = call->out[0];
    cpu_layer_args args = {.in = call->in[CPU_IMAGE]->data,
                           .weights = state->packed[index]
                                          ? state->packed[index]
                                          : cpu_optional_data(call->in[CPU_WEIGHTS + index]),
                           .is_rounded = state->is_rounded[index],
                           .skips_zeros = state->is_finite[index],
                           .gate = cpu_optional_data(call->in[CPU_GATE]),
                           .out = (float *)y->data + params->first_channel,
                           .out_stride = y->shape[y->rank - 1],
                           .epilogue = {.bias = cpu_optional_data(call->in[CPU_BIAS + index]),
                                        .activation = state->block.activations[index]}};
    args.epilogue.activation.slopes = cpu_optional_data(call->in[CPU_SLOPES + index]);
    const ge_tensor *residual = call->in[CPU_RESIDUAL];
    if (residual && index == cpu_block_final(params)) {
        args.epilogue.residual = residual->data;
        args.epilogue.residual_stride = residual->shape[residual->rank - 1];
    }
    return args;
}

/* Copies the earlier parts of a Concat, if the planner could not run the node in place. */
static void copy_concat(const ge_call *call) {
    const ge_tensor *concat = call->in[CPU_CONCAT];
    if (concat && concat->data != call->out[0]->data) {
        memcpy(call->out[0]->data, concat->data, ge_tensor_bytes(concat));
    }
}

static ge_status run_direct(ge_call *call) {
    const block_state *state = call->state;
    cpu_layer_args args = args_of(call, CPU_FIRST);
    if (!state->packed[CPU_FIRST]) {
        const cpu_block_params *params = &state->block.params;
        cpu_direct_pack(call, state->kernels, &params->layers[CPU_FIRST], params->planar,
                        args.weights, call->scratch);
        args.weights = call->scratch;
    }
    copy_concat(call);
    cpu_direct_tasks_run(call, call->prepared, &args);
    return GE_OK;
}

static ge_status run_winograd(ge_call *call) {
    cpu_layer_args args = args_of(call, CPU_FIRST);
    args.weights = ((const block_state *)call->state)->transformed;
    copy_concat(call);
    cpu_winograd_run(call, call->prepared, &args);
    return GE_OK;
}

static ge_status run_pipeline(ge_call *call) {
    cpu_layer_args args[CPU_LAYERS];
    for (int i = 0; i < CPU_LAYERS; i++) {
        args[i] = args_of(call, i);
    }
    copy_concat(call);
    cpu_pipeline_run(call, call->prepared, args, call->out[1] ? call->out[1]->data : NULL);
    return GE_OK;
}

typedef union block_plan {
    cpu_direct_tasks direct;
    cpu_winograd winograd;
    cpu_pipeline pipeline;
} block_plan;

static ge_status plan_block(ge_call *call, const cpu_block_params *params, int64_t images,
                            block_plan *plan, ge_setup *setup) {
    const block_state *state = call->state;
    const cpu_layer *first = &params->layers[CPU_FIRST];
    if (cpu_block_has(params, CPU_MIDDLE)) {
        setup->run = run_pipeline;
        return cpu_pipeline_plan(call, state->kernels, params, images, &plan->pipeline, setup);
    }
    if (state->winograd &&
        (!state->packed[CPU_FIRST] || cpu_winograd_choose(state->kernels, first, images))) {
        setup->run = run_winograd;
        plan->winograd = (cpu_winograd){.kernels = state->kernels,
                                        .layer = *first,
                                        .variant = state->winograd,
                                        .images = images};
        cpu_winograd_plan(call, &plan->winograd, setup);
        return GE_OK;
    }
    if (!state->packed[CPU_FIRST]) {
        setup->scratch_bytes = cpu_direct_packed_count(state->kernels, first) * sizeof(float);
    }
    setup->variant = state->is_rounded[CPU_FIRST]    ? "bfloat16"
                     : cpu_layer_is_pointwise(first) ? "pointwise"
                                                     : "direct";
    plan->direct = (cpu_direct_tasks){
        .direct = {.kernels = state->kernels, .layer = *first, .planar = params->planar},
        .images = images};
    return cpu_direct_tasks_plan(call, &plan->direct, call->in[CPU_GATE], setup);
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    const cpu_block *block = &((const block_state *)call->state)->block;
    cpu_block_params params = block->params;
    int64_t images = call->in[CPU_IMAGE]->shape[0];
    GE_TRY(resolve(call, &params));
    block_plan *plan = ge_call_allocate(call, sizeof *plan);
    if (!plan) {
        return GE_NO_MEMORY;
    }
    call->prepared = plan;
    for (int i = 0; i < CPU_LAYERS; i++) {
        setup->flops += cpu_block_has(&params, i) ? cpu_layer_flops(&params.layers[i]) * images : 0;
    }
    if (params.concat_channels) {
        ge_call_alias(call, GE_ALIAS_IN_PLACE, CPU_CONCAT, 0, 0);
    } else if (call->in[CPU_RESIDUAL] && ge_same_shape(call->in[CPU_RESIDUAL], call->out[0]) &&
               block->operands[CPU_RESIDUAL] != block->operands[CPU_IMAGE]) {
        ge_call_alias(call, GE_ALIAS_IN_PLACE, CPU_RESIDUAL, 0, 0);
    }
    return plan_block(call, &params, images, plan, setup);
}

const ge_op cpu_block_op = {
    .flags = GE_OP_INFERS_UNRANKED | GE_READS_UNALIGNED,
    .inputs = "X:T residual?:T gate?:T concat?:T W0?:T W1?:T W2?:T B0?:T B1?:T B2?:T "
              "slopes0?:T slopes1?:T slopes2?:T",
    .outputs = "Y:T mean?:T",
    .types = "T:float32",
    .attributes = "block:ints activations:floats",
    .summary = "Convolutions and pools on a channels-last image.",
    .infer = infer,
    .kernel = {.create = create, .prepare = prepare, .run = run_direct},
};
