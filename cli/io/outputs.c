/* run -o: writes outputs to files, each whole or not at all, and never over an input. */
#include "io.h"

#include <search.h>

#define NAME_MARK "{}"

/* Has the plugins check the format and the folder, before a long run is wasted. Opening a FIFO
 * for that would end its reader. */
static bool check_format(const output_files *self, size_t index, ge_error *error) {
    const char *path = self->paths[index];
    const ge_port *port = ge_model_output(self->runner->model, index);
    struct stat info;
    if (ge_type_is_container(port->tensor.type) ||
        (stat(path, &info) == 0 && S_ISFIFO(info.st_mode))) {
        return true;
    }
    ge_sink *sink = NULL;
    ge_status status = ge_path_has_suffix(path, ".npy")
                           ? GE_OK
                           : ge_sink_create(self->runner->engine, path, port, NULL, &sink, error);
    ge_sink_destroy(sink);
    if (status == GE_INVALID && ge_model_output_count(self->runner->model) > 1) {
        fail(error, "%s; that is output '%s', and -o NAME=FILE chooses another", error->message,
             port->name);
    }
    return status == GE_OK;
}

static bool check_place(const output_files *self, size_t index, ge_error *error) {
    const char *path = self->paths[index];
    if (strcmp(path, "-") == 0 || is_same_place(path, "/dev/stdout")) {
        return fail(error, "-o needs a file, since the results are printed on standard output");
    }
    if (self->arguments->each && !strstr(path + ge_path_folder_length(path), NAME_MARK)) {
        return fail(error,
                    "%s: with --each, " NAME_MARK " must stand for each file's name, as in "
                    "-o 'results/" NAME_MARK ".png'",
                    path);
    }
    bool is_taken = is_same_place(path, self->arguments->trace);
    for (size_t i = 0; i < index; i++) {
        is_taken |= is_same_place(path, self->paths[i]);
    }
    return !is_taken || fail(error, "%s: two things cannot be written there at once", path);
}

/* A result there could replace a file that is still to be read, or be read as one. */
static bool check_other_folder(const char *path, const char *folder, ge_error *error) {
    char *ours = folder_of(path);
    bool is_same = ge_is_same_file(ours, folder);
    free(ours);
    return !is_same || fail(error, "%s: --each reads that folder, so write to another", path);
}

static bool prepare_path(const output_files *self, size_t index, ge_error *error) {
    const char *path = self->paths[index];
    char *folder = folder_of(path);
    bool is_ready =
        check_place(self, index, error) &&
        check_not_an_input(path, self->arguments, self->runner->model, self->inputs, error) &&
        make_folder(folder, error) && check_format(self, index, error);
    free(folder);
    for (size_t i = 0; is_ready && i < self->inputs->count; i++) {
        is_ready =
            !self->inputs->is_fed[i] || check_other_folder(path, self->inputs->values[i], error);
    }
    return is_ready;
}

bool outputs_assign(output_files *self, const options *arguments, const model_runner *runner,
                    const input_set *inputs, ge_error *error) {
    size_t count = ge_model_output_count(runner->model);
    *self = (output_files){arguments, runner, inputs, allocate_zeroed(count, sizeof *self->paths),
                           NULL};
    bool assigned =
        assign_ports(runner->model, ge_model_output, &arguments->outputs, self->paths, error);
    for (size_t i = 0; assigned && i < count; i++) {
        assigned = !self->paths[i] || prepare_path(self, i, error);
    }
    return assigned;
}

/* A sink goes by the suffix, so the temporary file gets the one of the path. */
static void add_suffix(ge_output *output) {
    const char *suffix = strrchr(output->path + ge_path_folder_length(output->path), '.');
    char *name = format_text("%s%s", output->temporary, suffix ? suffix : "");
    if (rename(output->temporary, name) == 0) {
        snprintf(output->temporary, sizeof output->temporary, "%s", name);
    } else {
        output->failure = errno;
    }
    free(name);
}

static void name_the_path(ge_error *error, const ge_output *output) {
    const char *name = *output->temporary ? strstr(error->message, output->temporary) : NULL;
    if (name) {
        ge_status status = error->status;
        fail(error, "%.*s%s%s", (int)(name - error->message), error->message, output->path,
             name + strlen(output->temporary));
        error->status = status;
    }
}

