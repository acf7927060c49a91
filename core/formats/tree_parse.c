/* Builds a tree from libyaml's events, within limits on size, nesting and alias expansion. */
#include "tree.h"

#include <string.h>
#include <yaml.h>

enum {
    MAX_TEXT_BYTES = 256 << 20,
    MAX_NESTING = 64,
    /* What all aliases together may stand for: an item counts 16, and text its bytes too. */
    MAX_ALIAS_WEIGHT = 64 << 20,
    ITEM_WEIGHT = 16
};

/* An unquoted `<<` has this very address. */
static const char merge_key[] = "<<";

typedef struct anchor {
    ge_tree tree;
    int64_t weight;
} anchor;

/* A list or mapping whose end has not come yet. */
typedef struct open_item {
    ge_tree tree;
    int32_t first; /* of its items in `pending` */
    int64_t weight_before;
    const char *anchor;
} open_item;

typedef struct parser {
    ge_module *module;
    ge_arena *arena;
    ge_arena work;    /* for the length of the parse */
    ge_arena mapping; /* for the keys of one mapping */
    const unsigned char *bytes;
    size_t size;
    bool has_places;
    yaml_parser_t yaml;
    GE_LIST(ge_tree) pending;
    open_item open[MAX_NESTING];
    int32_t depth;
    ge_map anchors;
    int64_t weight, alias_weight;
} parser;

static ge_tree place_of(const parser *self, yaml_mark_t mark) {
    return (ge_tree){.line = self->has_places ? (int32_t)mark.line + 1 : 0,
                     .column = self->has_places ? (int32_t)mark.column + 1 : 0,
                     .text = ""};
}

/* -- Syntax errors -- */

/* The text is walked in units of its encoding, of which only ASCII is told apart. */
static size_t unit_size(const parser *self) {
    return self->yaml.encoding == YAML_UTF8_ENCODING ? 1 : 2;
}

static int unit_at(const parser *self, size_t offset) {
    if (offset + unit_size(self) > self->size) {
        return 0;
    }
    const unsigned char *at = self->bytes + offset;
    if (unit_size(self) == 1) {
        return at[0];
    }
    return self->yaml.encoding == YAML_UTF16LE_ENCODING ? at[0] | at[1] << 8 : at[0] << 8 | at[1];
}

static bool ends_line(const parser *self, size_t offset) {
    int unit = unit_at(self, offset);
    return unit == '\n' || (unit == '\r' && unit_at(self, offset + unit_size(self)) != '\n');
}

static yaml_mark_t mark_of_offset(const parser *self, size_t end) {
    yaml_mark_t mark = {0};
    for (size_t offset = 0; offset < end; offset += unit_size(self)) {
        mark.line += ends_line(self, offset);
        mark.column = ends_line(self, offset) ? 0 : mark.column + 1;
    }
    return mark;
}

static bool line_is_indented_by_tab(const parser *self, size_t line) {
    size_t offset = 0;
    for (; line > 0 && offset < self->size; offset += unit_size(self)) {
        line -= ends_line(self, offset);
    }
    while (unit_at(self, offset) == ' ' || unit_at(self, offset) == '-') {
        offset += unit_size(self);
    }
    return unit_at(self, offset) == '\t';
}

static ge_status fail_syntax(parser *self) {
    const yaml_parser_t *yaml = &self->yaml;
    if (yaml->error == YAML_MEMORY_ERROR) {
        return ge_module_fail(self->module, GE_NO_MEMORY, "out of memory");
    }
    if (yaml->error == YAML_READER_ERROR) {
        ge_tree place = place_of(self, mark_of_offset(self, yaml->problem_offset));
        return GE_TREE_FAIL(self->module, &place, "%s; save the file as UTF-8 text", yaml->problem);
    }
    ge_tree place = place_of(self, yaml->problem_mark);
    if (yaml->error == YAML_SCANNER_ERROR &&
        line_is_indented_by_tab(self, yaml->problem_mark.line)) {
        return GE_TREE_FAIL(self->module, &place,
                            "a tab is used for indenting, which YAML forbids; use spaces");
    }
    ge_status status = GE_TREE_FAIL(self->module, &place, "invalid YAML: %s", yaml->problem);
    if (yaml->context && self->has_places) {
        ge_error_append(&self->module->error, ", %s that starts at line %zu, column %zu",
                        yaml->context, yaml->context_mark.line + 1, yaml->context_mark.column + 1);
    }
    return status;
}

