/* The embedding interface of gengine: engines, models, sessions, streams and tensors.
 *
 * A function that can fail returns a ge_status and, if its last argument is not NULL, describes
 * the failure there. The library never prints, exits or aborts, and keeps no global state.
 * An options struct starts with its own size; a zero field means the default, and NULL means all
 * defaults. Strings are UTF-8 and, unless a comment says otherwise, are read during the call only.
 */
#ifndef GENGINE_GENGINE_H
#define GENGINE_GENGINE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define GE_API __attribute__((visibility("default")))

/* The library's version, such as "1.0.0". The string is static. */
GE_API const char *ge_version(void);

/* ---- Errors ---- */

typedef enum ge_status {
    GE_OK = 0,
    GE_INVALID = 1,     /* a bad argument, file, graph or operand value */
    GE_UNSUPPORTED = 2, /* valid, but no loaded plugin can do it */
    GE_NO_MEMORY = 3,   /* the allocator refused, or max_memory was reached */
    GE_LIMIT = 4,       /* past one of the limits in docs/limits.md */
    GE_IO = 5,          /* a file could not be read or written */
    GE_CANCELLED = 6,
    GE_TIMED_OUT = 7,
    GE_FAILED = 8 /* the system, a plugin or a device failed */
} ge_status;

/* The caller owns it, usually on the stack. It is written only on failure. */
typedef struct ge_error {
    ge_status status;
    char message[2044];
} ge_error;

/* ---- Tensors ---- */

/* The numbers are those of ONNX's TensorProto. A bool is one byte, 0 or 1. An element of fewer than
 * 8 bits has a byte of its own: an integer's is an int8_t or a uint8_t, and a float lies in its low
 * bits. docs/types.md is the guide. */
typedef enum ge_type {
    GE_TYPE_UNKNOWN = 0,
    GE_FLOAT32 = 1,
    GE_UINT8 = 2,
    GE_INT8 = 3,
    GE_UINT16 = 4,
    GE_INT16 = 5,
    GE_INT32 = 6,
    GE_INT64 = 7,
    GE_STRING = 8, /* an element is a ge_string */
    GE_BOOL = 9,
    GE_FLOAT16 = 10,
    GE_FLOAT64 = 11,
    GE_UINT32 = 12,
    GE_UINT64 = 13,
    GE_BFLOAT16 = 16,
    GE_FLOAT8_E4M3FN = 17,
    GE_FLOAT8_E4M3FNUZ = 18,
    GE_FLOAT8_E5M2 = 19,
    GE_FLOAT8_E5M2FNUZ = 20,
    GE_UINT4 = 21,
    GE_INT4 = 22,
    GE_FLOAT4_E2M1FN = 23,
    GE_FLOAT8_E8M0FNU = 24,
    GE_UINT2 = 25,
    GE_INT2 = 26,
    GE_FLOAT6_E2M3FN = 27,
    GE_FLOAT6_E3M2FN = 28,
    /* Containers are added to a type: GE_SEQUENCE | GE_FLOAT32 is a list of float32 tensors, and
     * GE_OPTIONAL holds one tensor or sequence, or none. kit/container.h reads and writes them. */
    GE_SEQUENCE = 64,
    GE_OPTIONAL = 128
} ge_type;

/* UTF-8 text, which may hold NUL and need not end with one. It belongs to whoever owns the tensor's
 * data, and lasts as long. `text` may be NULL if the length is 0. */
typedef struct ge_string {
    const char *text;
    size_t length;
} ge_string;

#define GE_MAX_RANK 10
#define GE_UNKNOWN (-1) /* a rank or a dimension that is not known before a run */

/* A dense, row-major array. It does not own `data`, which is aligned for its element type. */
typedef struct ge_tensor {
    void *data;
    ge_type type;
    int32_t rank;
    int64_t shape[GE_MAX_RANK];
} ge_tensor;

