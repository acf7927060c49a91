/* A whole file in memory: mapped or, if that cannot be, read to the heap. */
#ifndef GE_CORE_BASE_MAPPING_H
#define GE_CORE_BASE_MAPPING_H

#include "heap.h"

typedef struct ge_mapping {
    const char *path;
    const void *bytes;
    size_t size;
    bool is_mapped;         /* rather than read to the heap, as a pipe is */
    bool is_standard_input; /* then `path` only names it in messages */
    /* A hash that changes when the file does, or 0 if its file system's times are too coarse. */
    uint64_t version;
    int64_t changed_ns;
} ge_mapping;

/* Fills in the rest of `file` from its path. Only with `allows_pipes` may that be a pipe or device.
 * If the heap refuses, the result is GE_NO_MEMORY and `error` is not written. */
ge_status ge_mapping_open(ge_mapping *file, ge_heap *heap, bool allows_pipes, ge_error *error);
/* Keeps only the path. */
void ge_mapping_close(ge_mapping *file, ge_heap *heap);
/* Waits, if the file is so new that another write could still get the same time and `version`. */
void ge_mapping_settle(const ge_mapping *file);
bool ge_mapping_holds(const ge_mapping *file, const void *address);
/* Gives back the whole pages of a range of the file that will not be read soon. */
void ge_mapping_drop_pages(const ge_mapping *file, const void *bytes, size_t size);

#endif
