/* What the files of the `sound` plugin give to plugin.c. The `data` of each op and kernel is a
 * table of inner loops. */
#ifndef SOUND_SOUND_H
#define SOUND_SOUND_H

#include "fft/fft.h"

extern const ge_op sound_frames_op, sound_stft_op, sound_spectrogram_op, sound_log_mel_op,
    sound_mfcc_op, sound_micro_frontend_op, sound_overlap_add_op, sound_inverse_stft_op;

extern const ge_phases sound_dft_phases, sound_stft_phases;

#endif
