/* The nnapi delegate, on the mock library, against the reference kernels. */
#include "delegates.h"
#include "nnapi/mock.h"

#include <dlfcn.h>

static mock_state *mock;

static void open_mock(void) {
    need_plugin("nnapi");
    void *library = dlopen(MOCK, RTLD_NOW);
    cr_assert(library, "%s", dlerror());
    mock = dlsym(library, "nnapi_mock");
}

TestSuite(nnapi, .init = open_mock);

static void assert_each_op_ran(bool is_quantized) {
    static const int codes[] = {CONV_2D, DEPTHWISE_CONV_2D, MAX_POOL_2D, AVERAGE_POOL_2D, RELU,
                                SOFTMAX};
    for (size_t i = 0; i < sizeof codes / sizeof codes[0]; i++) {
        cr_assert_gt(mock->computed[codes[i]][is_quantized], 0, "operation %d", codes[i]);
        cr_assert_eq(mock->computed[codes[i]][!is_quantized], 0, "operation %d", codes[i]);
    }
    cr_assert_eq(mock->live_objects, 0);
}

Test(nnapi, runs_the_grid) {
    for (test_grid grid = TEST_GRID_CONV; grid <= TEST_GRID_SOFTMAX; grid++) {
        test_grid_run(grid, NNAPI);
    }
    assert_each_op_ran(false);
}

Test(nnapi, keeps_height_and_width_apart) {
    check_random_windows(NNAPI);
}

Test(nnapi, runs_8_bit_graphs_as_asymmetric_uint8) {
    check_quantized_ops(NNAPI, GE_UINT8, GE_UINT8, false);
    check_quantized_ops(NNAPI, GE_INT8, GE_INT8, false);
    assert_each_op_ran(true);
    cr_assert_eq(mock->computed[ADD][true], 2);
}

Test(nnapi, convolves_in_float32_where_each_filter_has_its_own_scale) {
    check_quantized_ops(NNAPI, GE_UINT8, GE_INT8, true);
    cr_assert_eq(mock->computed[CONV_2D][false], 1);
}

Test(nnapi, gives_the_cpus_answer_to_extreme_values) {
    check_extreme_values(NNAPI);
}

Test(nnapi, stays_within_the_callers_buffers) {
    check_guarded_buffers(NNAPI);
}

Test(nnapi, is_within_a_step_at_any_scales) {
    check_random_scales(NNAPI);
    check_long_byte_sum(NNAPI);
}

Test(nnapi, computes_in_float32_what_overflows_androids_8_bit_kernels) {
    static const struct {
        const char *op, *attributes;
        int64_t shape[4];
        float input_step;
        int code;
        bool stays_in_bytes;
    } cases[] = {
        {"GlobalAveragePool", NULL, {1, 2, 16, 16}, 0x1p-8F, AVERAGE_POOL_2D, true},
        {"GlobalAveragePool", NULL, {1, 2, 257, 1}, 0x1p-8F, AVERAGE_POOL_2D, false},
        {"ReduceMean", "axes: [1, 2]", {1, 17, 16, 2}, 0x1p-8F, AVERAGE_POOL_2D, false},
        {"AveragePool", "kernel_shape: [17, 17]", {1, 2, 18, 19}, 0x1p-8F, AVERAGE_POOL_2D, false},
        {"GlobalMaxPool", NULL, {1, 2, 17, 17}, 0x1p-8F, MAX_POOL_2D, true},
        {"GlobalMaxPool", NULL, {1, 2049, 2, 2}, 0x1p-8F, MAX_POOL_2D, false},
        {"Softmax", NULL, {1, 1, 2, 511}, 0x1p-8F, SOFTMAX, true},
        {"Softmax", NULL, {1, 1, 2, 512}, 0x1p-8F, SOFTMAX, false},
        {"Softmax", NULL, {1, 1, 2, 5}, 0x1p-26F, SOFTMAX, false},
        {"Add", NULL, {1, 1, 2, 5}, 0x1p11F, ADD, false}};
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        test_net net = {.opset = 13, .unknown_axes = i % 2 ? 0xf : 0};
        const char *x = test_net_input(&net, 1, 4, cases[i].shape);
        x = round_trip(&net, x, GE_UINT8, cases[i].input_step, 0);
        x = test_net_node(&net, cases[i].op, NAMES(x, cases[i].code == ADD ? x : NULL),
                          cases[i].attributes);
        _Atomic int *count = &mock->computed[cases[i].code][cases[i].stays_in_bytes];
        *count = 0;
        assert_within_a_step(&net, x, GE_UINT8, 0x1p-8F, 0, NNAPI);
        cr_assert_eq(*count, 1, "case %zu", i);
    }
}

