/* Finds the test cases of gengine check, in ONNX's layout and in MindSpore Lite's. */
#include "commands.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_FOLDER_DEPTH 8

typedef struct case_search {
    string_list suffixes; /* of models; the items are not owned */
    case_list cases;
} case_search;

static const char *const tensor_suffixes[] = {"pb", "npy", "bin", "raw", NULL};
/* Where the files that are named after a model lie, from its folder. */
static const char *const input_places[] = {"", "input/", "input_output/input/", "input_output/",
                                           NULL};
static const char *const output_places[] = {"", "output/", "input_output/output/", "input_output/",
                                            NULL};

static const char *base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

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

static bool is_folder(const char *path) {
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

/* The folders or else the files, in the order in which people count: 9 comes before 10. */
static string_list list_entries(const char *parent, const char *prefix, bool wants_folders) {
    string_list paths = {0};
    struct dirent **entries = NULL;
    int count = scandir(parent, &entries, NULL, versionsort);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        char *path = format_text("%s/%s", parent, name);
        if (name[0] != '.' && strncmp(name, prefix, strlen(prefix)) == 0 &&
            is_folder(path) == wants_folders) {
            string_list_add(&paths, path);
        } else {
            free(path);
        }
        free(entries[i]);
    }
    free(entries);
    return paths;
}

static string_list list_tensors(const char *folder, const char *prefix) {
    string_list files = {0};
    for (const char *const *suffix = tensor_suffixes; *suffix;) {
        char *path = format_text("%s/%s_%zu.%s", folder, prefix, files.count, *suffix);
        suffix = add_if_present(&files, path) ? tensor_suffixes : suffix + 1;
    }
    return files;
}

static string_list list_inputs(const char *folder) {
    string_list files = list_tensors(folder, "input");
    if (!files.count) {
        add_if_present(&files, format_text("%s/input.bin", folder));
    }
    return files;
}

/* A .txt file may be labels or notes, so one with another name than "output..." is a last resort.
 */
static string_list list_benchmark_files(const char *folder) {
    string_list files = list_entries(folder, "", false);
    string_list found = {0};
    for (int takes_any = 0; takes_any <= 1 && !found.count; takes_any++) {
        for (size_t i = 0; i < files.count; i++) {
            const char *name = base_name(files.items[i]);
            if (is_benchmark_file(name) && (takes_any || ge_path_has_suffix(name, ".out") ||
                                            strncmp(name, "output", strlen("output")) == 0)) {
                string_list_add(&found, format_text("%s", files.items[i]));
            }
        }
    }
    string_list_free_all(&files);
    return found;
}

static data_set read_data_set(const char *folder) {
    data_set set = {.inputs = list_inputs(folder), .outputs = list_tensors(folder, "output")};
    if (!set.outputs.count) {
        set.benchmark_files = list_benchmark_files(folder);
    }
    return set;
}

static void clear_data_set(data_set *set) {
    free(set->name);
    string_list_free_all(&set->inputs);
    string_list_free_all(&set->outputs);
    string_list_free_all(&set->benchmark_files);
}

static void add_data_set(test_case *test, data_set set) {
    test->data_sets = grow(test->data_sets, test->data_set_count, sizeof set);
    test->data_sets[test->data_set_count++] = set;
}

static test_case *add_case(case_list *cases, const char *name, const char *folder) {
    cases->items = grow(cases->items, cases->count, sizeof *cases->items);
    test_case *test = &cases->items[cases->count++];
    *test = (test_case){.name = format_text("%s", name), .folder = format_text("%s", folder)};
    return test;
}

/* -- Files that are named after their model: NAME.ms, NAME.ms.bin and NAME.ms.out -- */

/* The longest that the name has, or NULL. */
static const char *model_suffix(const case_search *search, const char *path) {
    const char *found = NULL;
    for (size_t i = 0; i < search->suffixes.count; i++) {
        const char *suffix = search->suffixes.items[i];
        if (ge_path_has_suffix(base_name(path), suffix) &&
            (!found || strlen(suffix) > strlen(found))) {
            found = suffix;
        }
    }
    return found;
}

