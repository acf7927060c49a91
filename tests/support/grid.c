/* Makes and runs the cases of the grid. */
#include "grid.h"
#include "net.h"

#define SIGMA 30
#define TOLERANCE 2e-5

typedef struct grid_case {
    int64_t channels, filters, size, kernel, stride;
    int64_t pads[4];
} grid_case;

static void compare(test_net *net, const char *y, const char *delegate) {
    test_net_output(net, y);
    ge_engine *engine = test_engine(2, NULL);
    ge_model_options plain = {.size = sizeof plain, .flags = GE_MODEL_REFERENCE};
    ge_model_options tuned = {.size = sizeof tuned,
                              .flags = delegate ? GE_MODEL_STRICT_DELEGATE : 0,
                              .delegates = (const char *[]){delegate, NULL}};
    test_net_assert_close(net, test_net_run(net, engine, &tuned), test_net_run(net, engine, &plain),
                          TOLERANCE);
    test_release();
}

static void run_window(test_grid grid, grid_case c, const char *delegate) {
    test_net net = {0};
    const char *x = test_net_input(&net, SIGMA, SHAPE(1, c.channels, c.size, c.size));
    const char *window =
        test_format("kernel_shape: [%d, %d], strides: [%d, %d], pads: [%d, %d, %d, %d]",
                    (int)c.kernel, (int)c.kernel, (int)c.stride, (int)c.stride, (int)c.pads[0],
                    (int)c.pads[1], (int)c.pads[2], (int)c.pads[3]);
    if (grid == TEST_GRID_MAX_POOL || grid == TEST_GRID_AVERAGE_POOL) {
        const char *op = grid == TEST_GRID_MAX_POOL ? "MaxPool" : "AveragePool";
        compare(&net, test_net_node(&net, op, NAMES(x), window), delegate);
        return;
    }
    int64_t groups = grid == TEST_GRID_DEPTHWISE ? c.channels : 1;
    int64_t filters = grid == TEST_GRID_DEPTHWISE ? c.channels : c.filters;
    const char *w =
        test_net_weights(&net, SIGMA, SHAPE(filters, c.channels / groups, c.kernel, c.kernel));
    const char *b = test_net_weights(&net, SIGMA, SHAPE(filters));
    window = test_format("%s, group: %d", window, (int)groups);
    compare(&net, test_net_node(&net, "Conv", NAMES(x, w, b), window), delegate);
}

/* No padding, the most that leaves no window empty, and for a small image uneven padding too. */
static void run_paddings(test_grid grid, grid_case c, const char *delegate) {
    int64_t most = c.kernel - 1;
    const int64_t pads[][4] = {{0}, {most, most, most, most}, {0, 1, most, 0}};
    for (int i = 0; i < (most == 0 ? 1 : c.size == 13 ? 3 : 2); i++) {
        memcpy(c.pads, pads[i], sizeof c.pads);
        for (c.stride = 1; c.stride <= 2; c.stride++) {
            run_window(grid, c, delegate);
        }
    }
}

static void run_windows(test_grid grid, int64_t channels, int64_t size, const char *delegate) {
    static const int64_t filters[] = {4, 7, 17};
    bool is_dense = grid == TEST_GRID_CONV;
    for (int i = 0; i < (is_dense ? 3 : 1); i++) {
        for (int64_t kernel = 1; kernel <= (is_dense ? 5 : 3); kernel += 2) {
            grid_case c = {
                .channels = channels, .filters = filters[i], .size = size, .kernel = kernel};
            run_paddings(grid, c, delegate);
        }
    }
}

static void run_unary(const char *op, const char *attributes, int32_t rank, const int64_t *shape,
                      const char *delegate) {
    test_net net = {0};
    const char *x = test_net_input(&net, SIGMA, rank, shape);
    compare(&net, test_net_node(&net, op, NAMES(x), attributes), delegate);
}

void test_grid_run(test_grid grid, const char *delegate) {
    for (int i = 0; i < 4; i++) {
        int64_t channels = i % 2 ? 32 : 13, size = i / 2 ? 104 : 13;
        if (grid == TEST_GRID_RELU) {
            run_unary("Relu", NULL, SHAPE(1, channels, size, size), delegate);
        } else if (grid == TEST_GRID_SOFTMAX) {
            run_unary("Softmax", NULL, SHAPE(channels, size), delegate);
            run_unary("Softmax", NULL, SHAPE(1, channels, size, size), delegate);
            run_unary("Softmax", "axis: 1", SHAPE(1, channels, size, size), delegate);
        } else {
            run_windows(grid, channels, size, delegate);
        }
    }
}