/* -- Mappings -- */

static ge_status check_keys(parser *self, const ge_tree *mapping, ge_map *seen) {
    for (int32_t i = 0; i < mapping->count; i++) {
        const ge_tree *key = ge_tree_key(mapping, i);
        if (key->kind != GE_TREE_TEXT && key->kind != GE_TREE_NULL) {
            return ge_tree_mismatch(self->module, key, "a key", "text");
        }
        const ge_tree *first = ge_map_get(seen, key->text);
        if (first) {
            ge_status status =
                GE_TREE_FAIL(self->module, key, "the key '%.80s' is repeated", key->text);
            if (self->has_places) {
                ge_error_append(&self->module->error, " (a duplicate of line %d, column %d)",
                                first->line, first->column);
            }
            return status;
        }
        if (!ge_map_put(seen, &self->mapping, key->text, (void *)key)) {
            return ge_module_fail_memory(self->module);
        }
    }
    return GE_OK;
}

typedef GE_LIST(ge_tree) pair_list;

static bool push_pair(parser *self, pair_list *pairs, const ge_tree *key) {
    return GE_PUSH(&self->mapping, pairs, key[0]) && GE_PUSH(&self->mapping, pairs, key[1]);
}

/* Adds the pairs of the value of `<<` that neither the mapping nor an earlier source has. */
static ge_status merge(parser *self, const ge_tree *value, ge_map *seen, pair_list *pairs) {
    int32_t count = 0;
    const ge_tree *sources = ge_tree_items(value, &count);
    for (int32_t i = 0; i < count; i++) {
        if (sources[i].kind != GE_TREE_MAPPING) {
            return ge_tree_mismatch(self->module, &sources[i], "what '<<' merges", "a mapping");
        }
        for (int32_t j = 0; j < sources[i].count; j++) {
            const ge_tree *key = ge_tree_key(&sources[i], j);
            if (!ge_map_get(seen, key->text) &&
                !(ge_map_put(seen, &self->mapping, key->text, (void *)key) &&
                  push_pair(self, pairs, key))) {
                return ge_module_fail_memory(self->module);
            }
        }
    }
    return GE_OK;
}

/* Refuses repeated keys and resolves `<<`. The items last until the next call. */
static ge_status settle_mapping(parser *self, ge_tree *mapping) {
    ge_arena_reset(&self->mapping);
    ge_map seen = {0};
    GE_TRY(check_keys(self, mapping, &seen));
    if (!ge_map_get(&seen, merge_key)) {
        return GE_OK;
    }
    pair_list pairs = {0};
    for (int32_t i = 0; i < mapping->count; i++) {
        const ge_tree *key = ge_tree_key(mapping, i);
        if (key->text == merge_key) {
            GE_TRY(merge(self, ge_tree_value(mapping, i), &seen, &pairs));
        } else if (!push_pair(self, &pairs, key)) {
            return ge_module_fail_memory(self->module);
        }
    }
    mapping->items = pairs.items;
    mapping->count = pairs.count / 2;
    return GE_OK;
}

/* -- Events -- */

/* Adds a finished item to the open one, and remembers it if it has an anchor. */
static ge_status add_item(parser *self, ge_tree item, const char *name, int64_t weight_before) {
    self->weight += ITEM_WEIGHT;
    if (name) {
        anchor known = {item, self->weight - weight_before};
        void *copy = ge_arena_copy(&self->work, &known, 1, sizeof known);
        const char *key = ge_arena_string(&self->work, name);
        if (!copy || !key || !ge_map_put(&self->anchors, &self->work, key, copy)) {
            return ge_module_fail_memory(self->module);
        }
    }
    return GE_PUSH(&self->work, &self->pending, item) ? GE_OK : ge_module_fail_memory(self->module);
}

