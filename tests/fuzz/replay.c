/* Replays the files in cases/ through the fuzz targets. A name that starts with "good" must run and
 * one that starts with "bad" must be refused; a reproducer of each finding is kept there. Of the
 * fuzzers' corpora, each file must give a result or a message, and leak nothing. */
#include "support.h"
#include "targets.h"

#include <glob.h>
#include <stdio.h>

enum { MUTANTS = 100 };

static size_t read_case(const char *path, uint8_t *bytes) {
    FILE *file = fopen(path, "rb");
    cr_assert_not_null(file, "%s", path);
    size_t size = fread(bytes, 1, FUZZ_MOST_BYTES, file);
    fclose(file);
    return size;
}

/* Cuts the file short or changes a byte. The target itself checks for leaks and messages. */
static void run_mutants(fuzz_target *target, const uint8_t *bytes, size_t size) {
    uint64_t seed = size;
    int refused = 0;
    for (int i = 0; i < MUTANTS && size > 0; i++) {
        size_t length = i % 4 == 0 ? 1 + test_random(&seed) % size : size;
        uint8_t *mutant = malloc(length);
        if (mutant) {
            memcpy(mutant, bytes, length);
            mutant[test_random(&seed) % length] ^= 1 << test_random(&seed) % 8;
            refused += fuzz_run(target, mutant, length) != GE_OK;
        }
        free(mutant);
    }
    cr_expect_gt(refused, 0);
}

static void run_corpus(fuzz_target *target, uint8_t *bytes) {
    const char *archive =
        test_source_path(test_format("tests/fuzz/corpus/%s.tar.xz", target->name));
    cr_assert_eq(system(test_format("tar -xf '%s' -C '%s'", archive, test_temporary_path("."))), 0);
    glob_t found;
    cr_assert_eq(glob(test_temporary_path("*"), 0, NULL, &found), 0);
    int results = 0;
    target->injects_faults = true;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        results += fuzz_run(target, bytes, read_case(found.gl_pathv[i], bytes)) == GE_OK;
    }
    cr_expect_gt(results, 0);
    globfree(&found);
}

static void replay(const char *name) {
    static uint8_t bytes[FUZZ_MOST_BYTES];
    fuzz_target target;
    cr_assert_eq(fuzz_open(&target, name, TEST_PLUGIN_DIR), GE_OK, "%s", target.error.message);
    glob_t found;
    cr_assert_eq(
        glob(test_source_path(test_format("tests/fuzz/cases/%s/*", name)), 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *path = found.gl_pathv[i];
        bool is_good = strncmp(strrchr(path, '/'), "/good", 5) == 0;
        size_t size = read_case(path, bytes);
        cr_expect_eq(fuzz_run(&target, bytes, size) == GE_OK, is_good, "%s: %s", path,
                     target.error.message);
        if (is_good) {
            run_mutants(&target, bytes, size);
        }
    }
    globfree(&found);
    run_corpus(&target, bytes);
    ge_engine_destroy(target.engine);
}

Test(replay, yaml) {
    replay("yaml");
}

Test(replay, expression) {
    replay("expression");
}

Test(replay, onnx) {
    replay("onnx");
}

Test(replay, tflite) {
    replay("tflite");
}

Test(replay, ms) {
    replay("ms");
}

Test(replay, npy) {
    replay("npy");
}

Test(replay, safetensors) {
    replay("safetensors");
}

Test(replay, picture) {
    replay("picture");
}

Test(replay, wav) {
    replay("wav");
}

Test(replay, frames) {
    replay("frames");
}

Test(replay, tokenizer) {
    replay("tokenizer");
}
