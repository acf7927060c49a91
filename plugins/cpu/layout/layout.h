/* Carries the channels-last layout through a network.
 *
 * A channels-last op stands between two Transposes. The one after it sinks through the ops that
 * work in any layout, until it cancels the one before the next such op. Images have rank 3 or 4. */
#ifndef CPU_LAYOUT_H
#define CPU_LAYOUT_H

#include "kernels/table.h"

#include <gengine/kit/emit.h>
#include <gengine/kit/match.h>

enum {
    CPU_STAGE_LAYOUT = GE_STAGE_FUSE + 15,
    CPU_STAGE_EPILOGUE = GE_STAGE_FUSE + 20,
    CPU_STAGE_INPUT = GE_STAGE_FUSE + 25,
    CPU_STAGE_BLOCK = GE_STAGE_FUSE + 30,
    CPU_STAGE_CONCAT = GE_STAGE_FUSE + 35
};

/* The image that a Transpose made `value` from, if that changed the layout so; or else NULL. */
ge_value *cpu_channels_last_source(const ge_value *value);
ge_value *cpu_channels_first_source(const ge_value *value);

ge_value *cpu_to_channels_last(ge_graph *graph, ge_value *value, int32_t rank);
ge_value *cpu_to_channels_first(ge_graph *graph, ge_value *value, int32_t rank);

/* Reads the attribute `axes`, or else that constant operand, as positions in a tensor of `rank`.
 * Returns their number: 0 if there are none, and -1 if they are not known or not valid. */
int32_t cpu_read_axes(const ge_node *node, int32_t operand, int32_t rank, int64_t *axes);

/* `isa` must outlive the engine. */
ge_status cpu_register_transpose(ge_registry *registry, const cpu_kernels *table);
ge_status cpu_register_sinking(ge_registry *registry);

#endif
