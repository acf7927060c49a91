/* The families of ops and rewrites, one a file. */
#ifndef GE_PLUGINS_OPS_FAMILIES_H
#define GE_PLUGINS_OPS_FAMILIES_H

#include "nn/nn.h"
#include "ops.h"

#endif
