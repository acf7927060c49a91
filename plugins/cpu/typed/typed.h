/* Kernels for types other than float32 and quantised bytes. */
#ifndef CPU_TYPED_TYPED_H
#define CPU_TYPED_TYPED_H

#include "graph/patterns.h"
#include "loops/tasks.h"

extern const ge_phases cpu_cast_kernel, cpu_scaled_cast_kernel, cpu_wide_matmul_kernel;

#endif
