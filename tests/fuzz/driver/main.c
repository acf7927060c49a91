/* libFuzzer's entry points. FUZZ_TARGET names the target, and FUZZ_PLUGINS the plugins' folder. */
#include "../targets.h"

#include <stdio.h>

static fuzz_target target;

int LLVMFuzzerInitialize(const int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerInitialize(const int *count, char ***arguments) {
    (void)count;
    const char *name = getenv("FUZZ_TARGET");
    const char *plugins = getenv("FUZZ_PLUGINS");
    if (!name || !plugins || fuzz_open(&target, name, plugins) != GE_OK) {
        fprintf(stderr, "%s needs FUZZ_TARGET and FUZZ_PLUGINS. %s\n", **arguments,
                target.error.message);
        exit(2);
    }
    target.injects_faults = true;
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    fuzz_run(&target, bytes, size);
    return 0;
}
