/* Fuses into a block the elementwise ops around it, its neighbouring blocks, and a Concat. */
#include "block.h"
#include "conv.h"
#include "graph/activation.h"
#include "layout/layout.h"

/* A convolution with at most this many input channels does too little arithmetic to run well
 * unfused, and reads a channels-first input as fast as a channels-last one. */
enum { FEW_CHANNELS = 4 };
enum { MAX_PADDING = 64 };

static ge_value *emit_block(ge_graph *graph, const cpu_block *block) {
    return ge_node_output(cpu_block_emit(graph, block), 0);
}

static ge_status replace(ge_graph *graph, const ge_value *old_value, const cpu_block *block) {
    ge_graph_replace(graph, old_value, emit_block(graph, block));
    return ge_graph_status(graph);
}

/* Reads the block that makes this value, if the value's one reader may absorb it. */
static bool read_fusable_block(const ge_value *value, cpu_block *block) {
    return ge_sole_reader(value) && cpu_block_read(ge_value_producer(value), block) &&
           !block->has_mean && !block->params.concat_channels;
}

/* A constant that varies only along the channels of `image`, as a list; or else NULL. */
static ge_value *per_channel(ge_graph *graph, ge_value *value, const ge_tensor *image) {
    const ge_tensor *tensor = ge_value_tensor(value);
    int64_t channels = image->shape[image->rank - 1];
    if (!ge_value_is_constant(value) || tensor->rank < 1 || tensor->rank > image->rank ||
        tensor->shape[tensor->rank - 1] != channels || ge_tensor_count(tensor) != channels) {
        return NULL;
    }
    return cpu_emit_with_list(graph, "Reshape", value, 1, &channels);
}

/* The widths of a Pad with zeros, on the spatial axes of a channels-last image or else after its
 * channels. NULL for any other node. */
static const int64_t *read_zero_padding(const ge_node *pad, int64_t rank, bool of_channels) {
    const ge_value *widths = ge_node_input(pad, 1), *filler = ge_node_input(pad, 2);
    const float *number = ge_value_is_constant(filler) ? ge_value_data(filler) : NULL;
    if (!ge_value_is_constant(widths) || ge_tensor_count(ge_value_tensor(widths)) != 2 * rank ||
        ge_node_input(pad, 3) || strcmp(ge_node_string(pad, "mode"), "constant") != 0 ||
        (filler && (!number || *number != 0))) {
        return NULL;
    }
    const int64_t *list = ge_value_data(widths);
    for (int64_t i = 0; list && i < 2 * rank; i++) {
        bool may_pad = of_channels ? i == 2 * rank - 1 : i % rank != 0 && i % rank != rank - 1;
        if (list[i] < 0 || list[i] > (!may_pad ? 0 : of_channels ? INT32_MAX : MAX_PADDING)) {
            return NULL;
        }
    }
    return list;
}

static int64_t channels_of(const ge_value *value) {
    const ge_tensor *tensor = ge_value_tensor(value);
    return ge_dimension(tensor, tensor->rank - 1);
}

/* Where a network widens, its shortcut may be padded with channels of zeros, as in BlazeFace. */
static ge_value *without_zero_channels(const cpu_block *block, ge_value *shortcut) {
    const cpu_layer *layer = &block->params.layers[cpu_block_final(&block->params)];
    const ge_node *pad = ge_produced_by(shortcut, "Pad");
    bool fits = cpu_layer_is_pointwise(layer) && layer->groups == 1 &&
                read_zero_padding(pad, block->params.rank, true) &&
                channels_of(ge_node_input(pad, 0)) > 0;
    return fits ? ge_node_input(pad, 0) : shortcut;
}

/* The next two fuse the node that reads `y` into the block, and return that node's output. If they
 * cannot, they return `y`. */

static ge_value *absorb_sum(ge_graph *graph, cpu_block *block, ge_value *y) {
    int final = cpu_block_final(&block->params);
    int64_t kind = block->params.layers[final].kind;
    const ge_node *sum = ge_fusable_reader(y, "Add");
    ge_value *term = ge_other_input(sum, y);
    if (!term || kind > CPU_DEPTHWISE) {
        return y;
    }
    ge_value **bias = &block->operands[CPU_BIAS + final];
    ge_value *list = per_channel(graph, term, ge_value_tensor(y));
    if (list) {
        *bias = *bias ? GE_EMIT(graph, "Add", *bias, list) : list;
    } else if (kind == CPU_CONV && !block->operands[CPU_RESIDUAL] &&
               ge_same_shape(ge_value_tensor(term), ge_value_tensor(y))) {
        block->operands[CPU_RESIDUAL] = without_zero_channels(block, term);
    } else {
        return y;
    }
    return ge_node_output(sum, 0);
}

