/* Evaluates a graph's arithmetic on shapes, with symbols for the dimensions that vary. */
#include "symbolic.h"

#define MAX_VISITS 64

static ops_symbolic_list evaluate(const ge_value *value, int *visits);

static ops_symbolic_int constant_item(int64_t number) {
    return (ops_symbolic_int){.is_constant = true, .number = number};
}

static ops_symbolic_list unknown_list(int64_t count) {
    ops_symbolic_list list = {.count =
                                  count < 0 || count > GE_MAX_RANK ? GE_UNKNOWN : (int32_t)count};
    for (int32_t i = 0; i < GE_MAX_RANK; i++) {
        list.items[i].number = GE_UNKNOWN;
    }
    return list;
}

static int64_t clamp_position(int64_t position, int64_t length, int64_t least, int64_t most) {
    return ge_clamp(position < 0 ? position + length : position, least, most);
}

ge_range ops_shape_range(const ge_node *node, int32_t rank) {
    int64_t end = ge_node_attribute(node, "end") ? ge_node_int(node, "end") : rank;
    int64_t first = clamp_position(ge_node_int(node, "start"), rank, 0, rank);
    return (ge_range){first, clamp_position(end, rank, first, rank)};
}

int64_t ops_slice_length(int64_t length, int64_t *start, int64_t end, int64_t step) {
    int64_t back = step < 0;
    *start = clamp_position(*start, length, 0, length - back);
    int64_t span = clamp_position(end, length, -back, length - back) - *start;
    if (back) {
        return span < 0 ? (span + 1) / step + 1 : 0;
    }
    return span > 0 ? ge_ceil_div(span, step) : 0;
}

static void evaluate_shape(const ge_node *node, ops_symbolic_list *list) {
    ge_value *value = ge_node_input(node, 0);
    const ge_tensor *tensor = ge_value_tensor(value);
    ge_range axes = ops_shape_range(node, tensor->rank < 0 ? 0 : tensor->rank);
    for (int32_t axis = (int32_t)axes.first; axis < axes.end; axis++) {
        int64_t size = tensor->shape[axis];
        list->items[axis - axes.first] = (ops_symbolic_int){size >= 0, axis, size, value};
    }
}

static void evaluate_concat(const ge_node *node, ops_symbolic_list *list, int *visits) {
    for (int32_t i = 0, count = 0; count < list->count; i++) {
        ops_symbolic_list part = evaluate(ge_node_input(node, i), visits);
        if (part.count < 0 || part.count > list->count - count) {
            return;
        }
        memcpy(list->items + count, part.items, part.count * sizeof *part.items);
        count += part.count;
    }
}

static void evaluate_gather(const ge_node *node, ops_symbolic_list *list, int *visits) {
    ops_symbolic_list source = evaluate(ge_node_input(node, 0), visits);
    ops_symbolic_list indices = evaluate(ge_node_input(node, 1), visits);
    for (int32_t i = 0; i < indices.count; i++) {
        int64_t index = indices.items[i].number;
        if (indices.items[i].is_constant && index >= -source.count && index < source.count) {
            list->items[i] = source.items[index < 0 ? index + source.count : index];
        }
    }
}

/* The one number of an attribute or else of an operand. It stays as it is if there is neither. */
static bool read_bound(const ge_node *node, const char *name, int32_t input, int64_t *bound,
                       int *visits) {
    int32_t count;
    const int64_t *stated = ge_node_ints(node, name, &count);
    if (count == 1 || !ge_node_input(node, input)) {
        *bound = count == 1 ? stated[0] : *bound;
        return true;
    }
    ops_symbolic_list list = evaluate(ge_node_input(node, input), visits);
    *bound = list.items[0].number;
    return list.count == 1 && list.items[0].is_constant;
}

