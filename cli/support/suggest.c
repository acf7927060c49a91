/* Suggestions by edit distance. */
#include "suggest.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

/* Whether at most `edits` insertions, deletions, changes and swaps turn `a` into `b`. */
static bool is_within(const char *a, const char *b, size_t edits) {
    while (*a && tolower((unsigned char)*a) == tolower((unsigned char)*b)) {
        a++;
        b++;
    }
    if (!*a || !*b) {
        return strlen(a) + strlen(b) <= edits;
    }
    if (edits-- == 0) {
        return false;
    }
    return is_within(a + 1, b, edits) || is_within(a, b + 1, edits) ||
           is_within(a + 1, b + 1, edits) ||
           (a[0] == b[1] && a[1] == b[0] && is_within(a + 2, b + 2, edits));
}

void suggestion_consider(suggestion *nearest, const char *candidate) {
    const char *typed = nearest->word + strspn(nearest->word, "-");
    const char *known = candidate + strspn(candidate, "-");
    size_t length = strlen(typed);
    size_t allowed = length < 2 ? 0 : length < 5 ? 1 : 2;
    size_t distance = 0;
    while (distance <= allowed && !is_within(typed, known, distance)) {
        distance++;
    }
    bool is_close = distance <= allowed || (length >= 3 && strstr(known, typed));
    if (is_close && (!nearest->hint[0] || distance < nearest->distance)) {
        nearest->distance = distance;
        snprintf(nearest->hint, sizeof nearest->hint, "; did you mean '%.72s'?", candidate);
    }
}
