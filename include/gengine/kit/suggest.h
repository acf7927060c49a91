/* "Did you mean": finds the candidate that a mistyped word most likely means. */
#ifndef GENGINE_KIT_SUGGEST_H
#define GENGINE_KIT_SUGGEST_H

#include "base.h"

enum { GE_LONGEST_SUGGESTION = 64 };

/* Start it with `word`, and perhaps `is_from_menu`. */
typedef struct ge_suggestion {
    const char *word;
    /* For a short list in a fixed order, such as flags: it allows at most two edits, "dir" may
     * mean "output-dir", and the earlier candidate wins a tie. */
    bool is_from_menu;
    const char *best; /* NULL while nothing is close */
    int64_t distance;
} ge_suggestion;

/* Ignores the case of ASCII letters, in every locale. */
static inline bool ge_same_letter(char a, char b) {
    return a == b || ((a ^ b) == 0x20 && (a | 0x20) >= 'a' && (a | 0x20) <= 'z');
}

/* Edits between two words of at most GE_LONGEST_SUGGESTION bytes, whatever their letter case.
 * Swapping neighbours is one edit. */
static inline int64_t ge_edit_distance(const char *a, int64_t a_length, const char *b,
                                       int64_t b_length) {
    int64_t rows[3][GE_LONGEST_SUGGESTION + 1] = {{0}};
    for (int64_t i = 0; i <= a_length; i++) {
        int64_t *row = rows[i % 3];
        const int64_t *above = rows[(i + 2) % 3];
        for (int64_t j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                row[j] = i + j;
                continue;
            }
            row[j] = ge_min(ge_min(above[j], row[j - 1]) + 1,
                            above[j - 1] + !ge_same_letter(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && ge_same_letter(a[i - 1], b[j - 2]) &&
                ge_same_letter(a[i - 2], b[j - 1])) {
                row[j] = ge_min(row[j], rows[(i + 1) % 3][j - 2] + 1);
            }
        }
    }
    return rows[a_length % 3][b_length];
}

/* `candidate` may be NULL, and is not copied. The dashes that start a flag do not count. */
static inline void ge_suggestion_consider(ge_suggestion *suggestion, const char *candidate) {
    const char *typed = suggestion->word + strspn(suggestion->word, "-");
    const char *known = candidate ? candidate + strspn(candidate, "-") : "";
    int64_t typed_length = (int64_t)strlen(typed);
    int64_t length = (int64_t)strlen(known);
    if (length == 0 || ge_max(length, typed_length) > GE_LONGEST_SUGGESTION) {
        return;
    }
    int64_t distance = ge_edit_distance(typed, typed_length, known, length);
    int64_t shorter = ge_min(length, typed_length);
    int64_t common = 0;
    while (common < shorter && ge_same_letter(typed[common], known[common])) {
        common++;
    }
    bool is_menu = suggestion->is_from_menu;
    bool is_part = shorter >= 3 && (is_menu ? strstr(known, typed) != NULL : common == shorter);
    int64_t allowed = is_menu ? ge_min((typed_length + 1) / 3, 2) : (typed_length + 2) / 3;
    if ((!is_part && distance > allowed) || (!is_menu && distance >= length)) {
        return;
    }
    distance = is_menu ? ge_min(distance, allowed + 1) : distance;
    /* Other ties go by the alphabet, so that the order of a map's keys does not matter. */
    if (!suggestion->best || distance < suggestion->distance ||
        (!is_menu && distance == suggestion->distance && strcmp(candidate, suggestion->best) < 0)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}

#endif
