/* Runs the loops of an elementwise op over broadcast operands of any type. */
#include "elementwise.h"

#include "primitives/iterator.h"
#include "primitives/strided_copy.h"

#define BLOCK 256 /* elements converted at a time */
#define LONG_ROW 2048
#define SHORT_ROW 32 /* below this, broadcasting an operand beforehand is faster */

typedef struct map_plan {
    double parameters[2]; /* first, since ops_loop.scalar reads `prepared` as this */
    const ops_loop *loop;
    int32_t operand_count;
    bool converts;
    ge_type types[1 + MAP_OPERANDS]; /* of the loop's result and operands */
    int64_t count;
    double element_ns;
    const ops_copy_plan *broadcasts[MAP_OPERANDS]; /* copies into scratch, at `offsets` */
    size_t offsets[MAP_OPERANDS];
    ops_iterator iterator;
    /* Unless `row_length` is 0, the innermost axis is not the iterator's, and is described here. */
    int64_t row_length, steps[MAP_OPERANDS];
} map_plan;

typedef struct map_job {
    const map_plan *plan;
    const ge_tensor *const *in;
    const char *data[MAP_OPERANDS];
} map_job;

static const ge_type element_types[LOOP_TYPES] = {
    GE_FLOAT32, GE_FLOAT64, GE_INT32, GE_INT64, GE_UINT64, GE_BOOL, GE_UINT8, GE_INT8, GE_STRING};

/* The op's narrowest loop that gives the right result for a type. */
static ops_loop_type choose_loop_type(const ops_map *map, ge_type type) {
    static const ops_loop_type wider[LOOP_TYPES] = {LOOP_FLOAT64, LOOP_FLOAT64, LOOP_INT64,
                                                    LOOP_FLOAT64, LOOP_INT64,   LOOP_INT32,
                                                    LOOP_INT32,   LOOP_INT32};
    ops_loop_type chosen = type == GE_FLOAT16 || type == GE_BFLOAT16 ? LOOP_FLOAT32
                           : ge_type_is_float(type)                  ? LOOP_FLOAT64
                           : type == GE_UINT32                       ? LOOP_INT64
                                                                     : LOOP_INT32;
    for (ops_loop_type exact = 0; exact < LOOP_TYPES; exact++) {
        chosen = element_types[exact] == type ? exact : chosen;
    }
    while (!map->loops[chosen].array) {
        chosen = wider[chosen];
    }
    return chosen;
}

static void choose_loop(map_plan *plan, const ops_map *map, const ge_tensor *const *in,
                        ge_type result) {
    ge_type first = in[map->has_condition]->type;
    ge_type last = in[plan->operand_count - 1]->type;
    ge_type common = ge_type_is_float(first) || ge_type_is_float(last) ? GE_FLOAT64 : GE_INT64;
    ops_loop_type chosen = choose_loop_type(map, first == last ? first : common);
    plan->loop = &map->loops[chosen];
    plan->types[0] = result == GE_BOOL && !map->has_condition ? GE_BOOL : element_types[chosen];
    plan->converts = plan->types[0] != result;
    for (int32_t k = 0; k < plan->operand_count; k++) {
        plan->types[k + 1] = k == 0 && map->has_condition ? GE_BOOL : element_types[chosen];
        plan->converts = plan->converts || plan->types[k + 1] != in[k]->type;
    }
    plan->element_ns = map->element_ns + (plan->converts ? 2 : 0.25);
}

static void init_iterator(map_plan *plan, const ge_tensor *result, const ge_tensor *const *in) {
    ops_iterator_init(&plan->iterator, result);
    for (int32_t k = 0; k < plan->operand_count; k++) {
        ge_broadcast_strides(plan->broadcasts[k] ? result : in[k], result->rank,
                             plan->iterator.strides[k + 1]);
    }
    ops_iterator_coalesce(&plan->iterator);
}

/* Plans to copy each operand that is partly broadcast into scratch, at the result's shape. */
static ge_status plan_broadcasts(ge_call *call, ge_setup *setup, map_plan *plan,
                                 const ge_tensor *const *in) {
    for (int32_t k = 0; k < plan->operand_count; k++) {
        int64_t count = ge_tensor_count(in[k]);
        if (count == 1 || count == plan->count) {
            continue;
        }
        ops_box box = ops_broadcast_box(call->out[0], in[k]);
        plan->broadcasts[k] = ops_plan_copy(call, setup, &box, in[k]->type);
        if (!plan->broadcasts[k]) {
            return GE_NO_MEMORY;
        }
        plan->offsets[k] = setup->scratch_bytes;
        setup->scratch_bytes += ge_round_up(plan->count, 64) * ge_type_size(in[k]->type);
    }
    init_iterator(plan, call->out[0], in);
    return GE_OK;
}

