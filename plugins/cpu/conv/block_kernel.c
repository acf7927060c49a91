/* The shape rule and the kernel of a block. */
#include "conv.h"
#include "pipeline.h"
#include "winograd.h"

typedef struct block_state {
    const cpu_kernels *kernels;
    cpu_block block;
    const cpu_winograd_form *winograd;
    const float *packed[CPU_LAYERS];
    bool is_finite[CPU_LAYERS];
} block_state;

/* Fits each layer to the one before it. */
static ge_status resolve(const ge_call *call, cpu_block_form *form) {
    const ge_tensor *x = call->in[CPU_IMAGE];
    if (x->rank >= 0 && x->rank != form->rank) {
        return ge_call_fail(call, "the input needs the rank %d, and has %d", (int)form->rank,
                            x->rank);
    }
    int32_t across = (int32_t)(form->rank - 2 + form->planar);
    int64_t height = form->rank == 4 ? ge_dimension(x, across - 1) : 1;
    int64_t width = ge_dimension(x, across);
    int64_t channels = ge_dimension(x, form->planar ? 1 : across + 1);
    for (int i = 0; i < CPU_LAYERS; i++) {
        cpu_layer *layer = &form->layers[i];
        if (cpu_block_has(form, i)) {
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
static ge_status check_joined(const ge_call *call) {
    const ge_tensor *joined = call->in[CPU_JOINED], *y = call->out[0];
    for (int32_t axis = 0; joined && axis < joined->rank; axis++) {
        if (joined->shape[axis] >= 0 && y->shape[axis] >= 0 &&
            joined->shape[axis] != y->shape[axis]) {
            return ge_call_fail(call, "the images to concatenate differ in size: %lld and %lld",
                                (long long)joined->shape[axis], (long long)y->shape[axis]);
        }
    }
    return GE_OK;
}

static ge_status infer(ge_call *call) {
    cpu_block block;
    cpu_block_read(call->node, &block);
    cpu_block_form *form = &block.form;
    GE_TRY(resolve(call, form));
    const cpu_layer *final = &form->layers[cpu_block_final(form)];
    int64_t images = ge_dimension(call->in[CPU_IMAGE], 0);
    set_shape(call->out[0], form->rank, images, final->down.output, final->across.output,
              form->joined_channels ? form->joined_channels : final->filters);
    if (call->out[1]) {
        set_shape(call->out[1], form->rank, images, 1, 1, final->filters);
    }
    return check_joined(call);
}

static ge_status pack_layer(ge_call *call, block_state *state, int index) {
    const cpu_block_form *form = &state->block.form;
    const cpu_layer *layer = &form->layers[index];
    const void *weights = call->in[CPU_WEIGHTS + index]->data;
    int64_t count = state->winograd
                        ? cpu_winograd_packed_count(state->kernels, state->winograd, layer)
                        : cpu_direct_packed_count(state->kernels, layer);
    float *packed = ge_call_allocate(call, count * sizeof *packed);
    if (!packed) {
        return GE_NO_MEMORY;
    }
    if (!state->winograd ||
        !cpu_winograd_pack(call, state->kernels, state->winograd, layer, weights, packed)) {
        /* There are fewer taps than points, so they fit. */
        state->winograd = NULL;
        count = cpu_direct_packed_count(state->kernels, layer);
        cpu_direct_pack(call, state->kernels, layer, index == CPU_FIRST && form->planar, weights,
                        packed);
        state->is_finite[index] = state->kernels->reduce->are_finite(1, count, packed, 0);
    }
    state->packed[index] = packed;
    ge_call_release_input(call, CPU_WEIGHTS + index);
    return GE_OK;
}

static ge_status create(ge_call *call) {
    block_state *state = ge_call_allocate(call, sizeof *state);
    if (!state) {
        return GE_NO_MEMORY;
    }
    state->kernels = cpu_kernels_of(call);
    call->state = state;
    cpu_block_read(call->node, &state->block);
    cpu_block_form sized = state->block.form;
    if (sized.winograd && !sized.planar && !cpu_block_has(&sized, CPU_MIDDLE) &&
        call->in[CPU_WEIGHTS]->data && resolve(call, &sized) == GE_OK) {
        state->winograd = cpu_winograd_choose(state->kernels, &sized.layers[CPU_FIRST],
                                              ge_dimension(call->in[CPU_IMAGE], 0));
    }
    for (int i = 0; i < CPU_LAYERS; i++) {
        if (sized.layers[i].kind == CPU_DENSE && call->in[CPU_WEIGHTS + i]->data) {
            GE_TRY(pack_layer(call, state, i));
        }
    }
    return GE_OK;
}

static cpu_operands operands_of(const ge_call *call, int index) {
    const block_state *state = call->state;
    const cpu_block_form *form = &state->block.form;
    const ge_tensor *y = call->out[0];
    cpu_operands operands = {.in = call->in[CPU_IMAGE]->data,
                             .weights = state->packed[index]
                                            ? state->packed[index]
                                            : cpu_optional_data(call->in[CPU_WEIGHTS + index]),
                             .skips_zeros = state->is_finite[index],
                             .gate = cpu_optional_data(call->in[CPU_GATE]),
                             .out = (float *)y->data + form->first_channel,
                             .out_stride = y->shape[y->rank - 1],
                             .epilogue = {.bias = cpu_optional_data(call->in[CPU_BIAS + index]),
                                          .activation = state->block.activations[index]}};
    operands.epilogue.activation.slopes = cpu_optional_data(call->in[CPU_SLOPES + index]);
    if (index == cpu_block_final(form)) {
        operands.epilogue.residual = cpu_optional_data(call->in[CPU_RESIDUAL]);
        operands.epilogue.residual_stride = form->layers[index].filters;
    }
    return operands;
}

/* Only needed where the planner could not let the output take the operand's place. */
static void copy_joined(const ge_call *call) {
    const ge_tensor *joined = call->in[CPU_JOINED];
    if (joined && joined->data != call->out[0]->data) {
        memcpy(call->out[0]->data, joined->data, ge_tensor_bytes(joined));
    }
}

static ge_status run_direct(ge_call *call) {
    const block_state *state = call->state;
    cpu_operands operands = operands_of(call, CPU_FIRST);
    if (!state->packed[CPU_FIRST]) {
        const cpu_block_form *form = &state->block.form;
        cpu_direct_pack(call, state->kernels, &form->layers[CPU_FIRST], form->planar,
                        operands.weights, call->scratch);
        operands.weights = call->scratch;
    }
    copy_joined(call);
    cpu_dense_layer_run(call, call->prepared, &operands);
    return GE_OK;
}

static ge_status run_winograd(ge_call *call) {
    cpu_operands operands = operands_of(call, CPU_FIRST);
    copy_joined(call);
    cpu_winograd_run(call, call->prepared, &operands);
    return GE_OK;
}

static ge_status run_pipeline(ge_call *call) {
    cpu_operands operands[CPU_LAYERS];
    for (int i = 0; i < CPU_LAYERS; i++) {
        operands[i] = operands_of(call, i);
    }
    copy_joined(call);
    cpu_pipeline_run(call, call->prepared, operands, call->out[1] ? call->out[1]->data : NULL);
    return GE_OK;
}

typedef union block_plan {
    cpu_dense_layer dense;
    cpu_winograd winograd;
    cpu_pipeline pipeline;
} block_plan;

static ge_status plan_block(ge_call *call, const cpu_block_form *form, int64_t images,
                            block_plan *plan, ge_setup *setup) {
    const block_state *state = call->state;
    const cpu_layer *first = &form->layers[CPU_FIRST];
    if (cpu_block_has(form, CPU_MIDDLE)) {
        setup->run = run_pipeline;
        return cpu_pipeline_plan(call, state->kernels, form, images, &plan->pipeline, setup);
    }
    if (state->winograd) {
        setup->run = run_winograd;
        plan->winograd = (cpu_winograd){
            .kernels = state->kernels, .layer = *first, .form = state->winograd, .images = images};
        cpu_winograd_plan(call, &plan->winograd, setup);
        return GE_OK;
    }
    if (!state->packed[CPU_FIRST]) {
        setup->scratch_bytes = cpu_direct_packed_count(state->kernels, first) * sizeof(float);
    }
    setup->variant = cpu_layer_is_pointwise(first) ? "pointwise" : "direct";
    plan->dense = (cpu_dense_layer){
        .direct = {.kernels = state->kernels, .layer = *first, .planar = form->planar},
        .images = images};
    return cpu_dense_layer_plan(call, &plan->dense, call->in[CPU_GATE], setup);
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    const cpu_block *block = &((const block_state *)call->state)->block;
    cpu_block_form form = block->form;
    int64_t images = call->in[CPU_IMAGE]->shape[0];
    GE_TRY(resolve(call, &form));
    block_plan *plan = ge_call_allocate(call, sizeof *plan);
    if (!plan) {
        return GE_NO_MEMORY;
    }
    call->prepared = plan;
    for (int i = 0; i < CPU_LAYERS; i++) {
        setup->flops += cpu_block_has(&form, i) ? cpu_layer_flops(&form.layers[i]) * images : 0;
    }
    if (form.joined_channels) {
        ge_call_alias(call, GE_ALIAS_IN_PLACE, CPU_JOINED, 0, 0);
    } else if (block->operands[CPU_RESIDUAL] != block->operands[CPU_IMAGE]) {
        ge_call_alias(call, GE_ALIAS_IN_PLACE, CPU_RESIDUAL, 0, 0);
    }
    return plan_block(call, &form, images, plan, setup);
}

const ge_op cpu_block_op = {
    .flags = GE_OP_INFERS_UNRANKED | GE_READS_UNALIGNED,
    .inputs = "X:T residual?:T gate?:T joined?:T W0?:T W1?:T W2?:T B0?:T B1?:T B2?:T "
              "slopes0?:T slopes1?:T slopes2?:T",
    .outputs = "Y:T mean?:T",
    .types = "T:float32",
    .attributes = "form:ints activations:floats",
    .summary = "Convolutions and pools on a channels-last image.",
    .infer = infer,
    .kernel = {.create = create, .prepare = prepare, .run = run_direct},
};
