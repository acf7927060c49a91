/* Adds buffers and layers to a plan, and plans the memory of the buffers. */
#include "lowering.h"

#include <stdlib.h>

/* Makes room for one more item. */
static void *grow(layer_builder *builder, void *items, int32_t count, int32_t *capacity,
                  size_t size) {
    if (builder->status != GE_OK || count < *capacity) {
        return items;
    }
    void *larger = realloc(items, (2 * (size_t)count + 8) * size);
    builder->status = larger ? GE_OK : GE_NO_MEMORY;
    *capacity = 2 * count + 8;
    return larger ? larger : items;
}

layer_operand layer_contiguous(layer_operand operand) {
    for (int64_t i = operand.rank - 1, stride = 1; i >= 0; stride *= operand.shape[i--]) {
        operand.strides[i] = stride;
    }
    return operand;
}

layer_operand layer_permuted(layer_operand view, const int32_t *order) {
    layer_operand result = view;
    for (int32_t i = 0; i < view.rank; i++) {
        result.shape[i] = view.shape[order[i]];
        result.strides[i] = view.strides[order[i]];
    }
    return result;
}

layer_operand layer_unpermuted(layer_operand view, const int32_t *order) {
    int32_t inverse[LAYER_MAX_RANK] = {0};
    for (int32_t i = 0; i < view.rank; i++) {
        inverse[order[i]] = i;
    }
    return layer_permuted(view, inverse);
}

layer_operand layer_with_sign(layer_operand operand, ge_type type) {
    if (operand.type != type && operand.type != GE_FLOAT32 && type != GE_FLOAT32) {
        operand.zero += type == GE_UINT8 ? 128 : -128;
        operand.type = type;
    }
    return operand;
}

layer_operand layer_add_buffer(layer_builder *builder, layer_operand model) {
    layer_plan *plan = builder->plan;
    plan->buffers = grow(builder, plan->buffers, plan->buffer_count, &builder->buffer_capacity,
                         sizeof *plan->buffers);
    if (builder->status == GE_OK) {
        model.buffer = plan->buffer_count++;
        plan->buffers[model.buffer] = (layer_buffer){
            .bytes = layer_bytes(&model), .writer = -1, .last_reader = -1, .last_copy = -1};
    }
    return layer_contiguous(model);
}

layer_operand layer_add_constant(layer_builder *builder, layer_operand model, const void *data) {
    model = layer_add_buffer(builder, model);
    if (builder->status == GE_OK) {
        layer_buffer *buffer = &builder->plan->buffers[model.buffer];
        buffer->storage = STORAGE_CONSTANT;
        buffer->constant = data ? calloc(buffer->bytes + LAYER_EXTRA_BYTES, 1) : NULL;
        builder->status = buffer->constant ? GE_OK : GE_NO_MEMORY;
        if (buffer->constant) {
            memcpy(buffer->constant, data, buffer->bytes);
            layer_measure(builder->plan, NULL, model.buffer);
        }
    }
    return model;
}

double layer_flops(const layer *item) {
    double each = item->kind <= LAYER_DENSE ? 2.0 * (double)layer_weight_count(item)
                  : item->kind <= LAYER_AVERAGE_POOL
                      ? (double)(item->window.kernel[0] * item->window.kernel[1])
                      : !layer_is_on_host(item);
    return each * (double)layer_count(&item->out);
}

layer_operand layer_add(layer_builder *builder, layer *item) {
    layer_plan *plan = builder->plan;
    item->out = layer_add_buffer(builder, item->out);
    plan->layers = grow(builder, plan->layers, plan->layer_count, &builder->layer_capacity,
                        sizeof *plan->layers);
    if (builder->status != GE_OK) {
        layer_free_weights(item);
        return item->out;
    }
    item->step = plan->layer_count++;
    plan->layers[item->step] = *item;
    plan->buffers[item->out.buffer].writer = item->step;
    for (int32_t i = 0; i < item->input_count; i++) {
        plan->buffers[item->in[i].buffer].last_reader = item->step;
    }
    plan->flops += layer_flops(item);
    return item->out;
}

layer_operand layer_copy(layer_builder *builder, layer_operand view, ge_type type) {
    layer item = {
        .kind = LAYER_COPY, .input_count = 1, .in = {view}, .out = layer_with_sign(view, type)};
    return layer_add(builder, &item);
}

