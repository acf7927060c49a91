/* The command's own memory. These functions exit when there is none; free their results. */
#ifndef CLI_MEMORY_H
#define CLI_MEMORY_H

#include <stdarg.h>
#include <stdlib.h>

/* Returns `pointer` unless it is NULL. */
__attribute__((returns_nonnull)) void *must_have(void *pointer);
__attribute__((returns_nonnull)) void *allocate_zeroed(size_t count, size_t item_size);
__attribute__((returns_nonnull)) void *reallocate(void *items, size_t count, size_t item_size);
/* Makes room for item `count` of an array that has only ever grown by this function. */
__attribute__((returns_nonnull)) void *grow(void *items, size_t count, size_t item_size);
__attribute__((format(printf, 1, 2), returns_nonnull)) char *format_text(const char *format, ...);
__attribute__((returns_nonnull)) char *format_text_with(const char *format, va_list arguments);

#endif
