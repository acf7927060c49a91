/* An allocator that counts what is in use, and can refuse. */
#ifndef GE_TESTS_ALLOCATOR_H
#define GE_TESTS_ALLOCATOR_H

#include <gengine/gengine.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

typedef struct counting_allocator {
    atomic_size_t requests, bytes;
    size_t refuse_from, refuse_to; /* the requests in this range fail, counted from 0 */
} counting_allocator;

static inline void *counting_allocate(void *user, size_t size, size_t alignment) {
    counting_allocator *self = user;
    size_t request = self->requests++;
    void *pointer = NULL;
    if ((request >= self->refuse_from && request < self->refuse_to) ||
        posix_memalign(&pointer, alignment, size) != 0) {
        return NULL;
    }
    self->bytes += size;
    return memset(pointer, 0xa5, size); /* nothing may count on zeros */
}

static inline void counting_free(void *user, void *pointer, size_t size) {
    ((counting_allocator *)user)->bytes -= size;
    free(pointer);
}

static inline ge_allocator counting_hook(counting_allocator *self) {
    return (ge_allocator){counting_allocate, counting_free, self};
}

#endif
