/* The `sound` plugin: front ends for models of sound, and fast Fourier transforms. */
#include "sound.h"

#include <gengine/kit/cpu.h>

static const ge_op *const ops[] = {
    &sound_frames_op, &sound_stft_op,           &sound_spectrogram_op, &sound_log_mel_op,
    &sound_mfcc_op,   &sound_micro_frontend_op, &sound_overlap_add_op, &sound_inverse_stft_op};

static ge_status add_kernel(ge_registry *registry, const char *op, ge_phases phases,
                            const sound_kernels *table) {
    ge_kernel kernel = {
        .name = table->name, .op = op, .priority = 100, .phases = phases, .data = table};
    return ge_register_kernels(registry, &kernel, 1);
}

static ge_status init(ge_registry *registry) {
    ge_cpu_features features;
    GE_TRY(ge_cpu_select(registry, &features));
    const sound_kernels *best = &sound_generic_kernels;
#ifdef __x86_64__
    best = ge_cpu_has(features, GE_CPU_X86_V3) ? &sound_avx2_kernels : best;
#endif
    for (size_t i = 0; i < GE_COUNT_OF(ops); i++) {
        ge_op op = *ops[i];
        op.flags |= GE_OP_INFERS_UNRANKED; /* a memory that starts as a scalar has no one rank */
        op.data = &sound_generic_kernels;
        GE_TRY(ge_register_ops(registry, &op, 1));
        GE_TRY(add_kernel(registry, op.name, op.kernel, best));
    }
    GE_TRY(add_kernel(registry, "DFT", sound_dft_phases, best));
    return add_kernel(registry, "STFT", sound_stft_phases, best);
}

GE_PLUGIN(sound, "Spectrograms, log-mel, MFCC and fast Fourier transforms.", init);
