/* gengine check: runs test cases and compares their outputs with the expected ones. */
#include "commands.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>
#include <yaml.h>

#define MAX_FOLDER_DEPTH 8

typedef struct test_case {
    model_runner *runner;
    string_list data_sets;
    tolerance allowed;
    ge_model *whole; /* with --only, the model with all its outputs, if that loads */
} test_case;

static const char *const model_files[] = {"model.onnx", "model.tflite", "model.yaml", NULL};
static const char *const tensor_suffixes[] = {"pb", "npy", "bin", "raw", NULL};

/* Takes over `path`, and adds it if there is such a file. */
static bool add_if_present(string_list *paths, char *path) {
    struct stat info;
    if (lstat(path, &info) != 0) {
        free(path);
        return false;
    }
    string_list_add(paths, path);
    return true;
}

/* In the order in which people count: 9 comes before 10. */
static string_list list_folders(const char *parent, const char *prefix) {
    string_list folders = {0};
    struct dirent **entries = NULL;
    int count = scandir(parent, &entries, NULL, versionsort);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        char *path = format_text("%s/%s", parent, name);
        struct stat info;
        if (name[0] != '.' && strncmp(name, prefix, strlen(prefix)) == 0 &&
            stat(path, &info) == 0 && S_ISDIR(info.st_mode)) {
            string_list_add(&folders, path);
        } else {
            free(path);
        }
        free(entries[i]);
    }
    free(entries);
    return folders;
}

static string_list list_models(const char *folder) {
    string_list models = {0};
    for (const char *const *name = model_files; *name; name++) {
        add_if_present(&models, format_text("%s/%s", folder, *name));
    }
    return models;
}

static string_list list_tensors(const char *data_set, const char *prefix) {
    string_list files = {0};
    for (const char *const *suffix = tensor_suffixes; *suffix;) {
        char *path = format_text("%s/%s_%zu.%s", data_set, prefix, files.count, *suffix);
        suffix = add_if_present(&files, path) ? tensor_suffixes : suffix + 1;
    }
    return files;
}

/* A folder with data sets but no model is a case too, so that it fails rather than vanishes. */
static void find_cases(const char *folder, int depth, string_list *cases) {
    string_list models = list_models(folder);
    string_list data_sets = list_folders(folder, "test_data_set_");
    if (models.count || data_sets.count) {
        string_list_add(cases, format_text("%s", folder));
    } else if (depth < MAX_FOLDER_DEPTH) {
        string_list children = list_folders(folder, "");
        for (size_t i = 0; i < children.count; i++) {
            find_cases(children.items[i], depth + 1, cases);
        }
        string_list_free_all(&children);
    }
    string_list_free_all(&models);
    string_list_free_all(&data_sets);
}

static const char *scalar_text(yaml_document_t *document, int index) {
    const yaml_node_t *node = yaml_document_get_node(document, index);
    return node && node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : "";
}

static bool read_tolerance_keys(yaml_document_t *document, tolerance *allowed, ge_error *error) {
    const yaml_node_t *root = yaml_document_get_root_node(document);
    if (!root || root->type != YAML_MAPPING_NODE) {
        return fail(error, "data.json: not a JSON object");
    }
    for (const yaml_node_pair_t *pair = root->data.mapping.pairs.start;
         pair < root->data.mapping.pairs.top; pair++) {
        const char *key = scalar_text(document, pair->key);
        bool is_rtol = strcmp(key, "rtol") == 0;
        double *field = is_rtol ? &allowed->rtol : &allowed->atol;
        if ((is_rtol || strcmp(key, "atol") == 0) &&
            !parse_number(scalar_text(document, pair->value), field)) {
            return fail(error, "data.json: %s must be a number that is not negative", key);
        }
    }
    /* Exported ONNX tests state the default, and their runner still allows bfloat16 more. */
    if (allowed->rtol < DEFAULT_TOLERANCE.rtol) {
        allowed->bfloat16_rtol = 0;
    }
    return true;
}

