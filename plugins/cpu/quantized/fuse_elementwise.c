/* Turns elementwise ops and pools between DequantizeLinear and QuantizeLinear into ops on bytes. */
#include "layout/layout.h"
#include "match.h"

/* The kernels round by way of int32, which a larger scale could overflow. */
#define MAX_SCALE 0x1p14F

/* ---- Add, Sub and Mul ---- */

ge_status cpu_fuse_qdq_binary(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    cpu_quantized a, b, y;
    const ge_node *op = cpu_match_result(node, &y);
    bool multiplies = ge_node_is(op, "Mul");
    if (!(multiplies || ge_node_is(op, "Add") || ge_node_is(op, "Sub")) ||
        !cpu_match_dequantized(ge_node_input(op, 0), &a) ||
        !cpu_match_dequantized(ge_node_input(op, 1), &b) ||
        !ge_same_shape(ge_value_tensor(a.bytes), ge_value_tensor(b.bytes))) {
        return GE_OK;
    }
    float first = (multiplies ? a.scale * b.scale : a.scale) / y.scale, second = b.scale / y.scale;
    if (first <= MAX_SCALE && second <= MAX_SCALE) {
        ge_value *result = ge_emit(
            graph, multiplies ? "cpu.IntegerMul" : "cpu.IntegerAdd", GE_INPUTS(a.bytes, b.bytes),
            GE_ATTRIBUTES(cpu_format_attribute("a", a.format), cpu_format_attribute("b", b.format),
                          cpu_format_attribute("y", y.format), GE_FLOAT("a_scale", first),
                          GE_FLOAT("b_scale", ge_node_is(op, "Sub") ? -second : second)));
        ge_graph_replace(graph, y.bytes, result);
    }
    return GE_OK;
}

/* ---- Pools ---- */

static bool is_image(const ge_value *value) {
    int32_t rank = ge_value_tensor(value)->rank;
    return rank == 3 || rank == 4;
}

/* Takes and gives channels-last bytes. `window` is the node that has the geometry, or NULL. */
static ge_value *emit_pool(ge_graph *graph, const char *op, const ge_node *window, ge_value *bytes,
                           const cpu_quantized *x, const cpu_quantized *y) {
    return ge_emit_with(graph, op, window, GE_INPUTS(bytes),
                        GE_ATTRIBUTES(cpu_format_attribute("x", x->format),
                                      cpu_format_attribute("y", y->format),
                                      GE_FLOAT("scale", x->scale / y->scale)));
}

static ge_value *emit_channels_first_pool(ge_graph *graph, const char *op, const ge_node *window,
                                          const cpu_quantized *x, const cpu_quantized *y) {
    int32_t rank = ge_value_tensor(x->bytes)->rank;
    ge_value *image = cpu_to_channels_last(graph, x->bytes, rank);
    return cpu_to_channels_first(graph, emit_pool(graph, op, window, image, x, y), rank);
}

/* The maximum is taken of the bytes, whether or not the result is quantised again. */
ge_status cpu_fuse_qdq_max_pool(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    ge_value *input = ge_node_input(node, 0);
    ge_type type = ge_value_tensor(input)->type;
    cpu_quantized x = {input, NULL, 1, cpu_format_of(type, NULL)};
    if (!is_image(input) || ge_node_output(node, 1) ||
        !(cpu_is_byte(type) || cpu_match_dequantized(input, &x))) {
        return GE_OK;
    }
    ge_value *y = emit_channels_first_pool(graph, "cpu.IntegerMaxPool", node, &x, &x);
    if (!cpu_is_byte(type)) {
        y = GE_EMIT(graph, "DequantizeLinear", y, ge_node_input(ge_value_producer(input), 1),
                    x.zero_point);
    }
    ge_graph_replace(graph, ge_node_output(node, 0), y);
    return GE_OK;
}

/* A ReduceMean over the spatial axes of either layout, or NULL. */
static ge_value *emit_mean(ge_graph *graph, const ge_node *mean, const cpu_quantized *x,
                           const cpu_quantized *y) {
    int32_t rank = ge_value_tensor(x->bytes)->rank;
    int64_t axes[2 * GE_MAX_RANK];
    int32_t count = cpu_read_axes(mean, 1, rank, axes);
    uint32_t bits = 0, channels_last = (1U << (rank - 1)) - 2;
    for (int32_t i = 0; i < count; i++) {
        bits |= 1U << axes[i];
    }
    if (bits != channels_last && bits != channels_last << 1) {
        return NULL;
    }
    const char *op = "cpu.IntegerAveragePool";
    ge_value *pooled = bits == channels_last ? emit_pool(graph, op, NULL, x->bytes, x, y)
                                             : emit_channels_first_pool(graph, op, NULL, x, y);
    return ge_node_int(mean, "keepdims")
               ? pooled
               : cpu_emit_with_list(graph, "Squeeze", pooled, count, axes);
}

