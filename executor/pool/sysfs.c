/* Reads lines and CPU lists from sysfs. */
#include "sysfs.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

ge_cpu_set ge_cpu_set_create(ge_arena *arena, int32_t size) {
    size_t bytes = CPU_ALLOC_SIZE(size);
    return (ge_cpu_set){size, bytes, ge_arena_allocate(arena, bytes, 1)};
}

/* -1 where there is no number. */
static long long take_number(const char **text) {
    *text += strspn(*text, " ");
    if (**text < '0' || **text > '9') {
        return -1;
    }
    char *end = NULL;
    long long number = strtoll(*text, &end, 10);
    *text = end + strspn(end, " ");
    return number;
}

bool ge_cpu_range_take(const char **text, ge_cpu_range *range) {
    const char *next = *text ? *text : "";
    long long first = take_number(&next);
    long long last = first;
    if (*next == '-') {
        next++;
        last = take_number(&next);
    }
    if (first < 0 || last < first || last > INT32_MAX || (*next != ',' && *next != '\0')) {
        return false;
    }
    *range = (ge_cpu_range){(int32_t)first, (int32_t)last};
    *text = *next == ',' ? next + 1 : NULL;
    return true;
}

/* The first line, of any length, for the caller to free; or NULL. */
GE_PRINTF(1, 0) static char *read_line(const char *format, va_list arguments) {
    char path[PATH_MAX];
    FILE *file = vsnprintf(path, PATH_MAX, format, arguments) < PATH_MAX ? fopen(path, "re") : NULL;
    if (!file) {
        return NULL;
    }
    char *line = NULL;
    if (getline(&line, &(size_t){0}, file) > 0) {
        line[strcspn(line, "\n")] = '\0';
    } else {
        free(line);
        line = NULL;
    }
    fclose(file);
    return line;
}

ge_line ge_sysfs_read(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = read_line(format, arguments);
    va_end(arguments);
    ge_line line;
    snprintf(line.text, sizeof line.text, "%s", text ? text : "");
    free(text);
    return line;
}

void ge_sysfs_read_set(const ge_cpu_set *set, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = read_line(format, arguments);
    va_end(arguments);
    CPU_ZERO_S(set->bytes, set->bits);
    ge_cpu_range range;
    for (const char *rest = text; ge_cpu_range_take(&rest, &range);) {
        for (int32_t cpu = range.first; cpu <= range.last && cpu < set->size; cpu++) {
            CPU_SET_S(cpu, set->bytes, set->bits);
        }
    }
    free(text);
}
