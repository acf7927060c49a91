/* What the converters share. A converter lowers one node of a MindSpore Lite model to ONNX ops, and
 * its enums give the node's attributes in the order of ops.fbs. The graph remembers a failure, so
 * functions may go on with NULL values. */
#ifndef GE_MINDSPORE_CONVERTERS_CONVERTERS_H
#define GE_MINDSPORE_CONVERTERS_CONVERTERS_H

#include "reader/reader.h"

/* A node that is being lowered. */
typedef struct mindspore_op {
    struct mindspore_scope *scope;
    const mindspore_node *node;
    const struct mindspore_converter *converter;
    ge_graph *graph;
    mindspore_tensor **in, **out;
    int32_t in_count, out_count;
    int32_t written;    /* the number of outputs, from the first on, that have their node */
    bool is_raw;        /* it moves quantised numbers as they are stored */
    int32_t activation; /* fused, as ActivationType */
    int32_t image_rank; /* if not 0, the result is computed with its channels first */
} mindspore_op;

/* The flags of a converter. Without any, it computes on dequantised inputs, and its results are
 * quantised. */
enum {
    MINDSPORE_FUSED = 1 << 0,       /* its first attribute is an activation */
    MINDSPORE_KEEPS_RANGE = 1 << 1, /* so an input without a scale has that of the output */
    /* Its outputs' elements are those of its first input, or of all its inputs. */
    MINDSPORE_MOVES = 1 << 2,
    MINDSPORE_JOINS = 1 << 3,
    MINDSPORE_RAW = 1 << 4 /* it takes no notice of scales, or sees to them itself */
};

typedef struct mindspore_converter {
    const char *name;
    int32_t required; /* the least number of inputs */
    uint32_t flags;
    void (*lower)(mindspore_op *op);
    const char *onnx; /* the op to emit, for a `lower` that serves several primitives */
} mindspore_converter;

/* The families, each ended by an entry without a name. */
extern const mindspore_converter mindspore_activations[], mindspore_control_flow[],
    mindspore_convolutions[], mindspore_detection[], mindspore_elementwise[], mindspore_images[],
    mindspore_indexing[], mindspore_lists[], mindspore_matmul[], mindspore_normalization[],
    mindspore_padding[], mindspore_casts[], mindspore_recurrent[], mindspore_reductions[],
    mindspore_shapes[], mindspore_slicing[], mindspore_speech[];

/* -- ../channels.c -- */

extern const ge_op mindspore_move_channels;

/* `to` is "first" or "last". */
static inline ge_value *mindspore_emit_move(ge_graph *graph, ge_value *x, const char *to,
                                            int32_t least_rank) {
    return ge_emit(graph, mindspore_move_channels.name, GE_INPUTS(x),
                   GE_ATTRIBUTES(GE_TEXT("to", to), GE_INT("least_rank", least_rank)));
}

/* -- subgraphs/subgraph.c -- */

ge_status mindspore_import(ge_graph *graph, const void *bytes, size_t size);

/* -- operands.c. An input past the end gives NULL. -- */

/* As the file stores it: a quantised input stays integers. */
ge_value *mindspore_raw(mindspore_op *op, int32_t index);
/* Dequantised, unless the op is raw. */
ge_value *mindspore_input(mindspore_op *op, int32_t index);
ge_value **mindspore_inputs(mindspore_op *op);
/* The same for weights that may have a scale for each position along `axis`, which may count from
 * the end. With an `order` they are transposed, and have rank `rank`. */
ge_value *mindspore_weights(mindspore_op *op, int32_t index, int64_t axis, int32_t rank,
                            const int64_t *order);
/* Dequantises `value`, which is the raw input in another shape. */
ge_value *mindspore_dequantize(mindspore_op *op, int32_t index, ge_value *value);
/* The third input of a layer whose first two are its input and its weights. */
ge_value *mindspore_bias(mindspore_op *op);
/* The first input, an image, with its channels first. The result is transposed back. */
ge_value *mindspore_image(mindspore_op *op);
/* A number of the type in which the op computes on its first input. */
ge_value *mindspore_number(mindspore_op *op, float number);
/* The input as int64, and as an int64 list. */
ge_value *mindspore_indices(mindspore_op *op, int32_t index);
ge_value *mindspore_ints(mindspore_op *op, int32_t index);

