/* Cuts a long matrix product into stretches, and looks at cancellation before each. */
#ifndef CPU_GEMM_CHUNKS_H
#define CPU_GEMM_CHUNKS_H

#include "kernels/table.h"

#include <gengine/plugin.h>

/* For a product without repeats. With `sparse_scratch` it is sparse.h's, and else the dense one. */
void cpu_multiply_in_stretches(const ge_call *call, const cpu_kernels *kernels,
                               const cpu_gemm *whole, float *sparse_scratch);

#endif
