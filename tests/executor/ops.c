/* The ops that fixture.h describes. They spoil their scratch and outputs before they fill them. */
#include "fixture.h"

#include <sched.h>

enum { CHUNK = 16, POISON = 0xa5 };

atomic_bool has_delays;
ge_callback hook;

static void stall(void) {
    static _Thread_local uint64_t state;
    state += (uintptr_t)&state;
    uint64_t dice = has_delays ? test_random(&state) % 256 : 255;
    if (dice == 0) {
        sleep_us(30);
    }
    for (volatile uint64_t i = 0; dice < 32 && i < 200 * dice; i = i + 1) {
    }
}

static int64_t length_of(const ge_tensor *tensor) {
    return ge_tensor_count(tensor);
}

static ge_status give_length(ge_call *call, int64_t length) {
    call->out[0]->rank = 1;
    call->out[0]->shape[0] = length;
    return GE_OK;
}

static ge_status infer_mix(ge_call *call) {
    int64_t length = ge_node_int(call->node, "length");
    return give_length(call, length >= 0 ? length : length_of(call->in[0]));
}

static ge_status prepare_mix(ge_call *call, ge_setup *setup) {
    setup->scratch_bytes = ge_tensor_bytes(call->out[0]);
    setup->task_scratch_bytes = CHUNK * sizeof(uint32_t);
    setup->cost_ns = (double)ge_node_int(call->node, "cost");
    for (int32_t i = 0; i < call->in_count && i < 2; i++) {
        if (length_of(call->in[i]) == length_of(call->out[0])) {
            ge_call_alias(call, GE_ALIAS_IN_PLACE, i, 0, 0);
        }
    }
    return GE_OK;
}

/* Only the first two inputs are read at the index that is written. */
static void mix_chunk(void *context, int64_t chunk, void *scratch) {
    const ge_call *call = context;
    int64_t first = chunk * CHUNK;
    int64_t left = length_of(call->out[0]) - first;
    int64_t count = left < CHUNK ? left : CHUNK;
    uint32_t *hashes = memcpy(scratch, (uint32_t *)call->scratch + first, count * sizeof *hashes);
    for (int32_t k = 0; k < call->in_count; k++) {
        const uint32_t *in = call->in[k]->data;
        int64_t length = length_of(call->in[k]);
        for (int64_t i = 0; length > 0 && i < count; i++) {
            hashes[i] =
                (hashes[i] ^ hashes[i] >> 13 ^ in[(first + i + k / 2) % length]) * 2654435761U;
        }
    }
    stall();
    memcpy((uint32_t *)call->out[0]->data + first, hashes, count * sizeof *hashes);
}

static ge_status run_mix(ge_call *call) {
    int64_t length = length_of(call->out[0]);
    uint32_t *salts = call->scratch;
    uint32_t salt = (uint32_t)ge_node_int(call->node, "salt");
    for (int64_t i = 0; i < length; i++) {
        salts[i] = salt + (uint32_t)i;
    }
    void *out = call->out[0]->data;
    if (out != call->in[0]->data && (call->in_count < 2 || out != call->in[1]->data)) {
        memset(out, POISON, ge_tensor_bytes(call->out[0]));
    }
    stall();
    ge_parallel_for(call, (length + CHUNK - 1) / CHUNK, mix_chunk, call);
    memset(salts, POISON, length * sizeof *salts);
    return GE_OK;
}

static void copy_unless_there(void *to, const void *from, size_t bytes) {
    stall();
    if (to != from && bytes > 0) {
        memcpy(to, from, bytes);
    }
}

static ge_status infer_half(ge_call *call) {
    int64_t length = length_of(call->in[0]);
    return give_length(call, length < 0 ? GE_UNKNOWN : length / 2);
}

static size_t half_offset(const ge_call *call) {
    return ge_node_int(call->node, "second") ? ge_tensor_bytes(call->out[0]) : 0;
}

static ge_status prepare_half(ge_call *call, ge_setup *setup) {
    (void)setup;
    ge_call_alias(call, GE_ALIAS_VIEW, 0, 0, half_offset(call));
    return GE_OK;
}

static ge_status run_half(ge_call *call) {
    copy_unless_there(call->out[0]->data, (char *)call->in[0]->data + half_offset(call),
                      ge_tensor_bytes(call->out[0]));
    return GE_OK;
}

