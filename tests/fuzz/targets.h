/* The fuzz targets. Each parses any bytes, then compiles and runs what it got, under limits. */
#ifndef GE_TESTS_FUZZ_TARGETS_H
#define GE_TESTS_FUZZ_TARGETS_H

#include "allocator.h"

/* What a pipe is sure to hold. */
enum { FUZZ_MOST_BYTES = 65536 };

typedef struct fuzz_target {
    const char *name;    /* of a folder in cases/ */
    bool injects_faults; /* an allocation fails for one input in seven */
    counting_allocator allocator;
    ge_engine *engine;
    ge_error error;  /* why the last input was refused, if it was */
    uint64_t digest; /* of the outputs, so that all of them are read */
} fuzz_target;

ge_status fuzz_open(fuzz_target *self, const char *name, const char *plugin_dir);
/* Aborts if memory leaks, or if a failure has no message. */
ge_status fuzz_run(fuzz_target *self, const uint8_t *bytes, size_t size);

#endif
