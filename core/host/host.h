/* What the core presents to plugins, and the ops that it defines itself. */
#ifndef GE_CORE_HOST_HOST_H
#define GE_CORE_HOST_HOST_H

#include <gengine/plugin.h>

extern const ge_host ge_host_table;
extern const ge_plugin ge_builtin_plugin;

#endif