static ge_status infer_join(ge_call *call) {
    int64_t most = ge_node_int(call->node, "most");
    int64_t total = 0;
    for (int32_t i = 0; total >= 0 && i < call->in_count; i++) {
        total = length_of(call->in[i]) < 0 ? GE_UNKNOWN : total + length_of(call->in[i]);
    }
    return give_length(call, total < most ? total : most);
}

static ge_status prepare_join(ge_call *call, ge_setup *setup) {
    (void)setup;
    size_t offset = 0;
    for (int32_t i = 0; i < call->in_count; offset += ge_tensor_bytes(call->in[i++])) {
        ge_call_alias(call, GE_ALIAS_PART, i, 0, offset);
    }
    return GE_OK;
}

static ge_status run_join(ge_call *call) {
    char *to = call->out[0]->data;
    size_t room = ge_tensor_bytes(call->out[0]);
    for (int32_t i = 0; i < call->in_count; i++) {
        size_t bytes = ge_tensor_bytes(call->in[i]) < room ? ge_tensor_bytes(call->in[i]) : room;
        copy_unless_there(to, call->in[i]->data, bytes);
        to += bytes;
        room -= bytes;
    }
    return GE_OK;
}

static ge_status infer_filter(ge_call *call) {
    return give_length(call, GE_UNKNOWN);
}

static ge_status run_filter(ge_call *call) {
    const uint32_t *in = call->in[0]->data;
    int64_t length = length_of(call->in[0]);
    int64_t count = 0;
    for (int64_t i = 0; i < length; i++) {
        count += in[i] % 3 != 0;
    }
    GE_TRY(ge_call_allocate_output(call, 0, 1, &count));
    uint32_t *out = call->out[0]->data;
    stall();
    for (int64_t i = 0; i < length; i++) {
        if (in[i] % 3 != 0) {
            *out++ = in[i];
        }
    }
    return GE_OK;
}

static ge_status infer_odd(ge_call *call) {
    call->out[0]->rank = 0;
    return GE_OK;
}

static ge_status run_odd(ge_call *call) {
    uint32_t sum = 0;
    for (int64_t i = length_of(call->in[0]) - 1; i >= 0; i--) {
        sum += ((const uint32_t *)call->in[0]->data)[i];
    }
    *(bool *)call->out[0]->data = sum % 2;
    return GE_OK;
}

static ge_status run_hook(ge_call *call) {
    memcpy(call->out[0]->data, call->in[0]->data, ge_tensor_bytes(call->in[0]));
    return hook ? hook(call) : GE_OK;
}

static ge_status run_fail(ge_call *call) {
    copy_unless_there(call->out[0]->data, call->in[0]->data, ge_tensor_bytes(call->in[0]));
    bool fails = *(const int32_t *)call->in[1]->data == ge_node_int(call->node, "at");
    return fails ? ge_call_fail(call, "as was asked") : GE_OK;
}

#define TEST_OP(NAME, INPUTS, ATTRIBUTES, INFER, ...)                                              \
    {                                                                                              \
        .name = "test." NAME, .inputs = INPUTS ":int32", .outputs = "y:int32",                     \
        .attributes = (ATTRIBUTES), .infer = (INFER), __VA_ARGS__                                  \
    }

static const ge_op ops[] = {
    TEST_OP("Mix", "x*", "salt:int=0 length:int=-1 cost:int=0", infer_mix,
            .kernel = {.run = run_mix, .prepare = prepare_mix}),
    TEST_OP("Half", "x", "second:int=0", infer_half,
            .kernel = {.run = run_half, .prepare = prepare_half}),
    TEST_OP("Join", "x*", "most:int=100000000", infer_join,
            .kernel = {.run = run_join, .prepare = prepare_join}),
    TEST_OP("Filter", "x", NULL, infer_filter, .kernel.run = run_filter),
    TEST_OP("Hook", "x", "id:int=0", NULL, .flags = GE_OP_IMPURE, .kernel.run = run_hook),
    TEST_OP("Probe", "x", "id:int=0", NULL, .kernel.run = run_hook),
    TEST_OP("Fail", "x:int32 n", "at:int", NULL, .kernel.run = run_fail),
    {.name = "test.Odd",
     .inputs = "x:int32",
     .outputs = "y:bool",
     .infer = infer_odd,
     .kernel.run = run_odd}};

static ge_status init(ge_registry *registry) {
    return ge_register_ops(registry, ops, sizeof ops / sizeof ops[0]);
}

GE_PLUGIN(test, "ops that expose races", init);
