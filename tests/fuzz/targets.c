/* The fuzz targets. An input's size picks among options, so that all its bytes are the file's. */
#include "targets.h"

#include "exercise.h"

#include <gengine/kit/shape.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_MEMORY = 32 << 20, MOST_FRAMES = 300 };
#define MOST_SECONDS 0.05

/* libsndfile does not free the decoder of a Vorbis file whose headers are damaged. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier): LeakSanitizer's name */
GE_API const char *__lsan_default_suppressions(void) {
    return "leak:libvorbis.so";
}

static void require(bool holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "fuzz: %s\n", what);
        abort();
    }
}

ge_status fuzz_open(fuzz_target *self, const char *name, const char *plugin_dir) {
    *self = (fuzz_target){.name = name};
    ge_engine_options options = {.size = sizeof options,
                                 .threads = 1,
                                 .skip_bundled = true,
                                 .plugin_dirs = (const char *[]){plugin_dir, NULL},
                                 .max_memory = MOST_MEMORY,
                                 .allocator = counting_hook(&self->allocator)};
    return ge_engine_create(&options, &self->engine, &self->error);
}

static ge_status open_model(fuzz_target *self, const void *bytes, size_t size,
                            ge_model_options options, ge_model **model, ge_session **session) {
    options.size = sizeof options;
    options.flags |= GE_MODEL_NO_FILES;
    ge_status status =
        ge_model_load_memory(self->engine, bytes, size, &options, model, &self->error);
    status = status == GE_OK ? ge_session_create(*model, session, &self->error) : status;
    if (status == GE_OK) {
        ge_session_set_timeout(*session, MOST_SECONDS);
    }
    return status;
}

static bool discard(void *user, const char *text, size_t length) {
    ((fuzz_target *)user)->digest += length ? (uint8_t)text[length - 1] : 0;
    return true;
}

static ge_status run_model(fuzz_target *self, const void *bytes, size_t size, const char *weights) {
    static const uint32_t modes[] = {0, GE_MODEL_NO_OPTIMIZE, 0, GE_MODEL_REFERENCE, 0};
    ge_model *model = NULL;
    ge_session *session = NULL;
    ge_model_options options = {.flags = modes[size % 5], .weights = weights};
    ge_status status = open_model(self, bytes, size, options, &model, &session);
    if (status == GE_OK) {
        status = exercise_run(model, session, 2, 0, &self->digest, &self->error);
        exercise_run(model, session, (int64_t)(size % 4), (uint32_t)size, &self->digest, NULL);
        ge_model_report(model, (ge_report)(GE_REPORT_DETAILS + size % 3), discard, self, NULL);
    }
    ge_session_destroy(session);
    ge_model_destroy(model);
    return status;
}

static ge_status run_on(fuzz_target *self, const char *yaml, int length, const ge_tensor *tensor) {
    ge_model *model = NULL;
    ge_session *session = NULL;
    ge_status status = open_model(self, yaml, length, (ge_model_options){0}, &model, &session);
    status = status == GE_OK ? ge_session_set_input(session, 0, tensor, &self->error) : status;
    status = status == GE_OK ? ge_session_run(session, &self->error) : status;
    ge_session_destroy(session);
    ge_model_destroy(model);
    return status;
}

static ge_status run_tensor(fuzz_target *self, const ge_tensor *tensor) {
    char yaml[256];
    int length = snprintf(yaml, sizeof yaml,
                          "{gengine: 1, inputs: {x: %s}, outputs: z, nodes: ["
                          "{op: Transpose, in: x, out: y}, {op: Cast, in: y, out: z, to: int32}]}",
                          ge_type_name(tensor->type));
    return run_on(self, yaml, length, tensor);
}

