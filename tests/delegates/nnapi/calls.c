/* The mock's entry points: the order of calls, and the lifetimes of objects and buffers. A broken
 * rule aborts, so that no fallback can hide it. */
#include "mock.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPORT __attribute__((visibility("default")))
#define LONGEST_COPIED_VALUE 128
#define MAX_OPERANDS 4096
#define MAX_OPERATIONS 256
#define OP_FAILED 5

#define REQUIRE(condition, rule) ((condition) ? (void)0 : refuse(__func__, rule))
#define MAY_FAIL()                                                                                 \
    if (nnapi_mock.failing && strcmp(nnapi_mock.failing, __func__) == 0) {                         \
        return OP_FAILED;                                                                          \
    }

EXPORT mock_state nnapi_mock;

typedef struct operand_type {
    int32_t type;
    uint32_t dimension_count;
    const uint32_t *dimensions;
    float scale;
    int32_t zero_point;
} operand_type;

typedef struct model {
    operand operands[MAX_OPERANDS];
    operation operations[MAX_OPERATIONS];
    uint32_t ports[2][MAX_OPERATIONS], port_counts[2]; /* inputs and outputs */
    uint32_t operand_count, operation_count;
    bool is_finished;
    _Atomic int users;
} model;

typedef struct compilation {
    model *source;
    bool is_finished;
    _Atomic int users;
} compilation;

typedef struct execution {
    compilation *source;
    void *buffers[2][MAX_OPERATIONS];
    bool is_started, is_done;
} execution;

typedef struct event {
    execution *source;
} event;

static _Noreturn void refuse(const char *function, const char *rule) {
    fprintf(stderr, "%s breaks the rule: %s\n", function, rule);
    abort();
}

static void *zeroed(size_t bytes) {
    void *memory = calloc(1, bytes);
    REQUIRE(memory, "the mock has memory");
    return memory;
}

static void *create_object(size_t bytes) {
    nnapi_mock.live_objects++;
    return zeroed(bytes);
}

static void free_object(void *object) {
    nnapi_mock.live_objects -= object != NULL;
    free(object);
}

static size_t byte_count(const operand *item) {
    return element_count(item) * (item->type == TENSOR_QUANT8_ASYMM ? 1 : 4);
}

/* ---- Models ---- */

EXPORT int ANeuralNetworksModel_create(model **result) {
    *result = NULL;
    MAY_FAIL()
    *result = create_object(sizeof **result);
    nnapi_mock.models++;
    return 0;
}

EXPORT void ANeuralNetworksModel_free(model *self) {
    REQUIRE(!self || self->users == 0, "a model outlives its compilations");
    for (uint32_t i = 0; self && i < self->operand_count; i++) {
        free(self->operands[i].copy);
    }
    free_object(self);
}

#define REQUIRE_OPEN(self) REQUIRE((self) && !(self)->is_finished, "the object is not finished")

EXPORT int ANeuralNetworksModel_addOperand(model *self, const operand_type *type) {
    MAY_FAIL()
    REQUIRE_OPEN(self);
    REQUIRE(self->operand_count < MAX_OPERANDS, "the model fits the mock");
    if (type->type == FLOAT32 || type->type == INT32) {
        REQUIRE(type->dimension_count == 0 && !type->dimensions, "a scalar has no dimensions");
    } else {
        REQUIRE(type->type >= TENSOR_FLOAT32 && type->type <= TENSOR_QUANT8_ASYMM,
                "the type exists");
        REQUIRE(type->dimension_count >= 1 && type->dimension_count <= 4, "the rank is 1 to 4");
    }
    if (type->type == TENSOR_QUANT8_ASYMM) {
        REQUIRE(type->scale > 0 && type->zero_point >= 0 && type->zero_point <= 255,
                "the scale is positive and the zero point a uint8");
    } else {
        REQUIRE(type->zero_point == 0 && (type->scale == 0 || type->type == TENSOR_INT32),
                "only quantised tensors have a scale");
    }
    operand *item = &self->operands[self->operand_count++];
    *item = (operand){type->type, type->dimension_count, .scale = type->scale,
                      .zero = type->zero_point};
    for (uint32_t i = 0; i < item->rank; i++) {
        REQUIRE(type->dimensions[i] > 0, "each dimension is known");
        item->shape[i] = type->dimensions[i];
    }
    return 0;
}

EXPORT int ANeuralNetworksModel_setOperandValue(model *self, int32_t index, const void *buffer,
                                                size_t length) {
    MAY_FAIL()
    REQUIRE_OPEN(self);
    REQUIRE((uint32_t)index < self->operand_count, "the operand was added");
    operand *item = &self->operands[index];
    REQUIRE(buffer && length == byte_count(item) && item->role == TEMPORARY, "one value fills it");
    item->role = CONSTANT;
    item->copy = memcpy(zeroed(length), buffer, length);
    item->borrowed = length > LONGEST_COPIED_VALUE ? buffer : NULL;
    return 0;
}

