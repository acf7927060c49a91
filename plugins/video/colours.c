/* Converts between BT.601 planes and RGB.
 *
 * libyuv brings the C++ runtime, whose loading would slow the start of every program. So it is
 * loaded for the first video, and stays, since that runtime cannot be unloaded. */
#include "video.h"

#include <dlfcn.h>
#include <libyuv/convert_argb.h>
#include <libyuv/convert_from_argb.h>
#include <libyuv/row.h>
#include <pthread.h>
#include <stdio.h>

static struct {
    _Alignas(64) struct YuvConstants limited;
    const struct YuvConstants *full;
    __typeof__(I444ToARGBMatrix) *from_444, *from_422;
    __typeof__(ARGBToRAW) *to_rgb;
    char failure[200];
} libyuv;

static void *find(void *library, const char *name) {
    void *symbol = library ? dlsym(library, name) : NULL;
    if (!symbol && !*libyuv.failure) {
        snprintf(libyuv.failure, sizeof libyuv.failure, "%s", dlerror());
    }
    return symbol;
}

static void load(void) {
    void *library = dlopen("libyuv.so.0", RTLD_NOW | RTLD_LOCAL);
    libyuv.from_444 = (__typeof__(libyuv.from_444))find(library, "I444ToARGBMatrix");
    libyuv.from_422 = (__typeof__(libyuv.from_422))find(library, "I422ToARGBMatrix");
    libyuv.to_rgb = (__typeof__(libyuv.to_rgb))find(library, "ARGBToRAW");
    libyuv.full = find(library, "kYuvJPEGConstants");
    const struct YuvConstants *limited = find(library, "kYuvI601Constants");
    if (limited) {
        libyuv.limited = *limited;
    }
#ifdef KUVTOB
    /* Blue gains 2.017 for each step of U. Most builds hold that at 128 / 64, which is up to three
     * levels off, though their kernels can take 129. */
    for (size_t i = 0; i < sizeof libyuv.limited.kUVToB; i++) {
        libyuv.limited.kUVToB[i] += libyuv.limited.kUVToB[i] == 128;
    }
#endif
}

const char *video_load_library(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return *libyuv.failure ? libyuv.failure : NULL;
}

/* A row of chroma that libyuv can take: as it is, or as one of 4:2:2 made in `row`. */
static const uint8_t *chroma_row(const video_picture *picture, const uint8_t *given, uint8_t *row) {
    if (picture->is_grey) {
        return memset(row, 128, (size_t)picture->width);
    }
    for (int x = 0; picture->shift_x == 2 && 2 * x < picture->width; x++) {
        row[x] = given[x / 2];
    }
    return picture->shift_x == 2 ? row : given;
}

void video_to_rgb(const video_picture *picture, const uint8_t *planes, uint8_t *scratch,
                  uint8_t *rgb) {
    size_t width = (size_t)picture->width;
    const uint8_t *chroma = planes + width * (size_t)picture->height;
    for (size_t y = 0; y < (size_t)picture->height; y++) {
        const uint8_t *u = chroma + (y >> picture->shift_y) * video_chroma_width(picture);
        const uint8_t *v = u + video_chroma_samples(picture);
        (picture->shift_x ? libyuv.from_422 : libyuv.from_444)(
            planes + y * width, 0, chroma_row(picture, u, scratch + 4 * width), 0,
            chroma_row(picture, v, scratch + 5 * width), 0, scratch, 0,
            picture->has_full_range ? libyuv.full : &libyuv.limited, picture->width, 1);
        libyuv.to_rgb(scratch, 0, rgb + 3 * y * width, 0, picture->width, 1);
    }
}

/* libyuv's own is up to one and a half levels off. These weights are in units of 2^-16. */
void video_from_rgb(const uint8_t *rgb, size_t pixels, uint8_t *planes) {
    enum { HALF = 1 << 15, BLACK = (16 << 16) + HALF, GREY = (128 << 16) + HALF };
    for (size_t i = 0; i < pixels; i++) {
        int red = rgb[3 * i];
        int green = rgb[3 * i + 1];
        int blue = rgb[3 * i + 2];
        planes[i] = (uint8_t)((BLACK + 16829 * red + 33039 * green + 6416 * blue) >> 16);
        planes[pixels + i] = (uint8_t)((GREY - 9714 * red - 19070 * green + 28784 * blue) >> 16);
        planes[2 * pixels + i] =
            (uint8_t)((GREY + 28784 * red - 24103 * green - 4681 * blue) >> 16);
    }
}
