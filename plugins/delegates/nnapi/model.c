/* Builds an NNAPI model of consecutive layers, and compiles it. */
#include "library.h"

#include <math.h>
#include <stdlib.h>

#define MAX_OPERANDS 11
#define MAX_DEPTHWISE_FILTERS 4832

typedef struct builder {
    const nnapi_library *library;
    layer_plan *plan;
    nnapi_segment *segment;
    nnapi_status status;
    int32_t first; /* of the segment's layers */
    uint32_t next_id;
    uint32_t *results; /* the operand that each of those layers gives */
    uint32_t *ports;   /* the operands of segment->buffers */
    uint32_t operands[MAX_OPERANDS], operand_count; /* of the operation being built */
} builder;

int32_t nnapi_activation(const layer *item) {
    static const float ranges[][2] = {[NNAPI_FUSED_NONE] = {-INFINITY, INFINITY},
                                      [NNAPI_FUSED_RELU] = {0, INFINITY},
                                      [NNAPI_FUSED_RELU1] = {-1, 1},
                                      [NNAPI_FUSED_RELU6] = {0, 6}};
    for (int32_t code = 0; code < (int32_t)GE_COUNT_OF(ranges); code++) {
        if (item->low == ranges[code][0] && item->high == ranges[code][1]) {
            return code;
        }
    }
    return -1;
}

/* With `data`, the operand is a constant. NNAPI copies only those of at most 128 bytes. */
static uint32_t declare(builder *self, const nnapi_type *type, const void *data, size_t bytes) {
    nnapi_model *model = self->segment->model;
    NNAPI_CALL(self->library, &self->status, Model_addOperand, model, type);
    if (data) {
        NNAPI_CALL(self->library, &self->status, Model_setOperandValue, model,
                   (int32_t)self->next_id, data, bytes);
    }
    return self->next_id++;
}

/* A rank of 0 would mean an unknown one, so a scalar is a list of one. */
static uint32_t declare_tensor(builder *self, const layer_operand *tensor, const void *data) {
    uint32_t shape[LAYER_MAX_RANK] = {1};
    for (int32_t i = 0; i < tensor->rank; i++) {
        shape[i] = (uint32_t)tensor->shape[i];
    }
    nnapi_type type = {NNAPI_TENSOR_FLOAT32, tensor->rank > 0 ? tensor->rank : 1, shape, 0, 0};
    if (tensor->type != GE_FLOAT32) {
        type.code = tensor->type == GE_UINT8 ? NNAPI_TENSOR_QUANT8_ASYMM : NNAPI_TENSOR_INT32;
        type.scale = tensor->scale;
        type.zero = tensor->zero;
    }
    return declare(self, &type, data, layer_bytes(tensor));
}

static void push(builder *self, uint32_t operand) {
    self->operands[self->operand_count++] = operand;
}

static void push_integer(builder *self, int64_t value) {
    push(self, declare(self, &(nnapi_type){.code = NNAPI_INT32}, &(int32_t){(int32_t)value}, 4));
}

static void push_input(builder *self, const layer_operand *tensor) {
    const layer_buffer *buffer = &self->plan->buffers[tensor->buffer];
    if (buffer->writer >= self->first) {
        push(self, self->results[buffer->writer - self->first]);
        return;
    }
    uint32_t operand = declare_tensor(self, tensor, buffer->constant);
    if (!buffer->constant) {
        self->ports[self->segment->input_count] = operand;
        self->segment->buffers[self->segment->input_count++] = tensor->buffer;
    }
    push(self, operand);
}

/* A depthwise convolution wants its weights as [1, height, width, filters]. */
static bool move_filters_last(layer *item) {
    int64_t filters = item->out.shape[3];
    int64_t taps = layer_weight_count(item);
    size_t size = ge_type_size(item->out.type);
    char *moved = calloc(filters * taps, size);
    for (int64_t i = 0; moved && i < filters * taps; i++) {
        memcpy(moved + (i % taps * filters + i / taps) * size,
               (char *)item->weights.values + i * size, size);
    }
    free(item->weights.values);
    item->weights.values = moved;
    return moved != NULL;
}

static void push_weights(builder *self, const layer *item) {
    const int64_t *kernel = item->window.kernel;
    int64_t filters = item->out.shape[3];
    bool is_depthwise = item->groups > 1;
    layer_operand weights = {.type = item->out.type,
                             .rank = 4,
                             .shape = {is_depthwise ? 1 : filters, kernel[0], kernel[1],
                                       is_depthwise ? filters : item->in[0].shape[3]},
                             .scale = item->weights.scales[0],
                             .zero = item->weights.zero};
    layer_operand bias = {.type = weights.type == GE_FLOAT32 ? GE_FLOAT32 : GE_INT32,
                          .rank = 1,
                          .shape = {filters},
                          .scale = item->in[0].scale * weights.scale};
    push(self, declare_tensor(self, &weights, item->weights.values));
    push(self, declare_tensor(self, &bias, item->weights.bias));
}

