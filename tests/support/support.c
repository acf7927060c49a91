/* Helpers that the C tests share. */
#include "support.h"

#include <ftw.h>
#include <gengine/kit/float16.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct deferred {
    void (*destroy)(void *);
    void *object;
    struct deferred *next;
} deferred;

static deferred *pending;
static char *temporary_folder;

void test_release(void) {
    while (pending) {
        deferred *item = pending;
        pending = item->next;
        item->destroy(item->object);
        free(item);
    }
}

void test_defer(void (*destroy)(void *), void *object) {
    static bool registered;
    if (!registered) {
        registered = atexit(test_release) == 0;
    }
    deferred *item = malloc(sizeof *item);
    if (!item) {
        abort();
    }
    *item = (deferred){destroy, object, pending};
    pending = item;
}

char *test_format(const char *format, ...) {
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    cr_assert_geq(length, 0);
    test_defer(free, text);
    return text;
}

char *test_source_path(const char *relative) {
    return test_format("%s/%s", TEST_SOURCE_DIR, relative);
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *walk) {
    (void)info, (void)kind, (void)walk;
    return remove(path);
}

static void remove_folder(void *path) {
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    temporary_folder = NULL;
}

char *test_temporary_path(const char *name) {
    if (!temporary_folder) {
        const char *parent = getenv("TMPDIR");
        temporary_folder = mkdtemp(test_format("%s/gengine-test-XXXXXX", parent ? parent : "/tmp"));
        cr_assert_not_null(temporary_folder);
        test_defer(remove_folder, temporary_folder);
    }
    return test_format("%s/%s", temporary_folder, name);
}

char *test_write_file(const char *name, const void *bytes, size_t size) {
    char *path = test_temporary_path(name);
    FILE *file = fopen(path, "wb");
    cr_assert_not_null(file, "cannot write %s", path);
    cr_assert_eq(fwrite(bytes, 1, size, file), size);
    cr_assert_eq(fclose(file), 0);
    return path;
}

ge_tensor test_tensor(ge_type type, int32_t rank, const int64_t *shape, const void *data) {
    ge_tensor tensor = {.type = type, .rank = rank};
    for (int32_t i = 0; i < rank; i++) {
        tensor.shape[i] = shape[i];
    }
    size_t bytes = ge_tensor_bytes(&tensor);
    tensor.data = calloc(1, bytes ? bytes : 1);
    if (!tensor.data) {
        abort();
    }
    test_defer(free, tensor.data);
    if (data) {
        memcpy(tensor.data, data, bytes);
    }
    return tensor;
}

uint64_t test_random(uint64_t *state) {
    *state += UINT64_C(0x9e3779b97f4a7c15);
    uint64_t bits = *state;
    for (int round = 0; round < 2; round++) {
        bits = (bits ^ bits >> 32) * UINT64_C(0xd6e8feb86659fd93);
    }
    return bits ^ bits >> 32;
}

ge_tensor test_gaussian(uint64_t seed, double sigma, int32_t rank, const int64_t *shape) {
    ge_tensor tensor = test_tensor(GE_FLOAT32, rank, shape, NULL);
    float *values = tensor.data;
    for (int64_t i = 0, count = ge_tensor_count(&tensor); i < count; i++) {
        uint64_t bits = test_random(&seed);
        float radius = sqrtf(-2 * logf((float)((bits >> 40) + 1) * 0x1p-24F));
        values[i] = (float)sigma * radius * cosf((float)(bits & 0xffffff) * 0x1p-23F * (float)M_PI);
    }
    return tensor;
}

double test_element(const ge_tensor *tensor, int64_t index) {
    const void *data = tensor->data;
    switch (tensor->type) {
    case GE_FLOAT16:
        return ge_float16_to_float(((const uint16_t *)data)[index]);
    case GE_FLOAT32:
        return ((const float *)data)[index];
    case GE_FLOAT64:
        return ((const double *)data)[index];
    case GE_INT8:
        return ((const int8_t *)data)[index];
    case GE_INT16:
        return ((const int16_t *)data)[index];
    case GE_INT32:
        return ((const int32_t *)data)[index];
    case GE_INT64:
        return (double)((const int64_t *)data)[index];
    case GE_UINT16:
        return ((const uint16_t *)data)[index];
    case GE_UINT32:
        return ((const uint32_t *)data)[index];
    case GE_UINT64:
        return (double)((const uint64_t *)data)[index];
    default:
        return ((const uint8_t *)data)[index];
    }
}

