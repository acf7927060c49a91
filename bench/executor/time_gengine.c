/* Times gengine through its public interface, with inputs of zeros, and prints the result.
 *
 *   time_gengine run     MODEL THREADS OPTIMIZE   ns of one run
 *   time_gengine threads MODEL THREADS OPTIMIZE   the same on one thread, and on THREADS
 *   time_gengine callers MODEL THREADS OPTIMIZE   ns of two models' runs in turn, and at once
 *   time_gengine load    MODEL THREADS OPTIMIZE   ns to the first result, and the peak of bytes
 */
#include "timing.h"

#include <gengine/plugin.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

enum { RUNS_OF_A_CALLER = 20 };

static ge_status run_empty(ge_call *call) {
    (void)call;
    return GE_OK;
}

/* A chain of dependent multiplications, which no compiler or core can shorten. */
static ge_status run_work(ge_call *call) {
    uint64_t state = 1;
    for (int64_t i = ge_node_int(call->node, "steps"); i > 0; i--) {
        state = state * state + (uint64_t)i;
    }
    *(float *)call->out[0]->data = (float)(state & 1);
    return GE_OK;
}

/* Neither declares a cost. */
static const ge_op ops[] = {{.name = "bench.Empty",
                             .flags = GE_OP_IMPURE,
                             .inputs = "x*:float32",
                             .outputs = "y:float32",
                             .kernel.run = run_empty},
                            {.name = "bench.Work",
                             .flags = GE_OP_IMPURE,
                             .inputs = "x:float32",
                             .outputs = "y:float32",
                             .attributes = "steps:int",
                             .kernel.run = run_work}};

static ge_status init(ge_registry *registry) {
    return ge_register_ops(registry, ops, sizeof ops / sizeof ops[0]);
}

GE_PLUGIN(bench, "ops to time the executor with", init);

static _Thread_local ge_error error;

static void check(ge_status status) {
    if (status != GE_OK) {
        fprintf(stderr, "%s\n", error.message);
        exit(1);
    }
}

static ge_session *open_model(ge_engine *engine, const char *path, bool optimize) {
    ge_model_options options = {.size = sizeof options,
                                .flags = optimize ? 0 : GE_MODEL_NO_OPTIMIZE};
    ge_model *model = NULL;
    ge_session *session = NULL;
    check(ge_model_load(engine, path, &options, &model, &error));
    check(ge_session_create(model, &session, &error));
    for (size_t i = 0; i < ge_model_input_count(model); i++) {
        ge_tensor input = ge_model_input(model, i)->tensor;
        if (!input.data) {
            input.data = calloc(ge_tensor_bytes(&input) + 1, 1);
            check(ge_session_set_input(session, i, &input, &error));
        }
    }
    return session;
}

static void run(void *session) {
    check(ge_session_run(session, &error));
}

static void *run_many(void *session) {
    for (int i = 0; i < RUNS_OF_A_CALLER; i++) {
        run(session);
    }
    return NULL;
}

static void run_in_turn(void *sessions) {
    for (int i = 0; i < 2 * RUNS_OF_A_CALLER; i++) {
        run(((ge_session **)sessions)[i % 2]);
    }
}

static void run_at_once(void *sessions) {
    pthread_t other;
    if (pthread_create(&other, NULL, run_many, ((ge_session **)sessions)[1]) != 0) {
        exit(1);
    }
    run_many(((ge_session **)sessions)[0]);
    pthread_join(other, NULL);
}

/* In short turns, since a shared machine's speed changes by more than a small model's does. */
static void compare_sessions(ge_session *first, ge_session *second) {
    enum { TURNS = 21 };
    double times[2][TURNS];
    for (int turn = 0; turn < TURNS; turn++) {
        times[0][turn] = median_over(4e6, run, first);
        times[1][turn] = median_over(4e6, run, second);
    }
    printf("%f %f\n", median_of(times[0], TURNS), median_of(times[1], TURNS));
}

/* Unlike getrusage's figure, this does not count the parent from before exec. */
static double peak_bytes(void) {
    double kilobytes = 0;
    char line[256];
    FILE *file = fopen("/proc/self/status", "r");
    while (file && fgets(line, sizeof line, file)) {
        kilobytes = strncmp(line, "VmHWM:", 6) == 0 ? strtod(line + 6, NULL) : kilobytes;
    }
    if (file) {
        fclose(file);
    }
    return kilobytes * 1024;
}

int main(int count, char **arguments) {
    if (count != 5) {
        return 2;
    }
    const ge_plugin *plugins[] = {&ge_plugin_bench, NULL};
    ge_engine_options options = {.size = sizeof options,
                                 .threads = (int32_t)strtol(arguments[3], NULL, 10),
                                 .plugins = plugins};
    bool optimize = arguments[4][0] == '1';
    ge_engine *engine = NULL;
    check(ge_engine_create(&options, &engine, &error));
    double idle_bytes = peak_bytes();
    double start = now_ns();
    ge_session *sessions[2] = {open_model(engine, arguments[2], optimize)};
    if (strcmp(arguments[1], "load") == 0) {
        run(sessions[0]);
        double elapsed = now_ns() - start;
        printf("%f %f\n", elapsed, peak_bytes() - idle_bytes);
    } else if (strcmp(arguments[1], "threads") == 0) {
        options.threads = 1;
        check(ge_engine_create(&options, &engine, &error));
        compare_sessions(open_model(engine, arguments[2], optimize), sessions[0]);
    } else if (strcmp(arguments[1], "callers") == 0) {
        sessions[1] = open_model(engine, arguments[2], optimize);
        double in_turn = median_ns(run_in_turn, sessions);
        printf("%f %f\n", in_turn, median_ns(run_at_once, sessions));
    } else {
        printf("%f\n", median_ns(run, sessions[0]));
    }
    return 0;
}
