/* Runs the loops of an elementwise op over broadcast operands of any type. */
#include "elementwise.h"

#include "primitives/iterator.h"
#include "primitives/strided_copy.h"

#define BLOCK 256 /* elements converted at a time */
#define LONG_ROW 2048
#define SHORT_ROW 32 /* below this, broadcasting an operand beforehand is faster */

typedef struct map_plan {
    double parameters[2]; /* first, for ops_loop.one */
    const ops_loop *loop;
    int32_t operand_count;
    bool converts;
    ge_type types[1 + MAP_OPERANDS]; /* of the loop's result and operands */
    int64_t count;
    double element_ns;
    const ops_move *spreads[MAP_OPERANDS]; /* into scratch, at `offsets` */
    size_t offsets[MAP_OPERANDS];
    ops_walk walk;
    /* Unless this is 0, the walk is over whole rows of this length, with these steps in them. */
    int64_t row_length, steps[MAP_OPERANDS];
} map_plan;

typedef struct map_job {
    const map_plan *plan;
    const ge_tensor *const *in;
    const char *data[MAP_OPERANDS];
} map_job;

static const ge_type form_types[FORM_COUNT] = {GE_FLOAT32, GE_FLOAT64, GE_INT32,
                                               GE_INT64,   GE_UINT64,  GE_BOOL};

/* The op's narrowest form that gives the right result for a type. */
static ops_form choose_form(const ops_map *map, ge_type type) {
    static const ops_form wider[FORM_COUNT] = {FORM_FLOAT64, FORM_FLOAT64, FORM_INT64,
                                               FORM_FLOAT64, FORM_INT64,   FORM_INT32};
    ops_form form = type == GE_FLOAT16 ? FORM_FLOAT32 : type == GE_UINT32 ? FORM_INT64 : FORM_INT32;
    for (ops_form exact = 0; exact < FORM_COUNT; exact++) {
        form = form_types[exact] == type ? exact : form;
    }
    while (!map->loops[form].many) {
        form = wider[form];
    }
    return form;
}

static void choose_loop(map_plan *plan, const ops_map *map, const ge_tensor *const *in,
                        ge_type result) {
    ge_type first = in[map->has_condition]->type;
    ge_type last = in[plan->operand_count - 1]->type;
    ge_type common = ge_type_is_float(first) || ge_type_is_float(last) ? GE_FLOAT64 : GE_INT64;
    ops_form form = choose_form(map, first == last ? first : common);
    plan->loop = &map->loops[form];
    plan->types[0] = result == GE_BOOL && !map->has_condition ? GE_BOOL : form_types[form];
    plan->converts = plan->types[0] != result;
    for (int32_t k = 0; k < plan->operand_count; k++) {
        plan->types[k + 1] = k == 0 && map->has_condition ? GE_BOOL : form_types[form];
        plan->converts = plan->converts || plan->types[k + 1] != in[k]->type;
    }
    plan->element_ns = map->element_ns + (plan->converts ? 2 : 0.25);
}

static void start_walk(map_plan *plan, const ge_tensor *result, const ge_tensor *const *in) {
    ops_walk_start(&plan->walk, result);
    for (int32_t k = 0; k < plan->operand_count; k++) {
        ge_broadcast_strides(plan->spreads[k] ? result : in[k], result->rank,
                             plan->walk.strides[k + 1]);
    }
    ops_walk_collapse(&plan->walk);
}

