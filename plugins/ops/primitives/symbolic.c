/* Evaluates a graph's arithmetic on shapes with symbols for the dimensions that vary. */
#include "symbolic.h"

#define MOST_VISITS 64

static ops_terms trace(const ge_value *value, int *visits);

static ops_term constant_term(int64_t number) {
    return (ops_term){.is_constant = true, .number = number};
}

static ops_terms unknown_terms(int64_t count) {
    ops_terms terms = {.count = count < 0 || count > GE_MAX_RANK ? GE_UNKNOWN : (int32_t)count};
    for (int32_t i = 0; i < GE_MAX_RANK; i++) {
        terms.items[i].number = GE_UNKNOWN;
    }
    return terms;
}

static int64_t clamp_position(int64_t position, int64_t length, int64_t least, int64_t most) {
    return ge_min(ge_max(position < 0 ? position + length : position, least), most);
}

void ops_shape_range(const ge_node *node, int32_t rank, int32_t *first, int32_t *last) {
    int64_t end = ge_node_attribute(node, "end") ? ge_node_int(node, "end") : rank;
    *first = (int32_t)clamp_position(ge_node_int(node, "start"), rank, 0, rank);
    *last = (int32_t)clamp_position(end, rank, *first, rank);
}

int64_t ops_slice_axis(int64_t length, int64_t *start, int64_t end, int64_t step) {
    int64_t back = step < 0;
    *start = clamp_position(*start, length, 0, length - back);
    int64_t span = clamp_position(end, length, -back, length - back) - *start;
    if (back) {
        return span < 0 ? (span + 1) / step + 1 : 0;
    }
    return span > 0 ? (span - 1) / step + 1 : 0;
}

bool ops_is_reshaping(const ge_node *node) {
    return ge_node_is(node, "Reshape") || ge_node_is(node, "Unsqueeze") ||
           ge_node_is(node, "Squeeze") || ge_node_is(node, "Flatten") ||
           ge_node_is(node, "Identity");
}

static void trace_shape(const ge_node *node, ops_terms *terms) {
    ge_value *value = ge_node_input(node, 0);
    const ge_tensor *tensor = ge_value_tensor(value);
    int32_t first = 0;
    int32_t last = 0;
    ops_shape_range(node, tensor->rank < 0 ? 0 : tensor->rank, &first, &last);
    for (int32_t axis = first; axis < last; axis++) {
        int64_t size = tensor->shape[axis];
        terms->items[axis - first] = (ops_term){size >= 0, axis, size, value};
    }
}

static void trace_concat(const ge_node *node, ops_terms *terms, int *visits) {
    for (int32_t i = 0, count = 0; count < terms->count; i++) {
        ops_terms part = trace(ge_node_input(node, i), visits);
        if (part.count < 0 || part.count > terms->count - count) {
            return;
        }
        memcpy(terms->items + count, part.items, part.count * sizeof *part.items);
        count += part.count;
    }
}

