/* NumPy's .npy files: versions 1 to 3, in either byte order and either element order. */
#include "tensors.h"

#include <gengine/kit/utf8.h>
#include <stdlib.h>

#define MAGIC "\x93NUMPY"
enum { MAGIC_SIZE = 6, MAX_HEADER = 4096 };

/* The letter of each ge_type_kind in a dtype, where the size follows it. */
static const char kind_letters[] = "?fiubU";

typedef struct npy_header {
    ge_tensor tensor;
    bool is_big_endian, is_fortran;
    size_t end;
    uint32_t unit, length; /* of a string: the bytes of a character, and how many each one has */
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

/* ml_dtypes saves its types as so many bytes, or as a float of one byte. */
static bool is_untyped(const char *code, ge_type wanted) {
    return ge_type_is_narrow(wanted) && code[0] && code[1] == (char)('0' + ge_type_size(wanted)) &&
           (code[0] == 'V' || (code[0] == 'f' && wanted == GE_FLOAT8_E5M2));
}

static ge_status parse_type(ge_module *module, const char *text, npy_header *header) {
    if (text[0] == '\'' || text[0] == '"') {
        header->is_big_endian = text[1] == '>';
        const char *code = text + (text[1] && strchr("<>|=", text[1]) ? 2 : 1);
        if (is_untyped(code, header->tensor.type) && code[2] == text[0]) {
            return GE_OK;
        }
        size_t digits = code[0] == 'U' || code[0] == 'S' ? strspn(code + 1, "0123456789") : 0;
        if (digits > 0 && digits < 10) {
            header->tensor.type = GE_STRING;
            header->unit = code[0] == 'U' ? 4 : 1;
            header->length = (uint32_t)strtoul(code + 1, NULL, 10);
            return GE_OK;
        }
        for (int type = GE_FLOAT32; type <= GE_UINT64; type++) {
            const ge_type_info *info = ge_type_describe((ge_type)type);
            if (info->bits && code[0] == kind_letters[info->kind] && code[1] == '0' + info->size &&
                code[2] == text[0]) {
                header->tensor.type = (ge_type)type;
                return GE_OK;
            }
        }
    }
    return ge_module_fail(
        module, GE_UNSUPPORTED,
        "the dtype %.*s is not supported; save integers, floats, bools or an array of dtype str",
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

/* NumPy pads a string with zeros. The text takes no more than the file has for it. */
static ge_status decode_string(ge_module *module, const npy_header *header, const char *from,
                               char *to, ge_string *string) {
    *string = (ge_string){to, 0};
    for (uint32_t i = 0; i < header->length; i++, from += header->unit) {
        uint32_t code = (uint32_t)ge_load_bits(header->unit == 4 ? GE_UINT32 : GE_UINT8, from);
        code = header->is_big_endian && header->unit == 4 ? __builtin_bswap32(code) : code;
        if (code > 0x10ffff || (code >= 0xd800 && code < 0xe000)) {
            return ge_module_fail(module, GE_INVALID, "a string holds U+%X, which is no character",
                                  code);
        }
        *to = (char)code;
        to = header->unit == 4 ? ge_utf8_encode(code, to) : to + 1;
        string->length = code ? (size_t)(to - string->text) : string->length;
    }
    return GE_OK;
}

static ge_constant *read_strings(ge_module *module, npy_header *header, const char *bytes,
                                 size_t size) {
    size_t stride = (size_t)header->unit * header->length;
    bool is_valid = ge_tensor_check(&header->tensor, NULL) == GE_OK;
    size_t count = is_valid ? (size_t)ge_tensor_count(&header->tensor) : 0;
    if (!is_valid || (stride ? size % stride || size / stride != count : count > 0)) {
        ge_module_fail(module, GE_INVALID, "the file's size does not fit %s",
                       ge_tensor_text(&header->tensor).text);
        return NULL;
    }
    char *text = ge_arena_allocate(&module->arena, size, 1);
    ge_constant *result = text ? ge_constant_create(module, &header->tensor, false) : NULL;
    for (size_t i = 0; result && i < count; i++) {
        decode_string(module, header, bytes + i * stride, text + i * stride,
                      (ge_string *)result->tensor.data + i);
    }
    header->is_big_endian = false;
    if (!text) {
        ge_module_fail_memory(module);
    }
    return module->error.status == GE_OK ? result : NULL;
}

/* ml_dtypes leaves the high bits of a small integer zero. */
static void extend_signs(const ge_tensor *tensor) {
    int sign = 1 << (ge_type_describe(tensor->type)->bits - 1);
    int8_t *elements = tensor->data;
    for (size_t i = ge_tensor_bytes(tensor); i-- > 0;) {
        elements[i] = (int8_t)(((elements[i] & (2 * sign - 1)) ^ sign) - sign);
    }
}

ge_constant *ge_npy_read(ge_module *module, const ge_mapping *file, ge_type wanted) {
    npy_header header = {.tensor.type = wanted};
    if (parse_header(module, file, &header) != GE_OK) {
        return NULL;
    }
    const char *bytes = (const char *)file->bytes + header.end;
    size_t size = file->size - header.end;
    ge_constant *stored = header.unit ? read_strings(module, &header, bytes, size)
                                      : ge_constant_from_bytes(module, header.tensor, bytes, size);
    bool lacks_signs = header.tensor.type == GE_INT4 || header.tensor.type == GE_INT2;
    if (!stored || !(header.is_big_endian || header.is_fortran || lacks_signs)) {
        return stored;
    }
    ge_constant *result = ge_constant_create(module, &header.tensor, false);
    if (result) {
        reorder(&header, stored->tensor.data, result->tensor.data);
    }
    if (result && lacks_signs) {
        extend_signs(&result->tensor);
    }
    ge_constant_release(module, stored);
    return result;
}

/* Counts a string's characters, and unless `output` is NULL writes them. */
static size_t write_characters(ge_output *output, ge_string string) {
    size_t count = 0;
    for (size_t at = 0; at < string.length; count++) {
        uint32_t code = 0;
        at += ge_max((int64_t)ge_utf8_decode(string.text + at, string.length - at, &code), 1);
        if (output) {
            ge_output_write(output, &code, sizeof code);
        }
    }
    return count;
}

/* `width` is the number in the dtype: the characters of a string, and else bytes. */
static void write_header(ge_output *output, const ge_tensor *tensor, size_t width) {
    char header[128 + 24 * GE_MAX_RANK] = MAGIC "\1";
    int length = 10;
    length += sprintf(header + length, "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (",
                      width == 1 && tensor->type != GE_STRING ? '|' : '<',
                      kind_letters[ge_type_describe(tensor->type)->kind], width);
    for (int32_t i = 0; i < tensor->rank; i++) {
        length += sprintf(header + length, "%s%" PRId64, i ? ", " : "", tensor->shape[i]);
    }
    length += sprintf(header + length, "%s), }", tensor->rank == 1 ? "," : "");
    length += sprintf(header + length, "%*s\n", 63 - length % 64, "");
    uint16_t text_length = (uint16_t)(length - 10);
    memcpy(header + 8, &text_length, sizeof text_length);
    ge_output_write(output, header, (size_t)length);
}

void ge_npy_write(ge_output *output, const ge_tensor *tensor) {
    int64_t count = ge_tensor_count(tensor);
    size_t size = ge_type_size(tensor->type);
    if (tensor->type == GE_STRING) {
        const ge_string *strings = tensor->data;
        int64_t longest = 1;
        for (int64_t i = 0; i < count; i++) {
            longest = ge_max(longest, (int64_t)write_characters(NULL, strings[i]));
        }
        write_header(output, tensor, (size_t)longest);
        for (int64_t i = 0; i < count; i++) {
            for (size_t done = write_characters(output, strings[i]); done < (size_t)longest;
                 done++) {
                ge_output_write(output, &(uint32_t){0}, sizeof(uint32_t));
            }
        }
    } else if (ge_type_is_narrow(tensor->type) && ge_type_is_float(tensor->type)) {
        write_header(output, tensor, sizeof(float));
        for (int64_t i = 0; i < count; i++) {
            float real = (float)ge_load_float(tensor->type, (const char *)tensor->data + i * size);
            ge_output_write(output, &real, sizeof real);
        }
    } else {
        write_header(output, tensor, size);
        ge_output_write(output, tensor->data, ge_tensor_bytes(tensor));
    }
}
