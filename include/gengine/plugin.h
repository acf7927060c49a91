/* The plugin interface of gengine: ops, kernels, rewrites, importers, file formats and delegates.
 *
 * A plugin does not link libgengine. Every handle that it is given starts with a pointer to the
 * host's function table, and the inline functions below call through that. Of gengine.h, a plugin
 * uses only the types and the inline functions. Structs only ever grow at their end, and the host
 * learns the size that the plugin was built with. The headers in kit/ add helpers on top of this
 * one. docs/plugins.md is the guide.
 */
#ifndef GENGINE_PLUGIN_H
#define GENGINE_PLUGIN_H

#include "gengine.h"

#include <stdarg.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Rises when the host gains something. A host loads every plugin of its own ABI or an older one,
 * and offers it no node and no port of a type that came after its ABI. */
#define GE_ABI_VERSION 7

#define GE_PRINTF(text, first) __attribute__((format(printf, text, first)))

typedef struct ge_host ge_host;
typedef struct ge_registry ge_registry;
typedef struct ge_graph ge_graph;
typedef struct ge_node ge_node;
typedef struct ge_value ge_value;

/* ---- Ops and kernels ---- */

/* What a shape rule or a kernel works on. The host owns it, for the length of the callback.
 *
 *   phase    how often                shapes             in[i]->data
 *   infer    any number of times      may be unknown     `!` operands, if their value is known
 *   create   once a model             may be unknown     constants
 *   prepare  once a shape             known              constants and `!` operands
 *   run      each run, on any thread  known              all
 *
 * A negative dimension is unknown. Two equal dimensions below GE_UNKNOWN are the same size, so a
 * shape rule copies dimensions where it can, and writes GE_UNKNOWN where it cannot tell. */
typedef struct ge_call {
    const ge_host *host;
    const ge_node *node;
    /* Both have an entry for each operand of the schema: NULL where the node leaves one out. */
    const ge_tensor *const *in;
    ge_tensor *const *out;
    int32_t in_count, out_count; /* as the node has them */
    const void *state;    /* the definition's `data`, until create sets it; always that in infer */
    const void *prepared; /* set by prepare */
    void *scratch;        /* run: ge_setup.scratch_bytes, aligned to 64, with any contents */
    int32_t threads;      /* the most threads that ge_parallel_for will use */
    void *reserved;       /* the host's */
    void *session;        /* prepare and run: what open_session made, or NULL. Since ABI 2 */
} ge_call;

typedef ge_status (*ge_callback)(ge_call *call);

/* What prepare tells the planner. It starts zeroed. */
typedef struct ge_setup {
    size_t scratch_bytes;      /* for ge_call.scratch */
    size_t task_scratch_bytes; /* for each thread of a ge_parallel_for */
    double cost_ns;            /* a rough time on one thread; with 0 the host measures it */
    double flops;              /* for reports */
    ge_callback run;           /* replaces the kernel's run at these shapes */
    const char *variant;       /* a static string that replaces the kernel's name in reports */
    /* For what a successful prepare got from elsewhere than ge_call_allocate. It is called with
     * call->prepared when the plan goes, on any thread, and before close_session. Since ABI 2. */
    void (*destroy)(const void *prepared);
} ge_setup;

/* The phases of a kernel. Only `run` is required. It must be re-entrant and allocate nothing, and
 * is not called when every output is known to be empty. This struct never grows. */
typedef struct ge_phases {
    ge_callback run;
    /* GE_UNSUPPORTED hands these shapes to the op's reference kernel, unless that has a `destroy`
     * or an `open_session`. Such an op is never folded either. */
    ge_status (*prepare)(ge_call *call, ge_setup *setup);
    /* GE_UNSUPPORTED hands the node to the kernel of next lower priority. */
    ge_callback create;
    /* For what a successful create got from elsewhere than ge_call_allocate. */
    void (*destroy)(const void *state);
} ge_phases;

/* The phases that came after ge_phases, all optional. Since ABI 2. */
typedef struct ge_more_phases {
    size_t size;
    /* Once for each node in each session, before its first prepare there, on any thread. It sets
     * `*session`, for ge_call.session, or says in `error->message` why it cannot. Runs of one node
     * in one session overlap if its graph is called twice at once. */
    ge_status (*open_session)(const void *state, void **session, ge_error *error);
    void (*close_session)(const void *state, void *session);
} ge_more_phases;

enum {
    /* Call `infer` even if an input's rank is unknown. Otherwise outputs get an unknown rank. */
    GE_OP_INFERS_UNRANKED = 1 << 0,
    /* The outputs depend on nothing but the inputs' types and shapes. */
    GE_OP_READS_SHAPES_ONLY = 1 << 1,
    /* Not folded before GE_STAGE_FUSE, so that delegates and earlier rewrites still see it. */
    GE_OP_FOLDS_LATE = 1 << 2,
    /* Never folded, merged with an equal node or evaluated while planning. */
    GE_OP_IMPURE = 1 << 3,
    /* Made only by rewrites: files cannot name it and the op reference leaves it out. */
    GE_OP_PRIVATE = 1 << 4,
    /* For ops and kernels: create can read constants where they lie in the model's file, aligned
     * for their type or not. They may move afterwards, so it keeps no pointer to them. */
    GE_READS_UNALIGNED = 1 << 5,
    /* Each element of the first output is one of the first input, so a quantised tensor keeps its
     * scale. Any other op states its output's by operands named y_scale and y_zero_point. */
    GE_OP_SELECTS = 1 << 6,
    /* It draws from ge_call_seed. It is then impure, but has no effect: it is dropped if nothing
     * reads it, and does not keep a stream's frames in turn. Since ABI 3. */
    GE_OP_RANDOM = 1 << 7,
    /* For ops and kernels with GE_READS_UNALIGNED: where a float32 constant is stored in 16 bits,
     * create may get it as float16 or bfloat16, which spares widening it. Since ABI 5. */
    GE_READS_HALVES = 1 << 8
};

