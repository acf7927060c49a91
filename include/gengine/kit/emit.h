/* Adds nodes and constants to a graph, in a rewriter or an importer:
 *
 *     ge_value *y = ge_emit(graph, "Softmax", GE_INPUTS(x), GE_ATTRIBUTES(GE_INT("axis", 1)));
 *
 * After a failure these return NULL and the graph remembers it, so no result needs a check. */
#ifndef GENGINE_KIT_EMIT_H
#define GENGINE_KIT_EMIT_H

#include "base.h"

#include <stdio.h>

/* Each stands for two arguments: a list and its length. */
#define GE_INPUTS(...)                                                                             \
    (ge_value *const[]){__VA_ARGS__},                                                              \
        (int32_t)(sizeof((ge_value *const[]){__VA_ARGS__}) / sizeof(ge_value *))
#define GE_ATTRIBUTES(...)                                                                         \
    (const ge_attribute[]){__VA_ARGS__},                                                           \
        (int32_t)(sizeof((const ge_attribute[]){__VA_ARGS__}) / sizeof(ge_attribute))
#define GE_NO_ATTRIBUTES NULL, 0

#define GE_INT(key, value)                                                                         \
    ((ge_attribute){.name = (key), .kind = GE_ATTRIBUTE_INT, .integer = (value)})
#define GE_FLOAT(key, value)                                                                       \
    ((ge_attribute){.name = (key), .kind = GE_ATTRIBUTE_FLOAT, .real = (value)})
#define GE_POINTER_ATTRIBUTE(key, which, length, address)                                          \
    ((ge_attribute){.name = (key), .kind = (which), .count = (length), .pointer = (address)})
#define GE_TEXT(key, text) GE_POINTER_ATTRIBUTE(key, GE_ATTRIBUTE_STRING, 0, text)
#define GE_INTS(key, length, items) GE_POINTER_ATTRIBUTE(key, GE_ATTRIBUTE_INTS, length, items)
#define GE_FLOATS(key, length, items) GE_POINTER_ATTRIBUTE(key, GE_ATTRIBUTE_FLOATS, length, items)
#define GE_TENSOR(key, tensor) GE_POINTER_ATTRIBUTE(key, GE_ATTRIBUTE_TENSOR, 0, tensor)
#define GE_GRAPH(key, graph) GE_POINTER_ATTRIBUTE(key, GE_ATTRIBUTE_GRAPH, 0, graph)

/* Adds a node of opset 21 with `output_count` new outputs. */
GE_OUT_OF_LINE const ge_node *ge_emit_node(ge_graph *graph, const char *op, int32_t output_count,
                                           ge_value *const *inputs, int32_t input_count,
                                           const ge_attribute *attributes,
                                           int32_t attribute_count) {
    ge_node_spec spec = {.size = sizeof spec,
                         .op = op,
                         .inputs = inputs,
                         .input_count = input_count,
                         .output_count = output_count,
                         .attributes = attributes,
                         .attribute_count = attribute_count};
    return ge_graph_add_node(graph, &spec);
}

/* The same with one output, which it returns. */
static inline ge_value *ge_emit(ge_graph *graph, const char *op, ge_value *const *inputs,
                                int32_t input_count, const ge_attribute *attributes,
                                int32_t attribute_count) {
    return ge_node_output(
        ge_emit_node(graph, op, 1, inputs, input_count, attributes, attribute_count), 0);
}

/* A node like `model`, with its op, opset and attributes, on other inputs. */
GE_OUT_OF_LINE const ge_node *ge_emit_like(ge_graph *graph, const ge_node *model,
                                           ge_value *const *inputs, int32_t input_count) {
    ge_node_spec spec = {.size = sizeof spec,
                         .op = ge_node_op(model),
                         .opset = ge_node_version(model),
                         .inputs = inputs,
                         .input_count = input_count,
                         .output_count = ge_node_output_count(model)};
    spec.attributes = ge_node_attributes(model, &spec.attribute_count);
    return ge_graph_add_node(graph, &spec);
}

