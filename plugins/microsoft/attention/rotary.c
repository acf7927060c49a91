/* RotaryEmbedding and MRotaryEmbedding, as ONNX's RotaryEmbedding. */
#include "attention.h"

enum { SECTIONED, ALTERNATING };
enum { STREAMS = 3 }; /* time, height and width */

ge_value *ms_rotate(ge_graph *graph, const ms_rotation *rotation, ge_value *x, int64_t heads) {
    return ms_emit_recent(graph, "RotaryEmbedding",
                          GE_INPUTS(x, rotation->cosines, rotation->sines, rotation->positions),
                          GE_ATTRIBUTES(GE_INT("num_heads", heads),
                                        GE_INT("rotary_embedding_dim", rotation->size),
                                        GE_INT("interleaved", rotation->is_interleaved)));
}

/* Without num_heads, a head is as large as the table of angles makes it. */
static ge_value *rotate_by_table(ge_graph *graph, const ms_rotation *rotation, ge_value *x) {
    int64_t width = ge_dimension(ge_value_tensor(x), 2);
    int64_t pairs =
        ge_dimension(ge_value_tensor(rotation->cosines), ms_rank(rotation->cosines) - 1);
    if (width > 0 && pairs > 0) {
        return ms_rotate(graph, rotation, x, width / 2 / pairs);
    }
    ge_value *size = ms_scale(graph, ms_length(graph, rotation->cosines, -1), 2);
    x = GE_EMIT(graph, "Reshape", x, ms_concat(graph, 0, GE_EMIT_INTS(graph, 0, 0, -1), size));
    x = ms_rotate(graph, rotation, ge_emit_transpose(graph, x, GE_COUNTED(0, 2, 1, 3)), 0);
    return ms_join_heads(graph, ge_emit_transpose(graph, x, GE_COUNTED(0, 2, 1, 3)));
}

/* For each pair of a head, which of a token's three positions turns it. */
static ge_value *emit_streams(ge_graph *graph, const ge_node *node) {
    int32_t count;
    const int64_t *sections = ge_node_ints(node, "mrope_section", &count);
    int64_t layout = ge_node_int(node, "mrope_layout");
    ge_tensor streams = {.type = GE_INT64, .rank = 1};
    bool is_valid = count == STREAMS && (layout == SECTIONED || layout == ALTERNATING);
    for (int i = 0; is_valid && i < STREAMS; i++) {
        is_valid = sections[i] >= 0 && sections[i] <= UINT16_MAX;
        streams.shape[0] += is_valid ? sections[i] : 0;
    }
    if (!is_valid) {
        ge_graph_fail(graph, GE_INVALID, "mrope_section needs 3 sizes, and mrope_layout is 0 or 1");
        return NULL;
    }
    ge_value *constant = ge_graph_new_constant(graph, NULL, &streams);
    for (int64_t pair = 0; constant && pair < streams.shape[0]; pair++) {
        int64_t in_turn = pair / STREAMS < sections[pair % STREAMS] ? pair % STREAMS : 0;
        int64_t by_section = (pair >= sections[0]) + (pair >= sections[0] + sections[1]);
        ((int64_t *)streams.data)[pair] = layout == SECTIONED ? by_section : in_turn;
    }
    return constant;
}

/* Replaces the tables and the positions by the angles of each token. */
static void mix_streams(ge_graph *graph, const ge_node *node, ms_rotation *rotation) {
    ge_value *rows = GE_EMIT(graph, "Gather", rotation->positions, emit_streams(graph, node));
    rows = ge_emit_transpose(graph, rows, GE_COUNTED(1, 2, 0));
    ge_value *shape = GE_EMIT(graph, "Shape", rows);
    rows = ge_emit(graph, "Flatten", GE_INPUTS(rows), GE_ATTRIBUTES(GE_INT("axis", 2)));
    for (int i = 0; i < 2; i++) {
        ge_value **table = i ? &rotation->sines : &rotation->cosines;
        *table = GE_EMIT(graph, "Reshape", GE_EMIT(graph, "GatherElements", *table, rows), shape);
        *table = ms_scale(graph, *table, ge_node_float(node, "scale"));
    }
    rotation->positions = NULL;
}

static ge_status expand(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    ge_value *x = ms_wide_input(graph, node, 0);
    int64_t heads = ge_node_int(node, "num_heads");
    ms_rotation rotation = {.positions = ge_node_input(node, 1),
                            .size = ge_node_int(node, "rotary_embedding_dim"),
                            .is_interleaved = ge_node_int(node, "interleaved")};
    rotation.cosines = ms_wide_input(graph, node, 2);
    rotation.sines = ms_wide_input(graph, node, 3);
    if (ge_node_is(node, MS_DOMAIN "MRotaryEmbedding")) {
        mix_streams(graph, node, &rotation);
    } else if (ms_rank(rotation.positions) == 0 || ms_rank(rotation.positions) == 1) {
        /* One number is the position of the first token. */
        ge_value *first = GE_EMIT(graph, "Reshape", rotation.positions, GE_EMIT_INTS(graph, 1, 1));
        rotation.positions = ms_add(graph, first, ms_positions(graph, x, -2));
    }
    bool lacks_heads = ms_rank(x) == 3 && heads == 0 && rotation.size == 0;
    return ms_replace(graph, node, 0,
                      lacks_heads ? rotate_by_table(graph, &rotation, x)
                                  : ms_rotate(graph, &rotation, x, heads));
}

#define INPUTS "input:T position_ids:int64 cos_cache:T sin_cache:T"
#define ROTATION                                                                                   \
    "interleaved:int=0 num_heads:int=0 rotary_embedding_dim:int=0 is_packed_batching?:int "        \
    "scale:float=1"

static const ge_op ops[] = {
    MS_OP("RotaryEmbedding", INPUTS, "output:T", MS_REALS, ROTATION,
          "RotaryEmbedding, with the positions of all tokens or with that of the first.",
          .expand = expand),
    MS_OP("MRotaryEmbedding", INPUTS, "output:T", MS_REALS,
          ROTATION " mrope_section:ints mrope_layout:int=0",
          "RotaryEmbedding, with a position in time, height and width for each token.",
          .expand = expand),
};

const ms_family ms_rotary_family = {ops, GE_COUNT_OF(ops)};