static ge_value *absorb_activation(ge_graph *graph, cpu_block *block, ge_value *y) {
    int final = cpu_block_final(&block->params);
    ge_value *result = cpu_match_activation(y, &block->activations[final]);
    const ge_node *reader = ge_sole_reader(y);
    if (!result && ge_node_is(reader, "PRelu")) {
        ge_value *slopes = per_channel(graph, ge_node_input(reader, 1), ge_value_tensor(y));
        block->operands[CPU_SLOPES + final] = slopes;
        block->activations[final].kind = slopes ? CPU_PRELU : CPU_IDENTITY;
        result = slopes ? ge_node_output(reader, 0) : NULL;
    }
    return result ? result : y;
}

ge_status cpu_fuse_conv_epilogue(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    cpu_block block;
    if (!cpu_block_read(node, &block) ||
        block.activations[cpu_block_final(&block.params)].kind != CPU_IDENTITY) {
        return GE_OK;
    }
    ge_value *y = ge_node_output(node, 0);
    ge_value *result = absorb_activation(graph, &block, absorb_sum(graph, &block, y));
    return result == y ? GE_OK : replace(graph, result, &block);
}

/* Squeeze-and-excite multiplies an image by a factor for each channel. */
static bool gates(const ge_value *gate, const ge_value *image) {
    const ge_tensor *g = ge_value_tensor(gate), *x = ge_value_tensor(image);
    return g->rank >= 3 && g->rank == x->rank && ge_same_dimension(g->shape[0], x->shape[0]) &&
           g->shape[1] == 1 && g->shape[g->rank - 2] == 1 &&
           ge_same_dimension(g->shape[g->rank - 1], x->shape[x->rank - 1]);
}

ge_status cpu_fuse_conv_padding(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    cpu_block block;
    cpu_block_read(node, &block);
    int64_t rank = block.params.rank;
    cpu_layer *layer = &block.params.layers[cpu_block_final(&block.params)];
    const ge_node *pad = ge_produced_by(block.operands[CPU_IMAGE], "Pad");
    const int64_t *widths = read_zero_padding(pad, rank, false);
    if (!widths || layer->kind > CPU_DEPTHWISE || layer->padding != CPU_PADS_EXPLICIT) {
        return GE_OK;
    }
    for (int64_t i = 1; i < rank - 1; i++) {
        cpu_axis *axis = i == rank - 2 ? &layer->across : &layer->down;
        axis->before += widths[i];
        axis->after += widths[rank + i];
    }
    block.operands[CPU_IMAGE] = ge_node_input(pad, 0);
    return replace(graph, ge_node_output(node, 0), &block);
}

ge_status cpu_fuse_conv_input(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    cpu_block block;
    cpu_block_read(node, &block);
    const cpu_layer *layer = &block.params.layers[CPU_FIRST];
    ge_value **x = &block.operands[CPU_IMAGE];
    if (block.params.planar || block.operands[CPU_GATE]) {
        return GE_OK;
    }
    if (layer->channels <= FEW_CHANNELS && cpu_channels_first_source(*x)) {
        block.params.planar = true;
        *x = cpu_channels_first_source(*x);
        return replace(graph, ge_node_output(node, 0), &block);
    }
    const ge_node *mul = ge_fusable_producer(*x, "Mul");
    for (int32_t i = 0; mul && cpu_layer_is_pointwise(layer) && i < 2; i++) {
        if (gates(ge_node_input(mul, i), ge_node_input(mul, 1 - i))) {
            block.operands[CPU_GATE] = ge_node_input(mul, i);
            *x = ge_node_input(mul, 1 - i);
            return replace(graph, ge_node_output(node, 0), &block);
        }
    }
    return GE_OK;
}