/* Proposes a change around `node` by adding nodes to `graph` and calling ge_graph_replace.
 * Returning GE_OK without a replacement declines, and drops whatever was added. */
typedef ge_status (*ge_rewriter)(ge_graph *graph, const ge_node *node, const void *data);

/* An op. The four schema strings are lists with spaces between the items:
 *
 *   inputs, outputs  "X:T shape!:int64 bias?:T rest*:T". After a name, `?` is optional, `*` is one
 *                    or more, and `!` says that infer or prepare reads the value. After the colon
 *                    comes a variable of `types`, or a set of types.
 *   types            "T:float|int32". Sets: a type's name, float, signed, unsigned, integer,
 *                    number, any. Those six words never gain a type. Since ABI 3: narrow (bfloat16,
 *                    and the numbers of 8 bits or fewer but int8 and uint8), all (any, narrow and
 *                    string), sequence and optional. Operands with one variable have one type.
 *   attributes       "to:type axis:int=-1 perm?:ints mode:linear|cubic=linear". Kinds: int, float,
 *                    string, type, ints, floats, strings, tensor, graph, or a choice of words.
 *                    Since ABI 3 also file: a path in a graph file, and its bytes as a uint8 tensor
 *                    here; and "ndim:int==1", for a default that is the only value supported. One
 *                    with neither `?` nor a default is required.
 */
typedef struct ge_op {
    const char *name; /* "Relu", or "domain.Name" for an op that is not ONNX's */
    int32_t since;    /* the opset from which it holds, until a later definition; 0 means 1 */
    uint32_t flags;
    const char *inputs, *outputs, *types, *attributes;
    const char *summary; /* one sentence, for the op reference */
    /* Sets each output's rank and shape. They start unknown, with the type that the schema gives;
     * where that leaves a choice, infer sets the type too and needs GE_OP_INFERS_UNRANKED. NULL
     * gives each output the first input's shape. */
    ge_callback infer;
    ge_phases kernel; /* the plain reference kernel */
    /* Defines the op by other ops. It needs no infer and no kernel unless it can decline. */
    ge_rewriter expand;
    const void *data;
    const ge_more_phases *more; /* of `kernel`; may be NULL. Since ABI 2 */
} ge_op;

/* Another kernel for an op, from this plugin or any other. */
typedef struct ge_kernel {
    const char *name;
    const char *op;
    /* The highest is tried first. Reference kernels have 0 and those of `cpu` 100. Above 100, the
     * op is hidden from the rewrites that would fuse it away. */
    int32_t priority;
    uint32_t flags;
    ge_phases phases; /* create can check ge_node_version */
    const void *data;
    const ge_more_phases *more; /* may be NULL. Since ABI 2 */
} ge_kernel;

/* How the planner may overlap an input and an output. It need not, so run works either way. */
typedef enum ge_alias {
    GE_ALIAS_VIEW = 1,    /* the output equals the input's bytes from `offset` on */
    GE_ALIAS_PART = 2,    /* the input equals the output's bytes from `offset` on */
    GE_ALIAS_IN_PLACE = 3 /* the output may overwrite the input, from its start */
} ge_alias;

/* One index of a ge_parallel_for. `scratch` is this thread's ge_setup.task_scratch_bytes. */
typedef void (*ge_task)(void *context, int64_t index, void *scratch);
typedef void (*ge_filler)(void *context, void *memory);

/* ---- Graphs ---- */

typedef enum ge_attribute_kind {
    GE_ATTRIBUTE_INT = 1, /* a type too */
    GE_ATTRIBUTE_FLOAT = 2,
    GE_ATTRIBUTE_STRING = 3,
    GE_ATTRIBUTE_INTS = 4,
    GE_ATTRIBUTE_FLOATS = 5,
    GE_ATTRIBUTE_STRINGS = 6,
    GE_ATTRIBUTE_TENSOR = 7,
    GE_ATTRIBUTE_GRAPH = 8
} ge_attribute_kind;

/* This struct never grows. */
typedef struct ge_attribute {
    const char *name;
    ge_attribute_kind kind;
    int32_t count;   /* of a list */
    int64_t integer; /* an int, a type, or the position of a word among the schema's choices */
    double real;
    /* char[], int64_t[], float[], const char *[], ge_tensor or ge_graph, by kind */
    const void *pointer;
} ge_attribute;

/* A node to add. The host copies all of it. */
typedef struct ge_node_spec {
    size_t size;
    const char *op;
    int32_t opset;           /* picks the op's definition; 0 means 21 */
    const char *name;        /* may be NULL */
    ge_value *const *inputs; /* NULL skips an optional operand */
    int32_t input_count;
    ge_value *const *outputs; /* from ge_graph_add_value, or NULL for new ones without names */
    int32_t output_count;
    const ge_attribute *attributes;
    int32_t attribute_count;
} ge_node_spec;

/* Rewrites of one stage run until nothing changes; then the next stage starts. Any number from
 * GE_STAGE_QUANTIZED up is a stage of its own. The two before that stay active in later ones. */
