/* `convert --quantize`: turns products by constant matrices into MatMulNBits.
 *
 * No types or shapes are known here but those of the constants. */
#include "blocks.h"
#include "packed.h"

/* Smaller matrices would save little, and their layers are often those that suffer most. */
enum { FEWEST_WEIGHTS = 1024, INT8_ACCURACY = 4 };

/* A product's weights. */
typedef struct matrix {
    const ge_value *constant;
    ge_type type;       /* of the product */
    bool is_transposed; /* the constant has a row for each column */
    int64_t depth, columns;
} matrix;

typedef struct rounded {
    ge_value *integers, *scales;
    int64_t bits;
    bool rounds_rows;
} rounded;

static bool is_real(ge_type type) {
    return type == GE_FLOAT32 || type == GE_FLOAT16 || type == GE_BFLOAT16;
}

static bool is_product(const ge_node *node) {
    return ge_node_is(node, "MatMul") || ge_node_is(node, "Gemm");
}

/* Looks through Transposes and Casts. `constant` is NULL unless the weights can be quantised. */
static matrix weights_of(const ge_node *product) {
    matrix found = {ge_node_input(product, 1), .is_transposed = ge_node_int(product, "transB")};
    for (const ge_node *step; (step = ge_value_producer(found.constant));) {
        int32_t count = 0;
        const int64_t *order = ge_node_ints(step, "perm", &count);
        if (ge_node_is(step, "Transpose") && (count == 0 || count == 2)) {
            found.is_transposed ^= count == 0 || order[0] % 2 != 0;
        } else if (ge_node_is(step, "Cast") && is_real((ge_type)ge_node_int(step, "to"))) {
            found.type = found.type ? found.type : (ge_type)ge_node_int(step, "to");
        } else if (!ge_node_is(step, "Identity")) {
            break;
        }
        found.constant = ge_node_input(step, 0);
    }
    const ge_tensor *stored = ge_value_tensor(found.constant);
    if (!is_product(product) || !ge_value_is_constant(found.constant) || !is_real(stored->type) ||
        stored->rank != 2 || ge_tensor_count(stored) < FEWEST_WEIGHTS ||
        stored->shape[found.is_transposed] < MS_BLOCK) {
        return (matrix){0};
    }
    found.type = found.type ? found.type : stored->type;
    found.depth = stored->shape[found.is_transposed];
    found.columns = stored->shape[!found.is_transposed];
    return found;
}

/* Whether the node looks up the matrix's columns, as embeddings that are tied to it. */
static bool is_lookup(const ge_node *node, const matrix *m) {
    return ge_node_is(node, "Gather") && ge_node_input(node, 0) == m->constant &&
           ge_node_int(node, "axis") == 0 && m->is_transposed && m->depth % MS_BLOCK == 0;
}

static bool has_lookups(const matrix *m) {
    bool is_found = false;
    for (int32_t i = 0; !is_found && ge_value_reader(m->constant, i); i++) {
        is_found = is_lookup(ge_value_reader(m->constant, i), m);
    }
    return is_found;
}

/* False if a weight is not finite. */
static bool read_block(const matrix *m, const char *data, int64_t column, int64_t first,
                       float *block) {
    const ge_type type = ge_value_tensor(m->constant)->type;
    bool is_finite = true;
    for (int64_t i = 0, k = first; i < MS_BLOCK; i++, k++) {
        int64_t at = m->is_transposed ? column * m->depth + k : k * m->columns + column;
        block[i] = k < m->depth ? (float)ge_load_float(type, data + at * ge_type_size(type)) : 0;
        is_finite = is_finite && isfinite(block[i]);
    }
    return is_finite;
}

/* Sets the constants, unless a weight is not finite. */
static bool round_matrix(ge_graph *graph, const matrix *m, rounded *result) {
    const int64_t blocks = ge_ceil_div(m->depth, MS_BLOCK), bytes = MS_BLOCK * result->bits / 8;
    const char *name = ge_value_name(m->constant), *data = ge_value_data(m->constant);
    ge_tensor integers = {ge_graph_allocate(graph, m->columns * blocks, bytes),
                          GE_UINT8,
                          2,
                          {m->columns, blocks * bytes}};
    ge_tensor scales = {ge_graph_allocate(graph, m->columns * blocks, sizeof(uint16_t)),
                        GE_BFLOAT16,
                        2,
                        {m->columns, blocks}};
    if (!data || !integers.data || !scales.data) {
        return false;
    }
    for (int64_t i = 0; i < m->columns * blocks; i++) {
        float block[MS_BLOCK];
        if (!read_block(m, data, i / blocks, i % blocks * MS_BLOCK, block)) {
            return false;
        }
        ((uint16_t *)scales.data)[i] =
            ms_round_block(block, (int)result->bits, (uint8_t *)integers.data + i * bytes);
    }
    name = name ? name : "weights";
    result->integers = ge_graph_add_constant(graph, name, &integers, false);
    result->scales = ge_emit_cast(
        graph,
        ge_graph_add_constant(graph, ge_graph_format(graph, "%s.scales", name), &scales, false),
        GE_FLOAT32);
    return true;
}

static ge_value *cast_for(ge_graph *graph, const matrix *m, ge_value *x, ge_type to) {
    return m->type == GE_FLOAT32 ? x : ge_emit_cast(graph, x, to);
}

