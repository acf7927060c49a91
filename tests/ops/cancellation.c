/* Each reference kernel that can run long polls for cancellation, in each pass over its data and
 * within a single row, and then soon ends. Work is counted in polls, not timed. */
#include "graphs.h"
#include "kernel/kernel.h"

#include <gengine/kit/parallel.h>

#define N (INT64_C(8) * GE_POLL_INTERVAL)
#define MOST_POLLS_AFTER 40

/* One of a, b and c. `f` is random floats, `i` int64 zeros, `u` uint8 ones and `b` true bools. */
typedef struct operand {
    char kind;
    int64_t shape[4];
} operand;

static const struct {
    const char *node;
    int64_t passes; /* over N elements, at least */
    operand operands[3];
} cases[] = {
    {"TopK, in: [a, one], out: [y, z]", 2, {{'f', {N}}}},
    {"TopK, in: [a, most], out: [y, z]", 50, {{'f', {N / 2}}}},
    {"Unique, in: a, out: [y, u, v, w], sorted: 0", 50, {{'f', {N / 2}}}},
    {"Unique, in: a, out: y, axis: 0", 2, {{'i', {2, N / 2}}}},
    {"ArgMax, in: a, out: y", 1, {{'f', {N}}}},
    {"ArgMin, in: a, out: y", 1, {{'f', {N / 2, 2}}}},
    {"CumSum, in: [a, zero], out: y", 1, {{'f', {N}}}},
    {"ReduceLogSum, in: [a, zero], out: y", 4, {{'f', {2, N}}}},
    {"Div, in: [a, b], out: y", 1, {{'u', {N}}, {'u', {N}}}},
    {"Gather, in: [a, b], out: y", 1, {{'f', {2}}, {'i', {N}}}},
    {"Gather, in: [a, b], out: y", 1, {{'f', {2, N}}, {'i', {8}}}},
    {"GatherElements, in: [a, b], out: y", 1, {{'f', {2}}, {'i', {N}}}},
    {"GatherND, in: [a, b], out: y", 2, {{'f', {2}}, {'i', {N, 1}}}},
    {"ScatterElements, in: [a, b, c], out: y", 2, {{'f', {2}}, {'i', {N}}, {'f', {N}}}},
    {"ScatterND, in: [a, b, c], out: y", 2, {{'f', {2}}, {'i', {N, 1}}, {'f', {N}}}},
    {"ScatterND, in: [a, b, c], out: y, reduction: mean",
     2,
     {{'f', {1, N}}, {'i', {1, 1}}, {'f', {1, N}}}},
    {"TensorScatter, in: [a, b], out: y", 1, {{'f', {1, N, 1}}, {'f', {1, N, 1}}}},
    {"NonZero, in: a, out: y", 3, {{'f', {N}}}},
    {"Compress, in: [a, b], out: y", 2, {{'f', {N}}, {'b', {N}}}},
    {"Trilu, in: a, out: y", 1, {{'f', {N / 2, 2}}}},
    {"EyeLike, in: a, out: y", 1, {{'f', {N / 2, 2}}}},
    {"OneHot, in: [a, one, b], out: y", 1, {{'i', {N}}, {'f', {2}}}},
    {"ReverseSequence, in: [a, b], out: y", 1, {{'f', {N, 1}}, {'i', {1}}}},
    {"Dropout, in: a, out: [y, z]", 1, {{'f', {N}}}},
    {"Pack, in: a, out: y, bits: 1", 1, {{'u', {N}}}},
    {"Softmax, in: a, out: y", 5, {{'f', {N}}}},
    {"LogSoftmax, in: a, out: y", 5, {{'f', {N}}}},
    {"Hardmax, in: a, out: y", 4, {{'f', {N}}}},
    {"LayerNormalization, in: [a, b], out: y", 6, {{'f', {N}}, {'f', {N}}}},
    {"InstanceNormalization, in: [a, b, b], out: y", 6, {{'f', {1, 1, N}}, {'f', {1}}}},
    {"BatchNormalization, in: [a, b, b, b, b], out: [y, u, v]", 6, {{'f', {N, 1}}, {'f', {1}}}},
    {"LpNormalization, in: a, out: y", 4, {{'f', {N}}}},
    {"LRN, in: a, out: y, size: 3", 4, {{'f', {1, N}}}},
    {"GlobalAveragePool, in: a, out: y", 1, {{'f', {1, 1, N}}}},
    {"MaxUnpool, in: [a, b], out: y, kernel_shape: [1]", 2, {{'f', {1, 1, N}}, {'i', {1, 1, N}}}},
    {"Conv, in: [a, a], out: y", 3, {{'f', {1, N / 8, 1}}}},
    {"MatMul, in: [a, a], out: y", 2, {{'f', {N / 4}}}},
    {"MatMul, in: [a, a], out: y", 1, {{'i', {N}}}},
    {"GroupedMatMul, in: [a, b, c], out: y", 1, {{'f', {1, N}}, {'f', {1, N, 1}}, {'i', {1, 1}}}},
    {"Einsum, in: [a, a], out: y, equation: 'i,i'", 2, {{'f', {N}}}},
    {"Det, in: a, out: y", 4, {{'f', {200, 200}}}},
    {"DFT, in: a, out: y", 8, {{'f', {1, N, 1}}}},
    {"Attention, in: [a, b, b], out: y", 4, {{'f', {1, 1, 1, 2}}, {'f', {1, 1, N / 2, 2}}}},
    {"Attention, in: [a, a, a], out: y", 5, {{'f', {1, 1, 1, N}}}},
    {"RotaryEmbedding, in: [a, b, b], out: y", 2, {{'f', {1, 1, 1, N}}, {'f', {1, 1, N / 2}}}},
    {"LinearAttention, in: [a, b, a], out: [y, z], update_rule: linear, "
     "q_num_heads: 1, kv_num_heads: 1",
     3,
     {{'f', {1, 1, 720}}, {'f', {1, 1, 720}}}},
    {"CausalConvWithState, in: [a, b], out: [y, z]", 2, {{'f', {1, 1, 1}}, {'f', {1, 1, N}}}},
    {"RNN, in: [a, b, c], out: y", 2, {{'f', {1, 1, N}}, {'f', {1, 1, N}}, {'f', {1, 1, 1}}}},
    {"DynamicQuantizeLinear, in: a, out: [y, u, v]", 2, {{'f', {N}}}},
    {"NonMaxSuppression, in: [a, b, one], out: y", 4, {{'f', {1, N, 4}}, {'f', {1, 1, N}}}},
    {"NonMaxSuppression, in: [a, b], out: y", 1, {{'f', {1, 1, 4}}, {'f', {1, N, 1}}}},
    {"Resize, in: [a, ~, ~, sizes], out: y, mode: linear", 1, {{'f', {2, N / 2}}}},
    {"Resize, in: [a, ~, ~, one], out: y, mode: linear, antialias: 1", 1, {{'f', {N}}}},
    {"GridSample, in: [a, b], out: y", 1, {{'f', {1, N, 1, 1}}, {'f', {1, 1, 1, 2}}}},
    {"MaxRoiPool, in: [a, whole], out: y, pooled_shape: [1, 1]", 1, {{'f', {1, 1, 1, N}}}},
    {"NegativeLogLikelihoodLoss, in: [a, b], out: y", 1, {{'f', {N, 1}}, {'i', {N}}}},
};

