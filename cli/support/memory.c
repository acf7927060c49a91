/* Allocation that ends the command when memory runs out. */
#include "support.h"

void *check_allocation(void *pointer) {
    if (!pointer) {
        fputs("gengine: out of memory\n", stderr);
        exit(EXIT_FAILURE);
    }
    return pointer;
}

void *allocate_zeroed(size_t count, size_t item_size) {
    return check_allocation(calloc(count ? count : 1, item_size));
}

void *reallocate(void *items, size_t count, size_t item_size) {
    return check_allocation(reallocarray(items, count, item_size));
}

void *grow(void *items, size_t count, size_t item_size) {
    bool is_full = (count & (count - 1)) == 0;
    return is_full ? reallocate(items, count ? 2 * count : 1, item_size) : items;
}

char *vformat_text(const char *format, va_list arguments) {
    char *text = NULL;
    return check_allocation(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *format_text(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = vformat_text(format, arguments);
    va_end(arguments);
    return text;
}
