/* Turns the nodes of a region into layers. Each value is a view of a buffer, with its axes in the
 * graph's order and any strides. A dequantised value is a view of the integers. */
#include "lowering.h"

#include <math.h>
#include <stdlib.h>

typedef struct lowering {
    layer_builder builder;
    layer_operand *views; /* by value; the type is 0 until there is one */
    ge_error *error;
} lowering;

static layer_operand operand_of(const ge_tensor *tensor) {
    layer_operand operand = {.type = tensor->type, .rank = tensor->rank};
    memcpy(operand.shape, tensor->shape, tensor->rank * sizeof *tensor->shape);
    return operand;
}

static layer_operand reshaped(layer_operand array, int32_t rank, const int64_t *shape) {
    array.rank = rank;
    memcpy(array.shape, shape, rank * sizeof *shape);
    return layer_contiguous(array);
}

static layer_operand *slot_of(const lowering *self, const ge_value *value) {
    return &self->views[ge_value_index(value)];
}

/* The integers `stored`, as a DequantizeLinear node reads them. */
static layer_operand scaled_by(const ge_node *node, layer_operand stored) {
    layer_operand view = stored;
    layer_read_scale(node, &view);
    return layer_with_sign(view, stored.type);
}

static layer_operand view_of(lowering *self, const ge_value *value) {
    layer_operand *view = slot_of(self, value);
    if (view->type == GE_TYPE_UNKNOWN) { /* a constant, which is copied when it is first read */
        const ge_node *node = ge_value_producer(value);
        const ge_value *stored = node ? ge_node_input(node, 0) : value;
        *view = layer_add_constant(&self->builder, operand_of(ge_value_tensor(stored)),
                                   ge_value_data(stored));
        *view = node ? scaled_by(node, *view) : *view;
    }
    return *view;
}

/* The axes from the slowest in memory to the fastest. */
static void storage_order(const layer_operand *view, int32_t *order) {
    for (int32_t i = 0; i < view->rank; i++) {
        int32_t place = i;
        for (; place > 0 && view->strides[order[place - 1]] < view->strides[i]; place--) {
            order[place] = order[place - 1];
        }
        order[place] = i;
    }
}

/* ---- Layers ---- */

/* Fuses a Relu or Clip that alone reads `result` into the layer. Returns the layer's result. */
static const ge_value *fuse_clamp(const ge_value *result, layer *item) {
    const ge_node *next = ge_sole_reader(result);
    layer clamp;
    if (item->kind >= LAYER_DIVIDE || item->low > -INFINITY || !next ||
        layer_match(next, ge_value_tensor(result), &clamp) || clamp.kind != LAYER_CLAMP) {
        return result;
    }
    item->low = clamp.low;
    item->high = clamp.high;
    return ge_node_output(next, 0);
}

/* Makes it an 8-bit layer, if all its operands are quantised and the backend takes it. */
static bool try_quantized(lowering *self, const ge_node *weighted, const ge_node *quantizer,
                          layer *item) {
    const layer_backend *backend = self->builder.backend;
    layer candidate = *item;
    ge_type type = backend->is_unsigned_only ? GE_UINT8 : item->in[0].type;
    type =
        item->kind <= LAYER_DENSE ? layer_weight_type(weighted, backend->is_unsigned_only) : type;
    bool fits = type != GE_FLOAT32 && ge_node_is(quantizer, "QuantizeLinear") &&
                layer_read_scale(quantizer, &candidate.out);
    for (int32_t i = 0; i < item->input_count; i++) {
        fits = fits && item->in[i].type != GE_FLOAT32;
        candidate.in[i] = layer_with_sign(item->in[i], type);
    }
    candidate.out = layer_with_sign(candidate.out, type);
    fits = fits &&
           layer_quantize(&candidate.out, item->low) < layer_quantize(&candidate.out, item->high) &&
           (!weighted || layer_load_weights(weighted, &candidate) == GE_OK) &&
           backend->takes_quantized(&candidate);
    if (fits) {
        item->out = candidate.out;
        item->weights = candidate.weights;
    } else {
        layer_free_weights(&candidate);
    }
    return fits;
}

/* A layer that is still to be added. Its operands have the shapes that the backend will see, but no
 * data. */
typedef struct pending {
    layer item;
    layer_operand sources[2];      /* views of their elements, in the backend's order */
    layer_operand result;          /* its shape in that order, with the graph's rank */
    int32_t order[LAYER_MAX_RANK]; /* of the graph's axes in `result` */
} pending;

