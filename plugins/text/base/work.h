/* One thread's work on text: buffers that grow in the host's memory, and its first failure. */
#ifndef TEXT_WORK_H
#define TEXT_WORK_H

#include <gengine/kit/parallel.h>

/* After a failure, buffers no longer grow and hold any valid text, and loops end early. */
typedef struct text_work {
    const ge_call *call;
    ge_call *creating; /* the same call, in create */
    char *spare;       /* memory to use before the host is asked, aligned to 16 */
    size_t spare_bytes;
    int64_t polled;
    ge_status status;
    const char *failure; /* a static message for GE_INVALID */
} text_work;

/* It starts zeroed, and is never freed. Its data is aligned to 16. */
typedef struct text_buffer {
    char *data;
    size_t length, capacity;
} text_buffer;

void text_fail(text_work *work, const char *failure);
/* Passes a failure on to the host, on the thread of the callback. */
ge_status text_report(const text_work *work);
/* Memory that outlasts a task. NULL after a failure. */
void *text_allocate(text_work *work, size_t bytes);
/* A copy in such memory, with a NUL after it in create. It is empty after a failure. */
ge_string text_keep(text_work *work, ge_string text);
bool text_grow(text_work *work, text_buffer *buffer, size_t more);

/* Counts `bytes` of progress, and tells whether to give up. */
static inline bool text_should_stop(text_work *work, size_t bytes) {
    if (ge_poll(work->call, &work->polled, (int64_t)bytes)) {
        text_fail(work, "the run was cancelled");
    }
    return work->status != GE_OK;
}

/* Makes room for `more` bytes, and returns where they go, or NULL. */
static inline void *text_reserve(text_work *work, text_buffer *buffer, size_t more) {
    bool fits = more < buffer->capacity - buffer->length || text_grow(work, buffer, more);
    return fits ? buffer->data + buffer->length : NULL;
}

static inline void text_append(text_work *work, text_buffer *buffer, ge_string text) {
    char *to = text.length ? text_reserve(work, buffer, text.length) : NULL;
    if (to) {
        memcpy(to, text.text, text.length);
        buffer->length += text.length;
    }
}

static inline void text_append_number(text_work *work, text_buffer *buffer, uint32_t number) {
    text_append(work, buffer, (ge_string){(const char *)&number, sizeof number});
}

static inline ge_string text_of(const text_buffer *buffer) {
    return (ge_string){buffer->data ? buffer->data : "", buffer->length};
}

/* A hash of two numbers. */
static inline uint64_t text_mix(uint64_t a, uint64_t b) {
    unsigned __int128 product =
        (unsigned __int128)(a ^ 0x9e3779b97f4a7c15) * (b ^ 0xd6e8feb86659fd93);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* ---- Valid UTF-8 ---- */

#define TEXT_LITERAL(text) ((ge_string){text, sizeof(text) - 1})

static inline ge_string text_slice(ge_string text, size_t start, size_t end) {
    return (ge_string){text.text + start, end - start};
}

static inline bool text_starts_with(ge_string text, ge_string start) {
    return text.length >= start.length && memcmp(text.text, start.text, start.length) == 0;
}

static inline bool text_equals(ge_string text, ge_string other) {
    return text.length == other.length && text_starts_with(text, other);
}

static inline bool text_is_continuation(char byte) {
    return (byte & 0xc0) == 0x80;
}

/* Returns the character at `*at`, and moves past it. */
static inline uint32_t text_next(ge_string text, size_t *at) {
    const uint8_t *bytes = (const uint8_t *)text.text;
    uint32_t code = bytes[(*at)++];
    if (code < 0x80) {
        return code;
    }
    code = (code & 0x3f) << 6 | (bytes[(*at)++] & 0x3f);
    if (code < 0x800) {
        return code;
    }
    code = (code & 0x7ff) << 6 | (bytes[(*at)++] & 0x3f);
    return code < 0x10000 ? code : (code & 0xffff) << 6 | (bytes[(*at)++] & 0x3f);
}

/* Moves `*at` back by a character, and returns that. */
static inline uint32_t text_previous(ge_string text, size_t *at) {
    do {
        --*at;
    } while (text_is_continuation(text.text[*at]));
    size_t start = *at;
    return text_next(text, &start);
}

#endif
