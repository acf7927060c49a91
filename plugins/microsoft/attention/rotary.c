/* RotaryEmbedding, as ONNX's op of that name. */
#include "attention.h"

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
    int64_t pairs = ge_dimension(ge_value_tensor(rotation->cosines), 1);
    if (width > 0 && pairs > 0) {
        return ms_rotate(graph, rotation, x, width / 2 / pairs);
    }
    ge_value *size = ms_scale(graph, ms_length(graph, rotation->cosines, 1), 2);
    x = GE_EMIT(graph, "Reshape", x, ms_concat(graph, 0, GE_EMIT_INTS(graph, 0, 0, -1), size));
    x = ms_rotate(graph, rotation, ms_transpose(graph, x, GE_COUNTED(0, 2, 1, 3)), 0);
    return ms_join_heads(graph, ms_transpose(graph, x, GE_COUNTED(0, 2, 1, 3)));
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
    if (ms_rank(rotation.positions) == 0 || ms_rank(rotation.positions) == 1) {
        /* One number is the position of the first token. */
        ge_value *first = GE_EMIT(graph, "Reshape", rotation.positions, GE_EMIT_INTS(graph, 1, 1));
        rotation.positions = ms_add(graph, first, ms_positions(graph, x, -2));
    }
    bool lacks_heads = ms_rank(x) == 3 && heads == 0 && rotation.size == 0;
    return ms_replace(graph, node, 0,
                      lacks_heads ? rotate_by_table(graph, &rotation, x)
                                  : ms_rotate(graph, &rotation, x, heads));
}

static const ge_op ops[] = {
    MS_OP("RotaryEmbedding", "input:T position_ids:int64 cos_cache:T sin_cache:T", "output:T",
          MS_REALS,
          "interleaved:int=0 num_heads:int=0 rotary_embedding_dim:int=0 is_packed_batching?:int "
          "scale?:float",
          "RotaryEmbedding, with the positions of all tokens or with that of the first.",
          .expand = expand),
};

const ms_family ms_rotary_family = {ops, GE_COUNT_OF(ops)};