Test(nnapi, declines_convolutions_that_would_fail_at_each_run) {
    static const struct {
        const char *attributes;
        int64_t channels, filter[4];
    } cases[] = {{"pads: [1, 0, 0, 0]", 2, {3, 2, 1, 1}},
                 {"pads: [0, 0, 0, 2]", 2, {3, 2, 3, 2}},
                 {"pads: [0, 3, 0, 0], group: 2", 2, {2, 1, 3, 3}},
                 {"pads: [0, 0, 4, 0], group: 2", 2, {4, 1, 3, 3}},
                 {"group: 4833", 4833, {4833, 1, 3, 3}}};
    for (size_t i = 0; i < 2 * sizeof cases / sizeof cases[0]; i++) {
        test_net net = {.unknown_axes = i % 2 ? 0xd : 0};
        const char *x = test_net_input(&net, 1, SHAPE(1, cases[i / 2].channels, 4, 5));
        const char *w = test_net_weights(&net, 1, 4, cases[i / 2].filter);
        test_net_output(&net, test_net_node(&net, "Conv", NAMES(x, w), cases[i / 2].attributes));
        assert_declined(&net, NNAPI);
    }
    cr_assert_eq(mock->computed[CONV_2D][false] + mock->computed[DEPTHWISE_CONV_2D][false], 0);
}

Test(nnapi, runs_a_network_so_deep_that_its_bounds_overflow) {
    test_net net = {0};
    const char *x = test_net_input(&net, 1, SHAPE(1, 32, 2, 2));
    for (int i = 0; i < 45; i++) {
        const char *w = test_net_weights(&net, 0.18, SHAPE(32, 32, 1, 1));
        x = test_net_node(&net, "Conv", NAMES(x, w), NULL);
    }
    test_net_output(&net, x);
    assert_delegated(&net, NNAPI, 1e-5);
    cr_assert_eq(mock->computed[CONV_2D][false], 45);
}

Test(nnapi, makes_one_model_of_a_block_and_fuses_its_activations) {
    test_net net = {.unknown_axes = 1};
    add_residual_block(&net, 2, 9);
    assert_delegated(&net, NNAPI, 1e-5);
    cr_assert_leq(mock->models, 1);
    cr_assert_eq(mock->computed[CONV_2D][false], 2);
    cr_assert_eq(mock->computed[RELU][false] + mock->computed[RELU6][false], 0);
}

static void assert_falls_back(const char *delegate, uint32_t unknown_axes) {
    test_net net = {.unknown_axes = unknown_axes};
    add_residual_block(&net, 1, 5);
    ge_engine *engine = test_engine(1, NULL);
    test_net_assert_close(&net, run_delegated(&net, engine, delegate, 0),
                          run_delegated(&net, engine, NULL, GE_MODEL_REFERENCE), 1e-5);
    test_release();
    cr_assert_eq(mock->computed[CONV_2D][false], 0);
    cr_assert_eq(mock->live_objects, 0);
}

Test(nnapi, declines_without_a_usable_library) {
    assert_falls_back("nnapi:library=/nonexistent/libneuralnetworks.so", 0);
    assert_falls_back("nnapi:library=" TEST_PLUGIN_DIR "/ops.so", 0);
}

Test(nnapi, falls_back_whichever_step_of_compiling_fails) {
    static const char *const steps[] = {"Model_create",
                                        "Model_addOperand",
                                        "Model_setOperandValue",
                                        "Model_addOperation",
                                        "Model_identifyInputsAndOutputs",
                                        "Model_finish",
                                        "Compilation_create",
                                        "Compilation_setPreference",
                                        "Compilation_finish"};
    for (size_t i = 0; i < 2 * sizeof steps / sizeof steps[0]; i++) {
        mock->failing = test_format("ANeuralNetworks%s", steps[i / 2]);
        assert_falls_back(NNAPI, i % 2);
    }
}

Test(nnapi, reports_a_failed_execution_and_runs_again) {
    static const char *const steps[] = {"Execution_create", "Execution_setInput",
                                        "Execution_setOutput", "Execution_startCompute",
                                        "Event_wait"};
    test_net net = {0};
    add_residual_block(&net, 1, 5);
    ge_session *session = run_delegated(&net, test_engine(1, NULL), NNAPI, 0);
    ge_error error;
    for (size_t i = 0; i < sizeof steps / sizeof steps[0]; i++) {
        mock->failing = test_format("ANeuralNetworks%s", steps[i]);
        cr_assert_neq(ge_session_run(session, &error), GE_OK);
        ASSERT_CONTAINS(error.message, test_format("%s gave error 5 OP_FAILED", steps[i]));
    }
    mock->failing = NULL;
    ASSERT_OK(ge_session_run(session, &error));
    test_release();
    cr_assert_eq(mock->live_objects, 0);
}