enum {
    /* Only for ge_model_convert, once, on the model as it was read. The rewriter works as an
     * importer does, and may also call ge_graph_replace. Since ABI 5. */
    GE_STAGE_CONVERT = -100,
    GE_STAGE_LOWER = 0,       /* needed to run at all, so GE_MODEL_NO_OPTIMIZE keeps them */
    GE_STAGE_SIMPLIFY = 100,  /* public ops into public ops; delegates see the result */
    GE_STAGE_QUANTIZED = 200, /* after delegates, with constant DequantizeLinear still there */
    GE_STAGE_FUSE = 300
};

typedef struct ge_rewrite {
    const char *name;
    const char *op; /* the nodes to offer, in dataflow order; NULL offers all */
    int32_t stage;  /* within one, rewrites are tried in the order of registration */
    ge_rewriter apply;
    const void *data;
} ge_rewrite;

typedef struct ge_importer {
    const char *name;
    /* Whether these bytes look like the format. */
    bool (*recognize)(const void *bytes, size_t size);
    /* Fills the empty `graph`. Constants can borrow the bytes. */
    ge_status (*import)(ge_graph *graph, const void *bytes, size_t size);
    /* Optional: reads a file of one tensor, whose name ends in `tensor_suffix`, as a constant
     * that it makes the only output of `graph`. */
    const char *tensor_suffix;
    ge_status (*import_tensor)(ge_graph *graph, const void *bytes, size_t size);
    /* Optional: how a model's file name ends, such as ".onnx". Files are known by their content, so
     * this only helps to find them, and to explain one that is not recognised. Since ABI 6. */
    const char *suffix;
} ge_importer;

/* Reads files of some format, such as sound, as tensors: for ge_tensor_load, and so for an input on
 * the command line, and for a constant's `file`. Both functions are called from any thread, at the
 * same time too. In `port` the type, the rank and any dimension may be unknown. */
typedef struct ge_tensor_reader {
    const char *name;
    /* Whether it takes this file for this port. The readers are asked in the order of loading. */
    bool (*recognize)(const char *path, const void *bytes, size_t size, const ge_port *port);
    /* Makes a constant the only output of the empty `graph`, as an importer would. The host then
     * fits its type and rank to the port, as it does those of a .npy file. */
    ge_status (*read)(ge_graph *graph, const void *bytes, size_t size, const ge_port *port);
} ge_tensor_reader;

/* The file or pipe of one source or sink. The host owns it. Since ABI 2. */
typedef struct ge_io {
    const ge_host *host;
    const ge_registry *registry; /* for ge_registry_log */
    const char *path;
    int64_t length; /* of a regular file, as it was opened or has been written; else GE_UNKNOWN */
    void *state;    /* the format's own; it starts as NULL */
} ge_io;

/* A format of frames, such as sound or video, for sources, sinks or both. The callbacks of one
 * ge_io run on one thread at a time, and `read` and `write` allocate nothing. Since ABI 2. */
typedef struct ge_frame_format {
    const char *name;
    /* Both lists end with NULL, and may be NULL. A source goes by its first bytes, in which '?'
     * stands for any byte and of which 32 are looked at, and then by a suffix such as ".wav". */
    const char *const *signatures, *const *suffixes;

    /* Reads the header, and sets `info->frame` to a known shape, and what else it knows. The frame
     * starts as the port's tensor, whose rank or dimensions may be unknown. */
    ge_status (*open_source)(ge_io *io, const ge_port *port, ge_source_info *info);
    /* Fills `data` with the next frame, and may set `*padding`. At the end it sets `*ended`. */
    ge_status (*read)(ge_io *io, void *data, int64_t *padding, bool *ended);
    /* Optional, as is `close_sink`. Each follows its open, even one that failed. */
    void (*close_source)(ge_io *io);

    /* Checks the port, and writes nothing. Without a source, `source` has only zeros. For the path
     * "-", a failure other than GE_NO_MEMORY chooses raw elements. */
    ge_status (*open_sink)(ge_io *io, const ge_port *port, const ge_source_info *source);
    /* Writes a frame, after the header if it is the first, and leaves a valid file. `frame` is
     * NULL, once, if the sink is closed. */
    ge_status (*write)(ge_io *io, const ge_tensor *frame, int64_t padding);
    void (*close_sink)(ge_io *io);
} ge_frame_format;

enum {
    /* Regions may run at the same time, and one region in several sessions at once. Without it
     * the host makes one call into the delegate at a time. */
    GE_DELEGATE_REENTRANT = 1 << 0,
    /* The host puts shape arithmetic into the regions without asking `refuse`, and computes it for
     * each set of shapes. That is each node with GE_OP_READS_SHAPES_ONLY, and each pure one that
     * reads only such results and constants, and whose shape rule can then tell its shapes. A node
     * whose `!` operand is such a result is offered too. The delegate skips the nodes whose outputs
     * have data in ge_call_region_tensors, and if one is an output of the region, it copies that
     * data there in each run. Since ABI 7. */
    GE_DELEGATE_TAKES_SHAPES = 1 << 1
};

