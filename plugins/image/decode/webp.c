/* Decodes WebP files with libwebp: lossy and lossless, and the first frame of an animation. */
#include "decoder.h"

#include <webp/decode.h>
#include <webp/demux.h>

/* The decoder gets this many more bytes between two checks for cancellation. */
enum { SLICE_BYTES = 4096 };

static ge_status fail(image_decoder *self, VP8StatusCode code) {
    bool is_short = code == VP8_STATUS_SUSPENDED || code == VP8_STATUS_NOT_ENOUGH_DATA;
    return code == VP8_STATUS_OUT_OF_MEMORY
               ? GE_NO_MEMORY
               : image_fail(self, is_short ? IMAGE_TRUNCATED : "the data is corrupt");
}

static ge_status decode_frame(image_decoder *self, const WebPData *frame, WebPDecBuffer *pixels) {
    WebPIDecoder *decoder = WebPINewDecoder(pixels);
    VP8StatusCode code = decoder ? VP8_STATUS_SUSPENDED : VP8_STATUS_OUT_OF_MEMORY;
    for (size_t given = 0; code == VP8_STATUS_SUSPENDED && given < frame->size;) {
        if (image_cancelled(self)) {
            self->status = GE_CANCELLED;
            break;
        }
        given = frame->size - given > SLICE_BYTES ? given + SLICE_BYTES : frame->size;
        code = WebPIUpdate(decoder, frame->bytes, given);
    }
    WebPIDelete(decoder);
    return code == VP8_STATUS_OK ? GE_OK : fail(self, code);
}

/* The demuxer has checked that the frame lies within the canvas. */
static ge_status read_frame(image_decoder *self, const WebPIterator *frame) {
    WebPDecBuffer pixels;
    if (!WebPInitDecBuffer(&pixels)) {
        return image_fail(self, "libwebp is not the version that gengine was built for");
    }
    pixels.colorspace = frame->has_alpha ? MODE_RGBA : MODE_RGB;
    ge_status status = decode_frame(self, &frame->fragment, &pixels);
    if (status == GE_OK && (pixels.width != frame->width || pixels.height != frame->height)) {
        status = fail(self, VP8_STATUS_BITSTREAM_ERROR);
    }
    if (status == GE_OK && (frame->width < self->width || frame->height < self->height)) {
        status = image_clear(self);
    }
    for (int64_t y = 0; status == GE_OK && y < frame->height; y++) {
        status = image_store(self, frame->has_alpha ? RGBA_8 : RGB_8,
                             pixels.u.RGBA.rgba + y * pixels.u.RGBA.stride,
                             (pixel_span){frame->x_offset, frame->y_offset + y, frame->width, 1});
    }
    WebPFreeDecBuffer(&pixels);
    return status;
}

static ge_status read_file(image_decoder *self, const WebPDemuxer *file) {
    WebPChunkIterator exif;
    if (WebPDemuxGetChunk(file, "EXIF", 1, &exif)) {
        ge_status status = image_read_exif(self, exif.chunk.bytes, exif.chunk.size);
        WebPDemuxReleaseChunkIterator(&exif);
        GE_TRY(status);
    }
    GE_TRY(image_allocate(self, WebPDemuxGetI(file, WEBP_FF_CANVAS_WIDTH),
                          WebPDemuxGetI(file, WEBP_FF_CANVAS_HEIGHT)));
    WebPIterator frame;
    ge_status status = WebPDemuxGetFrame(file, 1, &frame) ? read_frame(self, &frame)
                                                          : image_fail(self, "it has no frame");
    WebPDemuxReleaseIterator(&frame);
    return status;
}

ge_status image_decode_webp(image_decoder *self) {
    WebPDemuxer *file = WebPDemux(&(WebPData){self->bytes, self->size});
    ge_status status =
        file ? read_file(self, file) : image_fail(self, IMAGE_TRUNCATED " or corrupt");
    WebPDemuxDelete(file);
    return status;
}