static ge_status check_tag(parser *self, const ge_tree *item, const yaml_char_t *tag) {
    static const char *const known[] = {YAML_NULL_TAG,
                                        YAML_BOOL_TAG,
                                        YAML_STR_TAG,
                                        YAML_INT_TAG,
                                        YAML_FLOAT_TAG,
                                        YAML_SEQ_TAG,
                                        YAML_MAP_TAG,
                                        "!",
                                        "tag:yaml.org,2002:merge"};
    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        if (!tag || strcmp((const char *)tag, known[i]) == 0) {
            return GE_OK;
        }
    }
    return GE_TREE_FAIL(self->module, item, "the tag '%.80s' has no meaning here; remove it", tag);
}

static bool is_null(const yaml_event_t *event) {
    const char *text = (const char *)event->data.scalar.value;
    if (event->data.scalar.tag) {
        return strcmp((const char *)event->data.scalar.tag, YAML_NULL_TAG) == 0;
    }
    return event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           (!text[0] || strcmp(text, "~") == 0 || strcmp(text, "null") == 0 ||
            strcmp(text, "Null") == 0 || strcmp(text, "NULL") == 0);
}

static ge_status add_scalar(parser *self, const yaml_event_t *event, ge_tree item) {
    const char *text = (const char *)event->data.scalar.value;
    GE_TRY(check_tag(self, &item, event->data.scalar.tag));
    if (strlen(text) != event->data.scalar.length) {
        return GE_TREE_FAIL(self->module, &item, "text cannot hold a NUL character");
    }
    item.kind = is_null(event) ? GE_TREE_NULL : GE_TREE_TEXT;
    bool merges = event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE && strcmp(text, "<<") == 0;
    item.text = merges ? merge_key : ge_arena_string(self->arena, text);
    if (!item.text) {
        return ge_module_fail_memory(self->module);
    }
    int64_t weight_before = self->weight;
    self->weight += (int64_t)event->data.scalar.length;
    return add_item(self, item, (const char *)event->data.scalar.anchor, weight_before);
}

static ge_status add_alias(parser *self, const char *name, ge_tree place) {
    const anchor *known = ge_map_get(&self->anchors, name);
    if (!known) {
        return GE_TREE_FAIL(self->module, &place,
                            "the alias '*%.80s' has no anchor that is complete before it", name);
    }
    self->weight += known->weight;
    self->alias_weight += known->weight;
    if (self->alias_weight > MAX_ALIAS_WEIGHT) {
        return ge_module_fail(self->module, GE_LIMIT, "aliases expand past the limit of %d MiB",
                              MAX_ALIAS_WEIGHT >> 20);
    }
    ge_tree item = known->tree;
    item.line = place.line;
    item.column = place.column;
    return add_item(self, item, NULL, 0);
}

static ge_status open_collection(parser *self, ge_tree item, ge_tree_kind kind,
                                 const yaml_char_t *name, const yaml_char_t *tag) {
    GE_TRY(check_tag(self, &item, tag));
    if (self->depth == MAX_NESTING) {
        return ge_module_fail(self->module, GE_LIMIT, "nesting is deeper than the limit of %d",
                              MAX_NESTING);
    }
    const char *copy = ge_arena_string(&self->work, (const char *)name);
    if (name && !copy) {
        return ge_module_fail_memory(self->module);
    }
    item.kind = kind;
    self->open[self->depth++] = (open_item){item, self->pending.count, self->weight, copy};
    return GE_OK;
}