enum { MINDSPORE_MAX_INTS = 2 * GE_MAX_RANK };
typedef struct mindspore_list {
    int32_t count; /* GE_UNKNOWN for an input that is not a constant of few integers */
    int64_t items[MINDSPORE_MAX_INTS];
} mindspore_list;

mindspore_list mindspore_known_ints(mindspore_op *op, int32_t index);
/* The one integer of an input. If that is not constant, it notes `what` as missing. */
int64_t mindspore_known_int(mindspore_op *op, int32_t index, const char *what);
mindspore_list mindspore_ints_attribute(mindspore_op *op, int field);
/* A Vec2D, row after row. */
mindspore_list mindspore_rows_attribute(mindspore_op *op, int field);

static inline ge_value *mindspore_emit_list(mindspore_op *op, mindspore_list list) {
    return ge_emit_ints(op->graph, list.count, list.items);
}

/* Scalar attributes. An enumeration or a bool has one byte, and an integer eight. */
static inline int32_t mindspore_byte(const mindspore_op *op, int field) {
    return ge_flatbuffer_byte(op->node->attributes, field);
}
static inline int64_t mindspore_long(const mindspore_op *op, int field, int64_t absent) {
    return ge_flatbuffer_scalar(op->node->attributes, field, 8, absent);
}
static inline float mindspore_float(const mindspore_op *op, int field, float absent) {
    ge_flatbuffer_table table = op->node->attributes;
    return ge_flatbuffer_field(table, field) ? ge_flatbuffer_float(table, field) : absent;
}
/* One that must be from 1 to 2^24. */
int64_t mindspore_count(mindspore_op *op, int field, const char *name);

/* -- results.c -- */

/* Adds the op's last node. Its result goes through the fused activation, QuantizeLinear and the
 * transpose to channels-last, as far as they apply, and becomes the next output. */
void mindspore_finish(mindspore_op *op, const char *onnx, ge_value *const *inputs,
                      int32_t input_count, const ge_attribute *attributes, int32_t attribute_count);
#define FINISH(op, onnx, ...) mindspore_finish(op, onnx, GE_INPUTS(__VA_ARGS__), GE_NO_ATTRIBUTES)
/* Adds a node whose `count` results are the next outputs. */
void mindspore_write(mindspore_op *op, int32_t count, const char *onnx, ge_value *const *inputs,
                     int32_t input_count, const ge_attribute *attributes, int32_t attribute_count);
/* Makes indices or sizes the next output. MindSpore Lite has them as int32. */
void mindspore_write_int32(mindspore_op *op, ge_value *value);
/* Emits an op that came after opset 21, with at most one attribute. */
ge_value *mindspore_emit_newer(ge_graph *graph, const char *onnx, ge_value *x,
                               const ge_attribute *attribute);
/* Lowers to the converter's ONNX op, on the same inputs. */
void mindspore_lower_directly(mindspore_op *op);
/* Adds "mindspore.NAME with `what`" to the list of what the model needs and gengine lacks. */
void mindspore_note_missing(mindspore_op *op, const char *what);
void mindspore_fail(mindspore_op *op, const char *problem);
/* The primitive's name and the node's, for messages. */
const char *mindspore_describe(const mindspore_op *op);

/* -- normalization.c -- */

/* Adds axes of size 1 to the end of `values`, so that their first meets the `axis` of `x`. */
ge_value *mindspore_align(ge_graph *graph, ge_value *values, ge_value *x, int64_t axis);

/* ActivationType, as far as it is fused. */
enum { MINDSPORE_RELU = 1, MINDSPORE_SIGMOID, MINDSPORE_RELU6, MINDSPORE_RELU1 = 7 };
enum { MINDSPORE_TANH = 10 };

#endif
