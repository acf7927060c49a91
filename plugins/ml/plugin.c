/* The `ml` plugin: the ops of ai.onnx.ml. */
#include <gengine/kit/base.h>

static ge_status init(ge_registry *registry) {
    (void)registry;
    return GE_OK;
}

GE_PLUGIN(ml, "Trees, linear models, SVMs and encoders: ONNX's ai.onnx.ml.", init);
