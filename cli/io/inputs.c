/* Loads, generates and binds inputs. */
#include "io.h"

#include <strings.h>
#include <unistd.h>

static bool points_into(const char *value, const string_list *arguments) {
    for (size_t i = 0; value && i < arguments->count; i++) {
        if ((uintptr_t)value - (uintptr_t)arguments->items[i] <= strlen(arguments->items[i])) {
            return true;
        }
    }
    return false;
}

bool inputs_assign_fed(input_set *inputs, const ge_model *model, const string_list *fed,
                       const string_list *arguments, ge_error *error) {
    inputs->count = ge_model_input_count(model);
    inputs->values = allocate_zeroed(inputs->count, sizeof *inputs->values);
    inputs->is_fed = allocate_zeroed(inputs->count, sizeof *inputs->is_fed);
    inputs->loaded = allocate_zeroed(inputs->count, sizeof *inputs->loaded);
    inputs->random = allocate_zeroed(inputs->count, sizeof *inputs->random);
    string_list all = {0};
    for (size_t i = 0; i < fed->count + arguments->count; i++) {
        string_list_add(&all, i < fed->count ? fed->items[i] : arguments->items[i - fed->count]);
    }
    bool assigned = assign_ports(model, ge_model_input, &all, inputs->values, error);
    free(all.items);
    size_t from_stdin = 0;
    for (size_t i = 0; i < inputs->count; i++) {
        inputs->is_fed[i] = points_into(inputs->values[i], fed);
        from_stdin += inputs->values[i] && strcmp(inputs->values[i], "-") == 0;
    }
    return assigned && (from_stdin <= 1 || fail(error, "only one input can read standard input"));
}

bool inputs_assign(input_set *inputs, const ge_model *model, const string_list *arguments,
                   ge_error *error) {
    return inputs_assign_fed(inputs, model, &(string_list){0}, arguments, error);
}

/* A file called "3" must be written "./3", so that a command means the same in every folder. */
static bool is_literal(const char *value) {
    value += strspn(value, " ");
    const char *word = value + strspn(value, "+-.");
    char *end = NULL;
    (void)strtod(word, &end);
    return (end != word && !*end && !strstr(value, "..")) || strcasecmp(value, "true") == 0 ||
           strcasecmp(value, "false") == 0 || (value[0] == '[' && access(value, F_OK) != 0);
}

bool inputs_load(input_set *inputs, const model_runner *runner, ge_error *error) {
    /* A pipe may keep us waiting, and there is nothing to clean up yet. */
    bool was_deferred = interrupt_defer(false);
    bool loaded = true;
    for (size_t i = 0; loaded && i < inputs->count; i++) {
        const char *value = inputs->is_fed[i] ? NULL : inputs->values[i];
        const ge_port *port = ge_model_input(runner->model, i);
        loaded = !value || (is_literal(value) ? ge_tensor_parse : ge_tensor_load)(
                               runner->engine, value, port, &inputs->loaded[i], error) == GE_OK;
    }
    interrupt_defer(was_deferred);
    return loaded;
}

/* The size that another input gives to a named dimension, or else 1. */
static int64_t dimension_size(const input_set *inputs, const ge_model *model, const char *name) {
    for (size_t i = 0; name && i < inputs->count; i++) {
        const ge_port *port = ge_model_input(model, i);
        const ge_tensor *known = inputs->loaded[i] ? inputs->loaded[i] : &port->tensor;
        for (int32_t axis = 0; axis < known->rank; axis++) {
            const char *other = port->dimension_names[axis];
            if (other && strcmp(name, other) == 0 && known->shape[axis] >= 0) {
                return known->shape[axis];
            }
        }
    }
    return 1;
}

/* Floats lie in [-1, 1). Integers of over 8 bits are 0 or 1, since they may be indices. */
static void fill_random(const ge_tensor *tensor, unsigned short *seed) {
    for (int64_t i = 0, count = ge_tensor_count(tensor); i < count; i++) {
        uint32_t bits = (uint32_t)jrand48(seed);
        double real = bits / 2147483648.0 - 1;
        if (tensor->type == GE_FLOAT32) {
            ((float *)tensor->data)[i] = (float)real;
        } else if (tensor->type == GE_FLOAT64) {
            ((double *)tensor->data)[i] = real;
        } else if (tensor->type == GE_FLOAT16) {
            ((uint16_t *)tensor->data)[i] = (bits >> 16 & 0x87FF) | 0x3000; /* 1/8 to 1/2 */
        } else if (is_quantized(tensor->type)) {
            ((uint8_t *)tensor->data)[i] = bits >> 24;
        } else { /* zeroed and little-endian */
            ((uint8_t *)tensor->data)[i * ge_type_size(tensor->type)] = bits >> 31;
        }
    }
}

bool inputs_randomize(input_set *inputs, const ge_model *model, ge_error *error) {
    unsigned short seed[3] = {1, 2, 3};
    for (size_t i = 0; i < inputs->count; i++) {
        const ge_port *port = ge_model_input(model, i);
        if (inputs->values[i] || port->tensor.data) {
            continue;
        }
        if (port->tensor.rank < 0) {
            return fail(error, "input '%s' has no shape; give it one with --shape, or pass -i",
                        port->name);
        }
        ge_tensor *tensor = &inputs->random[i];
        *tensor = port->tensor;
        size_t bytes = ge_type_size(tensor->type);
        bool overflows = false;
        for (int32_t axis = 0; axis < tensor->rank; axis++) {
            if (tensor->shape[axis] < 0) {
                tensor->shape[axis] = dimension_size(inputs, model, port->dimension_names[axis]);
            }
            overflows |= __builtin_mul_overflow(bytes, tensor->shape[axis], &bytes);
        }
        tensor->data = overflows ? NULL : calloc(bytes ? bytes : 1, 1);
        if (!tensor->data) {
            return fail(error, "no memory for input '%s', of %s", port->name,
                        ge_tensor_text(tensor).text);
        }
        fill_random(tensor, seed);
    }
    return true;
}

bool inputs_bind(const input_set *inputs, const model_runner *runner, ge_error *error) {
    for (size_t i = 0; i < inputs->count; i++) {
        const ge_port *port = ge_model_input(runner->model, i);
        const ge_tensor *tensor = inputs->random[i].data ? &inputs->random[i] : inputs->loaded[i];
        if (!tensor && !inputs->values[i] && !port->tensor.data) {
            return fail(error, "input '%s' has no value; give one as -i %s=VALUE", port->name,
                        port->name);
        }
        if (ge_session_set_input(runner->session, i, tensor, error) != GE_OK) {
            return false;
        }
    }
    return true;
}

void inputs_clear(input_set *inputs) {
    for (size_t i = 0; i < inputs->count; i++) {
        ge_tensor_destroy(inputs->loaded[i]);
        free(inputs->random[i].data);
    }
    free(inputs->values);
    free(inputs->is_fed);
    free(inputs->loaded);
    free(inputs->random);
    *inputs = (input_set){0};
}
