/* HannWindow, HammingWindow, BlackmanWindow and MelWeightMatrix. */
#include "primitives/op.h"

/* a[0] - a[1] cos(x) + a[2] cos(2 x) */
typedef struct cosine_sum {
    double a[3];
} cosine_sum;

static ge_status set_type(ge_call *call) {
    GE_TRY(ops_read_output_type(call, "output_datatype", false));
    return call->out[0]->type == GE_BOOL ? ge_call_fail(call, "output_datatype cannot be bool")
                                         : GE_OK;
}

static ge_status infer_window(ge_call *call) {
    int64_t size = 0;
    GE_TRY(ops_read_size(call, call->in[0], "size", 0, &size));
    ge_set_shape(call->out[0], GE_COUNTED(size));
    return set_type(call);
}

static ge_status run_window(ge_call *call) {
    cosine_sum sum = *(const cosine_sum *)call->state;
    if (ge_node_attribute(call->node, "alpha")) {
        sum = (cosine_sum){{ge_node_float(call->node, "alpha"), ge_node_float(call->node, "beta")}};
    }
    int64_t size = call->out[0]->shape[0];
    int64_t period = size - !ge_node_int(call->node, "periodic");
    GE_FOR_ELEMENTS(call, i, size) {
        double angle = period ? 2 * M_PI * (double)i / (double)period : M_PI;
        ops_store(call->out[0], i, sum.a[0] - sum.a[1] * cos(angle) + sum.a[2] * cos(2 * angle));
    }
    return GE_OK;
}

enum { MEL_BANDS, MEL_DFT_LENGTH, MEL_SAMPLE_RATE, MEL_LOWEST, MEL_HIGHEST };

static ge_status infer_mel(ge_call *call) {
    int64_t bands = 0;
    int64_t length = 0;
    int64_t rate = 0;
    GE_TRY(ops_read_size(call, call->in[MEL_BANDS], "num_mel_bins", 0, &bands));
    GE_TRY(ops_read_size(call, call->in[MEL_DFT_LENGTH], "dft_length", 0, &length));
    GE_TRY(ops_read_size(call, call->in[MEL_SAMPLE_RATE], "sample_rate", 1, &rate));
    GE_TRY(ge_check_scalar(call, call->in[MEL_LOWEST], "lower_edge_hertz"));
    GE_TRY(ge_check_scalar(call, call->in[MEL_HIGHEST], "upper_edge_hertz"));
    ge_set_shape(call->out[0], GE_COUNTED(length < 0 ? GE_UNKNOWN : length / 2 + 1, bands));
    return set_type(call);
}

/* The bin of one of the points that divide the range evenly on the mel scale. */
static double mel_edge(const ge_call *call, int64_t point) {
    const double corner_hertz = 700;
    double lowest = log1p(ops_load(call->in[MEL_LOWEST], 0) / corner_hertz);
    double highest = log1p(ops_load(call->in[MEL_HIGHEST], 0) / corner_hertz);
    double fraction = (double)point / (double)(call->out[0]->shape[1] + 2);
    double hertz = corner_hertz * expm1(lowest + (highest - lowest) * fraction);
    return floor((ops_load(call->in[MEL_DFT_LENGTH], 0) + 1) * hertz /
                 ops_load(call->in[MEL_SAMPLE_RATE], 0));
}

static void fill_band(void *context, int64_t band, void *scratch) {
    (void)scratch;
    const ge_call *call = context;
    const ge_tensor *y = call->out[0];
    double left = mel_edge(call, band);
    double peak = mel_edge(call, band + 1);
    double right = mel_edge(call, band + 2);
    GE_FOR_ELEMENTS(call, row, y->shape[0]) {
        double bin = (double)row;
        double slope = bin < peak ? (bin - left) / (peak - left) : (right - bin) / (right - peak);
        ops_store(y, row * y->shape[1] + band,
                  bin == peak                 ? 1
                  : bin > left && bin < right ? slope
                                              : 0);
    }
}

static ge_status run_mel(ge_call *call) {
    ge_parallel_for(call, call->out[0]->shape[1], fill_band, call);
    return GE_OK;
}

#define WINDOW(NAME, SINCE, MORE_ATTRIBUTES, SUMMARY, ...)                                         \
    OP(NAME, SINCE, "size!:int32|int64", "output:number|bfloat16", "",                             \
       "output_datatype:type=float32 periodic:int=1" MORE_ATTRIBUTES, SUMMARY,                     \
       .flags = GE_OP_INFERS_UNRANKED, .infer = infer_window, .kernel.run = run_window,            \
       .data = &(const cosine_sum){{__VA_ARGS__}})

static const ge_op ops[] = {
    WINDOW("HannWindow", 17, "", "The Hann window.", 0.5, 0.5),
    WINDOW("BlackmanWindow", 17, "", "The Blackman window.", 0.42, 0.5, 0.08),
    WINDOW("HammingWindow", 17, "", "The Hamming window.", 25.0 / 46, 21.0 / 46),
    WINDOW("HammingWindow", 29, " alpha:float=0.54 beta:float=0.46", "The Hamming window.", 0),
    OP("MelWeightMatrix", 17,
       "num_mel_bins!:I dft_length!:I sample_rate!:I lower_edge_hertz:T upper_edge_hertz:T",
       "output:number|bfloat16", "I:int32|int64 T:float|bfloat16", "output_datatype:type=float32",
       "Triangular filters that turn a spectrum into bands on the mel scale.",
       .flags = GE_OP_INFERS_UNRANKED, .infer = infer_mel, .kernel.run = run_mel),
};

const ops_family ops_window_functions_family = {OPS(ops)};