/* A delegate takes over regions of a graph. Callbacks that fail say why in `error->message`. */
typedef struct ge_delegate {
    const char *name;
    const char *summary;
    uint32_t flags;
    /* Once a model, with the user's "key=value" options, NULL-ended. `*self` starts as `data`.
     * GE_UNSUPPORTED declines the whole model. Optional, and so is `finish`. */
    ge_status (*init)(const char *const *options, void **self, ge_error *error);
    void (*finish)(void *self);
    /* NULL takes the node. Anything else is the reason not to, which the host copies. */
    const char *(*refuse)(void *self, const ge_node *node);
    /* Once a region: a graph of taken nodes and their constants, which lives as long as `*state`.
     * Shapes may be unknown. */
    ge_status (*prepare)(void *self, const ge_graph *region, void **state, ge_error *error);
    /* These are a kernel's prepare and run, with the region's inputs and outputs as operands and
     * `*state` as call->state. `resize` is optional. `execute` may return GE_UNSUPPORTED, with its
     * inputs untouched, to leave this run to the CPU. */
    ge_status (*resize)(ge_call *call, ge_setup *setup);
    ge_callback execute;
    void (*release)(void *state);
    void *data;

    /* The rest is optional, and since ABI 2. `start` takes the place of `init`, and also gets the
     * model's main graph, which lasts until `finish`: a handle for ge_graph_log and
     * ge_graph_setting, whose nodes are the host's to change. */
    ge_status (*start)(const ge_graph *model, const char *const *options, void **self,
                       ge_error *error);
    /* Once for each session, before its first resize. All regions get `*session` as call->session.
     * If it fails they fall back to the CPU, as if resize had failed. */
    ge_status (*open_session)(void *self, void **session, ge_error *error);
    void (*close_session)(void *self, void *session);

    /* Optional, for ge_engine_list_devices: calls `visit` for each device, usable or not, or says
     * why there are none. It gets `data`, and needs no model. Since ABI 7. */
    ge_status (*list_devices)(void *data, ge_device_visitor visit, void *context, ge_error *error);
} ge_delegate;

/* ---- The plugin itself ---- */

struct ge_plugin {
    uint32_t abi_version;
    const char *name;
    const char *summary;
    /* Registers what the plugin offers, once for each engine. On failure none of it is kept. */
    ge_status (*init)(ge_registry *registry);
};

#ifdef __cplusplus
#define GE_EXTERN extern "C"
#else
#define GE_EXTERN extern
#endif

#ifdef GE_ONE_TYPE_TABLE
#define GE_DEFINE_TYPE_TABLE                                                                       \
    __attribute__((weak)) const ge_type_info ge_type_table[GE_TYPE_LIMIT] = GE_TYPE_ROWS;
#else
#define GE_DEFINE_TYPE_TABLE
#endif

/* Defines the entry symbol, and `ge_plugin_NAME` for ge_engine_options.plugins. The entry is weak
 * so that several plugins can be linked into one program. */
#define GE_PLUGIN(NAME, SUMMARY, INIT)                                                             \
    GE_DEFINE_TYPE_TABLE                                                                           \
    GE_EXTERN const ge_plugin ge_plugin_##NAME;                                                    \
    const ge_plugin ge_plugin_##NAME = {GE_ABI_VERSION, #NAME, SUMMARY, INIT};                     \
    GE_EXTERN GE_API const ge_plugin *const ge_plugin_entry __attribute__((weak));                 \
    const ge_plugin *const ge_plugin_entry = &ge_plugin_##NAME

typedef enum ge_offer {
    GE_OFFER_OP = 1,
    GE_OFFER_KERNEL = 2,
    GE_OFFER_REWRITE = 3,
    GE_OFFER_IMPORTER = 4,
    GE_OFFER_DELEGATE = 5,
    GE_OFFER_TENSOR_READER = 6,
    GE_OFFER_FRAME_FORMAT = 7
} ge_offer;

/* The host's functions. Call them through the inline functions, which document them. */
struct ge_host {
    size_t size;
    const void *(*extension)(const char *name);
    ge_status (*offer)(ge_registry *, ge_offer, const void *items, size_t count, size_t item_size);
    ge_status (*registry_fail)(ge_registry *, const char *format, va_list);

    ge_status (*call_fail)(const ge_call *, const char *format, va_list);
    void *(*call_allocate)(ge_call *, size_t bytes);
    void (*call_release_input)(ge_call *, int32_t input);
    void (*call_alias)(ge_call *, ge_alias, int32_t input, int32_t output, size_t offset);
    ge_status (*call_allocate_output)(ge_call *, int32_t output, int32_t rank, const int64_t *);
    bool (*call_cancelled)(const ge_call *);
    void (*parallel_for)(const ge_call *, int64_t count, ge_task, void *context);

    const char *(*node_op)(const ge_node *);
    const char *(*node_name)(const ge_node *);
    int32_t (*node_version)(const ge_node *);
    const ge_graph *(*node_graph)(const ge_node *);
    int32_t (*node_input_count)(const ge_node *);
    int32_t (*node_output_count)(const ge_node *);
    ge_value *(*node_input)(const ge_node *, int32_t index);
    ge_value *(*node_output)(const ge_node *, int32_t index);
    const ge_attribute *(*node_attribute)(const ge_node *, const char *name);
    const ge_attribute *(*node_attributes)(const ge_node *, int32_t *count);

    const char *(*value_name)(const ge_value *);
    int32_t (*value_index)(const ge_value *);
    const ge_tensor *(*value_tensor)(const ge_value *);
    bool (*value_is_constant)(const ge_value *);
    const void *(*value_data)(const ge_value *);
    bool (*value_is_output)(const ge_value *);
    const ge_node *(*value_producer)(const ge_value *);
    const ge_node *(*value_reader)(const ge_value *, int32_t index);

    const ge_node *(*graph_node)(const ge_graph *, int32_t index);
    ge_value *(*graph_input)(const ge_graph *, int32_t index);
    ge_value *(*graph_output)(const ge_graph *, int32_t index);
    int32_t (*graph_value_count)(const ge_graph *);
    const char *(*graph_setting)(const ge_graph *, const char *key);

