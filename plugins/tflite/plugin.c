/* The `tflite` plugin: imports TensorFlow Lite (LiteRT) models as ONNX and `litert` ops. */
#include "converters/converters.h"

static bool recognize(const void *bytes, size_t size) {
    return size >= 8 && memcmp((const char *)bytes + 4, "TFL3", 4) == 0;
}

static ge_status init(ge_registry *registry) {
    static const ge_op *const families[] = {
        litert_bilinear,      litert_cast,        litert_convolution, litert_indices,
        litert_remap,         litert_range,       litert_fixed_point, litert_hybrid,
        litert_nms,           litert_assert,      litert_lstm_cell,   litert_search,
        litert_reduce_window, litert_random_bits, litert_dilate};
    for (size_t i = 0; i < GE_COUNT_OF(families); i++) {
        for (const ge_op *op = families[i]; op->name; op++) {
            GE_TRY(ge_register_ops(registry, op, 1));
        }
    }
    const ge_importer importer = {
        .name = "tflite", .suffix = ".tflite", .recognize = recognize, .import = tflite_import};
    return ge_register_importer(registry, &importer);
}

GE_PLUGIN(tflite, "Imports TensorFlow Lite models.", init);
