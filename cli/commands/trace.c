/* Records the events of a run or a stream, and writes them in the Trace Event Format. */
#include "commands.h"

#include <sys/param.h>

/* More than a viewer can show, and a bound on the memory that an endless loop takes. */
#define MAX_SPANS 500000

typedef struct span {
    ge_event_kind kind;
    int32_t worker;
    int64_t start_ns, end_ns, frame;
    const char *graph, *node, *op, *kernel;
} span;

struct recording {
    ge_session *session;
    const char *path;
    span *spans;
    atomic_size_t count; /* relaxed, since the end of the run orders the spans before their use */
    int64_t start_ns;
    int32_t threads;
};

static void record(void *user, const ge_event *event) {
    recording *trace = user;
    size_t index = atomic_fetch_add_explicit(&trace->count, 1, memory_order_relaxed);
    if (index < MAX_SPANS) {
        trace->spans[index] =
            (span){event->kind,  event->worker, event->start_ns, event->end_ns, event->frame,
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

static void print_place(ge_output *output, const char *category, size_t row, const span *event,
                        int64_t origin) {
    int64_t start = MAX(event->start_ns, origin);
    int64_t length = MAX(event->end_ns - start, 0);
    ge_output_format(output,
                     ", \"cat\": \"%s\", \"ph\": \"X\", \"pid\": 1, \"tid\": %zu, \"ts\": %.3f, "
                     "\"dur\": %.3f",
                     category, row, (double)(start - origin) / 1e3, (double)length / 1e3);
}

static void print_span(ge_output *output, const span *event, int64_t origin) {
    bool has_node = event->kind == GE_EVENT_NODE || event->kind == GE_EVENT_HELP;
    const char *category = event->kind == GE_EVENT_NODE    ? "node"
                           : event->kind == GE_EVENT_HELP  ? "help"
                           : event->kind == GE_EVENT_STEAL ? "steal"
                                                           : "wait";
    print_string(output, ",\n{\"name\": ", has_node ? event->op : category);
    print_place(output, category, event->worker, event, origin);
    if (has_node) {
        print_string(output, ", \"args\": {\"node\": ", event->node);
        print_string(output, ", \"graph\": ", event->graph);
        print_string(output, ", \"kernel\": ", event->kernel);
    }
    if (has_node && event->frame >= 0) {
        ge_output_format(output, ", \"frame\": %" PRId64, event->frame);
    }
    ge_output_text(output, has_node ? "}}" : "}");
}

static void print_row_name(ge_output *output, size_t row, const char *kind, size_t number) {
    ge_output_format(output,
                     ",\n{\"name\": \"thread_name\", \"ph\": \"M\", \"pid\": 1, \"tid\": %zu, "
                     "\"args\": {\"name\": \"%s %zu\"}}",
                     row, kind, number);
}

static int compare_frames(const void *a, const void *b) {
    int64_t first = ((const span *)a)->frame;
    int64_t second = ((const span *)b)->frame;
    return (first > second) - (first < second);
}

/* Below the workers, each frame gets one span from its first node to its last, in the first row
 * that is free by then. So frames that overlap lie under each other. */
static void print_frames(ge_output *output, const recording *trace, size_t count) {
    span *spans = trace->spans;
    qsort(spans, count, sizeof *spans, compare_frames);
    int64_t *row_ends = NULL;
    size_t rows = 0;
    for (size_t i = 0; i < count;) {
        span whole = {.start_ns = INT64_MAX, .frame = spans[i].frame};
        for (; i < count && spans[i].frame == whole.frame; i++) {
            if (spans[i].kind == GE_EVENT_NODE) {
                whole.start_ns = MIN(whole.start_ns, spans[i].start_ns);
                whole.end_ns = MAX(whole.end_ns, spans[i].end_ns);
            }
        }
        if (whole.frame < 0 || !whole.end_ns) {
            continue;
        }
        size_t row = 0;
        while (row < rows && row_ends[row] > whole.start_ns) {
            row++;
        }
        if (row == rows) {
            row_ends = grow(row_ends, rows++, sizeof *row_ends);
            print_row_name(output, trace->threads + row, "frames", row);
        }
        row_ends[row] = whole.end_ns;
        ge_output_format(output, ",\n{\"name\": \"frame %" PRId64 "\"", whole.frame);
        print_place(output, "frame", trace->threads + row, &whole, trace->start_ns);
        ge_output_format(output, ", \"args\": {\"frame\": %" PRId64 "}}", whole.frame);
    }
    free(row_ends);
}

static void print_trace(ge_output *output, const recording *trace) {
    ge_output_text(output, "{\"displayTimeUnit\": \"ns\", \"traceEvents\": [\n"
                           "{\"name\": \"process_name\", \"ph\": \"M\", \"pid\": 1, \"tid\": 0, "
                           "\"args\": {\"name\": \"gengine\"}}");
    for (int32_t worker = 0; worker < trace->threads; worker++) {
        print_row_name(output, worker, "worker", worker);
    }
    size_t count = MIN(trace->count, MAX_SPANS);
    for (size_t i = 0; i < count; i++) {
        print_span(output, &trace->spans[i], trace->start_ns);
    }
    print_frames(output, trace, count);
    ge_output_text(output, "\n]}\n");
}

recording *trace_start(const model_runner *runner, const char *path) {
    if (!path) {
        return NULL;
    }
    recording *trace = allocate_zeroed(1, sizeof *trace);
    *trace = (recording){.session = runner->session,
                         .path = path,
                         .spans = allocate_zeroed(MAX_SPANS, sizeof(span)),
                         .threads = ge_engine_threads(runner->engine),
                         .start_ns = now_ns()};
    ge_session_observe(runner->session, record, trace);
    return trace;
}

bool trace_finish(recording *trace, ge_error *error) {
    if (!trace) {
        return true;
    }
    ge_session_observe(trace->session, NULL, NULL);
    if (trace->count > MAX_SPANS) {
        print_note("warning", "the trace holds the first %d of %zu events", MAX_SPANS,
                   trace->count);
    }
    ge_output output;
    ge_output_open(&output, trace->path);
    print_trace(&output, trace);
    free(trace->spans);
    free(trace);
    return finish_file(&output, error);
}

bool run_traced(const model_runner *runner, const char *path, ge_error *error) {
    recording *trace = trace_start(runner, path);
    bool ran = ge_session_run(runner->session, error) == GE_OK;
    ge_error later;
    return trace_finish(trace, ran ? error : &later) && ran;
}
