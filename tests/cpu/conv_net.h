/* What the tests of convolutional networks share. */
#ifndef CPU_TESTS_CONV_NET_H
#define CPU_TESTS_CONV_NET_H

#include "net.h"

/* One of its arguments, by the net's seed. */
#define ONE_OF(net, ...)                                                                           \
    (((const int64_t[]){__VA_ARGS__})[test_random(&(net)->seed) %                                  \
                                      (sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t))])

#define ASSERT_RAN(trace, op, count)                                                               \
    cr_assert_eq(trace_count(trace, op), count, "'%s' should be %d times in%s", op, count, trace)

/* Each value of GENGINE_ISA that selects another GEMM on this machine, from "generic" up. */
#define FOR_EACH_ISA(isa) for (const char *(isa) = "generic"; (isa); (isa) = next_isa(isa))
const char *next_isa(const char *isa);
ge_engine *isa_engine(const char *isa, int32_t threads);

int64_t net_between(test_net *net, int64_t least, int64_t most);
/* A 2-D Conv with a bias, whose padding keeps the size at stride 1. */
const char *net_conv(test_net *net, const char *x, int64_t channels, int64_t filters,
                     int64_t kernel, int64_t stride, int64_t groups);
const char *net_ints(test_net *net, int32_t count, const int64_t *items);
/* Nothing, or any activation that a block can take in. */
const char *net_activation(test_net *net, const char *x, int64_t channels);

/* Makes `y` an output. Asserts that each ISA matches the reference kernels, and gives the same bits
 * on several threads as on one. Returns a line "op (kernel)" for each node that ran on the
 * generic ISA, which every machine has. */
const char *net_check(test_net *net, const char *y);
/* The same lines for a session that has its inputs. */
const char *trace_of(ge_session *session);
int trace_count(const char *trace, const char *text);

#endif
