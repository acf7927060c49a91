/* Packs the weights of cpu.BlockedMatMul as kernels/blocked.h describes. */
#include "blocked.h"
#include "loops/tasks.h"

#include <gengine/kit/element.h>

typedef struct packing {
    const ge_call *call;
    cpu_blocked_weights *weights;
    int64_t columns, width, lanes;    /* of the matrix, of a panel and of a vector */
    const ge_tensor *const *operands; /* as if this were the node's first product */
    const uint8_t *source;
    int bits;
    bool is_packed;
    int64_t filter_stride, depth_stride; /* in elements of the source */
    uint32_t flip;                       /* turns a word of the source into a stored one */
    float offset;                        /* what that adds to each element */
    const float *scales, *zeros;
    int64_t block_size, column_stride, block_stride;
} packing;

/* The elements from `first` on, side by side. Any past the end are 0. */
static uint32_t gather_word(const packing *work, int64_t column, int64_t first) {
    const int stored_bits = work->weights->bits;
    const int64_t count = ge_min(32 / stored_bits, work->weights->depth - first);
    int64_t at = column * work->filter_stride + first * work->depth_stride;
    uint32_t word = 0;
    if (work->depth_stride == 1 && count * stored_bits == 32 &&
        stored_bits == (work->is_packed ? work->bits : 8)) {
        memcpy(&word, work->source + at * stored_bits / 8, sizeof word);
        return word;
    }
    for (int64_t i = 0; i < count; i++, at += work->depth_stride) {
        uint32_t byte = work->is_packed ? work->source[at * work->bits / 8] >> at * work->bits % 8
                                        : work->source[at];
        word |= (byte & ((1U << work->bits) - 1)) << i * stored_bits;
    }
    return word;
}

/* Moves four nibbles to the lower halves of four bytes. */
static uint32_t spread_nibbles(uint32_t nibbles) {
    nibbles = (nibbles | nibbles << 8) & 0x00ff00ff;
    return (nibbles | nibbles << 4) & 0x0f0f0f0f;
}

/* `target` is the panel's block that starts at the depth `first`. */
static void pack_block(const packing *work, int64_t column, int64_t first, uint8_t *target) {
    const cpu_blocked_weights *weights = work->weights;
    const int64_t at = column * work->column_stride + first / work->block_size * work->block_stride;
    const int64_t step_bytes = 4 * work->width;
    const int64_t within = column % work->width, vector = within / work->lanes;
    if (weights->has_short_scales) {
        int64_t word = vector / 2 * work->lanes + within % work->lanes;
        ((uint16_t *)target)[2 * word + 1 - vector % 2] = ge_bfloat16_from_float(work->scales[at]);
    } else {
        ((float *)target)[within] = work->scales[at];
    }
    target += (weights->has_short_scales ? step_bytes / 2 : step_bytes) + 4 * within;
    if (weights->has_zeros) {
        *(float *)target = work->zeros[at] + work->offset;
        target += step_bytes;
    }
    for (int64_t k = first; k < first + weights->block_size; k += 32 / weights->bits) {
        uint32_t word = gather_word(work, column, k) ^ work->flip;
        if (weights->bits == 4) {
            word = spread_nibbles(word & 0xffff) | spread_nibbles(word >> 16) << 4;
        }
        memcpy(target, &word, sizeof word);
        target += step_bytes;
    }
}

static void pack_panel(void *context, int64_t panel, void *scratch) {
    (void)scratch;
    const packing *work = context;
    const cpu_blocked_weights *weights = work->weights;
    const int64_t first = panel * work->width, count = ge_min(work->width, work->columns - first);
    for (int64_t block = 0; block < weights->blocks; block++) {
        uint8_t *target =
            weights->panels + (panel * weights->blocks + block) * weights->block_bytes;
        for (int64_t i = 0; i < count; i++) {
            pack_block(work, first + i, block * weights->block_size, target);
        }
    }
}

static void fill(void *context, void *memory) {
    packing *work = context;
    work->weights->panels = memory;
    ge_parallel_for(work->call, ge_ceil_div(work->columns, work->width), pack_panel, work);
}

