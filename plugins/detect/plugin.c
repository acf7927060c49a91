/* The `detect` plugin: turns the raw outputs of a single-shot detector into boxes. */
#include "detect.h"

static ge_status init(ge_registry *registry) {
    const ge_op ops[] = {detect_anchors, detect_decode, detect_suppress};
    return ge_register_ops(registry, ops, GE_COUNT_OF(ops));
}

GE_PLUGIN(detect, "Anchors, box decoding and suppression for detectors.", init);
