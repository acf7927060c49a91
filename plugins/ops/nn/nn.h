/* The neural-network ops of the `ops` plugin. */
#ifndef GE_OPS_NN_NN_H
#define GE_OPS_NN_NN_H

#include <gengine/plugin.h>

ge_status ops_register_nn(ge_registry *registry);

#endif