/* Bytes are stored signed, and nibbles unsigned. */
static void choose_storage(packing *work) {
    cpu_blocked_weights *weights = work->weights;
    bool is_signed = ge_type_is_signed(work->operands[BLOCKED_W]->type);
    weights->bits = work->bits == 8 ? 8 : 4;
    if (weights->bits == 8 && !is_signed) {
        work->flip = 0x80808080;
        work->offset = -128;
    } else if (weights->bits == 4 && is_signed) {
        work->flip = 0x88888888;
        work->offset = 8;
    }
    for (int64_t i = 1; work->zeros && i < ge_tensor_count(work->operands[BLOCKED_ZEROS]); i++) {
        weights->has_zeros |= work->zeros[i] != work->zeros[0];
    }
    weights->has_short_scales = true;
    for (int64_t i = ge_tensor_count(work->operands[BLOCKED_SCALES]); i-- > 0;) {
        weights->has_short_scales &= (uint16_t)(ge_float_bits){.real = work->scales[i]}.bits == 0;
    }
    float middle = work->is_packed ? (float)(1 << (work->bits - 1)) : 0;
    weights->zero = (work->zeros ? work->zeros[0] : middle) + work->offset;
    /* Long blocks are cut, and one that has all of the depth may be padded. */
    weights->block_size = CPU_LARGEST_BLOCK;
    while (weights->block_size > CPU_SMALLEST_BLOCK &&
           (work->block_size < weights->depth ? work->block_size % weights->block_size
                                              : weights->block_size >= 2 * weights->depth)) {
        weights->block_size /= 2;
    }
    weights->blocks = ge_ceil_div(weights->depth, weights->block_size);
    weights->block_bytes =
        work->width * (weights->block_size * weights->bits / 8 + (weights->has_zeros ? 4 : 0) +
                       (weights->has_short_scales ? 2 : 4));
}

ge_status cpu_blocked_pack(ge_call *call, int gemm, cpu_blocked_weights *weights) {
    const ge_node *node = call->node;
    const cpu_kernels *kernels = cpu_kernels_of(call);
    const int first = gemm * BLOCKED_STRIDE;
    *weights = (cpu_blocked_weights){.depth = ge_node_int(node, "K")};
    packing work = {.call = call,
                    .weights = weights,
                    .columns = cpu_blocked_columns(node, gemm),
                    .width = kernels->gemm->nr,
                    .lanes = kernels->gemm->lanes,
                    .operands = call->in + first,
                    .source = call->in[first + BLOCKED_W]->data,
                    .bits = (int)ge_node_int(node, "bits"),
                    .is_packed = ge_node_int(node, "packed"),
                    .scales = ge_value_data(ge_node_input(node, first + BLOCKED_SCALES)),
                    .zeros = ge_value_data(ge_node_input(node, first + BLOCKED_ZEROS)),
                    .block_size = ge_node_int(node, "block_size"),
                    .column_stride = ge_node_int(node, "column_stride"),
                    .block_stride = ge_node_int(node, "block_stride")};
    if (!work.scales || (work.operands[BLOCKED_ZEROS] && !work.zeros)) {
        return GE_NO_MEMORY;
    }
    bool is_transposed = ge_node_int(node, "transposed");
    int64_t length = ge_round_up(weights->depth, work.is_packed ? work.block_size : 1);
    work.filter_stride = is_transposed ? length : 1;
    work.depth_stride = is_transposed ? 1 : work.columns;
    choose_storage(&work);
    const int64_t recipe[] = {weights->depth,    work.columns,      work.bits,
                              work.is_packed,    is_transposed,     work.block_size,
                              work.block_stride, work.column_stride};
    uint32_t inputs = 0;
    for (int i = first + BLOCKED_W; i <= first + BLOCKED_ZEROS && call->in[i]; i++) {
        inputs |= 1U << i;
        ge_call_release_input(call, i);
    }
    int64_t panels = ge_ceil_div(work.columns, work.width);
    weights->panels =
        (uint8_t *)cpu_shared(call, kernels, inputs, ge_hash(0, recipe, sizeof recipe),
                              panels * weights->blocks * weights->block_bytes, fill, &work);
    return weights->panels ? GE_OK : GE_NO_MEMORY;
}