static void add_pending(lowering *self, const ge_node *node, pending *next) {
    layer *item = &next->item;
    bool has_weights = ge_node_input(node, 1) && !ge_node_is(node, "ReduceMean");
    const ge_node *weighted = item->kind <= LAYER_DENSE && has_weights ? node : NULL;
    const ge_value *value = fuse_clamp(ge_node_output(node, 0), item);
    item->out.type = GE_FLOAT32;
    item->out.scale = 0;
    item->out.zero = 0;
    if (try_quantized(self, weighted, ge_sole_reader(value), item)) {
        value = ge_node_output(ge_sole_reader(value), 0);
    } else if (item->kind <= LAYER_DENSE && self->builder.status == GE_OK) {
        self->builder.status = layer_load_weights(weighted, item);
    }
    for (int32_t i = 0; i < item->input_count; i++) {
        layer_operand array = layer_materialize(&self->builder, next->sources[i], item->out.type);
        item->in[i] = reshaped(array, item->in[i].rank, item->in[i].shape);
    }
    layer_operand out = layer_add(&self->builder, item);
    *slot_of(self, value) =
        layer_unpermuted(reshaped(out, next->result.rank, next->result.shape), next->order);
}

static void set_source(pending *next, int32_t index, layer_operand view) {
    next->item.in[index] = next->sources[index] = layer_permuted(view, next->order);
}

/* Orders the axes as batch, those in the mask `spatial`, and channels, and gives it rank 4. */
static void shape_image(pending *next, layer_operand x, uint32_t spatial) {
    int32_t rank = x.rank;
    for (int32_t axis = 1, place = 1; axis < rank; axis++) {
        next->order[spatial >> axis & 1 ? place++ : rank - 1] = axis;
    }
    set_source(next, 0, x);
    const int64_t *shape = next->sources[0].shape;
    next->item.in[0] =
        reshaped(x, 4, (int64_t[]){shape[0], shape[1], rank == 4 ? shape[2] : 1, shape[rank - 1]});
}

static void make_window_global(layer *item) {
    for (int32_t axis = 0; axis < 2; axis++) {
        ge_window_append_axis(&item->window, item->in[0].shape[axis + 1]);
        item->window.kernel[axis] = item->window.input[axis];
        item->window.output[axis] = 1;
    }
}

static void shape_window(const lowering *self, const ge_node *node, layer_operand x,
                         pending *next) {
    layer *item = &next->item;
    bool is_global = item->window.rank == 0;
    shape_image(next, x, is_global ? layer_mean_axes(node) : ~3U);
    if (is_global) {
        make_window_global(item);
    }
    int64_t channels = item->in[0].shape[3];
    const int64_t *sizes = item->window.output;
    if (ge_node_is(node, "Conv")) {
        channels = ge_value_tensor(ge_node_input(node, 1))->shape[0];
    } else {
        item->groups = channels;
        bool is_single = item->window.kernel[0] == 1 && item->window.kernel[1] == 1;
        item->kind =
            is_single && self->builder.backend->lacks_unit_pools ? LAYER_CONVOLUTION : item->kind;
    }
    item->out = reshaped(x, 4, (int64_t[]){x.shape[0], sizes[0], sizes[1], channels});
    next->result = item->out;
    next->result.rank = x.rank;
    next->result.shape[x.rank - 1] = channels;
    if (ge_node_is(node, "ReduceMean") && !ge_node_int(node, "keepdims")) {
        next->result = reshaped(x, 2, (int64_t[]){x.shape[0], channels});
        next->order[1] = 1;
    }
}

static void shape_dense(const ge_node *node, layer_operand x, pending *next) {
    layer *item = &next->item;
    int64_t filters = ge_value_tensor(ge_node_input(node, 1))->shape[layer_filter_axis(node)];
    int64_t width = x.shape[x.rank - 1];
    int64_t rows = layer_count(&x) / width;
    set_source(next, 0, x);
    item->in[0] = reshaped(x, 4, (int64_t[]){1, rows, 1, width});
    item->out = reshaped(x, 4, (int64_t[]){1, rows, 1, filters});
    ge_window_append_axis(&item->window, rows);
    ge_window_append_axis(&item->window, 1);
    next->result = x;
    next->result.shape[x.rank - 1] = filters;
}

/* Before opset 13, Softmax spans all the axes from its own on. */
static void shape_softmax(const ge_node *node, layer_operand x, pending *next) {
    int32_t axis = (int32_t)(ge_node_int(node, "axis") + x.rank) % x.rank;
    int32_t first = ge_node_version(node) < 13 ? axis : x.rank - 1;
    if (ge_node_version(node) >= 13) {
        memmove(next->order + axis, next->order + axis + 1, (x.rank - 1 - axis) * sizeof axis);
        next->order[x.rank - 1] = axis;
    }
    set_source(next, 0, x);
    next->result = next->sources[0];
    int64_t length = layer_contiguous(next->result).strides[first] * next->result.shape[first];
    if (x.rank != 4 || first != 3) {
        next->item.in[0] = reshaped(x, 2, (int64_t[]){layer_count(&x) / length, length});
    }
    next->item.out = next->item.in[0];
}

