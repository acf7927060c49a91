/* What the converters share. A converter lowers one TFLite operator to ONNX and `litert` ops. The
 * graph remembers a failure, so functions may go on with NULL values. */
#ifndef GE_TFLITE_CONVERTERS_CONVERTERS_H
#define GE_TFLITE_CONVERTERS_CONVERTERS_H

#include "litert/litert.h"
#include "reader/reader.h"

#include <gengine/kit/import/layer.h>

/* An operator that is being lowered. */
typedef struct tflite_op {
    tflite_model *model;
    struct tflite_scope *scope;
    ge_graph *graph;
    const struct tflite_converter *converter;
    ge_flatbuffer_table options;
    ge_flatbuffer_vector custom_options;
    ge_flatbuffer_vector branches; /* the subgraphs of a STABLEHLO_CASE */
    tflite_tensor **in, **out;     /* an input that is left out is NULL */
    int32_t in_count, out_count;
    tflite_tensor **intermediates; /* the scales inside an integer LSTM */
    int32_t intermediate_count;
    /* The resource that it names, unless that is known only in the run. For CALL_ONCE,
     * whether it has run; NULL if it has nothing to do. */
    struct tflite_state *state;
    int32_t activation; /* fused, as ActivationFunctionType */
    bool allows_tanh;   /* LiteRT's other operators ignore an activation that is no clamp */
    int32_t image_rank; /* if not 0, the result is computed with its channels first */
} tflite_op;

/* The flags of a converter. */
enum {
    TFLITE_QDQ = 1 << 0,     /* computes on dequantised operands, and quantises its result */
    TFLITE_FUSED = 1 << 1,   /* its first option is an activation */
    TFLITE_COMPLEX = 1 << 2, /* takes or gives complex tensors */
    TFLITE_CUSTOM = 1 << 3,  /* a custom operator that TFLite ships */
    /* Computes on the stored numbers, as if its inputs were quantised as its output is. */
    TFLITE_SAME_SCALE = 1 << 4,
    TFLITE_EFFECT = 1 << 5, /* may change state, and so needs no output */
    TFLITE_TABLE = 1 << 6,  /* its first input is the handle of a hash table */
    TFLITE_BLOCKS = 1 << 7  /* its second input, or its only one, may be quantised in blocks */
};

typedef struct tflite_converter {
    const char *name;
    int32_t required; /* this many inputs, from the first on, must be there */
    uint32_t flags;
    void (*lower)(tflite_op *op);
    const char *onnx; /* the op or reduction to emit, for a `lower` that serves several operators */
} tflite_converter;

/* The families, each ended by an entry without a name. */
extern const tflite_converter tflite_elementwise[], tflite_control_flow[], tflite_detection[],
    tflite_indexing[], tflite_lstm[], tflite_matmul[], tflite_spatial[], tflite_padding[],
    tflite_quantization[], tflite_reductions[], tflite_shapes[], tflite_slicing[], tflite_fft[],
    tflite_strided_slice[], tflite_rnn[], tflite_svdf[], tflite_variables[], tflite_tables[],
    tflite_audio[], tflite_random[], tflite_segments[], tflite_windows[], tflite_gather_scatter[];

/* -- subgraphs/subgraph.c -- */

ge_status tflite_import(ge_graph *graph, const void *bytes, size_t size);

/* -- subgraphs/control_flow.c -- */

/* Gives a new subgraph `count` inputs of any type, and returns them; NULL after a failure. */
ge_value **tflite_add_inputs(ge_graph *graph, int32_t count);
/* The outputs of `node`, with room for `spare` more values; NULL after a failure. */
ge_value **tflite_node_outputs(ge_graph *graph, const ge_node *node, int32_t spare);
void tflite_add_outputs(ge_graph *graph, ge_value *const *values, int32_t count);
/* One of two values, which may differ in shape, by a scalar condition. */
ge_value *tflite_choose(ge_graph *graph, ge_value *condition, ge_value *if_true,
                        ge_value *if_false);

/* -- operands.c. An input that is left out, or past the end, gives NULL. -- */

tflite_tensor *tflite_operand(const tflite_op *op, int32_t index);
/* As the file stores it: a quantised input stays integers. */
ge_value *tflite_raw(tflite_op *op, int32_t index);
/* Dequantised if the operator is TFLITE_QDQ. */
ge_value *tflite_input(tflite_op *op, int32_t index);
ge_value **tflite_inputs(tflite_op *op);
/* The scales of a tensor, which may be NULL. */
ge_scaling tflite_scaling(ge_graph *graph, tflite_tensor *tensor);
/* Dequantises `value`, which is the raw input in another shape, with its scales along `axis`. */
ge_value *tflite_dequantize(tflite_op *op, int32_t index, ge_value *value, int32_t axis);
/* Transposed before it is dequantised, so that layouts cancel and integer kernels match. */
ge_value *tflite_permuted(tflite_op *op, int32_t index, int32_t rank, const int64_t *order);
/* The rank of `value`, as an int64 scalar. */
ge_value *tflite_rank(ge_graph *graph, ge_value *value);
/* The axes of `value` from `first` on, without the last `excluded`. */
ge_value *tflite_axes(ge_graph *graph, ge_value *value, int64_t first, int64_t excluded);
/* The int64 list from 0 to below the scalar `end`. */
ge_value *tflite_count_to(ge_graph *graph, ge_value *end);
/* The bias `index` as floats, for a layer with this `input` and its weights as input 1. */
ge_value *tflite_bias(tflite_op *op, int32_t index, int32_t input);
/* An image, transposed to channels-first. The operator's result is transposed back. */
ge_value *tflite_channels_first(tflite_op *op, int32_t index, int32_t rank);
/* For a layer that transposes its image itself: its result is transposed back, and its errors say
 * that their shapes are channels-first. */