static ge_status run_tensor_file(fuzz_target *self, const char *path, size_t size) {
    static const ge_tensor wanted[] = {{NULL, GE_TYPE_UNKNOWN, GE_UNKNOWN, {0}},
                                       {NULL, GE_FLOAT32, 2, {GE_UNKNOWN, GE_UNKNOWN}},
                                       {NULL, GE_INT16, 3, {1, 2, GE_UNKNOWN}},
                                       {NULL, GE_FLOAT16, 2, {GE_UNKNOWN, 2}},
                                       {NULL, GE_UINT64, 0, {0}}};
    ge_port port = {
        .size = sizeof port, .tensor = wanted[size % 5], .sample_rate = size % 3 ? 0 : 16000};
    ge_tensor *tensor = NULL;
    ge_status status = ge_tensor_load(self->engine, path, &port, &tensor, &self->error);
    status = status == GE_OK ? run_tensor(self, tensor) : status;
    ge_tensor_destroy(tensor);
    return status;
}

/* Returns a path to the bytes, in `ends[0]`. */
static ge_text fill_pipe(int ends[2], const uint8_t *bytes, size_t size) {
    require(size <= FUZZ_MOST_BYTES && pipe(ends) == 0, "no pipe for this input");
    require(write(ends[1], bytes, size) == (ssize_t)size && close(ends[1]) == 0, "a short write");
    ge_text path;
    snprintf(path.text, sizeof path.text, "/dev/fd/%d", ends[0]);
    return path;
}

/* A pipe is read to a heap block of the exact size, where a sanitizer sees every overrun. */
static ge_status run_through_pipe(fuzz_target *self, const uint8_t *bytes, size_t size) {
    static const char yaml[] = "{gengine: 1, nodes: [{op: Transpose, in: a, out: y}],"
                               "constants: {c: {weight: b, type: float64}}, outputs: [y, b, c]}";
    int ends[2] = {-1, -1};
    ge_text path = fill_pipe(ends, bytes, size);
    ge_status status = strcmp(self->name, "safetensors") == 0
                           ? run_model(self, yaml, strlen(yaml), path.text)
                           : run_tensor_file(self, path.text, size);
    close(ends[0]);
    return status;
}

static ge_status read_frames(fuzz_target *self, const char *path, const ge_port *port) {
    ge_source *source = NULL;
    ge_status status = ge_source_create(self->engine, path, port, &source, &self->error);
    for (int count = 0; status == GE_OK && count < MOST_FRAMES; count++) {
        const ge_tensor *frame = NULL;
        status = ge_source_read(source, &frame, NULL, &self->error);
        if (!frame) {
            break;
        }
        self->digest += ((const uint8_t *)frame->data)[ge_tensor_bytes(frame) - 1];
    }
    ge_source_destroy(source);
    return status;
}

/* Reads the frames from a pipe, and then from a regular file. */
static ge_status run_source(fuzz_target *self, const uint8_t *bytes, size_t size) {
    static const ge_tensor wanted[] = {{NULL, GE_FLOAT32, 2, {GE_UNKNOWN, 160}},
                                       {NULL, GE_INT16, 1, {1}},
                                       {NULL, GE_UINT8, 3, {GE_UNKNOWN, GE_UNKNOWN, 3}}};
    ge_port port = {.size = sizeof port,
                    .tensor = wanted[size > 0 && bytes[0] == 'Y' ? 2 : size % 2],
                    .sample_rate = size % 3 ? 0 : 16000};
    int ends[2] = {-1, -1};
    ge_text path = fill_pipe(ends, bytes, size);
    ge_status status = read_frames(self, path.text, &port);
    close(ends[0]);
    int file = memfd_create("frames", 0);
    require(file >= 0 && write(file, bytes, size) == (ssize_t)size, "no file for this input");
    snprintf(path.text, sizeof path.text, "/dev/fd/%d", file);
    ge_status of_file = read_frames(self, path.text, &port);
    close(file);
    return status != GE_OK ? status : of_file;
}

