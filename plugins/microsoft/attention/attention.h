/* What the attention ops share. Each brings its operands into one form, which ms_attend spells out
 * with MatMul and Softmax, as an exporter would. The `cpu` plugin fuses that into one kernel. */
#ifndef MICROSOFT_ATTENTION_ATTENTION_H
#define MICROSOFT_ATTENTION_ATTENTION_H

#include "microsoft.h"

#define MS_MASK "microsoft.Mask"
#define MS_LOCATE "microsoft.Locate"
#define MS_CACHE "microsoft.Cache"
#define MS_TOKEN_CACHE "microsoft.TokenCache"

enum { MS_QUERIES, MS_KEYS, MS_VALUES, MS_PARTS };

/* All are float32. */
typedef struct ms_attention {
    ge_value *queries;       /* [batch, tokens, heads * size] */
    ge_value *keys, *values; /* [batch, groups, all tokens, size] */
    int64_t heads, groups;
    /* Both are optional, and broadcast to [batch, heads, tokens, all tokens]. */
    ge_value *mask, *bias;
    ge_value *sinks; /* optional: the score, for each head or for all, of a key without a value */
    /* Set by ms_attend, as [batch, heads, tokens, all tokens]: Softmax's input and output. */
    ge_value *scores, *weights;
} ms_attention;

/* Gives [batch, tokens, heads * size]. It reads the node's attributes `scale` and `softcap`. */
ge_value *ms_attend(ge_graph *graph, const ge_node *node, ms_attention *attention);
/* From [batch, tokens, heads * size] to [batch, heads, tokens, size]. */
ge_value *ms_split_heads(ge_graph *graph, ge_value *x, int64_t heads);
/* The same but for the order: [batch, tokens, heads, size]. */
ge_value *ms_view_heads(ge_graph *graph, ge_value *x, int64_t heads);
/* From [batch, tokens, ...] to three axes. */
ge_value *ms_join_heads(ge_graph *graph, ge_value *x);

/* How ONNX's RotaryEmbedding is to turn a tensor. A size of 0 stands for the whole head. */
typedef struct ms_rotation {
    ge_value *cosines, *sines, *positions;
    int64_t size;
    bool is_interleaved;
} ms_rotation;

ge_value *ms_rotate(ge_graph *graph, const ms_rotation *rotation, ge_value *x, int64_t heads);

#endif
