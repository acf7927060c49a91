/* The shape rule and the kernel of a block, which runs as a direct convolution, as Winograd, or as
 * a pipeline of its layers. */
#include "conv.h"
#include "pipeline.h"
#include "winograd.h"

typedef struct block_plan {
    union {
        cpu_direct_tasks direct;
        cpu_winograd winograd;
        cpu_pipeline pipeline;
    };
    cpu_form first;
} block_plan;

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

static ge_status create(ge_call *call) {
    cpu_block_state *state = ge_call_allocate(call, sizeof *state);
    if (!state) {
        return GE_NO_MEMORY;
    }
    state->kernels = cpu_kernels_of(call);
    call->state = state;
    cpu_block_read(call->node, &state->block);
    cpu_block_params sized = state->block.params;
    bool is_sized = resolve(call, &sized) == GE_OK;
    return cpu_block_pack(call, is_sized ? &sized : &state->block.params, is_sized);
}

static cpu_layer_args args_of(const ge_call *call, int index) {
    const cpu_block_state *state = call->state;
    const cpu_block_params *params = &state->block.params;
    const ge_tensor *y = call->out[0];
    const cpu_form *form =
        index == CPU_FIRST ? &((const block_plan *)call->prepared)->first : &state->forms[index];
    cpu_layer_args args = {
        .in = call->in[CPU_IMAGE]->data,
        .weights = form->packed ? form->packed : cpu_optional_data(call->in[CPU_WEIGHTS + index]),
        .is_rounded = state->is_rounded[index],
        .skips_zeros = form->is_finite,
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
    const cpu_block_state *state = call->state;
    cpu_layer_args args = args_of(call, CPU_FIRST);
    if (!((const block_plan *)call->prepared)->first.packed) {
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

static ge_status plan_block(ge_call *call, const cpu_block_params *params, int64_t images,
                            block_plan *plan, ge_setup *setup) {
    const cpu_block_state *state = call->state;
    const cpu_layer *first = &params->layers[CPU_FIRST];
    const cpu_winograd_variant *variant;
    plan->first = cpu_block_choose(call, first, images, &variant);
    if (cpu_block_has(params, CPU_MIDDLE)) {
        setup->run = run_pipeline;
        return cpu_pipeline_plan(call, state->kernels, params, images, &plan->pipeline, setup);
    }
    if (variant) {
        setup->run = run_winograd;
        plan->winograd = (cpu_winograd){
            .kernels = state->kernels, .layer = *first, .variant = variant, .images = images};
        cpu_winograd_plan(call, &plan->winograd, setup);
        return GE_OK;
    }
    if (!plan->first.packed) {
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
    const cpu_block *block = &((const cpu_block_state *)call->state)->block;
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
