/* RandomNormal, RandomUniform, their Like forms, Bernoulli and Multinomial. */
#include "stream.h"

#define BLOCK OPS_NORMAL_BLOCK

static ge_status infer_like(ge_call *call) {
    ge_copy_shape(call->out[0], call->in[0]);
    return ops_read_output_type(call, "dtype", !ge_node_is(call->node, "Bernoulli"));
}

static ge_status infer_shaped(ge_call *call) {
    GE_TRY(ops_read_output_type(call, "dtype", true));
    return ops_read_stated_shape(call);
}

/* A draw is offset + scale * a standard one. */
typedef struct distribution {
    uint64_t key;
    double offset, scale;
} distribution;

static void draw_normal(const ge_call *call, const void *context, int64_t first, int64_t end,
                        void *scratch) {
    (void)scratch;
    const distribution *normal = context;
    const ge_tensor *y = call->out[0];
    float mean = (float)normal->offset, scale = (float)normal->scale, values[BLOCK];
    for (int64_t block = first; block < end; block++) {
        ops_random_normals(normal->key, block, values);
        for (int i = 0; i < BLOCK; i++) {
            values[i] = mean + scale * values[i];
        }
        ops_convert(y->type, ops_at(y, block * BLOCK), 1, GE_FLOAT32, values, 1,
                    ge_min(BLOCK, ge_tensor_count(y) - block * BLOCK));
    }
}

static ge_status run_normal(ge_call *call) {
    distribution normal = {ops_random_key(call), ge_node_float(call->node, "mean"),
                           ge_node_float(call->node, "scale")};
    ge_parallel_items(call, ge_ceil_div(ge_tensor_count(call->out[0]), BLOCK), 2 * BLOCK, false,
                      draw_normal, &normal);
    return GE_OK;
}

static void draw_uniform(const ge_call *call, const void *context, int64_t first, int64_t end,
                         void *scratch) {
    (void)scratch;
    const distribution *uniform = context;
    const ge_tensor *y = call->out[0];
    double high = uniform->offset + uniform->scale;
    for (int64_t i = first; i < end; i++) {
        ops_store(y, i, uniform->offset + uniform->scale * ge_random_uniform(uniform->key, i));
        if (ops_load(y, i) == high) { /* it was rounded up, and the interval is half open */
            ops_store(y, i, uniform->offset);
        }
    }
}

static ge_status run_uniform(ge_call *call) {
    double low = ge_node_float(call->node, "low");
    distribution uniform = {ops_random_key(call), low, ge_node_float(call->node, "high") - low};
    ge_parallel_items(call, ge_tensor_count(call->out[0]), 3, false, draw_uniform, &uniform);
    return GE_OK;
}

static ge_status run_bernoulli(ge_call *call) {
    uint64_t key = ops_random_key(call);
    GE_FOR_ELEMENTS(call, i, ge_tensor_count(call->in[0])) {
        ops_store_int(call->out[0], i, ge_random_uniform(key, i) < ops_load(call->in[0], i));
    }
    return GE_OK;
}

static ge_status infer_multinomial(ge_call *call) {
    const ge_tensor *x = call->in[0];
    ge_tensor *y = call->out[0];
    y->type = (ge_type)ge_node_int(call->node, "dtype");
    if (y->type != GE_INT32 && y->type != GE_INT64) {
        return ge_call_fail(call, "dtype must be int32 or int64");
    }
    y->rank = 2;
    y->shape[0] = x->rank == 2 ? x->shape[0] : GE_UNKNOWN;
    GE_TRY(ops_check_rank(call, x, "input", 2));
    return ge_read_count(call, "sample_size", 0, &y->shape[1]);
}

static ge_status prepare_multinomial(ge_call *call, ge_setup *setup) {
    setup->scratch_bytes = ops_double_bytes(call->in[0]->shape[1]);
    return ops_prepare_cost(call, setup);
}

/* Turns logits into the running sums of their weights, and gives the total. */
static double accumulate_weights(const ge_call *call, double *logits, int64_t count) {
    double highest = -INFINITY, total = 0;
    GE_FOR_ELEMENTS(call, i, count) {
        highest = fmax(highest, logits[i]);
    }
    GE_FOR_ELEMENTS(call, i, count) {
        total += logits[i] == INFINITY ? 1 : exp(logits[i] - highest);
        logits[i] = total;
    }
    return total;
}

static int64_t find_first_above(const double *sums, int64_t count, double drawn) {
    int64_t low = 0;
    for (int64_t high = count - 1; low < high;) {
        int64_t middle = low + (high - low) / 2;
        if (sums[middle] > drawn) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return low;
}

static ge_status run_multinomial(ge_call *call) {
    const ge_tensor *x = call->in[0], *y = call->out[0];
    int64_t classes = x->shape[1], samples = y->shape[1];
    uint64_t key = ops_random_key(call);
    double *sums = call->scratch;
    GE_FOR_ROWS(call, row, x->shape[0], classes + samples) {
        ops_load_n(call, x, row * classes, 1, classes, sums);
        double total = accumulate_weights(call, sums, classes);
        if (!(total > 0)) {
            return ge_call_fail(call, "row %" PRId64 " has a NaN, or no class that is possible",
                                row);
        }
        GE_FOR_ELEMENTS(call, i, samples) {
            double drawn = total * ge_random_uniform(key, row * samples + i);
            ops_store_int(y, row * samples + i, find_first_above(sums, classes, drawn));
        }
    }
    return GE_OK;
}

#define RANDOM (GE_OP_RANDOM | GE_OP_INFERS_UNRANKED)
#define NORMAL "mean:float=0 scale:float=1 seed?:float "
#define UNIFORM "low:float=0 high:float=1 seed?:float "
#define FLOATS "output:float|bfloat16"

static const ge_op ops[] = {
    OP("RandomNormal", 1, "", FLOATS, "", NORMAL "shape:ints dtype:type=float32",
       "Random numbers from a normal distribution.", .flags = RANDOM, .infer = infer_shaped,
       .kernel.run = run_normal),
    OP("RandomNormalLike", 1, "input:all", FLOATS, "", NORMAL "dtype?:type",
       "Random numbers from a normal distribution, in the input's shape.", .flags = RANDOM,
       .infer = infer_like, COSTS(run_normal, 2)),
    OP("RandomUniform", 1, "", FLOATS, "", UNIFORM "shape:ints dtype:type=float32",
       "Random numbers from low up to high.", .flags = RANDOM, .infer = infer_shaped,
       .kernel.run = run_uniform),
    OP("RandomUniformLike", 1, "input:all", FLOATS, "", UNIFORM "dtype?:type",
       "Random numbers from low up to high, in the input's shape.", .flags = RANDOM,
       .infer = infer_like, COSTS(run_uniform, 3)),
    OP("Bernoulli", 15, "input:float|bfloat16", "output:any|narrow", "", "dtype?:type seed?:float",
       "1 with the probability that each element gives, and else 0.", .flags = RANDOM,
       .infer = infer_like, COSTS(run_bernoulli, 8)),
    OP("Multinomial", 7, "input:float|bfloat16", "output:int32|int64", "",
       "dtype:type=int32 sample_size:int=1 seed?:float",
       "Draws classes for each row of unnormalised log-probabilities.", .flags = RANDOM,
       .infer = infer_multinomial,
       .kernel = {.run = run_multinomial, .prepare = prepare_multinomial}, .data = VARIANT(10)),
};

const ops_family ops_sampling_family = {OPS(ops)};
