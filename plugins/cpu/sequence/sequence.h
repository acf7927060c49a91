/* The part of the cpu plugin that serves transformers, recurrent networks and dense layers. */
#ifndef CPU_SEQUENCE_H
#define CPU_SEQUENCE_H

#include "isa.h"

#include <gengine/plugin.h>

ge_status cpu_register_sequence(ge_registry *registry, cpu_isa isa);

#endif
