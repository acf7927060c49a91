/* Turns inputs that a caller would feed from the last run's outputs into state.
 *
 * One that grows is kept with that axis first, between two Transposes. Where those cancel, as they
 * do around attention, it grows in place. */
#include "compile.h"

/* The name of the output for an input, or NULL if the request is not for that input. */
static const char *output_for(ge_module *module, const char *request, const char *input) {
    const char *output = strchr(request, '=') + 1;
    size_t length = strlen(input), pattern = (size_t)(output - 1 - request);
    size_t head = strcspn(request, "*="), tail = pattern - ge_min(head + 1, pattern);
    if ((head == pattern ? length != head : length < head + tail) ||
        memcmp(input, request, head) != 0 ||
        memcmp(input + length - tail, output - 1 - tail, tail) != 0) {
        return NULL;
    }
    const char *star = head < pattern ? strchr(output, '*') : NULL;
    const char *name =
        star ? ge_arena_format(&module->arena, "%.*s%.*s%s", (int)(star - output), output,
                               (int)(length - head - tail), input + head, star + 1)
             : output;
    if (!name) {
        ge_module_fail_memory(module);
    }
    return name;
}

/* Moves the axis `from` to the place `to`. Makes a new value if `result` is NULL. */
static ge_value *move_axis(ge_value *value, int32_t rank, int32_t from, int32_t to,
                           ge_value *result) {
    int64_t order[GE_MAX_RANK];
    for (int32_t i = 0, next = 0; i < rank; i++) {
        next += i != to && next == from;
        order[i] = i == to ? from : next++;
    }
    ge_attribute perm = {"perm", GE_ATTRIBUTE_INTS, rank, .pointer = order};
    ge_node_spec spec = {.op = from == to ? "Identity" : "Transpose",
                         .inputs = &value,
                         .input_count = 1,
                         .outputs = result ? &result : NULL,
                         .output_count = 1,
                         .attributes = &perm,
                         .attribute_count = from != to};
    const ge_node *node = ge_ir_add_node(value->graph, &spec);
    return node ? node->outputs[0] : NULL;
}

/* An open first axis is the batch, and the next open one grows. Any other starts as 0 too. */
static ge_status find_first_value(const ge_graph_port *input, ge_tensor *first, int32_t *growing) {
    *first = input->port.tensor;
    *growing = 0;
    for (int32_t axis = 0; axis < first->rank; axis++) {
        if (first->shape[axis] < 0 && axis > 0 && *growing == 0) {
            *growing = axis;
            memmove(first->shape + 1, first->shape, (size_t)axis * sizeof *first->shape);
            first->shape[0] = 0;
        } else if (first->shape[axis] < 0) {
            first->shape[axis] = axis == 0;
        }
    }
    return first->rank >= 0 && ge_type_is_plain(first->type)
               ? GE_OK
               : GE_FAIL(&input->value->graph->module->error, GE_INVALID,
                         "the input '%s' is %s, but such a state needs numbers and a known rank",
                         input->port.name, ge_tensor_text(&input->port.tensor).text);
}

static ge_value *take_output(ge_graph *graph, const char *name) {
    for (int32_t i = 0; i < graph->outputs.count; i++) {
        ge_graph_port *output = &graph->outputs.items[i];
        if (output->port.name && strcmp(output->port.name, name) == 0) {
            ge_value *value = output->value;
            value->output_uses--;
            memmove(output, output + 1, (size_t)(--graph->outputs.count - i) * sizeof *output);
            return value;
        }
    }
    return NULL;
}

static ge_status make_state(ge_graph *graph, int32_t index, const char *output) {
    ge_module *module = graph->module;
    ge_graph_port input = graph->inputs.items[index];
    ge_tensor shape;
    int32_t growing = 0;
    GE_TRY(find_first_value(&input, &shape, &growing));
    ge_value *next = take_output(graph, output);
    if (!next) {
        return GE_FAIL(&module->error, GE_INVALID, "there is no output '%s' to feed the input '%s'",
                       output, input.port.name);
    }
    memmove(&graph->inputs.items[index], &graph->inputs.items[index + 1],
            (size_t)(--graph->inputs.count - index) * sizeof input);
    ge_constant_release(module, input.default_value);
    ge_constant *first = ge_constant_create(module, &shape, false);
    if (first && ge_tensor_count(&shape) > 0) {
        memset(first->tensor.data, 0, ge_tensor_bytes(&shape));
    }
    ge_value *state = first ? ge_ir_add_state(graph, &input.port, first) : NULL;
    ge_constant_release(module, first);
    if (state) {
        input.value->is_input = false;
        input.value->name = NULL;
        input.value->tensor = (ge_tensor){.rank = GE_UNKNOWN};
        move_axis(state, shape.rank, 0, growing, input.value);
        ge_ir_set_output(&graph->states.items[graph->states.count - 1].next,
                         move_axis(next, shape.rank, growing, 0, NULL));
    }
    return module->error.status;
}

ge_status ge_module_make_states(ge_module *module, const char *const *requests) {
    for (; module->error.status == GE_OK && requests && *requests; requests++) {
        ge_graph *graph = module->graphs.items[0];
        if (!strchr(*requests, '=')) {
            return GE_FAIL(&module->error, GE_INVALID, "the state '%s' is not INPUT=OUTPUT",
                           *requests);
        }
        int32_t before = graph->inputs.count;
        for (int32_t i = 0; i < graph->inputs.count;) {
            const char *output = output_for(module, *requests, graph->inputs.items[i].port.name);
            GE_TRY(output ? make_state(graph, i, output) : module->error.status);
            i += !output;
        }
        if (graph->inputs.count == before) {
            return GE_FAIL(&module->error, GE_INVALID, "no input matches the state '%s'",
                           *requests);
        }
    }
    return module->error.status;
}
