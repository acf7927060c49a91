/* The attributes of the ops, and the values that each library's convention gives them. */
#ifndef SOUND_SETTINGS_H
#define SOUND_SETTINGS_H

#include "kernels/kernels.h"

/* The words of each choice are in the order of its enum. */
#define SOUND_CONVENTIONS "convention:librosa|torchaudio|tensorflow"
#define SOUND_PADDINGS "none|causal|end|zeros|reflect|symmetric"
#define SOUND_TRANSFORM_ATTRIBUTES                                                                 \
    " frame_length?:int hop?:int fft_length?:int padding?:" SOUND_PADDINGS                         \
    " window?:hann|sqrt_hann|hamming|blackman|povey|rectangular periodic?:int"
#define SOUND_STFT_ATTRIBUTES                                                                      \
    SOUND_CONVENTIONS "|tensorflow_ops|kaldi|whisper sample_rate?:int" SOUND_TRANSFORM_ATTRIBUTES  \
                      " gain?:float remove_dc?:int preemphasis?:float"
#define SOUND_SPECTROGRAM_ATTRIBUTES SOUND_STFT_ATTRIBUTES " power?:int"
#define SOUND_MEL_ATTRIBUTES                                                                       \
    SOUND_SPECTROGRAM_ATTRIBUTES                                                                   \
    " bands?:int low_hz?:float high_hz?:float"                                                     \
    " mel_scale?:htk|slaney equal_area?:int log?:natural|log10|db|whisper|none floor?:float"       \
    " offset?:float top_db?:float"
#define SOUND_MFCC_ATTRIBUTES SOUND_MEL_ATTRIBUTES " coefficients?:int lifter?:float energy?:int"

typedef enum sound_convention {
    SOUND_LIBROSA,
    SOUND_TORCHAUDIO,
    SOUND_TENSORFLOW,
    SOUND_TENSORFLOW_OPS,
    SOUND_KALDI,
    SOUND_WHISPER,
    SOUND_MICRO /* of the ops that have no `convention` */
} sound_convention;

typedef enum sound_padding {
    SOUND_PAD_NONE,
    SOUND_PAD_CAUSAL,
    SOUND_PAD_END,
    SOUND_PAD_ZEROS,
    SOUND_PAD_REFLECT,
    SOUND_PAD_SYMMETRIC
} sound_padding;

typedef enum sound_window {
    SOUND_HANN,
    SOUND_SQRT_HANN,
    SOUND_HAMMING,
    SOUND_BLACKMAN,
    SOUND_POVEY,
    SOUND_RECTANGULAR
} sound_window;

typedef enum sound_log {
    SOUND_LOG_NATURAL,
    SOUND_LOG_10,
    SOUND_LOG_DB,
    SOUND_LOG_WHISPER,
    SOUND_LOG_NONE
} sound_log;

/* How far an op goes. Each stage has the attributes of those before it. */
typedef enum sound_stage {
    SOUND_FRAMES,
    SOUND_SPECTRA,
    SOUND_MAGNITUDES,
    SOUND_BANDS,
    SOUND_CEPSTRA
} sound_stage;

/* Where the frames lie. */
typedef struct sound_framing {
    int64_t span, hop; /* `span` is the samples that a frame covers */
    sound_padding padding;
    bool drops_last;
    int64_t kept; /* the floats that the op keeps for itself in each row of the memory */
} sound_framing;

typedef struct sound_settings {
    sound_stage stage;
    sound_convention convention;
    sound_framing framing;
    int64_t sample_rate, frame_length, fft_length;
    sound_window window;
    bool is_periodic;
    double gain;
    sound_conditioning conditioning;
    int64_t power, bands;
    double low_hz, high_hz;
    bool is_slaney, has_equal_area, has_energy;
    sound_log log;
    double floor, offset, top_db;
    int64_t coefficients;
    double lifter;
} sound_settings;

/* Reads and checks the node's attributes. */
ge_status sound_read_settings(const ge_call *call, sound_stage stage, sound_settings *settings);

/* Both fail, and name the attribute, unless the value is in that range. */
ge_status sound_check_count(const ge_call *call, const char *name, int64_t value, int64_t least,
                            int64_t most);
ge_status sound_check_real(const ge_call *call, const char *name, double value, double least,
                           double most);

/* Whether frames are as long as the transform, with the window in their middle. The same libraries
 * draw their triangles over hertz, where the others draw them over mels. */
static inline bool sound_follows_librosa(const sound_settings *settings) {
    return settings->convention <= SOUND_TORCHAUDIO || settings->convention == SOUND_WHISPER;
}

#endif
