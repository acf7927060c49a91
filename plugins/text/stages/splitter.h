/* A tokenizer's pre-tokenisers, which cut normalised text into the words that its model sees. */
#ifndef TEXT_SPLITTER_H
#define TEXT_SPLITTER_H

#include "base/pattern.h"
#include "models/model.h"

/* What becomes of the matches of a pattern, in the order of the names in a file. */
typedef enum text_behavior {
    TEXT_ISOLATED,
    TEXT_REMOVED,
    TEXT_MERGED_WITH_PREVIOUS,
    TEXT_MERGED_WITH_NEXT,
    TEXT_CONTIGUOUS
} text_behavior;

typedef enum text_prepend { TEXT_ALWAYS, TEXT_FIRST, TEXT_NEVER } text_prepend;

/* A regular expression of well-known models, as code. Returns the end of the word at `at`. */
typedef size_t (*text_grammar)(ge_string text, size_t at);

typedef struct text_split {
    enum {
        TEXT_SPLIT_PATTERN,
        TEXT_SPLIT_CLASSES, /* each character of `classes` is a match */
        TEXT_SPLIT_GRAMMAR,
        TEXT_SPLIT_UNJOINED, /* cuts before a space or its stand-in, where no merge would notice */
        TEXT_MARK_SPACES,    /* puts `marker` for each space, or for each run of `classes` */
        TEXT_SPELL_BYTES
    } kind;
    text_behavior behavior;
    bool is_inverted;
    text_pattern pattern;
    unsigned classes;
    text_grammar grammar;
    ge_string marker;
    text_prepend prepend;
} text_split;

typedef struct text_splitter {
    text_split steps[TEXT_MOST_STEPS];
    int count;
    const text_model *model;
    bool spells_bytes; /* is left for the taker of the words to do */
    bool marks_first;  /* the start of a text is treated apart */
    /* A single space between other characters starts a word, whatever else is around. */
    bool cuts_at_spaces;
} text_splitter;

/* One thread's use of a splitter. */
typedef struct text_splitting {
    text_work *work;
    const text_splitter *splitter;
    void (*take_word)(void *context, ge_string word);
    void *context;
    text_buffer buffers[TEXT_MOST_STEPS];
} text_splitting;

void text_read_splitter(text_reader *reader, const text_model *model, text_splitter *splitter);
/* Whether the file's model is BPE on bytes. */
bool text_is_byte_level(text_reader *reader);
/* The `prepend_scheme` of a Metaspace, or what older files have in its place. */
text_prepend text_read_prepend(text_reader *reader, const json_t *part);

/* Passes each word of `text` on, in order. `is_first` says that nothing comes before it. */
void text_split_words(text_splitting *splitting, ge_string text, bool is_first);

/* The code for this regular expression, or NULL. */
text_grammar text_find_grammar(ge_string source);
size_t text_gpt2_word(ge_string text, size_t at);

#endif
