/* The grid of single ops on which tuned kernels and delegates must match the reference kernels. */
#ifndef GE_TESTS_GRID_H
#define GE_TESTS_GRID_H

typedef enum test_grid {
    TEST_GRID_CONV,
    TEST_GRID_DEPTHWISE,
    TEST_GRID_MAX_POOL,
    TEST_GRID_AVERAGE_POOL,
    TEST_GRID_RELU,
    TEST_GRID_SOFTMAX
} test_grid;

/* Runs each case on Gaussian data. `delegate` is NULL for the tuned kernels; otherwise a node that
 * it does not run fails the test. It calls test_release after each case. */
void test_grid_run(test_grid grid, const char *delegate);

#endif
