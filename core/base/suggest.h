/* "Did you mean" for a mistyped name. */
#ifndef GE_CORE_BASE_SUGGEST_H
#define GE_CORE_BASE_SUGGEST_H

#include "error.h"

/* Finds the candidate that a mistyped word most likely means. */
typedef struct ge_suggestion {
    const char *word;
    const char *best; /* NULL while nothing is close */
    size_t distance;
} ge_suggestion;

void ge_suggestion_consider(ge_suggestion *suggestion, const char *candidate);
/* Appends "; did you mean 'X'?" if there is an X, and says so if only the letter case differs. */
void ge_error_suggest(ge_error *error, const ge_suggestion *suggestion);

#endif
