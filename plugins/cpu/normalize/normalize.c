/* Layer, RMS, Instance and Group normalisation, which all take statistics of adjacent elements. */
#include "normalize.h"
#include "reduce/reduce.h"

#include <float.h>
#include <gengine/kit/axis.h>

enum { IN_X, IN_SCALE, IN_BIAS };

typedef struct plan {
    int64_t rows, length, tasks;
    /* With groups, each row is a group and each of its `parts` has one scale and one bias. */
    int64_t groups, parts;
    bool is_centred, has_bias;
    float epsilon;
} plan;

static cpu_operand parameter(const ge_call *call, int operand, int64_t row, int64_t part) {
    static const float zero = 0;
    const plan *p = call->prepared;
    if (operand == IN_BIAS && !p->has_bias) {
        return cpu_scalar(&zero);
    }
    const float *data = call->in[operand]->data;
    if (p->groups) {
        return cpu_scalar(data + row % p->groups * p->parts + part);
    }
    return (cpu_operand){data, ge_tensor_count(call->in[operand]) == 1};
}

/* Without centring the mean is 0. */
typedef struct moments {
    double mean, variance;
} moments;

static moments measure_in_float64(const plan *p, int64_t count, const float *x) {
    double sum = 0, squares = 0;
    for (int64_t i = 0; p->is_centred && i < count; i++) {
        sum += x[i];
    }
    double mean = sum / (double)count;
    for (int64_t i = 0; i < count; i++) {
        squares += (x[i] - mean) * (x[i] - mean);
    }
    return (moments){mean, squares / (double)count};
}

static bool suits_float32(const plan *p, float variance) {
    return variance <= FLT_MAX && variance + p->epsilon >= CPU_MIN_SQUARES;
}

/* False if the result cannot be trusted. */
static inline bool measure_in_float32(const ge_call *call, int64_t count, const float *x,
                                      float mean[2], float *variance) {
    const plan *p = call->prepared;
    const cpu_reduce_kernels *reduce = cpu_kernels_of(call)->reduce;
    if (p->is_centred) {
        *variance = reduce->moments(count, x, mean);
    } else {
        mean[0] = mean[1] = 0;
        reduce->reduce_rows(CPU_REDUCE_SQUARES, 1, count, x, variance);
        *variance /= (float)count;
    }
    /* A variance below the square of the mean's rounding error is mostly noise. */
    return suits_float32(p, *variance) && *variance + p->epsilon >= mean[1] * mean[1];
}

/* Joins the moments of chunks as Chan, Golub and LeVeque do. */
static moments measure_long_row(const ge_call *call, const float *x) {
    const plan *p = call->prepared;
    moments all = {0, 0};
    for (int64_t done = 0; done < p->length && !ge_call_cancelled(call);
         done += CPU_CHUNK_ELEMENTS) {
        int64_t count = ge_min(p->length - done, CPU_CHUNK_ELEMENTS);
        float mean[2], variance;
        moments part = measure_in_float32(call, count, x + done, mean, &variance)
                           ? (moments){(double)mean[0] + mean[1], variance}
                           : measure_in_float64(p, count, x + done);
        double share = (double)count / (double)(done + count), gap = part.mean - all.mean;
        all.mean += gap * share;
        all.variance = (1 - share) * (all.variance + share * gap * gap) + share * part.variance;
    }
    return all;
}

static void standardize(const ge_call *call, moments row, int64_t count, const float *x,
                        cpu_operand scale, cpu_operand bias, float *y) {
    const plan *p = call->prepared;
    double factor = 1 / sqrt(row.variance + p->epsilon);
    if (suits_float32(p, (float)row.variance)) {
        float coarse = (float)row.mean;
        cpu_kernels_of(call)->elementwise->standardize(
            count, x, (float[]){coarse, (float)(row.mean - coarse)}, (float)factor, scale, bias, y);
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        y[i] = (float)((x[i] - row.mean) * factor * *cpu_operand_from(scale, i).data +
                       *cpu_operand_from(bias, i).data);
    }
}

