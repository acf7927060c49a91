/* Times frames through gengine's public interface, and prints the result. MODEL has one input, and
 * FRAMES holds values for it.
 *
 *   time_stream run    MODEL FRAMES THREADS RESULTS   ns of a frame, by ge_session_run
 *   time_stream single MODEL FRAMES THREADS RESULTS   the same by a push and then a take
 *   time_stream stream MODEL FRAMES THREADS RESULTS   the same with the queue kept full
 *   time_stream first  MODEL FRAMES THREADS COUNT     ns of the first COUNT runs after a reset
 *   time_stream long   MODEL FRAMES THREADS COUNT     allocations in COUNT frames of a warm stream,
 *                                                     and the resident bytes before and after
 *
 * RESULTS gets the first output for each of FRAMES.
 */
#include "../executor/timing.h"
#include "frames.h"

#include <gengine/gengine.h>
#include <stdatomic.h>
#include <string.h>

enum { WARM_FRAMES = 10000 };

typedef struct bench {
    ge_session *session;
    ge_stream *stream;
    frames frames;
    ge_tensor input;
    const ge_tensor *output; /* of the last frame */
    int64_t count;
} bench;

static ge_error error;
static atomic_long allocations;

static void check(ge_status status) {
    if (status != GE_OK) {
        fprintf(stderr, "%s\n", error.message);
        exit(1);
    }
}

static void *allocate(void *user, size_t size, size_t alignment) {
    (void)user;
    allocations++;
    return aligned_alloc(alignment, (size + alignment - 1) / alignment * alignment);
}

static void release(void *user, void *pointer, size_t size) {
    (void)user;
    (void)size;
    free(pointer);
}

static void run(void *context) {
    bench *b = context;
    b->input.data = next_frame(&b->frames);
    check(ge_session_set_input(b->session, 0, &b->input, &error));
    check(ge_session_run(b->session, &error));
    b->output = ge_session_output(b->session, 0);
}

static void push(bench *b) {
    b->input.data = next_frame(&b->frames);
    check(ge_stream_push(b->stream, (const ge_tensor *[]){&b->input}, &error));
}

static void take(bench *b) {
    const ge_frame *frame = NULL;
    check(ge_stream_take(b->stream, &frame, &error));
    b->output = frame->outputs;
}

static void push_and_take(void *context) {
    push(context);
    take(context);
}

static void fill_and_take(void *context) {
    bench *b = context;
    for (size_t room = ge_stream_room(b->stream); room > 0; room--) {
        push(b);
    }
    take(b);
}

static void repeat(bench *b, void (*step)(void *), int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        step(b);
    }
}

/* Results come in bursts, so the time of one take says nothing. */
static void stream_a_while(void *context) {
    repeat(context, fill_and_take, ((bench *)context)->count);
}

static void run_from_reset(void *context) {
    bench *b = context;
    ge_session_reset(b->session);
    repeat(b, run, b->count);
}

static void time_frames(bench *b, void (*step)(void *), const char *path) {
    FILE *results = open_file(path, "wb");
    for (size_t i = 0; i < b->frames.count; i++) {
        step(b);
        fwrite(b->output->data, 1, ge_tensor_bytes(b->output), results);
    }
    fclose(results);
    b->count = step == fill_and_take ? 64 : 1;
    printf("%f\n", median_ns(step == fill_and_take ? stream_a_while : step, b) / (double)b->count);
}

/* Unlike those of /proc/self/status, this figure is exact. */
static double resident_bytes(void) {
    double kilobytes = 0;
    char line[256];
    FILE *file = open_file("/proc/self/smaps_rollup", "r");
    while (fgets(line, sizeof line, file)) {
        kilobytes = strncmp(line, "Rss:", 4) == 0 ? strtod(line + 4, NULL) : kilobytes;
    }
    fclose(file);
    return kilobytes * 1024;
}

static void live_long(bench *b) {
    resident_bytes(); /* Its own code becomes resident. */
    repeat(b, fill_and_take, WARM_FRAMES);
    double bytes = resident_bytes();
    long before = allocations;
    repeat(b, fill_and_take, b->count);
    printf("%ld %f %f\n", allocations - before, bytes, resident_bytes());
}

int main(int count, char **arguments) {
    if (count != 6) {
        return 2;
    }
    const char *mode = arguments[1];
    bool is_long = strcmp(mode, "long") == 0;
    ge_engine_options options = {.size = sizeof options,
                                 .threads = (int32_t)strtol(arguments[4], NULL, 10)};
    if (is_long) {
        options.allocator = (ge_allocator){allocate, release, NULL};
    }
    ge_engine *engine = NULL;
    ge_model *model = NULL;
    static bench b;
    check(ge_engine_create(&options, &engine, &error));
    check(ge_model_load(engine, arguments[2], NULL, &model, &error));
    check(ge_session_create(model, &b.session, &error));
    b.input = ge_model_input(model, 0)->tensor;
    b.frames = read_frames(arguments[3], ge_tensor_bytes(&b.input));
    b.count = strtol(arguments[5], NULL, 10);
    if (strcmp(mode, "run") == 0) {
        time_frames(&b, run, arguments[5]);
    } else if (strcmp(mode, "first") == 0) {
        printf("%f\n", median_ns(run_from_reset, &b));
    } else {
        check(ge_stream_create(b.session, NULL, &b.stream, &error));
        if (is_long) {
            live_long(&b);
        } else {
            bool is_single = strcmp(mode, "single") == 0;
            time_frames(&b, is_single ? push_and_take : fill_and_take, arguments[5]);
        }
        ge_stream_destroy(b.stream);
    }
    return 0;
}
