/* What the parts of the graph file's writer share. */
#ifndef GE_CORE_FORMATS_GRAPH_WRITER_H
#define GE_CORE_FORMATS_GRAPH_WRITER_H

#include "names.h"
#include "reader.h"

typedef struct writer {
    ge_names names;
    ge_output output;
    const char *indent;
    int32_t opset;
} writer;

static inline void put(writer *self, const char *text) {
    ge_output_text(&self->output, text);
}

/* Quotes what any YAML reader might take for something other than this text. */
void ge_write_text(writer *self, const char *text);
void ge_write_numbers(writer *self, ge_type type, const void *elements, int64_t count);
void ge_write_tensor(writer *self, const ge_tensor *tensor);
/* The same without the closing brace, so that more keys can follow. */
void ge_write_open_tensor(writer *self, const ge_tensor *tensor);

#endif