static ge_status run_picture(fuzz_target *self, const uint8_t *bytes, size_t size) {
    static const char *const styles[] = {"", "pixel_format: Grayscale",
                                         "pixel_format: BGR, alpha: keep, dtype: uint16"};
    char yaml[256];
    int length = snprintf(yaml, sizeof yaml,
                          "{gengine: 1, inputs: {x: uint8}, outputs: y, "
                          "nodes: [{op: ImageDecoder, in: x, out: y, %s}]}",
                          styles[size % 3]);
    ge_tensor file = {(void *)bytes, GE_UINT8, 1, {(int64_t)size}};
    return run_on(self, yaml, length, &file);
}

/* The bytes are the text of an `expr`. Each that YAML would not pass on as it is gets an escape. */
static ge_status run_expression(fuzz_target *self, const uint8_t *bytes, size_t size) {
    char *yaml = NULL;
    size_t length = 0;
    FILE *text = open_memstream(&yaml, &length);
    require(text != NULL, "no memory for this input");
    fputs("{gengine: 1, outputs: y, constants: {a b: 0.5}, inputs: {x: {type: float32, shape: [k]},"
          "n: {type: int64, shape: []}, flag: {type: bool, shape: []}}, nodes: [{out: y, expr: \"",
          text);
    for (size_t i = 0; i < size; i++) {
        bool is_plain = bytes[i] >= ' ' && bytes[i] <= '~' && bytes[i] != '"' && bytes[i] != '\\';
        fprintf(text, is_plain ? "%c" : "\\x%02x", bytes[i]);
    }
    fputs("\"}]}", text);
    require(fclose(text) == 0, "no memory for this input");
    ge_status status = run_model(self, yaml, length, NULL);
    free(yaml);
    return status;
}

/* The bytes are a tokenizer.json, which encodes two texts and decodes their ids. */
static ge_status run_tokenizer(fuzz_target *self, const uint8_t *bytes, size_t size) {
    char *yaml = NULL;
    size_t length = 0;
    FILE *text = open_memstream(&yaml, &length);
    require(text != NULL, "no memory for this input");
    fprintf(text,
            "{gengine: 1, inputs: {x: string}, outputs: [y, mask, types], nodes: ["
            "{op: text.Encode, in: %s, out: [ids, mask, types], "
            "tokenizer: &file {type: uint8, value: [",
            size % 2 ? "x" : "[x, x]");
    for (size_t i = 0; i < size; i++) {
        fprintf(text, "%d,", bytes[i]);
    }
    fputs("]}}, {op: text.Decode, in: ids, out: y, tokenizer: *file}]}", text);
    require(fclose(text) == 0, "no memory for this input");
    static const char sample[] = "ab <s> A's  b\0aab\r\n12, e\u0323\u0301 \u4f60\U0001f600 ab ";
    ge_string texts[] = {{sample, sizeof sample - 1}, {"", 0}};
    ge_status status = run_on(self, yaml, (int)length, &(ge_tensor){texts, GE_STRING, 1, {2}});
    free(yaml);
    return status;
}

ge_status fuzz_run(fuzz_target *self, const uint8_t *bytes, size_t size) {
    size_t before = self->allocator.bytes;
    self->error.message[0] = '\0';
    bool refuses = self->injects_faults && size % 7 == 0;
    self->allocator.refuse_from = self->allocator.requests + size / 7 % 64;
    self->allocator.refuse_to = refuses ? self->allocator.refuse_from + 1 : 0;
    ge_status status = strstr("yaml onnx tflite ms", self->name)
                           ? run_model(self, bytes, size, NULL)
                       : strcmp(self->name, "expression") == 0 ? run_expression(self, bytes, size)
                       : strcmp(self->name, "tokenizer") == 0  ? run_tokenizer(self, bytes, size)
                       : strcmp(self->name, "picture") == 0    ? run_picture(self, bytes, size)
                       : strcmp(self->name, "frames") == 0     ? run_source(self, bytes, size)
                                                           : run_through_pipe(self, bytes, size);
    require(status == GE_OK || self->error.message[0], "a failure has no message");
    require(self->allocator.bytes == before, "memory has leaked");
    return status;
}
