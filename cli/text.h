/* Writes text from models and files so that it stays text, in a terminal and in JSON. */
#ifndef CLI_TEXT_H
#define CLI_TEXT_H

#include <stdio.h>

/* Control characters and bytes that are not UTF-8 become \xNN. Returns the columns used. */
int print_text(FILE *stream, const char *text);
/* The same to standard output, followed by spaces up to `width` and at least one. */
void print_column(const char *text, int width);
/* With its quotes. A byte that is not UTF-8 becomes U+FFFD, and NULL becomes null. */
void print_json_string(FILE *stream, const char *text);

#endif
