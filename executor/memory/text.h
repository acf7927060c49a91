/* The memory for the text of the strings that a run makes, and for working on text. */
#ifndef GE_EXECUTOR_MEMORY_TEXT_H
#define GE_EXECUTOR_MEMORY_TEXT_H

#include "base/arena.h"

#include <stdatomic.h>

/* What kernels get from ge_call_allocate_text. */
typedef struct ge_run_text {
    atomic_bool is_locked;
    size_t bytes;
    ge_arena arena;
} ge_run_text;

/* From any thread. NULL if memory ran out. */
char *ge_run_text_allocate(ge_run_text *text, size_t bytes);
/* Keeps the memory for next time, unless little of it was needed. */
void ge_run_text_reset(ge_run_text *text);

#endif