typedef enum ge_type_kind {
    GE_KIND_UNKNOWN = 0,
    GE_KIND_FLOAT = 1,
    GE_KIND_SIGNED = 2, /* integers */
    GE_KIND_UNSIGNED = 3,
    GE_KIND_BOOL = 4,
    GE_KIND_STRING = 5
} ge_type_kind;

typedef struct ge_type_info {
    char name[16];      /* NumPy's, or that of ml_dtypes */
    unsigned char size; /* bytes in one element */
    unsigned char kind; /* a ge_type_kind */
    unsigned char abi;  /* the first GE_ABI_VERSION whose plugins know it */
    unsigned char bits; /* that a number uses */
} ge_type_info;

#define GE_TYPE_LIMIT 29 /* above every type of element in this header */

/* clang-format off */
#define GE_TYPE_ROWS {                                                                             \
    {"unknown", 0, GE_KIND_UNKNOWN, 0, 0},        {"float32", 4, GE_KIND_FLOAT, 1, 32},            \
    {"uint8", 1, GE_KIND_UNSIGNED, 1, 8},         {"int8", 1, GE_KIND_SIGNED, 1, 8},               \
    {"uint16", 2, GE_KIND_UNSIGNED, 1, 16},       {"int16", 2, GE_KIND_SIGNED, 1, 16},             \
    {"int32", 4, GE_KIND_SIGNED, 1, 32},          {"int64", 8, GE_KIND_SIGNED, 1, 64},             \
    {"string", sizeof(ge_string), GE_KIND_STRING, 3, 0},                                           \
    {"bool", 1, GE_KIND_BOOL, 1, 8},                                                               \
    {"float16", 2, GE_KIND_FLOAT, 1, 16},         {"float64", 8, GE_KIND_FLOAT, 1, 64},            \
    {"uint32", 4, GE_KIND_UNSIGNED, 1, 32},       {"uint64", 8, GE_KIND_UNSIGNED, 1, 64},          \
    {"unknown", 0, GE_KIND_UNKNOWN, 0, 0},        {"unknown", 0, GE_KIND_UNKNOWN, 0, 0},           \
    {"bfloat16", 2, GE_KIND_FLOAT, 3, 16},        {"float8_e4m3fn", 1, GE_KIND_FLOAT, 3, 8},       \
    {"float8_e4m3fnuz", 1, GE_KIND_FLOAT, 3, 8},  {"float8_e5m2", 1, GE_KIND_FLOAT, 3, 8},         \
    {"float8_e5m2fnuz", 1, GE_KIND_FLOAT, 3, 8},  {"uint4", 1, GE_KIND_UNSIGNED, 3, 4},            \
    {"int4", 1, GE_KIND_SIGNED, 3, 4},            {"float4_e2m1fn", 1, GE_KIND_FLOAT, 3, 4},       \
    {"float8_e8m0fnu", 1, GE_KIND_FLOAT, 3, 8},   {"uint2", 1, GE_KIND_UNSIGNED, 3, 2},            \
    {"int2", 1, GE_KIND_SIGNED, 3, 2},            {"float6_e2m3fn", 1, GE_KIND_FLOAT, 3, 6},       \
    {"float6_e3m2fn", 1, GE_KIND_FLOAT, 3, 6}}
/* clang-format on */

/* Each file gets a copy of the table. A plugin of many files is smaller if all are compiled with
 * GE_ONE_TYPE_TABLE, for which GE_PLUGIN defines the only one. */
#ifdef GE_ONE_TYPE_TABLE
extern const ge_type_info ge_type_table[GE_TYPE_LIMIT] __attribute__((visibility("hidden")));
#endif

/* A static row of the table of types: "unknown", of size 0, for a container and for a type that
 * this header lacks. */
