/* Prints the elements of a tensor, and the items of a container, for people or as JSON. */
#include "io.h"

#include <math.h>

#define MAX_WHOLE 128 /* elements */
#define MAX_WHOLE_ITEMS 16
#define EDGE_ITEMS 3
#define LINE_WIDTH 80

/* Returns the columns used. A string takes the rest of its line. */
static int print_element(const ge_tensor *tensor, int64_t index) {
    if (tensor->type == GE_STRING) {
        ge_string string = ((const ge_string *)tensor->data)[index];
        print_quoted(stdout, string);
        return string.length < 12 ? (int)string.length + 2 : LINE_WIDTH;
    }
    return printf("%s", number_text(tensor->type, element_value(tensor, index)).text);
}

/* Nests brackets as a literal does, with a line for each innermost row. */
static void print_whole(const ge_tensor *tensor, int indent) {
    int column = printf("%*s", indent, "");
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
            column = breaks ? printf("\n%*s", indent + tensor->rank - starting, "")
                            : column + printf(" ") + 1;
        }
        column += printf("%.*s", starting, "[[[[[[[[[[");
        column += print_element(tensor, i);
    }
    printf("%.*s\n", tensor->rank, "]]]]]]]]]]");
}

static void print_statistics(const ge_tensor *tensor) {
    int64_t count = ge_tensor_count(tensor);
    long double least = INFINITY;
    long double most = -INFINITY;
    long double sum = 0;
    int64_t nans = 0;
    for (int64_t i = 0; i < count; i++) {
        long double value = element_value(tensor, i);
        nans += !!isnan(value);
        least = value < least ? value : least;
        most = value > most ? value : most;
        sum += isnan(value) ? 0 : value;
    }
    if (nans < count) {
        printf(", min %s, max %s, mean %.6Lg", number_text(tensor->type, least).text,
               number_text(tensor->type, most).text, sum / (count - nans));
    }
    if (nans) {
        printf(", %" PRId64 " nan", nans);
    }
}

static void print_summary(const ge_tensor *tensor, int indent) {
    int64_t count = ge_tensor_count(tensor);
    printf("%*s[", indent, "");
    for (int64_t i = 0; i < 2 * EDGE_ITEMS; i++) {
        fputs(i == 0 ? "" : i == EDGE_ITEMS ? ", ..., " : ", ", stdout);
        print_element(tensor, i < EDGE_ITEMS ? i : count - 2 * EDGE_ITEMS + i);
    }
    printf("]\n%*s%" PRId64 " values", indent, "", count);
    if (tensor->type != GE_STRING) {
        print_statistics(tensor);
    }
    putchar('\n');
}

static void print_items(const ge_tensor *container, int indent) {
    int64_t length = ge_container_length(container);
    bool is_optional = container->type & GE_OPTIONAL;
    if (length == 0) {
        printf("%*s%s\n", indent, "", is_optional ? "none" : "no items");
    }
    ge_tensor item;
    for (int64_t i = 0, offset = 0; ge_container_next(container, &offset, &item); i++) {
        if (length <= MAX_WHOLE_ITEMS || i < EDGE_ITEMS || i >= length - EDGE_ITEMS) {
            printf("%*s", indent, "");
            if (!is_optional) {
                printf("%" PRId64 ": ", i);
            }
            puts(ge_tensor_text(&item).text);
            print_values(&item, indent + 2);
        } else if (i == EDGE_ITEMS) {
            printf("%*s...\n", indent, "");
        }
    }
}

void print_values(const ge_tensor *tensor, int indent) {
    if (ge_type_is_container(tensor->type)) {
        print_items(tensor, indent);
    } else if (ge_tensor_count(tensor) == 0) {
        printf("%*s[]\n", indent, "");
    } else if (ge_tensor_count(tensor) <= MAX_WHOLE) {
        print_whole(tensor, indent);
    } else {
        print_summary(tensor, indent);
    }
}

void print_json_number(FILE *stream, ge_type type, long double value) {
    if (isfinite(value)) {
        fputs(number_text(type, value).text, stream);
    } else {
        fputs(isnan(value) ? "\"NaN\"" : value > 0 ? "\"Infinity\"" : "\"-Infinity\"", stream);
    }
}

void print_json_form(FILE *stream, const ge_tensor *tensor) {
    if (ge_type_is_container(tensor->type)) {
        print_json_string(stream, "\"type\": ", ge_type_text(tensor->type).text);
        return;
    }
    fputs("\"type\": \"", stream);
    fputs(ge_type_name(tensor->type), stream);
    fputs("\", \"shape\": [", stream);
    for (int32_t axis = 0; axis < tensor->rank; axis++) {
        print_integer(stream, axis ? ", " : "", tensor->shape[axis]);
    }
    fputc(']', stream);
}

static void print_json_items(FILE *stream, const ge_tensor *container) {
    fputs(", \"items\": [", stream);
    ge_tensor item;
    for (int64_t i = 0, offset = 0; ge_container_next(container, &offset, &item); i++) {
        fputs(i ? ", {" : "{", stream);
        print_json_form(stream, &item);
        print_json_values(stream, &item);
        fputc('}', stream);
    }
    fputc(']', stream);
}

void print_json_values(FILE *stream, const ge_tensor *tensor) {
    if (ge_type_is_container(tensor->type)) {
        print_json_items(stream, tensor);
        return;
    }
    fputs(", \"values\": [", stream);
    for (int64_t i = 0, count = ge_tensor_count(tensor); i < count; i++) {
        fputs(i ? ", " : "", stream);
        if (tensor->type == GE_STRING) {
            print_quoted(stream, ((const ge_string *)tensor->data)[i]);
        } else {
            print_json_number(stream, tensor->type, element_value(tensor, i));
        }
    }
    fputc(']', stream);
}
