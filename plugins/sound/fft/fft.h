/* Plans fast Fourier transforms of any length. Their memory comes from ge_call_allocate. */
#ifndef SOUND_FFT_FFT_H
#define SOUND_FFT_FFT_H

#include "kernels/kernels.h"

ge_status sound_plan_transform(ge_call *call, const sound_kernels *kernels,
                               sound_direction direction, int64_t length, sound_transform *plan);

/* The most rows, up to the square root, of a matrix of `length` numbers. */
int64_t sound_count_rows(int64_t length);
ge_status sound_plan_long_fft(ge_call *call, const sound_kernels *kernels, int64_t length,
                              sound_long_fft *plan);
/* Transforms the line that starts `work`. It stops early if `call`, which may be NULL, is
 * cancelled. */
void sound_run_long_fft(const ge_call *call, const sound_kernels *kernels,
                        const sound_long_fft *plan, float *work);

/* exp(-2 pi i * power / length), which is exact at each quarter turn. */
sound_complex sound_root(int64_t power, int64_t length);
/* Number `index` of the chirp in Bluestein's algorithm. */
sound_complex sound_chirp(int64_t index, int64_t length);
/* The least length for that algorithm's convolution that is a multiple of `unit`, a power of 2,
 * and has no prime factor above 5. */
int64_t sound_convolution_length(int64_t length, int64_t unit);

#endif
