/* What the `xnnpack` and `nnapi` delegates share: a region, at known shapes, lowered to a list of
 * channels-last layers. Transposes and reshapes become views, activations and Q/DQ pairs are fused
 * into their layers, and the host copies what the library cannot read in place. A delegate supplies
 * a layer_backend. */
#ifndef GE_DELEGATES_LAYERS_LAYERS_H
#define GE_DELEGATES_LAYERS_LAYERS_H

#include <gengine/kit/window.h>

#define LAYER_MAX_RANK 6
#define LAYER_EXTRA_BYTES 64 /* readable bytes after each scratch buffer and constant */

typedef enum layer_kind {
    LAYER_CONVOLUTION,
    LAYER_DENSE, /* has the operands and the window of a 1 by 1 convolution */
    LAYER_MAX_POOL,
    LAYER_AVERAGE_POOL, /* never counts padding */
    LAYER_ADD,
    LAYER_SUBTRACT,
    LAYER_MULTIPLY,
    /* From here on, no clamp is fused into a layer. In a division it would hide a NaN. */
    LAYER_DIVIDE,
    LAYER_CLAMP,
    LAYER_SIGMOID,
    LAYER_HARD_SWISH,
    LAYER_LEAKY_RELU,
    LAYER_ELU,
    LAYER_SOFTMAX, /* along the last axis */
    /* From here on, layer_run_on_host runs them. */
    LAYER_COPY,
    LAYER_QUANTIZE,
    LAYER_DEQUANTIZE
} layer_kind;

/* A strided view of a buffer. Only the input of LAYER_COPY need not be contiguous. */
typedef struct layer_operand {
    int32_t buffer;
    ge_type type; /* float32, int8 or uint8 */
    int32_t rank;
    int64_t shape[LAYER_MAX_RANK], strides[LAYER_MAX_RANK];
    float scale; /* real = scale * (stored - zero) */
    int32_t zero;
} layer_operand;

/* The plan owns the arrays. The type is that of the layer's operands. */
typedef struct layer_weights {
    void *values;  /* [filters, height, width, channels of a group] */
    void *bias;    /* float32, or else int32 in units of the input's scale times the filter's */
    float *scales; /* for each filter, if they are quantised */
    int32_t zero;
    float gain; /* at least the L1 norm of every filter, and the magnitude of a float32 bias */
} layer_weights;

typedef struct layer {
    layer_kind kind;
    int32_t input_count;
    layer_operand in[2], out; /* with a window, [batch, height, width, channels] */
    ge_window window;         /* of rank 2, with no more end padding than the windows reach */
    int64_t groups;
    layer_weights weights;
    float low, high; /* the result is clamped to these */
    float alpha;
    int32_t step; /* the first layer of those that run as one unit, with no memory between them */
} layer;

typedef enum layer_storage {
    STORAGE_SCRATCH,
    STORAGE_INPUT,
    STORAGE_OUTPUT,
    STORAGE_CONSTANT
} layer_storage;

typedef struct layer_buffer {
    layer_storage storage;
    size_t location; /* the offset in scratch, or the number of the input or output */
    size_t bytes;
    void *constant;
    int32_t writer, last_reader; /* layers, or -1 */
    int32_t last_copy;           /* the last LAYER_COPY that reads it, or -1 */
    float bound; /* in this run no element's magnitude is greater; NaN if one may be a NaN */
} layer_buffer;

typedef struct layer_plan {
    layer *layers;
    layer_buffer *buffers;
    int32_t layer_count, buffer_count;
    size_t scratch_bytes;
    double flops;
    void *compiled; /* the backend's */
} layer_plan;

typedef struct layer_backend {
    /* NULL, or a reason to refuse. Only the kind, groups, clamp, result's rank and what is known of
     * the window are set. */
    const char *(*refuse)(const layer *match);
    /* Whether the library runs this layer on 8-bit operands. If not, it gets it in float32. */
    bool (*takes_quantized)(const layer *candidate);
    bool is_unsigned_only;
    bool reads_past_end;     /* of its operands, so it cannot be given the caller's buffers */
    bool lacks_unit_pools;   /* so it gets a 1 by 1 pool as a depthwise convolution */
    bool depends_on_threads; /* so that `compile` has to wait for a session */
    /* Sets plan->compiled, and may give layers one `step`. `release` follows even on failure. */
    ge_status (*compile)(void *device, layer_plan *plan, int32_t threads, ge_error *error);
    /* One thread at a time has a plan. GE_UNSUPPORTED leaves this run to the CPU. */
    ge_status (*run)(void *device, const layer_plan *plan, const ge_call *call);
    void (*release)(void *device, layer_plan *plan);
} layer_backend;

/* ---- The callbacks of a ge_delegate, whose `self` starts with a layer_device ---- */

typedef struct layer_device {
    const layer_backend *backend;
} layer_device;

const char *layer_refuse(void *self, const ge_node *node);
ge_status layer_prepare(void *self, const ge_graph *region, void **state, ge_error *error);
ge_status layer_resize(ge_call *call, ge_setup *setup);
ge_status layer_execute(ge_call *call);
void layer_release(void *state);

#define LAYER_CALLBACKS                                                                            \
    .flags = GE_DELEGATE_REENTRANT, .refuse = layer_refuse, .prepare = layer_prepare,              \
    .resize = layer_resize, .execute = layer_execute, .release = layer_release

/* ---- For backends ---- */

void *layer_data(const layer_plan *plan, const ge_call *call, int32_t buffer);
void layer_run_on_host(const layer_plan *plan, const ge_call *call, const layer *item);
/* The bound of a float32 layer's result, from those of its inputs. A Div or a Softmax with an
 * infinite one may yet make a NaN, which only its result can show. */
float layer_bound(const layer *item, float a, float b);
/* Sets a float32 buffer's bound from its data, and returns it. */
float layer_measure(const layer_plan *plan, const ge_call *call, int32_t buffer);
/* Sets the bounds of the step from layer `first` on, just before it runs. False if it may meet a
 * NaN or a value beyond `limit`. */
bool layer_stays_within(const layer_plan *plan, const ge_call *call, int32_t first, float limit);
void layer_free_weights(layer *item);
double layer_flops(const layer *item);
/* A real number as the operand stores it, saturated. */
int32_t layer_quantize(const layer_operand *operand, float value);
/* Sets the message, and returns `status`. */
GE_PRINTF(3, 4) ge_status layer_fail(ge_error *error, ge_status status, const char *format, ...);

static inline int64_t layer_count(const layer_operand *operand) {
    int64_t count = 1;
    for (int32_t i = 0; i < operand->rank; i++) {
        count *= operand->shape[i];
    }
    return count;
}

static inline size_t layer_bytes(const layer_operand *operand) {
    return (size_t)layer_count(operand) * ge_type_size(operand->type);
}

static inline bool layer_same_scale(const layer_operand *a, const layer_operand *b) {
    return a->scale == b->scale && a->zero == b->zero;
}

static inline bool layer_in_range(float ratio, float least, float limit) {
    return ratio >= least && ratio < limit;
}

static inline bool layer_is_on_host(const layer *item) {
    return item->kind >= LAYER_COPY;
}

/* The number of weights in one filter. */
static inline int64_t layer_weight_count(const layer *item) {
    return item->window.kernel[0] * item->window.kernel[1] * (item->in[0].shape[3] / item->groups);
}

#endif
