/* The part of Android's Neural Networks API that the delegate uses, all of feature level 1. The
 * numbers and signatures are those of the NDK's NeuralNetworksTypes.h and NeuralNetworks.h. */
#ifndef GE_DELEGATES_NNAPI_LIBRARY_H
#define GE_DELEGATES_NNAPI_LIBRARY_H

#include "layers/layers.h"

enum {
    NNAPI_FLOAT32 = 0,
    NNAPI_INT32 = 1,
    NNAPI_TENSOR_FLOAT32 = 3,
    NNAPI_TENSOR_INT32 = 4,
    NNAPI_TENSOR_QUANT8_ASYMM = 5
};

enum {
    NNAPI_ADD = 0,
    NNAPI_AVERAGE_POOL_2D = 1,
    NNAPI_CONV_2D = 3,
    NNAPI_DEPTHWISE_CONV_2D = 4,
    NNAPI_MAX_POOL_2D = 17,
    NNAPI_RELU = 19,
    NNAPI_RELU1 = 20,
    NNAPI_RELU6 = 21,
    NNAPI_SOFTMAX = 25
};

enum { NNAPI_FUSED_NONE = 0, NNAPI_FUSED_RELU = 1, NNAPI_FUSED_RELU1 = 2, NNAPI_FUSED_RELU6 = 3 };
enum { NNAPI_PREFER_LOW_POWER = 0, NNAPI_PREFER_FAST_ANSWER = 1, NNAPI_PREFER_SUSTAINED = 2 };

typedef struct nnapi_type {
    int32_t code;
    uint32_t rank;
    const uint32_t *shape;
    float scale;
    int32_t zero;
} nnapi_type;

typedef struct nnapi_model nnapi_model;
typedef struct nnapi_compilation nnapi_compilation;
typedef struct nnapi_execution nnapi_execution;
typedef struct nnapi_event nnapi_event;

/* Each name follows "ANeuralNetworks". An int is a result code, of which 0 is success. */
#define NNAPI_FUNCTIONS(EACH)                                                                      \
    EACH(int, Model_create, nnapi_model **)                                                        \
    EACH(void, Model_free, nnapi_model *)                                                          \
    EACH(int, Model_finish, nnapi_model *)                                                         \
    EACH(int, Model_addOperand, nnapi_model *, const nnapi_type *)                                 \
    EACH(int, Model_setOperandValue, nnapi_model *, int32_t, const void *, size_t)                 \
    EACH(int, Model_addOperation, nnapi_model *, int32_t, uint32_t, const uint32_t *, uint32_t,    \
         const uint32_t *)                                                                         \
    EACH(int, Model_identifyInputsAndOutputs, nnapi_model *, uint32_t, const uint32_t *, uint32_t, \
         const uint32_t *)                                                                         \
    EACH(int, Compilation_create, nnapi_model *, nnapi_compilation **)                             \
    EACH(void, Compilation_free, nnapi_compilation *)                                              \
    EACH(int, Compilation_setPreference, nnapi_compilation *, int32_t)                             \
    EACH(int, Compilation_finish, nnapi_compilation *)                                             \
    EACH(int, Execution_create, nnapi_compilation *, nnapi_execution **)                           \
    EACH(void, Execution_free, nnapi_execution *)                                                  \
    EACH(int, Execution_setInput, nnapi_execution *, int32_t, const nnapi_type *, const void *,    \
         size_t)                                                                                   \
    EACH(int, Execution_setOutput, nnapi_execution *, int32_t, const nnapi_type *, void *, size_t) \
    EACH(int, Execution_startCompute, nnapi_execution *, nnapi_event **)                           \
    EACH(int, Event_wait, nnapi_event *)                                                           \
    EACH(void, Event_free, nnapi_event *)

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define NNAPI_FIELD(RESULT, NAME, ...) RESULT (*NAME)(__VA_ARGS__);

/* The delegate's `self`. */
typedef struct nnapi_library {
    layer_device device;
    void *handle;
    int32_t preference;
    NNAPI_FUNCTIONS(NNAPI_FIELD)
} nnapi_library;

/* The first call that failed. */
typedef struct nnapi_status {
    const char *function;
    int code;
} nnapi_status;

/* Calls a function, unless an earlier one has failed. */
#define NNAPI_CALL(library, status, NAME, ...)                                                     \
    ((status)->code == 0 ? (void)(*(status) = (nnapi_status){#NAME, (library)->NAME(__VA_ARGS__)}) \
                         : (void)0)

ge_status nnapi_report(nnapi_status status, ge_error *error);

/* ---- Models (model.c) ---- */

/* The layers of one step, as a compiled model. */
typedef struct nnapi_segment {
    nnapi_model *model;
    nnapi_compilation *compilation;
    int32_t *buffers; /* of the model's inputs, and then of its outputs */
    int32_t input_count, output_count;
} nnapi_segment;

/* The fused activation for a layer's clamp, or -1. */
int32_t nnapi_activation(const layer *item);
/* Compiles layers `first` to `end - 1`. The model reads the plan's weights until it is freed. */
ge_status nnapi_compile(const nnapi_library *library, layer_plan *plan, int32_t first, int32_t end,
                        nnapi_segment *segment, ge_error *error);

#endif
