/* Pack and Unpack: small codes as a stream of bits along an axis. */
#include "primitives/op.h"

enum { PACKS, UNPACKS };

/* A group of codes is one number in base `radix`, which takes `width` bits. */
typedef struct packing {
    int64_t radix, group, width;
    int64_t word_bits;
} packing;

static ge_status read_packing(const ge_call *call, ge_type words, packing *code) {
    const ge_node *node = call->node;
    int64_t bits = ge_node_int(node, "bits");
    *code = (packing){ge_node_int(node, "radix"), ge_node_int(node, "group_size"), 1,
                      8 * (int64_t)ge_type_size(words)};
    bool fits = bits == 0;
    if (bits >= 1 && bits <= 8 && code->radix == 0 && code->group == 0) {
        fits = true;
        code->radix = 1 << bits;
        code->group = 1;
    }
    fits = fits && code->radix >= 2 && code->radix <= 256 && code->group >= 1;
    int64_t numbers = 1;
    for (int64_t i = 0; fits && i < code->group; i++) {
        fits = !__builtin_mul_overflow(numbers, code->radix, &numbers);
    }
    if (!fits) {
        *code = (packing){2, 1, 1, 8};
        return ge_call_fail(call, "give either bits from 1 to 8, or a radix from 2 to 256 and a "
                                  "group_size whose power is below 2^63");
    }
    code->width = 64 - __builtin_clzll(numbers - 1);
    return GE_OK;
}

static int64_t word_count(packing code, int64_t count) {
    return ge_ceil_div(ge_multiply_dimensions(ge_ceil_div(count, code.group), code.width),
                       code.word_bits);
}

static ge_status infer_pack(ge_call *call) {
    ge_tensor *y = call->out[0];
    y->type = (ge_type)ge_node_int(call->node, "output_type");
    if (y->type != GE_UINT8 && y->type != GE_UINT32) {
        return ge_call_fail(call, "output_type must be uint8 or uint32");
    }
    packing code;
    int32_t axis;
    GE_TRY(read_packing(call, y->type, &code));
    ge_copy_shape(y, call->in[0]);
    if (y->rank >= 0) {
        GE_TRY(ge_check_node_axis(call, &axis));
        y->shape[axis] = y->shape[axis] < 0 ? GE_UNKNOWN : word_count(code, y->shape[axis]);
    }
    return GE_OK;
}

static ge_status infer_unpack(ge_call *call) {
    const ge_tensor *x = call->in[0];
    packing code;
    int32_t axis;
    GE_TRY(read_packing(call, x->type, &code));
    GE_TRY(ge_check_node_axis(call, &axis));
    GE_TRY(ge_check_scalar(call, call->in[1], "count"));
    int64_t count = call->in[1]->data ? ops_load_int(call->in[1], 0) : GE_UNKNOWN;
    int64_t words = x->shape[axis];
    if (call->in[1]->data && (count < 0 || !ge_unify_dimension(&words, word_count(code, count)))) {
        return ge_call_fail(call, "axis %d of %s does not hold %" PRId64 " codes", axis,
                            GE_SHAPE_TEXT(x), count);
    }
    ge_copy_shape(call->out[0], x);
    call->out[0]->shape[axis] = count;
    return GE_OK;
}

/* One sequence along the axis, in both of its forms. */
typedef struct row {
    uint8_t *codes;
    int64_t count, step;
    const ge_tensor *words;
    int64_t first_word;
} row;

/* Returns the bits of the group that starts at bit `position`, and ORs `number` into them. */
static uint64_t visit_bits(packing code, const row *line, int64_t position, uint64_t number) {
    uint64_t found = 0;
    for (int64_t done = 0; done < code.width;) {
        int64_t index = line->first_word + (position + done) / code.word_bits * line->step;
        int64_t shift = (position + done) % code.word_bits;
        uint64_t word = ops_load_int(line->words, index);
        if (number != 0) {
            ops_store_int(line->words, index, (int64_t)(word | number >> done << shift));
        }
        found |= word >> shift << done;
        done += code.word_bits - shift;
    }
    return found & ((UINT64_C(1) << code.width) - 1);
}

static void convert_row(const ge_call *call, packing code, const row *line, bool packs) {
    GE_FOR_ROWS(call, group, ge_ceil_div(line->count, code.group), code.group) {
        int64_t first = group * code.group;
        int64_t position = group * code.width;
        int64_t end = ge_min(first + code.group, line->count);
        uint64_t number = packs ? 0 : visit_bits(code, line, position, 0);
        if (packs) {
            for (int64_t i = end - 1; i >= first; i--) {
                number = number * code.radix + line->codes[i * line->step] % code.radix;
            }
            visit_bits(code, line, position, number);
            continue;
        }
        for (int64_t i = first; i < end; i++, number /= code.radix) {
            line->codes[i * line->step] = (uint8_t)(number % code.radix);
        }
    }
}

static ge_status run_packing(ge_call *call) {
    bool packs = ops_variant(call) == PACKS;
    const ge_tensor *codes = packs ? call->in[0] : call->out[0];
    const ge_tensor *words = packs ? call->out[0] : call->in[0];
    int32_t axis = ge_node_axis(call, codes->rank);
    ge_axis_view along = ge_view_around_axis(codes, axis);
    packing code;
    GE_TRY(read_packing(call, words->type, &code));
    ops_clear(call, call->out[0]->data, (int64_t)ge_tensor_bytes(call->out[0]));
    GE_FOR_ROWS(call, i, along.outer * along.inner, along.length) {
        int64_t column = i % along.inner;
        row line = {ops_at(codes, (i - column) * along.length + column), along.length, along.inner,
                    words, (i - column) * words->shape[axis] + column};
        convert_row(call, code, &line, packs);
    }
    return GE_OK;
}

#define PACKING "axis:int=-1 bits?:int radix?:int group_size?:int"

static const ge_op ops[] = {
    OP("Pack", 29, "X:uint8", "Y:uint8|uint32", "", PACKING " output_type:type=uint8",
       "Packs small codes into words along an axis, the lowest bits first.",
       .flags = GE_OP_INFERS_UNRANKED, .infer = infer_pack, .kernel.run = run_packing,
       .data = VARIANT(PACKS)),
    OP("Unpack", 29, "X:uint8|uint32 count!:int64", "Y:uint8", "", PACKING,
       "The codes that Pack has packed along an axis.", .infer = infer_unpack,
       .kernel.run = run_packing, .data = VARIANT(UNPACKS)),
};

const ops_family ops_bit_packing_family = {OPS(ops)};