static ge_tensor make_operand(const operand *spec) {
    int32_t rank = 0;
    while (rank < 4 && spec->shape[rank] > 0) {
        rank++;
    }
    if (spec->kind == 'f') {
        return test_gaussian(1, 1, rank, spec->shape);
    }
    ge_type type = spec->kind == 'b' ? GE_BOOL : spec->kind == 'i' ? GE_INT64 : GE_UINT8;
    ge_tensor tensor = test_tensor(type, rank, spec->shape, NULL);
    memset(tensor.data, spec->kind != 'i', ge_tensor_bytes(&tensor));
    return tensor;
}

static const char *declare(char name, const ge_tensor *tensor) {
    const char *shape = "";
    for (int32_t i = 0; i < tensor->rank; i++) {
        shape = test_format("%s%lld, ", shape, (long long)tensor->shape[i]);
    }
    return test_format("%c: {type: %s, shape: [%s]}, ", name, ge_type_name(tensor->type), shape);
}

typedef struct watch {
    int64_t polls, limit;
} watch;

static bool is_cancelled(void *user) {
    watch *self = user;
    return ++self->polls > self->limit;
}

/* Runs the node until it has polled `limit` times, and gives the number of polls in all. */
static int64_t count_polls(const ge_node *node, const ge_tensor *operands, int64_t limit) {
    const ge_tensor *in[8] = {0};
    ge_tensor results[8] = {0};
    ge_tensor *out[8] = {0};
    for (int32_t i = 0; i < node->input_count; i++) {
        const ge_value *value = node->inputs[i];
        in[i] = !value            ? NULL
                : value->constant ? &value->constant->tensor
                                  : &operands[value->name[0] - 'a'];
    }
    for (int32_t i = 0; i < node->output_count; i++) {
        out[i] = &results[i];
    }
    watch seen = {.limit = limit};
    ge_evaluation evaluation = {node->graph->module->heap, .cancelled = is_cancelled,
                                .user = &seen};
    ge_error error = {0};
    ge_status status = ge_node_evaluate(node, in, out, &evaluation, &error);
    cr_assert_eq(status, limit == INT64_MAX ? GE_OK : GE_CANCELLED, "%s", error.message);
    for (int32_t i = 0; i < node->output_count; i++) {
        ge_heap_free(evaluation.heap, results[i].data, ge_tensor_bytes(&results[i]));
    }
    return seen.polls;
}

