/* Finds the flag, subcommand or name that a mistyped word most likely means. */
#ifndef CLI_SUPPORT_SUGGEST_H
#define CLI_SUPPORT_SUGGEST_H

#include <stddef.h>

/* Start it with only `word` set. */
typedef struct suggestion {
    const char *word;
    char hint[96]; /* "; did you mean 'X'?", or empty while nothing is close */
    size_t distance;
} suggestion;

void suggestion_consider(suggestion *nearest, const char *candidate);

#endif