    ge_status (*graph_fail)(ge_graph *, ge_status, const char *format, va_list);
    ge_status (*graph_status)(const ge_graph *);
    void *(*graph_allocate)(ge_graph *, size_t count, size_t item_size);
    ge_value *(*graph_add_value)(ge_graph *, const char *name);
    ge_value *(*graph_add_constant)(ge_graph *, const char *name, const ge_tensor *, bool borrow);
    ge_value *(*graph_new_constant)(ge_graph *, const char *name, ge_tensor *);
    ge_value *(*graph_share_constant)(ge_graph *, const ge_value *constant);
    const ge_node *(*graph_add_node)(ge_graph *, const ge_node_spec *);
    void (*graph_replace)(ge_graph *, const ge_value *old_value, ge_value *new_value);
    ge_value *(*graph_add_input)(ge_graph *, const ge_port *);
    void (*graph_add_output)(ge_graph *, ge_value *, const ge_port *);
    ge_graph *(*graph_add_subgraph)(ge_graph *, const char *name);
    const void *(*graph_map_file)(ge_graph *, const char *path, size_t *size);
    void (*graph_note_missing)(ge_graph *, const char *what);
    ge_value *(*graph_add_optional_input)(ge_graph *, const ge_port *, const ge_value *constant);
    const char *(*graph_set_origin)(ge_graph *, const char *origin);

    void (*registry_log)(const ge_registry *, ge_log_level, const char *format, va_list);
    void (*graph_log)(const ge_graph *, ge_log_level, const char *format, va_list);
    ge_value *(*graph_add_state)(ge_graph *, const ge_port *, const ge_value *constant);
    void (*graph_set_next)(ge_graph *, const ge_value *state, ge_value *next);

    ge_status (*io_fail)(ge_io *, ge_status, const char *format, va_list);
    void *(*io_allocate)(ge_io *, size_t bytes);
    ge_status (*io_read)(ge_io *, void *to, size_t least, size_t most, size_t *got);
    ge_status (*io_write)(ge_io *, const void *bytes, size_t size);
    void (*io_seek)(ge_io *, int64_t offset);

    char *(*call_allocate_text)(const ge_call *, size_t bytes);
    uint64_t (*call_seed)(const ge_call *);

    const void *(*call_cache)(ge_call *, uint64_t recipe, size_t bytes, ge_filler, void *context);

    const void *(*call_share)(ge_call *, uint32_t inputs, uint64_t recipe, size_t bytes, ge_filler,
                              void *context);

    const char *(*graph_cache_dir)(const ge_graph *);
    ge_status (*call_region_tensors)(ge_call *, const ge_tensor **tensors);
    bool (*value_follows_from_shapes)(const ge_value *);
};

#define GE_HOST(handle) (*(const ge_host *const *)(const void *)(handle))

/* -- Registration, in ge_plugin.init. The structs are copied; what they point to must last. -- */

static inline ge_status ge_register_ops(ge_registry *registry, const ge_op *ops, size_t count) {
    return GE_HOST(registry)->offer(registry, GE_OFFER_OP, ops, count, sizeof *ops);
}
static inline ge_status ge_register_kernels(ge_registry *registry, const ge_kernel *kernels,
                                            size_t count) {
    return GE_HOST(registry)->offer(registry, GE_OFFER_KERNEL, kernels, count, sizeof *kernels);
}
static inline ge_status ge_register_rewrites(ge_registry *registry, const ge_rewrite *rewrites,
                                             size_t count) {
    return GE_HOST(registry)->offer(registry, GE_OFFER_REWRITE, rewrites, count, sizeof *rewrites);
}
static inline ge_status ge_register_importer(ge_registry *registry, const ge_importer *importer) {
    return GE_HOST(registry)->offer(registry, GE_OFFER_IMPORTER, importer, 1, sizeof *importer);
}
static inline ge_status ge_register_tensor_reader(ge_registry *registry,
                                                  const ge_tensor_reader *reader) {
    return GE_HOST(registry)->offer(registry, GE_OFFER_TENSOR_READER, reader, 1, sizeof *reader);
}
/* Since ABI 2. */
static inline ge_status ge_register_frame_format(ge_registry *registry,
                                                 const ge_frame_format *format) {
    return GE_HOST(registry)->offer(registry, GE_OFFER_FRAME_FORMAT, format, 1, sizeof *format);
}
static inline ge_status ge_register_delegate(ge_registry *registry, const ge_delegate *delegate) {
    return GE_HOST(registry)->offer(registry, GE_OFFER_DELEGATE, delegate, 1, sizeof *delegate);
}
/* Says why the plugin cannot load. Return the result. */
GE_PRINTF(2, 3)
static inline ge_status ge_registry_fail(ge_registry *registry, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    ge_status status = GE_HOST(registry)->registry_fail(registry, format, arguments);
    va_end(arguments);
    return status;
}
/* Writes a line to the engine's log, from any thread and for as long as the engine lives. In a
 * kernel or a rewriter, ge_graph_log is nearer to hand. Since ABI 2. */
GE_PRINTF(3, 4)
static inline void ge_registry_log(const ge_registry *registry, ge_log_level level,
                                   const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    GE_HOST(registry)->registry_log(registry, level, format, arguments);
    va_end(arguments);
}
/* A named table of further host functions, or NULL if this host lacks it. */
static inline const void *ge_registry_extension(ge_registry *registry, const char *name) {
    return GE_HOST(registry)->extension(name);
}

/* -- Calls, on the thread that the callback runs on -- */

/* Records a message, to which the host adds the node and its place. Return the result. */
GE_PRINTF(2, 3) static inline ge_status ge_call_fail(const ge_call *call, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    ge_status status = call->host->call_fail(call, format, arguments);
    va_end(arguments);
    return status == GE_OK ? GE_INVALID : status;
}
/* Create and prepare: zeroed memory, aligned to 64, that the host frees with the model or the
 * plan. On NULL return GE_NO_MEMORY. */