static inline const ge_type_info *ge_type_describe(ge_type type) {
    static const ge_type_info rows[GE_TYPE_LIMIT] = GE_TYPE_ROWS;
    size_t index = (size_t)type < GE_TYPE_LIMIT ? type : GE_TYPE_UNKNOWN;
#ifdef GE_ONE_TYPE_TABLE
    if (!__builtin_constant_p(index)) {
        return &ge_type_table[index];
    }
#endif
    return &rows[index];
}
/* A container is a tensor of rank 1 whose elements are words of 8 bytes. */
static inline size_t ge_type_size(ge_type type) {
    return type >= GE_SEQUENCE ? sizeof(int64_t) : ge_type_describe(type)->size;
}
static inline const char *ge_type_name(ge_type type) {
    return type >= GE_OPTIONAL   ? "optional"
           : type >= GE_SEQUENCE ? "sequence"
                                 : ge_type_describe(type)->name;
}

/* The number of elements, or GE_UNKNOWN if the rank or a dimension is negative. */
static inline int64_t ge_tensor_count(const ge_tensor *tensor) {
    uint64_t count = 1;
    for (int32_t i = 0; i < tensor->rank; i++) {
        if (tensor->shape[i] < 0) {
            return GE_UNKNOWN;
        }
        count *= (uint64_t)tensor->shape[i];
    }
    return tensor->rank < 0 ? GE_UNKNOWN : (int64_t)count;
}

/* The size of the data; 0 if the shape is not known. */
static inline size_t ge_tensor_bytes(const ge_tensor *tensor) {
    int64_t count = ge_tensor_count(tensor);
    return count < 0 ? 0 : (size_t)count * ge_type_size(tensor->type);
}

/* An input or output of a graph. */
typedef struct ge_port {
    size_t size;
    const char *name;
    ge_tensor tensor; /* may hold GE_UNKNOWN; `data` is the default of an optional input */
    const char *dimension_names[GE_MAX_RANK]; /* NULL where a dimension has no name */
    double scale; /* real = scale * (stored - zero_point); 0 if the port is not quantised */
    int64_t zero_point;
    int64_t sample_rate; /* in Hz, of the sound that an input takes; 0 if it states none */
} ge_port;

/* ---- Engines: plugins, threads and memory. Any thread may use one. ---- */

typedef struct ge_engine ge_engine;
typedef struct ge_plugin ge_plugin; /* defined in plugin.h */

/* Both functions are called from any thread. `allocate` returns NULL to refuse. */
typedef struct ge_allocator {
    void *(*allocate)(void *user, size_t size, size_t alignment);
    void (*free)(void *user, void *pointer, size_t size);
    void *user;
} ge_allocator;

typedef enum ge_log_level { GE_LOG_WARNING = 1, GE_LOG_INFO = 2 } ge_log_level;

/* What the arrays and `user` pointers refer to must outlive the engine only where noted. */
typedef struct ge_engine_options {
    size_t size;
    int32_t threads;   /* counts the caller; 0 follows the affinity mask and the CPU quota */
    const char *bind;  /* "none" (default), "higher", "mid" or a list such as "0,2-3" */
    bool bind_caller;  /* also pin the thread that creates the engine, to the first CPU */
    bool skip_bundled; /* load nothing from the installed folder or GENGINE_PLUGIN_PATH */
    const char *const *plugin_dirs;  /* more folders of plugins; NULL ends the list */
    const ge_plugin *const *plugins; /* linked-in plugins, which outlive the engine; NULL-ended */
    size_t max_memory;               /* bytes for the engine with all its models and sessions */
    ge_allocator allocator;          /* outlives the engine */
    void (*log)(void *user, ge_log_level level, const char *message); /* from any thread */
    void *log_user;
} ge_engine_options;

/* A plugin that fails to load is logged and left out; that is not an error. */
GE_API ge_status ge_engine_create(const ge_engine_options *options, ge_engine **engine,
                                  ge_error *error);
/* Destroy its models, builders and tensors first. Every destroy function accepts NULL. */
GE_API void ge_engine_destroy(ge_engine *engine);
GE_API int32_t ge_engine_threads(const ge_engine *engine);
/* The endings of the file names of the models that its importers read, such as ".onnx". An index
 * past the last gives NULL. The engine owns them. */
GE_API const char *ge_engine_model_suffix(const ge_engine *engine, size_t index);

