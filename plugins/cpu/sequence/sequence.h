/* The part of the cpu plugin that serves transformers, recurrent networks and dense layers. */
#ifndef CPU_SEQUENCE_H
#define CPU_SEQUENCE_H

#include "kernels/table.h"

#include <gengine/plugin.h>

/* `isa` must outlive the engine. */
ge_status cpu_register_sequence(ge_registry *registry, const cpu_kernels *table);

#endif
