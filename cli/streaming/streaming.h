/* Frames on their way through a ge_stream: from files or pipes, to lines and to files. */
#ifndef CLI_STREAMING_STREAMING_H
#define CLI_STREAMING_STREAMING_H

#include "io/io.h"

#include <pthread.h>

/* -- printer.c: whole lines on standard output, soon after they are made -- */

enum {
    PRINTER_BATCHES = 1 << 0, /* lines that follow each other closely may share a write */
    PRINTER_WATCHES = 1 << 1  /* the command stops once nobody reads, even if it prints nothing */
};

/* Starts zeroed. Close it even if opening failed. */
typedef struct printer {
    FILE *line; /* the main thread prints the next line here */
    char *text;
    size_t length;
    atomic_uint flags; /* sequentially consistent; PRINTER_WATCHES may be cleared later */
    bool is_terminal, has_thread;
    pthread_t thread;
    int wake;              /* an eventfd for that thread */
    atomic_bool is_closed; /* sequentially consistent, and set before the wake */

    pthread_mutex_t lock; /* for the rest */
    char held[PIPE_BUF];
    size_t held_length;
    bool is_timer_set;
    int failure; /* an errno, after which nothing more is written */
} printer;

bool printer_open(printer *self, unsigned flags, ge_error *error);
/* Writes what `line` holds. If it `may_wait`, that can take a few milliseconds. */
bool printer_commit(printer *self, bool may_wait, ge_error *error);
/* Writes what is left. `error` is set only if it returns false. */
bool printer_close(printer *self, ge_error *error);

/* -- feed.c: pushes frames and takes their results, until either side ends -- */

typedef struct frame_supply {
    void *user;
    /* Makes `inputs` those of frame `number`, or sets `*ended`. */
    bool (*read)(void *user, int64_t number, bool *ended, ge_error *error);
    /* Ends a read from another thread. NULL if a read never waits, which saves that thread. */
    void (*cancel)(void *user);
    const ge_tensor *const *inputs; /* for ge_stream_push */
    progress meter;                 /* shown if it has a unit */
} frame_supply;

/* Takes a frame on the main thread, and may print a line. `failure` is NULL, unless the frames
 * are independent and this one failed. */
typedef bool (*frame_handler)(void *user, const ge_frame *frame, const ge_error *failure,
                              ge_error *error);

typedef struct feed {
    frame_supply supply;
    ge_stream_options settings; /* its `user` is that of `handle` too */
    frame_handler handle;
    printer *lines; /* or NULL */

    /* Set by feed_open. */
    ge_session *session;
    ge_stream *stream;
    size_t capacity; /* the most frames that have been read and are not yet handled */

    /* Set by feed_run. */
    int64_t handled, dropped;
    _Atomic int64_t pushed; /* relaxed, as a hint that more lines will follow */
    bool has_ended;
    ge_error supply_error; /* GE_OK if it just ended */
} feed;

/* Starts with the first four fields set. Close it even if opening failed. */
bool feed_open(feed *self, ge_session *session, ge_error *error);
/* A failure of the supply is returned once the frames before it have been handled. */
bool feed_run(feed *self, ge_error *error);
void feed_close(feed *self);
/* Puts the frame's number before the message, as the library does, and returns false. */
bool fail_at_frame(ge_error *error, int64_t number);

/* -- sources.c: the inputs of --stream -- */

typedef struct input_source {
    const char *path;
    size_t input;
    ge_source *source;
    const ge_source_info *info;
    /* The last frame, if silence fills it. The release of the number publishes the amount. */
    _Atomic int64_t padded_frame;
    int64_t padding;
} input_source;

/* Starts zeroed. Close it even if opening failed. */
typedef struct source_set {
    input_source *items;
    size_t count;
    const ge_tensor **frame; /* for each of the model's inputs */
    int64_t limit;           /* on the number of frames, or 0 */
    interrupt_hook hook;
} source_set;

/* Opens a source for each input that is fed, without waiting. */
bool sources_open(source_set *self, const model_runner *runner, const input_set *inputs,
                  ge_error *error);
/* Waits for the headers, and sets the feed's supply and settings by them and by the flags. */
bool sources_describe(source_set *self, const options *arguments, feed *frames, ge_error *error);
/* How many samples of silence fill that frame. */
int64_t source_padding(const input_source *self, int64_t number);
void sources_close(source_set *self);

/* -- sinks.c: the outputs of --stream-out -- */

typedef struct output_sink {
    ge_sink *sink; /* NULL for an output without one */
    const input_source *source;
} output_sink;

/* Starts zeroed. Each array has an entry for each of the model's outputs. */
typedef struct sink_set {
    size_t count;
    const char **paths;
    output_sink *items;
    bool has_stdout;
    interrupt_hook hook;
} sink_set;

/* Decides which output each file is for, and checks that writing them destroys nothing. */
bool sinks_assign(sink_set *self, const options *arguments, const ge_model *model,
                  const input_set *inputs, ge_error *error);
/* The sources have been described. */
bool sinks_open(sink_set *self, const model_runner *runner, const source_set *sources,
                ge_error *error);
bool sinks_write(const sink_set *self, const ge_frame *frame, ge_error *error);
/* For a stream that went well. */
bool sinks_finish(const sink_set *self, ge_error *error);
void sinks_close(sink_set *self);

#endif
