/* An arena for text, which threads share. */
#include "text.h"

#include "block.h"
#include "pool/spin.h"

char *ge_run_text_allocate(ge_run_text *text, size_t bytes) {
    ge_spin_lock(&text->is_locked);
    char *memory = ge_arena_allocate(&text->arena, bytes, 1);
    text->bytes += bytes;
    ge_spin_unlock(&text->is_locked);
    return memory;
}

void ge_run_text_reset(ge_run_text *text) {
    if (text->arena.total >= GE_WORTH_GIVING_BACK && text->bytes < text->arena.total / 16) {
        ge_arena_clear(&text->arena);
    } else {
        ge_arena_reset(&text->arena);
    }
    text->bytes = 0;
}