static bool read_tolerance(const char *folder, tolerance *allowed, ge_error *error) {
    char *path = format_text("%s/data.json", folder);
    FILE *file = fopen(path, "rb");
    int cause = errno;
    free(path);
    if (!file) {
        return cause == ENOENT || fail(error, "data.json: %s", strerror(cause));
    }
    yaml_parser_t parser;
    yaml_document_t document;
    check_allocation(yaml_parser_initialize(&parser) ? &parser : NULL);
    yaml_parser_set_input_file(&parser, file);
    bool is_read = yaml_parser_load(&parser, &document);
    if (is_read) {
        is_read = read_tolerance_keys(&document, allowed, error);
        yaml_document_delete(&document);
    } else {
        fail(error, "data.json:%zu:%zu: %s", parser.problem_mark.line + 1,
             parser.problem_mark.column + 1, parser.problem ? parser.problem : "out of memory");
    }
    yaml_parser_delete(&parser);
    fclose(file);
    return is_read;
}

/* With --only, a data set may still have a file for each of the model's own outputs. */
static bool has_all_outputs(const test_case *test, size_t file_count) {
    bool has_all = test->whole && ge_model_output_count(test->whole) == file_count;
    const ge_port *port = NULL;
    for (size_t i = 0; has_all && (port = ge_model_output(test->runner->model, i)); i++) {
        has_all = ge_model_find_output(test->whole, port->name) >= 0;
    }
    return has_all;
}

static bool check_outputs(const test_case *test, const string_list *files, ge_error *error) {
    const model_runner *runner = test->runner;
    size_t count = ge_model_output_count(runner->model);
    bool has_all = has_all_outputs(test, files->count);
    if (!has_all && files->count != count) {
        return fail(error, "the number of output_K files is %zu, and of the model's outputs %zu",
                    files->count, count);
    }
    for (size_t i = 0; i < count; i++) {
        const char *name = ge_model_output(runner->model, i)->name;
        size_t file = has_all ? (size_t)ge_model_find_output(test->whole, name) : i;
        comparison result;
        if (!compare_with_file(runner->engine, ge_session_output(runner->session, i),
                               files->items[file], test->allowed, &result, error)) {
            return false;
        }
        if (!result.agrees) {
            return fail(error, "output %zu '%s': %s", file, name, result.text);
        }
    }
    return true;
}

static bool check_data_set(const test_case *test, const char *folder, ge_error *error) {
    const model_runner *runner = test->runner;
    string_list input_files = list_tensors(folder, "input");
    string_list output_files = list_tensors(folder, "output");
    input_set inputs = {0};
    options given = {.inputs = input_files, .input_files = input_files};
    bool passed = inputs_assign(&inputs, runner->model, &given, error) &&
                  inputs_load(&inputs, runner, error) && inputs_bind(&inputs, runner, error) &&
                  ge_session_run(runner->session, error) == GE_OK &&
                  check_outputs(test, &output_files, error);
    inputs_clear(&inputs);
    string_list_free_all(&input_files);
    string_list_free_all(&output_files);
    return passed || fail(error, "%s: %s", strrchr(folder, '/') + 1, error->message);
}

/* The data sets share one session, which carries the state and exposes stale buffers. */
static bool check_in_order(const test_case *test, ge_error *error) {
    bool passed = true;
    for (size_t i = 0; passed && i < test->data_sets.count; i++) {
        passed = check_data_set(test, test->data_sets.items[i], error);
    }
    return passed;
}

static bool check_after_reset(const test_case *test, ge_error *error) {
    ge_session_reset(test->runner->session);
    return !ge_model_state_count(test->runner->model) || check_in_order(test, error) ||
           fail(error, "after a reset: %s", error->message);
}

