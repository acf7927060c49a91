/* Tensors from files and text, and to .npy files. */
#include "base/tensor.h"
#include "formats/tensor/tensors.h"
#include "objects.h"

/* One block of the engine's heap, whose start the caller sees. */
typedef struct owned_tensor {
    ge_tensor tensor;
    ge_heap *heap;
    size_t size;
    _Alignas(GE_ALIGNMENT) unsigned char data[];
} owned_tensor;

typedef ge_constant *(*tensor_reader)(ge_module *module, const char *source, const ge_port *wanted);

/* An optional input shows its default's shape. A file's length can determine one named dimension.
 */
static ge_port with_dynamic_length(const ge_port *given) {
    ge_port port = *given;
    int32_t named = 0;
    for (int32_t axis = 0; port.tensor.data && axis < port.tensor.rank; axis++) {
        if (port.dimension_names[axis]) {
            port.tensor.shape[axis] = GE_UNKNOWN;
            named++;
        }
    }
    return named == 1 ? port : *given;
}

static ge_constant *read_file(ge_module *module, const char *path, const ge_port *port) {
    ge_port wanted = with_dynamic_length(port);
    ge_mapping file = {0};
    return ge_module_open_file(module, strcmp(path, "-") == 0 ? NULL : path, true, &file) == GE_OK
               ? ge_tensor_file_read(module, &file, &wanted)
               : NULL;
}

/* A JSON list of strings, for a port that takes more than one, and else one string as it stands. */
static ge_constant *read_strings(ge_module *module, const char *text, const ge_tensor *wanted) {
    ge_tree literal;
    char inside = text[strspn(text, "[ \t\r\n")];
    if (text[0] == '[' && (inside == '"' || inside == ']') && wanted->rank != 0) {
        return ge_json_parse(module, &module->arena, text, strlen(text), &literal) == GE_OK
                   ? ge_literal_read(module, &literal, wanted, false)
                   : NULL;
    }
    ge_tensor one = {.data = &(ge_string){text, strlen(text)}, .type = GE_STRING};
    bool is_container = ge_type_is_container(wanted->type);
    if (!is_container) {
        ge_tensor_match_rank(&one, wanted);
    }
    ge_constant *result = ge_constant_create(module, &one, false);
    for (ge_type layer = GE_SEQUENCE; layer <= GE_OPTIONAL; layer *= 2) {
        one.type |= wanted->type & layer;
        result = wanted->type & layer ? ge_constant_contain(module, one.type, &result, 1) : result;
    }
    return result;
}

static ge_constant *read_text(ge_module *module, const char *text, const ge_port *wanted) {
    if (ge_type_has_text(wanted->tensor.type)) {
        return read_strings(module, text, &wanted->tensor);
    }
    ge_tree literal;
    return ge_tree_parse(module, &module->arena, text, strlen(text), false, &literal) == GE_OK
               ? ge_literal_read(module, &literal, &wanted->tensor, false)
               : NULL;
}

static ge_status copy_out(ge_heap *heap, const ge_tensor *source, ge_tensor **tensor,
                          ge_error *error) {
    size_t bytes = ge_tensor_copy_bytes(source);
    owned_tensor *owned = ge_heap_allocate(heap, sizeof *owned + bytes);
    if (!owned) {
        return ge_heap_fail(heap, error);
    }
    *owned = (owned_tensor){.heap = heap, .size = sizeof *owned + bytes};
    owned->tensor = ge_tensor_copy(source, owned->data);
    *tensor = &owned->tensor;
    return GE_OK;
}

static ge_status read_tensor(ge_engine *engine, tensor_reader reader, const char *source,
                             const ge_port *port, ge_tensor **tensor, ge_error *error) {
    if (!engine || !source || !tensor) {
        return GE_FAIL(error, GE_INVALID, "the engine, the source and the result cannot be NULL");
    }
    *tensor = NULL;
    ge_port wanted = ge_port_read(port ? port : &(ge_port){.tensor.rank = GE_UNKNOWN});
    GE_TRY(ge_tensor_check_bounds(&wanted.tensor, error));
    ge_module *module = NULL;
    GE_TRY(ge_module_create(&engine->heap, &engine->registry, &module, error));
    const ge_constant *constant = reader(module, source, &wanted);
    ge_status status = constant ? copy_out(&engine->heap, &constant->tensor, tensor, error)
                                : ge_module_status(module, error);
    ge_module_destroy(module);
    return status;
}

ge_status ge_tensor_load(ge_engine *engine, const char *path, const ge_port *port,
                         ge_tensor **tensor, ge_error *error) {
    return read_tensor(engine, read_file, path, port, tensor, error);
}

ge_status ge_tensor_parse(ge_engine *engine, const char *text, const ge_port *port,
                          ge_tensor **tensor, ge_error *error) {
    return read_tensor(engine, read_text, text, port, tensor, error);
}

ge_status ge_tensor_save(const ge_tensor *tensor, const char *path, ge_error *error) {
    if (!tensor || !path) {
        return GE_FAIL(error, GE_INVALID, "the tensor and the path cannot be NULL");
    }
    GE_TRY(ge_tensor_check(tensor, error));
    if (!tensor->data && ge_tensor_bytes(tensor) > 0) {
        return GE_FAIL(error, GE_INVALID, "the tensor has no data");
    }
    if (ge_type_is_container(tensor->type)) {
        return GE_FAIL(error, GE_INVALID, "a .npy file cannot hold %s; save each item",
                       ge_type_text(tensor->type).text);
    }
    bool is_text = !ge_tensor_flaw(tensor);
    const ge_string *strings = tensor->type == GE_STRING ? tensor->data : NULL;
    for (int64_t i = 0; is_text && strings && i < ge_tensor_count(tensor); i++) {
        is_text = ge_string_is_utf8(strings[i]);
    }
    if (!is_text) {
        return GE_FAIL(error, GE_INVALID, "cannot write '%s': a string is not UTF-8", path);
    }
    ge_output output;
    ge_output_open(&output, path);
    ge_npy_write(&output, tensor);
    return ge_output_commit(&output, ge_output_close(&output)) ? GE_OK
                                                               : ge_output_fail(&output, error);
}

void ge_tensor_destroy(ge_tensor *tensor) {
    owned_tensor *owned = (owned_tensor *)tensor;
    if (owned) {
        ge_heap_free(owned->heap, owned, owned->size);
    }
}
