/* DequantizePacked, which decodes the blocks of GGUF's quantisation formats. Each format is a
 * function from a block and a position in it to a value. The arithmetic is in float32 and in the
 * order that ONNX states, so that every bit agrees. */
#include "primitives/op.h"

#include <gengine/kit/element.h>

#define MAX_BLOCK 256

static float half(const uint8_t *bytes) {
    return (float)ge_load_float(GE_FLOAT16, bytes);
}

/* Code `i` of `bits` bits. Each run of `width` bytes holds `width` codes in its lowest bits, the
 * next `width` codes in the bits above those, and so on. */
static int code(const uint8_t *bytes, int bits, int width, int i) {
    int planes = 8 / bits, plane = i / width;
    return bytes[plane / planes * width + i % width] >> plane % planes * bits & ((1 << bits) - 1);
}

static float times(float scale, int level) {
    return scale * (float)level;
}

static float q1_0(const uint8_t *block, int i) {
    return times(half(block), 2 * code(block + 2, 1, 1, i) - 1);
}

static float q2_0(const uint8_t *block, int i) {
    return times(half(block), code(block + 2, 2, 1, i) - 1);
}

static float q4_0(const uint8_t *block, int i) {
    return times(half(block), code(block + 2, 4, 16, i) - 8);
}

static float q4_1(const uint8_t *block, int i) {
    return times(half(block), code(block + 4, 4, 16, i)) + half(block + 2);
}

static int five_bits(const uint8_t *bytes, int i) {
    return code(bytes, 1, 1, i) << 4 | code(bytes + 4, 4, 16, i);
}

static float q5_0(const uint8_t *block, int i) {
    return times(half(block), five_bits(block + 2, i) - 16);
}

static float q5_1(const uint8_t *block, int i) {
    return times(half(block), five_bits(block + 4, i)) + half(block + 2);
}

static float q8_0(const uint8_t *block, int i) {
    return times(half(block), (int8_t)block[2 + i]);
}

static float q8_1(const uint8_t *block, int i) {
    return times(half(block), (int8_t)block[4 + i]);
}

/* ---- K formats, whose parts of 16 or 32 elements have small scales of their own ---- */

static float q2_k(const uint8_t *block, int i) {
    int part = block[i / 16];
    return times(times(half(block + 80), part & 15), code(block + 16, 2, 32, i)) -
           times(half(block + 82), part >> 4);
}

static float q3_k(const uint8_t *block, int i) {
    int scale = code(block + 104, 2, 4, i / 16) << 4 | code(block + 96, 4, 8, i / 16);
    int level = code(block, 1, 32, i) << 2 | code(block + 32, 2, 32, i);
    return times(times(half(block + 108), scale - 32), level - 4);
}

/* Twelve bytes hold a scale and an offset of 6 bits for each of 8 parts. */
static float scale_and_offset(const uint8_t *block, int i, int level) {
    const uint8_t *bytes = block + 4 + i / 32 % 4;
    int scale = i < 128 ? bytes[0] & 63 : bytes[0] >> 6 << 4 | (bytes[8] & 15);
    int offset = i < 128 ? bytes[4] & 63 : bytes[4] >> 6 << 4 | bytes[8] >> 4;
    return times(times(half(block), scale), level) - times(half(block + 2), offset);
}

static float q4_k(const uint8_t *block, int i) {
    return scale_and_offset(block, i, code(block + 16, 4, 32, i));
}

static float q5_k(const uint8_t *block, int i) {
    return scale_and_offset(block, i, code(block + 16, 1, 32, i) << 4 | code(block + 48, 4, 32, i));
}

static float q6_k(const uint8_t *block, int i) {
    int level = code(block + 128, 2, 32, i) << 4 | code(block, 4, 64, i);
    return times(times(half(block + 208), (int8_t)block[192 + i / 16]), level - 32);
}

static float q8_k(const uint8_t *block, int i) {
    return times((float)ge_load_float(GE_FLOAT32, block), (int8_t)block[4 + i]);
}

/* ---- Uneven levels ---- */

static const int8_t iq4_levels[] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                    1,    13,   25,  38,  53,  69,  89,  113};
/* Twice the values of float4_e2m1fn. */
static const int8_t fp4_levels[] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

static float iq4_nl(const uint8_t *block, int i) {
    return times(half(block), iq4_levels[code(block + 2, 4, 16, i)]);
}

static float iq4_xs(const uint8_t *block, int i) {
    int scale = code(block + 2, 2, 1, i / 32) << 4 | code(block + 4, 4, 1, i / 32);
    return times(times(half(block), scale - 32), iq4_levels[code(block + 8, 4, 16, i)]);
}

static float mxfp4(const uint8_t *block, int i) {
    return times(ldexpf(1, block[0] - 128), fp4_levels[code(block + 1, 4, 16, i)]);
}

