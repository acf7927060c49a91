/* The part of the cpu plugin that serves transformers, recurrent networks and dense layers. */
#ifndef GE_CPU_SEQUENCE_H
#define GE_CPU_SEQUENCE_H

#include <gengine/plugin.h>

ge_status cpu_register_sequence(ge_registry *registry);

#endif
