/* The xnnpack delegate against the reference kernels. */
#include "delegates.h"

#include <dirent.h>
#include <float.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>

static void need_xnnpack(void) {
    need_plugin("xnnpack");
}

TestSuite(xnnpack, .init = need_xnnpack);

Test(xnnpack, runs_the_grid) {
    for (test_grid grid = TEST_GRID_CONV; grid <= TEST_GRID_SOFTMAX; grid++) {
        test_grid_run(grid, "xnnpack");
    }
}

Test(xnnpack, runs_any_window_in_slices) {
    check_random_windows("xnnpack");
}

Test(xnnpack, runs_quantized_ops_in_each_mix_of_types) {
    check_quantized_ops("xnnpack", GE_INT8, GE_INT8, true);
    check_quantized_ops("xnnpack", GE_UINT8, GE_INT8, true);
    check_quantized_ops("xnnpack", GE_UINT8, GE_UINT8, false);
    check_quantized_ops("xnnpack", GE_INT8, GE_UINT8, false);
}

Test(xnnpack, gives_the_cpus_answer_to_extreme_values) {
    check_extreme_values("xnnpack");
}

Test(xnnpack, stays_within_the_callers_buffers) {
    check_guarded_buffers("xnnpack");
}

Test(xnnpack, is_within_a_step_at_any_scales) {
    check_random_scales("xnnpack");
    check_long_byte_sum("xnnpack");
}

Test(xnnpack, declines_sizes_at_which_the_library_goes_wrong) {
    static const int64_t shapes[][4] = {{1, 2200000, 1, 8}, {1, 1, 1500, 1500}};
    for (int i = 0; i < 2; i++) {
        test_net net = {.input_count = 1};
        net.inputs[0] = test_tensor(GE_FLOAT32, 4, shapes[i], NULL);
        for (int64_t k = 0; k < 1500 * 1500; k++) {
            ((float *)net.inputs[0].data)[k] = 1.1F;
        }
        test_net_output(&net, test_net_node(&net, "GlobalAveragePool", NAMES("x0"), NULL));
        assert_declined(&net, "xnnpack");
    }
    test_net net = {0};
    const char *x = test_net_input(&net, 1, SHAPE(1, 1, 4, 4));
    const char *w = test_net_weights(&net, 1, SHAPE(1, 1, 2, 2));
    const char *window =
        test_format("strides: [%1$d, %1$d], pads: [%1$d, %1$d, %1$d, %1$d]", 1 << 30);
    test_net_output(&net, test_net_node(&net, "Conv", NAMES(x, w), window));
    assert_declined(&net, "xnnpack");
}

Test(xnnpack, compiles_for_new_shapes_after_the_cpu_has_packed_the_weights) {
    test_net net = {.unknown_axes = 0xc};
    add_residual_block(&net, 1, 9);
    ((float *)net.inputs[0].data)[0] = NAN;
    ge_engine *engine = test_engine(2, NULL);
    ge_session *got = run_delegated(&net, engine, "xnnpack", GE_MODEL_STRICT_DELEGATE);
    ge_session *want = run_delegated(&net, engine, NULL, GE_MODEL_REFERENCE);
    test_net_assert_close(&net, got, want, 1e-5);
    ge_tensor x = test_gaussian(1, 1, SHAPE(1, 8, 5, 7));
    test_run(got, &x, 1);
    test_run(want, &x, 1);
    test_net_assert_close(&net, got, want, 1e-5);
}

static atomic_int allocations;

static void *count_allocation(void *user, size_t bytes, size_t alignment) {
    (void)user;
    allocations++;
    return aligned_alloc(alignment, (bytes + alignment) / alignment * alignment);
}

static void free_allocation(void *user, void *pointer, size_t bytes) {
    (void)user, (void)bytes;
    free(pointer);
}

/* A run that is left to the CPU allocates, which shows here who has computed it. */
Test(xnnpack, keeps_masked_scores_and_leaves_only_a_run_with_a_nan_to_the_cpu) {
    ge_engine_options options = {.size = sizeof options,
                                 .threads = 1,
                                 .skip_bundled = true,
                                 .plugin_dirs = (const char *[]){TEST_PLUGIN_DIR, NULL},
                                 .allocator = {count_allocation, free_allocation, NULL}};
    ge_engine *engine = NULL;
    cr_assert_eq(ge_engine_create(&options, &engine, NULL), GE_OK);
    test_defer((void (*)(void *))ge_engine_destroy, engine);
    test_net net = {0};
    const char *x = test_net_input(&net, 1, SHAPE(3, 2));
    x = test_net_node(&net, "Div", NAMES(x, add_number(&net, 8)), NULL);
    x = test_net_node(&net, "Add", NAMES(x, test_net_input(&net, 1, SHAPE(2))), NULL);
    test_net_output(&net, test_net_node(&net, "Softmax", NAMES(x), NULL));
    ge_session *session = run_delegated(&net, engine, "xnnpack", GE_MODEL_STRICT_DELEGATE);
    static const float masks[][2] = {
        {0, -INFINITY}, {-INFINITY, -INFINITY}, {0, -FLT_MAX}, {0, NAN}, {0, -1e4F}};
    for (int i = 0; i < 5; i++) {
        memcpy(net.inputs[1].data, masks[i], sizeof masks[i]);
        allocations = 0;
        const float *y = test_run(session, net.inputs, 2)->data;
        cr_assert(i % 2 ? isnan(y[4]) && isnan(y[5]) : fabsf(y[4] - 1) < 1e-6F && y[5] == 0,
                  "mask %d", i);
        cr_assert_eq(allocations > 0, i % 2, "mask %d", i);
    }
}

