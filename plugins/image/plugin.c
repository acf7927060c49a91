/* The `image` plugin: ONNX's ImageDecoder, for JPEG and PNG files. */
#include "picture.h"

#include <inttypes.h>
#include <string.h>

#define MAX_PIXELS (INT64_C(1) << 27)

static int64_t channels_of(pixel_format format) {
    return format == PIXELS_GREY ? 1 : 3;
}

ge_status picture_allocate(picture *self, int64_t width, int64_t height) {
    if (width * height > MAX_PIXELS) {
        ge_call_fail(self->call,
                     "the picture has %" PRId64 " x %" PRId64 " pixels, and the limit is %" PRId64,
                     width, height, MAX_PIXELS);
        return GE_LIMIT;
    }
    self->width = width;
    return ge_call_allocate_output(self->call, 0, 3,
                                   (int64_t[]){height, width, channels_of(self->format)});
}

void picture_store(const picture *self, int64_t y, const uint8_t *rgb, int64_t first,
                   int64_t step) {
    uint8_t *row =
        (uint8_t *)self->call->out[0]->data + y * self->width * channels_of(self->format);
    if (self->format == PIXELS_RGB && step == 1) {
        memcpy(row, rgb, 3 * (size_t)self->width);
        return;
    }
    int red = self->format == PIXELS_BGR ? 2 : 0;
    for (int64_t x = first; x < self->width; x += step, rgb += 3) {
        if (self->format == PIXELS_GREY) { /* ITU-R BT.601 luma, in 16-bit fixed point */
            row[x] = (uint8_t)((19595 * rgb[0] + 38470 * rgb[1] + 7471 * rgb[2] + 32768) >> 16);
        } else {
            row[3 * x + red] = rgb[0];
            row[3 * x + 1] = rgb[1];
            row[3 * x + 2 - red] = rgb[2];
        }
    }
}

static bool has_mark(const picture *self, size_t offset, const char *mark) {
    size_t length = strlen(mark);
    return self->size >= offset + length && memcmp(self->bytes + offset, mark, length) == 0;
}

static ge_status refuse(const picture *self) {
    static const struct {
        uint8_t offset;
        char mark[20], what[20];
    } others[] = {{0, "GIF8", "a GIF picture"},  {0, "BM", "a BMP picture"},
                  {8, "WEBP", "a WebP picture"}, {0, "II*", "a TIFF picture"},
                  {4, "ftyp", "HEIF or AVIF"},   {0, "version https://git", "a Git LFS pointer"},
                  {0, "<", "HTML or XML"}};
    const char *what = self->size == 0 ? "empty" : "of no known format";
    for (size_t i = 0; i < sizeof others / sizeof *others; i++) {
        what = has_mark(self, others[i].offset, others[i].mark) ? others[i].what : what;
    }
    return ge_call_fail(self->call, "the data is %s; give a JPEG or PNG picture", what);
}

static pixel_format format_of(const ge_call *call) {
    return (pixel_format)ge_node_int(call->node, "pixel_format");
}

static ge_status infer(ge_call *call) {
    if (call->in[0]->rank >= 0 && call->in[0]->rank != 1) {
        return ge_call_fail(call, "the bytes of a file have rank 1, but these have rank %d",
                            call->in[0]->rank);
    }
    ge_tensor *image = call->out[0];
    image->rank = 3;
    image->shape[0] = image->shape[1] = GE_UNKNOWN;
    image->shape[2] = channels_of(format_of(call));
    return GE_OK;
}

/* ONNX answers a bad file with an empty picture, which would only fail later and less clearly. */
static ge_status run(ge_call *call) {
    picture self = {.call = call,
                    .bytes = call->in[0]->data,
                    .size = ge_tensor_bytes(call->in[0]),
                    .format = format_of(call)};
    if (has_mark(&self, 0, "\xff\xd8\xff")) {
        return picture_decode_jpeg(&self);
    }
    return has_mark(&self, 0, "\x89PNG") ? picture_decode_png(&self) : refuse(&self);
}

static ge_status init(ge_registry *registry) {
    const ge_op op = {.name = "ImageDecoder",
                      .since = 20,
                      .flags = GE_OP_INFERS_UNRANKED,
                      .inputs = "encoded_stream:uint8",
                      .outputs = "image:uint8",
                      .attributes = "pixel_format:RGB|BGR|Grayscale=RGB",
                      .summary = "Decodes a JPEG or PNG file to [height, width, channels].",
                      .infer = infer,
                      .kernel.run = run};
    return ge_register_ops(registry, &op, 1);
}

GE_PLUGIN(image, "Decodes JPEG and PNG pictures.", init);
