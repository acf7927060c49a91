/* Reads a MindSpore Lite file in place. All memory comes from ge_graph_allocate. The graph
 * remembers a failure, so functions may go on with NULL values. */
#ifndef GE_MINDSPORE_READER_READER_H
#define GE_MINDSPORE_READER_READER_H

#include <gengine/kit/flatbuffer.h>
#include <gengine/kit/import/layer.h>
#include <gengine/kit/map.h>

/* One QuantParam: real = scale * (stored - zero_point) + offset. */
typedef struct mindspore_channel {
    double scale, offset;
    int32_t zero_point;
} mindspore_channel;

/* The file has one list of tensors for all its subgraphs. */
typedef struct mindspore_tensor {
    struct mindspore_model *model;
    ge_flatbuffer_table table;
    int32_t index;
    const char *name;
    /* As the file states it, without data. Where the converter could not infer a tensor, its rank
     * is unknown and its type may be a guess. The sizes of a computed tensor are only a hint. */
    ge_tensor stated;
    bool is_list;           /* of tensors */
    bool is_channels_first; /* if it is an image */
    bool has_data;
    mindspore_channel *channels; /* its quantisation, which float tensors may have too */
    int32_t channel_count;
    int32_t bits; /* that an element of a quantised constant uses */

    ge_value *constant; /* its data, decoded; NULL until that is needed */
    ge_graph *home;     /* the graph of `constant` */
    ge_value *value;    /* in `graph`; float16 is held as float32 */
    ge_graph *graph;    /* the last one that used it */
    bool is_computed;   /* it is an input, or a node writes it */
    bool is_read;       /* by a node, or as an output */
    ge_scaling scaling; /* in `scaling_graph` */
    ge_value *offsets;  /* the same; NULL if all are 0 */
    ge_graph *scaling_graph;
} mindspore_tensor;

typedef struct mindspore_tensors {
    mindspore_tensor **items;
    int32_t count;
} mindspore_tensors;

/* QuantType, without its old synonyms. */
typedef enum mindspore_quantization {
    MINDSPORE_FLOAT,
    MINDSPORE_WEIGHTS_ONLY,
    MINDSPORE_ALL_INTEGERS
} mindspore_quantization;

typedef struct mindspore_node {
    const char *primitive, *name;
    ge_flatbuffer_table attributes;
    mindspore_tensors in, out;
    mindspore_quantization quantization;
} mindspore_node;

typedef struct mindspore_subgraph {
    const char *name;
    mindspore_tensors in, out;
    mindspore_node *nodes;
    int32_t node_count;
} mindspore_subgraph;

typedef struct mindspore_model {
    ge_flatbuffer file;
    int32_t version; /* of the converter: 108 for 1.8. Those from 2.0 on may not say */
    mindspore_tensors in, out;
    mindspore_subgraph *subgraphs; /* the first is the main one */
    int32_t subgraph_count;
    ge_flatbuffer_vector tensor_tables;
    mindspore_tensor **tensors; /* NULL until it is used */
    ge_map weight_files;        /* by path */
} mindspore_model;

/* -- model.c -- */

/* Also takes the kinds of file that mindspore_read_model refuses by name. */
bool mindspore_recognize(const void *bytes, size_t size);
ge_status mindspore_read_model(mindspore_model *model, ge_graph *graph, const void *bytes,
                               size_t size);

/* -- primitives.c -- */

/* The name of a member of the union PrimitiveType. */
const char *mindspore_primitive_name(ge_graph *graph, uint8_t number);

/* -- tensor.c -- */

/* The element type for a TypeId, or GE_TYPE_UNKNOWN. */
ge_type mindspore_type(int64_t id);
/* The type that values of `type` have in the graph. An unknown one is taken for float32. */
static inline ge_type mindspore_held_type(ge_type type) {
    return type && type != GE_FLOAT16 ? type : GE_FLOAT32;
}
/* NULL after a failure. */
mindspore_tensor *mindspore_find_tensor(mindspore_model *model, int64_t index);
void mindspore_fail_tensor(const mindspore_tensor *tensor, const char *problem);
/* Whether its integers stand for real numbers. */
bool mindspore_is_quantized(const mindspore_tensor *tensor);
/* Its scales and zero points, and with them `offsets`. Their axis is the caller's to set. */
ge_scaling mindspore_scaling(ge_graph *graph, mindspore_tensor *tensor);
ge_port mindspore_port(const mindspore_tensor *tensor);

/* -- constant.c -- */

/* Its bytes, as they lie in the model or in a file of weights. */
const uint8_t *mindspore_bytes(mindspore_tensor *tensor, size_t *size);
/* Its value in `graph`, not dequantised. A tensor that nothing there writes must be a constant. */
ge_value *mindspore_value(ge_graph *graph, mindspore_tensor *tensor);

/* -- compression.c and fse.c. Each fills `to`, and gives false if the bytes are damaged. -- */

typedef bool mindspore_decoder(const mindspore_tensor *tensor, const uint8_t *bytes, size_t size,
                               const ge_tensor *to);
mindspore_decoder mindspore_unpack_bits, mindspore_decode_indices, mindspore_decode_sparse,
    mindspore_decode_fse;

/* Writes the low bytes of `value`. */
static inline void mindspore_store(const ge_tensor *to, int64_t index, int32_t value) {
    size_t size = ge_type_size(to->type);
    memcpy((char *)to->data + (size_t)index * size, &value, size);
}

#endif
