/* Goes through nodes, and has their ops lower them. */
#ifndef GE_VULKAN_LOWER_H
#define GE_VULKAN_LOWER_H

#include "compiler/builder.h"

/* Why the delegate cannot take the node, or NULL. The text may lie in `why`. */
const char *gpu_refuse(const gpu_limits *limits, const ge_node *node, ge_error *why);

/* Adds the steps of a region with these tensors. Returns the views of its values, by their indices,
 * or NULL if the builder has failed. */
gpu_view *gpu_lower_region(gpu_builder *builder, const ge_graph *region, const ge_tensor *tensors);

#endif
