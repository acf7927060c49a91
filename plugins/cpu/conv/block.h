/* The block: the private op that every convolution and pool becomes. It fuses up to three layers,
 * as in MobileNet's inverted residual block:
 *
 *   first    a convolution that is not depthwise
 *   middle   a depthwise convolution or a pool
 *   last     a pointwise convolution, only after a middle layer
 *
 * Its images are channels-last. A rewrite reads a node into a cpu_block, changes that and emits it
 * again. */
#ifndef CPU_CONV_BLOCK_H
#define CPU_CONV_BLOCK_H

#include "layer.h"

enum { CPU_FIRST, CPU_MIDDLE, CPU_LAST, CPU_LAYERS };

/* The operands. Those of layer `i` are at CPU_WEIGHTS + i and so on. */
enum {
    CPU_IMAGE,
    /* Added before the activation of the final layer, a CPU_CONV. If that is pointwise, it may have
     * fewer channels than the output, and zeros stand for the rest. */
    CPU_RESIDUAL,
    CPU_GATE,    /* [images, 1, 1, channels], which multiplies a lone pointwise layer's input */
    CPU_CONCAT,  /* the output so far, if this block fills some channels of a Concat */
    CPU_WEIGHTS, /* ONNX's for a CPU_CONV, and [taps, channels] for a depthwise layer */
    CPU_BIAS = CPU_WEIGHTS + CPU_LAYERS,
    CPU_SLOPES = CPU_BIAS + CPU_LAYERS,
    CPU_OPERANDS = CPU_SLOPES + CPU_LAYERS
};

/* Every field is an int64_t, so that an attribute can hold it. */
typedef struct cpu_block_params {
    cpu_layer layers[CPU_LAYERS];
    int64_t rank;
    int64_t planar;   /* the input is channels-first */
    int64_t winograd; /* the setting cpu.winograd allows it */
    /* For a part of a Concat: its first channel in the output, and the output's channels. Otherwise
     * both are 0. */
    int64_t first_channel, concat_channels;
} cpu_block_params;

typedef struct cpu_block {
    cpu_block_params params;
    cpu_activation activations[CPU_LAYERS];
    ge_value *operands[CPU_OPERANDS];
    bool has_mean; /* a second output, of a final middle layer: each channel's mean */
} cpu_block;

static inline bool cpu_allows_winograd(const ge_graph *graph) {
    const char *setting = ge_graph_setting(graph, "cpu.winograd");
    return !setting || (strcmp(setting, "0") != 0 && strcmp(setting, "false") != 0 &&
                        strcmp(setting, "off") != 0);
}

/* False if the node is no block. */
bool cpu_block_read(const ge_node *node, cpu_block *block);
const ge_node *cpu_block_emit(ge_graph *graph, const cpu_block *block);

static inline bool cpu_block_has(const cpu_block_params *params, int layer) {
    return params->layers[layer].kind != CPU_NO_LAYER;
}
static inline int cpu_block_final(const cpu_block_params *params) {
    return cpu_block_has(params, CPU_LAST)     ? CPU_LAST
           : cpu_block_has(params, CPU_MIDDLE) ? CPU_MIDDLE
                                               : CPU_FIRST;
}

/* ---- The kernel's weights ---- */

/* A layer's packed weights, for the direct convolution or for one variant of Winograd's. */
typedef struct cpu_form {
    const float *packed; /* NULL if the weights are not constant, or not yet packed */
    float *room;         /* of a form that is packed on its first use */
    bool is_finite;
} cpu_form;

/* call->state */
typedef struct cpu_block_state {
    const cpu_kernels *kernels;
    cpu_block block;
    cpu_form
        forms[CPU_LAYERS + CPU_MOST_VARIANTS]; /* each layer's, then the first one's variants */
    uint32_t variants;                         /* a bit for each that has a form */
    bool is_rounded[CPU_LAYERS], keeps_weights;
} cpu_block_state;

/* Create. `is_sized` says that the layers have their sizes, as far as those are known. */
ge_status cpu_block_pack(ge_call *call, const cpu_block_params *sized, bool is_sized);
/* Prepare: the quickest form of a lone first layer, and its variant or NULL. */
cpu_form cpu_block_choose(const ge_call *call, const cpu_layer *layer, int64_t images,
                          const cpu_winograd_variant **variant);

#endif
