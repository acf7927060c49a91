/* Reference-counted constant data. */
#include "constant.h"

#include "base/strings.h"

#include <gengine/kit/float16.h>

/* Smaller data is copied even if it could be borrowed, so that shape rules can always read it. */
enum { SMALLEST_BORROWED = 256 };
/* A file's pages are dropped after each such piece, so that large data is never resident twice. */
enum { COPIED_AT_ONCE = 1 << 20 };
enum { FEWEST_LEFT_IN_HALVES = 4096 };

static bool own_copy(ge_module *module, ge_constant *constant) {
    size_t bytes = ge_tensor_bytes(&constant->tensor);
    char *data = ge_heap_allocate(module->heap, bytes);
    if (!data) {
        ge_module_fail_memory(module);
        return false;
    }
    const char *source = constant->tensor.data;
    for (size_t done = 0; source && done < bytes; done += COPIED_AT_ONCE) {
        size_t size = bytes - done < COPIED_AT_ONCE ? bytes - done : COPIED_AT_ONCE;
        memcpy(data + done, source + done, size);
        ge_module_drop_pages(module, source + done, size);
    }
    constant->tensor.data = data;
    constant->owned = true;
    return true;
}

/* Kernels count on a bool being 0 or 1, which a file does not promise. Text lasts as long as the
 * module, since a folded node's strings may point into it. */
static ge_status adopt_elements(ge_module *module, const ge_tensor *tensor) {
    uint8_t *bytes = tensor->data;
    for (size_t i = tensor->type == GE_BOOL ? ge_tensor_bytes(tensor) : 0; i-- > 0;) {
        bytes[i] = bytes[i] != 0;
    }
    const char *flaw = ge_tensor_flaw(tensor);
    if (flaw) {
        return ge_module_fail(module, GE_INVALID, "a constant is not valid: %s", flaw);
    }
    return ge_strings_keep(tensor, &module->arena) ? GE_OK : ge_module_fail_memory(module);
}

ge_constant *ge_constant_adopt(ge_module *module, const ge_tensor *tensor) {
    ge_constant *constant = ge_arena_allocate(&module->arena, 1, sizeof *constant);
    if (!constant) {
        ge_heap_free(module->heap, tensor->data, ge_tensor_bytes(tensor));
        ge_module_fail_memory(module);
        return NULL;
    }
    *constant = (ge_constant){*tensor, 1, tensor->data != NULL, .next = module->constants};
    module->constants = constant;
    return constant;
}

ge_constant *ge_constant_create(ge_module *module, const ge_tensor *tensor, bool borrow) {
    if (module->error.status != GE_OK) {
        return NULL;
    }
    if (ge_tensor_check(tensor, &module->error) != GE_OK) {
        ge_error_locate(&module->error, &module->location);
        return NULL;
    }
    ge_tensor shape = *tensor;
    shape.data = NULL;
    ge_constant *constant = ge_constant_adopt(module, &shape);
    if (!constant) {
        return NULL;
    }
    constant->tensor.data = tensor->data;
    bool is_ready = tensor->type != GE_BOOL && ge_type_is_plain(tensor->type);
    if (borrow && tensor->data && is_ready && ge_tensor_bytes(tensor) >= SMALLEST_BORROWED) {
        return constant;
    }
    bool is_made =
        own_copy(module, constant) &&
        (is_ready || !tensor->data || adopt_elements(module, &constant->tensor) == GE_OK);
    return is_made ? constant : NULL;
}

static bool fill_from_halves(ge_module *module, ge_constant *constant) {
    float *floats = ge_heap_allocate(module->heap, ge_tensor_bytes(&constant->tensor));
    if (!floats) {
        ge_module_fail_memory(module);
        return false;
    }
    const ge_tensor *halves = &constant->halves->tensor;
    ge_widen_halves(halves->type == GE_BFLOAT16, ge_tensor_count(halves), halves->data, floats);
    ge_constant_release(module, constant->halves);
    constant->halves = NULL;
    constant->tensor.data = floats;
    constant->owned = true;
    return true;
}

ge_constant *ge_constant_widen(ge_module *module, ge_constant *halves) {
    ge_tensor shape = halves->tensor;
    shape.type = GE_FLOAT32;
    shape.data = NULL;
    ge_constant *constant = ge_constant_adopt(module, &shape);
    if (!constant) {
        return NULL;
    }
    constant->halves = halves;
    halves->references++;
    bool waits = shape.rank == 2 && ge_tensor_count(&shape) >= FEWEST_LEFT_IN_HALVES;
    return waits || fill_from_halves(module, constant) ? constant : NULL;
}

void ge_constant_release(ge_module *module, ge_constant *constant) {
    if (!constant || --constant->references > 0) {
        return;
    }
    ge_constant_release(module, constant->halves);
    constant->halves = NULL;
    if (!constant->tensor.data) {
        return;
    }
    size_t bytes = ge_tensor_bytes(&constant->tensor);
    if (constant->owned) {
        ge_heap_free(module->heap, constant->tensor.data, bytes);
    } else {
        ge_module_drop_pages(module, constant->tensor.data, bytes);
    }
    constant->tensor.data = NULL;
    constant->owned = false;
}

bool ge_constant_is_aligned(const ge_constant *constant) {
    return ((uintptr_t)constant->tensor.data & (ge_type_alignment(constant->tensor.type) - 1)) == 0;
}

const ge_tensor *ge_constant_align(ge_module *module, ge_constant *constant) {
    bool is_ready = constant->halves
                        ? fill_from_halves(module, constant)
                        : ge_constant_is_aligned(constant) || own_copy(module, constant);
    return is_ready ? &constant->tensor : NULL;
}

static bool must_leave_file(const ge_module *module, const ge_constant *constant) {
    if (constant->owned || !constant->tensor.data || module->keeps_files_mapped) {
        return false;
    }
    const ge_mapping *file = ge_module_file_at(module, constant->tensor.data);
    return file && file->is_mapped;
}

const ge_tensor *ge_constant_pin(ge_module *module, ge_constant *constant) {
    if (must_leave_file(module, constant) && !own_copy(module, constant)) {
        return NULL;
    }
    return ge_constant_align(module, constant);
}

ge_status ge_module_detach_files(ge_module *module) {
    if (module->keeps_files_mapped) {
        return GE_OK;
    }
    for (ge_constant *constant = module->constants; constant; constant = constant->next) {
        if (must_leave_file(module, constant) && !own_copy(module, constant)) {
            return GE_NO_MEMORY;
        }
    }
    ge_module_close_files(module, true);
    return GE_OK;
}

bool ge_constant_equals(const ge_constant *a, const ge_constant *b) {
    return a == b || (a && b && a->tensor.data && b->tensor.data &&
                      ge_tensor_same_shape(&a->tensor, &b->tensor) && ge_literal_same_text(a, b) &&
                      memcmp(a->tensor.data, b->tensor.data, ge_tensor_bytes(&a->tensor)) == 0);
}
