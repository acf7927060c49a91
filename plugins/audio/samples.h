/* Decoded sound as a tensor. */
#ifndef AUDIO_SAMPLES_H
#define AUDIO_SAMPLES_H

#include "decoder.h"

/* Makes all of the sound the graph's output, in the port's type, layout and sample rate. */
ge_status audio_add_samples(ge_graph *graph, audio_decoder *decoder, const ge_port *port);

#endif
