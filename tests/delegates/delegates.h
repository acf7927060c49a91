/* What the tests of both delegates share. */
#ifndef GE_TESTS_DELEGATES_H
#define GE_TESTS_DELEGATES_H

#include "grid.h"
#include "net.h"

#include <unistd.h>

#define MOCK TEST_LIBRARY_DIR "/libneuralnetworks.so"
#define NNAPI "nnapi:library=" MOCK

static inline void need_plugin(const char *name) {
    if (access(test_format("%s/%s.so", TEST_PLUGIN_DIR, name), F_OK) != 0) {
        cr_skip_test("the %s plugin was left out of the build", name);
    }
}

static inline ge_session *run_delegated(const test_net *net, ge_engine *engine,
                                        const char *delegate, uint32_t flags) {
    ge_model_options options = {sizeof options, flags,
                                .delegates = (const char *[]){delegate, NULL}};
    return test_net_run(net, engine, &options);
}

/* Asserts that the delegate takes every node, and matches the reference kernels. */
static inline void assert_delegated(const test_net *net, const char *delegate, double tolerance) {
    ge_engine *engine = test_engine(3, NULL);
    test_net_assert_close(net, run_delegated(net, engine, delegate, GE_MODEL_STRICT_DELEGATE),
                          run_delegated(net, engine, NULL, GE_MODEL_REFERENCE), tolerance);
    test_release();
}

/* Asserts the CPU's answer, for a net that the library would get wrong. */
static inline void assert_declined(const test_net *net, const char *delegate) {
    ge_engine *engine = test_engine(1, NULL);
    test_net_assert_close(net, run_delegated(net, engine, delegate, 0),
                          run_delegated(net, engine, NULL, 0), 1e-6);
    test_release();
}

/* -- cases.c: what either delegate must run -- */

/* Convolutions and pools with random windows, which differ between the two axes. */
void check_random_windows(const char *delegate);
/* Two convolutions, a residual sum and a pool, in NCHW, with a result from the middle too. */
void add_residual_block(test_net *net, int64_t batch, int64_t size);
/* Each quantised op on its own, within one step of the reference. */
void check_quantized_ops(const char *delegate, ge_type activations, ge_type weights,
                         bool per_channel);
/* Each op with NaN, infinities and huge values in its operands, and chains that make them. */
void check_extreme_values(const char *delegate);
/* Each op with its inputs and its output against pages that cannot be touched. */
void check_guarded_buffers(const char *delegate);
/* 8-bit ops with random scales and zero points, from usual to absurd. */
void check_random_scales(const char *delegate);
void check_long_byte_sum(const char *delegate);

const char *add_number(test_net *net, float value);
/* A QuantizeLinear and its DequantizeLinear. `zero` is the zero point as a uint8 has it. */
const char *round_trip(test_net *net, const char *x, ge_type type, float scale, uint8_t zero);
/* Quantises `y` as the net's output, which must be within one step of the reference. */
void assert_within_a_step(test_net *net, const char *y, ge_type type, float step, uint8_t zero,
                          const char *delegate);

#endif
