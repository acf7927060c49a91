/* Builds the usual layers, and checks a net on each ISA and number of threads. */
#include "conv_net.h"
#include "kernels/table.h"

#include <math.h>
#include <stdlib.h>

#define TOLERANCE 2e-5

int64_t net_between(test_net *net, int64_t least, int64_t most) {
    return least + (int64_t)(test_random(&net->seed) % (uint64_t)(most - least + 1));
}

const char *net_conv(test_net *net, const char *x, int64_t channels, int64_t filters,
                     int64_t kernel, int64_t stride, int64_t groups) {
    int64_t seen = channels / groups;
    const char *w = test_net_weights(net, 1 / sqrt((double)(seen * kernel * kernel)),
                                     SHAPE(filters, seen, kernel, kernel));
    const char *b = test_net_weights(net, 1, SHAPE(filters));
    int before = (int)(kernel - 1) / 2, after = (int)kernel / 2;
    return test_net_node(net, "Conv", NAMES(x, w, b),
                         test_format("pads: [%d, %d, %d, %d], strides: [%d, %d], group: %d", before,
                                     before, after, after, (int)stride, (int)stride, (int)groups));
}

const char *net_ints(test_net *net, int32_t count, const int64_t *items) {
    return test_net_constant(net, test_tensor(GE_INT64, SHAPE(count), items));
}

static const char *scalar(test_net *net, float value) {
    return test_net_constant(net, test_tensor(GE_FLOAT32, SCALAR, &value));
}

const char *net_activation(test_net *net, const char *x, int64_t channels) {
    switch (net_between(net, 0, 5)) {
    case 0:
        return test_net_node(net, "Relu", NAMES(x), NULL);
    case 1:
        return test_net_node(net, "Clip", NAMES(x, scalar(net, 0), scalar(net, 2)), NULL);
    case 2:
        return test_net_node(net, "HardSwish", NAMES(x), NULL);
    case 3:
        return test_net_node(net, "Mul", NAMES(test_net_node(net, "Sigmoid", NAMES(x), NULL), x),
                             NULL);
    case 4:
        return test_net_node(net, "PRelu",
                             NAMES(x, test_net_weights(net, 0.5, SHAPE(channels, 1, 1))), NULL);
    default:
        return x;
    }
}

static void note_node(void *user, const ge_event *event) {
    const char **trace = user;
    if (event->kind == GE_EVENT_NODE) {
        *trace = test_format("%s\n%s (%s)", *trace, event->op, event->kernel);
    }
}

const char *trace_of(ge_session *session) {
    const char *trace = "";
    ge_session_observe(session, note_node, (void *)&trace);
    test_run(session, NULL, 0);
    ge_session_observe(session, NULL, NULL);
    return trace;
}

int trace_count(const char *trace, const char *text) {
    int count = 0;
    for (const char *at = strstr(trace, text); at; at = strstr(at + 1, text)) {
        count++;
    }
    return count;
}

ge_engine *isa_engine(const char *isa, int32_t threads) {
    setenv("GENGINE_ISA", isa, 1);
    return test_engine(threads, NULL);
}

const char *next_isa(const char *isa) {
    static const char *const names[] = {"generic", "neon", "avx2", "avx512"};
    bool is_later = false;
    for (size_t i = 0; i < GE_COUNT_OF(names); i++) {
        if (is_later && cpu_select_kernels(names[i])->gemm != cpu_select_kernels(isa)->gemm) {
            return names[i];
        }
        is_later = is_later || strcmp(names[i], isa) == 0;
    }
    return NULL;
}

const char *net_check(test_net *net, const char *y) {
    test_net_output(net, y);
    ge_model_options plain = {.size = sizeof plain, .flags = GE_MODEL_REFERENCE};
    ge_session *want = test_net_run(net, test_engine(1, NULL), &plain), *got = NULL;
    const char *best = NULL, *trace = NULL;
    FOR_EACH_ISA(isa) {
        got = test_net_run(net, isa_engine(isa, 1), NULL);
        test_net_assert_close(net, got, want, TOLERANCE);
        trace = trace ? trace : trace_of(got);
        best = isa;
    }
    ge_engine *shared = isa_engine(best, (int32_t)ONE_OF(net, 2, 3, 7));
    test_net_assert_close(net, test_net_run(net, shared, NULL), got, 0);
    return trace;
}
