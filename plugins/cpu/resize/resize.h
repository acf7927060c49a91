/* Resize and Upsample, in float32. */
#ifndef CPU_RESIZE_RESIZE_H
#define CPU_RESIZE_RESIZE_H

#include <gengine/plugin.h>

extern const ge_phases cpu_resize_kernel;

#endif
