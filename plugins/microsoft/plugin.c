/* The `microsoft` plugin: the com.microsoft ops of ONNX Runtime. */
#include <gengine/kit/base.h>

static ge_status init(ge_registry *registry) {
    (void)registry;
    return GE_OK;
}

GE_PLUGIN(microsoft, "The com.microsoft ops of ONNX Runtime.", init);