static ge_value *scaled(ge_graph *graph, ge_value *x, double factor) {
    return factor == 1 ? x : GE_EMIT(graph, "Mul", x, ms_number(graph, (float)factor));
}

static void replace_product(ge_graph *graph, const ge_node *node, const rounded *weights) {
    const matrix m = weights_of(node);
    ge_value *x = cast_for(graph, &m, ge_node_input(node, 0), GE_FLOAT32);
    x = ge_node_int(node, "transA") ? GE_EMIT(graph, "Transpose", x) : x;
    ge_value *y =
        ge_emit(graph, MS_DOMAIN "MatMulNBits", GE_INPUTS(x, weights->integers, weights->scales),
                GE_ATTRIBUTES(GE_INT("K", m.depth), GE_INT("N", m.columns),
                              GE_INT("bits", weights->bits), GE_INT("block_size", MS_BLOCK),
                              GE_INT("accuracy_level", weights->rounds_rows ? INT8_ACCURACY : 0)));
    y = ge_node_is(node, "Gemm") ? scaled(graph, y, ge_node_float(node, "alpha")) : y;
    if (ge_node_input(node, 2) && ge_node_float(node, "beta") != 0) {
        ge_value *term = cast_for(graph, &m, ge_node_input(node, 2), GE_FLOAT32);
        y = GE_EMIT(graph, "Add", y, scaled(graph, term, ge_node_float(node, "beta")));
    }
    ge_graph_replace(graph, ge_node_output(node, 0), cast_for(graph, &m, y, m.type));
}

/* GatherBlockQuantized gives zeros where Gather fails, so the indices go through a Gather still. */
static void replace_lookup(ge_graph *graph, const ge_node *node, const matrix *m,
                           const rounded *weights) {
    ge_value *ends[] = {ge_emit_scalar(graph, GE_INT32, &(int32_t){0}),
                        ge_emit_scalar(graph, GE_INT32, &(int32_t){(int32_t)m->columns}),
                        ge_emit_scalar(graph, GE_INT32, &(int32_t){1})};
    ge_value *all = ge_emit(graph, "Range", ends, GE_COUNT_OF(ends), GE_NO_ATTRIBUTES);
    ge_value *indices = GE_EMIT(graph, "Gather", all, ge_node_input(node, 1));
    ge_value *rows =
        ge_emit(graph, MS_DOMAIN "GatherBlockQuantized",
                GE_INPUTS(weights->integers, indices, weights->scales),
                GE_ATTRIBUTES(GE_INT("bits", weights->bits), GE_INT("block_size", MS_BLOCK)));
    const ge_type type = ge_value_tensor(m->constant)->type;
    ge_graph_replace(graph, ge_node_output(node, 0),
                     type == GE_FLOAT32 ? rows : ge_emit_cast(graph, rows, type));
}

/* Replaces each reader of a value that uses it as this matrix, at once or further on. */
static void replace_readers(ge_graph *graph, const ge_value *value, const matrix *m,
                            const rounded *weights, int depth) {
    enum { DEEPEST = 8 };
    const ge_node *reader;
    for (int32_t i = 0; depth < DEEPEST && (reader = ge_value_reader(value, i)); i++) {
        const matrix used = weights_of(reader);
        if (is_lookup(reader, m)) {
            replace_lookup(graph, reader, m, weights);
        } else if (used.constant == m->constant && used.is_transposed == m->is_transposed &&
                   ge_node_input(reader, 1) == value) {
            replace_product(graph, reader, weights);
        } else if (ge_node_is(reader, "Transpose") || ge_node_is(reader, "Cast") ||
                   ge_node_is(reader, "Identity")) {
            replace_readers(graph, ge_node_output(reader, 0), m, weights, depth + 1);
        }
    }
}

static ge_status read_settings(ge_graph *graph, rounded *result) {
    const char *weights = ge_graph_setting(graph, "quantize.weights");
    const char *rows = weights ? ge_graph_setting(graph, "quantize.activations") : NULL;
    result->bits = !weights                       ? 0
                   : strcmp(weights, "int8") == 0 ? 8
                   : strcmp(weights, "int4") == 0 ? 4
                                                  : -1;
    result->rounds_rows = !rows || strcmp(rows, "int8") == 0;
    if (result->bits < 0) {
        return ge_graph_fail(graph, GE_INVALID, "weights are quantised to int8 or int4, not '%s'",
                             weights);
    }
    if (!result->rounds_rows && strcmp(rows, "float32") != 0) {
        return ge_graph_fail(graph, GE_INVALID, "quantize.activations is int8 or float32, not '%s'",
                             rows);
    }
    return GE_OK;
}

static ge_status quantize(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    rounded weights = {0};
    GE_TRY(read_settings(graph, &weights));
    const matrix m = weights.bits ? weights_of(node) : (matrix){0};
    if (!m.constant) {
        return GE_OK;
    }
    /* A table of embeddings that also gives the scores loses the most by 4 bits. */
    weights.bits = has_lookups(&m) ? 8 : weights.bits;
    if (round_matrix(graph, &m, &weights)) {
        replace_readers(graph, m.constant, &m, &weights, 0);
    }
    return ge_graph_status(graph);
}

const ge_rewrite ms_quantize_rewrite = {"quantize", NULL, GE_STAGE_CONVERT, quantize, NULL};
