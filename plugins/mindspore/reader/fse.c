/* Decodes weights in finite state entropy (FSE) coding, which is tabled asymmetric numeral systems.
 * The data has a header, each symbol's frequency, each symbol's value, and a stack of bits. */
#include "reader.h"

enum { MOST_TABLE_BITS = 16 };

typedef struct header {
    uint16_t symbol_count, table_bits;
    uint32_t word_count;
} header;

typedef struct state {
    uint16_t symbol, bits;
    uint32_t next; /* before those bits are added */
} state;

/* Words of 64 bits. The last is the top, and its lowest bit is popped first. */
typedef struct bit_stack {
    const uint8_t *words;
    uint32_t word_count;
    uint64_t top;
    int32_t top_bits; /* negative once more were popped than there are */
} bit_stack;

static uint32_t pop(bit_stack *self, int32_t count) {
    uint64_t bits = self->top;
    int32_t lacking = count - self->top_bits;
    if (lacking > 0 && self->word_count > 0) {
        memcpy(&self->top, self->words + (size_t)--self->word_count * 8, 8);
        bits |= self->top << self->top_bits;
        self->top >>= lacking;
        self->top_bits = 64 - lacking;
    } else {
        self->top >>= count;
        self->top_bits -= count;
    }
    return (uint32_t)bits & ((1U << count) - 1);
}

/* Spreads the symbols over the table by their frequencies, which it uses up. */
static bool fill_table(state *table, header head, uint32_t *frequencies) {
    uint32_t size = 1U << head.table_bits;
    uint32_t step = size / 2 + size / 8 + 3;
    uint64_t total = 0;
    for (int32_t symbol = 0; symbol < head.symbol_count; symbol++) {
        total += frequencies[symbol];
    }
    if (total != size || step % 2 == 0) { /* an even step would miss places */
        return false;
    }
    for (uint32_t symbol = 0, at = 0; symbol < head.symbol_count; symbol++) {
        for (uint32_t i = 0; i < frequencies[symbol]; i++, at = (at + step) % size) {
            table[at].symbol = (uint16_t)symbol;
        }
    }
    for (state *entry = table; entry < table + size; entry++) {
        uint32_t rank = frequencies[entry->symbol]++;
        entry->bits = (uint16_t)(head.table_bits - (31 - __builtin_clz(rank)));
        entry->next = (rank << entry->bits) - size;
    }
    return true;
}

bool mindspore_decode_fse(const mindspore_tensor *tensor, const uint8_t *bytes, size_t size,
                          const ge_tensor *to) {
    ge_graph *graph = tensor->model->file.graph;
    header head = {0};
    memcpy(&head, bytes, size < sizeof head ? 0 : sizeof head);
    uint64_t list_bytes = (uint64_t)ge_round_up(4 * (int64_t)head.symbol_count, 8);
    uint64_t words_at = sizeof head + 2 * list_bytes;
    uint64_t end = words_at + 8 * (uint64_t)head.word_count;
    if (head.table_bits > MOST_TABLE_BITS || head.word_count == 0 || end >= size ||
        bytes[end] > 64 || to->type == GE_FLOAT16) {
        return false;
    }
    /* A table costs more than its header, so it counts as items of the file. */
    ge_flatbuffer_claim(&tensor->model->file, NULL, 0, (1U << head.table_bits) / 16);
    uint32_t *frequencies = ge_graph_allocate(graph, head.symbol_count + 1U, sizeof *frequencies);
    state *table = ge_graph_allocate(graph, 1U << head.table_bits, sizeof *table);
    if (!table || !fill_table(table, head,
                              memcpy(frequencies, bytes + sizeof head, 4UL * head.symbol_count))) {
        return false;
    }
    /* The top word has its bits at the high end, and their number follows it. */
    bit_stack stack = {bytes + words_at, head.word_count - 1, 0, bytes[end]};
    memcpy(&stack.top, bytes + end - 8, 8);
    stack.top = stack.top_bits ? stack.top >> (64 - stack.top_bits) : 0;
    const uint8_t *values = bytes + sizeof head + list_bytes;
    const state *entry = &table[pop(&stack, head.table_bits)];
    for (int64_t i = ge_tensor_count(to) - 1; i >= 0 && stack.top_bits >= 0; i--) {
        int32_t value;
        memcpy(&value, values + 4 * (size_t)entry->symbol, sizeof value);
        mindspore_store(to, i, value);
        entry = &table[entry->next + pop(&stack, entry->bits)];
    }
    return stack.top_bits >= 0;
}
