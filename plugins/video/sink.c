/* Writes RGB frames as a YUV4MPEG2 stream, without subsampling. */
#include "video.h"

#include <stdio.h>

typedef struct y4m_sink {
    int64_t rate[2];
    int64_t height, width; /* as the port has them, until there is a frame */
    uint8_t *frame;        /* with its FRAME line; NULL until the header is written */
} y4m_sink;

static ge_status check_frame(ge_io *io, const ge_tensor *frame) {
    return video_fits(frame, GE_UNKNOWN, GE_UNKNOWN) && ge_tensor_count(frame) != 0
               ? GE_OK
               : ge_io_fail(io, GE_INVALID, "Y4M takes uint8 [height, width, 3], not %s",
                            ge_tensor_text(frame).text);
}

ge_status video_open_sink(ge_io *io, const ge_port *port, const ge_source_info *source) {
    GE_TRY(check_frame(io, &port->tensor));
    y4m_sink *self = io->state = ge_io_allocate(io, sizeof *self);
    if (!self) {
        return GE_NO_MEMORY;
    }
    bool has_rate = source->frame_rate[0] > 0;
    self->rate[0] = has_rate ? source->frame_rate[0] : 25;
    self->rate[1] = has_rate ? source->frame_rate[1] : 1;
    const ge_tensor *frame = &port->tensor;
    self->height = frame->rank < 0 ? GE_UNKNOWN : frame->shape[frame->rank - 3];
    self->width = frame->rank < 0 ? GE_UNKNOWN : frame->shape[frame->rank - 2];
    return GE_OK;
}

/* A stream without frames may not know their size, and a header must state one. */
static ge_status write_header(ge_io *io, const y4m_sink *self) {
    char line[160];
    int length =
        snprintf(line, sizeof line,
                 "YUV4MPEG2 W%" PRId64 " H%" PRId64 " F%" PRId64 ":%" PRId64
                 " Ip A1:1 C444 XCOLORRANGE=LIMITED\n",
                 ge_max(self->width, 1), ge_max(self->height, 1), self->rate[0], self->rate[1]);
    return ge_io_write(io, line, (size_t)length);
}

ge_status video_write_frame(ge_io *io, const ge_tensor *frame, int64_t padding) {
    (void)padding;
    y4m_sink *self = io->state;
    if (!frame) {
        return self->frame ? GE_OK : write_header(io, self);
    }
    GE_TRY(check_frame(io, frame));
    size_t bytes = ge_tensor_bytes(frame);
    if (!self->frame) {
        self->frame = ge_io_allocate(io, VIDEO_FRAME_LINE_BYTES + bytes);
        if (!self->frame) {
            return GE_NO_MEMORY;
        }
        memcpy(self->frame, VIDEO_FRAME_LINE, VIDEO_FRAME_LINE_BYTES);
        self->height = frame->shape[frame->rank - 3];
        self->width = frame->shape[frame->rank - 2];
        GE_TRY(write_header(io, self));
    }
    if (!video_fits(frame, self->height, self->width)) {
        return ge_io_fail(io, GE_INVALID,
                          "the frames change from uint8[%" PRId64 ", %" PRId64 ", 3] to %s",
                          self->height, self->width, ge_tensor_text(frame).text);
    }
    video_from_rgb(frame->data, bytes / 3, self->frame + VIDEO_FRAME_LINE_BYTES);
    return ge_io_write(io, self->frame, VIDEO_FRAME_LINE_BYTES + bytes);
}
