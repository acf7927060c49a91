/* The `microsoft` plugin: the com.microsoft ops of ONNX Runtime. This file registers them. */
#include "microsoft.h"

/* A family has the name of its file. */
/* clang-format off */
#define FAMILIES(EACH)                                                                             \
                     EACH(activation) EACH(aliases) EACH(gates) EACH(layers) EACH(matrices)        \
                     EACH(normalization)                                                           \
    /* attention/ */ EACH(cache) EACH(group_query) EACH(mask) EACH(multi_head) EACH(rotary)        \
    /* quantized/ */ EACH(bnb4) EACH(dynamic) EACH(gather) EACH(lstm) EACH(matmul_nbits)
/* clang-format on */

#define DECLARE(NAME) extern const ms_family ms_##NAME##_family;
#define ADDRESS(NAME) &ms_##NAME##_family,

FAMILIES(DECLARE)

static ge_status init(ge_registry *registry) {
    static const ms_family *const families[] = {FAMILIES(ADDRESS)};
    for (size_t i = 0; i < GE_COUNT_OF(families); i++) {
        GE_TRY(ge_register_ops(registry, families[i]->ops, families[i]->count));
    }
    return ge_register_rewrites(registry, &ms_quantize_rewrite, 1);
}

GE_PLUGIN(microsoft, "The com.microsoft ops of ONNX Runtime.", init);
