/* The `image` plugin: registers its parts. */
#include "image.h"

static ge_status init(ge_registry *registry) {
    GE_TRY(image_register_decoder(registry));
    GE_TRY(image_register_warp(registry));
    GE_TRY(image_register_maps(registry));
    GE_TRY(image_register_projections(registry));
    return GE_OK;
}

GE_PLUGIN(image, "Decodes pictures.", init);