/* Adds leading axes of one element. */
static layer_operand with_rank(layer_operand view, int32_t rank) {
    layer_operand wide = view;
    wide.rank = rank;
    for (int32_t i = 0, added = rank - view.rank; i < rank; i++) {
        wide.shape[i] = i < added ? 1 : view.shape[i - added];
        wide.strides[i] = i < added ? layer_count(&view) : view.strides[i - added];
    }
    return wide;
}

/* The layer takes the storage order of its larger operand, or of the one that a layer wrote. */
static void shape_elementwise(const lowering *self, layer_operand a, layer_operand b,
                              pending *next) {
    int32_t rank = a.rank > b.rank ? a.rank : b.rank;
    a = with_rank(a, rank);
    b = with_rank(b, rank);
    const layer_buffer *buffers = self->builder.plan->buffers;
    bool follows_b =
        layer_count(&b) > layer_count(&a) ||
        (layer_count(&b) == layer_count(&a) && buffers[a.buffer].storage != STORAGE_SCRATCH);
    storage_order(follows_b ? &b : &a, next->order);
    set_source(next, 0, a);
    set_source(next, 1, b);
    next->result = next->sources[0];
    for (int32_t i = 0; i < rank; i++) {
        int64_t size = next->sources[1].shape[i];
        next->result.shape[i] = size == 1 ? next->result.shape[i] : size;
    }
    next->item.out = next->result;
}

static layer_operand add_number(lowering *self, double value) {
    float number = (float)value;
    return layer_add_constant(&self->builder, (layer_operand){.type = GE_FLOAT32}, &number);
}

/* A Mul, and then an Add with a clamp. */
static void shape_hard_sigmoid(lowering *self, const ge_node *node, layer_operand x,
                               pending *next) {
    layer *item = &next->item;
    layer_operand slope = add_number(self, ge_node_float(node, "alpha"));
    layer_operand offset = add_number(self, ge_node_float(node, "beta"));
    storage_order(&x, next->order);
    item->input_count = 2;
    item->out = item->in[0] =
        layer_materialize(&self->builder, layer_permuted(x, next->order), GE_FLOAT32);
    item->in[1] = with_rank(slope, x.rank);
    layer_operand product = layer_unpermuted(layer_add(&self->builder, item), next->order);
    *item = (layer){.kind = LAYER_ADD, .input_count = 2, .low = 0, .high = 1};
    if (self->builder.status == GE_OK) {
        shape_elementwise(self, product, offset, next);
    }
}

static ge_status lower_layer(lowering *self, const ge_node *node) {
    layer_operand x = view_of(self, ge_node_input(node, 0));
    ge_tensor shape = {.rank = x.rank};
    memcpy(shape.shape, x.shape, sizeof x.shape);
    pending next = {.order = {0, 1, 2, 3, 4, 5}};
    const char *reason = layer_match(node, &shape, &next.item);
    if (reason) {
        return layer_fail(self->error, GE_FAILED, "%s: %s", ge_node_op(node), reason);
    }
    layer_operand other = next.item.input_count == 2 ? view_of(self, ge_node_input(node, 1)) : x;
    GE_TRY(self->builder.status);
    if (next.item.kind == LAYER_DENSE) {
        shape_dense(node, x, &next);
    } else if (next.item.kind <= LAYER_AVERAGE_POOL) {
        shape_window(self, node, x, &next);
    } else if (next.item.kind == LAYER_SOFTMAX) {
        shape_softmax(node, x, &next);
    } else if (ge_node_is(node, "HardSigmoid")) {
        shape_hard_sigmoid(self, node, x, &next);
    } else {
        shape_elementwise(self, x, other, &next);
    }
    GE_TRY(self->builder.status);
    add_pending(self, node, &next);
    return GE_OK;
}

/* ---- Conversions, and the region as a whole ---- */

static layer_operand lower_reshape(lowering *self, const ge_node *node, layer_operand x) {
    const ge_tensor *from = ge_value_tensor(ge_node_input(node, 0));
    layer_operand y = operand_of(ge_value_tensor(ge_node_output(node, 0)));
    int32_t inferred_axis = -1;
    for (int32_t i = 0; i < y.rank; i++) {
        for (int32_t j = 0; y.shape[i] < 0 && j < from->rank; j++) {
            y.shape[i] = from->shape[j] == y.shape[i] ? x.shape[j] : y.shape[i];
        }
        if (y.shape[i] < 0) {
            inferred_axis = i;
            y.shape[i] = 1;
        }
    }
    if (inferred_axis >= 0) {
        y.shape[inferred_axis] = layer_count(&x) / layer_count(&y);
    }
    return reshaped(layer_materialize(&self->builder, x, x.type), y.rank, y.shape);
}

