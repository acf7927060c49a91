/* Picture files as sinks, which hold one frame. As sources they are refused, and not left to pass
 * for raw elements. */
#include "encoder.h"
#include "image.h"

#include <gengine/kit/output.h>
#include <stdlib.h>

typedef struct picture_sink {
    file_format format;
    bool is_written;
} picture_sink;

static ge_status open_source(ge_io *io, const ge_port *port, ge_source_info *info) {
    (void)port;
    (void)info;
    return ge_io_fail(io, GE_UNSUPPORTED,
                      "a picture is one tensor, so give it with -i, or a folder of them with "
                      "--each; for an animation or a camera, have ffmpeg pipe Y4M");
}

/* The host takes a format without this for one that has no sources. */
/* NOLINTNEXTLINE(readability-non-const-parameter): the type is ge_frame_format's */
static ge_status read_frame(ge_io *io, void *data, int64_t *padding, bool *ended) {
    (void)data;
    (void)padding;
    (void)ended;
    return open_source(io, NULL, NULL);
}

/* As image.Encode gives them. */
static bool is_bytes(const ge_tensor *tensor) {
    return tensor->type == GE_UINT8 && tensor->rank == 1;
}

static ge_status open_sink(ge_io *io, const ge_port *port, const ge_source_info *source) {
    (void)source;
    bool is_png = ge_path_has_suffix(io->path, ".png");
    if (!is_png && !ge_path_has_suffix(io->path, ".jpg") &&
        !ge_path_has_suffix(io->path, ".jpeg")) {
        return ge_io_fail(io, GE_UNSUPPORTED, "a picture is written as .png or .jpg");
    }
    picture_sink *self = io->state = ge_io_allocate(io, sizeof *self);
    if (!self) {
        return GE_NO_MEMORY;
    }
    self->format = is_png ? FORMAT_PNG : FORMAT_JPEG;
    image_encoder encoder = {.format = self->format};
    return is_bytes(&port->tensor) || image_check_encodable(&encoder, &port->tensor) == GE_OK
               ? GE_OK
               : ge_io_fail(io, GE_INVALID, "%s", encoder.message);
}

static ge_status write_bytes(ge_io *io, const ge_tensor *bytes, file_format format) {
    const char *magic = format == FORMAT_PNG ? "\x89PNG" : "\xff\xd8\xff";
    size_t size = ge_tensor_bytes(bytes);
    return size >= strlen(magic) && memcmp(bytes->data, magic, strlen(magic)) == 0
               ? ge_io_write(io, bytes->data, size)
               : ge_io_fail(io, GE_INVALID, "%s is neither a picture nor the bytes of a %s file",
                            ge_tensor_text(bytes).text, format == FORMAT_PNG ? "PNG" : "JPEG");
}

static ge_status write_frame(ge_io *io, const ge_tensor *frame, int64_t padding) {
    (void)padding;
    picture_sink *self = io->state;
    if (!frame) {
        return self->is_written ? GE_OK : ge_io_fail(io, GE_INVALID, "there was no frame to write");
    }
    if (self->is_written) {
        return ge_io_fail(io, GE_INVALID, "this file holds one picture; write a video as .y4m");
    }
    self->is_written = true;
    if (is_bytes(frame)) {
        return write_bytes(io, frame, self->format);
    }
    image_encoder encoder = {.format = self->format, .quality = IMAGE_DEFAULT_QUALITY};
    ge_status status = image_encode(&encoder, frame);
    if (status == GE_OK) {
        status = ge_io_write(io, encoder.bytes, encoder.size);
    } else {
        ge_io_fail(io, status, "%s", *encoder.message ? encoder.message : "out of memory");
    }
    free(encoder.bytes);
    return status;
}

ge_status image_register_frame_format(ge_registry *registry) {
    /* Long enough that raw frames hardly ever start so. */
    static const char *const signatures[] = {"\x89PNG",
                                             "\xff\xd8\xff\xe0",
                                             "\xff\xd8\xff\xe1",
                                             "\xff\xd8\xff\xe2",
                                             "\xff\xd8\xff\xee",
                                             "\xff\xd8\xff\xdb",
                                             "\xff\xd8\xff\xfe",
                                             "RIFF????WEBP",
                                             "GIF8?a",
                                             "P5\n",
                                             "P6\n",
                                             "II*?\x08",
                                             "MM?*???\x08",
                                             "BM????????6",
                                             NULL};
    static const ge_frame_format format = {.name = "picture",
                                           .signatures = signatures,
                                           .suffixes = image_suffixes,
                                           .open_source = open_source,
                                           .read = read_frame,
                                           .open_sink = open_sink,
                                           .write = write_frame};
    return ge_register_frame_format(registry, &format);
}
