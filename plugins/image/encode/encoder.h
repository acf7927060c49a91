/* Encodes a picture as the bytes of a PNG or JPEG file. */
#ifndef GE_IMAGE_ENCODE_ENCODER_H
#define GE_IMAGE_ENCODE_ENCODER_H

#include "picture.h"

#define IMAGE_DEFAULT_QUALITY 90

/* In the order of the attribute's choices. */
typedef enum file_format { FORMAT_PNG, FORMAT_JPEG } file_format;

/* Starts with the first three fields set, and the rest zeroed. */
typedef struct image_encoder {
    file_format format;
    int quality;
    const ge_call *call; /* the run that can be cancelled, or NULL */

    char *bytes; /* the file, which the caller frees, even after a failure */
    size_t size;
    char message[384]; /* of a failure with GE_INVALID */
} image_encoder;

/* Fails if what is known of the tensor rules out the format. */
ge_status image_check_encodable(image_encoder *self, const ge_tensor *picture);
ge_status image_encode(image_encoder *self, const ge_tensor *picture);

#endif