static void trace_gather(const ge_node *node, ops_terms *terms, int *visits) {
    ops_terms list = trace(ge_node_input(node, 0), visits);
    ops_terms indices = trace(ge_node_input(node, 1), visits);
    for (int32_t i = 0; i < indices.count; i++) {
        int64_t index = indices.items[i].number;
        if (indices.items[i].is_constant && index >= -list.count && index < list.count) {
            terms->items[i] = list.items[index < 0 ? index + list.count : index];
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
    ops_terms terms = trace(ge_node_input(node, input), visits);
    *bound = terms.items[0].number;
    return terms.count == 1 && terms.items[0].is_constant;
}

static void trace_slice(const ge_node *node, ops_terms *terms, int *visits) {
    ops_terms list = trace(ge_node_input(node, 0), visits);
    int64_t start = 0;
    int64_t end = INT64_MAX;
    int64_t step = 1;
    if (list.count > 0 && read_bound(node, "starts", 1, &start, visits) &&
        read_bound(node, "ends", 2, &end, visits) && read_bound(node, "steps", 4, &step, visits) &&
        step != 0) {
        int64_t count = ops_slice_axis(list.count, &start, end, step);
        for (int64_t i = 0; i < count; i++) {
            terms->items[i] = list.items[start + i * step];
        }
    }
}

/* A Cast between int32 and int64 is taken to keep a dimension. */
static void trace_copy(const ge_node *node, ge_type type, ops_terms *terms, int *visits) {
    ops_terms source = trace(ge_node_input(node, 0), visits);
    for (int32_t i = 0; i < source.count; i++) {
        terms->items[i] = source.items[i];
        if (type == GE_INT32 && source.items[i].is_constant) {
            terms->items[i].number = (int32_t)source.items[i].number;
        }
    }
}

static ops_terms trace(const ge_value *value, int *visits) {
    const ge_tensor *tensor = ge_value_tensor(value);
    if (!tensor || tensor->rank > 1 || (tensor->type != GE_INT64 && tensor->type != GE_INT32) ||
        ++*visits > MOST_VISITS) {
        return unknown_terms(GE_UNKNOWN);
    }
    ops_terms terms = unknown_terms(ge_tensor_count(tensor));
    const ge_node *node = terms.count > 0 ? ge_value_producer(value) : NULL;
    if (terms.count > 0 && ge_value_is_constant(value)) {
        ge_tensor constant = {.data = (void *)ge_value_data(value), .type = tensor->type};
        for (int32_t i = 0; constant.data && i < terms.count; i++) {
            terms.items[i] = constant_term(ops_load_int(&constant, i));
        }
    } else if (ge_node_is(node, "Shape")) {
        trace_shape(node, &terms);
    } else if (ge_node_is(node, "Concat")) {
        trace_concat(node, &terms, visits);
    } else if (ge_node_is(node, "Gather")) {
        trace_gather(node, &terms, visits);
    } else if (ge_node_is(node, "Slice")) {
        trace_slice(node, &terms, visits);
    } else if (ge_node_is(node, "Cast") || ops_is_reshaping(node)) {
        trace_copy(node, tensor->type, &terms, visits);
    }
    return terms;
}

ops_terms ops_trace(const ge_value *value) {
    int visits = 0;
    return trace(value, &visits);
}

bool ops_is_traced(const ge_value *value) {
    ops_terms terms = ops_trace(value);
    bool is_traced = terms.count >= 0;
    for (int32_t i = 0; is_traced && i < terms.count; i++) {
        is_traced = terms.items[i].is_constant || terms.items[i].value;
    }
    return is_traced;
}

ge_status ops_read_terms(const ge_call *call, const char *name, int32_t input, ops_terms *terms) {
    ops_list list;
    GE_TRY(ops_read_list(call, name, input, &list));
    ge_tensor probe;
    GE_TRY(ge_set_rank(call, &probe, list.count));
    *terms = unknown_terms(list.count);
    for (int32_t i = 0; list.is_known && i < list.count; i++) {
        terms->items[i] = constant_term(list.items[i]);
    }
    if (!list.is_known) {
        ops_terms traced = ops_trace(ge_node_input(call->node, input));
        *terms = traced.count == list.count ? traced : *terms;
    }
    return GE_OK;
}

ge_status ops_traced_shape(const ge_call *call, int32_t input, ge_tensor *shape) {
    ops_terms terms;
    GE_TRY(ops_read_terms(call, "shape", input, &terms));
    shape->rank = terms.count;
    for (int32_t i = 0; i < terms.count; i++) {
        shape->shape[i] = terms.items[i].number;
        if (terms.items[i].is_constant && shape->shape[i] < 0) {
            return ge_call_fail(call, "the shape has the negative dimension %" PRId64,
                                shape->shape[i]);
        }
    }
    return GE_OK;
}
