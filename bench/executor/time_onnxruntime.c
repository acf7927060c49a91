/* Times ONNX Runtime's C API on a model from one float `x` to `y`, and prints the ns of one run.
 *
 *   time_onnxruntime LIBRARY MODEL THREADS OPTIMIZE PARALLEL
 */
#include "timing.h"

#include <dlfcn.h>
#include <onnxruntime_c_api.h>
#include <stdbool.h>
#include <stdio.h>

static const OrtApi *api;
static OrtValue *input, *output;

static void check(OrtStatus *status) {
    if (status) {
        fprintf(stderr, "%s\n", api->GetErrorMessage(status));
        exit(1);
    }
}

static OrtValue *wrap(float *value) {
    OrtMemoryInfo *memory = NULL;
    OrtValue *tensor = NULL;
    check(api->CreateCpuMemoryInfo(OrtArenaAllocator, OrtMemTypeDefault, &memory));
    check(api->CreateTensorWithDataAsOrtValue(memory, value, sizeof *value, (int64_t[]){1}, 1,
                                              ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &tensor));
    return tensor;
}

static void run(void *session) {
    check(api->Run(session, NULL, (const char *[]){"x"}, (const OrtValue *[]){input}, 1,
                   (const char *[]){"y"}, 1, &output));
}

int main(int count, char **arguments) {
    void *library = count == 6 ? dlopen(arguments[1], RTLD_NOW) : NULL;
    if (!library) {
        return 2;
    }
    const OrtApiBase *(*get_base)(void) = dlsym(library, "OrtGetApiBase");
    api = get_base()->GetApi(ORT_API_VERSION);
    int threads = (int)strtol(arguments[3], NULL, 10);
    bool is_parallel = arguments[5][0] == '1';
    OrtEnv *environment = NULL;
    OrtSessionOptions *options = NULL;
    OrtSession *session = NULL;
    check(api->CreateEnv(ORT_LOGGING_LEVEL_ERROR, "bench", &environment));
    check(api->CreateSessionOptions(&options));
    check(api->SetSessionExecutionMode(options, is_parallel ? ORT_PARALLEL : ORT_SEQUENTIAL));
    check(api->SetIntraOpNumThreads(options, is_parallel ? 1 : threads));
    check(api->SetInterOpNumThreads(options, is_parallel ? threads : 1));
    check(api->SetSessionGraphOptimizationLevel(options, arguments[4][0] == '1' ? ORT_ENABLE_ALL
                                                                                : ORT_DISABLE_ALL));
    check(api->CreateSession(environment, arguments[2], options, &session));
    static float x;
    static float y;
    input = wrap(&x);
    output = wrap(&y);
    printf("%f\n", median_ns(run, session));
    return 0;
}