static inline void *ge_call_allocate(ge_call *call, size_t bytes) {
    return call->host->call_allocate(call, bytes);
}
/* Create: read-only memory, as `fill` writes it into that of ge_call_allocate. With a cache folder
 * it may instead be mapped from an earlier load, without a call of `fill`. So it holds no pointers,
 * and follows from the plugin's build, the node's attributes, input shapes and constants, and
 * `recipe`, which stands for all else, such as settings and the CPU's features. On NULL return
 * GE_NO_MEMORY. Since ABI 4. */
static inline const void *ge_call_cache(ge_call *call, uint64_t recipe, size_t bytes,
                                        ge_filler fill, void *context) {
    return call->host->call_cache(call, recipe, bytes, fill, context);
}
/* Create: the same for memory that follows only from `fill`, `recipe` and some constant inputs,
 * which have their bits set in `inputs`. Nodes that agree in those get the same memory, whatever
 * their ops, as a table of embeddings and the layer that is tied to it can. Since ABI 5. */
static inline const void *ge_call_share(ge_call *call, uint32_t inputs, uint64_t recipe,
                                        size_t bytes, ge_filler fill, void *context) {
    return call->host->call_share(call, inputs, recipe, bytes, fill, context);
}
/* Create: this constant's data, now packed, will not be read again; later its `data` is NULL.
 * After this, prepare may not decline. */
static inline void ge_call_release_input(ge_call *call, int32_t input) {
    call->host->call_release_input(call, input);
}
/* Prepare: allows an overlap. If views and parts that were granted cover all outputs, run is
 * skipped. */
static inline void ge_call_alias(ge_call *call, ge_alias alias, int32_t input, int32_t output,
                                 size_t offset) {
    call->host->call_alias(call, alias, input, output, offset);
}
/* A delegate's resize: the type and shape of every value of the region at these input shapes, by
 * ge_value_index. `data` is not NULL for exactly the values that follow from shapes, empty ones
 * too; it is NULL for inputs and constants. The host owns the array and the data, until resize
 * returns. Since ABI 7. */
static inline ge_status ge_call_region_tensors(ge_call *call, const ge_tensor **tensors) {
    return call->host->call_region_tensors(call, tensors);
}
/* Run: sets the shape and `data` of an output whose shape infer cannot tell, once. */
static inline ge_status ge_call_allocate_output(ge_call *call, int32_t output, int32_t rank,
                                                const int64_t *shape) {
    return call->host->call_allocate_output(call, output, rank, shape);
}
/* Run, and its tasks on any thread: memory for the text of output strings, which the host keeps for
 * as long as it needs. An output may also point into the text of an input, or of the kernel's
 * state. If no output has strings, it is working memory that lasts until run returns. On NULL
 * return GE_NO_MEMORY. Since ABI 3. */
static inline char *ge_call_allocate_text(const ge_call *call, size_t bytes) {
    return call->host->call_allocate_text(call, bytes);
}
/* Run, of an op with GE_OP_RANDOM: 64 random bits for this one run of this node. They follow from
 * the session's seed, the run's number and the calls that led here, whatever the threads do. Since
 * ABI 3. */
static inline uint64_t ge_call_seed(const ge_call *call) {
    return call->host->call_seed(call);
}
/* Run, and its tasks on any thread: whether to give up. A long kernel asks about once a
 * millisecond, and then returns with any status and any output. */
static inline bool ge_call_cancelled(const ge_call *call) {
    return call->host->call_cancelled(call);
}
/* Create and run: calls `task` for 0 to count - 1, on this thread and on idle workers, and waits.
 * A cancelled run leaves indices out. Tasks may not call it again. */
static inline void ge_parallel_for(const ge_call *call, int64_t count, ge_task task,
                                   void *context) {
    call->host->parallel_for(call, count, task, context);
}

/* -- Sources and sinks, in a ge_frame_format's callbacks. The first failure is remembered, and
 *    fails the callback and all later reads and writes. Since ABI 2. -- */

/* Records a message, to which the host adds the path. Return the result. */
GE_PRINTF(3, 4)
static inline ge_status ge_io_fail(ge_io *io, ge_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    ge_status first = io->host->io_fail(io, status, format, arguments);
    va_end(arguments);
    return first == GE_OK ? GE_FAILED : first;
}
/* Zeroed memory that the host frees after the close. On NULL return GE_NO_MEMORY. */
static inline void *ge_io_allocate(ge_io *io, size_t bytes) {
    return io->host->io_allocate(io, bytes);
}
/* Waits for `least` bytes, and takes up to `most` if they are there. `*got` is less than `least`
 * only at the end. A source starts at its first byte, with the signature still to be read. */
static inline ge_status ge_io_read(ge_io *io, void *to, size_t least, size_t most, size_t *got) {
    return io->host->io_read(io, to, least, most, got);
}
/* Writes all of the bytes, unbuffered. If that fails, a file keeps the length that it had. */
static inline ge_status ge_io_write(ge_io *io, const void *bytes, size_t size) {
    return io->host->io_write(io, bytes, size);
}
/* Moves the next read or write, if `io->length` is known. */
static inline void ge_io_seek(ge_io *io, int64_t offset) {
    io->host->io_seek(io, offset);
}

/* -- Reading a graph. The host owns every result. A NULL node or value, a missing name and an
 *    index past the end all give NULL, 0 or false, so that matches can be chained. -- */