/* A device that a delegate has found. It and its strings last for one call of the visitor. The
 * strings may come from a driver, and so hold any bytes. This struct never grows. */
typedef struct ge_device {
    int32_t number; /* the N of "NAME:device=N" */
    const char *name;
    const char *details;  /* such as its kind, memory and driver; may be NULL */
    const char *unusable; /* why the delegate cannot run on it, or NULL */
} ge_device;

/* Called on the thread that asked for the list. It must not use the engine. */
typedef void (*ge_device_visitor)(void *context, const ge_device *device);

/* Visits the devices of one delegate: number `index` of those that list theirs. It first sets
 * `*delegate` to that one's name, which the engine owns, or past the last to NULL. A failure says
 * why the delegate has no devices, or no more. */
GE_API ge_status ge_engine_list_devices(ge_engine *engine, size_t index, const char **delegate,
                                        ge_device_visitor visit, void *context, ge_error *error);

/* ---- Models: compiled and immutable. Any thread may use one. ---- */

typedef struct ge_model ge_model;

enum {
    GE_MODEL_NO_OPTIMIZE = 1 << 0,     /* no optional rewrites, folding or inlining */
    GE_MODEL_REFERENCE = 1 << 1,       /* that, with plain kernels on a sequential interpreter */
    GE_MODEL_STRICT_DELEGATE = 1 << 2, /* a node that no delegate runs is an error */
    GE_MODEL_NO_FILES = 1 << 3,        /* the graph may name no other file */
    /* Weights that no kernel packs stay mapped from their files, to be read on demand and shared
     * between processes. Writing to such a file while the model lives can kill the process. */
    GE_MODEL_MAP_WEIGHTS = 1 << 4
};

/* Every list ends with NULL. */
typedef struct ge_model_options {
    size_t size;
    uint32_t flags;
    const char *weights;              /* a .safetensors file or index, in place of its own */
    const char *const *delegates;     /* "NAME" or "NAME:key=value,...", by priority */
    const char *const *settings;      /* "KEY=VALUE" for plugins, such as "cpu.winograd=0" */
    const char *const *shapes;        /* "INPUT=1x3x224x224" fixes an input's shape */
    const char *const *extra_outputs; /* values of the main graph to output too; "*" for all */
    const char *const *allow_dirs;    /* folders that a model may read from, beside its own */
    const char *const *sample_rates;  /* "INPUT=16000", or "16000" for inputs that state none */
    /* The only outputs to compute, in this order and before the extra ones. Any value of the main
     * graph may be named. */
    const char *const *outputs;
    const char *cache_dir; /* keeps packed weights, for later loads to map; made if need be */
    /* "INPUT=OUTPUT" makes a state of an input that is fed an output of the run before, such as a
     * decoder's cache. A `*` in both names stands for the same text. */
    const char *const *states;
} ge_model_options;

/* Reads a graph file, or any format that an importer plugin knows, and compiles it. Afterwards
 * its files may change or go. */
GE_API ge_status ge_model_load(ge_engine *engine, const char *path, const ge_model_options *options,
                               ge_model **model, ge_error *error);
/* The same from memory, which must outlive the model. Paths in the graph are relative to the
 * working directory, which counts as its folder. */
GE_API ge_status ge_model_load_memory(ge_engine *engine, const void *bytes, size_t size,
                                      const ge_model_options *options, ge_model **model,
                                      ge_error *error);
/* Destroy its sessions first. */
GE_API void ge_model_destroy(ge_model *model);

/* The model owns what these return. An index past the end gives NULL, an unknown name -1. */
GE_API size_t ge_model_input_count(const ge_model *model);
GE_API size_t ge_model_output_count(const ge_model *model);
GE_API const ge_port *ge_model_input(const ge_model *model, size_t index);
GE_API const ge_port *ge_model_output(const ge_model *model, size_t index);
GE_API ptrdiff_t ge_model_find_input(const ge_model *model, const char *name);
GE_API ptrdiff_t ge_model_find_output(const ge_model *model, const char *name);
/* A state's `tensor` has the type and the dimensions that never change, and no data. One inside a
 * Call is named "call/name". */