/* Adds an op that has the attributes of `model`, which may be NULL, and `more`. */
GE_OUT_OF_LINE ge_value *ge_emit_with(ge_graph *graph, const char *op, const ge_node *model,
                                      ge_value *const *inputs, int32_t input_count,
                                      const ge_attribute *more, int32_t more_count) {
    int32_t count;
    const ge_attribute *stated = ge_node_attributes(model, &count);
    ge_attribute *all = ge_graph_allocate(graph, count + more_count, sizeof *all);
    for (int32_t i = 0; all && i < count + more_count; i++) {
        all[i] = i < count ? stated[i] : more[i - count];
    }
    return all ? ge_emit(graph, op, inputs, input_count, all, count + more_count) : NULL;
}

GE_OUT_OF_LINE ge_value *ge_emit_cast(ge_graph *graph, ge_value *x, ge_type to) {
    return ge_emit(graph, "Cast", GE_INPUTS(x), GE_ATTRIBUTES(GE_INT("to", to)));
}

/* A constant of rank 0, copied from `element`. */
GE_OUT_OF_LINE ge_value *ge_emit_scalar(ge_graph *graph, ge_type type, const void *element) {
    ge_tensor tensor = {.data = (void *)element, .type = type};
    return ge_graph_add_constant(graph, NULL, &tensor, false);
}

static inline ge_value *ge_emit_float(ge_graph *graph, float number) {
    return ge_emit_scalar(graph, GE_FLOAT32, &number);
}

/* A constant int64 list. */
GE_OUT_OF_LINE ge_value *ge_emit_ints(ge_graph *graph, int64_t count, const int64_t *items) {
    ge_tensor tensor = {.data = (void *)items, .type = GE_INT64, .rank = 1, .shape = {count}};
    return ge_graph_add_constant(graph, NULL, &tensor, false);
}

/* Shorthand for a node without attributes, and for a constant list of the numbers given. */
#define GE_EMIT(graph, op, ...) ge_emit(graph, op, GE_INPUTS(__VA_ARGS__), GE_NO_ATTRIBUTES)
#define GE_EMIT_INTS(graph, ...) ge_emit_ints(graph, GE_COUNTED(__VA_ARGS__))

static inline ge_value *ge_emit_transpose(ge_graph *graph, ge_value *x, int32_t rank,
                                          const int64_t *order) {
    return ge_emit(graph, "Transpose", GE_INPUTS(x), GE_ATTRIBUTES(GE_INTS("perm", rank, order)));
}

/* Along axis 0. */
static inline ge_value *ge_emit_concat(ge_graph *graph, ge_value *first, ge_value *second) {
    return ge_emit(graph, "Concat", GE_INPUTS(first, second), GE_ATTRIBUTES(GE_INT("axis", 0)));
}

/* A 0 in `shape` is a size, and does not copy one. */
static inline ge_value *ge_emit_reshape(ge_graph *graph, ge_value *x, ge_value *shape) {
    return ge_emit(graph, "Reshape", GE_INPUTS(x, shape), GE_ATTRIBUTES(GE_INT("allowzero", 1)));
}

/* The slice at `index`, without that axis. */
static inline ge_value *ge_emit_gather(ge_graph *graph, ge_value *x, int64_t index, int64_t axis) {
    return ge_emit(graph, "Gather", GE_INPUTS(x, ge_emit_scalar(graph, GE_INT64, &index)),
                   GE_ATTRIBUTES(GE_INT("axis", axis)));
}

/* The sizes of the axes from `first` to below `end`. */
static inline ge_value *ge_emit_dimensions(ge_graph *graph, ge_value *x, int64_t first,
                                           int64_t end) {
    return ge_emit(graph, "Shape", GE_INPUTS(x),
                   GE_ATTRIBUTES(GE_INT("start", first), GE_INT("end", end)));
}

/* Text, such as a name, in the callback's working memory; "" after a failure. */
GE_PRINTF(2, 3)
static inline const char *ge_graph_format(ge_graph *graph, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *text = length < 0 ? NULL : ge_graph_allocate(graph, (size_t)length + 1, 1);
    if (!text) {
        return "";
    }
    va_start(arguments, format);
    vsnprintf(text, (size_t)length + 1, format, arguments);
    va_end(arguments);
    return text;
}

#endif
