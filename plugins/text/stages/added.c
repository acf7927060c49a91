/* Reads added tokens, and finds them in a text. */
#include "stages/added.h"

#include "base/characters.h"

static size_t next_candidate(const text_matcher *matcher, ge_string text, size_t at) {
    if (matcher->first_byte_count == 1) {
        const char *found = memchr(text.text + at, matcher->first_byte, text.length - at);
        return found ? (size_t)(found - text.text) : text.length;
    }
    while (at < text.length && !matcher->is_first_byte[(uint8_t)text.text[at]]) {
        at++;
    }
    return at;
}

static bool is_single_word(ge_string text, size_t start, size_t end) {
    return !(start > 0 && text_classes(text_previous(text, &start)) & TEXT_WORD) &&
           !(end < text.length && text_classes(text_next(text, &end)) & TEXT_WORD);
}

uint32_t text_find_added(const text_matcher *matcher, ge_string text, size_t from, size_t span[2]) {
    for (size_t at = from;
         matcher->first_byte_count && (at = next_candidate(matcher, text, at)) < text.length;
         at++) {
        size_t end = at;
        uint32_t index = text_trie_longest(&matcher->trie, TEXT_ROOT, text, &end);
        const text_added_token *token = index == TEXT_NO_ID ? NULL : &matcher->tokens[index];
        if (token && (!token->is_single_word || is_single_word(text, at, end))) {
            ge_string before = text_slice(text, from, at);
            span[0] =
                token->strips_left ? from + text_skip_back(before, at - from, TEXT_SPACE) : at;
            span[1] = token->strips_right ? text_skip(text, end, TEXT_SPACE) : end;
            return token->id;
        }
    }
    span[0] = span[1] = text.length;
    return TEXT_NO_ID;
}

/* `contents` is room for a string for each token. */
static void build_matcher(text_reader *reader, const text_added *added, bool is_normalized,
                          ge_string *contents, text_matcher *matcher) {
    for (size_t i = 0; i < added->count; i++) {
        const text_added_token *token = &added->tokens[i];
        contents[i] = token->is_normalized == is_normalized ? token->content : TEXT_LITERAL("");
        uint8_t first = (uint8_t)contents[i].text[0];
        if (contents[i].length && !matcher->is_first_byte[first]) {
            matcher->is_first_byte[first] = true;
            matcher->first_byte = first;
            matcher->first_byte_count++;
        }
    }
    matcher->tokens = added->tokens;
    text_trie_build(&reader->work, contents, added->count, &matcher->trie);
}

static bool has_single_space(ge_string text) {
    for (size_t i = 0; i < text.length; i++) {
        if (text.text[i] == ' ' && !(i > 0 && text.text[i - 1] == ' ') &&
            !(i + 1 < text.length && text.text[i + 1] == ' ')) {
            return true;
        }
    }
    return false;
}

static text_added_token read_token(text_reader *reader, const json_t *entry) {
    bool is_special = text_read_flag(reader, entry, "special", false);
    return (text_added_token){.content = text_read_string(reader, entry, "content", NULL),
                              .id = TEXT_NO_ID,
                              .is_special = is_special,
                              .is_normalized =
                                  text_read_flag(reader, entry, "normalized", !is_special),
                              .is_single_word = text_read_flag(reader, entry, "single_word", false),
                              .strips_left = text_read_flag(reader, entry, "lstrip", false),
                              .strips_right = text_read_flag(reader, entry, "rstrip", false)};
}

/* As in the package, the ids in the file do not count. A token has the model's id for its text, or
 * the next after the model's. If it is listed twice, the later entry's flags hold. */
static void number_tokens(text_reader *reader, const text_vocabulary *vocabulary,
                          const ge_string *contents, text_added *added) {
    text_trie latest;
    text_trie_build(&reader->work, contents, added->count, &latest);
    for (uint32_t id = 0; added->count > 0 && id < vocabulary->id_limit; id++) {
        uint32_t index = text_trie_find(&latest, vocabulary->tokens[id]);
        if (index != TEXT_NO_ID) {
            added->tokens[index].id = id;
        }
    }
    uint32_t next_id = vocabulary->count;
    for (size_t i = 0; i < added->count && text_reader_is_ok(reader); i++) {
        size_t last = contents[i].length ? text_trie_find(&latest, contents[i]) : i;
        text_added_token *token = &added->tokens[last];
        if (token->id == TEXT_NO_ID && contents[i].length) {
            token->id = next_id++;
        }
        added->tokens[i].content.length = last == i ? contents[i].length : 0;
    }
}

void text_read_added(text_reader *reader, const text_vocabulary *vocabulary,
                     const text_normalizer *normalizer, text_added *added) {
    const json_t *list = text_field(reader->root, "added_tokens");
    if (list && !json_is_array(list)) {
        text_refuse(reader, "'added_tokens' must be a list");
    }
    added->tokens = text_allocate(&reader->work, json_array_size(list) * sizeof *added->tokens);
    ge_string *contents = text_allocate(&reader->work, json_array_size(list) * sizeof *contents);
    added->count = contents ? json_array_size(list) : 0;
    for (size_t i = 0; i < added->count; i++) {
        added->tokens[i] = read_token(reader, json_array_get(list, i));
        contents[i] = added->tokens[i].content;
    }
    number_tokens(reader, vocabulary, contents, added);
    added->is_local = true;
    text_buffer buffers[3] = {0};
    for (size_t i = 0; i < added->count; i++) {
        text_added_token *token = &added->tokens[i];
        if (token->is_normalized && normalizer->count) {
            token->content = text_keep(
                &reader->work, text_normalize(&reader->work, normalizer, token->content, buffers));
        }
        added->is_local &= !token->strips_right && !has_single_space(token->content);
    }
    build_matcher(reader, added, false, contents, &added->raw);
    build_matcher(reader, added, true, contents, &added->normalized);
}
