/* The frames that a timing program reads, and the results that it leaves to be checked. */
#ifndef BENCH_FRAMES_H
#define BENCH_FRAMES_H

#include <stdio.h>
#include <stdlib.h>

typedef struct frames {
    char *data;
    size_t bytes, count, next; /* `bytes` are those of one frame */
} frames;

static inline FILE *open_file(const char *path, const char *mode) {
    FILE *file = fopen(path, mode);
    if (!file) {
        perror(path);
        exit(1);
    }
    return file;
}

static inline frames read_frames(const char *path, size_t bytes) {
    enum { MOST_FRAMES = 64 };
    FILE *file = open_file(path, "rb");
    frames all = {calloc(MOST_FRAMES, bytes), bytes, 0, 0};
    all.count = all.data ? fread(all.data, bytes, MOST_FRAMES, file) : 0;
    fclose(file);
    if (all.count == 0) {
        fprintf(stderr, "%s has no frame of %zu bytes\n", path, bytes);
        exit(1);
    }
    return all;
}

/* After the last one comes the first again. */
static inline void *next_frame(frames *all) {
    void *frame = all->data + all->next * all->bytes;
    all->next = all->next + 1 == all->count ? 0 : all->next + 1;
    return frame;
}

#endif