/* Explicit padding comes as left, right, top and bottom, and the width before the height. */
static int32_t push_window(builder *self, const layer *item) {
    const ge_window *window = &item->window;
    if (item->kind == LAYER_CONVOLUTION) {
        push_weights(self, item);
    }
    for (int32_t axis = 1; axis >= 0; axis--) {
        push_integer(self, window->before[axis]);
        push_integer(self, window->after[axis]);
    }
    push_integer(self, window->stride[1]);
    push_integer(self, window->stride[0]);
    if (item->kind != LAYER_CONVOLUTION) {
        push_integer(self, window->kernel[1]);
        push_integer(self, window->kernel[0]);
        return item->kind == LAYER_MAX_POOL ? NNAPI_MAX_POOL_2D : NNAPI_AVERAGE_POOL_2D;
    }
    if (item->groups > 1) {
        push_integer(self, item->out.shape[3] / item->groups);
    }
    return item->groups > 1 ? NNAPI_DEPTHWISE_CONV_2D : NNAPI_CONV_2D;
}

static uint32_t add_operation(builder *self, const layer *item) {
    int32_t operation = NNAPI_ADD;
    self->operand_count = 0;
    for (int32_t i = 0; i < item->input_count; i++) {
        push_input(self, &item->in[i]);
    }
    if (item->kind == LAYER_SOFTMAX) {
        operation = NNAPI_SOFTMAX;
        push(self, declare(self, &(nnapi_type){.code = NNAPI_FLOAT32}, &(float){1}, 4));
    } else if (item->kind == LAYER_CLAMP) {
        operation = NNAPI_RELU + nnapi_activation(item) - NNAPI_FUSED_RELU;
    } else {
        operation = item->kind == LAYER_ADD ? operation : push_window(self, item);
        push_integer(self, nnapi_activation(item));
    }
    uint32_t result = declare_tensor(self, &item->out, NULL);
    NNAPI_CALL(self->library, &self->status, Model_addOperation, self->segment->model, operation,
               self->operand_count, self->operands, 1, &result);
    return result;
}

/* NULL, or why Android's own kernels would compile the layer and then fail at each run. */
static const char *check_size(const layer *item) {
    if (layer_bytes(&item->in[0]) > INT32_MAX || layer_bytes(&item->out) > INT32_MAX) {
        return "a tensor has more than 2 GB";
    }
    if (item->kind != LAYER_CONVOLUTION) {
        return NULL;
    }
    int64_t filters = item->out.shape[3];
    if (item->groups > 1) {
        return filters > MAX_DEPTHWISE_FILTERS ? "a depthwise convolution has too many filters"
                                               : NULL;
    }
    int64_t bytes_per_tap = (int64_t)layer_bytes(&item->out) / filters;
    return (double)bytes_per_tap * (double)layer_weight_count(item) >= INT32_MAX
               ? "the windows of a convolution, side by side, have more than 2 GB"
               : NULL;
}

static ge_status build(builder *self, int32_t end, ge_error *error) {
    const nnapi_library *library = self->library;
    nnapi_segment *segment = self->segment;
    nnapi_status *status = &self->status;
    NNAPI_CALL(library, status, Model_create, &segment->model);
    for (int32_t i = self->first; i < end; i++) {
        layer *item = &self->plan->layers[i];
        const char *excess = check_size(item);
        if (excess) {
            return layer_fail(error, GE_FAILED, "%s", excess);
        }
        if (item->kind == LAYER_CONVOLUTION && item->groups > 1 && !move_filters_last(item)) {
            return GE_NO_MEMORY;
        }
        self->results[i - self->first] = add_operation(self, item);
    }
    for (int32_t i = self->first; i < end; i++) {
        int32_t buffer = self->plan->layers[i].out.buffer;
        int32_t reader = self->plan->buffers[buffer].last_reader;
        if (reader < 0 || reader >= end) {
            int32_t port = segment->input_count + segment->output_count++;
            segment->buffers[port] = buffer;
            self->ports[port] = self->results[i - self->first];
        }
    }
    NNAPI_CALL(library, status, Model_identifyInputsAndOutputs, segment->model,
               segment->input_count, self->ports, segment->output_count,
               self->ports + segment->input_count);
    NNAPI_CALL(library, status, Model_finish, segment->model);
    NNAPI_CALL(library, status, Compilation_create, segment->model, &segment->compilation);
    NNAPI_CALL(library, status, Compilation_setPreference, segment->compilation,
               library->preference);
    NNAPI_CALL(library, status, Compilation_finish, segment->compilation);
    return nnapi_report(*status, error);
}

ge_status nnapi_compile(const nnapi_library *library, layer_plan *plan, int32_t first, int32_t end,
                        nnapi_segment *segment, ge_error *error) {
    size_t count = end - first; /* and each layer has at most three ports */
    uint32_t *numbers = calloc(4 * count, sizeof *numbers);
    segment->buffers = calloc(3 * count, sizeof *segment->buffers);
    ge_status status = GE_NO_MEMORY;
    if (numbers && segment->buffers) {
        builder self = {
            library, plan, segment, .first = first, .results = numbers, .ports = numbers + count};
        status = build(&self, end, error);
    }
    free(numbers);
    return status;
}