ge_status ops_plan_map(ge_call *call, ge_setup *setup, const ge_tensor *const *in, int32_t count) {
    const ops_map *map = call->state;
    const ge_tensor *result = call->out[0];
    map_plan *plan = ge_call_allocate(call, sizeof *plan);
    if (!plan) {
        return GE_NO_MEMORY;
    }
    call->prepared = plan;
    plan->operand_count = count;
    plan->count = ge_tensor_count(result);
    for (int i = 0; i < 2 && map->parameters[i]; i++) {
        const ge_attribute *attribute = ge_node_attribute(call->node, map->parameters[i]);
        plan->parameters[i] =
            attribute->kind == GE_ATTRIBUTE_FLOAT ? attribute->real : attribute->integer != 0;
    }
    choose_loop(plan, map, in, result->type);
    init_iterator(plan, result, in);
    if (plan->iterator.rank > 1 && plan->iterator.shape[plan->iterator.rank - 1] < SHORT_ROW) {
        GE_TRY(plan_broadcasts(call, setup, plan, in));
    }
    ops_iterator *iterator = &plan->iterator;
    if (iterator->rank > 0 && !plan->converts && iterator->shape[iterator->rank - 1] < LONG_ROW) {
        plan->row_length = iterator->shape[--iterator->rank];
        for (int32_t k = 0; k < count; k++) {
            plan->steps[k] = iterator->strides[k + 1][iterator->rank];
        }
    }
    for (int32_t k = 0; k < count && plan->count > 1; k++) {
        if (ge_tensor_count(in[k]) == plan->count && in[k]->type == result->type) {
            ge_call_alias(call, GE_ALIAS_IN_PLACE, k, 0, 0);
        }
    }
    setup->cost_ns += (plan->count > 1 ? 15 : 2) + (double)plan->count * plan->element_ns;
    setup->flops = (double)plan->count;
    return GE_OK;
}

ge_status ops_prepare_map(ge_call *call, ge_setup *setup) {
    GE_TRY(ops_plan_map(call, setup, call->in, call->in_count));
    const map_plan *plan = call->prepared;
    if (plan->count == 1 && !plan->converts) {
        setup->run = plan->loop->scalar;
    }
    return GE_OK;
}

typedef struct buffer {
    uint64_t wide[BLOCK];
} buffer;

static void repeat_element(buffer *lanes, const void *element, size_t size) {
    if (size == 1) {
        memset(lanes, *(const uint8_t *)element, MAP_LANES);
        return;
    }
    if (size > sizeof(uint64_t)) {
        memmove(lanes, element, size); /* loops over strings read only the first lane */
        return;
    }
    uint64_t word = 0;
    if (size == 4) {
        memcpy(&word, element, 4);
        word |= word << 32;
    } else {
        memcpy(&word, element, 8);
    }
    for (int i = 0; i < MAP_LANES; i++) {
        lanes->wide[i] = word;
    }
}

/* Maps all or part of one row, and converts types where the plan says so. */
static ge_status map_long_row(const ge_call *call, const ops_row *row, const void *context) {
    const map_job *job = context;
    const map_plan *plan = job->plan;
    const ge_tensor *result = call->out[0];
    buffer buffers[1 + MAP_OPERANDS];
    ops_loop_operands lanes = {{buffers, buffers, buffers}, {0}, plan->parameters};
    for (int64_t done = 0, count; done < row->count; done += count) {
        count = plan->converts ? ge_min(BLOCK, row->count - done) : row->count;
        for (int32_t k = 1; k <= plan->operand_count; k++) {
            ge_type type = job->in[k - 1]->type;
            const void *data =
                job->data[k - 1] + (row->start[k] + done * row->step[k]) * ge_type_size(type);
            if (type != plan->types[k]) {
                ops_convert(plan->types[k], &buffers[k], 1, type, data, 1,
                            row->step[k] ? count : 1);
                data = &buffers[k];
            }
            if (row->step[k] == 0) {
                repeat_element(&buffers[k], data, ge_type_size(plan->types[k]));
                data = &buffers[k];
            }
            lanes.data[k - 1] = data;
            lanes.advance[k - 1] = row->step[k] * MAP_LANES;
        }
        void *target = ops_at(result, row->start[0] + done);
        plan->loop->array(result->type == plan->types[0] ? target : buffers, &lanes, count);
        if (result->type != plan->types[0]) {
            ops_convert(result->type, target, 1, plan->types[0], buffers, 1, count);
        }
    }
    return GE_OK;
}

