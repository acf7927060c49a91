/* The part of the cpu plugin that serves convolutional networks. */
#ifndef CPU_VISION_H
#define CPU_VISION_H

#include "kernels/table.h"

#include <gengine/plugin.h>

/* `isa` must outlive the engine. */
ge_status cpu_register_vision(ge_registry *registry, const cpu_kernels *table);

/* Its parts. */
ge_status cpu_register_blocks(ge_registry *registry, const cpu_kernels *table);
ge_status cpu_register_global_pools(ge_registry *registry, const cpu_kernels *table);
ge_status cpu_register_resize(ge_registry *registry, const cpu_kernels *table);
ge_status cpu_register_conv_transpose(ge_registry *registry);
ge_status cpu_register_phases(ge_registry *registry, const cpu_kernels *table);
ge_status cpu_register_volumes(ge_registry *registry);
ge_status cpu_register_lowerings(ge_registry *registry);
ge_status cpu_register_fusions(ge_registry *registry);

#endif
