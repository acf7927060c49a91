/* The xnnpack delegate against the reference kernels. */
#include "delegates.h"

#include <dirent.h>
#include <pthread.h>
#include <sys/mman.h>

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

Test(xnnpack, stays_within_the_callers_buffers) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 4 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    cr_assert(mprotect(pages + page, page, PROT_NONE) == 0 &&
              mprotect(pages + 3 * page, page, PROT_NONE) == 0);
    ge_session *session = test_session(load_sigmoid(test_engine(1, NULL)));
    for (int64_t count = 1; count < 20; count++) {
        ge_tensor x = {(float *)(pages + page) - count, GE_FLOAT32, 1, {count}};
        float *y = (float *)(pages + 3 * page) - count;
        cr_assert_eq(ge_session_bind_output(session, 0, y, count * sizeof *y, NULL), GE_OK);
        cr_assert_eq(test_run(session, &x, 1)->data, y);
        cr_assert(y[0] == 0.5F && y[count - 1] == 0.5F);
    }
}

/* Returns NULL if each of many runs, at more sizes than the delegate keeps plans for, was right. */
static void *run_many_sizes(void *session) {
    float zeros[40] = {0};
    for (int64_t turn = 0; turn < 200; turn++) {
        ge_tensor x = {zeros, GE_FLOAT32, 1, {1 + turn % 7 * 5}};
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
