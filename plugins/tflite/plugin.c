/* The `tflite` plugin: imports TensorFlow Lite (LiteRT) models as ONNX ops. */
#include "import.h"

static bool recognize(const void *bytes, size_t size) {
    return size >= 8 && memcmp((const char *)bytes + 4, "TFL3", 4) == 0;
}

static ge_status init(ge_registry *registry) {
    const ge_importer importer = {
        .name = "tflite", .recognize = recognize, .import = tflite_import};
    return ge_register_importer(registry, &importer);
}

GE_PLUGIN(tflite, "Imports TensorFlow Lite models.", init);
