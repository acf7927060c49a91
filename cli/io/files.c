/* Writes files and folders, and never over an input. */
#include "io.h"

bool check_not_an_input(const char *path, const options *arguments, const ge_model *model,
                        const input_set *inputs, ge_error *error) {
    if (access(path, F_OK) != 0) {
        return true;
    }
    bool is_input =
        ge_is_same_file(path, arguments->labels) || ge_is_same_file(path, arguments->weights);
    for (size_t i = 0; ge_model_file(model, i); i++) {
        is_input |= ge_is_same_file(path, ge_model_file(model, i));
    }
    for (size_t i = 0; i < inputs->count; i++) {
        is_input |= ge_is_same_file(path, inputs->values[i]);
    }
    for (size_t i = 0; i < arguments->expected.count; i++) {
        const char *file = arguments->expected.items[i];
        for (; file; file = strchr(file, '=') ? strchr(file, '=') + 1 : NULL) {
            is_input |= ge_is_same_file(path, file);
        }
    }
    return !is_input ||
           fail(error, "%s: this command reads that file and will not overwrite it", path);
}

bool make_folder(const char *path, ge_error *error) {
    char *parent = format_text("%s", path);
    for (char *slash = strchr(parent + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(parent, 0777); /* a failure here makes the last one fail too */
        *slash = '/';
    }
    free(parent);
    struct stat info;
    int cause = mkdir(path, 0777) == 0 ? 0 : errno;
    return (stat(path, &info) == 0 && S_ISDIR(info.st_mode)) ||
           fail(error, "%s: cannot make the folder: %s", path, strerror(cause));
}

bool finish_file(ge_output *output, ge_error *error) {
    return ge_output_commit(output, ge_output_close(output)) ||
           fail(error, "%s: cannot write: %s", output->path, strerror(output->failure));
}
