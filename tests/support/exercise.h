/* Runs a model of which nothing is known, for the fuzzers and the fault tests. */
#ifndef GE_TESTS_EXERCISE_H
#define GE_TESTS_EXERCISE_H

#include <gengine/kit/container.h>
#include <stdlib.h>

enum { EXERCISE_MOST_INPUTS = 64, EXERCISE_MOST_BYTES = 1 << 20 };

/* Small values that are valid as indices and sizes, or with `is_wild` any bits at all. */
static inline void exercise_fill(const ge_tensor *tensor, bool is_wild, uint32_t seed) {
    size_t size = ge_type_size(tensor->type);
    uint8_t *bytes = tensor->data;
    for (size_t i = 0, end = ge_tensor_bytes(tensor); i < end; i++) {
        seed = seed * 1664525 + 1013904223;
        if (tensor->type == GE_STRING) { /* a wild one may start inside a character */
            static const char text[] = "\xc3\xa9 1.5 An \0word";
            size_t start = is_wild ? seed >> 29 : 3;
            ((ge_string *)tensor->data)[i / size] = (ge_string){text + start, seed >> 16 & 7};
        } else if (is_wild && tensor->type != GE_BOOL) {
            bytes[i] = (uint8_t)(seed >> 24);
        } else if (i % size == 0 && tensor->type == GE_FLOAT32) {
            ((float *)tensor->data)[i / size] = (float)(seed >> 28) / 4 - 2;
        } else if (i % size == 0) {
            bytes[i] = (uint8_t)(i / size % 2 == 0);
        }
    }
}

/* A dimension that varies gets the size `extent`. Containers are empty, and inputs that would be
 * large stay unset. */
static inline ge_tensor exercise_invent(const ge_port *port, int64_t extent) {
    ge_tensor tensor = port->tensor;
    tensor.rank = tensor.rank < 0 ? 0 : tensor.rank;
    for (int32_t axis = 0; axis < tensor.rank; axis++) {
        tensor.shape[axis] = tensor.shape[axis] < 0 ? extent : tensor.shape[axis];
    }
    if (ge_type_is_container(tensor.type)) {
        tensor.shape[0] = 0;
    }
    size_t bytes = ge_tensor_bytes(&tensor);
    tensor.data = bytes <= EXERCISE_MOST_BYTES ? calloc(bytes ? bytes : 1, 1) : NULL;
    return tensor;
}

static inline void exercise_digest(const ge_tensor *tensor, uint64_t *digest) {
    ge_tensor part = {.type = GE_UINT8, .rank = 1};
    if (ge_type_is_container(tensor->type)) {
        for (int64_t offset = 0; ge_container_next(tensor, &offset, &part);) {
            exercise_digest(&part, digest);
        }
    } else if (tensor->type == GE_STRING) {
        for (const ge_string *at = tensor->data, *end = at + ge_tensor_count(tensor); at < end;
             at++) {
            part.data = (void *)at->text;
            part.shape[0] = (int64_t)at->length;
            exercise_digest(&part, digest);
        }
    } else {
        for (size_t byte = 0, end = ge_tensor_bytes(tensor); byte < end; byte++) {
            *digest = *digest * 31 + ((const uint8_t *)tensor->data)[byte];
        }
    }
}

/* Runs once on invented inputs, and hashes every byte of the outputs into `*digest`. A `wild_seed`
 * other than 0 gives arbitrary values, to the inputs with defaults too. */
static inline ge_status exercise_run(const ge_model *model, ge_session *session, int64_t extent,
                                     uint32_t wild_seed, uint64_t *digest, ge_error *error) {
    ge_tensor inputs[EXERCISE_MOST_INPUTS] = {{0}};
    ge_status status = GE_OK;
    for (size_t i = 0; i < EXERCISE_MOST_INPUTS && i < ge_model_input_count(model); i++) {
        const ge_port *port = ge_model_input(model, i);
        if (!port->tensor.data || wild_seed) {
            inputs[i] = exercise_invent(port, extent);
        }
        if (inputs[i].data) {
            exercise_fill(&inputs[i], wild_seed != 0, wild_seed + (uint32_t)i);
        }
        /* Every input is set anew, so that none is left pointing at the last run's memory. */
        ge_status set = ge_session_set_input(session, i, inputs[i].data ? &inputs[i] : NULL,
                                             status == GE_OK ? error : NULL);
        status = status == GE_OK ? set : status;
    }
    status = status == GE_OK ? ge_session_run(session, error) : status;
    for (size_t i = 0; status == GE_OK && i < ge_model_output_count(model); i++) {
        exercise_digest(ge_session_output(session, i), digest);
    }
    for (size_t i = 0; i < EXERCISE_MOST_INPUTS; i++) {
        free(inputs[i].data);
    }
    return status;
}

#endif
