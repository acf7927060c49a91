/* Resize, Upsample and GridSample. */
#ifndef CPU_RESIZE_RESIZE_H
#define CPU_RESIZE_RESIZE_H

#include "graph/patterns.h"

extern const ge_phases cpu_resize_kernel, cpu_grid_sample_kernel;
cpu_rewriter cpu_widen_resize;

#endif
