/* run --expect: compares the outputs of one run with files. */
#include "commands.h"

/* After NAME=, the path starts inside its argument. */
static bool is_unnamed(const char *path, const string_list *arguments) {
    for (size_t i = 0; i < arguments->count; i++) {
        if (path == arguments->items[i]) {
            return true;
        }
    }
    return false;
}

static bool read_named(expectations *self, const ge_model *model, size_t output, ge_error *error) {
    benchmark_data *data = &self->named[output];
    string_list path = {&self->paths[output], 1};
    if (!benchmark_read(data, &path, model, error)) {
        return false;
    }
    const char *name = ge_model_output(model, output)->name;
    self->entries[output] = data->count == 1 ? data->entries : benchmark_find(data, name, error);
    return self->entries[output] != NULL;
}

static bool read_joined(expectations *self, const string_list *paths, const options *arguments,
                        const ge_model *model, ge_error *error) {
    bool is_read = benchmark_read(&self->joined, paths, model, error);
    for (size_t i = 0; is_read && i < self->count; i++) {
        if (!self->paths[i]) {
            self->entries[i] =
                benchmark_match(&self->joined, model, i, arguments->only.count > 0, error);
            is_read = self->entries[i] != NULL;
        }
    }
    return is_read;
}

bool expectations_assign(expectations *self, const options *arguments, const ge_model *model,
                         ge_error *error) {
    self->count = ge_model_output_count(model);
    self->paths = allocate_zeroed(self->count, sizeof *self->paths);
    self->entries = allocate_zeroed(self->count, sizeof(const benchmark_entry *));
    self->named = allocate_zeroed(self->count, sizeof *self->named);
    bool assigned = assign_ports(model, ge_model_output, &arguments->expected, self->paths, error);
    string_list unnamed = {0};
    for (size_t i = 0; assigned && i < self->count; i++) {
        const char *path = self->paths[i];
        if (!path || !is_benchmark_file(path) ||
            ge_type_element(ge_model_output(model, i)->tensor.type) == GE_STRING) {
            continue;
        }
        if (is_unnamed(path, &arguments->expected)) {
            string_list_add(&unnamed, path);
            self->paths[i] = NULL;
        } else {
            assigned = read_named(self, model, i, error);
        }
    }
    assigned = assigned && (!unnamed.count || read_joined(self, &unnamed, arguments, model, error));
    free(unnamed.items);
    return assigned;
}

static bool check_output(const expectations *self, const options *arguments,
                         const model_runner *runner, size_t output, const ge_tensor *got) {
    const benchmark_entry *entry = self->entries[output];
    const char *path = entry ? entry->path : self->paths[output];
    const char *name = ge_model_output(runner->model, output)->name;
    tolerance fallback = DEFAULT_TOLERANCE;
    fallback.atol = entry ? PRINTED_ATOL : fallback.atol;
    tolerance allowed = tolerance_from(arguments, fallback);
    comparison result;
    ge_error error;
    if (entry) {
        result = benchmark_compare(got, entry, allowed);
    } else if (!compare_with_file(runner->engine, got, path, allowed, &result, &error)) {
        print_error("%s", error.message);
        return false;
    }
    if (result.agrees) {
        fflush(stdout);
        print_note("match", "output '%s' and %s: %s", name, path, result.text);
    } else if (entry) {
        print_error("%s:%zu: output '%s' does not match: %s", path, entry->line, name, result.text);
    } else {
        print_error("%s: output '%s' does not match: %s", path, name, result.text);
    }
    return result.agrees;
}

bool expectations_check(const expectations *self, const options *arguments,
                        const model_runner *runner, const ge_tensor *outputs) {
    bool all_agree = true;
    for (size_t i = 0; i < self->count; i++) {
        if (self->paths[i] || self->entries[i]) {
            all_agree &= check_output(self, arguments, runner, i, &outputs[i]);
        }
    }
    return all_agree;
}

void expectations_clear(expectations *self) {
    for (size_t i = 0; i < self->count; i++) {
        benchmark_clear(&self->named[i]);
    }
    benchmark_clear(&self->joined);
    free(self->paths);
    free(self->entries);
    free(self->named);
    *self = (expectations){0};
}
