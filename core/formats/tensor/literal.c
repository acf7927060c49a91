/* Reads a tensor that is written out as a number, as text or as nested lists. */
#include "tensors.h"

/* The shape that the first item at each level suggests. */
static ge_status infer_shape(ge_module *module, const ge_tree *item, ge_tensor *tensor) {
    for (; item && item->kind == GE_TREE_LIST; item = item->items) {
        if (tensor->rank == GE_MAX_RANK) {
            ge_tree_locate(module, item);
            return ge_module_fail(module, GE_LIMIT, "the lists nest past the limit of rank %d",
                                  GE_MAX_RANK);
        }
        tensor->shape[tensor->rank++] = item->count;
    }
    return GE_OK;
}

/* Checks the nesting. Unless `suggested` is NULL it widens that from bool to int64 to float32. */
static ge_status check_nesting(ge_module *module, const ge_tree *item, const ge_tensor *tensor,
                               int32_t axis, ge_type *suggested) {
    if (axis == tensor->rank) {
        if (item->kind != GE_TREE_TEXT) {
            return ge_tree_mismatch(module, item, "an element",
                                    tensor->type == GE_STRING ? "text, in quotes" : "a number");
        }
        ge_type type = suggested ? ge_number_type(item->text) : GE_BOOL;
        if (type != GE_BOOL && *suggested != GE_FLOAT32) {
            *suggested = type == GE_INT64 ? GE_INT64 : GE_FLOAT32;
        }
        return GE_OK;
    }
    if (item->kind != GE_TREE_LIST || item->count != tensor->shape[axis]) {
        return GE_TREE_FAIL(module, item,
                            "the rows are ragged: this must be a list of %d, like the first",
                            (int)tensor->shape[axis]);
    }
    for (int32_t i = 0; i < item->count; i++) {
        GE_TRY(check_nesting(module, &item->items[i], tensor, axis + 1, suggested));
    }
    return GE_OK;
}

static ge_status read_string(ge_module *module, const char *text, void *element) {
    char *copy = ge_arena_string(&module->arena, text);
    if (!copy) {
        return ge_module_fail_memory(module);
    }
    ge_string string = {copy, 0};
    for (; *text; text++) {
        bool is_nul = text[0] == GE_TREE_NUL[0] && text[1] == GE_TREE_NUL[1];
        copy[string.length++] = (char)(is_nul ? '\0' : *text);
        text += is_nul;
    }
    copy[string.length] = '\0';
    memcpy(element, &string, sizeof string);
    return GE_OK;
}

static ge_status fill(ge_module *module, const ge_tree *item, ge_type type, char **next) {
    if (item->kind != GE_TREE_LIST) {
        char *element = *next;
        *next += ge_type_size(type);
        return type == GE_STRING ? read_string(module, item->text, element)
                                 : ge_tree_number(module, item, "an element", type, element);
    }
    for (int32_t i = 0; i < item->count; i++) {
        GE_TRY(fill(module, &item->items[i], type, next));
    }
    return GE_OK;
}

static ge_status infer_tensor(ge_module *module, const ge_tree *literal, const ge_tensor *wanted,
                              bool fills, ge_tensor *tensor) {
    tensor->type = wanted->type;
    GE_TRY(infer_shape(module, literal, tensor));
    ge_type suggested = ge_tensor_count(tensor) == 0 ? GE_INT64 : GE_BOOL;
    GE_TRY(check_nesting(module, literal, tensor, 0, wanted->type ? NULL : &suggested));
    tensor->type = wanted->type ? wanted->type : suggested;
    int64_t count = ge_tensor_count(wanted);
    if ((tensor->rank == 1 && tensor->shape[0] == count) ||
        (tensor->rank == 0 && fills && count >= 0)) {
        tensor->rank = wanted->rank;
        memcpy(tensor->shape, wanted->shape, sizeof tensor->shape);
    }
    ge_tensor_match_rank(tensor, wanted);
    ge_tree_locate(module, literal);
    return GE_OK;
}

