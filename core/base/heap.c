/* The counted heap, and the system allocator behind it. */
#include "heap.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define HUGE_PAGE ((size_t)2 << 20)

/* Large blocks are mapped, to get huge pages: they fault in faster and spare the TLB. The address
 * sanitizer sees overruns only of what malloc gave. */
static bool is_mapped(size_t size) {
#ifdef __SANITIZE_ADDRESS__
    (void)size;
    return false;
#else
    return size >= HUGE_PAGE;
#endif
}

static void *map_aligned(size_t size) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size = (size + page - 1) / page * page;
    char *start =
        mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) {
        return NULL;
    }
    size_t head = -(uintptr_t)start % HUGE_PAGE;
    if (head > 0) {
        munmap(start, head);
    }
    munmap(start + head + size, HUGE_PAGE - head);
#ifdef MADV_HUGEPAGE
    madvise(start + head, size, MADV_HUGEPAGE);
#endif
    return start + head;
}

static void *system_allocate(void *user, size_t size, size_t alignment) {
    (void)user;
    if (is_mapped(size)) {
        return map_aligned(size);
    }
    void *pointer = NULL;
    return posix_memalign(&pointer, alignment, size) == 0 ? pointer : NULL;
}

static void system_free(void *user, void *pointer, size_t size) {
    (void)user;
    if (is_mapped(size)) {
        munmap(pointer, size);
    } else {
        free(pointer);
    }
}

/* Linux promises more memory than it has, and kills the process that takes it up on that. */
static size_t machine_memory(void) {
    long pages = sysconf(_SC_PHYS_PAGES);
    size_t bytes = 0;
    if (pages <= 0 || __builtin_mul_overflow(pages, sysconf(_SC_PAGESIZE), &bytes)) {
        return SIZE_MAX;
    }
    return bytes;
}

void ge_heap_init(ge_heap *heap, const ge_allocator *allocator, size_t limit) {
    bool is_given = allocator && allocator->allocate;
    heap->allocator = is_given ? *allocator : (ge_allocator){system_allocate, system_free, NULL};
    limit = limit ? limit : machine_memory();
    heap->limit = limit < SIZE_MAX / 2 ? limit : SIZE_MAX / 2;
    atomic_init(&heap->used, 0);
    atomic_init(&heap->limit_reached, false);
}

/* The atomics here are relaxed: they count, and publish no other memory. */
static bool reserve(ge_heap *heap, size_t bytes) {
    size_t used = atomic_load_explicit(&heap->used, memory_order_relaxed);
    do {
        if (bytes > heap->limit - used) {
            return false;
        }
    } while (!atomic_compare_exchange_weak_explicit(&heap->used, &used, used + bytes,
                                                    memory_order_relaxed, memory_order_relaxed));
    return true;
}

void *ge_heap_allocate(ge_heap *heap, size_t bytes) {
    bytes = bytes ? bytes : 1;
    if (!reserve(heap, bytes)) {
        atomic_store_explicit(&heap->limit_reached, true, memory_order_relaxed);
        return NULL;
    }
    void *pointer = heap->allocator.allocate(heap->allocator.user, bytes, GE_ALIGNMENT);
    if (!pointer) {
        atomic_fetch_sub_explicit(&heap->used, bytes, memory_order_relaxed);
        atomic_store_explicit(&heap->limit_reached, false, memory_order_relaxed);
    }
    return pointer;
}

bool ge_heap_gives_zeros(const ge_heap *heap, size_t bytes) {
    return heap->allocator.allocate == system_allocate && is_mapped(bytes);
}

void *ge_heap_zeroed(ge_heap *heap, size_t count, size_t item_size) {
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, item_size, &bytes)) {
        bytes = SIZE_MAX;
    }
    void *pointer = ge_heap_allocate(heap, bytes);
    if (pointer && !ge_heap_gives_zeros(heap, bytes)) {
        memset(pointer, 0, bytes);
    }
    return pointer;
}

void ge_heap_free(ge_heap *heap, void *pointer, size_t bytes) {
    if (pointer) {
        bytes = bytes ? bytes : 1;
        atomic_fetch_sub_explicit(&heap->used, bytes, memory_order_relaxed);
        heap->allocator.free(heap->allocator.user, pointer, bytes);
    }
}

void ge_heap_discard(const ge_heap *heap, void *pointer, size_t bytes) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t head = -(uintptr_t)pointer % page;
    if (heap->allocator.allocate == system_allocate && bytes >= head + page) {
        madvise((char *)pointer + head, (bytes - head) / page * page, MADV_DONTNEED);
    }
}

void ge_heap_explain(const ge_heap *heap, ge_error *error) {
    ge_error_write(error, GE_NO_MEMORY, NULL, "out of memory");
    if (atomic_load_explicit(&heap->limit_reached, memory_order_relaxed)) {
        ge_error_append(error, ": this needs more than the memory limit of %zu bytes", heap->limit);
    }
}
