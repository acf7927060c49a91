/* .safetensors files: a length, a JSON header, and then the data. */
#include "tensors.h"

/* By ge_type. The format has no type of fewer than 8 bits that takes a byte, so those are stored as
 * the bytes that they are in memory. The first type of a name is the one that it is read as. */
static const char type_names[GE_TYPE_LIMIT][12] = {
    "",        "F32",     "U8",          "I8",      "U16",         "I16", "I32", "I64",
    "",        "BOOL",    "F16",         "F64",     "U32",         "U64", "",    "",
    "BF16",    "F8_E4M3", "F8_E4M3FNUZ", "F8_E5M2", "F8_E5M2FNUZ", "U8",  "I8",  "U8",
    "F8_E8M0", "U8",      "I8",          "U8",      "U8"};

bool ge_weights_need_type(ge_type type) {
    return type == GE_FLOAT16 || ge_type_is_narrow(type);
}

static bool find_range(const ge_tree *entry, uint64_t range[2]) {
    int32_t count = 0;
    const ge_tree *offsets = ge_tree_items(ge_tree_find(entry, "data_offsets"), &count);
    for (int32_t i = 0; count == 2 && i < count; i++) {
        if (offsets[i].kind != GE_TREE_TEXT ||
            !ge_number_parse(offsets[i].text, GE_UINT64, &range[i])) {
            return false;
        }
    }
    return count == 2 && range[0] <= range[1];
}

static ge_status add_entry(ge_module *module, ge_arena *arena, ge_weights *weights,
                           const ge_tree *key, const unsigned char *data, size_t data_size) {
    const ge_tree *entry = key + 1;
    const ge_tree *type = ge_tree_find(entry, "dtype");
    uint64_t range[2] = {0};
    if (!type || type->kind != GE_TREE_TEXT || !ge_tree_find(entry, "shape") ||
        !find_range(entry, range)) {
        return ge_module_fail(module, GE_INVALID,
                              "the tensor '%s' lacks a valid dtype, shape or data_offsets",
                              key->text);
    }
    if (ge_map_get(&weights->entries, key->text)) {
        return ge_module_fail(module, GE_INVALID, "the tensor '%s' is repeated", key->text);
    }
    if (range[1] > data_size) {
        return ge_module_fail(module, GE_INVALID,
                              "the file is truncated: the tensor '%s' ends past its end",
                              key->text);
    }
    ge_weight *weight =
        ge_arena_copy(arena, &(ge_weight){entry, weights->path, data}, 1, sizeof *weight);
    return weight && ge_map_put(&weights->entries, arena, key->text, weight)
               ? GE_OK
               : ge_module_fail_memory(module);
}

ge_status ge_safetensors_open(ge_module *module, ge_arena *arena, const ge_mapping *file,
                              ge_weights *weights) {
    GE_TRY(ge_file_check_kind(module, file));
    ge_location before = module->location;
    module->location = (ge_location){.file = file->path};
    const unsigned char *bytes = file->bytes;
    if (file->size < 10 || !bytes[8] || !strchr("{ \t\r\n", bytes[8])) {
        return ge_module_fail(module, GE_INVALID, "this is no .safetensors file");
    }
    uint64_t length = ge_load_bits(GE_UINT64, bytes);
    if (length > file->size - 8) {
        return ge_module_fail(module, GE_INVALID, "the file is truncated in its header");
    }
    ge_tree header;
    GE_TRY(ge_json_parse(module, arena, bytes + 8, (size_t)length, &header));
    if (header.kind != GE_TREE_MAPPING) {
        return ge_tree_mismatch(module, &header, "the header", "a JSON object");
    }
    *weights = (ge_weights){.path = file->path};
    for (int32_t i = 0; i < header.count; i++) {
        const ge_tree *key = ge_tree_key(&header, i);
        if (strcmp(key->text, "__metadata__") != 0) {
            GE_TRY(add_entry(module, arena, weights, key, bytes + 8 + length,
                             file->size - 8 - (size_t)length));
        }
    }
    module->location = before;
    return GE_OK;
}

