/* NumPy's .npy files: versions 1 to 3, in either byte order and either element order. */
#include "tensors.h"

#define MAGIC "\x93NUMPY"
enum { MAGIC_SIZE = 6, MAX_HEADER = 4096 };

/* The letter of each ge_type_kind in a dtype, where the size follows it. */
static const char kind_letters[] = "?fiub";

typedef struct npy_header {
    ge_tensor tensor;
    bool is_big_endian, is_fortran;
    size_t end;
} npy_header;

static bool has_magic(const ge_mapping *file) {
    return file->size >= MAGIC_SIZE && memcmp(file->bytes, MAGIC, MAGIC_SIZE) == 0;
}

/* The text after a key of the header's Python dictionary, or "". */
static const char *field(const char *text, const char *key) {
    const char *found = strstr(text, key);
    const char *colon = found ? strchr(found, ':') : NULL;
    return colon ? colon + 1 + strspn(colon + 1, " ") : "";
}

static ge_status parse_type(ge_module *module, const char *text, npy_header *header) {
    if (text[0] == '\'' || text[0] == '"') {
        header->is_big_endian = text[1] == '>';
        const char *code = text + (text[1] && strchr("<>|=", text[1]) ? 2 : 1);
        for (int type = GE_FLOAT32; type <= GE_UINT64; type++) {
            const ge_type_info *info = ge_type_describe((ge_type)type);
            if (info->size && code[0] == kind_letters[info->kind] && code[1] == '0' + info->size &&
                code[2] == text[0]) {
                header->tensor.type = (ge_type)type;
                return GE_OK;
            }
        }
    }
    return ge_module_fail(module, GE_UNSUPPORTED,
                          "the dtype %.*s is not supported; save integers, floats or bools",
                          (int)strcspn(text, ","), text);
}

static ge_status parse_shape(ge_module *module, const char *text, ge_tensor *tensor) {
    bool is_tuple = *text == '(';
    for (text += is_tuple; is_tuple && *text != ')'; text += strspn(text, "L, ")) {
        char digits[24];
        text += strspn(text, " ");
        int length = (int)strspn(text, "0123456789");
        if (tensor->rank == GE_MAX_RANK) {
            return ge_module_fail(module, GE_LIMIT, "the rank is past the limit of %d",
                                  GE_MAX_RANK);
        }
        snprintf(digits, sizeof digits, "%.*s", length, text);
        is_tuple = ge_number_parse(digits, GE_INT64, &tensor->shape[tensor->rank++]);
        text += length;
    }
    return is_tuple ? GE_OK : ge_module_fail(module, GE_INVALID, "the .npy shape is not valid");
}

static ge_status parse_header(ge_module *module, const ge_mapping *file, npy_header *header) {
    const unsigned char *bytes = file->bytes;
    if (!has_magic(file) || file->size < 12) {
        return ge_module_fail(module, GE_INVALID, "this is no .npy file: it lacks the header");
    }
    if (bytes[6] < 1 || bytes[6] > 3) {
        return ge_module_fail(module, GE_UNSUPPORTED, ".npy version %d is not one of 1 to 3",
                              bytes[6]);
    }
    size_t start = bytes[6] == 1 ? 10 : 12;
    size_t length = (size_t)ge_load_bits(bytes[6] == 1 ? GE_UINT16 : GE_UINT32, bytes + 8);
    if (length > file->size - start) {
        return ge_module_fail(module, GE_INVALID, "the .npy file is truncated in its header");
    }
    header->end = start + length;
    /* Only padding, or a dtype that is refused anyway, makes a header longer. */
    char text[MAX_HEADER] = {0};
    memcpy(text, bytes + start, length < sizeof text ? length : sizeof text - 1);
    GE_TRY(parse_type(module, field(text, "descr"), header));
    const char *order = field(text, "fortran_order");
    header->is_fortran = strncmp(order, "True", 4) == 0;
    if (!header->is_fortran && strncmp(order, "False", 5) != 0) {
        return ge_module_fail(module, GE_INVALID, "the .npy header lacks fortran_order");
    }
    return parse_shape(module, field(text, "shape"), &header->tensor);
}

/* Copies to row-major order and little-endian elements. */
static void reorder(const npy_header *header, const unsigned char *from, unsigned char *to) {
    const ge_tensor *tensor = &header->tensor;
    int64_t size = (int64_t)ge_type_size(tensor->type);
    int64_t strides[GE_MAX_RANK] = {0};
    int64_t count = 1;
    for (int32_t i = 0; i < tensor->rank; i++) {
        int32_t axis = header->is_fortran ? i : tensor->rank - 1 - i;
        strides[axis] = count * size;
        count *= tensor->shape[axis];
    }
    int64_t position[GE_MAX_RANK] = {0};
    int64_t offset = 0;
    for (int64_t i = 0; i < count; i++) {
        for (int64_t byte = 0; byte < size; byte++) {
            *to++ = from[offset + (header->is_big_endian ? size - 1 - byte : byte)];
        }
        for (int32_t axis = tensor->rank - 1; axis >= 0; axis--) {
            offset += strides[axis];
            if (++position[axis] < tensor->shape[axis]) {
                break;
            }
            offset -= strides[axis] * position[axis];
            position[axis] = 0;
        }
    }
}

ge_constant *ge_npy_read(ge_module *module, const ge_mapping *file) {
    npy_header header = {0};
    if (parse_header(module, file, &header) != GE_OK) {
        return NULL;
    }
    ge_constant *stored = ge_constant_from_bytes(
        module, header.tensor, (const char *)file->bytes + header.end, file->size - header.end);
    if (!stored || !(header.is_big_endian || header.is_fortran)) {
        return stored;
    }
    ge_constant *result = ge_constant_create(module, &header.tensor, false);
    if (result) {
        reorder(&header, stored->tensor.data, result->tensor.data);
    }
    ge_constant_release(module, stored);
    return result;
}

void ge_npy_write(ge_output *output, const ge_tensor *tensor) {
    char header[128 + 24 * GE_MAX_RANK] = MAGIC "\1";
    size_t size = ge_type_size(tensor->type);
    int length = 10;
    length +=
        sprintf(header + length, "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (",
                size == 1 ? '|' : '<', kind_letters[ge_type_describe(tensor->type)->kind], size);
    for (int32_t i = 0; i < tensor->rank; i++) {
        length += sprintf(header + length, "%s%" PRId64, i ? ", " : "", tensor->shape[i]);
    }
    length += sprintf(header + length, "%s), }", tensor->rank == 1 ? "," : "");
    length += sprintf(header + length, "%*s\n", 63 - length % 64, "");
    uint16_t text_length = (uint16_t)(length - 10);
    memcpy(header + 8, &text_length, sizeof text_length);
    ge_output_write(output, header, (size_t)length);
    ge_output_write(output, tensor->data, ge_tensor_bytes(tensor));
}
