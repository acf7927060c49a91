/* How the ids of a text, or of a pair, become a row: truncation, the template and padding. */
#ifndef TEXT_LAYOUT_H
#define TEXT_LAYOUT_H

#include "base/reader.h"

/* One place in a template. */
typedef struct text_slot {
    enum { TEXT_SLOT_FIRST, TEXT_SLOT_SECOND, TEXT_SLOT_SPECIAL } kind;
    uint32_t id, type_id;
} text_slot;

typedef struct text_layout {
    const text_slot *slots;
    size_t slot_count;
    bool is_pair, adds_specials;
    size_t room; /* for the texts' own ids */
    enum { TEXT_LONGEST_FIRST, TEXT_ONLY_FIRST, TEXT_ONLY_SECOND } strategy;
    bool truncates_left;
    uint32_t pad_id, pad_type_id;
} text_layout;

/* The caller has set `is_pair` and `adds_specials`. */
void text_read_layout(text_reader *reader, text_layout *layout);

/* Cuts the numbers of ids of both texts down, and returns the length of their row. */
size_t text_truncate(text_work *work, const text_layout *layout, size_t counts[2]);

#endif
