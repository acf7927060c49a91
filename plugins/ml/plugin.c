/* The `ml` plugin: the ops of ai.onnx.ml. */
#include "ml.h"

static ge_status init(ge_registry *registry) {
    GE_TRY(ml_register_encoders(registry));
    GE_TRY(ml_register_features(registry));
    GE_TRY(ml_register_linear(registry));
    GE_TRY(ml_register_svms(registry));
    GE_TRY(ml_register_ensembles(registry));
    return ml_register_packed_trees(registry);
}

GE_PLUGIN(ml, "Trees, linear models, SVMs and encoders: ONNX's ai.onnx.ml.", init);