/* Plans to copy each operand that is partly broadcast into scratch, at the result's shape. */
static ge_status plan_spreads(ge_call *call, ge_setup *setup, map_plan *plan,
                              const ge_tensor *const *in) {
    for (int32_t k = 0; k < plan->operand_count; k++) {
        int64_t count = ge_tensor_count(in[k]);
        if (count == 1 || count == plan->count) {
            continue;
        }
        ops_box box = ops_box_between(call->out[0], in[k]);
        plan->spreads[k] = ops_plan_move(call, setup, &box, in[k]->type);
        if (!plan->spreads[k]) {
            return GE_NO_MEMORY;
        }
        plan->offsets[k] = setup->scratch_bytes;
        setup->scratch_bytes += ge_ceil_div(plan->count, 64) * 64 * ge_type_size(in[k]->type);
    }
    start_walk(plan, call->out[0], in);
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
    start_walk(plan, result, in);
    if (plan->walk.rank > 1 && plan->walk.shape[plan->walk.rank - 1] < SHORT_ROW) {
        GE_TRY(plan_spreads(call, setup, plan, in));
    }
    ops_walk *walk = &plan->walk;
    if (walk->rank > 0 && !plan->converts && walk->shape[walk->rank - 1] < LONG_ROW) {
        plan->row_length = walk->shape[--walk->rank];
        for (int32_t k = 0; k < count; k++) {
            plan->steps[k] = walk->strides[k + 1][walk->rank];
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
        setup->run = plan->loop->one;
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

static ge_status map_run(const ge_call *call, const ops_run *run, const void *context) {
    const map_job *job = context;
    const map_plan *plan = job->plan;
    const ge_tensor *result = call->out[0];
    buffer buffers[1 + MAP_OPERANDS];
    ops_lanes lanes = {{buffers, buffers, buffers}, {0}, plan->parameters};
    for (int64_t done = 0, count; done < run->count; done += count) {
        count = plan->converts ? ge_min(BLOCK, run->count - done) : run->count;
        for (int32_t k = 1; k <= plan->operand_count; k++) {
            ge_type type = job->in[k - 1]->type;
            const void *data =
                job->data[k - 1] + (run->start[k] + done * run->step[k]) * ge_type_size(type);
            if (type != plan->types[k]) {
                ops_convert(plan->types[k], &buffers[k], 1, type, data, 1,
                            run->step[k] ? count : 1);
                data = &buffers[k];
            }
            if (run->step[k] == 0) {
                repeat_element(&buffers[k], data, ge_type_size(plan->types[k]));
                data = &buffers[k];
            }
            lanes.data[k - 1] = data;
            lanes.advance[k - 1] = run->step[k] * MAP_LANES;
        }
        void *target = ops_at(result, run->start[0] + done);
        plan->loop->many(result->type == plan->types[0] ? target : buffers, &lanes, count);
        if (result->type != plan->types[0]) {
            ops_convert(result->type, target, 1, plan->types[0], buffers, 1, count);
        }
    }
    return GE_OK;
}

static ge_status map_rows(const ge_call *call, const ops_run *run, const void *context) {
    const map_job *job = context;
    const map_plan *plan = job->plan;
    buffer buffers[MAP_OPERANDS];
    ops_lanes lanes = {{buffers, buffers, buffers}, {0}, plan->parameters};
    for (int64_t row = 0; row < run->count; row++) {
        for (int32_t k = 0; k < plan->operand_count; k++) {
            size_t size = ge_type_size(plan->types[k + 1]);
            lanes.data[k] = job->data[k] + (run->start[k + 1] + row * run->step[k + 1]) * size;
            lanes.advance[k] = plan->steps[k] * MAP_LANES;
            if (plan->steps[k] == 0) {
                repeat_element(&buffers[k], lanes.data[k], size);
                lanes.data[k] = &buffers[k];
            }
        }
        plan->loop->many(ops_at(call->out[0], run->start[0] + row * run->step[0]), &lanes,
                         plan->row_length);
    }
    return GE_OK;
}

static void map_range(const ge_call *call, const void *context, int64_t first, int64_t last,
                      void *scratch) {
    (void)scratch;
    const map_job *job = context;
    ops_walk_range(call, &job->plan->walk, first, last, job->plan->row_length ? map_rows : map_run,
                   job);
}

void ops_apply_map(const ge_call *call, const ge_tensor *const *in) {
    const map_plan *plan = call->prepared;
    map_job job = {.plan = plan, .in = in};
    for (int32_t k = 0; k < plan->operand_count; k++) {
        job.data[k] = in[k]->data;
        if (plan->spreads[k]) {
            char *spread = (char *)call->scratch + plan->offsets[k];
            ops_run_move(call, plan->spreads[k], spread, in[k]->data);
            job.data[k] = spread;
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
        b = ge_emit(graph, "Unsqueeze", GE_INPUTS(b, axes), GE_NO_ATTRIBUTES);
    }
    ge_graph_replace(graph, ge_node_output(node, 0),
                     ge_emit(graph, ge_node_op(node), GE_INPUTS(a, b), GE_NO_ATTRIBUTES));
    return GE_OK;
}