static bool same_layout(const layer_operand *a, const layer_operand *b) {
    bool is_same = a->rank == b->rank;
    for (int32_t i = 0; is_same && i < a->rank; i++) {
        is_same =
            a->shape[i] == b->shape[i] && (a->shape[i] == 1 || a->strides[i] == b->strides[i]);
    }
    return is_same;
}

/* Like layer_copy, but shares the copy among the layers that ask for the same in a row. */
static layer_operand shared_copy(layer_builder *builder, layer_operand view, ge_type type) {
    const layer_plan *plan = builder->plan;
    int32_t earlier = plan->buffers[view.buffer].last_copy;
    if (earlier >= 0 && plan->layers[earlier].out.type == type &&
        same_layout(&plan->layers[earlier].in[0], &view)) {
        view = layer_contiguous(layer_with_sign(view, type));
        view.buffer = plan->layers[earlier].out.buffer;
        return view;
    }
    layer_operand copy = layer_copy(builder, view, type);
    plan->buffers[view.buffer].last_copy = builder->status == GE_OK ? plan->layer_count - 1 : -1;
    return copy;
}

layer_operand layer_materialize(layer_builder *builder, layer_operand view, ge_type type) {
    layer_operand array = layer_contiguous(view);
    if (builder->status != GE_OK) {
        return array;
    }
    bool dequantizes = type == GE_FLOAT32 && view.type != GE_FLOAT32;
    bool needs_padding = builder->backend->reads_past_end && !dequantizes &&
                         builder->plan->buffers[view.buffer].storage == STORAGE_INPUT;
    if (needs_padding || !same_layout(&view, &array) || (type != view.type && !dequantizes)) {
        array = shared_copy(builder, view, dequantizes ? view.type : type);
    }
    if (!dequantizes) {
        return array;
    }
    layer item = {.kind = LAYER_DEQUANTIZE, .input_count = 1, .in = {array}, .out = array};
    item.out.type = GE_FLOAT32;
    item.out.scale = 0;
    item.out.zero = 0;
    return layer_add(builder, &item);
}

static size_t padded_size(const layer_buffer *buffer) {
    return ge_round_up((int64_t)buffer->bytes, LAYER_EXTRA_BYTES) + LAYER_EXTRA_BYTES;
}

/* First fit: each buffer takes the lowest gap between those that are still live. */
ge_status layer_plan_memory(layer_plan *plan) {
    layer_buffer **live = calloc(plan->buffer_count + 1, sizeof *live); /* by offset */
    int32_t count = 0;
    for (int32_t i = 0; live && i < plan->layer_count; i++) {
        int32_t step = plan->layers[i].step;
        layer_buffer *buffer = &plan->buffers[plan->layers[i].out.buffer];
        if (buffer->storage != STORAGE_SCRATCH ||
            (buffer->last_reader >= 0 && plan->layers[buffer->last_reader].step == step)) {
            continue;
        }
        int32_t kept = 0;
        for (int32_t j = 0; j < count; j++) {
            live[kept] = live[j];
            kept += plan->layers[live[j]->last_reader < 0 ? live[j]->writer : live[j]->last_reader]
                        .step >= step;
        }
        int32_t slot = 0;
        for (; slot < kept && buffer->location + padded_size(buffer) > live[slot]->location;
             slot++) {
            buffer->location = live[slot]->location + padded_size(live[slot]);
        }
        memmove(live + slot + 1, live + slot, (kept - slot) * sizeof *live);
        live[slot] = buffer;
        count = kept + 1;
        size_t end = buffer->location + padded_size(buffer);
        plan->scratch_bytes = end > plan->scratch_bytes ? end : plan->scratch_bytes;
    }
    ge_status status = live ? GE_OK : GE_NO_MEMORY;
    free(live);
    return status;
}

void layer_free_plan(layer_plan *plan) {
    for (int32_t i = 0; i < plan->layer_count; i++) {
        layer_free_weights(&plan->layers[i]);
    }
    for (int32_t i = 0; i < plan->buffer_count; i++) {
        free(plan->buffers[i].constant);
    }
    free(plan->layers);
    free(plan->buffers);
}
