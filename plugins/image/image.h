/* The parts of the `image` plugin, each of which registers what it offers. */
#ifndef GE_IMAGE_H
#define GE_IMAGE_H

#include <gengine/kit/cpu.h>

/* How the names of picture files end, whether or not they can be decoded. NULL ends the list. */
extern const char *const image_suffixes[];

ge_status image_register_decoder(ge_registry *registry);
ge_status image_register_encoder(ge_registry *registry);
ge_status image_register_frame_format(ge_registry *registry);
ge_status image_register_shapes(ge_registry *registry);
ge_status image_register_masks(ge_registry *registry);
ge_status image_register_maps(ge_registry *registry);
ge_status image_register_projections(ge_registry *registry);
ge_status image_register_reader(ge_registry *registry);
ge_status image_register_warp(ge_registry *registry, ge_cpu_features features);
ge_status image_register_resize(ge_registry *registry, ge_cpu_features features);

#endif
