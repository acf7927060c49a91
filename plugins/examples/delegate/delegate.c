/* A delegate that takes runs of Relu, Neg and Abs nodes, and computes each run in one pass.
 *
 *     cc -shared -fPIC -O2 $(pkg-config --cflags gengine) *.c -o example_delegate.so
 */
#include <gengine/plugin.h>

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { RELU, NEG, ABS, OP_COUNT };

static int opcode(const ge_node *node) {
    static const char *const names[OP_COUNT] = {"Relu", "Neg", "Abs"};
    int code = 0;
    while (code < OP_COUNT && strcmp(ge_node_op(node), names[code]) != 0) {
        code++;
    }
    return code;
}

/* NULL takes a node. Any other answer is the reason that `gengine inspect` shows. */
static const char *refuse(void *self, const ge_node *node) {
    (void)self;
    if (opcode(node) == OP_COUNT) {
        return "it is not Relu, Neg or Abs";
    }
    const ge_value *x = ge_node_input(node, 0);
    return ge_value_tensor(x)->type == GE_FLOAT32 ? NULL : "it is not float32";
}

/* How one output of a region is computed. Any run of these ops comes to y = x * a for a positive x
 * and y = x * b for a negative one. */
typedef struct output_rule {
    float if_positive, if_negative;
    int32_t input;         /* of the region, or -1 */
    const float *constant; /* the data, if it starts from a constant instead */
} output_rule;

static float apply(int code, float x) {
    return code == NEG || (code == ABS && x < 0) ? -x : x < 0 ? 0 : x;
}

static output_rule trace(const ge_graph *region, const ge_value *output) {
    float of_one = 1; /* what the ops from `value` on make of 1 and of -1 */
    float of_minus_one = -1;
    const ge_value *value = output;
    for (; ge_value_producer(value); value = ge_node_input(ge_value_producer(value), 0)) {
        int code = opcode(ge_value_producer(value));
        float first = apply(code, 1);
        float second = apply(code, -1);
        first = first > 0 ? of_one : first < 0 ? of_minus_one : 0;
        of_minus_one = second > 0 ? of_one : second < 0 ? of_minus_one : 0;
        of_one = first;
    }
    output_rule result = {of_one, -of_minus_one, -1, (const float *)ge_value_data(value)};
    for (int32_t i = 0; ge_graph_input(region, i); i++) {
        result.input = ge_graph_input(region, i) == value ? i : result.input;
    }
    return result;
}

/* Once for each region: this is where a real delegate compiles for its library or device. */
static ge_status prepare(void *self, const ge_graph *region, void **state, ge_error *error) {
    (void)self;
    (void)error;
    int32_t count = 1;
    while (ge_graph_output(region, count)) {
        count++;
    }
    output_rule *output_rules = (output_rule *)calloc((size_t)count, sizeof *output_rules);
    for (int32_t i = 0; output_rules && i < count; i++) {
        output_rules[i] = trace(region, ge_graph_output(region, i));
    }
    *state = output_rules;
    return output_rules ? GE_OK : GE_NO_MEMORY;
}

/* Once for each set of shapes. The host has inferred the outputs. */
static ge_status resize(ge_call *call, ge_setup *setup) {
    for (int32_t i = 0; i < call->out_count; i++) {
        setup->flops += (double)ge_tensor_count(call->out[i]);
    }
    return GE_OK;
}

/* Each run. The outputs may be the caller's own buffers. */
static ge_status execute(ge_call *call) {
    const output_rule *how = (const output_rule *)call->state;
    for (int32_t i = 0; i < call->out_count; i++, how++) {
        const float *x = how->input < 0 ? how->constant : (const float *)call->in[how->input]->data;
        float *y = (float *)call->out[i]->data;
        for (int64_t j = 0, count = ge_tensor_count(call->out[i]); j < count; j++) {
            float factor = x[j] < 0 ? how->if_negative : how->if_positive;
            y[j] = factor == 0 && !isnan(x[j]) ? 0 : x[j] * factor;
        }
    }
    return GE_OK;
}

static ge_status init(ge_registry *registry) {
    static const ge_delegate delegate = {
        .name = "example_delegate",
        .summary = "Computes runs of Relu, Neg and Abs in one pass.",
        .flags = GE_DELEGATE_REENTRANT,
        .refuse = refuse,
        .prepare = prepare,
        .resize = resize,
        .execute = execute,
        .release = free,
    };
    return ge_register_delegate(registry, &delegate);
}

GE_PLUGIN(example_delegate, "a template for delegates", init);