/* Adds STEM.ENDING, or else STEM.ENDING_1 and so on, from the first place that has any. */
static void add_named_files(string_list *files, const char *folder, const char *const *places,
                            const char *stem, const char *ending) {
    for (; *places && !files->count; places++) {
        char *path = format_text("%s/%s%s.%s", folder, *places, stem, ending);
        bool has_more = !add_if_present(files, format_text("%s", path));
        while (has_more) {
            has_more = add_if_present(files, format_text("%s_%zu", path, files->count + 1));
        }
        free(path);
    }
}

static data_set read_named_set(const char *folder, const char *name, const char *suffix) {
    data_set set = {0};
    char *stem = format_text("%.*s", (int)(strlen(name) - strlen(suffix)), name);
    add_named_files(&set.benchmark_files, folder, output_places, name, "out");
    add_named_files(&set.benchmark_files, folder, output_places, stem, "out");
    add_named_files(&set.inputs, folder, input_places, name, "bin");
    if (set.benchmark_files.count) { /* alone, NAME.bin may be the model's weights */
        add_named_files(&set.inputs, folder, input_places, stem, "bin");
    }
    if (set.benchmark_files.count && !set.inputs.count && strcmp(stem, "model") == 0) {
        set.inputs = list_inputs(folder);
    }
    free(stem);
    return set;
}

static void add_named_case(case_search *search, const char *folder, const char *path) {
    const char *name = base_name(path);
    test_case *test = add_case(&search->cases, path, folder);
    string_list_add(&test->models, format_text("%s", path));
    add_data_set(test, read_named_set(folder, name, model_suffix(search, name)));
    test->input_name = format_text("%s.bin", name);
    if (!test->data_sets[0].benchmark_files.count) {
        test->fault =
            format_text("no %s.out, beside it or in output/ or input_output/output/", name);
    }
}

/* A model.* with only an input of its name is left to add_folder_case. */
static bool has_named_files(const char *folder, const char *name, const char *suffix) {
    data_set set = read_named_set(folder, name, suffix);
    bool is_plain = strncmp(name, "model", 5) == 0 && strcmp(name + 5, suffix) == 0;
    bool has_files = set.benchmark_files.count || (set.inputs.count && !is_plain);
    clear_data_set(&set);
    return has_files;
}

/* Once one model has such files, all of its format are cases, so that none passes by lacking them.
 * The models that they were converted from may lie there too. */
static bool add_named_cases(case_search *search, const char *folder) {
    string_list files = list_entries(folder, "", false);
    size_t before = search->cases.count;
    for (size_t kind = 0; kind < search->suffixes.count; kind++) {
        const char *suffix = search->suffixes.items[kind];
        bool is_used = false;
        for (size_t i = 0; !is_used && i < files.count; i++) {
            is_used = model_suffix(search, files.items[i]) == suffix &&
                      has_named_files(folder, base_name(files.items[i]), suffix);
        }
        for (size_t i = 0; is_used && i < files.count; i++) {
            if (model_suffix(search, files.items[i]) == suffix) {
                add_named_case(search, folder, files.items[i]);
            }
        }
    }
    string_list_free_all(&files);
    return search->cases.count > before;
}

/* -- A folder that is one case: model.* with its data sets, or with the files of one -- */

static string_list list_models(const case_search *search, const char *folder) {
    string_list models = {0};
    for (size_t i = 0; i < search->suffixes.count; i++) {
        add_if_present(&models, format_text("%s/model%s", folder, search->suffixes.items[i]));
    }
    return models;
}

static char *describe_no_model(const string_list *suffixes) {
    char *text = format_text("no");
    for (size_t i = 0; i < suffixes->count; i++) {
        const char *joint = i == 0 ? "" : i + 1 < suffixes->count ? "," : " or";
        char *longer = format_text("%s%s model%s", text, joint, suffixes->items[i]);
        free(text);
        text = longer;
    }
    return text;
}

