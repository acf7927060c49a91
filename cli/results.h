/* Prints the outputs of a run, for people or as JSON. */
#ifndef CLI_RESULTS_H
#define CLI_RESULTS_H

#include "job.h"
#include "labels.h"

typedef struct result_style {
    int64_t top; /* 0 shows the values */
    label_list labels;
} result_style;

/* Reads --top and --labels. Clear the labels even on failure. */
bool results_choose_style(result_style *style, const options *arguments, ge_error *error);
/* Fails if there are labels that fit none of the outputs. */
bool results_check_labels(const job *work, const result_style *style, ge_error *error);
void results_print(const job *work, const result_style *style);
/* Prints the member "outputs" of a JSON object. */
void results_print_json(FILE *stream, const job *work, const result_style *style);

#endif
