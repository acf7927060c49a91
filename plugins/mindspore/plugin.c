/* The `mindspore` plugin: imports MindSpore Lite's .ms models as ONNX ops. */
#include "converters/converters.h"

static ge_status init(ge_registry *registry) {
    const ge_importer importer = {.name = "mindspore",
                                  .suffix = ".ms",
                                  .recognize = mindspore_recognize,
                                  .import = mindspore_import};
    GE_TRY(ge_register_ops(registry, &mindspore_move_channels, 1));
    return ge_register_importer(registry, &importer);
}

GE_PLUGIN(mindspore, "Imports MindSpore Lite models.", init);
