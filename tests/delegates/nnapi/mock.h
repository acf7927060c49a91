/* A strict mock of Android's libneuralnetworks.so. It checks each call against the NDK's reference
 * for feature level 1 and the limits of Android's CPU kernels, and shares no code or header with
 * the delegate. */
#ifndef GE_TESTS_NNAPI_MOCK_H
#define GE_TESTS_NNAPI_MOCK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { FLOAT32 = 0, INT32 = 1, TENSOR_FLOAT32 = 3, TENSOR_INT32 = 4, TENSOR_QUANT8_ASYMM = 5 };
enum {
    ADD = 0,
    AVERAGE_POOL_2D = 1,
    CONV_2D = 3,
    DEPTHWISE_CONV_2D = 4,
    MAX_POOL_2D = 17,
    RELU = 19,
    RELU1 = 20,
    RELU6 = 21,
    SOFTMAX = 25,
    OPERATION_CODES
};

typedef enum role { TEMPORARY, CONSTANT, MODEL_INPUT, MODEL_OUTPUT } role;

typedef struct operand {
    int32_t type;
    uint32_t rank, shape[4];
    float scale;
    int32_t zero;
    role role;
    bool is_written;
    const void *borrowed; /* a long constant, which the application must leave as it is */
    void *copy;           /* of any constant */
} operand;

typedef struct operation {
    int32_t code;
    uint32_t input_count, inputs[11], output;
} operation;

size_t element_count(const operand *item);
/* NULL, or the rule of the reference that the operation breaks. */
const char *check_operation(const operand *operands, const operation *item);
/* On real numbers: `values` has an array for each tensor. */
void compute_operation(const operand *operands, const operation *item, double *const *values);

/* What tests can see and set, as the exported variable `nnapi_mock`. */
typedef struct mock_state {
    _Atomic int live_objects, models;
    _Atomic int computed[OPERATION_CODES][2]; /* by whether it was quantised */
    const char *failing;                      /* a function that is to report OP_FAILED */
} mock_state;

#endif
