/* Reads the pre-tokenisers, and lowers each to a few simple steps. */
#include "base/characters.h"
#include "stages/splitter.h"

#include <stdio.h>

static void add(text_reader *reader, text_splitter *self, text_split step) {
    self->steps[text_add_step(reader, &self->count)] = step;
}

static void add_classes(text_reader *reader, text_splitter *self, unsigned classes,
                        text_behavior behavior) {
    add(reader, self,
        (text_split){.kind = TEXT_SPLIT_CLASSES, .classes = classes, .behavior = behavior});
}

static void add_prefix_space(text_reader *reader, text_splitter *self) {
    add(reader, self, (text_split){.kind = TEXT_MARK_SPACES, .marker = TEXT_LITERAL(" ")});
}

static text_behavior read_behavior(text_reader *reader, const json_t *part) {
    static const char *const names[] = {"Isolated",       "Removed",    "MergedWithPrevious",
                                        "MergedWithNext", "Contiguous", NULL};
    return text_read_choice(reader, part, "behavior", names);
}

text_prepend text_read_prepend(text_reader *reader, const json_t *part) {
    static const char *const names[] = {"always", "first", "never", NULL};
    const char *key = text_field(part, "prepend") ? "prepend" : "prepend_scheme";
    text_prepend prepend = text_read_choice(reader, part, key, names);
    return text_read_flag(reader, part, "add_prefix_space", true) ? prepend : TEXT_NEVER;
}

static text_split read_marking(text_reader *reader, const json_t *part) {
    static const char *const matches[] = {"only_space", "any_unicode", NULL};
    return (text_split){
        .kind = TEXT_MARK_SPACES,
        .marker = text_read_character(reader, part, "replacement"),
        .prepend = text_read_prepend(reader, part),
        .classes = text_read_choice(reader, part, "whitespace_match", matches) ? TEXT_SPACE : 0};
}

static void read_metaspace(text_reader *reader, text_splitter *self, const json_t *part) {
    text_split marking = read_marking(reader, part);
    add(reader, self, marking);
    if (text_read_flag(reader, part, "split", true)) {
        add(reader, self,
            (text_split){.pattern.source = marking.marker, .behavior = TEXT_MERGED_WITH_NEXT});
    }
}

static void read_byte_level(text_reader *reader, text_splitter *self, const json_t *part) {
    if (text_read_flag(reader, part, "add_prefix_space", false)) {
        add_prefix_space(reader, self);
    }
    if (text_read_flag(reader, part, "use_regex", true)) {
        add(reader, self, (text_split){.kind = TEXT_SPLIT_GRAMMAR, .grammar = text_gpt2_word});
    }
    add(reader, self, (text_split){.kind = TEXT_SPELL_BYTES});
}

static void read_split(text_reader *reader, text_splitter *self, const json_t *part) {
    text_split step = {.pattern = text_read_pattern(reader, part),
                       .behavior = read_behavior(reader, part),
                       .is_inverted = text_read_flag(reader, part, "invert", false)};
    /* A grammar's matches cover the text, so these two mean the same. */
    bool keeps_matches = step.behavior == (step.is_inverted ? TEXT_REMOVED : TEXT_ISOLATED);
    step.grammar = step.pattern.regex ? text_find_grammar(step.pattern.source) : NULL;
    step.kind = step.grammar && keeps_matches ? TEXT_SPLIT_GRAMMAR : TEXT_SPLIT_PATTERN;
    add(reader, self, step);
}

static void read_fixed_length(text_reader *reader, text_splitter *self, const json_t *part) {
    char source[32];
    uint32_t count = text_read_number(reader, part, "length", 5);
    size_t length = (size_t)snprintf(source, sizeof source, "(?s).{1,%u}", count);
    if (count > 0) {
        add(reader, self,
            (text_split){.pattern =
                             text_compile_pattern(reader, (ge_string){source, length}, false)});
    }
}

