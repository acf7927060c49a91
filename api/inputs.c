/* Checks and keeps the inputs that a caller gives for a run. */
#include "base/tensor.h"
#include "session.h"

bool ge_inputs_init(ge_inputs *inputs, ge_model *model, ge_arena *arena) {
    *inputs = (ge_inputs){.model = model,
                          .tensors = ge_arena_allocate(
                              arena, model->input_count + model->state_count, sizeof(ge_tensor)),
                          .is_set = ge_arena_allocate(arena, model->input_count, sizeof(bool))};
    return inputs->tensors && inputs->is_set;
}

static ge_status check_data(const ge_port *port, const char *role, const ge_tensor *tensor,
                            ge_error *error) {
    if (!tensor->data && ge_tensor_count(tensor) > 0) {
        return GE_FAIL(error, GE_INVALID, "%s '%s' has no data", role, port->name);
    }
    if (!ge_is_aligned(tensor->data, tensor->type)) {
        return GE_FAIL(error, GE_INVALID, "the data of %s '%s' is not aligned for %s", role,
                       port->name, ge_type_name(tensor->type));
    }
    const char *flaw = ge_tensor_flaw(tensor);
    return flaw ? GE_FAIL(error, GE_INVALID, "%s '%s' is not valid: %s", role, port->name, flaw)
                : GE_OK;
}

ge_status ge_port_check(const ge_port *port, const char *role, const ge_tensor *tensor,
                        ge_error *error) {
    ge_status status = ge_tensor_check(tensor, error);
    if (status != GE_OK) {
        ge_error_prepend(error, "%s '%s': ", role, port->name);
        return status;
    }
    if (tensor->type != port->tensor.type || !ge_tensor_shapes_agree(tensor, &port->tensor)) {
        return GE_FAIL(error, GE_INVALID, "%s '%s' must be %s, but is %s", role, port->name,
                       ge_tensor_text(&port->tensor).text, ge_tensor_text(tensor).text);
    }
    return check_data(port, role, tensor, error);
}

ge_status ge_inputs_set(ge_inputs *inputs, size_t index, const ge_tensor *tensor, ge_error *error) {
    if (!tensor) {
        inputs->program = inputs->is_set[index] ? NULL : inputs->program;
        inputs->is_set[index] = false;
        return GE_OK;
    }
    const ge_port *port = ge_declared_input(inputs->model, index);
    if (inputs->is_set[index] && ge_tensor_same_shape(&inputs->tensors[index], tensor)) {
        GE_TRY(check_data(port, "input", tensor, error));
    } else {
        GE_TRY(ge_port_check(port, "input", tensor, error));
        inputs->tensors[index] = *tensor;
        inputs->is_set[index] = true;
        inputs->program = NULL;
    }
    /* Kernels may pass the data of an empty tensor to memcpy, which forbids NULL. */
    inputs->tensors[index].data = tensor->data ? tensor->data : inputs;
    return GE_OK;
}

/* Compares one named dimension with the first of its name. */
static ge_status check_dimension(const ge_inputs *inputs, size_t input, int32_t axis,
                                 ge_error *error) {
    const ge_port *ports = inputs->model->inputs;
    const char *name = ports[input].dimension_names[axis];
    for (size_t i = 0; i <= input; i++) {
        for (int32_t j = 0; j < ports[i].tensor.rank; j++) {
            if (!ports[i].dimension_names[j] || strcmp(ports[i].dimension_names[j], name) != 0) {
                continue;
            }
            int64_t first = inputs->tensors[i].shape[j];
            int64_t size = inputs->tensors[input].shape[axis];
            if (first == size) {
                return GE_OK;
            }
            return GE_FAIL(error, GE_INVALID,
                           "dimension '%s' is %" PRId64 " in input '%s', but %" PRId64
                           " in input '%s'",
                           name, first, ports[i].name, size, ports[input].name);
        }
    }
    return GE_OK;
}

static ge_status choose_program(ge_inputs *inputs, const ge_program **program, ge_error *error) {
    ge_model *model = inputs->model;
    *program = model->program;
    for (size_t i = 0; model->has_frozen_defaults && i < model->input_count; i++) {
        if (inputs->is_set[i] && model->inputs[i].tensor.data) {
            return ge_model_general_program(model, program, error);
        }
    }
    return GE_OK;
}

ge_status ge_inputs_check(ge_inputs *inputs, ge_error *error) {
    const ge_model *model = inputs->model;
    const ge_program *program = NULL;
    GE_TRY(choose_program(inputs, &program, error));
    for (size_t i = 0; i < model->input_count; i++) {
        const ge_port *port = &model->inputs[i];
        if (!inputs->is_set[i] && !port->tensor.data && (port->tensor.type & GE_OPTIONAL)) {
            inputs->tensors[i] = (ge_tensor){inputs, port->tensor.type, 1, {0}};
            continue;
        }
        if (!inputs->is_set[i] && !port->tensor.data) {
            return GE_FAIL(error, GE_INVALID, "input '%s' is not set; it must be %s", port->name,
                           ge_tensor_text(&port->tensor).text);
        }
        if (!inputs->is_set[i]) { /* the general program has its own, aligned defaults */
            inputs->tensors[i] =
                program == model->program
                    ? port->tensor
                    : program->graphs.items[0]->inputs.items[i].default_value->tensor;
        }
        for (int32_t axis = 0; model->binds_dimension_names && axis < port->tensor.rank; axis++) {
            if (port->dimension_names[axis]) {
                GE_TRY(check_dimension(inputs, i, axis, error));
            }
        }
    }
    inputs->program = program;
    return GE_OK;
}
