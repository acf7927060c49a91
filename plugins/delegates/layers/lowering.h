/* The steps that lower a region to a layer_plan. */
#ifndef GE_DELEGATES_LAYERS_LOWERING_H
#define GE_DELEGATES_LAYERS_LOWERING_H

#include "layers.h"

#include <gengine/kit/quantize.h>

/* ---- Constants (weights.c) ---- */

/* A constant, perhaps behind a DequantizeLinear. */
typedef struct layer_constant {
    ge_tensor stored;
    ge_quantization dq; /* of that node; without one there are no scales, and the axis is -1 */
} layer_constant;

/* False if the value is no such constant. `stored.data` is set only `with_data`. */
bool layer_read_constant(const ge_value *value, bool with_data, layer_constant *constant);
/* The type, scale and zero point of a Q or DQ node's integers. False unless it has one of each. */
bool layer_read_scale(const ge_node *node, layer_operand *operand);
/* The axis of a Conv's, Gemm's or MatMul's weights that counts its filters. */
int32_t layer_filter_axis(const ge_node *node);
/* The type in which the node's weights can stay quantised, or else GE_FLOAT32. */
ge_type layer_weight_type(const ge_node *node, bool is_unsigned_only);
/* Fills item->weights, for the types and shapes of its operands. GE_UNSUPPORTED if a sum may
 * not fit 32 bits. Without a node, each filter takes the mean of its window. */
ge_status layer_load_weights(const ge_node *node, layer *item);

/* ---- Nodes (match.c) ---- */

/* What a node computes, for a first input of the shape `x`. Returns NULL, or why it is no layer. */
const char *layer_match(const ge_node *node, const ge_tensor *x, layer *match);
/* A bit for each axis that a global pool or ReduceMean reduces; 0 for a pool with a window. */
uint32_t layer_mean_axes(const ge_node *node);
/* A Transpose's order of axes. */
void layer_read_perm(const ge_node *node, int32_t rank, int32_t *perm);

/* ---- Building (builder.c) ---- */

/* After the first failure, its functions return harmless values and change nothing. */
typedef struct layer_builder {
    const layer_backend *backend;
    layer_plan *plan;
    int32_t layer_capacity, buffer_capacity;
    ge_status status;
} layer_builder;

/* A contiguous operand over a new buffer in scratch, with the shape, type and scale of `model`. */
layer_operand layer_add_buffer(layer_builder *builder, layer_operand model);
/* The same over a copy of `data`. */
layer_operand layer_add_constant(layer_builder *builder, layer_operand model, const void *data);
/* Gives the layer's result a buffer, takes over its weights, and returns the result. */
layer_operand layer_add(layer_builder *builder, layer *item);

/* Gives the operand the strides of a contiguous array. */
layer_operand layer_contiguous(layer_operand operand);
/* Axis i of the result is axis order[i] of `view`, and the reverse of that. */
layer_operand layer_permuted(layer_operand view, const int32_t *order);
layer_operand layer_unpermuted(layer_operand view, const int32_t *order);
/* The same real values as int8 or uint8, whichever `type` is. Floats stay as they are. */
layer_operand layer_with_sign(layer_operand operand, ge_type type);
/* The view's elements as a contiguous array of `type`, by way of host layers if need be. */
layer_operand layer_materialize(layer_builder *builder, layer_operand view, ge_type type);
/* A contiguous copy of the view in a new buffer. Its type may differ in sign. */
layer_operand layer_copy(layer_builder *builder, layer_operand view, ge_type type);

/* Gives each buffer in scratch its offset. */
ge_status layer_plan_memory(layer_plan *plan);
void layer_free_plan(layer_plan *plan);

/* ---- Regions (lower.c) ---- */

/* Fills a zeroed plan, which the caller frees even on failure. */
ge_status layer_lower(const layer_backend *backend, const ge_graph *region, const ge_tensor *inputs,
                      layer_plan *plan, ge_error *error);

#endif
