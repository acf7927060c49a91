/* Carries the channels-last layout through a network.
 *
 * A channels-last op stands between two Transposes. The one after it sinks through the ops that
 * work in any layout, until it cancels the one before the next such op. Images have rank 3 or 4. */
#ifndef CPU_LAYOUT_LAYOUT_H
#define CPU_LAYOUT_LAYOUT_H

#include "graph/patterns.h"

/* If `value` is the Transpose of a channels-last image to channels-first, that image; else NULL.
 * The second is the same the other way round. */
ge_value *cpu_channels_last_source(const ge_value *value);
ge_value *cpu_channels_first_source(const ge_value *value);

/* Whether a channels-last op made the value, or the value that it was computed from. */
bool cpu_is_channels_last(const ge_value *value);

ge_value *cpu_to_channels_last(ge_graph *graph, ge_value *value, int32_t rank);
ge_value *cpu_to_channels_first(ge_graph *graph, ge_value *value, int32_t rank);

extern const ge_phases cpu_transpose_kernel;
cpu_rewriter cpu_sink_transpose, cpu_sink_past_shape, cpu_sink_past_shuffle;

#endif
