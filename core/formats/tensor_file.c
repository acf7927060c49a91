/* Chooses how to read a tensor file, and reads those that have no format of their own. */
#include "reader.h"
#include "tensor.h"

static ge_constant *read_imported(ge_module *module, const ge_mapping *file,
                                  const ge_importer *importer) {
    /* In a module of its own, so that this one gains no graph. */
    ge_module *other = NULL;
    if (ge_module_create(module->heap, module->registry, &other, &module->error) != GE_OK) {
        return NULL;
    }
    other->forbids_files = module->forbids_files;
    ge_graph *graph = other->graphs.items[0];
    ge_constant *result = NULL;
    if (ge_read_with_importer(graph, file, importer->name, importer->import_tensor) != GE_OK) {
        module->error = other->error;
    } else if (other->missing.count > 0) {
        ge_module_fail(module, GE_UNSUPPORTED, "%s is not supported", other->missing.items[0]);
    } else if (graph->outputs.count != 1 || !graph->outputs.items[0].value->constant) {
        ge_module_fail(module, GE_FAILED, "the %s importer gave no tensor", importer->name);
    } else {
        result =
            ge_constant_create(module, &graph->outputs.items[0].value->constant->tensor, false);
    }
    ge_module_destroy(other);
    return result;
}

/* The file's size settles one dimension that varies. */
static ge_constant *read_raw(ge_module *module, const ge_mapping *file, const ge_tensor *wanted) {
    ge_tensor tensor = *wanted;
    tensor.type = tensor.type ? tensor.type : GE_UINT8;
    if (tensor.rank < 0) {
        tensor.rank = 1;
        tensor.shape[0] = GE_UNKNOWN;
    }
    int32_t open_axis = -1;
    for (int32_t axis = 0; axis < tensor.rank; axis++) {
        if (tensor.shape[axis] < 0 && open_axis >= 0) {
            ge_module_fail(module, GE_INVALID,
                           "raw data has no shape, and more than one dimension of %s varies; "
                           "save it as a .npy file",
                           ge_tensor_text(wanted).text);
            return NULL;
        }
        open_axis = tensor.shape[axis] < 0 ? axis : open_axis;
    }
    if (open_axis >= 0) {
        tensor.shape[open_axis] = 1;
        size_t step = ge_tensor_bytes(&tensor);
        tensor.shape[open_axis] = step ? (int64_t)((file->size + step - 1) / step) : 0;
    }
    return ge_constant_from_bytes(module, tensor, file->bytes, file->size);
}

static bool takes_bytes(const ge_tensor *wanted) {
    return (!wanted->type || wanted->type == GE_UINT8) && (wanted->rank < 0 || wanted->rank == 1);
}

static const ge_importer *find_importer(const ge_registry *registry, const char *path) {
    for (int32_t i = 0; i < registry->importers.count; i++) {
        const ge_importer *importer = registry->importers.items[i];
        if (importer->import_tensor && importer->tensor_suffix &&
            ge_path_has_suffix(path, importer->tensor_suffix)) {
            return importer;
        }
    }
    return NULL;
}

static ge_constant *read_stored(ge_module *module, const ge_mapping *file,
                                const ge_tensor *wanted) {
    const char *path = file->path;
    if (ge_path_has_suffix(path, ".bin") || ge_path_has_suffix(path, ".raw")) {
        return read_raw(module, file, wanted);
    }
    const ge_importer *importer = find_importer(module->registry, path);
    bool is_npy = ge_path_has_suffix(path, ".npy") || ge_npy_recognize(file);
    bool is_wav =
        (ge_path_has_suffix(path, ".wav") || ge_wav_recognize(file)) && wanted->type != GE_UINT8;
    bool is_onnx = ge_path_has_suffix(path, ".pb");
    if (!importer && !is_npy && !is_wav && !is_onnx && takes_bytes(wanted)) {
        return read_raw(module, file, wanted);
    }
    if (ge_file_refuse_impostor(module, file) != GE_OK) {
        return NULL;
    }
    if (is_npy) {
        return ge_npy_read(module, file);
    }
    if (is_wav) {
        return ge_wav_read(module, file, wanted);
    }
    if (importer) {
        return read_imported(module, file, importer);
    }
    if (is_onnx) {
        ge_module_fail(module, GE_UNSUPPORTED, "a .pb tensor needs the onnx plugin");
    } else {
        ge_module_fail(module, GE_INVALID,
                       "%s is wanted, so this must be a .npy, .pb, .wav, .bin or .raw file; any "
                       "other can feed only a one-dimensional uint8 input",
                       ge_tensor_text(wanted).text);
    }
    return NULL;
}

ge_constant *ge_tensor_file_read(ge_module *module, const ge_mapping *file,
                                 const ge_tensor *wanted) {
    ge_location before = module->location;
    module->location = (ge_location){.file = file->path};
    ge_constant *constant =
        ge_constant_convert(module, read_stored(module, file, wanted), wanted->type);
    if (constant) {
        ge_tensor_fit_rank(&constant->tensor, wanted);
    }
    module->location = before;
    return constant;
}
