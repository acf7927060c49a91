/* Decodes quantised weights that are packed in bits, indexed or sparse. All three store a number of
 * `bits` bits with half its range added. */
#include "reader.h"

enum { MOST_BITS = 16 };

static bool has_valid_bits(const mindspore_tensor *tensor, const ge_tensor *to) {
    return tensor->bits > 0 && tensor->bits <= MOST_BITS && ge_type_is_signed(to->type) &&
           (size_t)tensor->bits <= 8 * ge_type_size(to->type);
}

/* The lowest bit comes first. */
bool mindspore_unpack_bits(const mindspore_tensor *tensor, const uint8_t *bytes, size_t size,
                           const ge_tensor *to) {
    int32_t bits = tensor->bits;
    int64_t count = ge_tensor_count(to);
    if (!has_valid_bits(tensor, to) || (uint64_t)ge_ceil_div(count * bits, 8) > size) {
        return false;
    }
    uint32_t pending = 0;
    for (int64_t i = 0, held = 0; i < count; i++, held -= bits, pending >>= bits) {
        for (; held < bits; held += 8) {
            pending |= (uint32_t)*bytes++ << held;
        }
        mindspore_store(to, i, (int32_t)(pending & ((1U << bits) - 1)) - (1 << (bits - 1)));
    }
    return true;
}

/* A stream whose highest bit comes first. Past its end it gives zeros. */
typedef struct bit_reader {
    const uint8_t *bytes;
    uint64_t at, end; /* in bits */
} bit_reader;

/* Up to 32 bits. */
static uint32_t read_bits(bit_reader *self, int32_t count) {
    uint64_t window = 0;
    uint64_t end = self->at + (uint64_t)count;
    uint64_t at = self->at / 8 * 8;
    for (; at < end; at += 8) {
        window = window << 8 | (at < self->end ? self->bytes[at / 8] : 0);
    }
    self->at = end;
    return (uint32_t)(window >> (at - end) & ((UINT64_C(1) << count) - 1));
}

/* The distinct values of a tensor, which stay in the stream. */
typedef struct palette {
    bit_reader values;
    uint32_t count;
    int32_t bits, index_bits;
} palette;

static palette read_palette(bit_reader *stream, int32_t bits) {
    palette self = {.count = read_bits(stream, bits), .bits = bits};
    self.count = self.count ? self.count : 1U << bits;
    while (1U << self.index_bits < self.count) {
        self.index_bits++;
    }
    self.values = *stream;
    stream->at += (uint64_t)self.count * (uint64_t)bits;
    return self;
}

/* Reads an index, and stores its value. */
static bool look_up(const palette *self, bit_reader *stream, const ge_tensor *to, int64_t at) {
    uint32_t index = read_bits(stream, self->index_bits);
    bit_reader value = self->values;
    value.at += (uint64_t)index * (uint64_t)self->bits;
    mindspore_store(to, at, (int32_t)read_bits(&value, self->bits) - (1 << (self->bits - 1)));
    return index < self->count && stream->at <= stream->end;
}

/* A palette, and an index for each element. */
bool mindspore_decode_indices(const mindspore_tensor *tensor, const uint8_t *bytes, size_t size,
                              const ge_tensor *to) {
    if (!has_valid_bits(tensor, to)) {
        return false;
    }
    bit_reader stream = {bytes, 0, (uint64_t)size * 8};
    palette values = read_palette(&stream, tensor->bits);
    bool is_valid = true;
    for (int64_t i = 0, count = ge_tensor_count(to); is_valid && i < count; i++) {
        is_valid = look_up(&values, &stream, to, i);
    }
    return is_valid;
}

/* The width of a gap, the number of stored elements, a palette, an index for each such element, and
 * then the gap before each. A gap holds the zero point of its part of the tensor. */
bool mindspore_decode_sparse(const mindspore_tensor *tensor, const uint8_t *bytes, size_t size,
                             const ge_tensor *to) {
    int64_t count = ge_tensor_count(to);
    bit_reader indices = {bytes, 0, (uint64_t)size * 8};
    int32_t gap_bits = (int32_t)read_bits(&indices, 8);
    uint32_t stored = read_bits(&indices, 32);
    if (!has_valid_bits(tensor, to) || gap_bits > 32 || count % tensor->channel_count != 0) {
        return false;
    }
    for (int64_t i = 0, each = count / tensor->channel_count; i < count; i++) {
        mindspore_store(to, i, tensor->channels[i / each].zero_point);
    }
    palette values = read_palette(&indices, tensor->bits);
    bit_reader gaps = indices;
    gaps.at += (uint64_t)stored * (uint64_t)values.index_bits;
    for (int64_t i = 0, at = 0; i < stored; i++, at++) {
        at += read_bits(&gaps, gap_bits);
        if (at >= count || !look_up(&values, &indices, to, at)) {
            return false;
        }
    }
    return gaps.at <= gaps.end;
}
