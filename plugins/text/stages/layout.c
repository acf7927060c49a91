/* Reads a tokenizer's post-processor, truncation and padding, and truncates. */
#include "stages/layout.h"

typedef struct template_reader {
    text_layout *layout;
    text_buffer slots;
    bool is_found;
} template_reader;

static void add(text_reader *reader, template_reader *self, text_slot slot) {
    if (slot.kind != TEXT_SLOT_SPECIAL || self->layout->adds_specials) {
        text_append(&reader->work, &self->slots, (ge_string){(const char *)&slot, sizeof slot});
    }
}

/* BERT has [CLS] A [SEP] B [SEP]. RoBERTa has two separators between them, and no second type. */
static void read_bert(text_reader *reader, template_reader *self, const json_t *part,
                      bool is_roberta) {
    uint32_t start = text_json_number(reader, json_array_get(text_field(part, "cls"), 1), "cls");
    uint32_t end = text_json_number(reader, json_array_get(text_field(part, "sep"), 1), "sep");
    add(reader, self, (text_slot){TEXT_SLOT_SPECIAL, start, 0});
    add(reader, self, (text_slot){TEXT_SLOT_FIRST, 0, 0});
    add(reader, self, (text_slot){TEXT_SLOT_SPECIAL, end, 0});
    if (self->layout->is_pair && is_roberta) {
        add(reader, self, (text_slot){TEXT_SLOT_SPECIAL, end, 0});
    }
    if (self->layout->is_pair) {
        add(reader, self, (text_slot){TEXT_SLOT_SECOND, 0, !is_roberta});
        add(reader, self, (text_slot){TEXT_SLOT_SPECIAL, end, !is_roberta});
    }
}

/* Version 1 wraps a piece in its kind and names its tokens. Version 2 has `seq` or `ids`. */
static void read_piece(text_reader *reader, template_reader *self, const json_t *piece,
                       const json_t *specials) {
    static const char *const sequences[] = {"A", "B", NULL};
    const json_t *sequence = text_field(piece, "Sequence");
    const json_t *special = text_field(piece, "SpecialToken");
    const json_t *fields = sequence ? sequence : special ? special : piece;
    text_slot slot = {TEXT_SLOT_SPECIAL, 0, text_read_number(reader, fields, "type_id", 0)};
    if (sequence || text_field(piece, "seq")) {
        slot.kind = text_read_choice(reader, fields, sequence ? "id" : "seq", sequences);
        add(reader, self, slot);
        return;
    }
    ge_string name = text_json_string(text_field(special, "id"));
    const json_t *ids = text_field(special ? text_field(specials, name.text) : piece, "ids");
    if (!json_is_array(ids)) {
        text_refuse(reader, "the template's token '%.*s' has no 'ids'", TEXT_SHOWN(name));
    }
    for (size_t i = 0; i < json_array_size(ids); i++) {
        slot.id = text_json_number(reader, json_array_get(ids, i), "ids");
        add(reader, self, slot);
    }
}

static void read_template(text_reader *reader, template_reader *self, const json_t *part) {
    const char *key = self->layout->is_pair ? "pair" : "single";
    const json_t *pieces = text_field(part, key);
    if (!json_is_array(pieces)) {
        text_refuse(reader, "it has no template for '%s'", key);
    }
    for (size_t i = 0; i < json_array_size(pieces) && text_reader_is_ok(reader); i++) {
        read_piece(reader, self, json_array_get(pieces, i), text_field(part, "special_tokens"));
    }
}

static void read_part(text_reader *reader, void *stage, const char *type, const json_t *part) {
    template_reader *self = stage;
    if (text_is(type, "ByteLevel")) {
        return; /* It only trims offsets. */
    }
    if (self->is_found) {
        text_note_lack(reader, "second post_processor", type);
    } else if (text_is(type, "TemplateProcessing")) {
        read_template(reader, self, part);
    } else if (text_is(type, "BertProcessing") || text_is(type, "RobertaProcessing")) {
        read_bert(reader, self, part, text_is(type, "RobertaProcessing"));
    } else {
        text_note_lack(reader, "post_processor", type);
    }
    self->is_found = true;
}

static void read_truncation(text_reader *reader, const json_t *part, text_layout *layout) {
    static const char *const strategies[] = {"LongestFirst", "OnlyFirst", "OnlySecond", NULL};
    static const char *const directions[] = {"Right", "Left", NULL};
    layout->room = part ? text_read_number(reader, part, "max_length", -1) : SIZE_MAX;
    for (size_t i = 0; i < layout->slot_count; i++) {
        layout->room -= layout->room > 0 && layout->slots[i].kind == TEXT_SLOT_SPECIAL;
    }
    layout->strategy = text_read_choice(reader, part, "strategy", strategies);
    layout->truncates_left = text_read_choice(reader, part, "direction", directions);
}

void text_read_layout(text_reader *reader, text_layout *layout) {
    template_reader self = {.layout = layout};
    text_read_parts(reader, text_field(reader->root, "post_processor"), "processors", read_part,
                    &self);
    for (uint32_t text = 0; !self.is_found && text <= layout->is_pair; text++) {
        add(reader, &self, (text_slot){text, 0, text});
    }
    layout->slots = (const text_slot *)self.slots.data;
    layout->slot_count = self.slots.length / sizeof *layout->slots;
    read_truncation(reader, text_field(reader->root, "truncation"), layout);
    const json_t *padding = text_field(reader->root, "padding");
    layout->pad_id = text_read_number(reader, padding, "pad_id", 0);
    layout->pad_type_id = text_read_number(reader, padding, "pad_type_id", 0);
}

static void cut_down(text_work *work, const text_layout *layout, size_t counts[2]) {
    size_t room = layout->room;
    if (layout->strategy == TEXT_LONGEST_FIRST || room == 0) {
        /* The shorter text gets up to half. Of two equal ones, that is the first. */
        int shorter = counts[0] > counts[1];
        counts[shorter] = counts[shorter] < room / 2 ? counts[shorter] : room / 2;
        counts[!shorter] = room - counts[shorter];
        return;
    }
    int chosen = layout->strategy == TEXT_ONLY_SECOND;
    if (counts[!chosen] >= room) {
        text_fail(work, "it is too long, and the tokenizer may only truncate the other of a pair");
        return;
    }
    counts[chosen] = room - counts[!chosen];
}

size_t text_truncate(text_work *work, const text_layout *layout, size_t counts[2]) {
    if (counts[0] + counts[1] > layout->room) {
        cut_down(work, layout, counts);
    }
    size_t length = 0;
    for (size_t i = 0; i < layout->slot_count; i++) {
        length += layout->slots[i].kind == TEXT_SLOT_SPECIAL ? 1 : counts[layout->slots[i].kind];
    }
    return length;
}
