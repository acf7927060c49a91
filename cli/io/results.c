/* Outputs in full, as a summary, or as their highest scores. */
#include "io.h"

#include <math.h>

#define DEFAULT_TOP 5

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
    bool has_scores = tensor->type != GE_STRING && !ge_type_is_container(tensor->type);
    for (int32_t axis = tensor->rank - 1; has_scores && axis >= 0; axis--) {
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

static void print_saved(const ge_tensor *tensor, const char *path) {
    char *place = describe_saved(tensor, path);
    fputs(place ? "  saved as " : "  empty, so nothing was saved", stdout);
    print_text(stdout, place ? place : "");
    putchar('\n');
    free(place);
}

void results_print(const ge_model *model, const ge_tensor *outputs, result_style *style) {
    int64_t labelled = labelled_classes(model, outputs, &style->labels);
    for (size_t i = 0; i < ge_model_output_count(model); i++) {
        const ge_port *port = ge_model_output(model, i);
        const ge_tensor *tensor = &outputs[i];
        if (style->is_shown && style->is_shown[i] && !(style->files && style->files[i])) {
            continue;
        }
        print_coloured(stdout, BOLD, port->name);
        printf(": %s\n", ge_tensor_text(tensor).text);
        if (style->files && style->files[i]) {
            print_saved(tensor, style->files[i]);
        } else if (ge_tensor_count(tensor) > 0 && is_ranked(tensor, style, labelled)) {
            print_ranking(NULL, port, tensor, style);
        } else {
            print_values(tensor, 2);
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
        fputs(", ", stream);
        print_json_form(stream, tensor);
        if (is_ranked(tensor, style, labelled)) {
            fputs(", \"top\": [", stream);
            print_ranking(stream, port, tensor, style);
            fputc(']', stream);
        } else {
            print_json_values(stream, tensor);
        }
        fputc('}', stream);
    }
    fputc(']', stream);
}
