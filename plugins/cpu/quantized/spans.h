/* Runs an elementwise kernel over spans of its output, on as many threads as pay. */
#ifndef CPU_QUANTIZED_SPANS_H
#define CPU_QUANTIZED_SPANS_H

#include "quantized.h"

typedef void (*cpu_span_map)(const ge_call *call, const void *context, int64_t first,
                             int64_t count);

void cpu_map_spans(const ge_call *call, double element_ns, cpu_span_map map, const void *context);

static inline void cpu_note_span_cost(const ge_call *call, ge_setup *setup, double element_ns) {
    setup->cost_ns = 20 + element_ns * (double)ge_tensor_count(call->out[0]);
}

#endif
