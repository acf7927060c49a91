/* Maps files, and reads pipes. */
#include "mapping.h"

#include "bounds.h"

#include <errno.h>
#include <fcntl.h>
#include <gengine/kit/map.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static ge_status fail_reading(ge_error *error, const char *path, int number) {
    ge_status status = number == ENOMEM ? GE_NO_MEMORY : GE_IO;
    return GE_FAIL(error, status, "cannot read '%s': %s", path, strerror(number));
}

void ge_mapping_close(ge_mapping *file, ge_heap *heap) {
    if (file->is_mapped) {
        munmap((void *)file->bytes, file->size);
    } else {
        ge_heap_free(heap, (void *)file->bytes, file->size);
    }
    *file = (ge_mapping){.path = file->path, .is_standard_input = file->is_standard_input};
}

/* Moves the first `used` bytes to a heap block of another size. */
static ge_status resize(ge_heap *heap, ge_mapping *file, size_t used, size_t size) {
    void *bytes = ge_heap_allocate(heap, size);
    if (!bytes) {
        return GE_NO_MEMORY;
    }
    if (used > 0) {
        memcpy(bytes, file->bytes, used);
    }
    ge_mapping_close(file, heap);
    file->bytes = bytes;
    file->size = size;
    return GE_OK;
}

static ge_status read_stream(ge_heap *heap, int descriptor, ge_mapping *file, ge_error *error) {
    size_t used = 0;
    for (;;) {
        if (used == GE_MAX_PIPED_BYTES) {
            return GE_FAIL(error, GE_LIMIT,
                           "'%s' reaches the limit of 1 GiB for a pipe; save it to a file",
                           file->path);
        }
        if (used == file->size) {
            GE_TRY(resize(heap, file, used, used ? 2 * used : 65536));
        }
        ssize_t got = read(descriptor, (char *)file->bytes + used, file->size - used);
        if (got == 0) {
            return resize(heap, file, used, used);
        }
        if (got < 0 && errno != EINTR) {
            return fail_reading(error, file->path, errno);
        }
        used += got > 0 ? (size_t)got : 0;
    }
}

static int64_t nanoseconds(struct timespec time) {
    return (int64_t)((uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec);
}

static ge_status load(ge_heap *heap, int descriptor, bool allows_pipes, ge_mapping *file,
                      ge_error *error) {
    struct stat facts;
    if (fstat(descriptor, &facts) != 0) {
        return fail_reading(error, file->path, errno);
    }
    if (!S_ISREG(facts.st_mode) && !S_ISDIR(facts.st_mode) && !allows_pipes) {
        return GE_FAIL(error, GE_IO, "cannot read '%s': it is not a regular file", file->path);
    }
    if (!S_ISREG(facts.st_mode) || facts.st_size == 0 || file->is_standard_input) {
        return read_stream(heap, descriptor, file, error);
    }
    if ((uintmax_t)facts.st_size > PTRDIFF_MAX) {
        return fail_reading(error, file->path, EFBIG);
    }
    void *bytes = mmap(NULL, (size_t)facts.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (bytes == MAP_FAILED) {
        return errno == ENODEV ? read_stream(heap, descriptor, file, error)
                               : fail_reading(error, file->path, errno);
    }
    const int64_t identity[] = {(int64_t)facts.st_dev, (int64_t)facts.st_ino, facts.st_size,
                                nanoseconds(facts.st_mtim), nanoseconds(facts.st_ctim)};
    *file =
        (ge_mapping){.path = file->path,
                     .bytes = bytes,
                     .size = (size_t)facts.st_size,
                     .is_mapped = true,
                     .version = facts.st_ctim.tv_nsec ? ge_hash(0, identity, sizeof identity) : 0,
                     .changed_ns = nanoseconds(facts.st_ctim)};
    return GE_OK;
}

ge_status ge_mapping_open(ge_mapping *file, ge_heap *heap, bool allows_pipes, ge_error *error) {
    /* Without O_NONBLOCK, opening a named pipe waits for a writer. */
    int flags = O_RDONLY | O_CLOEXEC | O_NOCTTY | (allows_pipes ? 0 : O_NONBLOCK);
    int descriptor =
        file->is_standard_input ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3) : open(file->path, flags);
    if (descriptor < 0) {
        return fail_reading(error, file->path, errno);
    }
    ge_status status = load(heap, descriptor, allows_pipes, file, error);
    close(descriptor);
    if (status != GE_OK) {
        ge_mapping_close(file, heap);
    }
    return status;
}

void ge_mapping_settle(const ge_mapping *file) {
    const int64_t tick_ns = 20000000; /* twice the longest of the kernel's clock */
    struct timespec now;
    while (clock_gettime(CLOCK_REALTIME, &now) == 0 &&
           (uint64_t)nanoseconds(now) - (uint64_t)file->changed_ns < (uint64_t)tick_ns) {
        nanosleep(&(struct timespec){.tv_nsec = tick_ns / 10}, NULL);
    }
}

bool ge_mapping_holds(const ge_mapping *file, const void *address) {
    return (uintptr_t)address - (uintptr_t)file->bytes < file->size;
}

void ge_mapping_drop_pages(const ge_mapping *file, const void *bytes, size_t size) {
    uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
    size_t head = (page - (uintptr_t)bytes % page) % page;
    if (file->is_mapped && size >= head + page &&
        size <= file->size - ((uintptr_t)bytes - (uintptr_t)file->bytes)) {
        madvise((char *)bytes + head, (size - head) / page * page, MADV_DONTNEED);
    }
}