GE_API size_t ge_model_state_count(const ge_model *model);
GE_API const ge_port *ge_model_state(const ge_model *model, size_t index);
GE_API ptrdiff_t ge_model_find_state(const ge_model *model, const char *name);
/* The paths of the files that the model was read from, the main one first. */
GE_API const char *ge_model_file(const ge_model *model, size_t index);

/* Writes the model at `path` as the graph file `yaml_path`, with its weights beside it in a
 * .safetensors file. Of the options, `weights`, `settings`, `allow_dirs`, `sample_rates`,
 * `outputs`, `states` and GE_MODEL_NO_FILES apply. The setting "quantize.weights=int8", or int4,
 * stores the weights of matrix products in blocks. */
GE_API ge_status ge_model_convert(ge_engine *engine, const char *path,
                                  const ge_model_options *options, const char *yaml_path,
                                  ge_error *error);

/* ---- Sessions: one caller's state, plans, memory and bindings. One thread at a time. ---- */

typedef struct ge_session ge_session;

GE_API ge_status ge_session_create(ge_model *model, ge_session **session, ge_error *error);
GE_API void ge_session_destroy(ge_session *session);

/* Binds an input for all later runs. The struct is copied; the data stays the caller's, is never
 * written, and must be valid during each run. NULL unbinds it, which restores a default. */
GE_API ge_status ge_session_set_input(ge_session *session, size_t index, const ge_tensor *tensor,
                                      ge_error *error);
/* Makes later runs write an output to the caller's buffer, which must not overlap an input. A
 * result of more than `capacity` bytes fails the run. NULL returns to the session's own memory. */
GE_API ge_status ge_session_bind_output(ge_session *session, size_t index, void *data,
                                        size_t capacity, ge_error *error);
/* Runs the model; the calling thread takes part. A failure leaves the state as it was, and the
 * session can run again. */
GE_API ge_status ge_session_run(ge_session *session, ge_error *error);
/* A result of the last run, or NULL if that failed. It is valid until the next run, trim or
 * destroy, and may be set as an input of the next run. */
GE_API const ge_tensor *ge_session_output(const ge_session *session, size_t index);

/* Returns every state to its first value, and random ops to the start of their stream. While a
 * stream is open, that holds from the next frame that is pushed. */
GE_API void ge_session_reset(ge_session *session);
/* Starts the random ops' stream of that seed, which is 0 at first. Not while a stream is open. */
GE_API void ge_session_set_seed(ge_session *session, uint64_t seed);
/* What the next run will read, or NULL past the last index. It is valid until the state is next
 * changed: by a run, a take, a reset or a set. */
GE_API const ge_tensor *ge_session_state(const ge_session *session, size_t index);
/* Copies a value, which must fit ge_model_state, over a state. Not while a stream is open. */
GE_API ge_status ge_session_set_state(ge_session *session, size_t index, const ge_tensor *tensor,
                                      ge_error *error);

/* Later runs, and each frame of a later stream, fail with GE_TIMED_OUT after this long. 0 means
 * never. */
GE_API void ge_session_set_timeout(ge_session *session, double seconds);
/* Ends the run in progress or the open stream, or else the next one, with GE_CANCELLED. Any thread
 * or signal handler may call it. */
GE_API void ge_session_cancel(ge_session *session);
/* Gives cached plans and memory back to the allocator. The state stays. */
GE_API void ge_session_trim(ge_session *session);

/* Gets a value that a gengine.Yield node hands out, on whichever thread of the run that node is.
 * Nodes that run in parallel call it at the same time. `name` lives as long as the model, and
 * `value` until it returns. Of the session's functions it may call only ge_session_cancel. */
typedef void (*ge_listener)(void *user, const char *name, const ge_tensor *value);
/* Hands out the values of later runs and streams; NULL stops that. */
GE_API void ge_session_listen(ge_session *session, ge_listener listener, void *user);

