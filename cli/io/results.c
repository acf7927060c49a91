/* Outputs in full, as a summary, or as their highest scores. */
#include "io.h"

#include <math.h>

#define DEFAULT_TOP 5
#define MAX_WHOLE 128 /* elements */
#define EDGE_ITEMS 3
#define LINE_WIDTH 80

bool results_choose_style(result_style *style, const options *arguments, ge_error *error) {
    style->top = arguments->top ? arguments->top : arguments->labels ? DEFAULT_TOP : 0;
    return !arguments->labels || labels_read(&style->labels, arguments->labels, error);
}

void results_clear_style(result_style *style) {
    labels_clear(&style->labels);
    free(style->best);
}

/* The classes lie along the last axis that is longer than 1, as in [1, 1000, 1, 1]. */
static int64_t class_count(const ge_tensor *tensor) {
    for (int32_t axis = tensor->rank - 1; axis >= 0; axis--) {
        if (tensor->shape[axis] != 1) {
            return tensor->shape[axis];
        }
    }
    return 1;
}

/* The number of classes that the labels fit best among the outputs, or 0. */
static int64_t labelled_classes(const ge_model *model, const ge_tensor *outputs,
                                const label_list *labels) {
    int64_t best = 0;
    int64_t least_distance = INT64_MAX;
    for (size_t i = 0; labels->path && i < ge_model_output_count(model); i++) {
        int64_t classes = class_count(&outputs[i]);
        label_view view = labels_for(labels, classes);
        if (classes > 1 && view.table && view.distance < least_distance) {
            best = classes;
            least_distance = view.distance;
        }
    }
    return best;
}

static bool is_ranked(const ge_tensor *tensor, const result_style *style, int64_t labelled) {
    int64_t classes = class_count(tensor);
    return style->top && classes > 1 && (!style->labels.path || classes == labelled);
}

bool results_check_labels(const ge_model *model, const ge_tensor *outputs,
                          const result_style *style, ge_error *error) {
    const label_list *labels = &style->labels;
    if (!labels->path || !ge_model_output_count(model) ||
        labelled_classes(model, outputs, labels)) {
        return true;
    }
    int64_t count = labels_count(labels);
    size_t nearest = 0;
    for (size_t i = 1; i < ge_model_output_count(model); i++) {
        int64_t distance = llabs(class_count(&outputs[i]) - count);
        if (distance < llabs(class_count(&outputs[nearest]) - count)) {
            nearest = i;
        }
    }
    return labels_fail(labels, class_count(&outputs[nearest]),
                       ge_model_output(model, nearest)->name, error);
}

static const score *rank_row(const ge_port *port, const ge_tensor *tensor, int64_t row,
                             int64_t count, result_style *style) {
    if (count > style->best_count) {
        style->best = reallocate(style->best, count, sizeof *style->best);
        style->best_count = count;
    }
    ge_tensor vector = {.type = tensor->type, .rank = 1, .shape = {class_count(tensor)}};
    vector.data = (char *)tensor->data + row * ge_tensor_bytes(&vector);
    rank_scores(port, &vector, count, style->best);
    return style->best;
}

static void print_json_number(FILE *stream, ge_type type, long double value) {
    if (isfinite(value)) {
        fputs(number_text(type, value).text, stream);
    } else {
        fputs(isnan(value) ? "\"NaN\"" : value > 0 ? "\"Infinity\"" : "\"-Infinity\"", stream);
    }
}

/* As members of a JSON array if there is a `json` stream, or else as lines for people. */
static void print_ranking(FILE *json, const ge_port *port, const ge_tensor *tensor,
                          result_style *style) {
    int64_t classes = class_count(tensor);
    int64_t rows = ge_tensor_count(tensor) / classes;
    label_view names = labels_for(&style->labels, classes);
    int64_t count = style->top < classes ? style->top : classes;
    for (int64_t row = 0; row < rows; row++) {
        const score *scores = rank_row(port, tensor, row, count, style);
        if (!json && rows > 1) {
            printf("  row %" PRId64 "\n", row);
        }
        for (int64_t place = 0; place < count; place++) {
            const score *next = &scores[place];
            const char *name = label_of(names, next->index);
            if (json) {
                print_integer(json, row || place ? ", {\"row\": " : "{\"row\": ", row);
                print_integer(json, ", \"index\": ", next->index);
                fputs(", \"score\": ", json);
                print_json_number(json, tensor->type == GE_FLOAT32 ? GE_FLOAT32 : GE_FLOAT64,
                                  next->value);
                print_json_string(json, ", \"label\": ", name);
                fputc('}', json);
            } else {
                bool is_tiny = next->value != 0 && fabs(next->value) < 1e-4;
                printf(is_tiny ? "%7" PRId64 "  %9.2e%s" : "%7" PRId64 "  %9.6f%s", next->index,
                       next->value, name ? "  " : "");
                print_text(stdout, name ? name : "");
                putchar('\n');
            }
        }
    }
}

