/* The `image` plugin: registers its parts. */
#include "image.h"

const char *const image_suffixes[] = {".png",  ".jpg",  ".jpeg", ".jfif", ".webp", ".tif", ".tiff",
                                      ".bmp",  ".gif",  ".pbm",  ".pgm",  ".ppm",  ".pnm", ".heic",
                                      ".heif", ".avif", ".jp2",  ".j2k",  ".jxl",  NULL};

static ge_status init(ge_registry *registry) {
    ge_cpu_features features;
    GE_TRY(ge_cpu_select(registry, &features));
    GE_TRY(image_register_decoder(registry));
    GE_TRY(image_register_encoder(registry));
    GE_TRY(image_register_frame_format(registry));
    GE_TRY(image_register_shapes(registry));
    GE_TRY(image_register_masks(registry));
    GE_TRY(image_register_maps(registry));
    GE_TRY(image_register_projections(registry));
    GE_TRY(image_register_reader(registry));
    GE_TRY(image_register_warp(registry, features));
    GE_TRY(image_register_resize(registry, features));
    return GE_OK;
}

GE_PLUGIN(image, "Decodes, warps, draws on and encodes pictures.", init);