Test(xnnpack, runs_grouped_dilated_and_one_dimensional_convolutions) {
    test_net net = {0};
    const char *x = test_net_input(&net, 1, SHAPE(1, 12, 60, 50));
    const char *w = test_net_weights(&net, 1, SHAPE(9, 4, 3, 2));
    test_net_output(&net, test_net_node(&net, "Conv", NAMES(x, w),
                                        "group: 3, dilations: [2, 3], pads: [7, 0, 1, 2]"));
    x = test_net_input(&net, 1, SHAPE(1, 60, 31));
    x = test_net_node(&net, "Conv", NAMES(x, test_net_weights(&net, 1, SHAPE(101, 60, 5))), NULL);
    test_net_output(&net, test_net_node(&net, "MaxPool", NAMES(x), "kernel_shape: [2]"));
    assert_delegated(&net, "xnnpack", 1e-5);
}

Test(xnnpack, runs_dense_layers_behind_a_mean_or_a_flatten) {
    test_net net = {.opset = 13, .unknown_axes = 1};
    const char *x = test_net_input(&net, 1, SHAPE(3, 5, 6, 70));
    const char *mean = test_net_node(&net, "ReduceMean", NAMES(x), "axes: [1, 2], keepdims: 0");
    test_net_output(
        &net,
        test_net_node(&net, "MatMul", NAMES(mean, test_net_weights(&net, 1, SHAPE(70, 9))), NULL));
    x = test_net_node(&net, "MaxPool", NAMES(x), "kernel_shape: [2, 2]");
    x = test_net_node(&net, "Flatten", NAMES(x), NULL);
    const char *w = test_net_weights(&net, 1, SHAPE(131, 5 * 5 * 69));
    test_net_output(&net,
                    test_net_node(&net, "Gemm", NAMES(x, w, test_net_weights(&net, 1, SHAPE(131))),
                                  "transB: 1"));
    assert_delegated(&net, "xnnpack", 1e-5);
}

Test(xnnpack, runs_elementwise_ops_on_operands_in_any_order) {
    static const char *const unary[] = {"Sigmoid",   "HardSwish", "HardSigmoid",
                                        "LeakyRelu", "Elu",       "Softmax"};
    static const char *const binary[] = {"Add", "Sub", "Mul", "Div"};
    for (int i = 0; i < 12; i++) {
        test_net net = {.seed = i, .opset = i < 6 || i % 6 != 5 ? 21 : 11};
        const char *x = test_net_input(&net, 3, SHAPE(30, 40, 50, 2));
        x = test_net_node(&net, "Transpose", NAMES(x),
                          i % 2 ? "perm: [2, 0, 3, 1]" : "perm: [2, 3, 0, 1]");
        x = test_net_node(&net, unary[i % 6], NAMES(x), NULL);
        const char *other = i % 3 ? test_net_input(&net, 1, SHAPE(50, 1, 1, 40))
                                  : test_net_weights(&net, 1, SHAPE(40));
        test_net_output(&net, test_net_node(&net, binary[i % 4], NAMES(x, other), NULL));
        assert_delegated(&net, "xnnpack", 1e-5);
    }
}

Test(xnnpack, runs_a_residual_block_of_any_size) {
    test_net net = {.unknown_axes = 0xd};
    add_residual_block(&net, 2, 11);
    assert_delegated(&net, "xnnpack", 1e-5);
}

static ge_model *load_sigmoid(ge_engine *engine) {
    static const char text[] = "{gengine: 1, inputs: {x: {type: float32, shape: [n]}},"
                               " nodes: [{op: Sigmoid, in: x, out: y}], outputs: [y]}";
    ge_model_options options = {sizeof options, GE_MODEL_STRICT_DELEGATE,
                                .delegates = (const char *[]){"xnnpack", NULL}};
    ge_model *model = NULL;
    ge_error error;
    ASSERT_OK(ge_model_load_memory(engine, text, strlen(text), &options, &model, &error));
    test_defer((void (*)(void *))ge_model_destroy, model);
    return model;
}

/* Returns NULL if each of many runs, at more sizes than the delegate keeps plans for, was right. */
static void *run_many_sizes(void *session) {
    float zeros[40] = {[29] = NAN}; /* so that the longest runs are left to the CPU */
    for (int64_t run = 0; run < 200; run++) {
        ge_tensor x = {zeros, GE_FLOAT32, 1, {1 + run % 7 * 5}};
        if (ge_session_set_input(session, 0, &x, NULL) != GE_OK ||
            ge_session_run(session, NULL) != GE_OK ||
            ((const float *)ge_session_output(session, 0)->data)[x.shape[0] - 1] != 0.5F) {
            return session;
        }
    }
    return NULL;
}

Test(xnnpack, serves_several_sessions_at_once) {
    ge_model *model = load_sigmoid(test_engine(2, NULL));
    pthread_t threads[3];
    for (int i = 0; i < 3; i++) {
        cr_assert_eq(pthread_create(&threads[i], NULL, run_many_sizes, test_session(model)), 0);
    }
    for (int i = 0; i < 3; i++) {
        void *failed = NULL;
        pthread_join(threads[i], &failed);
        cr_assert_null(failed);
    }
}

static int count_threads(void) {
    DIR *tasks = opendir("/proc/self/task");
    int count = 0;
    while (tasks && readdir(tasks)) {
        count++;
    }
    cr_assert(tasks && closedir(tasks) == 0);
    return count;
}

Test(xnnpack, starts_no_threads_of_its_own) {
    test_net net = {0};
    add_residual_block(&net, 1, 64);
    ge_engine *engine = test_engine(3, NULL);
    run_delegated(&net, engine, NULL, 0);
    int before = count_threads();
    run_delegated(&net, engine, "xnnpack", GE_MODEL_STRICT_DELEGATE);
    cr_assert_eq(count_threads(), before);
}