static void add_own_files(test_case *test) {
    data_set set = read_data_set(test->folder);
    add_named_files(&set.inputs, test->folder, input_places, base_name(test->models.items[0]),
                    "bin");
    add_data_set(test, set);
    test->input_name = format_text("input_0.bin");
    if (!set.outputs.count && !set.benchmark_files.count) {
        test->fault =
            format_text("no test_data_set_N folder, and no .out file of expected outputs");
    }
}

static void add_folder_case(case_search *search, const char *folder, const string_list *data_sets) {
    test_case *test = add_case(&search->cases, folder, folder);
    test->models = list_models(search, folder);
    for (size_t i = 0; i < data_sets->count; i++) {
        data_set set = read_data_set(data_sets->items[i]);
        set.name = format_text("%s", base_name(data_sets->items[i]));
        add_data_set(test, set);
    }
    if (access(folder, R_OK) != 0) {
        test->fault = format_text("%s", strerror(errno));
    } else if (!test->models.count) {
        test->fault = describe_no_model(&search->suffixes);
    } else if (!data_sets->count) {
        add_own_files(test);
    }
}

/* A folder with data sets but no model is a case too, so that it fails rather than vanishes. */
static void search_folder(case_search *search, const char *folder, int depth) {
    string_list models = list_models(search, folder);
    string_list data_sets = list_entries(folder, "test_data_set_", true);
    if (data_sets.count || (!add_named_cases(search, folder) && models.count)) {
        add_folder_case(search, folder, &data_sets);
    } else if (depth < MAX_FOLDER_DEPTH) {
        string_list children = list_entries(folder, "", true);
        for (size_t i = 0; i < children.count; i++) {
            search_folder(search, children.items[i], depth + 1);
        }
        string_list_free_all(&children);
    }
    string_list_free_all(&models);
    string_list_free_all(&data_sets);
}

static void search_operand(case_search *search, const char *operand) {
    char *path = format_text("%s", operand);
    for (size_t end = strlen(path); end > 1 && path[end - 1] == '/'; end--) {
        path[end - 1] = '\0';
    }
    size_t before = search->cases.count;
    if (model_suffix(search, path) && access(path, F_OK) == 0 && !is_folder(path)) {
        char *folder = folder_of(path);
        add_named_case(search, folder, path);
        free(folder);
    } else {
        search_folder(search, path, 0);
    }
    if (search->cases.count == before) {
        add_folder_case(search, path, &(string_list){0});
    }
    free(path);
}

/* Two importers may read files of one name. */
static void add_suffix(string_list *suffixes, const char *suffix) {
    for (size_t i = 0; i < suffixes->count; i++) {
        if (strcmp(suffixes->items[i], suffix) == 0) {
            return;
        }
    }
    string_list_add(suffixes, suffix);
}

case_list cases_find(const ge_engine *engine, const string_list *operands) {
    case_search search = {0};
    for (size_t i = 0; ge_engine_model_suffix(engine, i); i++) {
        add_suffix(&search.suffixes, ge_engine_model_suffix(engine, i));
    }
    add_suffix(&search.suffixes, ".yaml");
    for (size_t i = 0; i < operands->count; i++) {
        search_operand(&search, operands->items[i]);
    }
    free(search.suffixes.items);
    return search.cases;
}

void cases_clear(case_list *cases) {
    for (size_t i = 0; i < cases->count; i++) {
        test_case *test = &cases->items[i];
        for (size_t set = 0; set < test->data_set_count; set++) {
            clear_data_set(&test->data_sets[set]);
        }
        free(test->data_sets);
        string_list_free_all(&test->models);
        free(test->name);
        free(test->folder);
        free(test->input_name);
        free(test->fault);
    }
    free(cases->items);
    *cases = (case_list){0};
}