ge_status cpu_fuse_qdq_average(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    cpu_quantized x, y;
    const ge_node *op = cpu_match_result(node, &y);
    ge_value *result = NULL;
    if (!op || !cpu_match_dequantized(ge_node_input(op, 0), &x) || !is_image(x.bytes) ||
        x.scale / y.scale > MAX_SCALE) {
        return GE_OK;
    }
    if (ge_node_is(op, "AveragePool") || ge_node_is(op, "GlobalAveragePool")) {
        result = emit_channels_first_pool(graph, "cpu.IntegerAveragePool", op, &x, &y);
    } else if (ge_node_is(op, "ReduceMean")) {
        result = emit_mean(graph, op, &x, &y);
    }
    if (result) {
        ge_graph_replace(graph, y.bytes, result);
    }
    return GE_OK;
}

/* ---- Any function of one byte, as a table ---- */

#define TABLE_SIZE 256
#define MAX_OPERANDS 3
#define MAX_NODES 24

typedef struct tabulation {
    ge_graph *graph;
    ge_value *bytes; /* what the function reads */
    int32_t nodes;
} tabulation;

static bool is_elementwise(const ge_node *node) {
    static const char *const ops[] = {
        "Abs",       "Add",      "Celu", "Clip", "Div",         "Elu",
        "Erf",       "Exp",      "Gelu", "Log",  "HardSigmoid", "HardSwish",
        "LeakyRelu", "Max",      "Min",  "Mish", "Mul",         "Neg",
        "Pow",       "PRelu",    "Relu", "Selu", "Reciprocal",  "Sigmoid",
        "Softplus",  "Softsign", "Sqrt", "Sub",  "Swish",       "Tanh"};
    return ge_node_is_any(node, ops, GE_COUNT_OF(ops));
}

static ge_value *emit_floats(ge_graph *graph, int32_t rank, const float *values) {
    ge_tensor tensor = {
        .data = (void *)values, .type = GE_FLOAT32, .rank = rank, .shape = {TABLE_SIZE}};
    return ge_graph_add_constant(graph, NULL, &tensor, false);
}

static ge_value *tabulate_dequantized(tabulation *work, const cpu_quantized *x) {
    const uint8_t *single = ge_match_scalar(x->bytes, cpu_format_type(x->format));
    if (!single && work->bytes && work->bytes != x->bytes) {
        return NULL;
    }
    float values[TABLE_SIZE];
    for (int byte = 0; byte < TABLE_SIZE; byte++) {
        values[byte] = (float)((byte ^ x->format.flip) - x->format.zero) * x->scale;
    }
    work->bytes = single ? work->bytes : x->bytes;
    return emit_floats(work->graph, !single, single ? values + *single : values);
}

/* The value for each byte, computed by copies of the nodes that make it; or NULL. */
static ge_value *tabulate(tabulation *work, const ge_value *value) {
    const ge_node *node = ge_value_producer(value);
    int32_t count = ge_node_input_count(node);
    ge_value *inputs[MAX_OPERANDS] = {0};
    cpu_quantized x;
    float number;
    if (cpu_match_scalar(value, GE_MAX_RANK, &number)) {
        return emit_floats(work->graph, 0, &number);
    }
    if (cpu_match_dequantized(value, &x)) {
        return tabulate_dequantized(work, &x);
    }
    if (!is_elementwise(node) || count > MAX_OPERANDS || ++work->nodes > MAX_NODES) {
        return NULL;
    }
    for (int32_t i = 0; i < count; i++) {
        if (ge_node_input(node, i) && !(inputs[i] = tabulate(work, ge_node_input(node, i)))) {
            return NULL;
        }
    }
    return ge_node_output(ge_emit_like(work->graph, node, inputs, count), 0);
}

ge_status cpu_fuse_qdq_lookup(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    tabulation work = {.graph = graph};
    cpu_quantized y;
    ge_value *values =
        cpu_match_quantize(node, &y) ? tabulate(&work, ge_node_input(node, 0)) : NULL;
    if (!values || !work.bytes || ge_value_tensor(y.bytes)->rank < 0 ||
        ge_value_tensor(work.bytes)->rank != ge_value_tensor(y.bytes)->rank) {
        return GE_OK;
    }
    const ge_node *table =
        ge_emit_like(graph, node, GE_INPUTS(values, ge_node_input(node, 1), y.zero_point));
    ge_graph_replace(graph, y.bytes,
                     GE_EMIT(graph, "cpu.IntegerLookup", work.bytes, ge_node_output(table, 0)));
    return GE_OK;
}

/* Two tables in a row are one: the first, looked up in the second. */
ge_status cpu_join_lookups(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    const ge_node *first = ge_fusable_producer(ge_node_input(node, 0), "cpu.IntegerLookup");
    if (first) {
        ge_value *table =
            GE_EMIT(graph, "cpu.IntegerLookup", ge_node_input(first, 1), ge_node_input(node, 1));
        ge_graph_replace(graph, ge_node_output(node, 0),
                         GE_EMIT(graph, "cpu.IntegerLookup", ge_node_input(first, 0), table));
    }
    return GE_OK;
}
