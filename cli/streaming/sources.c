/* Reads the sources of --stream in step, and chooses a queue that suits them. */
#include "streaming.h"

#include <math.h>

/* A recorder hands over an eighth of a second at once, and after a hiccup up to this much. */
#define LIVE_SOUND_SECONDS 0.5
/* Small frames from a pipe queue up, so that the two threads need not wake each other for each. */
#define PIPE_QUEUE_BYTES 65536
#define LEAST_PIPE_QUEUE 4
#define MOST_PIPE_QUEUE 256

static void cancel_sources(void *user) {
    const source_set *self = user;
    for (size_t i = 0; i < self->count; i++) {
        ge_source_cancel(self->items[i].source);
    }
}

bool sources_open(source_set *self, const model_runner *runner, const input_set *inputs,
                  ge_error *error) {
    self->items = allocate_zeroed(inputs->count, sizeof *self->items);
    self->frame = allocate_zeroed(inputs->count, sizeof *self->frame);
    for (size_t i = 0; i < inputs->count; i++) {
        if (!inputs->is_fed[i]) {
            continue;
        }
        input_source *item = &self->items[self->count++];
        *item = (input_source){.path = inputs->values[i], .input = i, .padded_frame = -1};
        if (ge_source_create(runner->engine, item->path, ge_model_input(runner->model, i),
                             &item->source, error) != GE_OK) {
            return false;
        }
    }
    return interrupt_watch(&self->hook, cancel_sources, self, error);
}

/* The sources before the one that ended had a frame, and a later file can be asked for one. */
static void warn_of_longer(const source_set *self, const input_source *ended, int64_t frames) {
    for (const input_source *item = self->items; item < self->items + self->count; item++) {
        const ge_tensor *frame = NULL;
        if (item > ended && item->info->is_file) {
            ge_source_read(item->source, &frame, NULL, NULL);
        }
        if (item < ended || frame) {
            print_note("warning", "%s ends after %" PRId64 " frames, so the rest of %s is not used",
                       ended->path, frames, item->path);
        }
    }
}

static bool read_frame(void *user, int64_t number, bool *ended, ge_error *error) {
    const source_set *self = user;
    *ended = self->limit && number == self->limit;
    for (input_source *item = self->items; !*ended && item < self->items + self->count; item++) {
        int64_t padding = 0;
        if (ge_source_read(item->source, &self->frame[item->input], &padding, error) != GE_OK) {
            return fail_at_frame(error, number);
        }
        if (!self->frame[item->input]) {
            *ended = true;
            warn_of_longer(self, item, number);
        } else if (padding) {
            item->padding = padding;
            atomic_store_explicit(&item->padded_frame, number, memory_order_release);
        }
    }
    return true;
}

int64_t source_padding(const input_source *self, int64_t number) {
    bool is_padded = atomic_load_explicit(&self->padded_frame, memory_order_acquire) == number;
    return is_padded ? self->padding : 0;
}

/* Sound comes in bursts. Of anything else, only the newest frame is worth waiting for. */
static int32_t live_queue(const source_set *self) {
    double frames = 1;
    for (size_t i = 0; i < self->count; i++) {
        const ge_source_info *info = self->items[i].info;
        int64_t samples = info->samples ? info->samples : ge_tensor_count(&info->frame);
        frames = fmax(frames, LIVE_SOUND_SECONDS * (double)info->sample_rate / (double)samples);
    }
    return (int32_t)fmin(ceil(frames), INT32_MAX);
}

static int32_t pipe_queue(const source_set *self) {
    double bytes = 0;
    for (size_t i = 0; i < self->count; i++) {
        bytes += (double)ge_tensor_bytes(&self->items[i].info->frame);
    }
    return (int32_t)fmin(fmax(PIPE_QUEUE_BYTES / bytes, LEAST_PIPE_QUEUE), MOST_PIPE_QUEUE);
}

bool sources_describe(source_set *self, const options *arguments, feed *frames, ge_error *error) {
    bool can_block = false;
    int64_t total = self->limit = arguments->runs;
    for (input_source *item = self->items; item < self->items + self->count; item++) {
        if (ge_source_describe(item->source, &item->info, error) != GE_OK) {
            return false;
        }
        can_block |= !item->info->is_file;
        if (item->info->frames > 0 && (!total || item->info->frames < total)) {
            total = item->info->frames;
        }
    }
    frames->supply = (frame_supply){.user = self,
                                    .read = read_frame,
                                    .cancel = can_block ? cancel_sources : NULL,
                                    .inputs = self->frame,
                                    .meter = {.unit = can_block ? NULL : "frames", .total = total}};
    if (can_block) {
        frames->settings.flags |= arguments->live ? GE_STREAM_LIVE : 0;
        frames->settings.queue = arguments->live ? live_queue(self) : pipe_queue(self);
    } else if (arguments->live) {
        print_note("note", "a regular file waits for its reader, so --live drops nothing");
    }
    if (arguments->queue) {
        frames->settings.queue = (int32_t)arguments->queue;
    }
    return true;
}

void sources_close(source_set *self) {
    interrupt_unwatch(&self->hook);
    for (size_t i = 0; i < self->count; i++) {
        ge_source_destroy(self->items[i].source);
    }
    free(self->items);
    free(self->frame);
}
