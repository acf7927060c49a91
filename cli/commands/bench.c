/* gengine bench: times whole calls of ge_session_run. */
#include "commands.h"

#define WARM_UP_NS 100000000
#define MAX_WARM_UP_RUNS 1000
#define MEASURE_NS 1000000000
#define MIN_RUNS 5
#define MAX_RUNS 200000
#define MAX_PROFILED_RUNS 200

typedef struct timings {
    int64_t first_run_ns;
    int64_t *samples; /* ascending, once measured */
    int64_t count;
} timings;

/* Each run starts from the first state, so all do the same work, even if the state grows. */
static bool time_run(const model_runner *runner, int64_t *elapsed, ge_error *error) {
    ge_session_reset(runner->session);
    int64_t start = now_ns();
    ge_status status = ge_session_run(runner->session, error);
    *elapsed = now_ns() - start;
    return status == GE_OK;
}

static bool warm_up(const model_runner *runner, timings *times, ge_error *error) {
    bool ran = time_run(runner, &times->first_run_ns, error);
    int64_t spent = times->first_run_ns;
    for (int run = 0; ran && run < MAX_WARM_UP_RUNS && spent < WARM_UP_NS; run++) {
        int64_t elapsed = 0;
        ran = time_run(runner, &elapsed, error);
        spent += elapsed;
    }
    return ran;
}

static int compare_samples(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

/* With `runs` 0, it goes on for about a second. */
static bool measure(const model_runner *runner, int64_t runs, timings *times, ge_error *error) {
    int64_t least = runs ? runs : MIN_RUNS;
    int64_t most = runs ? runs : MAX_RUNS;
    times->samples = allocate_zeroed(most, sizeof *times->samples);
    for (int64_t spent = 0; times->count < least || (times->count < most && spent < MEASURE_NS);) {
        if (!time_run(runner, &times->samples[times->count], error)) {
            return false;
        }
        spent += times->samples[times->count++];
    }
    qsort(times->samples, times->count, sizeof *times->samples, compare_samples);
    return true;
}

/* By nearest rank, so it is always a time that was measured. */
static int64_t percentile(const timings *times, int64_t percent) {
    return times->samples[(times->count * percent + 99) / 100 - 1];
}

static void print_json(const model_runner *runner, const timings *times, const profile *nodes) {
    printf("{\"runs\": %" PRId64 ", \"threads\": %d, \"median_ns\": %" PRId64
           ", \"min_ns\": %" PRId64 ", \"p99_ns\": %" PRId64 ", \"load_ns\": %" PRId64
           ", \"first_run_ns\": %" PRId64,
           times->count, ge_engine_threads(runner->engine), percentile(times, 50),
           times->samples[0], percentile(times, 99), runner->load_ns, times->first_run_ns);
    if (nodes) {
        fputs(", \"profile\": ", stdout);
        profile_print_json(nodes);
    }
    puts("}");
}

static void print_summary(const model_runner *runner, const timings *times, const profile *nodes) {
    if (nodes) {
        profile_print(nodes);
        putchar('\n');
    }
    int32_t threads = ge_engine_threads(runner->engine);
    fputs("median ", stdout);
    print_coloured(stdout, BOLD, duration_text(percentile(times, 50)).text);
    printf(", min %s, p99 %s (%" PRId64 " run%s on %d thread%s)\nload %s, first run %s\n",
           duration_text(times->samples[0]).text, duration_text(percentile(times, 99)).text,
           times->count, times->count == 1 ? "" : "s", threads, threads == 1 ? "" : "s",
           duration_text(runner->load_ns).text, duration_text(times->first_run_ns).text);
}

static int bench_main(const options *arguments) {
    if (arguments->sources.count) {
        return bench_stream(arguments);
    }
    model_runner runner = {0};
    input_set inputs = {0};
    timings times = {0};
    profile *nodes = NULL;
    ge_error error;
    bool done = runner_open(&runner, arguments, &error) &&
                inputs_assign(&inputs, runner.model, arguments, &error) &&
                inputs_load(&inputs, &runner, &error) &&
                inputs_randomize(&inputs, runner.model, &error) &&
                inputs_bind(&inputs, &runner, &error) && warm_up(&runner, &times, &error) &&
                measure(&runner, arguments->runs, &times, &error);
    /* Observed runs are slower, so they come after the timed ones. */
    if (done && arguments->profile) {
        nodes = profile_measure(
            &runner, times.count < MAX_PROFILED_RUNS ? times.count : MAX_PROFILED_RUNS, &error);
        done = nodes != NULL;
    }
    if (done && arguments->trace) {
        ge_session_reset(runner.session);
        done = check_not_an_input(arguments->trace, arguments, runner.model, &inputs, &error) &&
               run_traced(&runner, arguments->trace, &error);
    }
    if (done) {
        (arguments->json ? print_json : print_summary)(&runner, &times, nodes);
    }
    int status = exit_status(done, &error);
    if (runner.model && !arguments->inputs.count &&
        (done ? !arguments->json : !interrupt_signal())) {
        suggest_shapes(runner.model);
    }
    profile_destroy(nodes);
    free(times.samples);
    inputs_clear(&inputs);
    runner_close(&runner);
    return status;
}

const command bench_command = {
    .name = "bench",
    .bit = FOR_BENCH,
    .operands = "MODEL",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Time a model; inputs that are left out get random values",
    .examples = "  gengine bench model.onnx --threads 1\n"
                "  gengine bench model.onnx --shape tokens=1x128 --runs 200 --json\n"
                "  gengine bench model.tflite --profile\n"
                "  gengine bench denoise.yaml --stream noisy.wav\n",
    .main = bench_main,
};