static ge_constant *read_entry(ge_module *module, const ge_weight *weight, ge_type type) {
    const ge_tree *entry = weight->entry;
    const char *type_name = ge_tree_find(entry, "dtype")->text;
    ge_tensor tensor = {0};
    for (ge_type i = 0; type_name[0] && i < GE_TYPE_LIMIT; i++) {
        bool is_better = !tensor.type || (i == type && ge_type_is_float(type));
        tensor.type = is_better && strcmp(type_names[i], type_name) == 0 ? i : tensor.type;
    }
    if (tensor.type == GE_TYPE_UNKNOWN) {
        ge_module_fail(module, GE_UNSUPPORTED, "the type '%s' is not supported", type_name);
        return NULL;
    }
    if (ge_tree_shape(module, ge_tree_find(entry, "shape"), &tensor, NULL) != GE_OK) {
        return NULL;
    }
    uint64_t range[2] = {0};
    find_range(entry, range);
    ge_constant *constant = ge_constant_from_bytes(module, tensor, weight->data + range[0],
                                                   (size_t)(range[1] - range[0]));
    if (constant && (tensor.type == GE_FLOAT16 || tensor.type == GE_BFLOAT16) &&
        tensor.type != type) {
        ge_constant *halves = constant;
        constant = ge_constant_widen(module, halves);
        ge_constant_release(module, halves);
    }
    return ge_constant_convert(module, constant, type);
}

ge_constant *ge_weights_read(ge_module *module, const ge_weights *weights, const char *name,
                             ge_type type) {
    ge_location before = module->location;
    const ge_weight *weight = ge_map_get(&weights->entries, name);
    module->location = (ge_location){.file = weight->path};
    ge_constant *constant = read_entry(module, weight, type);
    module->location = before;
    if (!constant) {
        ge_error_prepend(&module->error, "the weight '%s' in ", name);
        ge_error_locate(&module->error, &before);
    }
    return constant;
}

static void write_header(ge_output *output, const ge_named_tensor *tensors, int32_t count) {
    uint64_t offset = 0;
    ge_output_text(output, "{");
    for (int32_t i = 0; i < count; i++) {
        const ge_tensor *tensor = tensors[i].tensor;
        ge_output_text(output, i ? "," : "");
        ge_output_quoted(output, tensors[i].name, GE_ESCAPE_YAML);
        ge_output_format(output, ":{\"dtype\":\"%s\",\"shape\":[", type_names[tensor->type]);
        for (int32_t axis = 0; axis < tensor->rank; axis++) {
            ge_output_format(output, "%s%" PRId64, axis ? "," : "", tensor->shape[axis]);
        }
        uint64_t end = offset + ge_tensor_bytes(tensor);
        ge_output_format(output, "],\"data_offsets\":[%" PRIu64 ",%" PRIu64 "]}", offset, end);
        offset = end;
    }
    ge_output_format(output, "}%*s", (int)(63 - output->total % 64), "");
}

static int widest_first(const void *first, const void *second) {
    const ge_named_tensor *a = first;
    const ge_named_tensor *b = second;
    int order = (int)ge_type_size(b->tensor->type) - (int)ge_type_size(a->tensor->type);
    return order ? order : strcmp(a->name, b->name);
}

void ge_weights_write(ge_output *output, ge_named_tensor *tensors, int32_t count) {
    /* The format allows no gaps, so it is the order that keeps every tensor aligned. */
    if (count > 0) {
        qsort(tensors, (size_t)count, sizeof *tensors, widest_first);
    }
    uint64_t length = 0;
    ge_output counter = {.failure = EBADF, .total = sizeof length};
    write_header(&counter, tensors, count);
    length = counter.total - sizeof length;
    ge_output_write(output, &length, sizeof length);
    write_header(output, tensors, count);
    for (int32_t i = 0; i < count; i++) {
        ge_output_write(output, tensors[i].tensor->data, ge_tensor_bytes(tensors[i].tensor));
    }
}