static void evaluate_slice(const ge_node *node, ops_symbolic_list *list, int *visits) {
    ops_symbolic_list source = evaluate(ge_node_input(node, 0), visits);
    int64_t start = 0;
    int64_t end = INT64_MAX;
    int64_t step = 1;
    if (source.count > 0 && read_bound(node, "starts", 1, &start, visits) &&
        read_bound(node, "ends", 2, &end, visits) && read_bound(node, "steps", 4, &step, visits) &&
        step != 0) {
        int64_t count = ops_slice_length(source.count, &start, end, step);
        for (int64_t i = 0; i < count; i++) {
            list->items[i] = source.items[start + i * step];
        }
    }
}

/* A Cast between int32 and int64 is taken to keep a dimension. */
static void evaluate_copy(const ge_node *node, ge_type type, ops_symbolic_list *list, int *visits) {
    ops_symbolic_list source = evaluate(ge_node_input(node, 0), visits);
    for (int32_t i = 0; i < source.count; i++) {
        list->items[i] = source.items[i];
        if (type == GE_INT32 && source.items[i].is_constant) {
            list->items[i].number = (int32_t)source.items[i].number;
        }
    }
}

static ops_symbolic_list evaluate(const ge_value *value, int *visits) {
    const ge_tensor *tensor = ge_value_tensor(value);
    if (!tensor || tensor->rank > 1 || (tensor->type != GE_INT64 && tensor->type != GE_INT32) ||
        ++*visits > MAX_VISITS) {
        return unknown_list(GE_UNKNOWN);
    }
    ops_symbolic_list list = unknown_list(ge_tensor_count(tensor));
    const ge_node *node = list.count > 0 ? ge_value_producer(value) : NULL;
    if (list.count > 0 && ge_value_is_constant(value)) {
        ge_tensor constant = {.data = (void *)ge_value_data(value), .type = tensor->type};
        for (int32_t i = 0; constant.data && i < list.count; i++) {
            list.items[i] = constant_item(ops_load_int(&constant, i));
        }
    } else if (ge_node_is(node, "Shape")) {
        evaluate_shape(node, &list);
    } else if (ge_node_is(node, "Concat")) {
        evaluate_concat(node, &list, visits);
    } else if (ge_node_is(node, "Gather")) {
        evaluate_gather(node, &list, visits);
    } else if (ge_node_is(node, "Slice")) {
        evaluate_slice(node, &list, visits);
    } else if (ge_node_is(node, "Cast") || ge_node_is_reshaping(node)) {
        evaluate_copy(node, tensor->type, &list, visits);
    }
    return list;
}

ops_symbolic_list ops_evaluate_symbolic(const ge_value *value) {
    int visits = 0;
    return evaluate(value, &visits);
}

bool ops_is_symbolic(const ge_value *value) {
    ops_symbolic_list list = ops_evaluate_symbolic(value);
    bool is_known = list.count >= 0;
    for (int32_t i = 0; is_known && i < list.count; i++) {
        is_known = list.items[i].is_constant || list.items[i].value;
    }
    return is_known;
}

ge_status ops_read_symbolic(const ge_call *call, const char *name, int32_t input,
                            ops_symbolic_list *list) {
    ops_int_list stated;
    GE_TRY(ops_read_list(call, name, input, &stated));
    ge_tensor probe;
    GE_TRY(ge_set_rank(call, &probe, stated.count));
    *list = unknown_list(stated.count);
    for (int32_t i = 0; stated.is_known && i < stated.count; i++) {
        list->items[i] = constant_item(stated.items[i]);
    }
    if (!stated.is_known) {
        ops_symbolic_list evaluated = ops_evaluate_symbolic(ge_node_input(call->node, input));
        *list = evaluated.count == stated.count ? evaluated : *list;
    }
    return GE_OK;
}

ge_status ops_read_symbolic_shape(const ge_call *call, int32_t input, ge_tensor *shape) {
    ops_symbolic_list list;
    GE_TRY(ops_read_symbolic(call, "shape", input, &list));
    shape->rank = list.count;
    for (int32_t i = 0; i < list.count; i++) {
        shape->shape[i] = list.items[i].number;
        if (list.items[i].is_constant && shape->shape[i] < 0) {
            return ge_call_fail(call, "the shape has the negative dimension %" PRId64,
                                shape->shape[i]);
        }
    }
    return GE_OK;
}
