/* What an embedder relies on: no file access on request, whole files, and any locale. */
#include "support.h"

#include <dirent.h>
#include <locale.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static void destroy_tensor(void *tensor) {
    ge_tensor_destroy(tensor);
}

static const ge_tensor *load(const char *path) {
    ge_tensor *tensor = NULL;
    ge_error error;
    ASSERT_OK(ge_tensor_load(test_engine(1, NULL), path, NULL, &tensor, &error));
    test_defer(destroy_tensor, tensor);
    return tensor;
}

static int count_files(void) {
    DIR *folder = opendir(test_temporary_path("."));
    int count = 0;
    while (folder && readdir(folder)) {
        count++;
    }
    cr_assert(folder && closedir(folder) == 0);
    return count - 2;
}

Test(files, can_be_forbidden) {
    ge_engine *engine = test_engine(1, NULL);
    const char *const ways[] = {"weights: %s/digits.safetensors",
                                "constants: {c: {file: %s/digit.png}}",
                                "subgraphs: {s: {import: %s/collatz.yaml}}"};
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++) {
        const char *yaml = test_format("gengine: 1\ninputs: {x: int8}\noutputs: x\n%s\n",
                                       test_format(ways[i], test_source_path("graphs")));
        ge_model_options options = {.size = sizeof options,
                                    .allow_dirs = (const char *[]){TEST_SOURCE_DIR, NULL}};
        ge_model *model = NULL;
        ge_error error;
        ASSERT_OK(ge_model_load_memory(engine, yaml, strlen(yaml), &options, &model, &error));
        ge_model_destroy(model);
        options.flags = GE_MODEL_NO_FILES;
        cr_assert_eq(ge_model_load_memory(engine, yaml, strlen(yaml), &options, &model, &error),
                     GE_INVALID);
        ASSERT_CONTAINS(error.message, "file access is off");
    }
}

Test(files, a_model_in_memory_has_the_working_directory_for_its_folder) {
    const char *path = test_write_file("c.bin", "abc", 3);
    const char *yaml = test_format("{gengine: 1, constants: {c: {file: %s}}, outputs: c}", path);
    ge_engine *engine = test_engine(1, NULL);
    ge_model *model = NULL;
    ge_error error;
    cr_assert_eq(chdir(test_source_path("graphs")), 0);
    cr_assert_eq(ge_model_load_memory(engine, yaml, strlen(yaml), NULL, &model, &error),
                 GE_INVALID);
    ASSERT_CONTAINS(error.message, "outside");
    cr_assert_eq(chdir(test_temporary_path(".")), 0);
    ge_tensor want = test_tensor(GE_UINT8, SHAPE(3), "abc");
    test_assert_close(test_run(test_session(test_model(engine, yaml, 0)), NULL, 0), &want, 0);
}

Test(files, a_port_of_the_first_release_has_no_sample_rate) {
    const char *path = test_source_path("tests/fuzz/cases/wav/good-stereo");
    int64_t whole = ge_tensor_count(load(path));
    ge_port port = {.tensor.rank = GE_UNKNOWN, .sample_rate = 96000};
    const size_t sizes[] = {0, offsetof(ge_port, sample_rate), sizeof port};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        port.size = sizes[i];
        ge_tensor *tensor = NULL;
        ge_error error;
        ASSERT_OK(ge_tensor_load(test_engine(1, NULL), path, &port, &tensor, &error));
        cr_expect_eq(ge_tensor_count(tensor) > whole, port.size == sizeof port);
        ge_tensor_destroy(tensor);
    }
}

Test(files, a_failed_write_leaves_the_old_file_and_no_other) {
    const char *path = test_temporary_path("out.npy");
    ge_tensor old = test_gaussian(1, 1, SHAPE(4));
    ge_tensor large = test_gaussian(2, 1, SHAPE(1 << 15));
    ge_error error;
    ASSERT_OK(ge_tensor_save(&old, path, &error));
    struct rlimit before;
    cr_assert_eq(getrlimit(RLIMIT_FSIZE, &before), 0);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 16, before.rlim_max});
    ge_status status = ge_tensor_save(&large, path, &error);
    setrlimit(RLIMIT_FSIZE, &before);
    cr_assert_eq(status, GE_IO);
    ASSERT_CONTAINS(error.message, "out.npy");
    test_assert_close(load(path), &old, 0);
    cr_assert_eq(count_files(), 1);
}

Test(files, saving_keeps_a_link_and_the_permissions) {
    const char *target = test_write_file("target.npy", "old", 3);
    const char *link = test_temporary_path("link.npy");
    cr_assert(chmod(target, 0640) == 0 && symlink(target, link) == 0);
    ge_tensor tensor = test_gaussian(1, 1, SHAPE(2, 3));
    ge_error error;
    ASSERT_OK(ge_tensor_save(&tensor, link, &error));
    test_assert_close(load(target), &tensor, 0);
    struct stat facts;
    cr_assert(lstat(link, &facts) == 0 && S_ISLNK(facts.st_mode));
    cr_assert(stat(target, &facts) == 0 && (facts.st_mode & 0777) == 0640);
}

/* Few machines have such a locale installed, so one is compiled from the least that defines it. */
static bool use_decimal_comma(void) {
    const char definition[] = "LC_NUMERIC\ndecimal_point \",\"\nthousands_sep \".\"\n"
                              "grouping 3\nEND LC_NUMERIC\n";
    const char *source = test_write_file("comma.def", definition, strlen(definition));
    const char *command =
        test_format("localedef -c -i '%s' '%s' 2>/dev/null", source, test_temporary_path("comma"));
    return system(command) != -1 && setenv("LOCPATH", test_temporary_path("."), 1) == 0 &&
           setlocale(LC_NUMERIC, "comma") && strcmp(test_format("%.1f", 0.5), "0,5") == 0;
}

Test(files, numbers_are_read_and_written_the_same_under_a_decimal_comma) {
    cr_assert(use_decimal_comma(), "localedef, of the package locales, cannot make a locale");
    const char *yaml = "gengine: 1\nconstants: {c: [-1.5, 2.5e-1]}\noutputs: y\n"
                       "nodes: [{op: LeakyRelu, in: c, out: y, alpha: 0.25}]\n";
    const char *converted = test_temporary_path("converted.yaml");
    ge_engine *engine = test_engine(1, NULL);
    ge_error error;
    ASSERT_OK(ge_model_convert(engine, test_write_file("graph.yaml", yaml, strlen(yaml)), NULL,
                               converted, &error));
    cr_assert_eq(chdir(test_temporary_path(".")), 0);
    yaml = "gengine: 1\nsubgraphs: {s: {import: converted.yaml}}\noutputs: y\n"
           "nodes: [{op: Call, graph: s, out: y}]\n";
    ge_tensor want = test_tensor(GE_FLOAT32, SHAPE(2), (float[]){-0.375F, 0.25F});
    test_assert_close(test_run(test_session(test_model(engine, yaml, 0)), NULL, 0), &want, 0);
}
