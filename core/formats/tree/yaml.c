/* Builds a tree from libyaml's events, within limits on size, nesting and alias expansion. */
#include "yaml_source.h"

enum { ITEM_SIZE = 16 }; /* towards GE_MAX_ALIAS_BYTES, to which text adds its length */

/* An unquoted `<<` has this very address. */
static const char merge_key[] = "<<";

typedef struct anchor {
    ge_tree tree;
    int64_t expanded_size;
} anchor;

/* A list or mapping whose end has not come yet. */
typedef struct open_item {
    ge_tree tree;
    int32_t first; /* of its items in `pending` */
    int64_t size_before;
    const char *anchor;
} open_item;

typedef struct parser {
    ge_module *module;
    ge_arena *arena;
    ge_arena work;    /* for the length of the parse */
    ge_arena mapping; /* for the keys of one mapping */
    ge_yaml_source source;
    GE_LIST(ge_tree) pending;
    open_item open[GE_MAX_TEXT_NESTING];
    int32_t depth;
    ge_map anchors;
    int64_t expanded_size, alias_size;
} parser;

/* -- Mappings -- */

static ge_status check_keys(parser *self, const ge_tree *mapping, ge_map *seen) {
    for (int32_t i = 0; i < mapping->count; i++) {
        const ge_tree *key = ge_tree_key(mapping, i);
        if (key->kind != GE_TREE_TEXT && key->kind != GE_TREE_NULL) {
            return ge_tree_mismatch(self->module, key, "a key", "text");
        }
        GE_TRY(key->kind == GE_TREE_TEXT
                   ? ge_tree_text(self->module, key, "a key", &(const char *){0})
                   : GE_OK);
        const ge_tree *first = ge_map_get(seen, key->text);
        if (first) {
            ge_status status =
                GE_TREE_FAIL(self->module, key, "the key '%.80s' is repeated", key->text);
            if (self->source.has_positions) {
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
static ge_status finish_mapping(parser *self, ge_tree *mapping) {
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
static ge_status add_item(parser *self, ge_tree item, const char *name, int64_t size_before) {
    self->expanded_size += ITEM_SIZE;
    if (name) {
        anchor known = {item, self->expanded_size - size_before};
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
    for (size_t i = 0; i < GE_COUNT_OF(known); i++) {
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

/* Escapes and line breaks change the length. libyaml counts columns in characters. */
static int32_t find_text_column(const yaml_event_t *event, int32_t column) {
    if (event->data.scalar.tag && strcmp((const char *)event->data.scalar.tag, "!") == 0) {
        return GE_TREE_LOST_BANG;
    }
    int32_t quotes = event->data.scalar.style != YAML_PLAIN_SCALAR_STYLE;
    size_t end = event->start_mark.column + 2 * (size_t)quotes;
    for (const yaml_char_t *at = event->data.scalar.value; *at; at++) {
        end += (*at & 0xc0) != 0x80;
    }
    bool is_verbatim =
        event->end_mark.line == event->start_mark.line && event->end_mark.column == end;
    return is_verbatim && column > 0 ? column + quotes : 0;
}

static const char *copy_text(ge_arena *arena, const char *text, size_t length) {
    char *copy = ge_arena_allocate(arena, length + 1, strlen(text) == length ? 1 : 2);
    char *next = copy;
    for (const char *part = text; next && part <= text + length; part += strlen(part) + 1) {
        next = stpcpy(part > text ? stpcpy(next, GE_TREE_NUL) : next, part);
    }
    return copy;
}

static ge_status add_scalar(parser *self, const yaml_event_t *event, ge_tree item) {
    const char *text = (const char *)event->data.scalar.value;
    GE_TRY(check_tag(self, &item, event->data.scalar.tag));
    item.kind = is_null(event) ? GE_TREE_NULL : GE_TREE_TEXT;
    item.text_column = find_text_column(event, item.column);
    bool merges = event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE && strcmp(text, "<<") == 0;
    item.text = merges ? merge_key : copy_text(self->arena, text, event->data.scalar.length);
    if (!item.text) {
        return ge_module_fail_memory(self->module);
    }
    int64_t size_before = self->expanded_size;
    self->expanded_size += (int64_t)event->data.scalar.length;
    return add_item(self, item, (const char *)event->data.scalar.anchor, size_before);
}

static ge_status add_alias(parser *self, const char *name, ge_tree position) {
    const anchor *known = ge_map_get(&self->anchors, name);
    if (!known) {
        return GE_TREE_FAIL(self->module, &position,
                            "the alias '*%.80s' has no anchor that is complete before it", name);
    }
    self->expanded_size += known->expanded_size;
    self->alias_size += known->expanded_size;
    if (self->alias_size > GE_MAX_ALIAS_BYTES) {
        return ge_module_fail(self->module, GE_LIMIT, "aliases expand past the limit of %d MiB",
                              GE_MAX_ALIAS_BYTES >> 20);
    }
    ge_tree item = known->tree;
    item.line = position.line;
    item.column = position.column;
    if (item.kind == GE_TREE_TEXT && item.text_column > 0) {
        item.text_column = 0;
    }
    return add_item(self, item, NULL, 0);
}

static ge_status open_collection(parser *self, ge_tree item, ge_tree_kind kind,
                                 const yaml_char_t *name, const yaml_char_t *tag) {
    GE_TRY(check_tag(self, &item, tag));
    if (self->depth == GE_MAX_TEXT_NESTING) {
        return ge_module_fail(self->module, GE_LIMIT, "nesting is deeper than the limit of %d",
                              GE_MAX_TEXT_NESTING);
    }
    const char *copy = ge_arena_string(&self->work, (const char *)name);
    if (name && !copy) {
        return ge_module_fail_memory(self->module);
    }
    item.kind = kind;
    self->open[self->depth++] = (open_item){item, self->pending.count, self->expanded_size, copy};
    return GE_OK;
}

static ge_status close_collection(parser *self) {
    const open_item *open = &self->open[--self->depth];
    ge_tree item = open->tree;
    size_t width = item.kind == GE_TREE_MAPPING ? 2 : 1;
    item.count = (self->pending.count - open->first) / (int32_t)width;
    item.items = item.count ? self->pending.items + open->first : NULL;
    if (item.kind == GE_TREE_MAPPING) {
        GE_TRY(finish_mapping(self, &item));
    }
    if (item.count > 0) {
        item.items = ge_arena_copy(self->arena, item.items, width * item.count, sizeof item);
        if (!item.items) {
            return ge_module_fail_memory(self->module);
        }
    }
    self->pending.count = open->first;
    return add_item(self, item, open->anchor, open->size_before);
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
    ge_tree position = ge_yaml_position(&self->source, event->start_mark);
    ge_tree_locate(self->module, &position);
    switch (event->type) {
    case YAML_SCALAR_EVENT:
        return add_scalar(self, event, position);
    case YAML_ALIAS_EVENT:
        return add_alias(self, (const char *)event->data.alias.anchor, position);
    case YAML_SEQUENCE_START_EVENT:
        return open_collection(self, position, GE_TREE_LIST, event->data.sequence_start.anchor,
                               event->data.sequence_start.tag);
    case YAML_MAPPING_START_EVENT:
        return open_collection(self, position, GE_TREE_MAPPING, event->data.mapping_start.anchor,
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
    for (bool ended = false; !ended;) {
        yaml_event_t event;
        GE_TRY(ge_yaml_next(&self->source, &event));
        ge_status status = take_event(self, &event);
        ended = event.type == YAML_STREAM_END_EVENT;
        yaml_event_delete(&event);
        GE_TRY(status);
    }
    return GE_OK;
}

ge_status ge_tree_parse(ge_module *module, ge_arena *arena, const void *bytes, size_t size,
                        bool has_positions, ge_tree *root) {
    parser self = {
        .module = module,
        .arena = arena,
        .work = {.heap = module->heap},
        .mapping = {.heap = module->heap},
        .source = {.module = module, .bytes = bytes, .size = size, .has_positions = has_positions}};
    *root = ge_yaml_position(&self.source, (yaml_mark_t){0});
    GE_TRY(ge_yaml_open(&self.source));
    ge_status status = take_events(&self);
    if (status == GE_OK && self.pending.count > 0) {
        *root = self.pending.items[0];
    }
    yaml_parser_delete(&self.source.yaml);
    ge_arena_clear(&self.work);
    ge_arena_clear(&self.mapping);
    return status;
}
