/* The tuned kernels match the reference kernels on the grid of cases that grid.h describes. */
#include "grid.h"
#include "support.h"

Test(grid, conv_matches_the_reference) {
    test_grid_run(TEST_GRID_CONV, NULL);
}

Test(grid, depthwise_conv_matches_the_reference) {
    test_grid_run(TEST_GRID_DEPTHWISE, NULL);
}

Test(grid, pools_match_the_reference) {
    test_grid_run(TEST_GRID_MAX_POOL, NULL);
    test_grid_run(TEST_GRID_AVERAGE_POOL, NULL);
}

Test(grid, relu_and_softmax_match_the_reference) {
    test_grid_run(TEST_GRID_RELU, NULL);
    test_grid_run(TEST_GRID_SOFTMAX, NULL);
}
