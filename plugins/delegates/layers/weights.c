/* Reads constants and quantisation parameters, and lays out the weights of a layer. */
#include "lowering.h"

#include <math.h>
#include <stdlib.h>

static double number_at(ge_type type, const void *data, int64_t index) {
    switch (data ? type : GE_TYPE_UNKNOWN) {
    case GE_FLOAT32:
        return ((const float *)data)[index];
    case GE_INT8:
        return ((const int8_t *)data)[index];
    case GE_UINT8:
        return ((const uint8_t *)data)[index];
    case GE_INT32:
        return ((const int32_t *)data)[index];
    default:
        return 0;
    }
}

bool layer_read_scale(const ge_node *node, layer_operand *operand) {
    ge_quantization found;
    if (!ge_match_quantization(node, &found) || found.count != 1) {
        return false;
    }
    operand->type = found.type;
    operand->scale = found.scales[0];
    operand->zero = (int32_t)number_at(found.type, found.zero_points, 0);
    return found.type == GE_INT8 || found.type == GE_UINT8;
}

bool layer_read_constant(const ge_value *value, bool with_data, layer_constant *constant) {
    const ge_node *node = ge_produced_by(value, "DequantizeLinear");
    const ge_value *source = node ? ge_node_input(node, 0) : value;
    *constant = (layer_constant){.dq.axis = -1};
    if (!ge_value_is_constant(source) || ge_value_tensor(value)->type != GE_FLOAT32) {
        return false;
    }
    constant->stored = *ge_value_tensor(source);
    constant->stored.data = with_data ? (void *)ge_value_data(source) : NULL;
    ge_type type = constant->stored.type;
    return (constant->stored.data || !with_data) &&
           (!node || (ge_match_quantization(node, &constant->dq) &&
                      (type == GE_INT8 || type == GE_UINT8 || type == GE_INT32)));
}

int32_t layer_filter_axis(const ge_node *node) {
    return !ge_node_is(node, "Conv") && !ge_node_int(node, "transB");
}

static double scale_of(const layer_constant *constant, int64_t filter) {
    return constant->dq.scales ? constant->dq.scales[constant->dq.axis < 0 ? 0 : filter] : 1;
}

static double zero_of(const layer_constant *constant, int64_t filter) {
    const ge_quantization *dq = &constant->dq;
    return number_at(dq->type, dq->zero_points, dq->axis < 0 ? 0 : filter);
}

ge_type layer_weight_type(const ge_node *node, bool is_unsigned_only) {
    layer_constant weights;
    if (!layer_read_constant(ge_node_input(node, 1), false, &weights) ||
        ge_type_size(weights.stored.type) != 1) {
        return GE_FLOAT32;
    }
    bool is_symmetric = weights.stored.type == GE_INT8 && !is_unsigned_only;
    for (int64_t i = 0; i < weights.stored.shape[layer_filter_axis(node)]; i++) {
        is_symmetric = is_symmetric && zero_of(&weights, i) == 0;
    }
    return is_symmetric ? GE_INT8 : weights.dq.axis < 0 ? GE_UINT8 : GE_FLOAT32;
}

static void raise_gain(layer_weights *weights, double magnitude) {
    weights->gain = fmaxf(weights->gain, isnan(magnitude) ? INFINITY : (float)magnitude);
}

/* Moves the channels of one filter, which lie `step` apart for each tap, behind its taps. */
static void load_filter(const layer_constant *source, int64_t filter, int64_t first, int64_t step,
                        layer *item) {
    int64_t count = layer_weight_count(item);
    int64_t channels = item->in[0].shape[3] / item->groups;
    const ge_tensor stored = source->stored;
    float scale = (float)scale_of(source, filter);
    double zero = zero_of(source, filter);
    uint8_t flip = stored.type == item->out.type ? 0 : 0x80;
    double sum = 0;
    for (int64_t to = filter * count, tap = 0; tap * channels < count; tap++) {
        for (int64_t i = 0, from = first + tap; i < channels; i++, to++, from += step) {
            double units = number_at(stored.type, stored.data, from) - zero;
            sum += fabs(units);
            if (item->out.type != GE_FLOAT32) {
                ((uint8_t *)item->weights.values)[to] = ((const uint8_t *)stored.data)[from] ^ flip;
            } else {
                ((float *)item->weights.values)[to] = (float)units * scale;
            }
        }
    }
    raise_gain(&item->weights, item->out.type == GE_FLOAT32 ? sum * scale : sum);
}

static ge_status load_bias(const ge_value *value, layer *item) {
    layer_constant source;
    if (!layer_read_constant(value, true, &source)) {
        return value ? GE_NO_MEMORY : GE_OK;
    }
    for (int64_t filter = 0; filter < item->out.shape[3]; filter++) {
        int64_t i = ge_tensor_count(&source.stored) == 1 ? 0 : filter;
        double real = (number_at(source.stored.type, source.stored.data, i) - zero_of(&source, i)) *
                      scale_of(&source, i);
        if (item->out.type == GE_FLOAT32) {
            ((float *)item->weights.bias)[filter] = (float)real;
            raise_gain(&item->weights, fabs(real));
            continue;
        }
        double units = rint(real / (item->in[0].scale * item->weights.scales[filter]));
        if (!(fabs(units) < 0x1p30)) {
            return GE_UNSUPPORTED;
        }
        ((int32_t *)item->weights.bias)[filter] = (int32_t)units;
    }
    return GE_OK;
}

ge_status layer_load_weights(const ge_node *node, layer *item) {
    int64_t filters = item->out.shape[3];
    int64_t count = layer_weight_count(item);
    int64_t taps = item->window.kernel[0] * item->window.kernel[1];
    layer_weights *weights = &item->weights;
    weights->values = calloc(filters * count, ge_type_size(item->out.type));
    weights->bias = calloc(filters, sizeof(float));
    weights->scales = calloc(filters, sizeof(float));
    layer_constant source;
    if (!weights->values || !weights->bias || !weights->scales ||
        (node && !layer_read_constant(ge_node_input(node, 1), true, &source))) {
        return GE_NO_MEMORY;
    }
    if (!node) {
        weights->gain = 1;
        for (int64_t i = 0; i < filters * count; i++) {
            ((float *)weights->values)[i] = 1 / (float)count;
        }
        return GE_OK;
    }
    bool by_columns = layer_filter_axis(node) == 1;
    for (int64_t filter = 0; filter < filters; filter++) {
        load_filter(&source, filter, by_columns ? filter : filter * count,
                    by_columns ? filters : taps, item);
        weights->scales[filter] = (float)scale_of(&source, filter);
    }
    layer_operand stored = {.type = source.stored.type, .zero = (int32_t)zero_of(&source, 0)};
    weights->zero = layer_with_sign(stored, item->out.type).zero;
    bool may_overflow = item->out.type != GE_FLOAT32 && 255 * weights->gain >= 0x1p30;
    return may_overflow ? GE_UNSUPPORTED : load_bias(ge_node_input(node, 2), item);
}

void layer_free_weights(layer *item) {
    free(item->weights.values);
    free(item->weights.bias);
    free(item->weights.scales);
    item->weights = (layer_weights){.gain = item->weights.gain};
}
