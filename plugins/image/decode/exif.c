/* Finds the orientation in an EXIF block, with libexif. */
#include "decoder.h"

#include <libexif/exif-data.h>
#include <stdlib.h>

enum { MAX_BYTES = 0xFFFE }; /* libexif looks no further */

/* The first directory describes the image, and the second its thumbnail. */
static int orientation_of(ExifData *exif) {
    const ExifEntry *entry = exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
    ExifByteOrder order = exif_data_get_byte_order(exif);
    if (entry && entry->format == EXIF_FORMAT_SHORT && entry->size >= 2) {
        return exif_get_short(entry->data, order);
    }
    bool is_long = entry && entry->format == EXIF_FORMAT_LONG && entry->size >= 4;
    return is_long ? (int)exif_get_long(entry->data, order) : 0;
}

ge_status image_read_exif(image_decoder *self, const uint8_t *block, size_t size) {
    static const char prefix[6] = "Exif\0";
    size_t skipped = size >= sizeof prefix && memcmp(block, prefix, 5) == 0 ? sizeof prefix : 0;
    size = size - skipped < MAX_BYTES ? size - skipped : MAX_BYTES;
    uint8_t *prefixed = malloc(sizeof prefix + size);
    ExifData *exif = prefixed ? exif_data_new() : NULL;
    if (exif) {
        memcpy(prefixed, prefix, sizeof prefix);
        memcpy(prefixed + sizeof prefix, block + skipped, size);
        exif_data_unset_option(exif, EXIF_DATA_OPTION_FOLLOW_SPECIFICATION);
        exif_data_load_data(exif, prefixed, sizeof prefix + size);
        self->orientation = orientation_of(exif);
        exif_data_unref(exif);
    }
    free(prefixed);
    return exif ? GE_OK : GE_NO_MEMORY;
}
