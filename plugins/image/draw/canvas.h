/* What the drawing ops share: the picture that they draw on, and the colour of each shape.
 *
 * Every op has the operands picture, shapes and classes. The shapes' leading axes count them, and
 * the others describe one. */
#ifndef GE_IMAGE_DRAW_CANVAS_H
#define GE_IMAGE_DRAW_CANVAS_H

#include "picture.h"

#include <gengine/kit/element.h>
#include <gengine/kit/parallel.h>

#define CANVAS_CLASSES " classes?:number"
#define CANVAS_COLOR " color?:ints"

typedef struct canvas {
    const ge_call *call;
    uint8_t *pixels;
    picture_shape shape;
    int64_t count;      /* of shapes */
    int64_t group_size; /* how many in a row share a class */
    const int64_t *palette;
    int64_t palette_size; /* in colours */
    uint8_t color[4];     /* in the picture's channels */
    int64_t work;         /* for ge_poll */
} canvas;

/* Infer: checks all but the shapes' last axes, and gives the result the picture's shape. */
ge_status canvas_infer(ge_call *call, int32_t leading_axes);
/* Prepare: lets the result take the picture's place. */
ge_status canvas_prepare(ge_call *call, ge_setup *setup);
/* Run: copies the picture to the result, unless it is there. */
canvas canvas_open(const ge_call *call, int32_t leading_axes);

/* Sets `color` to that of a class, which is not negative. */
void canvas_use_class(canvas *self, int64_t number);
/* Sets `color` to that of a shape. False if its class hides it. */
bool canvas_use_shape(canvas *self, int64_t index);

/* Counts work, and tells whether the run is cancelled. */
static inline bool canvas_poll(canvas *self, int64_t work) {
    return ge_poll(self->call, &self->work, work);
}

#endif
