/* A small graph with random weights that a test makes by calls, and compares with the reference
 * kernels. Its memory lasts until test_release. */
#ifndef GE_TESTS_NET_H
#define GE_TESTS_NET_H

#include "support.h"

enum { TEST_NET_ITEMS = 96, TEST_NET_PORTS = 4 };

/* test_net_node(&net, "Add", NAMES(a, b), NULL) */
#define NAMES(...) ((const char *const[TEST_NET_PORTS + 2]){__VA_ARGS__})

typedef struct test_net_item {
    const char *op; /* NULL for a constant */
    ge_tensor constant;
    const char *inputs[TEST_NET_PORTS + 2], *outputs[TEST_NET_PORTS + 1], *attributes;
} test_net_item;

/* It starts zeroed, but for any of the first three fields. */
typedef struct test_net {
    uint64_t seed;
    int32_t opset;
    uint32_t unknown_axes; /* a bit for each axis whose size the inputs leave open */
    test_net_item items[TEST_NET_ITEMS];
    ge_tensor inputs[TEST_NET_PORTS];
    const char *outputs[TEST_NET_PORTS];
    size_t item_count, input_count, output_count;
} test_net;

/* Each returns the name of the new value. Inputs and weights are Gaussian. */
const char *test_net_input(test_net *net, double sigma, int32_t rank, const int64_t *shape);
const char *test_net_weights(test_net *net, double sigma, int32_t rank, const int64_t *shape);
const char *test_net_constant(test_net *net, ge_tensor tensor);
/* `attributes` is as for ge_builder_add_node. */
const char *test_net_node(test_net *net, const char *op, const char *const *inputs,
                          const char *attributes);
/* Gives the last node one more output. */
const char *test_net_next_output(test_net *net);
void test_net_output(test_net *net, const char *name);

/* Compiles the net and runs it once. */
ge_session *test_net_run(const test_net *net, ge_engine *engine, const ge_model_options *options);
/* Asserts test_assert_close of each output, and shows the net if that fails. */
void test_net_assert_close(const test_net *net, const ge_session *got, const ge_session *want,
                           double tolerance);

#endif
