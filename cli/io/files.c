/* Writes files and folders, and never over an input. */
#include "io.h"

char *folder_of(const char *path) {
    return format_text("%.*s.", ge_path_folder_length(path), path);
}

char *item_path(const char *path, int64_t index) {
    const char *suffix = strrchr(path + ge_path_folder_length(path), '.');
    suffix = suffix ? suffix : path + strlen(path);
    return format_text("%.*s_%" PRId64 "%s", (int)(suffix - path), path, index, suffix);
}

char *describe_saved(const ge_tensor *tensor, const char *path) {
    if (!ge_type_is_container(tensor->type)) {
        return format_text("%s", path);
    }
    ge_tensor item;
    if (!ge_container_next(tensor, &(int64_t){0}, &item)) {
        return NULL;
    }
    if (tensor->type & GE_OPTIONAL) {
        return describe_saved(&item, path);
    }
    int64_t length = ge_container_length(tensor);
    char *first = item_path(path, 0);
    char *last = item_path(path, length - 1);
    char *text = format_text(length > 1 ? "%s to %s" : "%s", first, last);
    free(first);
    free(last);
    return text;
}

bool is_same_place(const char *path, const char *other) {
    struct stat info;
    if (stat(path, &info) == 0) {
        return !S_ISCHR(info.st_mode) && ge_is_same_file(path, other);
    }
    if (!other ||
        strcmp(path + ge_path_folder_length(path), other + ge_path_folder_length(other)) != 0) {
        return false;
    }
    char *folder = folder_of(path);
    char *other_folder = folder_of(other);
    bool is_same = ge_is_same_file(folder, other_folder);
    free(folder);
    free(other_folder);
    return is_same;
}

bool has_item_file(const char *path, int64_t index) {
    char *own_path = item_path(path, index);
    bool exists = access(own_path, F_OK) == 0;
    free(own_path);
    return exists;
}

/* `name` may be NULL. If there is no such file, it stands for those of a sequence's items. */
static bool is_read_as(const char *path, const char *name) {
    bool is_read = ge_is_same_file(path, name);
    for (int64_t i = 0; !is_read && name && access(name, F_OK) != 0 && has_item_file(name, i);
         i++) {
        char *own_path = item_path(name, i);
        is_read = ge_is_same_file(path, own_path);
        free(own_path);
    }
    return is_read;
}

bool check_not_an_input(const char *path, const options *arguments, const ge_model *model,
                        const input_set *inputs, ge_error *error) {
    /* Writing to a device or a socket destroys nothing that is read from it. */
    struct stat info;
    if (stat(path, &info) != 0 || S_ISCHR(info.st_mode) || S_ISSOCK(info.st_mode)) {
        return true;
    }
    bool is_input =
        ge_is_same_file(path, arguments->labels) || ge_is_same_file(path, arguments->weights);
    for (size_t i = 0; ge_model_file(model, i); i++) {
        is_input |= ge_is_same_file(path, ge_model_file(model, i));
    }
    for (size_t i = 0; i < inputs->count; i++) {
        const char *value = inputs->is_typed[i] ? NULL : inputs->values[i];
        is_input |= is_read_as(path, value && strcmp(value, "-") == 0 ? "/dev/stdin" : value);
    }
    for (size_t i = 0; i < arguments->expected.count; i++) {
        const char *file = arguments->expected.items[i];
        for (; file; file = strchr(file, '=') ? strchr(file, '=') + 1 : NULL) {
            is_input |= is_read_as(path, file);
        }
    }
    return !is_input ||
           fail(error, "%s: this command reads that file and will not overwrite it", path);
}

bool make_folder(const char *path, ge_error *error) {
    char *copy = format_text("%s", path);
    ge_path_make_parents(copy);
    free(copy);
    struct stat info;
    int cause = mkdir(path, 0777) == 0 ? 0 : errno;
    return (stat(path, &info) == 0 && S_ISDIR(info.st_mode)) ||
           fail(error, "%s: cannot make the folder: %s", path, strerror(cause));
}

bool finish_file(ge_output *output, ge_error *error) {
    return ge_output_commit(output, ge_output_close(output)) ||
           fail(error, "%s: cannot write: %s", output->path, strerror(output->failure));
}
