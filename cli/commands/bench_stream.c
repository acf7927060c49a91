/* bench --stream: frames a second, and the time from a frame's start to its result. */
#include "commands.h"
#include "streaming/streaming.h"

/* A log-linear histogram: each doubling has this many buckets, so the error is under 0.1%. */
#define STEP_BITS 10
#define BUCKETS ((64 - STEP_BITS) << STEP_BITS)

typedef struct frame_start {
    /* The frame's number plus one, or 0 if the entry is free. The release that frees an entry
     * orders its last reader before its next writer, and the stream orders that before the take. */
    _Atomic int64_t key;
    int64_t time_ns;
} frame_start;

typedef struct stream_timings {
    feed frames;
    /* A hash table, since the numbers of a live stream's frames have gaps. */
    frame_start *starts;
    int64_t *histogram;
    int64_t begin_ns, end_ns, first_ns, worst_ns;
} stream_timings;

static size_t bucket_of(int64_t nanoseconds) {
    int shift = 63 - __builtin_clzll(nanoseconds | 1 << STEP_BITS) - STEP_BITS;
    return ((size_t)shift << STEP_BITS) + (size_t)(nanoseconds >> shift);
}

static int64_t bucket_top(size_t bucket) {
    size_t shift = bucket >> STEP_BITS ? (bucket >> STEP_BITS) - 1 : 0;
    return (int64_t)(((bucket - (shift << STEP_BITS) + 1) << shift) - 1);
}

/* By nearest rank. */
static int64_t percentile(const stream_timings *times, int64_t percent) {
    size_t bucket = 0;
    for (int64_t left = (times->frames.handled * percent + 99) / 100;
         (left -= times->histogram[bucket]) > 0;) {
        bucket++;
    }
    return bucket_top(bucket) < times->worst_ns ? bucket_top(bucket) : times->worst_ns;
}

/* Swaps a key for another, searching from the frame's own place. */
static frame_start *claim(const stream_timings *times, int64_t frame, int64_t old, int64_t key) {
    for (size_t place = frame;; place++) {
        frame_start *entry = &times->starts[place % times->frames.capacity];
        int64_t expected = old;
        if (atomic_compare_exchange_strong_explicit(&entry->key, &expected, key,
                                                    memory_order_acq_rel, memory_order_relaxed)) {
            return entry;
        }
    }
}

/* The stream's `load`, which it calls as a frame leaves the queue. */
static ge_status note_start(void *user, int64_t frame, const ge_tensor **inputs, ge_error *error) {
    (void)inputs;
    (void)error;
    claim(user, frame, 0, frame + 1)->time_ns = now_ns();
    return GE_OK;
}

static bool note_end(void *user, const ge_frame *frame, const ge_error *failure, ge_error *error) {
    (void)failure;
    (void)error;
    stream_timings *times = user;
    times->end_ns = now_ns();
    frame_start *entry = claim(times, frame->number, frame->number + 1, frame->number + 1);
    int64_t latency = times->end_ns - entry->time_ns;
    if (!times->frames.handled) {
        times->begin_ns = entry->time_ns;
        times->first_ns = latency;
    }
    atomic_store_explicit(&entry->key, 0, memory_order_release);
    times->histogram[bucket_of(latency)]++;
    times->worst_ns = latency > times->worst_ns ? latency : times->worst_ns;
    return true;
}

static double frames_per_second(const stream_timings *times) {
    int64_t elapsed = times->end_ns - times->begin_ns;
    return (double)times->frames.handled * 1e9 / (double)(elapsed > 0 ? elapsed : 1);
}

static void print_json(const model_runner *runner, const stream_timings *times) {
    printf("{\"frames\": %" PRId64 ", \"dropped\": %" PRId64 ", \"threads\": %d, "
           "\"frames_per_second\": %.6g, \"median_ns\": %" PRId64 ", \"p99_ns\": %" PRId64
           ", \"max_ns\": %" PRId64 ", \"load_ns\": %" PRId64 ", \"first_run_ns\": %" PRId64 "}\n",
           times->frames.handled, times->frames.dropped, ge_engine_threads(runner->engine),
           frames_per_second(times), percentile(times, 50), percentile(times, 99), times->worst_ns,
           runner->load_ns, times->first_ns);
}

static void print_summary(const model_runner *runner, const stream_timings *times) {
    int32_t threads = ge_engine_threads(runner->engine);
    double rate = frames_per_second(times);
    set_colour(stdout, BOLD);
    printf("%.*f frames a second", rate < 1000 ? 1 + (rate < 10) : 0, rate);
    set_colour(stdout, PLAIN);
    printf(" (%" PRId64 " frame%s on %d thread%s", times->frames.handled,
           times->frames.handled == 1 ? "" : "s", threads, threads == 1 ? "" : "s");
    if (times->frames.settings.flags & GE_STREAM_LIVE) {
        printf(", %" PRId64 " dropped", times->frames.dropped);
    }
    printf(")\nlatency: median %s, p99 %s, worst %s\nload %s, first frame %s\n",
           duration_text(percentile(times, 50)).text, duration_text(percentile(times, 99)).text,
           duration_text(times->worst_ns).text, duration_text(runner->load_ns).text,
           duration_text(times->first_ns).text);
}

static bool measure(stream_timings *times, const model_runner *runner, const char *trace_path,
                    ge_error *error) {
    recording *trace = trace_start(runner, trace_path);
    bool done = feed_open(&times->frames, runner->session, error);
    times->starts = allocate_zeroed(times->frames.capacity, sizeof *times->starts);
    times->histogram = allocate_zeroed(BUCKETS, sizeof *times->histogram);
    done = done && feed_run(&times->frames, error) &&
           (times->frames.handled || fail(error, "the source has no frames to time"));
    feed_close(&times->frames);
    ge_error later;
    return trace_finish(trace, done ? error : &later) && done;
}

int bench_stream(const options *arguments) {
    model_runner runner = {0};
    input_set inputs = {0};
    source_set sources = {0};
    stream_timings times = {
        .frames = {.settings = {.load = note_start, .user = &times}, .handle = note_end}};
    ge_error error;
    bool done =
        runner_open(&runner, arguments, &error) &&
        inputs_assign_fed(&inputs, runner.model, &arguments->sources, arguments, &error) &&
        (!arguments->trace ||
         check_not_an_input(arguments->trace, arguments, runner.model, &inputs, &error)) &&
        inputs_load(&inputs, &runner, &error) && inputs_randomize(&inputs, runner.model, &error) &&
        inputs_bind(&inputs, &runner, &error) && sources_open(&sources, &runner, &inputs, &error) &&
        sources_describe(&sources, arguments, &times.frames, &error) &&
        measure(&times, &runner, arguments->trace, &error);
    /* Ctrl-C is the only way to end a microphone's stream. */
    if (done || (interrupt_signal() && times.frames.handled)) {
        (arguments->json ? print_json : print_summary)(&runner, &times);
    }
    free(times.starts);
    free(times.histogram);
    sources_close(&sources);
    inputs_clear(&inputs);
    runner_close(&runner);
    return exit_status(done, &error);
}
