/* Parses the JSON of a .safetensors header into a tree. YAML is no superset of JSON: it limits the
 * length of keys, folds some characters of a string and refuses others. */
#include "tree.h"

#include <ctype.h>
#include <gengine/kit/utf8.h>
#include <stdlib.h>

typedef struct parser {
    ge_module *module;
    ge_arena *arena;
    const char *start, *at, *end;
} parser;

static ge_status fail_syntax(const parser *self) {
    return ge_module_fail(self->module, GE_INVALID, "invalid JSON at byte %td of the header",
                          self->at - self->start);
}

/* The next character that is not white space, or NUL at the end. */
static char peek(parser *self) {
    while (self->at < self->end && *self->at && strchr(" \t\r\n", *self->at)) {
        self->at++;
    }
    return (char)(self->at < self->end ? *self->at : '\0');
}

static bool accept(parser *self, char wanted) {
    bool is_next = peek(self) == wanted;
    self->at += is_next;
    return is_next;
}

/* The value of an escape such as \u00e9 at `text`, or -1. */
static long escaped_unit(const char *text, const char *end) {
    char digits[5] = {0};
    if (end - text < 6 || text[0] != '\\' || text[1] != 'u') {
        return -1;
    }
    memcpy(digits, text + 2, 4);
    return strspn(digits, "0123456789abcdefABCDEF") == 4 ? strtol(digits, NULL, 16) : -1;
}

long ge_json_code_point(const char *text, const char *end) {
    long high = escaped_unit(text, end);
    long low = high >> 10 == 0xd800 >> 10 ? escaped_unit(text + 6, end) : -1;
    return low >> 10 == 0xdc00 >> 10 ? 0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff)) : high;
}

/* Writes what the escape at self->at stands for as UTF-8, and returns the end of that, or NULL. */
static char *unescape(parser *self, const char *end, char *to) {
    static const char letters[] = "\"\\/bfnrt";
    const char *letter = memchr(letters, self->at[1], sizeof letters - 1);
    long code = letter ? "\"\\/\b\f\n\r\t"[letter - letters] : ge_json_code_point(self->at, end);
    if (code < 0) {
        return NULL;
    }
    self->at += letter ? 2 : code > 0xffff ? 12 : 6;
    return code ? ge_utf8_encode((uint32_t)code, to) : stpcpy(to, GE_TREE_NUL);
}

static ge_status parse_string(parser *self, ge_tree *item) {
    if (!accept(self, '"')) {
        return fail_syntax(self);
    }
    const char *end = self->at;
    while (end < self->end && *end && *end != '"') {
        end += *end == '\\' && end + 1 < self->end ? 2 : 1;
    }
    if (end == self->end || !*end) {
        return fail_syntax(self);
    }
    char *to = ge_arena_allocate(self->arena, (size_t)(end - self->at) + 1, 1);
    if (!to) {
        return ge_module_fail_memory(self->module);
    }
    *item = (ge_tree){.kind = GE_TREE_TEXT, .text = to};
    while (to && self->at < end) {
        if (*self->at == '\\') {
            to = unescape(self, end, to);
        } else {
            *to++ = *self->at++;
        }
    }
    return to && accept(self, '"') ? GE_OK : fail_syntax(self);
}

/* A number or a word. Whoever reads it checks its spelling. */
static ge_status parse_bare(parser *self, ge_tree *item) {
    const char *first = self->at;
    while (self->at < self->end &&
           (isalnum((unsigned char)*self->at) || (*self->at && strchr("+-.", *self->at)))) {
        self->at++;
    }
    if (self->at == first) {
        return fail_syntax(self);
    }
    char *text = ge_arena_allocate(self->arena, (size_t)(self->at - first) + 1, 1);
    if (!text) {
        return ge_module_fail_memory(self->module);
    }
    memcpy(text, first, (size_t)(self->at - first));
    *item = (ge_tree){.kind = strcmp(text, "null") ? GE_TREE_TEXT : GE_TREE_NULL, .text = text};
    return GE_OK;
}

static ge_status parse_value(parser *self, int32_t depth, ge_tree *item);

static ge_status parse_collection(parser *self, int32_t depth, bool is_mapping, ge_tree *item) {
    if (depth == GE_MAX_TEXT_NESTING) {
        return ge_module_fail(self->module, GE_LIMIT, "nesting is deeper than the limit of %d",
                              GE_MAX_TEXT_NESTING);
    }
    GE_LIST(ge_tree) items = {0};
    while (!accept(self, is_mapping ? '}' : ']')) {
        ge_tree key = {0};
        ge_tree value = {0};
        GE_TRY(items.count == 0 || accept(self, ',') ? GE_OK : fail_syntax(self));
        if (is_mapping) {
            GE_TRY(parse_string(self, &key));
            GE_TRY(accept(self, ':') ? GE_OK : fail_syntax(self));
        }
        GE_TRY(parse_value(self, depth + 1, &value));
        if ((is_mapping && !GE_PUSH(self->arena, &items, key)) ||
            !GE_PUSH(self->arena, &items, value)) {
            return ge_module_fail_memory(self->module);
        }
    }
    *item = (ge_tree){.kind = is_mapping ? GE_TREE_MAPPING : GE_TREE_LIST,
                      .count = is_mapping ? items.count / 2 : items.count,
                      .items = items.items};
    return GE_OK;
}

static ge_status parse_value(parser *self, int32_t depth, ge_tree *item) {
    char first = peek(self);
    if (accept(self, '{') || accept(self, '[')) {
        return parse_collection(self, depth, first == '{', item);
    }
    return first == '"' ? parse_string(self, item) : parse_bare(self, item);
}

ge_status ge_json_parse(ge_module *module, ge_arena *arena, const void *bytes, size_t size,
                        ge_tree *root) {
    if (size > GE_MAX_TEXT_BYTES) {
        return ge_module_fail(module, GE_LIMIT, "the header is past the limit of %d MiB",
                              GE_MAX_TEXT_BYTES >> 20);
    }
    parser self = {module, arena, bytes, bytes, (const char *)bytes + size};
    GE_TRY(parse_value(&self, 0, root));
    return peek(&self) ? fail_syntax(&self) : GE_OK;
}
