/* Cuts each string of a tensor into pieces, which fill a new last axis. */
#ifndef TEXT_STRINGS_PIECES_H
#define TEXT_STRINGS_PIECES_H

#include "strings/strings.h"

#include <gengine/kit/parallel.h>

/* The pieces of one string. */
typedef struct piece_list {
    const ge_call *call;
    ge_string *items;
    int64_t count, room; /* pieces past the room are only counted */
    int64_t polled;
    const char *problem; /* such as STRINGS_NOT_UTF8 */
} piece_list;

typedef struct piece_cutter {
    /* Called twice for each string, on any thread. */
    void (*cut)(const void *state, ge_string text, piece_list *pieces);
    ge_string padding;
    bool has_marks; /* a first piece of U+0002 and a last one of U+0003, unless all are empty */
} piece_cutter;

/* Whether to go on after that much more work. */
static inline bool pieces_continue(piece_list *pieces, int64_t work) {
    return !pieces->problem && !ge_poll(pieces->call, &pieces->polled, work);
}

static inline void pieces_add(piece_list *pieces, ge_string piece) {
    if (pieces->count < pieces->room) {
        pieces->items[pieces->count] = piece;
    }
    pieces->count++;
}

/* The first output holds the pieces, and the second, if there is one, their number. */
ge_status pieces_infer(ge_call *call);
ge_status pieces_run(ge_call *call, const piece_cutter *cutter);

#endif