static void read_part(text_reader *reader, void *self, const char *type, const json_t *part) {
    if (text_is(type, "WhitespaceSplit")) {
        add_classes(reader, self, TEXT_SPACE, TEXT_REMOVED);
    } else if (text_is(type, "Whitespace")) {
        add_classes(reader, self, TEXT_SPACE, TEXT_REMOVED);
        add_classes(reader, self, TEXT_WORD, TEXT_CONTIGUOUS);
    } else if (text_is(type, "BertPreTokenizer")) {
        add_classes(reader, self, TEXT_SPACE, TEXT_REMOVED);
        add_classes(reader, self, TEXT_PUNCTUATION, TEXT_ISOLATED);
    } else if (text_is(type, "Punctuation")) {
        add_classes(reader, self, TEXT_PUNCTUATION, read_behavior(reader, part));
    } else if (text_is(type, "Digits")) {
        bool is_individual = text_read_flag(reader, part, "individual_digits", false);
        add_classes(reader, self, TEXT_NUMBER, is_individual ? TEXT_ISOLATED : TEXT_CONTIGUOUS);
    } else if (text_is(type, "CharDelimiterSplit")) {
        ge_string delimiter = text_read_character(reader, part, "delimiter");
        add(reader, self, (text_split){.pattern.source = delimiter, .behavior = TEXT_REMOVED});
    } else if (text_is(type, "Metaspace")) {
        read_metaspace(reader, self, part);
    } else if (text_is(type, "ByteLevel")) {
        read_byte_level(reader, self, part);
    } else if (text_is(type, "Split")) {
        read_split(reader, self, part);
    } else if (text_is(type, "FixedLength")) {
        read_fixed_length(reader, self, part);
    } else {
        text_note_lack(reader, "pre_tokenizer", type);
    }
}

/* Files of version 2 have what Metaspace and ByteLevel do to spaces as a part of its own. */
static void read_piece_normalizer(text_reader *reader, void *self, const char *type,
                                  const json_t *part) {
    if (text_is(type, "Metaspace")) {
        add(reader, self, read_marking(reader, part));
    } else if (text_is(type, "PrefixSpace")) {
        add_prefix_space(reader, self);
    } else {
        text_note_lack(reader, "piece_normalizer", type);
    }
}

/* Looks for a step that cuts at each such space, after none that could see across one. */
static bool cuts_at_spaces(const text_splitter *self) {
    ge_string space = TEXT_LITERAL(" ");
    for (const text_split *step = self->steps; step < self->steps + self->count; step++) {
        bool is_plain = text_equals(space, TEXT_LITERAL(" "));
        if (step->kind == TEXT_MARK_SPACES && is_plain &&
            (!step->classes || step->prepend == TEXT_ALWAYS)) {
            space = step->marker;
        } else if (step->kind == TEXT_SPLIT_PATTERN) {
            return !step->pattern.regex && !step->is_inverted &&
                   step->behavior == TEXT_MERGED_WITH_NEXT &&
                   text_equals(step->pattern.source, space);
        } else if (step->kind == TEXT_SPLIT_GRAMMAR || step->classes == TEXT_SPACE) {
            return is_plain && step->kind != TEXT_MARK_SPACES;
        } else if (step->kind != TEXT_SPLIT_CLASSES || !is_plain) {
            return false;
        }
    }
    return false;
}

static void note_byte_level(text_reader *reader, void *found, const char *type,
                            const json_t *part) {
    (void)reader, (void)part;
    *(bool *)found |= text_is(type, "ByteLevel");
}

bool text_is_byte_level(text_reader *reader) {
    const json_t *model = text_field(reader->root, "model");
    bool is_found = text_read_flag(reader, model, "byte_level", false);
    text_read_parts(reader, text_field(reader->root, "pre_tokenizer"), "pretokenizers",
                    note_byte_level, &is_found);
    return is_found && text_is(text_model_type(model), "BPE");
}

void text_read_splitter(text_reader *reader, const text_model *model, text_splitter *splitter) {
    const json_t *root = reader->root;
    splitter->model = model;
    text_read_parts(reader, text_field(root, "piece_normalizer"), "normalizers",
                    read_piece_normalizer, splitter);
    text_read_parts(reader, text_field(root, "pre_tokenizer"), "pretokenizers", read_part,
                    splitter);
    if (text_read_flag(reader, text_field(root, "model"), "byte_level", false)) {
        add(reader, splitter, (text_split){.kind = TEXT_SPELL_BYTES});
    }
    int last = splitter->count - 1;
    splitter->spells_bytes = last >= 0 && splitter->steps[last].kind == TEXT_SPELL_BYTES;
    splitter->count -= splitter->spells_bytes;
    splitter->cuts_at_spaces = cuts_at_spaces(splitter);
    for (int i = 0; i < splitter->count; i++) {
        splitter->marks_first |= splitter->steps[i].prepend == TEXT_FIRST;
    }
    /* Llama and Gemma merge a whole text as one word, in which nothing could be cached. */
    const text_bpe *bpe = model->bpe;
    if (bpe && !splitter->cuts_at_spaces && !splitter->spells_bytes && !bpe->ignores_merges &&
        !bpe->prefix.length && !bpe->suffix.length) {
        add(reader, splitter, (text_split){.kind = TEXT_SPLIT_UNJOINED});
    }
}
