/* Reads the lists that ai.onnx.ml keeps in attributes. */
#include "lists.h"

#include <gengine/kit/element.h>

ml_list ml_tensor_list(const ge_tensor *tensor) {
    return (ml_list){.type = tensor->type, .count = ge_tensor_count(tensor), .items = tensor->data};
}

static ml_list view(const ge_attribute *attribute) {
    switch (attribute->kind) {
    case GE_ATTRIBUTE_INT:
        return (ml_list){NULL, GE_INT64, 1, &attribute->integer, false};
    case GE_ATTRIBUTE_FLOAT:
        return (ml_list){NULL, GE_FLOAT64, 1, &attribute->real, false};
    case GE_ATTRIBUTE_STRING:
        return (ml_list){NULL, GE_STRING, 1, &attribute->pointer, true};
    case GE_ATTRIBUTE_INTS:
        return (ml_list){NULL, GE_INT64, attribute->count, attribute->pointer, false};
    case GE_ATTRIBUTE_FLOATS:
        return (ml_list){NULL, GE_FLOAT32, attribute->count, attribute->pointer, false};
    case GE_ATTRIBUTE_STRINGS:
        return (ml_list){NULL, GE_STRING, attribute->count, attribute->pointer, true};
    default:
        return ml_tensor_list(attribute->pointer);
    }
}

ml_list ml_first_list(const ge_node *node, const char *const *names) {
    for (const char *const *name = names; *name; name++) {
        const ge_attribute *attribute = ge_node_attribute(node, *name);
        ml_list list = attribute ? view(attribute) : (ml_list){0};
        if (list.count > 0) {
            list.name = *name;
            return list;
        }
    }
    return (ml_list){.name = names[0]};
}

static const void *item(const ml_list *list, int64_t index) {
    return (const char *)list->items + index * ge_type_size(list->type);
}

double ml_real(const ml_list *list, int64_t index) {
    return ge_type_is_float(list->type) ? ge_load_float(list->type, item(list, index))
                                        : (double)ml_integer(list, index);
}

int64_t ml_integer(const ml_list *list, int64_t index) {
    return ge_load_integer(list->type, item(list, index));
}

ge_string ml_string(const ml_list *list, int64_t index) {
    if (!list->has_c_strings) {
        return ((const ge_string *)list->items)[index];
    }
    const char *text = ((const char *const *)list->items)[index];
    return (ge_string){text, strlen(text)};
}

void ml_copy_item(const ml_list *list, int64_t index, ge_tensor *to, int64_t at) {
    size_t size = ge_type_size(list->type);
    if (list->type == GE_STRING) {
        ((ge_string *)to->data)[at] = ml_string(list, index);
    } else if (size == sizeof(int64_t)) { /* a constant size, for one move */
        memcpy((int64_t *)to->data + at, item(list, index), sizeof(int64_t));
    } else {
        memcpy((char *)to->data + at * size, item(list, index), size);
    }
}

ge_status ml_check_count(const ge_call *call, const ml_list *list, int64_t count,
                         const char *reason) {
    if (list->count != count) {
        return ge_call_fail(call, "%s has %" PRId64 " items, but needs %" PRId64 ", %s", list->name,
                            list->count, count, reason);
    }
    return GE_OK;
}