static bool check_model(test_case *test, const options *arguments, const char *path,
                        ge_error *error) {
    ge_model_options settings = model_options(arguments);
    if (!runner_load(test->runner, arguments, path, &settings, error)) {
        return false;
    }
    if (settings.outputs) {
        settings.outputs = settings.delegates = NULL;
        settings.flags = GE_MODEL_REFERENCE;
        ge_model_load(test->runner->engine, path, &settings, &test->whole, NULL);
    }
    bool passed = check_in_order(test, error) && check_after_reset(test, error);
    ge_model_destroy(test->whole);
    test->whole = NULL;
    return passed;
}

static bool check_case(model_runner *runner, const options *arguments, const char *folder,
                       ge_error *error) {
    if (access(folder, R_OK) != 0) {
        return fail(error, "%s", strerror(errno));
    }
    string_list models = list_models(folder);
    test_case test = {runner, list_folders(folder, "test_data_set_"), DEFAULT_TOLERANCE, NULL};
    bool passed = (models.count || fail(error, "no model.onnx, model.tflite or model.yaml")) &&
                  (test.data_sets.count || fail(error, "no test_data_set_N folder")) &&
                  read_tolerance(folder, &test.allowed, error);
    test.allowed = tolerance_from(arguments, test.allowed);
    for (size_t model = 0; passed && model < models.count; model++) {
        passed = check_model(&test, arguments, models.items[model], error);
        if (!passed && models.count > 1) {
            fail(error, "%s: %s", strrchr(models.items[model], '/') + 1, error->message);
        }
    }
    string_list_free_all(&models);
    string_list_free_all(&test.data_sets);
    return passed;
}

/* An operand that holds no case is listed as one, which then fails with the reason. */
static string_list list_cases(const string_list *operands) {
    string_list cases = {0};
    for (size_t i = 0; i < operands->count; i++) {
        char *folder = format_text("%s", operands->items[i]);
        for (size_t end = strlen(folder); end > 1 && folder[end - 1] == '/'; end--) {
            folder[end - 1] = '\0';
        }
        size_t before = cases.count;
        find_cases(folder, 0, &cases);
        if (cases.count == before) {
            string_list_add(&cases, folder);
        } else {
            free(folder);
        }
    }
    return cases;
}

static void print_result(const char *folder, const char *failure) {
    progress_erase();
    print_coloured(stdout, failure ? RED : GREEN, failure ? "FAIL " : "ok   ");
    print_text(stdout, folder);
    if (failure) {
        fputs(": ", stdout);
        print_text(stdout, failure);
    }
    putchar('\n');
    fflush(stdout);
}

static int check_main(const options *arguments) {
    model_runner runner = {0};
    ge_error error;
    if (!open_engine(arguments, &runner.engine, &error)) {
        return exit_status(false, &error);
    }
    string_list cases = list_cases(&arguments->operands);
    progress meter = {.unit = "cases", .total = cases.count};
    size_t done = 0;
    size_t failed = 0;
    for (; done < cases.count && !interrupt_signal(); done++) {
        progress_show(&meter, done);
        bool passed = check_case(&runner, arguments, cases.items[done], &error);
        failed += !passed;
        if (!passed || arguments->verbose) {
            print_result(cases.items[done], passed ? NULL : error.message);
        }
    }
    progress_erase();
    set_colour(stdout, failed ? RED : GREEN);
    printf("%zu passed, %zu failed", done - failed, failed);
    set_colour(stdout, PLAIN);
    putchar('\n');
    if (done < cases.count) {
        print_error("cancelled, with %zu cases to go", cases.count - done);
    }
    int status = failed || done < cases.count ? EXIT_FAILURE : EXIT_SUCCESS;
    string_list_free_all(&cases);
    runner_close(&runner);
    return status;
}

const command check_command = {
    .name = "check",
    .bit = FOR_CHECK,
    .operands = "DIR...",
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .summary = "Run test cases: a model beside test_data_set_N folders",
    .examples = "  gengine check cases/mnist\n"
                "  gengine check /usr/share/libonnx-testdata/data/node --reference\n",
    .main = check_main,
};
