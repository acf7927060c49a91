/* Reads a model's vocabulary. */
#include "models/vocabulary.h"

#include <stdio.h>

/* Bounds the table of a file that names a few huge ids. */
enum { MOST_UNUSED_IDS = 1 << 20 };

/* Makes the table, and returns room for the text. */
static char *make_room(text_reader *reader, text_vocabulary *self, size_t bytes) {
    if (self->id_limit > (size_t)self->count + MOST_UNUSED_IDS) {
        text_refuse(reader, "%u tokens have ids up to %u", self->count, self->id_limit - 1);
    }
    self->tokens = text_allocate(&reader->work, self->id_limit * sizeof *self->tokens);
    return text_allocate(&reader->work, bytes);
}

static char *put(text_vocabulary *self, size_t id, ge_string token, char *to) {
    self->tokens[id] = (ge_string){to, token.length};
    return mempcpy(to, token.text, token.length);
}

static void read_object(text_reader *reader, json_t *object, text_vocabulary *self) {
    size_t bytes = 0;
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        uint32_t id = text_json_number(reader, json_object_iter_value(at), "vocab");
        self->id_limit = (uint32_t)ge_max(self->id_limit, id + 1);
        bytes += strlen(json_object_iter_key(at));
    }
    self->count = (uint32_t)json_object_size(object);
    char *to = make_room(reader, self, bytes);
    text_buffer key = {0};
    for (void *at = json_object_iter(object); to && at; at = json_object_iter_next(object, at)) {
        size_t id = (size_t)json_integer_value(json_object_iter_value(at));
        if (self->tokens[id].text) {
            text_refuse(reader, "two tokens have the id %zu", id);
        }
        to = put(self, id, text_json_key(reader, at, &key), to);
    }
}

static void read_list(text_reader *reader, const json_t *list, text_vocabulary *self) {
    size_t bytes = 0;
    self->id_limit = self->count = (uint32_t)json_array_size(list);
    for (size_t id = 0; id < self->count; id++) {
        const json_t *token = json_array_get(json_array_get(list, id), 0);
        if (!json_is_string(token)) {
            text_refuse(reader, "entry %zu of 'vocab' must be a token and its score", id);
        }
        bytes += json_string_length(token);
    }
    char *to = make_room(reader, self, bytes);
    for (size_t id = 0; to && id < self->count; id++) {
        to = put(self, id, text_json_string(json_array_get(json_array_get(list, id), 0)), to);
    }
}

void text_read_vocabulary(text_reader *reader, const json_t *model, text_vocabulary *vocabulary) {
    json_t *entries = text_field(model, "vocab");
    if (json_is_object(entries)) {
        read_object(reader, entries, vocabulary);
    } else if (json_is_array(entries)) {
        read_list(reader, entries, vocabulary);
    } else {
        text_refuse(reader, "it has no 'model' with a 'vocab'");
    }
    vocabulary->id_limit = text_reader_is_ok(reader) ? vocabulary->id_limit : 0;
}

void text_read_byte_ids(text_reader *reader, const json_t *model, const text_vocabulary *vocabulary,
                        uint32_t ids[256]) {
    bool falls_back = text_read_flag(reader, model, "byte_fallback", false);
    for (unsigned byte = 0; byte < 256; byte++) {
        char token[8];
        snprintf(token, sizeof token, "<0x%02X>", byte);
        ids[byte] =
            falls_back ? text_trie_find(&vocabulary->trie, (ge_string){token, 6}) : TEXT_NO_ID;
    }
}

bool text_fall_back(text_work *work, const uint32_t byte_ids[256], ge_string text,
                    text_buffer *ids) {
    size_t before = ids->length;
    for (size_t i = 0; i < text.length; i++) {
        uint32_t id = byte_ids[(uint8_t)text.text[i]];
        if (id == TEXT_NO_ID) {
            ids->length = before;
            return false;
        }
        text_append_number(work, ids, id);
    }
    return true;
}
