/* The counter-based generators Philox4x32-10 and Threefry2x32-20, of Salmon and others, "Parallel
 * random numbers: as easy as 1, 2, 3". The state is a key, a counter, and for Philox perhaps the
 * counter's high half, which never changes. */
#include "litert.h"

enum { PHILOX, THREEFRY };
enum { KEY, COUNTER };

static void philox(uint32_t *words, uint64_t key) {
    uint32_t keys[] = {(uint32_t)key, (uint32_t)(key >> 32)};
    for (int round = 0; round < 10; round++) {
        uint64_t first = UINT64_C(0xd2511f53) * words[0];
        uint64_t second = UINT64_C(0xcd9e8d57) * words[2];
        words[0] = (uint32_t)(second >> 32) ^ words[1] ^ keys[0];
        words[1] = (uint32_t)second;
        words[2] = (uint32_t)(first >> 32) ^ words[3] ^ keys[1];
        words[3] = (uint32_t)first;
        keys[0] += 0x9e3779b9;
        keys[1] += 0xbb67ae85;
    }
}

static void threefry(uint32_t *words, uint64_t key) {
    static const int turns[] = {13, 15, 26, 6, 17, 29, 16, 24};
    uint32_t keys[] = {(uint32_t)key, (uint32_t)(key >> 32),
                       (uint32_t)(key ^ key >> 32) ^ 0x1bd11bda};
    for (uint32_t i = 0; i <= 5; i++) {
        words[0] += keys[i % 3];
        words[1] += keys[(i + 1) % 3] + i;
        for (uint32_t round = 4 * i; i < 5 && round < 4 * i + 4; round++) {
            int turn = turns[round % 8];
            words[0] += words[1];
            words[1] = (words[1] << turn | words[1] >> (32 - turn)) ^ words[0];
        }
    }
}

static int64_t block_bytes(const ge_call *call) {
    return ge_node_int(call->node, "algorithm") == PHILOX ? 16 : 8;
}

static ge_status infer(ge_call *call) {
    int32_t rank;
    const int64_t *shape = ge_node_ints(call->node, "shape", &rank);
    GE_TRY(ge_set_rank(call, call->out[1], rank));
    for (int32_t i = 0; i < rank; i++) {
        if (shape[i] < 0) {
            return ge_call_fail(call, "the shape has a negative dimension");
        }
        call->out[1]->shape[i] = shape[i];
    }
    ge_copy_shape(call->out[0], call->in[0]);
    call->out[1]->type = (ge_type)ge_node_int(call->node, "to");
    bool is_long = ge_tensor_count(call->in[0]) == 3 && block_bytes(call) == 16;
    return ge_check_count(call, call->in[0], "the state", is_long ? 3 : 2);
}

static void fill_blocks(const ge_call *call, const void *context, int64_t first, int64_t end,
                        void *scratch) {
    (void)scratch;
    const uint64_t *state = context;
    uint64_t high = state[ge_tensor_count(call->in[0]) == 3 ? 2 : KEY];
    int64_t size = block_bytes(call);
    int64_t total = (int64_t)ge_tensor_bytes(call->out[1]);
    for (int64_t i = first; i < end; i++) {
        uint32_t words[4];
        memcpy(words, (uint64_t[]){state[COUNTER] + (uint64_t)i, high}, sizeof words);
        (size == sizeof words ? philox : threefry)(words, state[KEY]);
        memcpy((char *)call->out[1]->data + i * size, words, ge_min(size, total - i * size));
    }
}

static ge_status run(ge_call *call) {
    int64_t blocks = ge_ceil_div((int64_t)ge_tensor_bytes(call->out[1]), block_bytes(call));
    uint64_t *next = memcpy(call->out[0]->data, call->in[0]->data, ge_tensor_bytes(call->in[0]));
    next[COUNTER] += (uint64_t)blocks;
    return litert_parallel(call, blocks, block_bytes(call), fill_blocks, call->in[0]->data);
}

const ge_op litert_random_bits[] = {
    {.name = "litert.RandomBits",
     .flags = GE_OP_INFERS_UNRANKED,
     .inputs = "state:uint64",
     .outputs = "next_state:uint64 bits:integer",
     .attributes = "algorithm:philox|threefry=philox shape:ints to:type",
     .summary = "The bits that a key and a counter give, and the state that follows them.",
     .infer = infer,
     .kernel = {.run = run}},
    {0},
};
