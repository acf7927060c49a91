/* Times Silero VAD on ONNX Runtime's C API, on one thread, and prints the ns of one frame. Each
 * run's state is the next one's input, without a copy. RESULTS gets the output for each of FRAMES.
 *
 *   time_onnxruntime LIBRARY MODEL FRAMES RESULTS
 */
#include "../executor/timing.h"
#include "frames.h"

#include <dlfcn.h>
#include <onnxruntime_c_api.h>
#include <string.h>

enum { SAMPLES = 576, UNITS = 128 };

static const OrtApi *api;
static OrtSession *session;
static OrtIoBinding *bindings[2]; /* each reads the state that the other writes */
static float samples[SAMPLES], states[2][2 * UNITS], speech;
static int64_t rate = 16000;

static void check(OrtStatus *status) {
    if (status) {
        fprintf(stderr, "%s\n", api->GetErrorMessage(status));
        exit(1);
    }
}

static OrtValue *wrap(void *data, size_t bytes, const int64_t *shape, size_t rank) {
    OrtMemoryInfo *memory = NULL;
    OrtValue *tensor = NULL;
    ONNXTensorElementDataType type =
        data == &rate ? ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64 : ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT;
    check(api->CreateCpuMemoryInfo(OrtArenaAllocator, OrtMemTypeDefault, &memory));
    check(api->CreateTensorWithDataAsOrtValue(memory, data, bytes, shape, rank, type, &tensor));
    return tensor;
}

static OrtIoBinding *bind(float *state, float *next) {
    const int64_t window[] = {1, SAMPLES}, cells[] = {2, 1, UNITS}, one[] = {1, 1};
    OrtIoBinding *binding = NULL;
    check(api->CreateIoBinding(session, &binding));
    check(api->BindInput(binding, "input", wrap(samples, sizeof samples, window, 2)));
    check(api->BindInput(binding, "state", wrap(state, sizeof *states, cells, 3)));
    check(api->BindInput(binding, "sr", wrap(&rate, sizeof rate, one, 0)));
    check(api->BindOutput(binding, "output", wrap(&speech, sizeof speech, one, 2)));
    check(api->BindOutput(binding, "stateN", wrap(next, sizeof *states, cells, 3)));
    return binding;
}

static void run(void *all) {
    static size_t turn;
    memcpy(samples, next_frame(all), sizeof samples);
    check(api->RunWithBinding(session, NULL, bindings[turn++ % 2]));
}

int main(int count, char **arguments) {
    void *library = count == 5 ? dlopen(arguments[1], RTLD_NOW) : NULL;
    if (!library) {
        return 2;
    }
    const OrtApiBase *(*get_base)(void) = dlsym(library, "OrtGetApiBase");
    api = get_base()->GetApi(ORT_API_VERSION);
    OrtEnv *environment = NULL;
    OrtSessionOptions *options = NULL;
    check(api->CreateEnv(ORT_LOGGING_LEVEL_ERROR, "bench", &environment));
    check(api->CreateSessionOptions(&options));
    check(api->SetIntraOpNumThreads(options, 1));
    check(api->SetSessionGraphOptimizationLevel(options, ORT_ENABLE_ALL));
    check(api->AddSessionConfigEntry(options, "session.set_denormal_as_zero", "1"));
    check(api->CreateSession(environment, arguments[2], options, &session));
    bindings[0] = bind(states[0], states[1]);
    bindings[1] = bind(states[1], states[0]);
    frames all = read_frames(arguments[3], sizeof samples);
    FILE *results = open_file(arguments[4], "wb");
    for (size_t i = 0; i < all.count; i++) {
        run(&all);
        fwrite(&speech, sizeof speech, 1, results);
    }
    fclose(results);
    printf("%f\n", median_ns(run, &all));
    free(all.data);
    return 0;
}
