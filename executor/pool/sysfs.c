/* Reads the text files in which Linux describes the machine, and parses its lists of CPUs. */
#include "topology.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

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

char *ge_sysfs_read(const char *format, ...) {
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    FILE *file = vsnprintf(path, PATH_MAX, format, arguments) < PATH_MAX ? fopen(path, "re") : NULL;
    va_end(arguments);
    if (!file) {
        return NULL;
    }
    char *text = NULL;
    if (getdelim(&text, &(size_t){0}, '\0', file) <= 0) {
        free(text);
        text = NULL;
    }
    fclose(file);
    return text;
}

long long ge_sysfs_to_number(char *text) {
    long long number = text ? strtoll(text, NULL, 10) : 0;
    free(text);
    return number;
}

void ge_sysfs_to_set(char *text, const ge_cpu_set *set) {
    CPU_ZERO_S(set->bytes, set->bits);
    ge_cpu_range range;
    for (const char *rest = strsep(&(char *){text}, "\n"); ge_cpu_range_take(&rest, &range);) {
        for (int32_t cpu = range.first; cpu <= range.last && cpu < set->size; cpu++) {
            CPU_SET_S(cpu, set->bytes, set->bits);
        }
    }
    free(text);
}