EXPORT int ANeuralNetworksModel_addOperation(model *self, int32_t code, uint32_t input_count,
                                             const uint32_t *inputs, uint32_t output_count,
                                             const uint32_t *outputs) {
    MAY_FAIL()
    REQUIRE_OPEN(self);
    REQUIRE(self->operation_count < MAX_OPERATIONS, "the model fits the mock");
    operation *item = &self->operations[self->operation_count++];
    REQUIRE(output_count == 1 && input_count <= sizeof item->inputs / sizeof *inputs,
            "the operation has so many operands");
    *item = (operation){code, input_count, .output = outputs[0]};
    for (uint32_t i = 0; i < input_count; i++) {
        REQUIRE(inputs[i] < self->operand_count && outputs[0] < self->operand_count,
                "operands were added");
        item->inputs[i] = inputs[i];
    }
    return 0;
}

EXPORT int ANeuralNetworksModel_identifyInputsAndOutputs(model *self, uint32_t input_count,
                                                         const uint32_t *inputs,
                                                         uint32_t output_count,
                                                         const uint32_t *outputs) {
    MAY_FAIL()
    REQUIRE_OPEN(self);
    for (int side = 0; side < 2; side++) {
        self->port_counts[side] = side ? output_count : input_count;
        REQUIRE(self->port_counts[side] - 1 < MAX_OPERATIONS, "a model has inputs and outputs");
        for (uint32_t i = 0; i < self->port_counts[side]; i++) {
            uint32_t index = self->ports[side][i] = (side ? outputs : inputs)[i];
            REQUIRE(index < self->operand_count && self->operands[index].role == TEMPORARY,
                    "an operand is at most one of input, output and constant");
            self->operands[index].role = side ? MODEL_OUTPUT : MODEL_INPUT;
        }
    }
    return 0;
}

static bool is_given(const operand *item) {
    return item->role == CONSTANT || item->role == MODEL_INPUT || item->is_written;
}

EXPORT int ANeuralNetworksModel_finish(model *self) {
    MAY_FAIL()
    REQUIRE_OPEN(self);
    REQUIRE(self->port_counts[1] > 0, "its inputs and outputs were identified");
    for (uint32_t i = 0; i < self->operation_count; i++) {
        const operation *item = &self->operations[i];
        for (uint32_t k = 0; k < item->input_count; k++) {
            REQUIRE(is_given(&self->operands[item->inputs[k]]), "what is read has a value");
        }
        REQUIRE(!is_given(&self->operands[item->output]), "an operand is written once");
        self->operands[item->output].is_written = true;
        const char *broken = check_operation(self->operands, item);
        REQUIRE(!broken, broken);
    }
    for (uint32_t i = 0; i < self->operand_count; i++) {
        REQUIRE(is_given(&self->operands[i]), "each operand gets a value");
    }
    self->is_finished = true;
    return 0;
}

/* ---- Compilations ---- */

EXPORT int ANeuralNetworksCompilation_create(model *source, compilation **result) {
    *result = NULL;
    MAY_FAIL()
    REQUIRE(source && source->is_finished, "the model is finished");
    *result = create_object(sizeof **result);
    (*result)->source = source;
    source->users++;
    return 0;
}

EXPORT void ANeuralNetworksCompilation_free(compilation *self) {
    if (self) {
        REQUIRE(self->users == 0, "a compilation outlives its executions");
        self->source->users--;
    }
    free_object(self);
}

EXPORT int ANeuralNetworksCompilation_setPreference(compilation *self, int32_t preference) {
    MAY_FAIL()
    REQUIRE_OPEN(self);
    REQUIRE(preference >= 0 && preference <= 2, "it is a PreferenceCode");
    return 0;
}

EXPORT int ANeuralNetworksCompilation_finish(compilation *self) {
    MAY_FAIL()
    REQUIRE_OPEN(self);
    self->is_finished = true;
    return 0;
}

/* ---- Executions ---- */

EXPORT int ANeuralNetworksExecution_create(compilation *source, execution **result) {
    *result = NULL;
    MAY_FAIL()
    REQUIRE(source && source->is_finished, "the compilation is finished");
    *result = create_object(sizeof **result);
    (*result)->source = source;
    source->users++;
    return 0;
}

EXPORT void ANeuralNetworksExecution_free(execution *self) {
    if (self) {
        REQUIRE(self->is_done == self->is_started, "a started execution is waited for");
        self->source->users--;
    }
    free_object(self);
}