typedef enum ge_event_kind {
    GE_EVENT_NODE = 1,  /* a node ran */
    GE_EVENT_HELP = 2,  /* a worker ran part of another thread's node */
    GE_EVENT_STEAL = 3, /* a worker took a task from another */
    GE_EVENT_WAIT = 4   /* a worker had nothing to do */
} ge_event_kind;

/* The fields from `node` on are for GE_EVENT_NODE and, up to `kernel`, for GE_EVENT_HELP. The
 * strings live as long as the model; the arrays and tensors, until the observer returns. */
typedef struct ge_event {
    size_t size;
    ge_event_kind kind;
    int32_t worker;           /* 0 is the calling thread */
    int64_t start_ns, end_ns; /* CLOCK_MONOTONIC */
    const char *graph;
    const char *node; /* its name, or else that of its first output */
    const char *op;
    const char *kernel;
    uint64_t node_id; /* the same for every run of this node */
    double flops;
    size_t output_count;
    const ge_tensor *const *outputs; /* NULL for one that is skipped */
    const char *const *output_names; /* NULL for one that a rewrite introduced */
    int64_t frame;                   /* its number in a stream, and otherwise -1 */
} ge_event;

/* Called from every thread of a run, at the same time too. */
typedef void (*ge_observer)(void *user, const ge_event *event);
/* Reports the events of later runs and streams; NULL stops that. */
GE_API void ge_session_observe(ge_session *session, ge_observer observer, void *user);

/* ---- Streams: a session's runs, frame after frame, with several in flight. ----
 *
 * Results come in order, with the bits that one run after another would give. While a stream is
 * open its session cannot run, and the session's bound outputs are not used. One thread at a time
 * pushes, and one takes; they may be the same. */

typedef struct ge_stream ge_stream;

enum {
    /* A push does not copy its data, which must last until that frame is taken, dropped or
       discarded. */
    GE_STREAM_BORROW = 1 << 0,
    /* For two threads: a push waits for room, and a take for a push or the close. */
    GE_STREAM_WAIT = 1 << 1,
    /* A push always succeeds at once. If the queue is full it drops the oldest waiting frame. */
    GE_STREAM_LIVE = 1 << 2,
    /* Frames have nothing to do with each other. Each starts from the session's state and leaves
     * it as it is, and one that fails does not end the stream, unless it was cancelled. */
    GE_STREAM_INDEPENDENT = 1 << 3
};

typedef struct ge_stream_options {
    size_t size;
    uint32_t flags;
    int32_t in_flight; /* frames that have started and are not yet taken; 0 follows the threads */
    int32_t queue;     /* frames that may wait beside those; 0 means 4, or 1 if it is live */
    /* Optional: reads or decodes a frame's inputs on the thread that is about to run it, and so in
     * parallel. It sets entries of `inputs`, which start NULL for as pushed, to tensors that last
     * until the frame is taken. A failure is the frame's. */
    ge_status (*load)(void *user, int64_t frame, const ge_tensor **inputs, ge_error *error);
    /* Optional: called by the push that drops a frame. */
    void (*dropped)(void *user, int64_t frame);
    void *user;
} ge_stream_options;

/* The stream owns it, until the next take. */
typedef struct ge_frame {
    size_t size;
    int64_t number;           /* pushes count from 0 */
    int64_t dropped;          /* how many of the frames before it were */
    const ge_tensor *outputs; /* one for each of the model's; NULL if the frame failed */
} ge_frame;

GE_API ge_status ge_stream_create(ge_session *session, const ge_stream_options *options,
                                  ge_stream **stream, ge_error *error);
/* Discards the frames that were not taken, so the state is that after the last good one that was.
 * No push or take may be in progress. Destroy it before its session. */
GE_API void ge_stream_destroy(ge_stream *stream);
/* Adds a frame. `inputs` has an entry for each of the model's; NULL, for one or for all, stands for
 * what the session has bound, which is not copied, or for the default. Inputs that do not fit are
 * an error that leaves the stream as it was, and so is a full queue, with GE_LIMIT. Once a take has
 * reported the failure that ended the stream, so does every push. */
