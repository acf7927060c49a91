/* Attention and RotaryEmbedding. Attention is two products with a Softmax between them, and its
 * scale and masks are the first one's epilogue. */
#include "ops.h"

#include <math.h>

enum { QUERY, KEY, VALUE, MASK, PAST_KEY, PAST_VALUE, LENGTHS };

static gpu_view split_heads(const gpu_call *call, gpu_view x, const char *attribute) {
    return gpu_move_axis(gpu_split_axis(x, 2, ge_node_int(call->node, attribute)), 2, 1);
}

/* To [batch, heads, tokens, size], with what is cached before it. */
static gpu_view read_heads(const gpu_call *call, int32_t input) {
    gpu_view x = call->in[input];
    x = x.rank == 3 ? split_heads(call, x, input == QUERY ? "q_num_heads" : "kv_num_heads") : x;
    gpu_view parts[] = {call->in[input == KEY ? PAST_KEY : PAST_VALUE], x};
    return input != QUERY && parts[0].buffer ? gpu_concatenate(call->builder, parts, 2, 2) : x;
}

static gpu_view apply_mask(const gpu_call *call, gpu_view scores) {
    gpu_builder *builder = call->builder;
    gpu_view mask = call->in[MASK];
    bool is_bool = gpu_input_type(call->node, MASK) == GE_BOOL;
    int32_t last = mask.rank - 1;
    if (last >= 0 && mask.shape[last] != 1 && mask.shape[last] < scores.shape[3]) {
        mask = gpu_extend(builder, mask, last, scores.shape[3], is_bool ? 0 : -INFINITY);
    }
    return is_bool ? GPU_APPLY(builder, GPU_SELECT, mask, scores, gpu_number(builder, -INFINITY))
                   : GPU_APPLY(builder, GPU_ADD, scores, mask);
}

/* Whether a query sees a key depends on their distance alone, so one line has all that. */
static gpu_view apply_window(const gpu_call *call, gpu_view scores) {
    const ge_node *node = call->node;
    int64_t left = ge_node_int(node, "left_window_size");
    int64_t right = ge_node_int(node, "is_causal") ? 0 : ge_node_int(node, "right_window_size");
    int64_t queries = scores.shape[2], keys = scores.shape[3];
    int64_t past = call->in[PAST_KEY].buffer ? call->in[PAST_KEY].shape[2] : 0;
    if (left < 0 && right < 0) {
        return scores;
    }
    float *line;
    gpu_view table = gpu_add_table(call->builder, gpu_shaped(GE_COUNTED(queries + keys)), &line);
    for (int64_t i = 0; line && i < queries + keys; i++) {
        int64_t ahead = i - queries - past;
        line[i] = (left >= 0 && ahead < -left) || (right >= 0 && ahead > right) ? -INFINITY : 0;
    }
    gpu_view bias = {
        gpu_on_device(call->builder, table, false).buffer, queries, 2, {queries, keys}, {-1, 1}};
    return GPU_APPLY(call->builder, GPU_ADD, scores, bias);
}

/* Groups of query heads share a head of `b`. */
static gpu_view multiply_heads(gpu_builder *builder, gpu_view a, gpu_view b) {
    gpu_view y = gpu_multiply(builder, gpu_split_axis(a, 1, b.shape[1]), gpu_insert_axis(b, 2, 1));
    a.shape[3] = b.shape[3];
    /* The CPU skips hidden keys, even those that hold NaN. */
    return gpu_check_finite(builder, gpu_reshape(builder, y, a));
}

static void lower_attention(const gpu_call *call) {
    gpu_builder *builder = call->builder;
    const ge_node *node = call->node;
    gpu_view query = read_heads(call, QUERY), key = read_heads(call, KEY);
    gpu_view value = read_heads(call, VALUE);
    double softcap = ge_node_float(node, "softcap");
    double scale = ge_node_attribute(node, "scale") ? ge_node_float(node, "scale")
                                                    : 1 / sqrt((double)query.shape[3]);
    if (gpu_count(query) == 0 || gpu_count(key) == 0) {
        gpu_decline(builder, "an operand is empty");
        return;
    }
    gpu_view scores = multiply_heads(builder, query, gpu_move_axis(key, 3, 2));
    scores = gpu_apply_number(builder, GPU_MULTIPLY, scores, scale / (softcap > 0 ? softcap : 1));
    if (softcap > 0) {
        scores =
            gpu_apply_number(builder, GPU_MULTIPLY, GPU_APPLY(builder, GPU_TANH, scores), softcap);
    }
    scores = apply_window(call, call->in[MASK].buffer ? apply_mask(call, scores) : scores);
    scores = gpu_reduce(builder, GPU_REDUCE_MASKED_SOFTMAX, scores, gpu_axes_from(3, 4), 0);
    gpu_view y = multiply_heads(builder, scores, value);
    call->out[0] =
        call->out[0].rank == 3 ? gpu_reshape(builder, gpu_move_axis(y, 1, 2), call->out[0]) : y;
    call->out[KEY] = key;
    call->out[VALUE] = value;
}

static const char *refuse_attention(const ge_node *node) {
    return ge_node_input(node, LENGTHS) ? "it has nonpad_kv_seqlen" : NULL;
}

/* The cosines or sines of RotaryEmbedding, as [batch, 1, tokens, pairs]. */
static gpu_view read_angles(const gpu_call *call, int32_t input) {
    gpu_view table = call->in[input], positions = call->in[3];
    if (positions.buffer) {
        positions = gpu_apply_numbers(call->builder, GPU_CHECK, positions, 0, GPU_INTEGER_LIMIT);
        table = gpu_gather_points(call->builder, table, 0, 1, positions, NULL);
    }
    return gpu_insert_axis(table, 1, 1);
}

static void lower_rotary(const gpu_call *call) {
    gpu_builder *builder = call->builder;
    gpu_view cosines = read_angles(call, 1), sines = read_angles(call, 2), x = call->in[0];
    gpu_view y = call->out[0] = gpu_add_tensor(builder, x, gpu_order_like(x), x.buffer->is_half);
    if (x.rank == 3) {
        x = split_heads(call, x, "num_heads");
        y = split_heads(call, y, "num_heads");
    }
    int64_t pairs = cosines.shape[3], step = ge_node_int(call->node, "interleaved") ? 2 : 1;
    for (int32_t part = 0; part < 2; part++) {
        int64_t starts[] = {0, step == 2 ? 1 : pairs};
        gpu_view turn =
            GPU_APPLY(builder, GPU_MULTIPLY, gpu_slice(x, 3, starts[!part], pairs, step), sines);
        turn = part ? turn : gpu_apply_number(builder, GPU_MULTIPLY, turn, -1);
        gpu_copy(builder, gpu_slice(y, 3, starts[part], pairs, step),
                 GPU_APPLY(builder, GPU_MULTIPLY_ADD, gpu_slice(x, 3, starts[part], pairs, step),
                           cosines, turn));
    }
    int64_t rest = x.shape[3] - 2 * pairs;
    gpu_copy(builder, gpu_slice(y, 3, 2 * pairs, rest, 1), gpu_slice(x, 3, 2 * pairs, rest, 1));
}

const gpu_op gpu_attention_ops[] = {
    {"Attention", lower_attention, .refuse = refuse_attention, .extra_outputs = 2},
    {"RotaryEmbedding", .lower = lower_rotary},
    {0},
};
