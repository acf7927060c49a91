/* Finds the word that a mistyped one most likely means. */
#include "suggest.h"

#include <strings.h>

enum { LONGEST_WORD = 64 };

static int lower(char letter) {
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

static size_t least(size_t a, size_t b) {
    return a < b ? a : b;
}

/* Edits between two words, whatever their letter case. Swapping neighbours is one edit. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length) {
    size_t rows[3][LONGEST_WORD + 1] = {{0}};
    for (size_t i = 0; i <= a_length; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3];
        for (size_t j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                row[j] = i + j;
                continue;
            }
            row[j] = least(least(above[j], row[j - 1]) + 1,
                           above[j - 1] + (lower(a[i - 1]) != lower(b[j - 1])));
            if (i > 1 && j > 1 && lower(a[i - 1]) == lower(b[j - 2]) &&
                lower(a[i - 2]) == lower(b[j - 1])) {
                row[j] = least(row[j], rows[(i + 1) % 3][j - 2] + 1);
            }
        }
    }
    return rows[a_length % 3][b_length];
}

void ge_suggestion_consider(ge_suggestion *suggestion, const char *candidate) {
    size_t word_length = strlen(suggestion->word);
    size_t length = candidate ? strlen(candidate) : 0;
    if (length == 0 || length > LONGEST_WORD || word_length > LONGEST_WORD) {
        return;
    }
    size_t distance = edit_distance(suggestion->word, word_length, candidate, length);
    size_t shorter = least(length, word_length);
    bool is_prefix = shorter >= 3 && strncasecmp(candidate, suggestion->word, shorter) == 0;
    if ((!is_prefix && distance > (word_length + 2) / 3) || distance >= length) {
        return;
    }
    /* Ties go by the alphabet, so that the order of candidates does not matter. */
    if (!suggestion->best || distance < suggestion->distance ||
        (distance == suggestion->distance && strcmp(candidate, suggestion->best) < 0)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}

void ge_error_suggest(ge_error *error, const ge_suggestion *suggestion) {
    if (suggestion->best) {
        ge_error_append(error, "; %sdid you mean '%s'?",
                        suggestion->distance == 0 ? "letter case matters: " : "", suggestion->best);
    }
}
