/* Picks the kind of a model, and holds the two simple ones: WordLevel and WordPiece. */
#include "models/model.h"

void text_append_unknown(text_work *work, const text_model *model, text_buffer *ids) {
    if (model->unknown == TEXT_NO_ID) {
        text_fail(work, "the text needs the unknown token, which the tokenizer's vocabulary lacks");
    }
    text_append_number(work, ids, model->unknown);
}

static void encode_whole(text_work *work, const text_model *model, ge_string word,
                         text_buffer *scratch, text_buffer *ids) {
    (void)scratch;
    uint32_t id = text_trie_find(&model->vocabulary.trie, word);
    if (id == TEXT_NO_ID) {
        text_append_unknown(work, model, ids);
    } else {
        text_append_number(work, ids, id);
    }
}

static bool has_more_characters(ge_string word, size_t most) {
    size_t count = 0;
    for (size_t i = 0; word.length > most && i < word.length; i++) {
        count += !text_is_continuation(word.text[i]);
    }
    return count > most;
}

/* Takes the longest token again and again. If none fits at some point, the word is unknown. */
static void encode_pieces(text_work *work, const text_model *model, ge_string word,
                          text_buffer *scratch, text_buffer *ids) {
    (void)scratch;
    size_t before = ids->length, at = 0;
    bool is_known = !has_more_characters(word, model->wordpiece.most_characters);
    while (is_known && at < word.length && !text_should_stop(work, 8)) {
        text_walk walk = at ? model->wordpiece.continuation : TEXT_ROOT;
        uint32_t id = text_trie_longest(&model->vocabulary.trie, walk, word, &at);
        text_append_number(work, ids, id);
        is_known = id != TEXT_NO_ID;
    }
    if (!is_known) {
        ids->length = before;
        text_append_unknown(work, model, ids);
    }
}

static void read_wordpiece(text_reader *reader, const json_t *json, text_model *model) {
    const char *limit = "max_input_chars_per_word";
    model->encode = encode_pieces;
    model->wordpiece.most_characters =
        text_read_number(reader, json, limit, json_object_get(json, limit) ? INT32_MAX : 100);
    model->wordpiece.continuation = TEXT_ROOT;
    text_trie_follow(&model->vocabulary.trie, &model->wordpiece.continuation,
                     text_read_string(reader, json, "continuing_subword_prefix", "##"));
}

const char *text_model_type(const json_t *model) {
    if (text_field(model, "type")) {
        return text_json_string(text_field(model, "type")).text;
    }
    return text_field(model, "merges")                      ? "BPE"
           : text_field(model, "continuing_subword_prefix") ? "WordPiece"
           : json_is_array(text_field(model, "vocab"))      ? "Unigram"
                                                            : "WordLevel";
}

void text_read_model(text_reader *reader, const json_t *json, text_model *model) {
    text_vocabulary *vocabulary = &model->vocabulary;
    text_read_vocabulary(reader, json, vocabulary);
    text_trie_build(&reader->work, vocabulary->tokens, vocabulary->id_limit, &vocabulary->trie);
    text_read_byte_ids(reader, json, &model->vocabulary, model->byte_ids);
    model->unknown =
        text_trie_find(&model->vocabulary.trie, text_read_string(reader, json, "unk_token", ""));
    const char *type = text_model_type(json);
    if (text_is(type, "BPE")) {
        text_read_bpe(reader, json, model);
    } else if (text_is(type, "Unigram")) {
        text_read_unigram(reader, json, model);
    } else if (text_is(type, "WordPiece")) {
        read_wordpiece(reader, json, model);
    } else if (text_is(type, "WordLevel")) {
        model->encode = encode_whole;
    } else {
        text_note_lack(reader, "model", type);
    }
}
