/* Memory and failures of one thread's work on text. */
#include "base/work.h"

void text_fail(text_work *work, const char *failure) {
    if (work->status == GE_OK) {
        work->status = GE_INVALID;
        work->failure = failure;
    }
}

ge_status text_report(const text_work *work) {
    return work->failure ? ge_call_fail(work->call, "%s", work->failure) : work->status;
}

void *text_allocate(text_work *work, size_t bytes) {
    if (work->status != GE_OK) {
        return NULL;
    }
    char *memory = work->creating ? ge_call_allocate(work->creating, bytes + 1)
                                  : ge_call_allocate_text(work->call, bytes + 16);
    work->status = memory ? GE_OK : GE_NO_MEMORY;
    return memory ? memory + (-(uintptr_t)memory & 15) : NULL;
}

ge_string text_keep(text_work *work, ge_string text) {
    char *copy = text_allocate(work, text.length + 1);
    return copy ? (ge_string){memcpy(copy, text.text, text.length), text.length} : TEXT_LITERAL("");
}

bool text_grow(text_work *work, text_buffer *buffer, size_t more) {
    /* Positions in a text have 32 bits. */
    if (more + buffer->length >= (size_t)1 << 31) {
        text_fail(work, "a text is too long");
        return false;
    }
    size_t wanted = (size_t)ge_max((int64_t)(buffer->length + more), 2 * (int64_t)buffer->capacity);
    size_t capacity = (wanted + 256) & ~(size_t)15;
    char *data = work->spare;
    if (capacity <= work->spare_bytes) {
        work->spare += capacity;
        work->spare_bytes -= capacity;
    } else if (!(data = text_allocate(work, capacity))) {
        return false;
    }
    buffer->data = buffer->length ? memcpy(data, buffer->data, buffer->length) : data;
    buffer->capacity = capacity;
    return true;
}
