/* Loads libtiff, opens a file in memory with it, and collects what it reports. */
#include "tiff_reader.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

#define ZLIB_CONST
#include <zlib.h>

#define SONAME "libtiff.so.6" /* since 4.5, the first with error handlers for each file */

tiff_functions libtiff;
static char load_failure[200];

static void *find(void *library, const char *name) {
    void *function = library ? dlsym(library, name) : NULL;
    if (!function && !*load_failure) {
        snprintf(load_failure, sizeof load_failure, "%s", dlerror());
    }
    return function;
}

/* It stays loaded, since the C++ runtime that comes with it cannot be unloaded. */
static void load(void) {
    void *library = dlopen(SONAME, RTLD_NOW | RTLD_LOCAL);
#define FIND(name) libtiff.name = (__typeof__(libtiff.name))find(library, "TIFF" #name);
    TIFF_FUNCTIONS(FIND)
}

static tmsize_t on_read(thandle_t source, void *bytes, tmsize_t size) {
    return (tmsize_t)image_read(source, bytes, size);
}

static toff_t on_seek(thandle_t source, toff_t offset, int whence) {
    image_decoder *self = source;
    self->offset = offset + (whence == SEEK_CUR   ? self->offset
                             : whence == SEEK_END ? self->size
                                                  : 0);
    return self->offset;
}

static toff_t on_size(thandle_t source) {
    return ((const image_decoder *)source)->size;
}

/* Spares libtiff a copy of each strip. It only reads the bytes. */
static int on_map(thandle_t source, void **bytes, toff_t *size) {
    *bytes = (void *)((const image_decoder *)source)->bytes;
    *size = on_size(source);
    return 1;
}

static int on_close(thandle_t source) {
    (void)source;
    return 0;
}

/* Both handlers return 1, which keeps libtiff from printing. */
static int on_error(TIFF *tiff, void *user, const char *module, const char *format,
                    va_list arguments) {
    (void)tiff;
    (void)module;
    tiff_file *self = user;
    if (!*self->error) {
        vsnprintf(self->error, sizeof self->error, format, arguments);
    }
    return 1;
}

/* Several codecs only warn of damaged or missing data, and fill it in. */
static int on_warning(TIFF *tiff, void *user, const char *module, const char *format,
                      va_list arguments) {
    static const char *const damage_modules[] = {"Fax3Decode", "Fax4Decode", "JPEGLib",
                                                 "LibJpeg",    "LZWDecode",  "PackBitsDecode"};
    tiff_file *self = user;
    self->has_undeclared_samples |= strstr(format, "Defining non-color channels") != NULL;
    bool is_damage = strstr(format, "Improper JPEG strip/tile size") != NULL;
    for (size_t i = 0; module && i < GE_COUNT_OF(damage_modules); i++) {
        is_damage |= strncmp(module, damage_modules[i], strlen(damage_modules[i])) == 0;
    }
    return is_damage ? on_error(tiff, user, module, format, arguments) : 1;
}

ge_status tiff_check(tiff_file *self, bool succeeded) {
    if (succeeded && !(self->is_decoding && *self->error)) {
        *self->error = '\0';
        return image_cancelled(self->image) ? GE_CANCELLED : GE_OK;
    }
    /* Some messages start with the file's name, which is empty. */
    const char *reason = self->error + strspn(self->error, ": ");
    return image_fail(self->image, "%s", *reason ? reason : IMAGE_TRUNCATED " or corrupt");
}

uint16_t tiff_short(const tiff_file *self, uint32_t tag) {
    uint16_t value = 0;
    libtiff.GetFieldDefaulted(self->tiff, tag, &value);
    return value;
}

uint32_t tiff_long(const tiff_file *self, uint32_t tag) {
    uint32_t value = 0;
    libtiff.GetFieldDefaulted(self->tiff, tag, &value);
    return value;
}

