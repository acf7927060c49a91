/* The families of ops in the `ml` plugin. */
#ifndef ML_H
#define ML_H

#include <gengine/kit/base.h>

/* What ai.onnx.ml takes for features, in a schema. */
#define ML_NUMBERS "float32|float64|int32|int64"

ge_status ml_register_encoders(ge_registry *registry);
ge_status ml_register_features(ge_registry *registry);
ge_status ml_register_linear(ge_registry *registry);
ge_status ml_register_svms(ge_registry *registry);
ge_status ml_register_ensembles(ge_registry *registry);
ge_status ml_register_packed_trees(ge_registry *registry);

/* The `expand` of an op whose kernel reads only float32: casts any other input. */
ge_status ml_cast_input(ge_graph *graph, const ge_node *node, const void *data);

#endif
