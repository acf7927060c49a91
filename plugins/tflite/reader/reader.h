/* Reads a TFLite file in place. All memory comes from ge_graph_allocate. The graph remembers a
 * failure, so functions may go on with NULL values. */
#ifndef GE_TFLITE_READER_READER_H
#define GE_TFLITE_READER_READER_H

#include <gengine/kit/emit.h>
#include <gengine/kit/flatbuffer.h>
#include <gengine/kit/map.h>

/* Field numbers of schema.fbs. */
enum { SUBGRAPH_TENSORS, SUBGRAPH_INPUTS, SUBGRAPH_OUTPUTS, SUBGRAPH_OPERATORS, SUBGRAPH_NAME };
enum { OPERATOR_CODE, OPERATOR_INPUTS, OPERATOR_OUTPUTS, OPERATOR_OPTIONS_CODE, OPERATOR_OPTIONS };
enum { OPERATOR_CUSTOM_OPTIONS = 5, OPERATOR_INTERMEDIATES = 8, OPERATOR_CUSTOM_OFFSET = 9 };
enum { OPERATOR_LATER_OPTIONS = 12 };
enum { SIGNATURE_INPUTS, SIGNATURE_OUTPUTS, SIGNATURE_KEY, SIGNATURE_SUBGRAPH = 4 };

typedef struct tflite_model {
    ge_flatbuffer file;
    ge_flatbuffer_vector codes, subgraphs, buffers;
    ge_flatbuffer_table signature; /* absent unless the user chose one */
    int32_t entry;                 /* the subgraph that is the model */
    ge_map external_buffers;       /* those whose data lies in other files, by their id as text */
    ge_graph **graphs;             /* by subgraph; NULL until it is used */
    int32_t *used;                 /* those subgraphs, in the order of first use */
    int32_t used_count;
} tflite_model;

/* The quantisation of a tensor that has a scale for each block of elements. */
typedef struct tflite_blocks {
    int32_t scales_index, zero_points_index; /* tensors of the same subgraph, or -1 */
    struct tflite_tensor *scales, *zero_points;
    ge_flatbuffer_vector shape; /* of a block. Without it, a block is `size` elements of a row */
    int32_t size;
} tflite_blocks;

typedef struct tflite_tensor {
    const char *name;
    /* What is certain: its type, the data of a constant, and perhaps its shape. */
    ge_tensor known;
    /* The shape in the file, with GE_UNKNOWN where it may vary. LiteRT ignores that of a computed
     * tensor, which can be absent or stale, so it is only a hint. */
    ge_tensor hint;
    ge_flatbuffer_table sparsity;
    size_t data_size;
    ge_flatbuffer_vector scales, zero_points; /* no scales unless it is quantised */
    int32_t quantized_axis;
    tflite_blocks *blocks;         /* in place of those three, or NULL */
    ge_type packed_type;           /* int4, uint4 or int2, which are held as int8; or 0 */
    struct tflite_tensor *nibbles; /* its copy of a 4-bit type; NULL until that is needed */
    bool is_variable;
    bool is_resource;             /* a handle, held as the int32 number of its variable */
    bool is_complex;              /* held as float32 with a last axis of two */
    bool is_missing;              /* of a type that gengine lacks */
    ge_value *value;              /* as stored; NULL until it is written or read */
    ge_value *scale, *zero_point; /* NULL until they are needed */
    /* For the survey of state: whether that has met it, and the variable whose handle it is. */
    bool is_surveyed;
    struct tflite_state *handle;
} tflite_tensor;

/* -- model.c -- */

ge_status tflite_open_model(tflite_model *model, ge_graph *graph, const void *bytes, size_t size);
/* The graph for a subgraph of the file other than the entry. It is filled later. */
ge_graph *tflite_subgraph(tflite_model *model, int32_t index);
/* The bytes of the vector `field`, in place. In a large model they follow the FlatBuffer instead,
 * where `offset_field` and the next field say. */
const uint8_t *tflite_bytes(ge_flatbuffer_table table, int field, int offset_field, size_t *size);
/* The data of the external buffer `id`, from another file. */
const uint8_t *tflite_external_bytes(tflite_model *model, uint32_t id, size_t *size);

/* -- builtins.c -- */

/* The name of the operator that an OperatorCode table stands for. */
const char *tflite_operator_name(ge_flatbuffer_table table, bool *is_custom);
/* The options of an Operator table, given the operator's name. */
ge_flatbuffer_table tflite_options(ge_flatbuffer_table table, const char *name);

/* -- tensor.c, constant.c and sparse.c -- */

void tflite_read_tensor(tflite_tensor *tensor, ge_flatbuffer_table table, tflite_model *model,
                        int32_t index);
void tflite_fail_tensor(ge_graph *graph, const tflite_tensor *tensor, const char *problem);
/* Its value, not dequantised. A tensor that nothing has written must be a constant. */
ge_value *tflite_value(ge_graph *graph, tflite_tensor *tensor);
/* What LiteRT resets a variable of its type and stored shape to, as a constant. */
ge_value *tflite_reset_value(ge_graph *graph, const tflite_tensor *tensor);
/* Gives it the value that an operator or the caller writes. Its shape is then unknown. */
void tflite_assign(tflite_tensor *tensor, ge_value *value);
/* Whether it stands for real numbers. Scales of int32 count only for a bias and for QUANTIZE. */
bool tflite_is_quantized(const tflite_tensor *tensor);
float tflite_scale_at(const tflite_tensor *tensor, int32_t index);
ge_value *tflite_scale(ge_graph *graph, tflite_tensor *tensor);
ge_value *tflite_zero_point(ge_graph *graph, tflite_tensor *tensor);
/* The first scale, or 0 if it is not quantised, and the first zero point. */
ge_port tflite_port(const tflite_tensor *tensor);
ge_value *tflite_densify(ge_graph *graph, const tflite_tensor *tensor);

typedef struct tflite_range {
    int64_t lowest, highest;
} tflite_range;

/* The values of an integer type. The highest of uint64 is given as that of int64. */
static inline tflite_range tflite_range_of(ge_type type) {
    bool is_signed = ge_type_is_signed(type);
    int64_t highest = INT64_MAX >> (63 - ge_min(ge_type_describe(type)->bits - is_signed, 63));
    return (tflite_range){is_signed ? ~highest : 0, highest};
}

#endif