static void take_layer(cpu_block *to, int index, const cpu_block *from, int from_index) {
    to->params.layers[index] = from->params.layers[from_index];
    to->activations[index] = from->activations[from_index];
    for (int operand = CPU_WEIGHTS; operand < CPU_OPERANDS; operand += CPU_LAYERS) {
        to->operands[operand + index] = from->operands[operand + from_index];
    }
}

static bool is_plain_conv(const cpu_block *block) {
    return !cpu_block_has(&block->params, CPU_MIDDLE) &&
           block->params.layers[CPU_FIRST].groups == 1 &&
           ge_value_is_constant(block->operands[CPU_WEIGHTS]) && !block->operands[CPU_GATE];
}

/* Fuses the pointwise convolution that reads `y`. Returns its result, or else `y`. */
static ge_value *absorb_last(cpu_block *block, ge_value *y) {
    cpu_block after;
    if (!cpu_block_read(ge_sole_reader(y), &after) || after.operands[CPU_IMAGE] != y ||
        !is_plain_conv(&after) || !cpu_layer_is_pointwise(&after.params.layers[CPU_FIRST]) ||
        after.params.planar) {
        return y;
    }
    take_layer(block, CPU_LAST, &after, CPU_FIRST);
    block->operands[CPU_RESIDUAL] = after.operands[CPU_RESIDUAL];
    return ge_node_output(ge_sole_reader(y), 0);
}

/* Fuses the convolution that makes the block's input, if it can. */
static bool absorb_first(cpu_block *block) {
    cpu_block before;
    const cpu_layer *layer = &before.params.layers[CPU_FIRST];
    if (!read_fusable_block(block->operands[CPU_IMAGE], &before) || !is_plain_conv(&before) ||
        before.operands[CPU_RESIDUAL] ||
        (cpu_layer_taps(layer) > 1 && layer->channels > FEW_CHANNELS)) {
        return false;
    }
    take_layer(block, CPU_FIRST, &before, CPU_FIRST);
    block->operands[CPU_IMAGE] = before.operands[CPU_IMAGE];
    block->params.planar = before.params.planar;
    return true;
}

static ge_value *find_mean(const ge_value *y) {
    for (int32_t i = 0; i < 4; i++) {
        const ge_node *reader = ge_value_reader(y, i);
        if (ge_node_is(reader, "cpu.GlobalPool") && ge_node_int(reader, "kind") == CPU_AVERAGE) {
            return ge_node_output(reader, 0);
        }
    }
    return NULL;
}

ge_status cpu_fuse_block(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    cpu_block block;
    cpu_block_read(node, &block);
    if (block.has_mean) {
        return GE_OK;
    }
    bool has_first = absorb_first(&block);
    ge_value *y = ge_node_output(node, 0), *result = absorb_last(&block, y), *mean = find_mean(y);
    if (!has_first && result == y && !mean) {
        return GE_OK;
    }
    block.has_mean = mean;
    const ge_node *fused = cpu_block_emit(graph, &block);
    ge_graph_replace(graph, result, ge_node_output(fused, 0));
    if (mean) {
        ge_graph_replace(graph, mean, ge_node_output(fused, 1));
    }
    return ge_graph_status(graph);
}

/* Blocks write their channels of one buffer in turn, each taking it over from the one before. */
ge_status cpu_fuse_concat(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    const ge_value *y = ge_node_output(node, 0);
    int64_t axis = ge_node_int(node, "axis"), first_channel = 0;
    cpu_block block;
    bool fits = channels_of(y) > 0 && (axis == -1 || axis == ge_value_tensor(y)->rank - 1);
    for (int32_t i = 0; fits && i < ge_node_input_count(node); i++) {
        fits = read_fusable_block(ge_node_input(node, i), &block) &&
               channels_of(ge_node_input(node, i)) > 0;
    }
    ge_value *concat = NULL;
    for (int32_t i = 0; fits && i < ge_node_input_count(node); i++) {
        cpu_block_read(ge_value_producer(ge_node_input(node, i)), &block);
        block.params.first_channel = first_channel;
        block.params.concat_channels = channels_of(y);
        block.operands[CPU_CONCAT] = concat;
        concat = emit_block(graph, &block);
        first_channel += channels_of(ge_node_input(node, i));
    }
    if (concat) {
        ge_graph_replace(graph, y, concat);
    }
    return ge_graph_status(graph);
}