static ge_status keep_numbers(ge_module *module, const ge_tree *item, const char ***next) {
    if (item->kind != GE_TREE_LIST) {
        double unused = 0;
        GE_TRY(ge_tree_number(module, item, "an element", GE_FLOAT64, &unused));
        *(*next)++ = ge_module_copy_string(module, item->text);
    }
    for (int32_t i = 0; item->kind == GE_TREE_LIST && i < item->count; i++) {
        GE_TRY(keep_numbers(module, &item->items[i], next));
    }
    return module->error.status;
}

ge_constant *ge_literal_read_untyped(ge_module *module, const ge_tree *literal) {
    ge_constant text = {0};
    if (infer_tensor(module, literal, &(ge_tensor){.rank = GE_UNKNOWN}, false, &text.tensor) !=
        GE_OK) {
        return NULL;
    }
    const char **next =
        ge_arena_allocate(&module->arena, ge_tensor_count(&text.tensor), sizeof *next);
    text.numbers = next;
    if ((next ? keep_numbers(module, literal, &next) : ge_module_fail_memory(module)) != GE_OK) {
        return NULL;
    }
    ge_type type = text.tensor.type;
    if (ge_literal_misfit(&text, type)) {
        type = type == GE_INT64 && !ge_literal_misfit(&text, GE_UINT64) ? GE_UINT64 : GE_FLOAT64;
    }
    ge_constant *constant = ge_literal_as(module, &text, type);
    if (constant) {
        constant->numbers = text.numbers;
    }
    return constant;
}

/* A sequence is a list of its items. An optional is its item, or `none`. */
static ge_constant *read_container(ge_module *module, const ge_tree *literal, ge_type type) {
    bool is_optional = type & GE_OPTIONAL;
    if (!is_optional && literal->kind != GE_TREE_LIST) {
        ge_tree_mismatch(module, literal, "a sequence", "a list of its items");
        return NULL;
    }
    /* Quotes, which start before the text, make a string of that word. */
    bool is_none = literal->kind == GE_TREE_NULL ||
                   (literal->kind == GE_TREE_TEXT && strcmp(literal->text, "none") == 0 &&
                    literal->text_column <= literal->column);
    int32_t count = is_optional ? !is_none : literal->count;
    ge_constant **items = ge_arena_allocate(&module->arena, count, sizeof *items);
    if (!items) {
        ge_module_fail_memory(module);
        return NULL;
    }
    ge_tensor item = {.type = ge_type_item(type), .rank = GE_UNKNOWN};
    for (int32_t i = 0; i < count && module->error.status == GE_OK; i++) {
        items[i] =
            ge_literal_read(module, is_optional ? literal : &literal->items[i], &item, false);
    }
    return ge_constant_contain(module, type, items, count);
}

ge_constant *ge_literal_read(ge_module *module, const ge_tree *literal, const ge_tensor *wanted,
                             bool fills) {
    if (ge_type_is_container(wanted->type)) {
        return read_container(module, literal, wanted->type);
    }
    ge_tensor tensor = {0};
    if (infer_tensor(module, literal, wanted, fills, &tensor) != GE_OK) {
        return NULL;
    }
    ge_constant *constant = ge_constant_create(module, &tensor, false);
    if (!constant) {
        return NULL;
    }
    size_t size = ge_tensor_bytes(&tensor);
    ge_string unused; /* takes the element that fills an empty tensor */
    char *start = size > 0 ? constant->tensor.data : (char *)&unused;
    char *next = start;
    if (fill(module, literal, tensor.type, &next) != GE_OK) {
        ge_constant_release(module, constant);
        return NULL;
    }
    for (size_t done = (size_t)(next - start); done < size; done *= 2) {
        memcpy(start + done, start, done < size - done ? done : size - done);
    }
    return constant;
}