static layer_operand lower_quantize(lowering *self, const ge_node *node, layer_operand x) {
    layer item = {.kind = LAYER_QUANTIZE, .input_count = 1, .out = x};
    layer_read_scale(node, &item.out);
    layer_operand same = layer_with_sign(item.out, x.type);
    if (x.type != GE_FLOAT32 && layer_same_scale(&same, &x)) {
        return x;
    }
    int32_t order[LAYER_MAX_RANK] = {0};
    storage_order(&x, order);
    item.in[0] = layer_contiguous(layer_permuted(x, order));
    if (x.type != GE_FLOAT32) {
        item.in[0] = layer_materialize(&self->builder, item.in[0], GE_FLOAT32);
    }
    item.out = layer_permuted(item.out, order);
    return layer_unpermuted(layer_add(&self->builder, &item), order);
}

static ge_status lower_node(lowering *self, const ge_node *node) {
    const ge_value *input = ge_node_input(node, 0);
    const ge_value *result = ge_node_output(node, 0);
    layer_operand *slot = slot_of(self, result);
    bool dequantizes = ge_node_is(node, "DequantizeLinear");
    if (slot->type != GE_TYPE_UNKNOWN || (dequantizes && ge_value_is_constant(input)) ||
        (ge_value_producer(input) && !ge_produced_by(input, "DequantizeLinear") &&
         slot_of(self, input)->type == GE_TYPE_UNKNOWN)) {
        return GE_OK; /* it is part of a layer */
    }
    if (dequantizes) {
        *slot = scaled_by(node, view_of(self, input));
    } else if (ge_node_is(node, "QuantizeLinear")) {
        *slot = lower_quantize(self, node, view_of(self, input));
    } else if (ge_node_is(node, "Transpose")) {
        int32_t perm[LAYER_MAX_RANK] = {0};
        layer_read_perm(node, ge_value_tensor(input)->rank, perm);
        *slot = layer_permuted(view_of(self, input), perm);
    } else if (ge_node_is_reshaping(node)) {
        *slot = lower_reshape(self, node, view_of(self, input));
    } else {
        GE_TRY(lower_layer(self, node));
    }
    return self->builder.status;
}

/* Whether a layer may take several passes over its result, which is then an operand too. */
static bool rereads(const layer *item) {
    return item->kind == LAYER_MAX_POOL || item->kind == LAYER_AVERAGE_POOL ||
           item->kind == LAYER_SOFTMAX;
}

/* A layer writes straight to the output, unless its result is read again. */
static ge_status bind_output(lowering *self, const ge_value *value, int32_t index) {
    layer_builder *builder = &self->builder;
    ge_type type = ge_value_tensor(value)->type;
    layer_operand result = layer_materialize(builder, view_of(self, value), type);
    GE_TRY(builder->status);
    const layer_buffer *buffer = &builder->plan->buffers[result.buffer];
    if (buffer->storage != STORAGE_SCRATCH || buffer->last_reader >= 0 ||
        (builder->backend->reads_past_end && rereads(&builder->plan->layers[buffer->writer]))) {
        result = layer_copy(builder, result, type);
        GE_TRY(builder->status);
    }
    builder->plan->buffers[result.buffer].storage = STORAGE_OUTPUT;
    builder->plan->buffers[result.buffer].location = index;
    return GE_OK;
}

static ge_status lower_region(lowering *self, const ge_graph *region, const ge_tensor *inputs) {
    for (int32_t i = 0; ge_graph_input(region, i); i++) {
        if (ge_tensor_count(&inputs[i]) == 0) {
            return layer_fail(self->error, GE_FAILED, "an input is empty");
        }
        layer_operand view = layer_add_buffer(&self->builder, operand_of(&inputs[i]));
        GE_TRY(self->builder.status);
        self->builder.plan->buffers[view.buffer].storage = STORAGE_INPUT;
        self->builder.plan->buffers[view.buffer].location = i;
        *slot_of(self, ge_graph_input(region, i)) = view;
    }
    for (int32_t i = 0; ge_graph_node(region, i); i++) {
        GE_TRY(lower_node(self, ge_graph_node(region, i)));
    }
    for (int32_t i = 0; ge_graph_output(region, i); i++) {
        GE_TRY(bind_output(self, ge_graph_output(region, i), i));
    }
    return GE_OK;
}

ge_status layer_lower(const layer_backend *backend, const ge_graph *region, const ge_tensor *inputs,
                      layer_plan *plan, ge_error *error) {
    lowering self = {{backend, plan, 0, 0, GE_OK},
                     calloc(ge_graph_value_count(region), sizeof *self.views),
                     error};
    ge_status status = self.views ? lower_region(&self, region, inputs) : GE_NO_MEMORY;
    free(self.views);
    return status;
}
