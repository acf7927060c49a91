/* Chooses how to read a tensor file, and reads those that have no format of their own. */
#include "tensors.h"

/* The plugin's constant moves to `module` without a copy, unless it borrows its data or has text.
 */
static ge_constant *move_constant(ge_module *module, ge_constant *constant) {
    if (!constant->owned || ge_type_has_text(constant->tensor.type)) {
        return ge_constant_create(module, &constant->tensor, false);
    }
    constant->owned = false;
    return ge_constant_adopt(module, &constant->tensor);
}

static ge_constant *read_by_plugin(ge_module *module, const ge_mapping *file,
                                   ge_plugin_reader reader) {
    /* In a module of its own, so that this one gains no graph. */
    ge_module *other = NULL;
    if (ge_module_create(module->heap, module->registry, &other, &module->error) != GE_OK) {
        return NULL;
    }
    other->access = module->access;
    ge_graph *graph = other->graphs.items[0];
    ge_constant *result = NULL;
    if (ge_read_with_plugin(graph, file, reader) != GE_OK) {
        module->error = other->error;
    } else if (other->missing.count > 0) {
        ge_module_fail(module, GE_UNSUPPORTED, "%s is not supported", other->missing.items[0]);
    } else if (graph->outputs.count != 1 || !graph->outputs.items[0].value->constant) {
        ge_module_fail(module, GE_FAILED, "the %s plugin gave no tensor", reader.name);
    } else {
        result = move_constant(module, graph->outputs.items[0].value->constant);
    }
    ge_module_destroy(other);
    return result;
}

/* The file's size determines one dimension that varies. */
static ge_constant *read_raw(ge_module *module, const ge_mapping *file, const ge_tensor *wanted) {
    ge_tensor tensor = *wanted;
    tensor.type = tensor.type ? tensor.type : GE_UINT8;
    if (tensor.rank < 0) {
        tensor.rank = 1;
        tensor.shape[0] = GE_UNKNOWN;
    }
    int32_t dynamic_axis = -1;
    for (int32_t axis = 0; axis < tensor.rank; axis++) {
        if (tensor.shape[axis] < 0 && dynamic_axis >= 0) {
            ge_module_fail(module, GE_INVALID,
                           "raw data has no shape, and more than one dimension of %s varies; "
                           "save it as a .npy file",
                           ge_tensor_text(wanted).text);
            return NULL;
        }
        dynamic_axis = tensor.shape[axis] < 0 ? axis : dynamic_axis;
    }
    if (dynamic_axis >= 0) {
        tensor.shape[dynamic_axis] = 1;
        size_t step = ge_tensor_bytes(&tensor);
        tensor.shape[dynamic_axis] = step ? (int64_t)((file->size + step - 1) / step) : 0;
    }
    return ge_constant_from_bytes(module, tensor, file->bytes, file->size);
}

static bool takes_bytes(const ge_tensor *wanted) {
    return (!wanted->type || wanted->type == GE_UINT8) && (wanted->rank < 0 || wanted->rank == 1);
}

/* Its name is NULL if no plugin takes the file. */
static ge_plugin_reader find_reader(const ge_registry *registry, const ge_mapping *file,
                                    const ge_port *port) {
    for (int32_t i = 0; !ge_type_is_container(port->tensor.type) && i < registry->importers.count;
         i++) {
        const ge_importer *importer = registry->importers.items[i];
        if (importer->import_tensor && ge_path_has_suffix(file->path, importer->tensor_suffix)) {
            return (ge_plugin_reader){.name = importer->name, .import = importer->import_tensor};
        }
    }
    for (int32_t i = 0; i < registry->tensor_readers.count; i++) {
        const ge_tensor_reader *reader = registry->tensor_readers.items[i];
        if (!ge_types_have(ge_plugin_of(reader)->newer_types, port->tensor.type) &&
            reader->recognize(file->path, file->bytes, file->size, port)) {
            return (ge_plugin_reader){.name = reader->name, .read = reader->read, .port = port};
        }
    }
    return (ge_plugin_reader){0};
}