static ge_status verify_checksum(tiff_file *self, z_stream *stream, uint32_t block,
                                 size_t max_bytes) {
    const image_decoder *source = self->image;
    uint64_t start = libtiff.GetStrileOffset(self->tiff, block);
    uint64_t size = libtiff.GetStrileByteCount(self->tiff, block);
    start = start < source->size ? start : source->size;
    stream->next_in = source->bytes + start;
    stream->avail_in = (uInt)(size < source->size - start ? size : source->size - start);
    int result = inflateReset(stream);
    while (result == Z_OK && stream->total_out <= max_bytes && !image_cancelled(source)) {
        uint8_t unused[1 << 14];
        stream->next_out = unused;
        stream->avail_out = sizeof unused;
        result = inflate(stream, Z_NO_FLUSH);
    }
    if (result == Z_MEM_ERROR) {
        return GE_NO_MEMORY;
    }
    return tiff_check(self, result == Z_STREAM_END || image_cancelled(source));
}

/* libtiff stops inflating once it has enough bytes. Damage tends to make more, so it then never
 * comes to the checksum. */
static ge_status verify_checksums(tiff_file *self) {
    TIFF *tiff = self->tiff;
    bool is_tiled = libtiff.IsTiled(tiff);
    uint32_t count = is_tiled ? libtiff.NumberOfTiles(tiff) : libtiff.NumberOfStrips(tiff);
    size_t block_bytes = is_tiled ? libtiff.TileSize(tiff) : libtiff.StripSize(tiff);
    z_stream stream = {0};
    ge_status status = inflateInit(&stream) == Z_OK ? GE_OK : GE_NO_MEMORY;
    for (uint32_t block = 0; status == GE_OK && block < count; block++) {
        status = verify_checksum(self, &stream, block, 2 * block_bytes);
    }
    inflateEnd(&stream);
    return status;
}

ge_status tiff_start_decoding(tiff_file *self) {
    *self->error = '\0';
    self->is_decoding = true;
    uint16_t compression = tiff_short(self, TIFFTAG_COMPRESSION);
    if (compression != COMPRESSION_ADOBE_DEFLATE && compression != COMPRESSION_DEFLATE) {
        return GE_OK;
    }
    /* Through libdeflate, a last strip that is padded to full size can come out black. */
    libtiff.SetField(self->tiff, TIFFTAG_DEFLATE_SUBCODEC, DEFLATE_SUBCODEC_ZLIB);
    return tiff_short(self, TIFFTAG_FILLORDER) == FILLORDER_MSB2LSB ? verify_checksums(self)
                                                                    : GE_OK;
}

static ge_status skip_previews(tiff_file *self) {
    enum { MAX_PREVIEWS = 16 };
    for (int i = 0; tiff_long(self, TIFFTAG_SUBFILETYPE) & FILETYPE_REDUCEDIMAGE; i++) {
        if (i == MAX_PREVIEWS || !libtiff.ReadDirectory(self->tiff)) {
            return image_fail(self->image, "its pages are only previews, as in a raw photo");
        }
    }
    return GE_OK;
}

ge_status tiff_open(tiff_file *self, image_decoder *source) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    *self = (tiff_file){.image = source};
    pthread_once(&once, load);
    if (*load_failure) {
        return image_fail(source, "%s", load_failure);
    }
    TIFFOpenOptions *options = libtiff.OpenOptionsAlloc();
    if (!options) {
        return GE_NO_MEMORY;
    }
    libtiff.OpenOptionsSetErrorHandlerExtR(options, on_error, self);
    libtiff.OpenOptionsSetWarningHandlerExtR(options, on_warning, self);
    libtiff.OpenOptionsSetMaxSingleMemAlloc(options, TIFF_MAX_BLOCK_BYTES);
    /* It insists on a function for writing, which mode "r" never calls. */
    self->tiff = libtiff.ClientOpenExt("", "r", source, on_read, on_read, on_seek, on_close,
                                       on_size, on_map, NULL, options);
    libtiff.OpenOptionsFree(options);
    GE_TRY(tiff_check(self, self->tiff != NULL));
    return skip_previews(self);
}

void tiff_close(tiff_file *self) {
    if (self->tiff) {
        libtiff.Close(self->tiff);
    }
}
