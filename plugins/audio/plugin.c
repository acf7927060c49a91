/* The `audio` plugin: reads sound files as tensors, with libsndfile and soxr. */
#include "audio.h"

#include <strings.h>

/* Whether the file starts with `pattern`, in which a dot stands for any byte. */
static bool starts_like(const char *bytes, size_t size, const char *pattern) {
    size_t at = 0;
    while (pattern[at] && at < size && (pattern[at] == '.' || pattern[at] == bytes[at])) {
        at++;
    }
    return !pattern[at];
}

/* By name or by signature, so that libsndfile never guesses the format of other files. */
static bool recognize(const char *path, const void *bytes, size_t size, const ge_port *port) {
    static const char *const suffixes[] = {".wav", ".flac", ".ogg", ".opus",
                                           ".mp3", ".aif",  ".aiff"};
    static const char *const signatures[] = {"RIF.....WAVE", "RF64....WAVE", "riff\x2e\x91\xcf\x11",
                                             "fLaC",         "OggS",         "ID3",
                                             "FORM....AIF",  "caff",         ".snd",
                                             "NIST_1A"};
    const char *suffix = strrchr(path, '.');
    bool is_sound = false;
    for (size_t i = 0; suffix && i < GE_COUNT_OF(suffixes); i++) {
        is_sound = is_sound || strcasecmp(suffix, suffixes[i]) == 0;
    }
    for (size_t i = 0; i < GE_COUNT_OF(signatures); i++) {
        is_sound = is_sound || starts_like(bytes, size, signatures[i]);
    }
    /* A uint8 input wants the file's bytes. */
    return is_sound && port->tensor.type != GE_UINT8;
}

static ge_status read_sound(ge_graph *graph, const void *bytes, size_t size, const ge_port *port) {
    audio_decoder decoder;
    ge_status status = audio_decoder_open(&decoder, graph, bytes, size);
    status = status == GE_OK ? audio_add_samples(graph, &decoder, port) : status;
    status = status == GE_OK ? audio_decoder_finish(&decoder, graph) : status;
    audio_decoder_close(&decoder);
    return status;
}

static ge_status init(ge_registry *registry) {
    static const ge_tensor_reader reader = {"sound", recognize, read_sound};
    return ge_register_tensor_reader(registry, &reader);
}

GE_PLUGIN(audio, "Reads and resamples sound files.", init);
