/* image.Encode, which gives the bytes of a picture's file. */
#include "encoder.h"
#include "image.h"

#include <stdlib.h>

#define TEXT_OF(number) #number
#define EXPANDED_TEXT_OF(macro) TEXT_OF(macro)

static image_encoder encoder_of(const ge_call *call) {
    return (image_encoder){.format = (file_format)ge_node_int(call->node, "format"),
                           .quality = (int)ge_node_int(call->node, "quality"),
                           .call = call};
}

static ge_status infer(ge_call *call) {
    int64_t quality = ge_node_int(call->node, "quality");
    if (quality < 1 || quality > 100) {
        return ge_call_fail(call, "'quality' is %" PRId64 ", and must be from 1 to 100", quality);
    }
    image_encoder encoder = encoder_of(call);
    return image_check_encodable(&encoder, call->in[0]) == GE_OK
               ? ge_set_rank(call, call->out[0], 1)
               : ge_call_fail(call, "%s", encoder.message);
}

static ge_status run(ge_call *call) {
    image_encoder encoder = encoder_of(call);
    ge_status status = image_encode(&encoder, call->in[0]);
    if (status == GE_OK) {
        status = ge_call_allocate_output(call, 0, GE_COUNTED((int64_t)encoder.size));
    }
    if (status == GE_OK) {
        memcpy(call->out[0]->data, encoder.bytes, encoder.size);
    }
    free(encoder.bytes);
    return *encoder.message ? ge_call_fail(call, "%s", encoder.message) : status;
}

ge_status image_register_encoder(ge_registry *registry) {
    static const ge_op op = {
        .name = "image.Encode",
        .flags = GE_OP_INFERS_UNRANKED,
        .inputs = "picture:uint8|uint16",
        .outputs = "bytes:uint8",
        .attributes = "format:png|jpeg=png quality:int=" EXPANDED_TEXT_OF(IMAGE_DEFAULT_QUALITY),
        .summary = "Encodes a picture as the bytes of a PNG or JPEG file.",
        .infer = infer,
        .kernel.run = run};
    return ge_register_ops(registry, &op, 1);
}
