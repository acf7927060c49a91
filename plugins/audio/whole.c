/* Reads a whole sound file as one tensor. */
#include "audio.h"

static ge_status add_samples(ge_graph *graph, audio_converter *converter, const ge_port *port) {
    int64_t frames = audio_converter_length(converter);
    audio_layout layout = {.tensor.type = converter->type};
    if (!audio_layout_fit(&layout, &port->tensor, frames, converter->decoder.view.info.channels) &&
        !audio_layout_fit(&layout, &port->tensor, frames, 1)) {
        audio_layout_fit(&layout, &(ge_tensor){.rank = GE_UNKNOWN}, frames, 1);
    }
    ge_value *constant = ge_graph_new_constant(graph, "sound", &layout.tensor);
    GE_TRY(ge_graph_status(graph));
    int64_t got = 0;
    GE_TRY(audio_converter_read(converter, &layout, &got));
    /* The decoder checks what follows the sound once it is asked for more. */
    for (got = 1; got > 0;) {
        GE_TRY(audio_decoder_read(&converter->decoder, converter->block, 1, &got));
    }
    ge_graph_add_output(graph, constant, NULL);
    return ge_graph_status(graph);
}

ge_status audio_read_whole(ge_graph *graph, const void *bytes, size_t size, const ge_port *port) {
    audio_converter converter;
    ge_status status =
        audio_converter_open(&converter, audio_input_of_memory(graph, bytes, size), port);
    status = status == GE_OK ? add_samples(graph, &converter, port) : status;
    audio_converter_close(&converter);
    return status;
}
