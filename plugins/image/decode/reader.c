/* The tensor reader, which decodes a picture file for an input or a constant that holds pixels. */
#include "decoder.h"
#include "image.h"
#include "picture.h"

#include <gengine/kit/output.h>

typedef struct picture_reader {
    image_decoder decoder; /* first, so that its callback finds the rest */
    ge_graph *graph;
    const ge_tensor *wanted;
    picture_shape shape; /* what `wanted` says of it */
    ge_value *constant;
} picture_reader;

static bool recognize(const char *path, const void *bytes, size_t size, const ge_port *port) {
    const ge_tensor *wanted = &port->tensor;
    if ((!wanted->type || wanted->type == GE_UINT8) && (wanted->rank < 0 || wanted->rank == 1)) {
        return false; /* it takes the file's bytes */
    }
    bool is_named = false;
    for (size_t i = 0; image_suffixes[i]; i++) {
        is_named |= ge_path_has_suffix(path, image_suffixes[i]);
    }
    return is_named || image_is_picture(&(image_decoder){.bytes = bytes, .size = size});
}

static bool allows(int64_t dimension, int64_t size) {
    return dimension < 0 || dimension == size;
}

static ge_status allocate_constant(image_decoder *decoder, const int64_t shape[3]) {
    picture_reader *self = (picture_reader *)decoder;
    const ge_tensor *wanted = self->wanted;
    /* The port of an input with a default shows that one's shape, which binds no other value. */
    if (!wanted->data &&
        !(allows(self->shape.height, shape[0]) && allows(self->shape.width, shape[1]))) {
        return image_refuse(decoder, GE_INVALID,
                            "the picture is %" PRId64 " pixels high and %" PRId64 " wide, but %s "
                            "is wanted; resize the file, or call the model from a graph that "
                            "takes uint8 [height, width, %" PRId64 "] and applies image.Resize",
                            shape[0], shape[1], ge_tensor_text(wanted).text, shape[2]);
    }
    ge_tensor tensor = {.type = decoder->options.is_16_bit ? GE_UINT16 : GE_UINT8,
                        .rank = wanted->rank < 0 ? 3 : wanted->rank,
                        .shape = {1}};
    int32_t first = tensor.rank == 4;
    memcpy(tensor.shape + first, shape, (tensor.rank - first) * sizeof *shape);
    self->constant = ge_graph_new_constant(self->graph, "picture", &tensor);
    decoder->pixels = tensor.data;
    return ge_graph_status(self->graph);
}

static ge_status read_picture(ge_graph *graph, const void *bytes, size_t size,
                              const ge_port *port) {
    const ge_tensor *wanted = &port->tensor;
    picture_shape shape;
    /* Models differ in how they scale pixels, and a wrong guess would go unnoticed. */
    if (!picture_shape_of(wanted, &shape) ||
        (wanted->type && wanted->type != GE_UINT8 && wanted->type != GE_UINT16)) {
        return ge_graph_fail(graph, GE_INVALID,
                             "a picture is read as uint8 [height, width, channels], but %s is "
                             "wanted; call the model from a graph that takes such a picture, and "
                             "gives it the size, scale and layout that the model was trained on, "
                             "as image.Warp can",
                             ge_tensor_text(wanted).text);
    }
    int64_t channels = shape.channels < 0 ? 3 : shape.channels;
    uint32_t white = wanted->type == GE_UINT16 ? UINT16_MAX : UINT8_MAX;
    picture_reader self = {
        .decoder = {.bytes = bytes,
                    .size = size,
                    .options = {.format = channels < 3 ? PIXELS_GREY : PIXELS_RGB,
                                .alpha = channels % 2 ? ALPHA_BLEND : ALPHA_KEEP,
                                .is_16_bit = wanted->type == GE_UINT16,
                                .background = {white, white, white}},
                    .allocate = allocate_constant},
        .graph = graph,
        .wanted = wanted,
        .shape = shape};
    ge_status status = image_decode(&self.decoder);
    if (status != GE_OK) {
        return *self.decoder.message ? ge_graph_fail(graph, status, "%s", self.decoder.message)
                                     : status;
    }
    ge_graph_add_output(graph, self.constant, NULL);
    return ge_graph_status(graph);
}

ge_status image_register_reader(ge_registry *registry) {
    static const ge_tensor_reader reader = {"picture", recognize, read_picture};
    return ge_register_tensor_reader(registry, &reader);
}
