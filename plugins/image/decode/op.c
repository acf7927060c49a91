/* ONNX's ImageDecoder: its attributes, its shape rule and its kernel. */
#include "decoder.h"
#include "image.h"

#include <gengine/kit/shape.h>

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

static ge_status allocate_output(image_decoder *self, const int64_t shape[3]) {
    GE_TRY(ge_call_allocate_output(self->call, 0, 3, shape));
    self->pixels = self->call->out[0]->data;
    return GE_OK;
}

/* ONNX answers a bad file with an empty image, which would only fail later and less clearly. */
static ge_status run(ge_call *call) {
    image_decoder self = {.call = call,
                          .bytes = call->in[0]->data,
                          .size = ge_tensor_bytes(call->in[0]),
                          .allocate = allocate_output};
    GE_TRY(read_options(call, &self.options));
    ge_status status = image_decode(&self);
    if (status != GE_OK && *self.message) {
        ge_call_fail(call, "%s", self.message);
    }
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
        .summary = "Decodes a " IMAGE_FORMATS " file to an upright [height, width, channels].",
        .infer = infer,
        .kernel.run = run};
    return ge_register_ops(registry, &op, 1);
}