/* For a row that is long, or that float32 is too narrow for. */
static void normalize_in_chunks(const ge_call *call, int64_t row, const float *x, float *y) {
    const plan *p = call->prepared;
    moments found = measure_long_row(call, x);
    int64_t size = p->length / p->parts;
    for (int64_t part = 0; part < p->parts; part++, x += size, y += size) {
        for (int64_t i = 0; i < size && !ge_call_cancelled(call); i += CPU_CHUNK_ELEMENTS) {
            standardize(call, found, ge_min(size - i, CPU_CHUNK_ELEMENTS), x + i,
                        cpu_operand_from(parameter(call, IN_SCALE, row, part), i),
                        cpu_operand_from(parameter(call, IN_BIAS, row, part), i), y + i);
        }
    }
}

static void normalize_rows(const ge_call *call, const void *context, int64_t first, int64_t end,
                           void *scratch) {
    (void)scratch;
    const plan *p = context;
    const cpu_elementwise_kernels *elementwise = cpu_kernels_of(call)->elementwise;
    int64_t size = p->length / p->parts;
    for (int64_t row = first; row < end; row++) {
        const float *x = (const float *)call->in[IN_X]->data + row * p->length;
        float *y = (float *)call->out[0]->data + row * p->length, mean[2], variance;
        if (p->length > CPU_CHUNK_ELEMENTS ||
            !measure_in_float32(call, p->length, x, mean, &variance)) {
            normalize_in_chunks(call, row, x, y);
            continue;
        }
        float factor = 1 / sqrtf(variance + p->epsilon);
        for (int64_t part = 0; part < p->parts; part++, x += size, y += size) {
            elementwise->standardize(size, x, mean, factor, parameter(call, IN_SCALE, row, part),
                                     parameter(call, IN_BIAS, row, part), y);
        }
    }
}

static ge_status run(ge_call *call) {
    const plan *p = call->prepared;
    ge_parallel_ranges(call, p->rows, 1, p->tasks, normalize_rows, p);
    return GE_OK;
}

static ge_status complete_plan(ge_call *call, plan *p, ge_setup *setup) {
    int64_t count = ge_tensor_count(call->in[IN_X]);
    p->rows = count / p->length;
    p->has_bias = call->in_count > IN_BIAS && call->in[IN_BIAS];
    p->epsilon = (float)ge_node_float(call->node, "epsilon");
    setup->flops = 8.0 * (double)count;
    setup->cost_ns = 20 + 0.2 * (double)count + 30.0 * (double)p->rows;
    p->tasks = cpu_short_task_count(call, setup->cost_ns);
    ge_call_alias(call, GE_ALIAS_IN_PLACE, IN_X, 0, 0);
    return ge_call_keep(call, p, sizeof *p);
}

static ge_status prepare_layer(ge_call *call, ge_setup *setup) {
    const ge_tensor *x = call->in[IN_X];
    int32_t axis = ge_node_axis(call, x->rank);
    plan p = {.length = ge_count_axes(x, axis, x->rank),
              .parts = 1,
              .is_centred = ge_node_is(call->node, "LayerNormalization")};
    for (int i = IN_SCALE; i < call->in_count; i++) {
        const ge_tensor *operand = call->in[i];
        int64_t count = operand ? ge_tensor_count(operand) : 1;
        if (count != 1 && (count != p.length ||
                           ge_count_axes(operand, 0, operand->rank - (x->rank - axis)) != 1)) {
            return GE_UNSUPPORTED;
        }
    }
    return complete_plan(call, &p, setup);
}

static ge_status prepare_groups(ge_call *call, ge_setup *setup) {
    const ge_tensor *x = call->in[IN_X];
    bool is_grouped = ge_node_is(call->node, "GroupNormalization");
    plan p = {.groups = is_grouped ? ge_node_int(call->node, "num_groups") : x->shape[1],
              .is_centred = true};
    p.length = ge_count_axes(x, 1, x->rank) / p.groups;
    p.parts = ge_tensor_count(call->in[IN_SCALE]) / p.groups;
    return complete_plan(call, &p, setup);
}

static ge_status create(ge_call *call) {
    for (int i = 1; i < call->out_count; i++) {
        if (call->out[i]) {
            return GE_UNSUPPORTED;
        }
    }
    return call->in[IN_SCALE]->type == GE_FLOAT32 ? cpu_accept_floats(call) : GE_UNSUPPORTED;
}

const ge_phases cpu_layer_norm_kernel = {.create = create, .prepare = prepare_layer, .run = run};

const ge_phases cpu_group_norm_kernel = {.create = create, .prepare = prepare_groups, .run = run};