/* The scale is a float8_e4m3fn without a sign and without NaN. */
static float nvfp4(const uint8_t *block, int i) {
    int bits = block[i / 16];
    float scale = bits == 0x7f   ? 0
                  : bits == 0xff ? 480
                                 : ge_narrow_to_float(GE_FLOAT8_E4M3FN, bits & 0x7f);
    return times(scale / 2, fp4_levels[code(block + 4, 4, 8, i)]);
}

/* ---- Ternary ---- */

/* A byte is a fraction in base 3. Runs of 32, 16 and 4 bytes hold their digits plane by plane. */
static float tq1_0(const uint8_t *block, int i) {
    static const uint8_t powers[] = {1, 3, 9, 27, 81};
    int start = i < 160 ? 0 : i < 240 ? 32 : 48, width = i < 160 ? 32 : i < 240 ? 16 : 4;
    int place = i - 5 * start;
    uint8_t fraction = (uint8_t)(block[start + place % width] * powers[place / width]);
    return times(half(block + 52), fraction * 3 / 256 - 1);
}

static float tq2_0(const uint8_t *block, int i) {
    return times(half(block + 64), code(block, 2, 32, i) - 1);
}

/* ---- The op ---- */

/* Each with the elements and the bytes of a block. */
/* clang-format off */
#define FORMATS(EACH)                                                                              \
    EACH(q1_0, 128, 18) EACH(q2_0, 64, 18) EACH(q4_0, 32, 18) EACH(q4_1, 32, 20)                   \
    EACH(q5_0, 32, 22) EACH(q5_1, 32, 24) EACH(q8_0, 32, 34) EACH(q8_1, 32, 36)                    \
    EACH(q2_k, 256, 84) EACH(q3_k, 256, 110) EACH(q4_k, 256, 144) EACH(q5_k, 256, 176)             \
    EACH(q6_k, 256, 210) EACH(q8_k, 256, 292) EACH(iq4_nl, 32, 18) EACH(iq4_xs, 256, 136)          \
    EACH(mxfp4, 32, 17) EACH(nvfp4, 64, 36) EACH(tq1_0, 256, 54) EACH(tq2_0, 256, 66)
/* clang-format on */

typedef struct block_format {
    const char *name;
    float (*decode)(const uint8_t *block, int i);
    int elements, bytes;
} block_format;

#define ROW(NAME, ELEMENTS, BYTES) {"gguf:" #NAME, NAME, ELEMENTS, BYTES},
#define LISTED(NAME, ELEMENTS, BYTES) " " #NAME

static const block_format *find_format(const ge_call *call) {
    static const block_format formats[] = {FORMATS(ROW)};
    for (size_t i = 0; i < GE_COUNT_OF(formats); i++) {
        if (strcmp(formats[i].name, ge_node_string(call->node, "format")) == 0) {
            return &formats[i];
        }
    }
    return NULL;
}

static ge_status infer(ge_call *call) {
    const ge_tensor *y = call->out[0];
    const block_format *format = find_format(call);
    if (!format) {
        return ge_call_fail(call, "the format '%s' is not supported; after 'gguf:' comes one of%s",
                            ge_node_string(call->node, "format"), FORMATS(LISTED));
    }
    GE_TRY(ops_read_output_type(call, "output_dtype", true));
    GE_TRY(ops_read_stated_shape(call));
    if (y->rank == 0 || y->shape[y->rank - 1] % format->elements != 0) {
        return ge_call_fail(call, "the shape %s must end in a multiple of %d", GE_SHAPE_TEXT(y),
                            format->elements);
    }
    int64_t blocks = ge_count_axes(y, 0, y->rank) / format->elements;
    return ops_check_shape(call, call->in[0], "x",
                           GE_COUNTED(ge_multiply_dimensions(blocks, format->bytes)));
}

static void decode_blocks(const ge_call *call, const void *context, int64_t first, int64_t end,
                          void *scratch) {
    (void)scratch;
    const block_format *format = context;
    const ge_tensor *y = call->out[0];
    for (int64_t index = first; index < end; index++) {
        const uint8_t *block = ops_at(call->in[0], index * format->bytes);
        float values[MAX_BLOCK];
        for (int i = 0; i < format->elements; i++) {
            values[i] = format->decode(block, i);
        }
        ops_convert(y->type, ops_at(y, index * format->elements), 1, GE_FLOAT32, values, 1,
                    format->elements);
    }
}

static ge_status run(ge_call *call) {
    const block_format *format = find_format(call);
    ge_parallel_items(call, call->in[0]->shape[0] / format->bytes, 5.0 * format->elements, false,
                      decode_blocks, format);
    return GE_OK;
}

static const ge_op ops[] = {
    OP("DequantizePacked", 29, "x:uint8", "y:float|bfloat16", "",
       "format:string shape:ints output_dtype:type=float32",
       "Decodes the blocks of a GGUF format, other than the iq1, iq2 and iq3 ones.",
       .flags = GE_OP_INFERS_UNRANKED, .infer = infer, COSTS(run, 5)),
};

const ops_family ops_gguf_family = {OPS(ops)};
