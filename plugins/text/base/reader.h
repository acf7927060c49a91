/* Reads the JSON of a tokenizer.json, in a kernel's create.
 *
 * The first failure is remembered, and from then on results are empty or NULL but safe to use. A
 * key that is missing and one that is null mean the same. */
#ifndef TEXT_READER_H
#define TEXT_READER_H

#include "base/work.h"
#include "regex/regex.h"

#include <jansson.h>

/* The most parts of one stage, after its Sequences are flattened. */
enum { TEXT_MOST_STEPS = 32 };

/* The regular expressions of a tokenizer, which are all that the host does not free. */
typedef struct text_regexes {
    text_regex *items[2 * TEXT_MOST_STEPS];
    int count;
} text_regexes;

typedef struct text_reader {
    text_work work;
    json_t *root;
    text_regexes *regexes;
    char lacks[256]; /* the parts that the file asks for and we do not have */
} text_reader;

/* Parses the node's `tokenizer`. */
void text_reader_open(text_reader *reader, ge_call *call, text_regexes *regexes);
/* Returns the first failure, after which it has freed the regular expressions. */
ge_status text_reader_close(text_reader *reader);
void text_regexes_free(const text_regexes *regexes);

static inline bool text_reader_is_ok(const text_reader *reader) {
    return reader->work.status == GE_OK;
}
GE_PRINTF(2, 3) void text_refuse(text_reader *reader, const char *format, ...);
/* Reading goes on, so that one message lists everything. */
void text_note_lack(text_reader *reader, const char *kind, const char *name);

/* For "%.*s" in a message. */
#define TEXT_SHOWN(string) (int)ge_min((int64_t)(string).length, 60), (string).text

/* Borrows from the JSON. It is empty if that is no string. */
ge_string text_json_string(const json_t *value);
/* A key of an object, as the file has it. It may lie in `buffer`. */
ge_string text_json_key(text_reader *reader, void *iterator, text_buffer *buffer);
/* Gives the same bits as the `tokenizers` package. */
double text_json_real(text_reader *reader, const json_t *value, const char *what);
/* A whole number from 0 to INT32_MAX. */
uint32_t text_json_number(text_reader *reader, const json_t *value, const char *what);

json_t *text_field(const json_t *object, const char *key);
/* These return their last argument for a missing key. NULL or -1 there makes it required. */
bool text_read_flag(text_reader *reader, const json_t *object, const char *key, bool otherwise);
uint32_t text_read_number(text_reader *reader, const json_t *object, const char *key,
                          int64_t otherwise);
ge_string text_read_string(text_reader *reader, const json_t *object, const char *key,
                           const char *otherwise);
/* The position of the value among `choices`, which end with NULL; 0 for a missing key. */
int text_read_choice(text_reader *reader, const json_t *object, const char *key,
                     const char *const *choices);
/* A required string of one character. */
ge_string text_read_character(text_reader *reader, const json_t *object, const char *key);

typedef void (*text_part_reader)(text_reader *reader, void *stage, const char *type,
                                 const json_t *part);
/* Calls `read` for `part`, if there is one, or for each of a Sequence's `members`. */
void text_read_parts(text_reader *reader, const json_t *part, const char *members,
                     text_part_reader read, void *stage);
/* The index for one more step. If there are too many, it fails and gives the last again. */
int text_add_step(text_reader *reader, int *count);

static inline bool text_is(const char *type, const char *name) {
    return strcmp(type, name) == 0;
}

#endif