static ge_status close_collection(parser *self) {
    const open_item *open = &self->open[--self->depth];
    ge_tree item = open->tree;
    size_t width = item.kind == GE_TREE_MAPPING ? 2 : 1;
    item.count = (self->pending.count - open->first) / (int32_t)width;
    item.items = item.count ? self->pending.items + open->first : NULL;
    if (item.kind == GE_TREE_MAPPING) {
        GE_TRY(settle_mapping(self, &item));
    }
    if (item.count > 0) {
        item.items = ge_arena_copy(self->arena, item.items, width * item.count, sizeof item);
        if (!item.items) {
            return ge_module_fail_memory(self->module);
        }
    }
    self->pending.count = open->first;
    return add_item(self, item, open->anchor, open->weight_before);
}

/* Empty documents, as a closing "---" makes, do not count. */
static ge_status end_document(parser *self) {
    const ge_tree *last = &self->pending.items[self->pending.count - 1];
    if (last->kind == GE_TREE_NULL) {
        self->pending.count--;
    } else if (self->pending.count > 1) {
        return GE_TREE_FAIL(self->module, last,
                            "a second document starts here; a file holds one, so remove it or "
                            "the '---' before it");
    }
    return GE_OK;
}

static ge_status take_event(parser *self, const yaml_event_t *event) {
    ge_tree place = place_of(self, event->start_mark);
    ge_tree_locate(self->module, &place);
    switch (event->type) {
    case YAML_SCALAR_EVENT:
        return add_scalar(self, event, place);
    case YAML_ALIAS_EVENT:
        return add_alias(self, (const char *)event->data.alias.anchor, place);
    case YAML_SEQUENCE_START_EVENT:
        return open_collection(self, place, GE_TREE_LIST, event->data.sequence_start.anchor,
                               event->data.sequence_start.tag);
    case YAML_MAPPING_START_EVENT:
        return open_collection(self, place, GE_TREE_MAPPING, event->data.mapping_start.anchor,
                               event->data.mapping_start.tag);
    case YAML_SEQUENCE_END_EVENT:
    case YAML_MAPPING_END_EVENT:
        return close_collection(self);
    case YAML_DOCUMENT_END_EVENT:
        return end_document(self);
    default:
        return GE_OK;
    }
}

static ge_status take_events(parser *self) {
    yaml_parser_set_input_string(&self->yaml, self->bytes, self->size);
    /* libyaml knows UTF-16 only by its byte order mark. */
    if (self->size >= 2 && (self->bytes[0] == 0) != (self->bytes[1] == 0)) {
        yaml_parser_set_encoding(&self->yaml,
                                 self->bytes[0] ? YAML_UTF16LE_ENCODING : YAML_UTF16BE_ENCODING);
    }
    for (bool ended = false; !ended;) {
        yaml_event_t event;
        if (!yaml_parser_parse(&self->yaml, &event)) {
            return fail_syntax(self);
        }
        ge_status status = take_event(self, &event);
        ended = event.type == YAML_STREAM_END_EVENT;
        yaml_event_delete(&event);
        GE_TRY(status);
    }
    return GE_OK;
}

ge_status ge_tree_parse(ge_module *module, ge_arena *arena, const void *bytes, size_t size,
                        bool has_places, ge_tree *root) {
    parser self = {.module = module,
                   .arena = arena,
                   .work = {.heap = module->heap},
                   .mapping = {.heap = module->heap},
                   .bytes = size ? bytes : "",
                   .size = size,
                   .has_places = has_places};
    *root = place_of(&self, (yaml_mark_t){0});
    if (size > MAX_TEXT_BYTES) {
        return ge_module_fail(module, GE_LIMIT,
                              "the text is past the limit of %d MiB; keep weights in a "
                              ".safetensors file",
                              MAX_TEXT_BYTES >> 20);
    }
    if (!yaml_parser_initialize(&self.yaml)) {
        return fail_syntax(&self);
    }
    ge_status status = take_events(&self);
    if (status == GE_OK && self.pending.count > 0) {
        *root = self.pending.items[0];
    }
    yaml_parser_delete(&self.yaml);
    ge_arena_clear(&self.work);
    ge_arena_clear(&self.mapping);
    return status;
}
