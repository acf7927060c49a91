/* Registers all rewrites of the plugin, which passes.c lists. */
#ifndef CPU_PASSES_H
#define CPU_PASSES_H

#include <gengine/plugin.h>

ge_status cpu_register_passes(ge_registry *registry);

#endif