/* "" for NULL. */
static inline const char *ge_node_op(const ge_node *node) {
    return node ? GE_HOST(node)->node_op(node) : "";
}
static inline const char *ge_node_name(const ge_node *node) {
    return node ? GE_HOST(node)->node_name(node) : NULL;
}
/* The opset that the node was written for. */
static inline int32_t ge_node_version(const ge_node *node) {
    return node ? GE_HOST(node)->node_version(node) : 0;
}
static inline const ge_graph *ge_node_graph(const ge_node *node) {
    return node ? GE_HOST(node)->node_graph(node) : NULL;
}
static inline int32_t ge_node_input_count(const ge_node *node) {
    return node ? GE_HOST(node)->node_input_count(node) : 0;
}
static inline int32_t ge_node_output_count(const ge_node *node) {
    return node ? GE_HOST(node)->node_output_count(node) : 0;
}
static inline ge_value *ge_node_input(const ge_node *node, int32_t index) {
    return node ? GE_HOST(node)->node_input(node, index) : NULL;
}
static inline ge_value *ge_node_output(const ge_node *node, int32_t index) {
    return node ? GE_HOST(node)->node_output(node, index) : NULL;
}
/* The schema's default stands in for an attribute that the node leaves out. */
static inline const ge_attribute *ge_node_attribute(const ge_node *node, const char *name) {
    return node ? GE_HOST(node)->node_attribute(node, name) : NULL;
}
/* Those that the node states itself, as ge_node_spec takes them. */
static inline const ge_attribute *ge_node_attributes(const ge_node *node, int32_t *count) {
    *count = 0;
    return node ? GE_HOST(node)->node_attributes(node, count) : NULL;
}
/* An int, a type, or the position of a choice. */
static inline int64_t ge_node_int(const ge_node *node, const char *name) {
    const ge_attribute *attribute = ge_node_attribute(node, name);
    return attribute ? attribute->integer : 0;
}
static inline double ge_node_float(const ge_node *node, const char *name) {
    const ge_attribute *attribute = ge_node_attribute(node, name);
    return attribute ? attribute->real : 0;
}
static inline const char *ge_node_string(const ge_node *node, const char *name) {
    const ge_attribute *attribute = ge_node_attribute(node, name);
    return attribute ? (const char *)attribute->pointer : NULL;
}
static inline const int64_t *ge_node_ints(const ge_node *node, const char *name, int32_t *count) {
    const ge_attribute *attribute = ge_node_attribute(node, name);
    *count = attribute ? attribute->count : 0;
    return attribute ? (const int64_t *)attribute->pointer : NULL;
}

static inline const char *ge_value_name(const ge_value *value) {
    return value ? GE_HOST(value)->value_name(value) : NULL;
}
/* Its own number below ge_graph_value_count; -1 for NULL. */
static inline int32_t ge_value_index(const ge_value *value) {
    return value ? GE_HOST(value)->value_index(value) : -1;
}
/* Type and shape, as far as they are known, without data. Importers see only those of inputs and
 * constants. */
static inline const ge_tensor *ge_value_tensor(const ge_value *value) {
    return value ? GE_HOST(value)->value_tensor(value) : NULL;
}
static inline bool ge_value_is_constant(const ge_value *value) {
    return value && GE_HOST(value)->value_is_constant(value);
}
/* A constant's data. It may have to be copied to align it, so ask only for what you read, and
 * expect NULL if memory runs out. */
static inline const void *ge_value_data(const ge_value *value) {
    return value ? GE_HOST(value)->value_data(value) : NULL;
}
/* For a delegate with GE_DELEGATE_TAKES_SHAPES, from `refuse` on: whether the host computes this
 * value from shapes. A constant is not such a value. Since ABI 7. */
static inline bool ge_value_follows_from_shapes(const ge_value *value) {
    return value && GE_HOST(value)->value_follows_from_shapes(value);
}
static inline bool ge_value_is_output(const ge_value *value) {
    return value && GE_HOST(value)->value_is_output(value);
}
static inline const ge_node *ge_value_producer(const ge_value *value) {
    return value ? GE_HOST(value)->value_producer(value) : NULL;
}
/* In no order, and once for each operand that reads the value. */
static inline const ge_node *ge_value_reader(const ge_value *value, int32_t index) {
    return value ? GE_HOST(value)->value_reader(value, index) : NULL;
}

/* For a delegate's region: its nodes, producers first. */
static inline const ge_node *ge_graph_node(const ge_graph *graph, int32_t index) {
    return GE_HOST(graph)->graph_node(graph, index);
}
static inline ge_value *ge_graph_input(const ge_graph *graph, int32_t index) {
    return GE_HOST(graph)->graph_input(graph, index);
}
static inline ge_value *ge_graph_output(const ge_graph *graph, int32_t index) {
    return GE_HOST(graph)->graph_output(graph, index);
}
static inline int32_t ge_graph_value_count(const ge_graph *graph) {
    return GE_HOST(graph)->graph_value_count(graph);
}
/* The VALUE of "KEY=VALUE" in ge_model_options.settings. */
static inline const char *ge_graph_setting(const ge_graph *graph, const char *key) {
    return GE_HOST(graph)->graph_setting(graph, key);
}
/* The absolute path of the model's cache folder, which exists, or NULL if it has none. The model
 * owns the string. Other processes may use the folder at the same time. Since ABI 7. */
static inline const char *ge_graph_cache_dir(const ge_graph *graph) {
    return GE_HOST(graph)->graph_cache_dir(graph);
}
/* As ge_registry_log. A kernel passes ge_node_graph(call->node). Since ABI 2. */
GE_PRINTF(3, 4)
static inline void ge_graph_log(const ge_graph *graph, ge_log_level level, const char *format,
                                ...) {
    va_list arguments;
    va_start(arguments, format);
    GE_HOST(graph)->graph_log(graph, level, format, arguments);
    va_end(arguments);
}

