/* The setting cpu.precision, and which GEMMs it rounds to bfloat16. */
#include "driver.h"
#include "gemm.h"

static bool has_precision(const ge_graph *graph, const char *wanted) {
    const char *precision = ge_graph_setting(graph, "cpu.precision");
    return strcmp(precision ? precision : "float32", wanted) == 0;
}

ge_status cpu_check_precision(ge_graph *graph, const ge_node *node, const void *data) {
    (void)node;
    (void)data;
    return has_precision(graph, "float32") || has_precision(graph, "bfloat16")
               ? GE_OK
               : ge_graph_fail(graph, GE_INVALID,
                               "cpu.precision must be float32 or bfloat16, not '%s'",
                               ge_graph_setting(graph, "cpu.precision"));
}

/* Few columns would not repay the rounding of A, nor a small depth its padding. */
bool cpu_gemm_rounds(const ge_call *call, const cpu_kernels *kernels, int64_t depth,
                     int64_t columns) {
    return kernels->rounded && depth >= 64 && columns >= 32 &&
           has_precision(ge_node_graph(call->node), "bfloat16");
}
