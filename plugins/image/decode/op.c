/* ONNX's ImageDecoder: its attributes, and the choice of a file's decoder. */
#include "decoder.h"
#include "image.h"

#include <gengine/kit/shape.h>
#include <stdlib.h>

/* The decoders whose libraries configure did not find. */
#ifdef IMAGE_WITHOUT_BMP
#define image_decode_bmp NULL
#endif
#ifdef IMAGE_WITHOUT_GIF
#define image_decode_gif NULL
#endif
#ifdef IMAGE_WITHOUT_TIFF
#define image_decode_tiff NULL
#endif
#ifdef IMAGE_WITHOUT_WEBP
#define image_decode_webp NULL
#endif

#define FORMATS "JPEG, PNG, WebP, TIFF, BMP, GIF or PNM"

static const struct {
    const char *name;
    ge_status (*decode)(image_decoder *self);
    size_t offset;
    const char *magics[7];
} formats[] = {
    {"JPEG", image_decode_jpeg, 0, {"\xff\xd8\xff"}},
    {"PNG", image_decode_png, 0, {"\x89PNG"}},
    {"WebP", image_decode_webp, 8, {"WEBPVP8"}},
    {"TIFF", image_decode_tiff, 0, {"II*", "II+", "MM"}},
    {"BMP", image_decode_bmp, 0, {"BM"}},
    {"GIF", image_decode_gif, 0, {"GIF8"}},
    {"PNM", image_decode_pnm, 0, {"P1", "P2", "P3", "P4", "P5", "P6"}},
};

static ge_status reject_format(const image_decoder *self) {
    static const struct {
        uint8_t offset;
        char magic[20], what[28];
    } others[] = {
        {4, "ftypavi", "an AVIF picture"},   {4, "ftyphe", "a HEIC picture"},
        {4, "ftypmif1", "a HEIF picture"},   {4, "ftyp", "a video or a raw photo"},
        {4, "jP  ", "a JPEG 2000 picture"},  {0, "\xff\x4f\xff\x51", "a JPEG 2000 picture"},
        {4, "JXL ", "a JPEG XL picture"},    {0, "\xff\x0a", "a JPEG XL picture"},
        {0, "8BPS", "a Photoshop document"}, {0, "%PDF", "a PDF document"},
        {128, "DICM", "a DICOM file"},       {0, "version https://git", "a Git LFS pointer"},
        {0, "<", "HTML, SVG or other XML"},
    };
    const char *what = self->size == 0 ? "empty" : "of no known format";
    for (size_t i = GE_COUNT_OF(others); i-- > 0;) {
        what = image_has_magic(self, others[i].offset, others[i].magic) ? others[i].what : what;
    }
    return ge_call_fail(self->call, "the data is %s; give a " FORMATS " picture", what);
}

static ge_status decode(image_decoder *self) {
    for (size_t i = 0; i < GE_COUNT_OF(formats); i++) {
        for (const char *const *magic = formats[i].magics; *magic; magic++) {
            if (image_has_magic(self, formats[i].offset, *magic)) {
                self->format_name = formats[i].name;
                return formats[i].decode
                           ? formats[i].decode(self)
                           : image_fail(self, "gengine was built without its library");
            }
        }
    }
    return reject_format(self);
}

static ge_status read_options(const ge_call *call, output_options *options) {
    ge_type type = (ge_type)ge_node_int(call->node, "dtype");
    *options = (output_options){.format = (pixel_format)ge_node_int(call->node, "pixel_format"),
                                .alpha = (alpha_mode)ge_node_int(call->node, "alpha"),
                                .is_16_bit = type == GE_UINT16};
    if (type != GE_UINT8 && type != GE_UINT16) {
        return ge_call_fail(call, "'dtype' is %s, and must be uint8 or uint16", ge_type_name(type));
    }
    int32_t count = 0;
    const int64_t *background = ge_node_ints(call->node, "background", &count);
    if (count != 0 && count != 1 && count != 3) {
        return ge_call_fail(call, "'background' has %d values; give a grey, or red, green and blue",
                            count);
    }
    if (count != 0 && options->alpha != ALPHA_BLEND) {
        return ge_call_fail(call, "'background' goes only with 'alpha: blend'");
    }
    int64_t white = options->is_16_bit ? UINT16_MAX : UINT8_MAX;
    for (int i = 0; i < 3; i++) {
        int64_t value = count ? background[i % count] : white;
        if (value < 0 || value > white) {
            return ge_call_fail(call, "'background' has %" PRId64 ", outside 0 to %" PRId64, value,
                                white);
        }
        options->background[i] = (uint32_t)value;
    }
    return GE_OK;
}

static ge_status infer(ge_call *call) {
    if (call->in[0]->rank >= 0 && call->in[0]->rank != 1) {
        return ge_call_fail(call, "the bytes of a file have rank 1, but these have rank %d",
                            call->in[0]->rank);
    }
    output_options options;
    ge_status status = read_options(call, &options);
    ge_tensor *image = call->out[0];
    image->type = options.is_16_bit ? GE_UINT16 : GE_UINT8;
    ge_set_shape(image, GE_COUNTED(GE_UNKNOWN, GE_UNKNOWN, output_channels(&options)));
    return status;
}

/* ONNX answers a bad file with an empty image, which would only fail later and less clearly. */
static ge_status run(ge_call *call) {
    image_decoder self = {
        .call = call, .bytes = call->in[0]->data, .size = ge_tensor_bytes(call->in[0])};
    GE_TRY(read_options(call, &self.options));
    ge_status status = decode(&self);
    free(self.row);
    return status;
}

ge_status image_register_decoder(ge_registry *registry) {
    const ge_op op = {
        .name = "ImageDecoder",
        .since = 20,
        .flags = GE_OP_INFERS_UNRANKED,
        .inputs = "encoded_stream:uint8",
        .outputs = "image:uint8|uint16",
        .attributes = "pixel_format:RGB|BGR|Grayscale=RGB alpha:blend|keep|drop=blend "
                      "background?:ints dtype:type=uint8",
        .summary = "Decodes a " FORMATS " file to an upright [height, width, channels].",
        .infer = infer,
        .kernel.run = run};
    return ge_register_ops(registry, &op, 1);
}