/* -- Changing a graph, in a rewriter or an importer. The first failure is remembered and fails
 *    the callback; from then on these functions do nothing and return NULL. -- */

GE_PRINTF(3, 4)
static inline ge_status ge_graph_fail(ge_graph *graph, ge_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    ge_status first = GE_HOST(graph)->graph_fail(graph, status, format, arguments);
    va_end(arguments);
    return first == GE_OK ? GE_FAILED : first;
}
static inline ge_status ge_graph_status(const ge_graph *graph) {
    return GE_HOST(graph)->graph_status(graph);
}
/* Zeroed working memory, freed when the callback returns. */
static inline void *ge_graph_allocate(ge_graph *graph, size_t count, size_t item_size) {
    return GE_HOST(graph)->graph_allocate(graph, count, item_size);
}
/* A value for a node to produce. Names may be NULL, and need not be unique. */
static inline ge_value *ge_graph_add_value(ge_graph *graph, const char *name) {
    return GE_HOST(graph)->graph_add_value(graph, name);
}
/* Copies the data or, with `borrow`, refers to it, aligned or not. Then it must lie in one of the
 * model's files, or outlive the model. Strings are always copied, with their text. */
static inline ge_value *ge_graph_add_constant(ge_graph *graph, const char *name,
                                              const ge_tensor *tensor, bool borrow) {
    return GE_HOST(graph)->graph_add_constant(graph, name, tensor, borrow);
}
/* Sets `tensor->data` to memory that the caller fills before a node reads the constant. Not for
 * strings. */
static inline ge_value *ge_graph_new_constant(ge_graph *graph, const char *name,
                                              ge_tensor *tensor) {
    return GE_HOST(graph)->graph_new_constant(graph, name, tensor);
}
/* A constant of another graph of the same model, as a value of this one, without a copy. */
static inline ge_value *ge_graph_share_constant(ge_graph *graph, const ge_value *constant) {
    return GE_HOST(graph)->graph_share_constant(graph, constant);
}
/* In a rewriter the outputs have their types and shapes at once, and may be folded to constants.
 * An importer may add nodes in any order; ops that no plugin has are listed in one message. */
static inline const ge_node *ge_graph_add_node(ge_graph *graph, const ge_node_spec *spec) {
    return GE_HOST(graph)->graph_add_node(graph, spec);
}
/* Rewriters: proposes that all that read `old_value` before this callback read `new_value`. The
 * host drops a proposal that makes a cycle, and removes the nodes that are no longer read. */
static inline void ge_graph_replace(ge_graph *graph, const ge_value *old_value,
                                    ge_value *new_value) {
    GE_HOST(graph)->graph_replace(graph, old_value, new_value);
}

/* Importers: a subgraph's input may have GE_TYPE_UNKNOWN and an unknown rank. A default is
 * copied, unless it lies in one of the model's files. */
static inline ge_value *ge_graph_add_input(ge_graph *graph, const ge_port *port) {
    return GE_HOST(graph)->graph_add_input(graph, port);
}
/* Importers: an input whose default is a constant of the model, which must fit the port. The port
 * may leave dimensions or the rank unknown, and then takes other sizes too. Since ABI 2. */
static inline ge_value *ge_graph_add_optional_input(ge_graph *graph, const ge_port *port,
                                                    const ge_value *constant) {
    return GE_HOST(graph)->graph_add_optional_input(graph, port, constant);
}
/* Importers: a state, which starts as a constant of the model. Of the port, the name, scale and
 * zero point are used. Each call of a subgraph has its own copy. Since ABI 2. */
static inline ge_value *ge_graph_add_state(ge_graph *graph, const ge_port *port,
                                           const ge_value *constant) {
    return GE_HOST(graph)->graph_add_state(graph, port, constant);
}
/* Importers: what a state holds in the next run, which must have its type. Without this it stays
 * as it is. Since ABI 2. */
static inline void ge_graph_set_next(ge_graph *graph, const ge_value *state, ge_value *next) {
    GE_HOST(graph)->graph_set_next(graph, state, next);
}
/* Importers: `port` may be NULL; its name, scale and zero point are used. */
static inline void ge_graph_add_output(ge_graph *graph, ge_value *value, const ge_port *port) {
    GE_HOST(graph)->graph_add_output(graph, value, port);
}
/* Importers: an empty graph of the same model, for a `graph` attribute. */
static inline ge_graph *ge_graph_add_subgraph(ge_graph *graph, const char *name) {
    return GE_HOST(graph)->graph_add_subgraph(graph, name);
}
/* Importers: maps a file, for constants to borrow. It must lie in the model's folder, or in one
 * that the user allows. */
static inline const void *ge_graph_map_file(ge_graph *graph, const char *path, size_t *size) {
    return GE_HOST(graph)->graph_map_file(graph, path, size);
}
/* Importers: errors of the nodes that are added from now on, to any graph, start with this text in
 * place of their own op and name, or with NULL no longer. Returns the text before. Since ABI 2. */
static inline const char *ge_graph_set_origin(ge_graph *graph, const char *origin) {
    return GE_HOST(graph)->graph_set_origin(graph, origin);
}
/* Importers: adds an op or a feature to that one message, and lets the import go on. */
static inline void ge_graph_note_missing(ge_graph *graph, const char *what) {
    GE_HOST(graph)->graph_note_missing(graph, what);
}

#ifdef __cplusplus
}
#endif
#endif
