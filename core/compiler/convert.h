/* What may be done to a module before it is written as a graph file. */
#ifndef GE_CORE_COMPILER_CONVERT_H
#define GE_CORE_COMPILER_CONVERT_H

#include "ir/node.h"

/* Offers each node of a verified module to the rewrites of GE_STAGE_CONVERT. */
ge_status ge_module_convert(ge_module *module);
/* ge_graph_replace, for those rewrites. */
void ge_conversion_replace(ge_graph *graph, const ge_value *old_value, ge_value *new_value);

#endif
