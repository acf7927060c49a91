/* The `nnapi` delegate: runs regions through Android's Neural Networks API, where there is one. */
#include "library.h"

#include <dlfcn.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>

/* Limits of Android's own kernels, which run whatever no driver takes. */
#define MAX_AVERAGED 256       /* 8-bit values, which it sums in 16 bits */
#define MAX_BYTE_CHANNELS 2048 /* of an 8-bit pool or depthwise convolution */
#define MAX_BYTE_SOFTMAX 511

#define USUAL_BOUND 0x1p32F /* inputs up to this are sure not to overflow within a model */

ge_status nnapi_report(nnapi_status status, ge_error *error) {
    static const char *const names[] = {
        "",         "OUT_OF_MEMORY", "INCOMPLETE", "UNEXPECTED_NULL",
        "BAD_DATA", "OP_FAILED",     "BAD_STATE",  "UNMAPPABLE"};
    return status.code == 0
               ? GE_OK
               : layer_fail(error, GE_FAILED, "ANeuralNetworks%s gave error %d %s", status.function,
                            status.code,
                            (size_t)status.code < GE_COUNT_OF(names) ? names[status.code] : "");
}

static const char *refuse(const layer *match) {
    if (match->out.rank > 4) {
        return "its rank is above 4";
    }
    switch (match->kind) {
    case LAYER_CONVOLUTION:
        if (match->window.dilation[0] != 1 || match->window.dilation[1] != 1) {
            return "it is dilated";
        }
        for (int32_t axis = 0; axis < 2; axis++) {
            if (match->window.before[axis] >= match->window.kernel[axis] ||
                match->window.after[axis] >= match->window.kernel[axis]) {
                return "its padding is as wide as its filter";
            }
        }
        return match->groups == 1 || match->groups == match->in[0].shape[3]
                   ? NULL
                   : "it has groups, and is not depthwise";
    case LAYER_CLAMP:
        return nnapi_activation(match) > 0 ? NULL
                                           : "its range is not from 0 on, 0 to 6, or -1 to 1";
    case LAYER_MAX_POOL:
    case LAYER_AVERAGE_POOL:
    case LAYER_ADD:
    case LAYER_SOFTMAX:
        return NULL;
    default:
        return "the delegate has no such op";
    }
}

/* Beyond these ranges of scales, Android's fixed-point multipliers fail or lose their bits. */
static bool takes_quantized(const layer *item) {
    const layer_operand *x = &item->in[0];
    const layer_operand *y = &item->out;
    int64_t channels = y->rank > 0 ? y->shape[y->rank - 1] : 1;
    switch (item->kind) {
    case LAYER_CONVOLUTION:
        return layer_in_range(x->scale * item->weights.scales[0] / y->scale, 0x1p-31F, 1) &&
               (item->groups == 1 || channels <= MAX_BYTE_CHANNELS);
    case LAYER_SOFTMAX:
        return y->scale == 1.0F / 256 && y->zero == 0 && x->scale > 0x1p-26F &&
               channels <= MAX_BYTE_SOFTMAX;
    case LAYER_ADD:
        return layer_in_range(x->scale / y->scale, 0x1p-10F, 0x1p14F) &&
               layer_in_range(item->in[1].scale / y->scale, 0x1p-10F, 0x1p14F);
    case LAYER_CLAMP:
        return layer_same_scale(x, y);
    default:
        return layer_same_scale(x, y) && channels <= MAX_BYTE_CHANNELS &&
               (item->kind == LAYER_MAX_POOL ||
                item->window.kernel[0] * item->window.kernel[1] <= MAX_AVERAGED);
    }
}

/* No value inside a model can be measured, so a model ends where its bounds would overflow. */
static bool stays_finite(layer_plan *plan, const layer *item, int32_t first) {
    float bounds[2] = {0, 0};
    for (int32_t i = 0; i < item->input_count; i++) {
        const layer_buffer *input = &plan->buffers[item->in[i].buffer];
        bounds[i] = input->writer >= first || input->constant ? input->bound : USUAL_BOUND;
    }
    float bound = item->out.type == GE_FLOAT32 ? layer_bound(item, bounds[0], bounds[1]) : 0;
    plan->buffers[item->out.buffer].bound = bound;
    return isfinite(bound);
}

/* Within a model an operand has one shape and one scale, so a layer that reads an earlier one's
 * result in another way starts a new model. */
static bool can_join(const layer_plan *plan, const layer *item, int32_t first) {
    bool joins = !layer_is_on_host(item);
    for (int32_t i = 0; i < item->input_count; i++) {
        const layer_operand *x = &item->in[i];
        int32_t writer = plan->buffers[x->buffer].writer;
        const layer_operand *given = writer >= first ? &plan->layers[writer].out : x;
        joins = joins && given->rank == x->rank && layer_same_scale(given, x) &&
                memcmp(given->shape, x->shape, x->rank * sizeof *x->shape) == 0;
    }
    return joins;
}

/* plan->compiled has a segment for each layer, of which those that start a step are used. */
static ge_status compile(void *device, layer_plan *plan, int32_t threads, ge_error *error) {
    (void)threads;
    nnapi_segment *segments = plan->compiled = calloc(plan->layer_count, sizeof *segments);
    for (int32_t first = 0, end; segments && first < plan->layer_count; first = end) {
        end = first + 1;
        if (layer_is_on_host(&plan->layers[first])) {
            continue;
        }
        stays_finite(plan, &plan->layers[first], first);
        while (end < plan->layer_count && can_join(plan, &plan->layers[end], first) &&
               stays_finite(plan, &plan->layers[end], first)) {
            plan->layers[end++].step = first;
        }
        GE_TRY(nnapi_compile(device, plan, first, end, &segments[first], error));
    }
    return segments ? GE_OK : GE_NO_MEMORY;
}