/* The bundled plugin without which this file must not pass for bytes, or NULL. */
static const char *plugin_for(const char *path, ge_file_kind kind, const ge_tensor *wanted) {
    if (ge_path_has_suffix(path, ".pb")) {
        return "onnx";
    }
    return kind == GE_FILE_SOUND && wanted->type != GE_UINT8 ? "audio" : NULL;
}

/* Standard input has no name to say that it is raw. It is, unless it is empty, is of a known kind,
 * or is lines of numbers as `echo` writes them. */
static bool is_raw_input(const ge_mapping *file, ge_file_kind kind) {
    const char *text = file->bytes;
    size_t at = 0;
    while (at < file->size && text[at] && strchr("0123456789+-.,eE[] \t\r\n", text[at])) {
        at++;
    }
    return kind == GE_FILE_OTHER &&
           (at < file->size || (at > 0 && text[at - 1] != '\n' && text[at - 1] != ']'));
}

static ge_constant *read_by_format(ge_module *module, const ge_mapping *file, const ge_port *port) {
    const ge_tensor *wanted = &port->tensor;
    const char *path = file->path;
    if (ge_path_is_raw(path)) {
        return read_raw(module, file, wanted);
    }
    ge_file_kind kind = ge_file_kind_of(path, file->bytes, file->size, &(ge_match){0});
    bool is_npy = ge_path_has_suffix(path, ".npy") || kind == GE_FILE_NPY;
    ge_plugin_reader reader = find_reader(module->registry, file, port);
    const char *plugin = plugin_for(path, kind, wanted);
    if (!is_npy && !reader.name && !plugin && takes_bytes(wanted)) {
        return read_raw(module, file, wanted);
    }
    if (ge_file_check_kind(module, file) != GE_OK) {
        return NULL;
    }
    if (is_npy) {
        return ge_npy_read(module, file, wanted->type);
    }
    if (reader.name) {
        return read_by_plugin(module, file, reader);
    }
    if (file->is_standard_input && is_raw_input(file, kind)) {
        return read_raw(module, file, wanted);
    }
    if (plugin) {
        ge_module_fail(module, GE_UNSUPPORTED, "reading this file needs the %s plugin", plugin);
    } else if (file->is_standard_input) {
        ge_module_fail(module, GE_INVALID,
                       "%s is wanted, as .npy, sound or raw elements, but this is %s",
                       ge_tensor_text(wanted).text,
                       file->size == 0         ? "empty"
                       : kind == GE_FILE_OTHER ? "text"
                                               : "a picture or video");
    } else {
        ge_module_fail(module, GE_INVALID,
                       "%s is wanted, so this must be a .npy, .pb, .bin or .raw file, or one that "
                       "a plugin reads, such as sound or a picture; any other can feed only a "
                       "one-dimensional uint8 input",
                       ge_tensor_text(wanted).text);
    }
    return NULL;
}

ge_constant *ge_tensor_file_read(ge_module *module, const ge_mapping *file, const ge_port *port) {
    ge_type type = port->tensor.type;
    if (ge_type_is_container(type) && !find_reader(module->registry, file, port).name) {
        ge_port inner = {.size = sizeof inner,
                         .name = port->name,
                         .tensor = {.type = ge_type_item(type), .rank = GE_UNKNOWN}};
        ge_constant *only_item = ge_tensor_file_read(module, file, &inner);
        return ge_constant_contain(module, type, &only_item, 1);
    }
    ge_location before = module->location;
    module->location = (ge_location){.file = file->path};
    ge_constant *constant = ge_constant_convert(module, read_by_format(module, file, port), type);
    if (constant) {
        ge_tensor_match_rank(&constant->tensor, &port->tensor);
    }
    module->location = before;
    return constant;
}