static bool write_file(ge_engine *engine, const ge_port *port, const ge_tensor *tensor,
                       const char *path, ge_error *error) {
    if (ge_path_has_suffix(path, ".npy")) {
        return ge_tensor_save(tensor, path, error) == GE_OK;
    }
    ge_output output;
    ge_output_open(&output, path);
    if (*output.temporary) {
        add_suffix(&output);
    }
    ge_sink *sink = NULL;
    bool failed =
        !output.failure &&
        (ge_sink_create(engine, *output.temporary ? output.temporary : path, port, NULL, &sink,
                        error) != GE_OK ||
         ge_sink_write(sink, tensor, 0, error) != GE_OK || ge_sink_close(sink, error) != GE_OK);
    ge_sink_destroy(sink);
    if (failed) {
        ge_output_close(&output);
        ge_output_commit(&output, false);
        name_the_path(error, &output);
    }
    return !failed && finish_file(&output, error);
}

/* A file that an earlier, longer result left would pass for one more item. */
static void warn_of_older(const ge_tensor *container, const char *path) {
    int64_t length = ge_container_length(container);
    if (container->type & GE_OPTIONAL && length > 0) {
        return;
    }
    char *next = item_path(path, length);
    const char *older = container->type & GE_SEQUENCE ? next : path;
    struct stat info;
    if (stat(older, &info) == 0 && S_ISREG(info.st_mode)) {
        print_note("warning", "%s is an older file, and no part of this result", older);
    }
    free(next);
}

bool output_write(const output_files *self, const ge_port *port, const ge_tensor *tensor,
                  const char *path, ge_error *error) {
    if (!ge_type_is_container(tensor->type)) {
        return check_not_an_input(path, self->arguments, self->runner->model, self->inputs,
                                  error) &&
               write_file(self->runner->engine, port, tensor, path, error);
    }
    warn_of_older(tensor, path);
    bool written = true;
    ge_tensor item;
    for (int64_t i = 0, offset = 0; written && ge_container_next(tensor, &offset, &item); i++) {
        ge_port item_port = {
            .size = sizeof item_port, .name = port ? port->name : "", .tensor = item};
        char *own_path = tensor->type & GE_OPTIONAL ? NULL : item_path(path, i);
        written = output_write(self, &item_port, &item, own_path ? own_path : path, error);
        free(own_path);
    }
    return written;
}

static int compare_paths(const void *a, const void *b) {
    return strcmp(a, b);
}

/* Returns the path for an input's file, which the set keeps, or NULL. */
static const char *claim_path(output_files *self, const char *pattern, const char *file,
                              ge_error *error) {
    const char *mark = strstr(pattern + ge_path_folder_length(pattern), NAME_MARK);
    const char *name = file + ge_path_folder_length(file);
    const char *suffix = strrchr(name, '.');
    int length = (int)(suffix && suffix > name ? (size_t)(suffix - name) : strlen(name));
    char *path = format_text("%.*s%.*s%s", (int)(mark - pattern), pattern, length, name,
                             mark + strlen(NAME_MARK));
    char *folder = folder_of(file);
    bool is_free =
        check_other_folder(path, folder, error) &&
        (!ge_is_same_file(path, file) ||
         fail(error, "%s: this command reads that file and will not overwrite it", path)) &&
        (*(char **)check_allocation(tsearch(path, &self->written, compare_paths)) == path ||
         fail(error, "%s holds the result of another file of that name", path));
    free(folder);
    if (!is_free) {
        free(path);
    }
    return is_free ? path : NULL;
}

bool outputs_write(output_files *self, const ge_tensor *outputs, const char *file,
                   ge_error *error) {
    const model_runner *runner = self->runner;
    bool written = true;
    for (size_t i = 0; written && i < ge_model_output_count(runner->model); i++) {
        if (self->paths[i]) {
            const char *path =
                file ? claim_path(self, self->paths[i], file, error) : self->paths[i];
            written = path && output_write(self, ge_model_output(runner->model, i), &outputs[i],
                                           path, error);
        }
    }
    return written;
}

void outputs_clear(output_files *self) {
    free(self->paths);
    tdestroy(self->written, free);
}
