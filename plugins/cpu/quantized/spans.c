/* Runs an elementwise kernel over spans of its output. */
#include "spans.h"
#include "loops/tasks.h"

/* Short enough for a run to be cancelled promptly. */
#define LONGEST_SPAN (1 << 20)

typedef struct spans {
    const ge_call *call;
    cpu_span_map map;
    const void *context;
    int64_t count, tasks;
} spans;

static void map_span(void *context, int64_t task, void *scratch) {
    (void)scratch;
    const spans *job = context;
    ge_range span = ge_split(job->count, 64, job->tasks, task);
    job->map(job->call, job->context, span.first, span.end - span.first);
}

void cpu_map_spans(const ge_call *call, double element_ns, cpu_span_map map, const void *context) {
    spans job = {call, map, context, ge_tensor_count(call->out[0]), 0};
    job.tasks = ge_max(cpu_task_count(call->threads, element_ns * (double)job.count),
                       job.count / LONGEST_SPAN);
    ge_parallel_for(call, job.tasks, map_span, &job);
}
