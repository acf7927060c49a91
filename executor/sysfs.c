/* Reads lines and CPU lists from sysfs. */
#include "sysfs.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

ge_line ge_sysfs_read(const char *format, ...) {
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    ge_line line = {""};
    int file = length < PATH_MAX ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file >= 0) {
        if (read(file, line.text, sizeof line.text - 1) > 0) {
            line.text[strcspn(line.text, "\n")] = '\0';
        }
        close(file);
    }
    return line;
}

/* -1 where there is no number. */
static long take_number(const char **text) {
    *text += strspn(*text, " ");
    if (**text < '0' || **text > '9') {
        return -1;
    }
    char *end = NULL;
    long number = strtol(*text, &end, 10);
    *text = end + strspn(end, " ");
    return number;
}

bool ge_cpu_list_parse(const char *text, ge_cpu_list *list) {
    bool is_listed[CPU_SETSIZE] = {false};
    list->count = 0;
    do {
        long first = take_number(&text);
        long last = first;
        if (*text == '-') {
            text++;
            last = take_number(&text);
        }
        if (first < 0 || last < first || last >= CPU_SETSIZE) {
            return false;
        }
        for (long cpu = first; cpu <= last; cpu++) {
            if (!is_listed[cpu]) {
                is_listed[cpu] = true;
                list->cpus[list->count++] = (int16_t)cpu;
            }
        }
    } while (*text++ == ',');
    return text[-1] == '\0';
}
