/* Records the events of a run, and writes them in the Trace Event Format. */
#include "commands.h"

#include <stdatomic.h>

/* More than a viewer can show, and a bound on the memory that an endless loop takes. */
#define MAX_SPANS 500000

typedef struct span {
    ge_event_kind kind;
    int32_t worker;
    int64_t start_ns, end_ns;
    const char *graph, *node, *op, *kernel;
} span;

typedef struct recording {
    span *spans;
    atomic_size_t count; /* relaxed, since the end of the run orders the spans before their use */
    int64_t start_ns;
    int32_t threads;
} recording;

static void record(void *user, const ge_event *event) {
    recording *trace = user;
    size_t index = atomic_fetch_add_explicit(&trace->count, 1, memory_order_relaxed);
    if (index < MAX_SPANS) {
        trace->spans[index] = (span){event->kind,  event->worker, event->start_ns, event->end_ns,
                                     event->graph, event->node,   event->op,       event->kernel};
    }
}

static void print_string(ge_output *output, const char *before, const char *text) {
    ge_output_text(output, before);
    if (text) {
        ge_output_quoted(output, text, GE_ESCAPE_JSON);
    } else {
        ge_output_text(output, "null");
    }
}

static void print_span(ge_output *output, const span *event, int64_t origin) {
    bool has_node = event->kind == GE_EVENT_NODE || event->kind == GE_EVENT_HELP;
    const char *category = event->kind == GE_EVENT_NODE    ? "node"
                           : event->kind == GE_EVENT_HELP  ? "help"
                           : event->kind == GE_EVENT_STEAL ? "steal"
                                                           : "wait";
    int64_t start = event->start_ns > origin ? event->start_ns : origin;
    int64_t length = event->end_ns > start ? event->end_ns - start : 0;
    print_string(output, ",\n{\"name\": ", has_node ? event->op : category);
    ge_output_format(output,
                     ", \"cat\": \"%s\", \"ph\": \"X\", \"pid\": 1, \"tid\": %d, \"ts\": %.3f, "
                     "\"dur\": %.3f",
                     category, event->worker, (double)(start - origin) / 1e3, (double)length / 1e3);
    if (has_node) {
        print_string(output, ", \"args\": {\"node\": ", event->node);
        print_string(output, ", \"graph\": ", event->graph);
        print_string(output, ", \"kernel\": ", event->kernel);
    }
    ge_output_text(output, has_node ? "}}" : "}");
}

static void print_trace(ge_output *output, const recording *trace) {
    ge_output_text(output, "{\"displayTimeUnit\": \"ns\", \"traceEvents\": [\n"
                           "{\"name\": \"process_name\", \"ph\": \"M\", \"pid\": 1, \"tid\": 0, "
                           "\"args\": {\"name\": \"gengine\"}}");
    for (int32_t worker = 0; worker < trace->threads; worker++) {
        ge_output_format(output,
                         ",\n{\"name\": \"thread_name\", \"ph\": \"M\", \"pid\": 1, \"tid\": %d, "
                         "\"args\": {\"name\": \"worker %d\"}}",
                         worker, worker);
    }
    for (size_t i = 0; i < trace->count && i < MAX_SPANS; i++) {
        print_span(output, &trace->spans[i], trace->start_ns);
    }
    ge_output_text(output, "\n]}\n");
}

bool run_traced(const model_runner *runner, const char *path, ge_error *error) {
    recording trace = {.spans = allocate_zeroed(MAX_SPANS, sizeof(span)),
                       .threads = ge_engine_threads(runner->engine),
                       .start_ns = now_ns()};
    ge_session_observe(runner->session, record, &trace);
    bool ran = ge_session_run(runner->session, error) == GE_OK;
    ge_session_observe(runner->session, NULL, NULL);
    if (trace.count > MAX_SPANS) {
        print_note("warning", "the trace holds the first %d of %zu events", MAX_SPANS, trace.count);
    }
    ge_error write_error;
    ge_output output;
    ge_output_open(&output, path);
    print_trace(&output, &trace);
    bool written = finish_file(&output, ran ? error : &write_error);
    free(trace.spans);
    return ran && written;
}
