/* The `ops` plugin: ONNX's ops with their shape rules and reference kernels, and the rewrites that
 * turn them into simpler ones. This file registers them. */
#include "primitives/op.h"

/* A family has the name of its file. The rewrites of one stage are tried in this order. */
/* clang-format off */
#define FAMILIES(EACH)                                                                             \
    /* rewrites/ */ EACH(float16) EACH(simplify) EACH(shape_folding)                               \
    /* math/ */     EACH(activation) EACH(argmax) EACH(arithmetic) EACH(cumulative) EACH(det)      \
                    EACH(einsum) EACH(logic) EACH(matmul) EACH(reduce) EACH(topk) EACH(unary)      \
    /* tensor/ */   EACH(cast) EACH(compress) EACH(gather) EACH(generator) EACH(pad)               \
                    EACH(rearrange) EACH(reshape) EACH(scatter) EACH(shape) EACH(slice)            \
                    EACH(unique)                                                                   \
    /* nn/ */       EACH(attention) EACH(causal_conv) EACH(conv) EACH(linear_attention) EACH(loss) \
                    EACH(normalization) EACH(pool) EACH(recurrent) EACH(softmax) EACH(unpool)      \
    /* vision/ */   EACH(grid_sample) EACH(nms) EACH(resize) EACH(roi)                             \
    /* signal/ */   EACH(dft) EACH(window_functions)                                               \
    /* quantize/ */ EACH(bit_packing) EACH(gguf) EACH(ort_contrib) EACH(quantize_linear)           \
    /* random/ */   EACH(dropout) EACH(sampling)                                                   \
    /* container/ */ EACH(container)                                                               \
    /* rewrites/ */ EACH(weight_folding)
/* clang-format on */

#define DECLARE(NAME) extern const ops_family ops_##NAME##_family;
#define ADDRESS(NAME) &ops_##NAME##_family,

FAMILIES(DECLARE)

static ge_status init(ge_registry *registry) {
    static const ops_family *const families[] = {FAMILIES(ADDRESS)};
    for (size_t i = 0; i < GE_COUNT_OF(families); i++) {
        GE_TRY(ge_register_ops(registry, families[i]->ops, families[i]->op_count));
        GE_TRY(ge_register_rewrites(registry, families[i]->rewrites, families[i]->rewrite_count));
    }
    return GE_OK;
}

GE_PLUGIN(ops, "ONNX's ops, with shape rules and plain kernels", init);
