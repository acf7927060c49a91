/* bandwidth THREADS: prints the most bytes a second that so many threads can read from memory.
 *
 * It tries several numbers of streams for each thread, since one does not keep a core busy. */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

enum { LINE = 64, AHEAD = 512, MOST_THREADS = 256, MOST_STREAMS = 16, ROUNDS = 7 };
static const size_t total_bytes = (size_t)512 << 20;

typedef struct part {
    const char *start;
    size_t stream_bytes, streams;
    uint64_t sum;
} part;

static void *read_part(void *argument) {
    part *self = argument;
    uint64_t sum = 0;
    for (size_t at = 0; at < self->stream_bytes; at += LINE) {
        for (size_t i = 0; i < self->streams; i++) {
            const char *line = self->start + i * self->stream_bytes + at;
            __builtin_prefetch(line + AHEAD);
            sum += *(const unsigned char *)line;
        }
    }
    self->sum = sum;
    return NULL;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static double measure(const char *memory, size_t threads, size_t streams) {
    /* An odd number of lines keeps the streams in different sets of the cache. */
    size_t stream_bytes = ((total_bytes / threads / streams / LINE - 100) | 1) * LINE;
    pthread_t ids[MOST_THREADS];
    part parts[MOST_THREADS];
    double start = now();
    for (size_t i = 0; i < threads; i++) {
        parts[i] = (part){memory + i * streams * stream_bytes, stream_bytes, streams, 0};
        if (pthread_create(&ids[i], NULL, read_part, &parts[i]) != 0) {
            abort();
        }
    }
    for (size_t i = 0; i < threads; i++) {
        pthread_join(ids[i], NULL);
    }
    return (double)(threads * streams * stream_bytes) / (now() - start);
}

int main(int count, char **words) {
    size_t threads = count == 2 ? strtoul(words[1], NULL, 10) : 0;
    char *memory =
        mmap(NULL, total_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (threads < 1 || threads > MOST_THREADS || memory == MAP_FAILED) {
        return EXIT_FAILURE;
    }
    madvise(memory, total_bytes, MADV_HUGEPAGE);
    memset(memory, 1, total_bytes);
    double best = 0;
    for (int round = 0; round < ROUNDS; round++) {
        for (size_t streams = 1; streams <= MOST_STREAMS; streams *= 2) {
            double rate = measure(memory, threads, streams);
            best = rate > best ? rate : best;
        }
    }
    printf("%.0f\n", best);
    return EXIT_SUCCESS;
}
