/* Writes any model as a graph file. */
#include "formats/graph/model_file.h"
#include "objects.h"

ge_status ge_model_convert(ge_engine *engine, const char *path, const ge_model_options *options,
                           const char *yaml_path, ge_error *error) {
    if (!engine || !path || !yaml_path) {
        return GE_FAIL(error, GE_INVALID, "the engine and the paths cannot be NULL");
    }
    ge_model_options settings;
    GE_TRY(ge_options_read(&settings, sizeof settings, options, error));
    ge_module *module = NULL;
    GE_TRY(ge_module_create(&engine->heap, &engine->registry, &module, error));
    if (ge_module_set_file_options(module, &settings) == GE_OK &&
        ge_module_read_file(module, path, settings.weights) == GE_OK &&
        ge_module_verify(module) == GE_OK &&
        ge_module_set_sample_rates(module, settings.sample_rates) == GE_OK) {
        ge_module_write(module, yaml_path);
    }
    ge_status status = ge_module_status(module, error);
    ge_module_destroy(module);
    return status;
}