/* Each position of `rows` stands for a row of `row_length` elements, which need no conversion. */
static ge_status map_whole_rows(const ge_call *call, const ops_row *rows, const void *context) {
    const map_job *job = context;
    const map_plan *plan = job->plan;
    buffer buffers[MAP_OPERANDS];
    ops_loop_operands lanes = {{buffers, buffers, buffers}, {0}, plan->parameters};
    for (int64_t i = 0; i < rows->count; i++) {
        for (int32_t k = 0; k < plan->operand_count; k++) {
            size_t size = ge_type_size(plan->types[k + 1]);
            lanes.data[k] = job->data[k] + (rows->start[k + 1] + i * rows->step[k + 1]) * size;
            lanes.advance[k] = plan->steps[k] * MAP_LANES;
            if (plan->steps[k] == 0) {
                repeat_element(&buffers[k], lanes.data[k], size);
                lanes.data[k] = &buffers[k];
            }
        }
        plan->loop->array(ops_at(call->out[0], rows->start[0] + i * rows->step[0]), &lanes,
                          plan->row_length);
    }
    return GE_OK;
}

static void map_range(const ge_call *call, const void *context, int64_t first, int64_t end,
                      void *scratch) {
    (void)scratch;
    const map_job *job = context;
    ops_iterate_range(call, &job->plan->iterator, first, end,
                      job->plan->row_length ? map_whole_rows : map_long_row, job);
}

void ops_apply_map(const ge_call *call, const ge_tensor *const *in) {
    const map_plan *plan = call->prepared;
    map_job job = {.plan = plan, .in = in};
    for (int32_t k = 0; k < plan->operand_count; k++) {
        job.data[k] = in[k]->data;
        if (plan->broadcasts[k]) {
            char *expanded = (char *)call->scratch + plan->offsets[k];
            ops_run_copy(call, plan->broadcasts[k], expanded, in[k]->data);
            job.data[k] = expanded;
        }
    }
    int64_t length = ge_max(plan->row_length, 1);
    ge_parallel_items(call, plan->count / length, plan->element_ns * (double)length, false,
                      map_range, &job);
}

ge_status ops_run_map(ge_call *call) {
    ops_apply_map(call, call->in);
    return GE_OK;
}

ge_status ops_infer_broadcast(ge_call *call) {
    ge_copy_shape(call->out[0], call->in[0]);
    for (int32_t i = 1; i < call->in_count; i++) {
        GE_TRY(ge_broadcast(call, call->out[0], call->in[i]));
    }
    return GE_OK;
}

ge_status ops_expand_old_broadcast(ge_graph *graph, const ge_node *node, const void *data) {
    ge_value *a = ge_node_input(node, 0);
    ge_value *b = ge_node_input(node, 1);
    int32_t rank = ge_value_tensor(a)->rank;
    const ge_tensor *part = ge_value_tensor(b);
    bool is_per_channel = data && part->rank == 1 && rank > 1;
    if (is_per_channel || (ge_node_attribute(node, "axis") && ge_node_int(node, "broadcast"))) {
        int64_t axis = is_per_channel ? 1 : ge_node_int(node, "axis");
        axis = axis < 0 ? axis + rank : axis;
        if (rank < 0 || part->rank < 0 || axis < 0 || axis > rank - part->rank) {
            return ge_graph_fail(graph, GE_INVALID, "%s cannot be placed at axis %" PRId64 " of %s",
                                 GE_SHAPE_TEXT(part), axis, GE_SHAPE_TEXT(ge_value_tensor(a)));
        }
        static const int64_t ends[GE_MAX_RANK] = {-1, -2, -3, -4, -5, -6, -7, -8, -9, -10};
        ge_value *axes = ge_emit_ints(graph, rank - part->rank - axis, ends);
        b = GE_EMIT(graph, "Unsqueeze", b, axes);
    }
    return ops_replace(graph, node, GE_EMIT(graph, ge_node_op(node), a, b));
}
