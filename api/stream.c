/* Streams: checks and copies the frames that a caller pushes, and hands them to a pipeline. */
#include "session.h"

#define MOST_FRAMES 1000000 /* in the queue */
#define MOST_IN_FLIGHT 1024
#define MOST_IN_FLIGHT_BY_DEFAULT 64 /* each has plans of its own */
#define DEFAULT_QUEUE 4
/* Copies of an input of one shape get their room at the start, if they need no more in all. Then a
 * push never allocates, however full the queue becomes. */
#define MOST_RESERVED_BYTES ((size_t)1 << 20)

typedef struct entry {
    ge_queued_frame frame; /* first, for the pipeline to hand back */
    ge_stream *stream;
    ge_inputs inputs;
    const ge_tensor **loaded; /* by input */
    void **buffers;           /* likewise: reserved for its copy, or NULL */
} entry;

struct ge_stream {
    ge_session *session;
    ge_stream_options options;
    entry *entries;
    int32_t entry_count;
    ge_queued_frame *filling; /* the pusher's */
    int64_t pushed;
    ge_arena arena; /* holds the stream itself too */
};

static ge_status check_together(entry *self, ge_error *error) {
    GE_TRY(self->inputs.program ? GE_OK : ge_inputs_check(&self->inputs, error));
    self->frame.program = self->inputs.program;
    return GE_OK;
}

static ge_status load(ge_queued_frame *frame, ge_error *error) {
    entry *self = (entry *)frame;
    const ge_stream_options *options = &self->stream->options;
    size_t count = self->inputs.model->input_count;
    memset(self->loaded, 0, count * sizeof *self->loaded);
    ge_error_write(error, GE_FAILED, NULL, "its inputs could not be loaded");
    GE_TRY(options->load(options->user, frame->number, self->loaded, error));
    for (size_t i = 0; i < count; i++) {
        GE_TRY(self->loaded[i] ? ge_inputs_set(&self->inputs, i, self->loaded[i], error) : GE_OK);
    }
    return check_together(self, error);
}

static ge_status read_options(const ge_session *session, const ge_stream_options *given,
                              ge_stream_options *options, ge_error *error) {
    GE_TRY(ge_options_read(options, sizeof *options, given, error));
    if ((uint32_t)options->in_flight > MOST_IN_FLIGHT || (uint32_t)options->queue > MOST_FRAMES) {
        return GE_FAIL(error, GE_LIMIT,
                       "a stream can have from 1 to %d frames in flight, and to %d in its queue",
                       MOST_IN_FLIGHT, MOST_FRAMES);
    }
    const ge_model *model = session->inputs.model;
    int32_t threads = ge_pool_threads(session->run.pool);
    bool is_live = options->flags & GE_STREAM_LIVE;
    /* Spare ones let a thread that ends early go on. Files differ most in their time, and in a live
     * stream a spare one would only add delay. */
    int32_t spare = is_live ? 0 : options->flags & GE_STREAM_INDEPENDENT ? 3 * threads : 2;
    if (!options->in_flight) {
        options->in_flight = (int32_t)ge_min(threads + spare, MOST_IN_FLIGHT_BY_DEFAULT);
    }
    options->queue = options->queue ? options->queue : is_live ? 1 : DEFAULT_QUEUE;
    /* What a plugin keeps for a session is promised one run at a time. */
    if (threads == 1 || (model->program->flags & GE_MODEL_REFERENCE) || model->has_contexts) {
        options->in_flight = 1;
    }
    return GE_OK;
}

/* These two are false if memory ran out. */
static bool reserve_buffers(const ge_stream *self, entry *item, ge_arena *arena) {
    const ge_model *model = item->inputs.model;
    item->buffers = ge_arena_allocate(arena, model->input_count, sizeof *item->buffers);
    bool copies = !(self->options.flags & GE_STREAM_BORROW);
    for (size_t i = 0; item->buffers && copies && i < model->input_count; i++) {
        const ge_tensor *declared = &ge_declared_input(model, i)->tensor;
        size_t bytes = ge_type_has_text(declared->type) ? 0 : ge_tensor_bytes(declared);
        if (bytes > 0 && bytes <= MOST_RESERVED_BYTES / self->entry_count &&
            !(item->buffers[i] = ge_arena_aligned(arena, bytes))) {
            return false;
        }
    }
    return item->buffers != NULL;
}

static bool add_entries(ge_stream *self, ge_arena *arena) {
    ge_model *model = self->session->inputs.model;
    self->entry_count = self->options.in_flight + self->options.queue + 1;
    self->entries = ge_arena_allocate(arena, self->entry_count, sizeof *self->entries);
    for (int32_t i = 0; self->entries && i < self->entry_count; i++) {
        entry *item = &self->entries[i];
        item->frame.copies =
            ge_arena_allocate(arena, model->input_count, sizeof *item->frame.copies);
        item->loaded = ge_arena_allocate(arena, model->input_count, sizeof *item->loaded);
        if (!item->frame.copies || !item->loaded || !ge_inputs_init(&item->inputs, model, arena) ||
            !reserve_buffers(self, item, arena)) {
            return false;
        }
        item->stream = self;
        item->frame.inputs = item->inputs.tensors;
    }
    return self->entries != NULL;
}