static void bind(execution *self, int side, int32_t index, const void *buffer, size_t length) {
    REQUIRE(self && !self->is_started, "the execution has not started");
    const model *source = self->source->source;
    REQUIRE((uint32_t)index < source->port_counts[side], "the index counts inputs, or outputs");
    REQUIRE(buffer && !self->buffers[side][index] &&
                length == byte_count(&source->operands[source->ports[side][index]]),
            "one buffer of the operand's size is set");
    self->buffers[side][index] = (void *)buffer;
}

EXPORT int ANeuralNetworksExecution_setInput(execution *self, int32_t index,
                                             const operand_type *type, const void *buffer,
                                             size_t length) {
    MAY_FAIL()
    REQUIRE(!type, "the type is the model's");
    bind(self, 0, index, buffer, length);
    return 0;
}

EXPORT int ANeuralNetworksExecution_setOutput(execution *self, int32_t index,
                                              const operand_type *type, void *buffer,
                                              size_t length) {
    MAY_FAIL()
    REQUIRE(!type, "the type is the model's");
    bind(self, 1, index, buffer, length);
    return 0;
}

/* Outputs are spoilt at once and written only in Event_wait, which shows any that overlaps an
 * input or is read too early. */
EXPORT int ANeuralNetworksExecution_startCompute(execution *self, event **result) {
    *result = NULL;
    MAY_FAIL()
    REQUIRE(self && !self->is_started, "an execution is computed once");
    const model *source = self->source->source;
    for (int side = 0; side < 2; side++) {
        for (uint32_t i = 0; i < source->port_counts[side]; i++) {
            REQUIRE(self->buffers[side][i], "each input and output is set");
            if (side == 1) {
                memset(self->buffers[1][i], 0xff,
                       byte_count(&source->operands[source->ports[1][i]]));
            }
        }
    }
    self->is_started = true;
    *result = create_object(sizeof **result);
    (*result)->source = self;
    return 0;
}

static void load(const operand *item, const void *data, double *values) {
    for (size_t i = 0, count = element_count(item); i < count; i++) {
        values[i] = item->type == TENSOR_QUANT8_ASYMM
                        ? (((const uint8_t *)data)[i] - item->zero) * (double)item->scale
                    : item->type == TENSOR_INT32 ? ((const int32_t *)data)[i] * (double)item->scale
                                                 : ((const float *)data)[i];
    }
}

static void store(const operand *item, const double *values, void *data) {
    for (size_t i = 0, count = element_count(item); i < count; i++) {
        if (item->type == TENSOR_FLOAT32) {
            ((float *)data)[i] = (float)values[i];
        } else {
            ((uint8_t *)data)[i] =
                (uint8_t)fmin(fmax(round(values[i] / item->scale) + item->zero, 0), 255);
        }
    }
}

static void compute(const execution *self, const model *source, double **values) {
    for (uint32_t i = 0; i < source->operand_count; i++) {
        const operand *item = &source->operands[i];
        REQUIRE(!item->borrowed || memcmp(item->borrowed, item->copy, byte_count(item)) == 0,
                "a long constant stays as it was");
        if (item->role == CONSTANT && item->rank > 0) {
            load(item, item->copy, values[i]);
        }
    }
    for (uint32_t i = 0; i < source->port_counts[0]; i++) {
        load(&source->operands[source->ports[0][i]], self->buffers[0][i],
             values[source->ports[0][i]]);
    }
    for (uint32_t i = 0; i < source->operation_count; i++) {
        const operation *item = &source->operations[i];
        const operand *result = &source->operands[item->output];
        void *rounded = zeroed(byte_count(result));
        compute_operation(source->operands, item, values);
        store(result, values[item->output], rounded);
        load(result, rounded, values[item->output]);
        free(rounded);
        nnapi_mock.computed[item->code][result->type == TENSOR_QUANT8_ASYMM]++;
    }
    for (uint32_t i = 0; i < source->port_counts[1]; i++) {
        store(&source->operands[source->ports[1][i]], values[source->ports[1][i]],
              self->buffers[1][i]);
    }
}

EXPORT int ANeuralNetworksEvent_wait(event *self) {
    REQUIRE(self, "there is an event");
    self->source->is_done = true;
    MAY_FAIL()
    const model *source = self->source->source->source;
    double **values = zeroed(MAX_OPERANDS * sizeof *values);
    for (uint32_t i = 0; i < source->operand_count; i++) {
        values[i] = zeroed(element_count(&source->operands[i]) * sizeof(double));
    }
    compute(self->source, source, values);
    for (uint32_t i = 0; i < source->operand_count; i++) {
        free(values[i]);
    }
    free(values);
    return 0;
}

EXPORT void ANeuralNetworksEvent_free(event *self) {
    REQUIRE(self, "there is an event");
    free_object(self);
}