void tflite_use_channels_first(tflite_op *op, int32_t rank);
/* The input as int64. A negative index is an error, where ONNX would count from the end. */
ge_value *tflite_indices_of(tflite_op *op, int32_t index);
/* The input as an int64 list. */
ge_value *tflite_ints(tflite_op *op, int32_t index);
enum { TFLITE_MAX_INTS = 2 * GE_MAX_RANK };
/* Copies up to TFLITE_MAX_INTS integers and gives their number; -1 unless they are constant. */
int32_t tflite_known_ints(const tflite_op *op, int32_t index, int64_t *items);
/* The same for a list among the options. */
int32_t tflite_ints_option(tflite_op *op, int field, int64_t *items);
/* A number among the options of a custom operator, and one that must be from 1 to 2^24. */
float tflite_custom_number(const tflite_op *op, const char *key, float absent);
int64_t tflite_custom_count(tflite_op *op, const char *key, float absent);

/* A constant of rank 0. For an integer type the value is whole and fits int64. */
ge_value *tflite_scalar(ge_graph *graph, ge_type type, double value);
/* The type that the operator computes in for this input. */
ge_type tflite_input_type(const tflite_op *op, int32_t index);

/* Gives a constant input of few bits a 4-bit type, for the kernels that keep such weights packed
 * while they multiply floats. Call it before reading the input. */
void tflite_keep_nibbles(tflite_op *op, int32_t index);
/* Whether the float `input` meets quantised `weights`. Call it before reading the weights. */
bool tflite_is_hybrid(tflite_op *op, int32_t input, int32_t weights);
/* Quantises to 8 bits and back, with one scale for the last `axis_count` axes. */
ge_value *tflite_fake_quantize(ge_graph *graph, ge_value *x, int32_t axis_count,
                               bool is_asymmetric);

/* -- blocks.c -- */

/* An input that is quantised in blocks, as float32; with `rows`, only those of its first axis. */
ge_value *tflite_dequantize_blocks(tflite_op *op, int32_t index, ge_value *rows);
/* If an input is quantised in blocks, replaces it with its float32 values and gives true. */
bool tflite_widen_blocks(tflite_op *op, int32_t index);

/* -- quantization.c -- */

/* `value` times `factor`, in fixed point, with the type and zero point of `to`. */
ge_value *tflite_rescale(ge_graph *graph, ge_value *value, double factor, ge_port to);
/* Limits float32 to the range of the first output's packed type, less `offset`. */
ge_value *tflite_clip_to_packed(tflite_op *op, ge_value *x, int64_t offset);
/* Rounds float32, with ties away from zero. */
ge_value *tflite_round(ge_graph *graph, ge_value *x);
/* An input of a comparison, rescaled as LiteRT rescales it. */
ge_value *tflite_comparable(tflite_op *op, int32_t index);
/* Whether the operator maps quantised int16 to the same. The next two lower only such ones. */
bool tflite_is_int16(const tflite_op *op);
/* Lowers it to LiteRT's lookup table for `function`. Unless `pole` is 0, that is the raw result for
 * an input that is not positive. */
void tflite_lower_to_lut(tflite_op *op, double (*function)(double), int16_t pole);
void tflite_lower_int16_softmax(tflite_op *op, float beta);

/* -- results.c -- */

/* Adds the operator's last node. Its result goes through the fused activation, QuantizeLinear and
 * the transpose to channels-last, as far as they apply, and becomes the first output. */
void tflite_finish(tflite_op *op, const char *onnx, ge_value *const *inputs, int32_t input_count,
                   const ge_attribute *attributes, int32_t attribute_count);
#define FINISH(op, onnx, ...) tflite_finish(op, onnx, GE_INPUTS(__VA_ARGS__), GE_NO_ATTRIBUTES)
/* Adds a node whose results are the operator's outputs from `first` on, just as they are. */
void tflite_write(tflite_op *op, int32_t first, int32_t count, const char *onnx,
                  ge_value *const *inputs, int32_t input_count, const ge_attribute *attributes,
                  int32_t attribute_count);
/* Makes `value` an output, converted to its type. */
void tflite_write_cast(tflite_op *op, int32_t index, ge_value *value);
/* The same for the first output, whose type the first option may set. */
void tflite_write_indices(tflite_op *op, ge_value *value);
/* Applies an ActivationFunctionType. */
ge_value *tflite_activate(tflite_op *op, ge_graph *graph, ge_value *value);
/* Lowers to the converter's ONNX op, on the same inputs. */
void tflite_lower_directly(tflite_op *op);
/* Adds "tflite.NAME with `what`" to the list of what the model needs and gengine lacks. */
void tflite_note_missing(tflite_op *op, const char *what);
void tflite_fail(tflite_op *op, const char *problem);
/* The operator's name and that of its first output, for messages. */
const char *tflite_describe(const tflite_op *op);

/* Scalar fields of the operator's options, with the default 0. */
static inline int32_t tflite_byte_option(const tflite_op *op, int field) {
    return ge_flatbuffer_byte(op->options, field);
}
static inline int32_t tflite_int_option(const tflite_op *op, int field) {
    return ge_flatbuffer_int(op->options, field);
}
static inline float tflite_float_option(const tflite_op *op, int field) {
    return ge_flatbuffer_float(op->options, field);
}

#endif