static ge_pipeline *create_pipeline(ge_stream *self, ge_arena *arena) {
    ge_session *session = self->session;
    const ge_model *model = session->inputs.model;
    ge_pipeline_options options = {.flags = self->options.flags,
                                   .in_flight = self->options.in_flight,
                                   .queue = self->options.queue,
                                   .uses_workers = !(model->program->flags & GE_MODEL_REFERENCE),
                                   .session = &session->run,
                                   .first_state = model->first_state,
                                   .wakeup = &session->wakeup,
                                   .load = self->options.load ? load : NULL};
    ge_pipeline *pipeline = ge_pipeline_create(arena, &options);
    for (int32_t i = 1; pipeline && i < self->entry_count; i++) {
        ge_pipeline_add_spare(pipeline, &self->entries[i].frame);
    }
    self->filling = &self->entries[0].frame;
    return pipeline;
}

ge_status ge_stream_create(ge_session *session, const ge_stream_options *options,
                           ge_stream **stream, ge_error *error) {
    if (stream) {
        *stream = NULL;
    }
    if (!session || session->pipeline || !stream) {
        return GE_FAIL(
            error, GE_INVALID,
            "ge_stream_create needs a result pointer, and a session with no open stream");
    }
    ge_stream settings = {.session = session};
    GE_TRY(read_options(session, options, &settings.options, error));
    ge_arena arena = {.heap = session->run.heap};
    ge_stream *self = ge_arena_copy(&arena, &settings, 1, sizeof settings);
    session->pipeline = self && add_entries(self, &arena) ? create_pipeline(self, &arena) : NULL;
    if (!session->pipeline) {
        ge_arena_clear(&arena);
        return ge_heap_fail(session->run.heap, error);
    }
    self->arena = arena;
    *stream = self;
    return GE_OK;
}

void ge_stream_destroy(ge_stream *stream) {
    if (!stream) {
        return;
    }
    ge_session *session = stream->session;
    ge_pipeline_destroy(session->pipeline);
    session->pipeline = NULL;
    atomic_store_explicit(&session->run.stop, 0, memory_order_relaxed); /* a cancel was for it */
    for (int32_t i = 0; i < stream->entry_count; i++) {
        for (size_t k = 0; k < session->inputs.model->input_count; k++) {
            ge_block_release(&session->blocks, 0, stream->entries[i].frame.copies[k]);
        }
    }
    ge_block_pool_trim(&session->blocks);
    ge_arena_clear(&stream->arena);
}

static ge_status fill(const ge_stream *stream, entry *self, const ge_tensor *const *inputs,
                      ge_error *error) {
    ge_session *session = stream->session;
    for (size_t i = 0; i < self->inputs.model->input_count; i++) {
        const ge_tensor *given = inputs ? inputs[i] : NULL;
        const ge_tensor *bound = session->inputs.is_set[i] ? &session->inputs.tensors[i] : NULL;
        GE_TRY(ge_inputs_set(&self->inputs, i, given ? given : bound, error));
        ge_block_release(&session->blocks, 0, self->frame.copies[i]);
        self->frame.copies[i] = NULL;
        if (given && self->buffers[i]) {
            self->inputs.tensors[i].data =
                memcpy(self->buffers[i], given->data, ge_tensor_bytes(given));
        } else if (given && !(stream->options.flags & GE_STREAM_BORROW)) {
            self->frame.copies[i] =
                ge_block_copy(&session->blocks, 0, given, &self->inputs.tensors[i]);
            GE_TRY(self->frame.copies[i] ? GE_OK : ge_heap_fail(session->run.heap, error));
        }
    }
    return stream->options.load ? GE_OK : check_together(self, error);
}

ge_status ge_stream_push(ge_stream *stream, const ge_tensor *const *inputs, ge_error *error) {
    if (!stream) {
        return GE_FAIL(error, GE_INVALID, "ge_stream_push needs a stream");
    }
    ge_status status = fill(stream, (entry *)stream->filling, inputs, error);
    if (status != GE_OK) {
        ge_error_prepend(error, "frame %" PRId64 ": ", stream->pushed);
        return status;
    }
    int64_t dropped = -1;
    GE_TRY(ge_pipeline_push(stream->session->pipeline, &stream->filling, &dropped, error));
    stream->pushed++;
    if (dropped >= 0 && stream->options.dropped) {
        stream->options.dropped(stream->options.user, dropped);
    }
    return GE_OK;
}

size_t ge_stream_room(ge_stream *stream) {
    return stream ? ge_pipeline_room(stream->session->pipeline) : 0;
}

void ge_stream_close(ge_stream *stream) {
    if (stream) {
        ge_pipeline_close(stream->session->pipeline);
    }
}

ge_status ge_stream_take(ge_stream *stream, const ge_frame **frame, ge_error *error) {
    if (!stream || !frame) {
        return GE_FAIL(error, GE_INVALID, "ge_stream_take needs a stream and a result pointer");
    }
    *frame = NULL;
    return ge_pipeline_take(stream->session->pipeline, frame, error);
}