GE_API ge_status ge_stream_push(ge_stream *stream, const ge_tensor *const *inputs, ge_error *error);
/* How many frames can be pushed now without waiting or dropping one. */
GE_API size_t ge_stream_room(ge_stream *stream);
/* Says that no more frames will be pushed. Any thread may; a push that is waiting then fails. */
GE_API void ge_stream_close(ge_stream *stream);
/* Gives the oldest frame once it is done, and works on the stream until then. `*frame` is NULL if
 * every frame has been taken. A frame that fails gives its error and ends the stream: later ones
 * are discarded, and later takes give that error again, with NULL. */
GE_API ge_status ge_stream_take(ge_stream *stream, const ge_frame **frame, ge_error *error);

/* ---- Sources and sinks: frames from and to files and pipes. One thread at a time. ----
 *
 * A path of "-" is standard input or output. Plugins add the formats, and anything else is raw
 * elements. Once warm, a read or a write allocates nothing. After one fails, so do all later ones.
 * docs/sources.md is the guide. */

typedef struct ge_source ge_source;
typedef struct ge_sink ge_sink;

/* The source owns it, and it does not change. */
typedef struct ge_source_info {
    size_t size;
    const char *format;    /* "sound", "y4m", "raw", or another plugin's name for its own */
    ge_tensor frame;       /* the type and shape of every frame, without data */
    bool is_file;          /* a regular file, so a read never waits */
    int64_t frames;        /* how many there are, or GE_UNKNOWN */
    int64_t frame_rate[2]; /* frames a second, as a fraction; 0 and 0 if it is not known */
    int64_t sample_rate;   /* in Hz: the port's, or else that of a sound file, or 0 */
    int64_t channels;      /* in a frame of sound, and otherwise 0 */
    int64_t samples;       /* of each of those channels */
} ge_source_info;

/* Opens a file, a FIFO or "-", to be cut into frames for the input `port`. It never waits. */
GE_API ge_status ge_source_create(ge_engine *engine, const char *path, const ge_port *port,
                                  ge_source **source, ge_error *error);
GE_API void ge_source_destroy(ge_source *source);
/* Waits for the header, unless it has been read, and checks it against the port. */
GE_API ge_status ge_source_describe(ge_source *source, const ge_source_info **info,
                                    ge_error *error);
/* Waits for the next frame, which is valid until the next read. `*frame` is NULL at the end.
 * `padding` may be NULL; it gets how many samples of silence fill each channel of the frame. */
GE_API ge_status ge_source_read(ge_source *source, const ge_tensor **frame, int64_t *padding,
                                ge_error *error);
/* Ends a describe or a read in progress, and all later ones, with GE_CANCELLED. Any thread or
 * signal handler may call it. */
GE_API void ge_source_cancel(ge_source *source);

/* Prepares to write the output `port` in the format that the path's suffix names. For "-" that is
 * the source's, if the output is of its kind. `source` may be NULL, or else has been described, and
 * gives the rates. A `sample_rate` in the port overrides its one. This never waits, and a file that
 * exists stays as it is until the first write. */
GE_API ge_status ge_sink_create(ge_engine *engine, const char *path, const ge_port *port,
                                const ge_source *source, ge_sink **sink, ge_error *error);
/* What was written is a valid file. If nothing was, and it was not closed, it leaves no trace. */
GE_API void ge_sink_destroy(ge_sink *sink);
/* Writes a frame at once. `padding` is that of the source's frame, and sound is cut short by as
 * much. A pipe that has lost its reader gives GE_CANCELLED, in a program that ignores SIGPIPE. */
GE_API ge_status ge_sink_write(ge_sink *sink, const ge_tensor *frame, int64_t padding,
                               ge_error *error);
/* Ends a stream that went well: makes an empty file if there was no frame, and reports what the
 * system only tells on closing. Afterwards the sink can only be destroyed. */
