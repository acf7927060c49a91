/* Shorthand for the bundled plugins that match and build graphs. */
#ifndef GE_PLUGINS_EMIT_H
#define GE_PLUGINS_EMIT_H

#include <gengine/plugin.h>

#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Returns from the function on failure. */
#define TRY(expression)                                                                            \
    do {                                                                                           \
        ge_status try_status = (expression);                                                       \
        if (try_status != GE_OK) {                                                                 \
            return try_status;                                                                     \
        }                                                                                          \
    } while (0)

/* emit(graph, "Transpose", OPERANDS(x), ATTRIBUTES(INTS("perm", 4, perm))) */
#define OPERANDS(...)                                                                              \
    (ge_value *const[]){__VA_ARGS__},                                                              \
        (int32_t)(sizeof((ge_value *const[]){__VA_ARGS__}) / sizeof(ge_value *))
#define ATTRIBUTES(...)                                                                            \
    (const ge_attribute[]){__VA_ARGS__},                                                           \
        (int32_t)(sizeof((const ge_attribute[]){__VA_ARGS__}) / sizeof(ge_attribute))
#define NO_ATTRIBUTES NULL, 0

#define INT(key, value)                                                                            \
    ((ge_attribute){.name = (key), .kind = GE_ATTRIBUTE_INT, .integer = (value)})
#define FLOAT(key, value)                                                                          \
    ((ge_attribute){.name = (key), .kind = GE_ATTRIBUTE_FLOAT, .real = (value)})
#define POINTER_ATTRIBUTE(key, which, length, address)                                             \
    ((ge_attribute){.name = (key), .kind = (which), .count = (length), .pointer = (address)})
#define STRING(key, text) POINTER_ATTRIBUTE(key, GE_ATTRIBUTE_STRING, 0, text)
#define INTS(key, length, items) POINTER_ATTRIBUTE(key, GE_ATTRIBUTE_INTS, length, items)
#define FLOATS(key, length, items) POINTER_ATTRIBUTE(key, GE_ATTRIBUTE_FLOATS, length, items)
#define TENSOR(key, tensor) POINTER_ATTRIBUTE(key, GE_ATTRIBUTE_TENSOR, 0, tensor)
#define GRAPH(key, graph) POINTER_ATTRIBUTE(key, GE_ATTRIBUTE_GRAPH, 0, graph)

/* Adds a node of opset 21 with `output_count` new outputs. */
static inline const ge_node *emit_node(ge_graph *graph, const char *op, int32_t output_count,
                                       ge_value *const *inputs, int32_t input_count,
                                       const ge_attribute *attributes, int32_t attribute_count) {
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
static inline ge_value *emit(ge_graph *graph, const char *op, ge_value *const *inputs,
                             int32_t input_count, const ge_attribute *attributes,
                             int32_t attribute_count) {
    return ge_node_output(emit_node(graph, op, 1, inputs, input_count, attributes, attribute_count),
                          0);
}

/* A node like `model`, with its op, opset and attributes, on other inputs. */
static inline const ge_node *emit_like(ge_graph *graph, const ge_node *model,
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

/* A constant of rank 0, copied from `element`. */
static inline ge_value *emit_scalar(ge_graph *graph, ge_type type, const void *element) {
    ge_tensor tensor = {.data = (void *)element, .type = type};
    return ge_graph_add_constant(graph, NULL, &tensor, false);
}

/* A constant int64 list. */
static inline ge_value *emit_ints(ge_graph *graph, int64_t count, const int64_t *items) {
    ge_tensor tensor = {.data = (void *)items, .type = GE_INT64, .rank = 1, .shape = {count}};
    return ge_graph_add_constant(graph, NULL, &tensor, false);
}

static inline bool type_is_float(ge_type type) {
    return type == GE_FLOAT32 || type == GE_FLOAT64 || type == GE_FLOAT16;
}

/* Whether it is a signed integer type. */
static inline bool type_is_signed(ge_type type) {
    return type == GE_INT8 || type == GE_INT16 || type == GE_INT32 || type == GE_INT64;
}

static inline bool node_is(const ge_node *node, const char *op) {
    return node && strcmp(ge_node_op(node), op) == 0;
}

/* The value's producer if that is an `op`. */
static inline const ge_node *produced_by(const ge_value *value, const char *op) {
    const ge_node *node = ge_value_producer(value);
    return node_is(node, op) ? node : NULL;
}

/* The value's only reader, if it has one and is no output, so that a fusion can swallow it. */
static inline const ge_node *sole_reader(const ge_value *value) {
    return ge_value_is_output(value) || ge_value_reader(value, 1) ? NULL
                                                                  : ge_value_reader(value, 0);
}

#endif
