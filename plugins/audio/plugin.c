/* The `audio` plugin: reads sound with libsndfile and soxr, whole or in frames, and writes WAV. */
#include "audio.h"

#include <gengine/kit/output.h>

static const char *const suffixes[] = {".wav", ".flac", ".ogg",  ".opus",
                                       ".mp3", ".aif",  ".aiff", NULL};
static const char *const signatures[] = {"RIF?????WAVE",
                                         "RF64????WAVE",
                                         "riff\x2e\x91\xcf\x11",
                                         "fLaC",
                                         "OggS",
                                         "ID3",
                                         "FORM????AIF",
                                         "caff",
                                         ".snd",
                                         "NIST_1A",
                                         NULL};

static bool starts_like(const char *bytes, size_t size, const char *signature) {
    size_t at = 0;
    while (signature[at] && at < size && (signature[at] == '?' || signature[at] == bytes[at])) {
        at++;
    }
    return !signature[at];
}

/* By name or by signature, so that libsndfile never guesses the format of other files. */
static bool recognize(const char *path, const void *bytes, size_t size, const ge_port *port) {
    bool is_sound = false;
    for (size_t i = 0; suffixes[i]; i++) {
        is_sound = is_sound || ge_path_has_suffix(path, suffixes[i]);
    }
    for (size_t i = 0; signatures[i]; i++) {
        is_sound = is_sound || starts_like(bytes, size, signatures[i]);
    }
    /* A uint8 input wants the file's bytes. */
    return is_sound && port->tensor.type != GE_UINT8;
}

static ge_status init(ge_registry *registry) {
    static const ge_tensor_reader reader = {"sound", recognize, audio_read_whole};
    static const ge_frame_format format = {.name = "sound",
                                           .signatures = signatures,
                                           .suffixes = suffixes,
                                           .open_source = audio_open_source,
                                           .read = audio_read_frame,
                                           .close_source = audio_close_source,
                                           .open_sink = audio_open_sink,
                                           .write = audio_write_frame};
    GE_TRY(ge_register_tensor_reader(registry, &reader));
    return ge_register_frame_format(registry, &format);
}

GE_PLUGIN(audio, "Reads and resamples sound, and writes WAV.", init);
