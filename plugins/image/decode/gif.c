/* Decodes the first frame of GIF files with giflib. */
#include "decoder.h"

#include <gif_lib.h>

static int on_read(GifFileType *gif, GifByteType *bytes, int size) {
    image_decoder *self = gif->UserData;
    size_t count = image_read(self, bytes, size);
    if (count < (size_t)size) {
        image_fail(self, IMAGE_TRUNCATED);
    }
    return (int)count;
}

static ge_status fail(image_decoder *self, int code) {
    const char *reason = GifErrorString(code);
    return code == D_GIF_ERR_NOT_ENOUGH_MEM
               ? GE_NO_MEMORY
               : image_fail(self, "%s", reason ? reason : "the data is corrupt");
}

static bool read_extension(GifFileType *gif, GraphicsControlBlock *control) {
    int kind = 0;
    GifByteType *block = NULL;
    bool ok = DGifGetExtension(gif, &kind, &block) == GIF_OK;
    if (ok && block && kind == GRAPHICS_EXT_FUNC_CODE) {
        DGifExtensionToGCB(block[0], block + 1, control);
    }
    while (ok && block) {
        ok = DGifGetExtensionNext(gif, &block) == GIF_OK;
    }
    return ok;
}

static ge_status find_frame(image_decoder *self, GifFileType *gif, GraphicsControlBlock *control) {
    GifRecordType record = UNDEFINED_RECORD_TYPE;
    while (record != IMAGE_DESC_RECORD_TYPE) {
        /* Some encoders leave a zero between two blocks. */
        while (self->offset < self->size && self->bytes[self->offset] == 0) {
            self->offset++;
        }
        if (DGifGetRecordType(gif, &record) != GIF_OK ||
            (record == EXTENSION_RECORD_TYPE && !read_extension(gif, control))) {
            return fail(self, gif->Error);
        }
        if (record == TERMINATE_RECORD_TYPE) {
            return image_fail(self, "it has no frame");
        }
    }
    return DGifGetImageHeader(gif) == GIF_OK ? GE_OK : fail(self, gif->Error);
}

/* The transparent index may lie beyond the colours. */
static void read_palette(image_decoder *self, const ColorMapObject *map, int transparent) {
    int count = map ? map->ColorCount : 0;
    self->palette_size = (int)ge_max(count, transparent + 1);
    for (int i = 0; i < count; i++) {
        GifColorType colour = map->Colors[i];
        uint8_t alpha = i == transparent ? 0 : UINT8_MAX;
        memcpy(self->palette[i], (uint8_t[]){colour.Red, colour.Green, colour.Blue, alpha}, 4);
    }
}

static ge_status read_rows(image_decoder *self, GifFileType *gif, int first, int step) {
    const GifImageDesc *frame = &gif->Image;
    for (int y = first; y < frame->Height; y += step) {
        if (DGifGetLine(gif, self->row, frame->Width) != GIF_OK) {
            return fail(self, gif->Error);
        }
        pixel_span span = {frame->Left, frame->Top + y, frame->Width, 1};
        GE_TRY(image_store(self, INDEX_8, self->row, span));
    }
    return GE_OK;
}

/* A frame that reaches beyond the canvas enlarges it, as in browsers. */
static ge_status read_frame(image_decoder *self, GifFileType *gif) {
    const GifImageDesc *frame = &gif->Image;
    if (frame->Width == 0 || frame->Height == 0) {
        return image_fail(self, "its first frame is empty");
    }
    GE_TRY(image_allocate(self, ge_max(frame->Left + frame->Width, gif->SWidth),
                          ge_max(frame->Top + frame->Height, gif->SHeight)));
    if (frame->Width < self->width || frame->Height < self->height) {
        GE_TRY(image_clear(self));
    }
    GE_TRY(read_rows(self, gif, 0, frame->Interlace ? 8 : 1));
    for (int step = 8; frame->Interlace && step > 1; step /= 2) {
        GE_TRY(read_rows(self, gif, step / 2, step));
    }
    return GE_OK;
}

ge_status image_decode_gif(image_decoder *self) {
    int code = 0;
    GifFileType *gif = DGifOpen(self, on_read, &code);
    if (!gif) {
        return fail(self, code);
    }
    GraphicsControlBlock control = {.TransparentColor = NO_TRANSPARENT_COLOR};
    ge_status status = find_frame(self, gif, &control);
    if (status == GE_OK) {
        read_palette(self, gif->Image.ColorMap ? gif->Image.ColorMap : gif->SColorMap,
                     control.TransparentColor);
        status = read_frame(self, gif);
    }
    DGifCloseFile(gif, NULL);
    return status;
}