GE_API ge_status ge_sink_close(ge_sink *sink, ge_error *error);
/* From now on, a write that would wait for a pipe's reader fails with GE_CANCELLED. Any thread or
 * signal handler may call it. */
GE_API void ge_sink_cancel(ge_sink *sink);

/* ---- Builders: a graph made by calls, in the terms of a graph file. One thread at a time. ----
 *
 * The first mistake is remembered and reported by ge_model_build. Everything is copied. */

typedef struct ge_builder ge_builder;

/* `opset` 0 means 21. */
GE_API ge_status ge_builder_create(ge_engine *engine, int32_t opset, ge_builder **builder,
                                   ge_error *error);
GE_API void ge_builder_destroy(ge_builder *builder);
/* Later inputs, nodes and outputs go to this subgraph, or with NULL to the main graph. */
GE_API void ge_builder_select(ge_builder *builder, const char *subgraph);
/* `tensor` gives type, shape and any default. A subgraph's input may pass NULL. */
GE_API void ge_builder_add_input(ge_builder *builder, const char *name, const ge_tensor *tensor);
GE_API void ge_builder_add_constant(ge_builder *builder, const char *name, const ge_tensor *tensor);
/* A state that starts as `tensor`, and in the next run holds the value called `next`. */
GE_API void ge_builder_add_state(ge_builder *builder, const char *name, const ge_tensor *tensor,
                                 const char *next);
/* The lists end with NULL, and "" skips an optional operand. `attributes` is NULL or the inside
 * of a YAML flow mapping, such as "axis: 1, keepdims: 0". */
GE_API void ge_builder_add_node(ge_builder *builder, const char *op, const char *const *inputs,
                                const char *const *outputs, const char *attributes);
GE_API void ge_builder_add_output(ge_builder *builder, const char *name);
/* Compiles the graph. Afterwards the builder can only be destroyed. */
GE_API ge_status ge_model_build(ge_builder *builder, const ge_model_options *options,
                                ge_model **model, ge_error *error);

/* ---- Tensors in files and text. Any thread. ---- */

/* Reads a .npy, ONNX .pb, sound or raw .bin/.raw file, or any other file as its bytes. With a
 * `port`, the result has the port's type, sound its sample rate, and a raw file its shape. "-" is
 * standard input, which is read to its end. Free it with ge_tensor_destroy. */
GE_API ge_status ge_tensor_load(ge_engine *engine, const char *path, const ge_port *port,
                                ge_tensor **tensor, ge_error *error);
/* Reads a literal such as "3" or "[[1, 2], [3, 4]]" as a value for `port`. For a port of
 * strings, text is one string as it stands, unless the port takes a list and the text is one. */
GE_API ge_status ge_tensor_parse(ge_engine *engine, const char *text, const ge_port *port,
                                 ge_tensor **tensor, ge_error *error);
/* Writes a .npy file through a temporary one, so a failure leaves an older file whole. */
GE_API ge_status ge_tensor_save(const ge_tensor *tensor, const char *path, ge_error *error);
/* Only for tensors from ge_tensor_load and ge_tensor_parse. */
GE_API void ge_tensor_destroy(ge_tensor *tensor);

/* ---- Reports, as `gengine inspect` and `gengine plugins` print them. Any thread. ---- */

typedef enum ge_report {
    GE_REPORT_SUMMARY = 1, /* text for people; its layout may change */
    GE_REPORT_DETAILS = 2, /* the same with every node of a model, or every op of an engine */
    GE_REPORT_JSON = 3,    /* everything; keys are only ever added */
    GE_REPORT_DOT = 4      /* a model, for Graphviz */
} ge_report;

/* Receives a report piece by piece, and returns false to fail it. */
typedef bool (*ge_writer)(void *user, const char *text, size_t length);

GE_API ge_status ge_model_report(ge_model *model, ge_report report, ge_writer writer, void *user,
                                 ge_error *error);
GE_API ge_status ge_engine_report(ge_engine *engine, ge_report report, ge_writer writer, void *user,
                                  ge_error *error);

#ifdef __cplusplus
}
#endif
#endif
