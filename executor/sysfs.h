/* Reading the small text files in which Linux describes the machine. */
#ifndef GE_EXECUTOR_SYSFS_H
#define GE_EXECUTOR_SYSFS_H

#include "error.h"

#include <sched.h>

/* The first line of a file. */
typedef struct ge_line {
    char text[1024];
} ge_line;

typedef struct ge_cpu_list {
    int32_t count;
    int16_t cpus[CPU_SETSIZE];
} ge_cpu_list;

/* Empty if the file at the formatted path cannot be read. */
GE_PRINTF(1, 2) ge_line ge_sysfs_read(const char *format, ...);
/* Reads a list such as "0,2-3", in its order and without repeats. False if it is malformed. */
bool ge_cpu_list_parse(const char *text, ge_cpu_list *list);

#endif