static void release(void *device, layer_plan *plan) {
    const nnapi_library *library = device;
    nnapi_segment *segments = plan->compiled;
    for (int32_t i = 0; segments && i < plan->layer_count; i++) {
        library->Compilation_free(segments[i].compilation);
        library->Model_free(segments[i].model);
        free(segments[i].buffers);
    }
    free(segments);
}

/* An execution can be computed only once, so each run makes its own. */
static nnapi_status run_segment(const nnapi_library *library, const layer_plan *plan,
                                const nnapi_segment *segment, const ge_call *call) {
    nnapi_status status = {0};
    nnapi_execution *execution = NULL;
    nnapi_event *event = NULL;
    NNAPI_CALL(library, &status, Execution_create, segment->compilation, &execution);
    for (int32_t i = 0; i < segment->input_count + segment->output_count; i++) {
        void *data = layer_data(plan, call, segment->buffers[i]);
        size_t bytes = plan->buffers[segment->buffers[i]].bytes;
        if (i < segment->input_count) {
            NNAPI_CALL(library, &status, Execution_setInput, execution, i, NULL, data, bytes);
        } else {
            NNAPI_CALL(library, &status, Execution_setOutput, execution, i - segment->input_count,
                       NULL, data, bytes);
        }
    }
    NNAPI_CALL(library, &status, Execution_startCompute, execution, &event);
    NNAPI_CALL(library, &status, Event_wait, event);
    if (event) {
        library->Event_free(event);
    }
    library->Execution_free(execution);
    return status;
}

/* NNAPI does not say what becomes of a NaN, and Android's own kernels clamp an infinity to the
 * largest float, so a model runs only if it can meet neither. */
static ge_status run(void *device, const layer_plan *plan, const ge_call *call) {
    const nnapi_segment *segments = plan->compiled;
    for (int32_t i = 0; i < plan->layer_count && !ge_call_cancelled(call); i++) {
        ge_error error;
        if (layer_is_on_host(&plan->layers[i])) {
            layer_run_on_host(plan, call, &plan->layers[i]);
        } else if (segments[i].model && !layer_stays_within(plan, call, i, FLT_MAX)) {
            return GE_UNSUPPORTED;
        } else if (segments[i].model &&
                   nnapi_report(run_segment(device, plan, &segments[i], call), &error) != GE_OK) {
            return ge_call_fail(call, "%s", error.message);
        }
    }
    return GE_OK;
}

static ge_status read_options(const char *const *options, const char **path, int32_t *preference,
                              ge_error *error) {
    static const char *const preferences[] = {[NNAPI_PREFER_LOW_POWER] = "prefer=power",
                                              [NNAPI_PREFER_FAST_ANSWER] = "prefer=latency",
                                              [NNAPI_PREFER_SUSTAINED] = "prefer=throughput"};
    static const char key[] = "library=";
    for (; *options; options++) {
        bool is_known = strncmp(*options, key, strlen(key)) == 0;
        *path = is_known ? *options + strlen(key) : *path;
        for (int32_t i = 0; !is_known && i < (int32_t)GE_COUNT_OF(preferences); i++) {
            is_known = strcmp(*options, preferences[i]) == 0;
            *preference = is_known ? i : *preference;
        }
        if (!is_known) {
            return layer_fail(error, GE_INVALID,
                              "'%s' is neither library=FILE nor prefer=power|latency|throughput",
                              *options);
        }
    }
    return GE_OK;
}

static void finish(void *self) {
    nnapi_library *library = self;
    if (library->handle) {
        dlclose(library->handle);
    }
    free(library);
}

/* False if one is missing, with its name in dlerror. */
static bool find_functions(nnapi_library *library) {
    bool is_found = true;
#define FIND(RESULT, NAME, ...)                                                                    \
    is_found = is_found && (*(void **)&library->NAME =                                             \
                                dlsym(library->handle, "ANeuralNetworks" #NAME)) != NULL;
    NNAPI_FUNCTIONS(FIND)
#undef FIND
    return is_found;
}

static ge_status start(const char *const *options, void **self, ge_error *error) {
    static const layer_backend backend = {.refuse = refuse,
                                          .takes_quantized = takes_quantized,
                                          .is_unsigned_only = true,
                                          .compile = compile,
                                          .run = run,
                                          .release = release};
    const char *path = "libneuralnetworks.so";
    int32_t preference = NNAPI_PREFER_FAST_ANSWER;
    GE_TRY(read_options(options, &path, &preference, error));
    nnapi_library *library = malloc(sizeof *library);
    if (!library) {
        return GE_NO_MEMORY;
    }
    *library =
        (nnapi_library){{&backend}, dlopen(path, RTLD_NOW | RTLD_LOCAL), .preference = preference};
    if (!library->handle || !find_functions(library)) {
        const char *why = dlerror();
        layer_fail(error, GE_UNSUPPORTED, "this system has no usable Neural Networks API (%s)",
                   why ? why : path);
        finish(library);
        return GE_UNSUPPORTED;
    }
    *self = library;
    return GE_OK;
}

static ge_status init(ge_registry *registry) {
    static const ge_delegate delegate = {
        .name = "nnapi",
        .summary =
            "Runs convolutions, pools, Add, Relu and Softmax on Android's Neural Networks API.",
        .init = start,
        .finish = finish,
        LAYER_CALLBACKS};
    return ge_register_delegate(registry, &delegate);
}

GE_PLUGIN(nnapi, "a delegate for Android's Neural Networks API", init);
