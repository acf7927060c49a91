/* The tables that settings stand for. Each comes from ge_call_allocate, and is NULL if that fails.
 */
#ifndef SOUND_FILTERS_H
#define SOUND_FILTERS_H

#include "settings.h"

/* A weight, times `factor`, for each sample of a frame's span. */
float *sound_make_window(ge_call *call, const sound_settings *settings, double factor);
/* A triangle over the bins for each band. */
const sound_filter *sound_make_mel_filters(ge_call *call, const sound_settings *settings);
/* A cosine over the bands for each coefficient, with the lifter. The energy follows the bands. */
const sound_filter *sound_make_cepstral_filters(ge_call *call, const sound_settings *settings);

#endif
