/* Runs the pre-tokenisers. Each step hands its pieces to the next as it finds them. */
#include "stages/splitter.h"

#include "base/characters.h"

static void apply_step(text_splitting *self, int index, ge_string text, bool is_first);

/* After the last step, a piece is a word. */
static inline void run_step(text_splitting *self, int index, ge_string text, bool is_first) {
    if (text.length == 0 || self->work->status != GE_OK) {
        return;
    }
    if (index == self->splitter->count) {
        self->take_word(self->context, text);
    } else {
        apply_step(self, index, text, is_first);
    }
}

/* A text that one step cuts, and the piece that it has yet to hand on. */
typedef struct cutting {
    text_splitting *splitting;
    int index;
    ge_string text;
    bool is_first;
    size_t start, end;
    bool was_match;
} cutting;

static inline void hand_on(cutting *self, size_t start, size_t end) {
    run_step(self->splitting, self->index + 1, text_slice(self->text, start, end),
             self->is_first && start == 0);
}

/* The text up to `end` is a match, or lies between two. */
static inline void take_span(cutting *self, const text_split *step, size_t end, bool is_match) {
    is_match ^= step->is_inverted;
    bool joins = step->behavior == TEXT_CONTIGUOUS             ? is_match == self->was_match
                 : step->behavior == TEXT_MERGED_WITH_PREVIOUS ? is_match && !self->was_match
                 : step->behavior == TEXT_MERGED_WITH_NEXT     ? !is_match && self->was_match
                                                               : false;
    if (!joins) {
        hand_on(self, self->start, self->end);
        self->start = step->behavior == TEXT_REMOVED && is_match ? end : self->end;
    }
    self->end = end;
    self->was_match = is_match;
}

static bool find_class(ge_string text, unsigned classes, size_t span[2]) {
    for (size_t at = span[1], next = at; at < text.length; at = next) {
        if (text_classes(text_next(text, &next)) & classes) {
            span[0] = at;
            span[1] = next;
            return true;
        }
    }
    return false;
}

static void cut_at_matches(cutting *self, const text_split *step) {
    text_search search = {0};
    while (step->kind == TEXT_SPLIT_CLASSES
               ? find_class(self->text, step->classes, search.span)
               : text_search_next(self->splitting->work, &step->pattern, self->text, &search)) {
        if (search.span[0] > self->end) {
            take_span(self, step, search.span[0], false);
        }
        take_span(self, step, search.span[1], true);
    }
    if (self->text.length > self->end) {
        take_span(self, step, self->text.length, false);
    }
    hand_on(self, self->start, self->end);
}

static void cut_where_unjoined(cutting *self) {
    uint32_t last = 0;
    for (size_t at = 0, next = 0; at < self->text.length; at = next) {
        uint32_t code = text_next(self->text, &next);
        if ((code == 0x2581 || code == ' ') &&
            text_bpe_can_cut(self->splitting->splitter->model, last, code)) {
            hand_on(self, self->start, at);
            self->start = at;
        }
        last = code;
    }
    hand_on(self, self->start, self->text.length);
}

static void mark_spaces(text_work *work, const text_split *step, ge_string text, bool is_first,
                        text_buffer *to) {
    bool prepends = step->prepend == TEXT_ALWAYS || (step->prepend == TEXT_FIRST && is_first);
    if (!step->classes) {
        if (prepends && text.text[0] != ' ' && !text_starts_with(text, step->marker)) {
            text_append(work, to, step->marker);
        }
        text_replace(work, &(text_pattern){TEXT_LITERAL(" "), NULL}, step->marker, text, to);
        return;
    }
    for (size_t at = text_skip(text, 0, step->classes); at < text.length; prepends = true) {
        size_t space[2] = {at, at};
        size_t end = find_class(text, step->classes, space) ? space[0] : text.length;
        if (prepends && !text_starts_with(text_slice(text, at, end), step->marker)) {
            text_append(work, to, step->marker);
        }
        text_append(work, to, text_slice(text, at, end));
        at = text_skip(text, end, step->classes);
    }
}

static void apply_step(text_splitting *self, int index, ge_string text, bool is_first) {
    const text_split *step = &self->splitter->steps[index];
    cutting cut = {.splitting = self, .index = index, .text = text, .is_first = is_first};
    text_buffer *to = &self->buffers[index];
    to->length = 0;
    switch (step->kind) {
    case TEXT_SPLIT_PATTERN:
    case TEXT_SPLIT_CLASSES:
        cut_at_matches(&cut, step);
        break;
    case TEXT_SPLIT_GRAMMAR:
        for (size_t start = 0, end = 0; start < text.length; start = end) {
            end = step->grammar(text, start);
            hand_on(&cut, start, end);
        }
        break;
    case TEXT_SPLIT_UNJOINED:
        cut_where_unjoined(&cut);
        break;
    case TEXT_MARK_SPACES:
        mark_spaces(self->work, step, text, is_first, to);
        break;
    case TEXT_SPELL_BYTES:
        text_spell_bytes(self->work, text, to);
        break;
    }
    if (to->length) {
        run_step(self, index + 1, text_of(to), is_first);
    }
}

void text_split_words(text_splitting *splitting, ge_string text, bool is_first) {
    run_step(splitting, 0, text, is_first);
}