const char *test_difference(const ge_tensor *got, const ge_tensor *want, double tolerance) {
    if (got->type != want->type || got->rank != want->rank) {
        return test_format("got %s of rank %d, want %s of rank %d", ge_type_name(got->type),
                           got->rank, ge_type_name(want->type), want->rank);
    }
    for (int32_t i = 0; i < want->rank; i++) {
        if (got->shape[i] != want->shape[i]) {
            return test_format("dimension %d: got %lld, want %lld", i, (long long)got->shape[i],
                               (long long)want->shape[i]);
        }
    }
    int64_t count = ge_tensor_count(want);
    double largest = 0;
    for (int64_t i = 0; i < count; i++) {
        double magnitude = fabs(test_element(want, i));
        largest = isfinite(magnitude) && magnitude > largest ? magnitude : largest;
    }
    for (int64_t i = 0; i < count; i++) {
        double a = test_element(got, i);
        double b = test_element(want, i);
        if (!(a == b || fabs(a - b) <= tolerance * largest || (isnan(a) && isnan(b)))) {
            return test_format("element %lld: got %.9g, want %.9g", (long long)i, a, b);
        }
    }
    return NULL;
}

void test_assert_close(const ge_tensor *got, const ge_tensor *want, double tolerance) {
    const char *fault = test_difference(got, want, tolerance);
    cr_assert_null(fault, "%s", fault);
}

static void destroy_engine(void *engine) {
    ge_engine_destroy(engine);
}

static void destroy_model(void *model) {
    ge_model_destroy(model);
}

static void destroy_session(void *session) {
    ge_session_destroy(session);
}

ge_engine *test_engine(int32_t threads, const ge_plugin *plugin) {
    const char *folders[] = {TEST_PLUGIN_DIR, NULL};
    const ge_plugin *plugins[] = {plugin, NULL};
    ge_engine_options options = {.size = sizeof options,
                                 .threads = threads,
                                 .skip_bundled = true,
                                 .plugin_dirs = folders,
                                 .plugins = plugins};
    ge_engine *engine = NULL;
    ge_error error;
    ASSERT_OK(ge_engine_create(&options, &engine, &error));
    test_defer(destroy_engine, engine);
    return engine;
}

ge_model *test_model(ge_engine *engine, const char *yaml, uint32_t flags) {
    ge_model_options options = {.size = sizeof options, .flags = flags};
    const char *text = test_format("%s", yaml);
    ge_model *model = NULL;
    ge_error error;
    ASSERT_OK(ge_model_load_memory(engine, text, strlen(text), &options, &model, &error));
    test_defer(destroy_model, model);
    return model;
}

const char *test_load_error(ge_engine *engine, const char *yaml) {
    ge_model *model = NULL;
    ge_error error;
    ge_status status = ge_model_load_memory(engine, yaml, strlen(yaml), NULL, &model, &error);
    cr_assert_neq(status, GE_OK, "this graph loaded:\n%s", yaml);
    cr_assert_eq(error.status, status);
    return test_format("%s", error.message);
}

ge_session *test_session(ge_model *model) {
    ge_session *session = NULL;
    ge_error error;
    ASSERT_OK(ge_session_create(model, &session, &error));
    test_defer(destroy_session, session);
    return session;
}

const ge_tensor *test_run(ge_session *session, const ge_tensor *inputs, size_t count) {
    ge_error error;
    for (size_t i = 0; i < count; i++) {
        ASSERT_OK(ge_session_set_input(session, i, &inputs[i], &error));
    }
    ASSERT_OK(ge_session_run(session, &error));
    return ge_session_output(session, 0);
}

#if defined(__SANITIZE_THREAD__) && defined(__x86_64__)
/* Criterion maps its shared memory at 0x200000000000 + rand_r() * 16 MB, which ThreadSanitizer has
 * taken nearly all of. This keeps it to the free part, just below the program. */
__attribute__((visibility("default"))) int rand_r(unsigned *seed) {
    return 0x350000 + (int)(++*seed % 0x1000);
}
#endif