static const ge_node *compile_case(size_t index, ge_tensor *operands) {
    const char *inputs = "";
    for (int i = 0; i < 3 && cases[index].operands[i].kind; i++) {
        operands[i] = make_operand(&cases[index].operands[i]);
        inputs = test_format("%s%s", inputs, declare((char)('a' + i), &operands[i]));
    }
    const char *constants = test_format(
        LIST(zero, "0") LIST(one, "1") LIST(most, "%lld")
            LIST(sizes, "8, %lld") "whole: {type: float32, value: [[0, 0, 0, 1e9, 1e9]]}",
        (long long)N / 2, (long long)N / 2);
    const char *text = graph_text(inputs, constants, test_format("{op: %s}", cases[index].node));
    text = test_format("%sopset: 29\n", text);
    return main_graph(test_model(ops_engine(), text, GE_MODEL_REFERENCE))->nodes.items[0];
}

Test(cancellation, is_polled_for_in_each_pass_and_ends_the_kernel) {
    for (size_t i = 0; i < GE_COUNT_OF(cases); i++) {
        ge_tensor operands[3];
        const ge_node *node = compile_case(i, operands);
        int64_t polls = count_polls(node, operands, INT64_MAX);
        /* A loop does not poll before its first chunk. */
        cr_expect_geq(polls, cases[i].passes * (N / GE_POLL_INTERVAL - 1), "%s polls %lld times",
                      cases[i].node, (long long)polls);
        const int64_t limits[] = {1, polls / 3, polls - polls / 8 - 2};
        for (size_t k = 0; k < GE_COUNT_OF(limits); k++) {
            int64_t after = count_polls(node, operands, limits[k]) - limits[k];
            cr_expect_leq(after, MOST_POLLS_AFTER, "%s polls %lld times more", cases[i].node,
                          (long long)after);
        }
        test_release();
    }
}
