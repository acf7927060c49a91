/* Pairs the entries of a benchmark file with a model's outputs, and compares them. */
#include "io.h"

#include <math.h>

static bool fail_unknown(const benchmark_entry *entry, const ge_model *model, ge_error *error) {
    ge_suggestion nearest = {.word = entry->name};
    for (size_t i = 0; i < ge_model_output_count(model); i++) {
        ge_suggestion_consider(&nearest, ge_model_output(model, i)->name);
    }
    return fail(error, "%s:%zu: the model has no output '%s'%s", entry->path, entry->line,
                entry->name, hint_text(&nearest).text);
}

static bool names_an_output(const benchmark_data *data, const ge_model *model) {
    for (size_t i = 0; i < data->count; i++) {
        if (ge_model_find_output(model, data->entries[i].name) >= 0) {
            return true;
        }
    }
    return false;
}

const benchmark_entry *benchmark_find(const benchmark_data *data, const char *name,
                                      ge_error *error) {
    const benchmark_entry *found = NULL;
    for (size_t i = 0; i < data->count; i++) {
        const benchmark_entry *entry = &data->entries[i];
        if (strcmp(entry->name, name) != 0) {
            continue;
        }
        if (found) {
            fail(error, "%s:%zu: '%s' is given twice, first at %s:%zu", entry->path, entry->line,
                 name, found->path, found->line);
            return NULL;
        }
        found = entry;
    }
    if (!found) {
        const benchmark_entry *last = &data->entries[data->count - 1];
        fail(error, "%s:%zu: output '%s' is missing; the last entry is '%s'", last->path,
             last->line, name, last->name);
    }
    return found;
}

const benchmark_entry *benchmark_match(const benchmark_data *data, const ge_model *model,
                                       size_t output, bool allows_others, ge_error *error) {
    if (!allows_others && data->count == ge_model_output_count(model) &&
        !names_an_output(data, model)) {
        return &data->entries[output];
    }
    for (size_t i = 0; !allows_others && i < data->count; i++) {
        if (ge_model_find_output(model, data->entries[i].name) < 0) {
            fail_unknown(&data->entries[i], model, error);
            return NULL;
        }
    }
    return benchmark_find(data, ge_model_output(model, output)->name, error);
}

/* A type that holds the entry's values without hiding a difference from an output of `type`. */
static ge_type type_to_compare(ge_type type, const benchmark_entry *entry) {
    if (ge_type_is_float(type)) {
        return type == GE_FLOAT64 ? GE_FLOAT64 : GE_FLOAT32;
    }
    long double least = type == GE_UINT64 ? 0 : -0x1p63L;
    for (int64_t i = 0, count = ge_tensor_count(&entry->tensor); i < count; i++) {
        long double value = entry->numbers[i].value;
        if (!(value >= least && value <= least + 0x1p64L && value == truncl(value))) {
            return GE_FLOAT64;
        }
    }
    return type == GE_UINT64 ? GE_UINT64 : GE_INT64;
}

static void store_value(const ge_tensor *tensor, int64_t index, long double value) {
    if (tensor->type == GE_FLOAT32) {
        ((float *)tensor->data)[index] = (float)value;
    } else if (tensor->type == GE_FLOAT64) {
        ((double *)tensor->data)[index] = (double)value;
    } else if (tensor->type == GE_INT64) {
        ((int64_t *)tensor->data)[index] = value < 0x1p63L ? (int64_t)value : INT64_MAX;
    } else {
        ((uint64_t *)tensor->data)[index] = value < 0x1p64L ? (uint64_t)value : UINT64_MAX;
    }
}

/* An integer agrees with the float that printing makes of it, as 1234567 does with 1.23457e+06. */
static comparison compare_printed(const ge_tensor *got, const benchmark_entry *entry,
                                  tolerance allowed) {
    int64_t count = ge_tensor_count(got);
    ge_tensor want = *got;
    want.type = type_to_compare(got->type, entry);
    want.data = allocate_zeroed(count, ge_type_size(want.type));
    for (int64_t i = 0; i < count; i++) {
        const printed_number *number = &entry->numbers[i];
        long double actual = element_value(got, i);
        bool is_rounded =
            !ge_type_is_float(got->type) && fabsl(actual - number->value) <= number->rounding;
        store_value(&want, i, is_rounded ? actual : number->value);
    }
    comparison result = compare_numbers(got, &want, allowed);
    free(want.data);
    return result;
}

static bool is_single(const ge_tensor *tensor) {
    return tensor->rank <= 1 && ge_tensor_count(tensor) == 1;
}

comparison benchmark_compare(const ge_tensor *got, const benchmark_entry *entry,
                             tolerance allowed) {
    ge_tensor want = entry->tensor;
    comparison result = {.mean_error = INFINITY};
    if (ge_type_is_container(got->type) || (got->type == GE_STRING) != (want.type == GE_STRING)) {
        snprintf(result.text, sizeof result.text, "got %s, want %s", ge_tensor_text(got).text,
                 want.type == GE_STRING ? "strings" : "a tensor of numbers");
    } else if (!ge_same_shape(got, &want) && !(is_single(got) && is_single(&want))) {
        snprintf(result.text, sizeof result.text, "the shapes differ: got %s, want %s",
                 GE_SHAPE_TEXT(got), GE_SHAPE_TEXT(&want));
    } else if (got->type == GE_STRING) {
        ge_copy_shape(&want, got);
        result = compare_tensors(got, &want, allowed);
    } else {
        result = compare_printed(got, entry, allowed);
    }
    return result;
}