/* Nests brackets as a literal does, with a line for each innermost row. */
static void print_whole(const ge_tensor *tensor) {
    int column = printf("  ");
    for (int64_t i = 0, count = ge_tensor_count(tensor); i < count; i++) {
        int starting = 0; /* how many axes start anew at this element */
        for (int64_t block = 1; starting < tensor->rank; starting++) {
            block *= tensor->shape[tensor->rank - 1 - starting];
            if (i % block != 0) {
                break;
            }
        }
        if (i > 0) {
            printf("%.*s,", starting, "]]]]]]]]]]");
            bool breaks = starting > 0 || column > LINE_WIDTH - 16;
            column = breaks ? printf("\n%*s", 2 + tensor->rank - starting, "")
                            : column + printf(" ") + 1;
        }
        column += printf("%.*s%s", starting, "[[[[[[[[[[",
                         number_text(tensor->type, element_value(tensor, i)).text);
    }
    printf("%.*s\n", tensor->rank, "]]]]]]]]]]");
}

static void print_summary(const ge_tensor *tensor) {
    int64_t count = ge_tensor_count(tensor);
    long double least = INFINITY;
    long double most = -INFINITY;
    long double sum = 0;
    int64_t nans = 0;
    fputs("  [", stdout);
    for (int64_t i = 0; i < count; i++) {
        long double value = element_value(tensor, i);
        if (i < EDGE_ITEMS || i >= count - EDGE_ITEMS) {
            printf("%s%s",
                   i == 0                    ? ""
                   : i == count - EDGE_ITEMS ? ", ..., "
                                             : ", ",
                   number_text(tensor->type, value).text);
        }
        nans += !!isnan(value);
        least = value < least ? value : least;
        most = value > most ? value : most;
        sum += isnan(value) ? 0 : value;
    }
    printf("]\n  %" PRId64 " values", count);
    if (nans < count) {
        printf(", min %s, max %s, mean %.6Lg", number_text(tensor->type, least).text,
               number_text(tensor->type, most).text, sum / (count - nans));
    }
    if (nans) {
        printf(", %" PRId64 " nan", nans);
    }
    putchar('\n');
}

void results_print(const ge_model *model, const ge_tensor *outputs, result_style *style) {
    int64_t labelled = labelled_classes(model, outputs, &style->labels);
    for (size_t i = 0; i < ge_model_output_count(model); i++) {
        const ge_port *port = ge_model_output(model, i);
        const ge_tensor *tensor = &outputs[i];
        print_coloured(stdout, BOLD, port->name);
        printf(": %s\n", ge_tensor_text(tensor).text);
        if (style->files && style->files[i]) {
            fputs("  saved as ", stdout);
            print_text(stdout, style->files[i]);
            putchar('\n');
        } else if (ge_tensor_count(tensor) == 0) {
            puts("  []");
        } else if (is_ranked(tensor, style, labelled)) {
            print_ranking(NULL, port, tensor, style);
        } else if (ge_tensor_count(tensor) <= MAX_WHOLE) {
            print_whole(tensor);
        } else {
            print_summary(tensor);
        }
    }
}

void results_print_json(FILE *stream, const ge_model *model, const ge_tensor *outputs,
                        result_style *style) {
    int64_t labelled = labelled_classes(model, outputs, &style->labels);
    fputs("\"outputs\": [", stream);
    for (size_t i = 0, printed = 0; i < ge_model_output_count(model); i++) {
        if (style->files && style->files[i]) {
            continue;
        }
        const ge_port *port = ge_model_output(model, i);
        const ge_tensor *tensor = &outputs[i];
        print_json_string(stream, printed++ ? ", {\"name\": " : "{\"name\": ", port->name);
        fputs(", \"type\": \"", stream);
        fputs(ge_type_name(tensor->type), stream);
        fputs("\", \"shape\": [", stream);
        for (int32_t axis = 0; axis < tensor->rank; axis++) {
            print_integer(stream, axis ? ", " : "", tensor->shape[axis]);
        }
        if (is_ranked(tensor, style, labelled)) {
            fputs("], \"top\": [", stream);
            print_ranking(stream, port, tensor, style);
        } else {
            fputs("], \"values\": [", stream);
            for (int64_t k = 0, count = ge_tensor_count(tensor); k < count; k++) {
                fputs(k ? ", " : "", stream);
                print_json_number(stream, tensor->type, element_value(tensor, k));
            }
        }
        fputs("]}", stream);
    }
    fputc(']', stream);
}
