/* Tells a file's format by its first bytes, and calls that format's decoder. */
#include "decoder.h"

#include <stdlib.h>

/* The decoders whose libraries configure did not find. */
#ifdef IMAGE_WITHOUT_BMP
#define image_decode_bmp NULL
#endif
#ifdef IMAGE_WITHOUT_GIF
#define image_decode_gif NULL
#endif
#ifdef IMAGE_WITHOUT_JPEG2000
#define image_decode_jpeg2000 NULL
#endif
#ifdef IMAGE_WITHOUT_TIFF
#define image_decode_tiff NULL
#endif
#ifdef IMAGE_WITHOUT_WEBP
#define image_decode_webp NULL
#endif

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
    {"JPEG 2000", image_decode_jpeg2000, 4, {"jP  "}},
    {"JPEG 2000", image_decode_jpeg2000, 0, {IMAGE_CODESTREAM}},
    {"PNM", image_decode_pnm, 0, {"P1", "P2", "P3", "P4", "P5", "P6"}},
};

static ge_status reject_format(image_decoder *self) {
    static const struct {
        uint8_t offset;
        char magic[20], what[28];
    } others[] = {
        {4, "ftypavi", "an AVIF picture"},   {4, "ftyphe", "a HEIC picture"},
        {4, "ftypmif1", "a HEIF picture"},   {4, "ftyp", "a video or a raw photo"},
        {4, "JXL ", "a JPEG XL picture"},    {0, "\xff\x0a", "a JPEG XL picture"},
        {0, "8BPS", "a Photoshop document"}, {0, "%PDF", "a PDF document"},
        {128, "DICM", "a DICOM file"},       {0, "version https://git", "a Git LFS pointer"},
        {0, "<", "HTML, SVG or other XML"},
    };
    const char *what = self->size == 0 ? "empty" : "of no known format";
    for (size_t i = GE_COUNT_OF(others); i-- > 0;) {
        what = image_has_magic(self, others[i].offset, others[i].magic) ? others[i].what : what;
    }
    return image_refuse(self, GE_INVALID, "the data is %s; give a " IMAGE_FORMATS " picture", what);
}

static ge_status decode_by_format(image_decoder *self) {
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

ge_status image_decode(image_decoder *self) {
    ge_status status = decode_by_format(self);
    free(self->row);
    return status;
}

/* The magics above are too short for this: "MM" is also the start of a dark grey pixel. */
bool image_is_picture(const image_decoder *self) {
    uint8_t start[18] = {0};
    if (self->size < 8) {
        return false;
    }
    memcpy(start, self->bytes, self->size < sizeof start ? self->size : sizeof start);
    bool is_jpeg = image_has_magic(self, 0, "\xff\xd8\xff") && start[3] >= 0xC0 && start[3] < 0xFF;
    bool is_tiff = false;
    for (size_t i = 0; i < 4; i++) {
        is_tiff |= memcmp(start, &"II*\0II+\0MM\0*MM\0+"[4 * i], 4) == 0;
    }
    /* The length of its second header is a small number of 32 bits. */
    bool is_bmp =
        image_has_magic(self, 0, "BM") && start[14] >= 12 && memcmp(start + 15, "\0\0", 3) == 0;
    bool is_pnm = start[0] == 'P' && start[1] >= '1' && start[1] <= '6' && start[2] &&
                  strchr(" \t\r\n#", start[2]);
    for (size_t i = 3; is_pnm && i < 6 && start[i - 1] != '#'; i++) {
        is_pnm = start[i] && strchr("0123456789 \t\r\n#", start[i]);
    }
    return is_jpeg || is_tiff || is_bmp || is_pnm || image_has_magic(self, 0, "\x89PNG") ||
           image_has_magic(self, 0, "GIF8") || image_has_magic(self, 8, "WEBPVP8") ||
           image_has_magic(self, 4, "jP  \r\n") || image_has_magic(self, 0, IMAGE_CODESTREAM);
}
