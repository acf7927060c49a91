/* gengine check: runs test cases and compares their outputs with the expected ones. */
#include "commands.h"

#include <errno.h>
#include <math.h>
#include <yaml.h>

typedef struct case_run {
    const test_case *test;
    model_runner *runner;
    tolerance allowed; /* its atol is NaN if the kind of file decides */
    bool has_only;
    ge_model *whole; /* with --only, the model with all its outputs, if that loads */
} case_run;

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

/* With --only, a data set may still have a file or an entry for each of the model's own outputs. */
static bool has_all_outputs(const case_run *run, size_t count) {
    bool has_all = run->whole && ge_model_output_count(run->whole) == count;
    const ge_port *port = NULL;
    for (size_t i = 0; has_all && (port = ge_model_output(run->runner->model, i)); i++) {
        has_all = ge_model_find_output(run->whole, port->name) >= 0;
    }
    return has_all;
}

static tolerance with_default_atol(tolerance allowed, double atol) {
    allowed.atol = isnan(allowed.atol) ? atol : allowed.atol;
    return allowed;
}

static bool check_outputs(const case_run *run, const string_list *files, ge_error *error) {
    const model_runner *runner = run->runner;
    tolerance allowed = with_default_atol(run->allowed, DEFAULT_TOLERANCE.atol);
    size_t count = ge_model_output_count(runner->model);
    bool has_all = has_all_outputs(run, files->count);
    if (!has_all && files->count != count) {
        return fail(error, "the number of output_K files is %zu, and of the model's outputs %zu",
                    files->count, count);
    }
    for (size_t i = 0; i < count; i++) {
        const char *name = ge_model_output(runner->model, i)->name;
        size_t file = has_all ? (size_t)ge_model_find_output(run->whole, name) : i;
        comparison result;
        if (!compare_with_file(runner->engine, ge_session_output(runner->session, i),
                               files->items[file], allowed, &result, error)) {
            return false;
        }
        if (!result.agrees) {
            return fail(error, "output %zu '%s': %s", file, name, result.text);
        }
    }
    return true;
}

static bool check_entry(const case_run *run, const benchmark_data *data, size_t output,
                        ge_error *error) {
    const ge_model *model = run->runner->model;
    const char *name = ge_model_output(model, output)->name;
    const benchmark_entry *entry =
        has_all_outputs(run, data->count)
            ? benchmark_match(data, run->whole, ge_model_find_output(run->whole, name), false,
                              error)
            : benchmark_match(data, model, output, run->has_only, error);
    if (!entry) {
        return false;
    }
    comparison result = benchmark_compare(ge_session_output(run->runner->session, output), entry,
                                          with_default_atol(run->allowed, PRINTED_ATOL));
    return result.agrees ||
           fail(error, "%s:%zu: output '%s': %s", entry->path, entry->line, name, result.text);
}

static bool check_benchmark(const case_run *run, const string_list *files, ge_error *error) {
    const ge_model *model = run->runner->model;
    benchmark_data data = {0};
    bool passed = benchmark_read(&data, files, run->whole ? run->whole : model, error);
    for (size_t i = 0; passed && i < ge_model_output_count(model); i++) {
        passed = check_entry(run, &data, i, error);
    }
    benchmark_clear(&data);
    return passed;
}

static bool check_has_inputs(const case_run *run, const input_set *inputs, ge_error *error) {
    for (size_t i = 0; run->test->input_name && i < inputs->count; i++) {
        const ge_port *port = ge_model_input(run->runner->model, i);
        if (!inputs->values[i] && !may_be_left_out(port)) {
            return fail(error, "input '%s' has no file; those of inputs have names such as %s",
                        port->name, run->test->input_name);
        }
    }
    return true;
}

static bool check_data_set(const case_run *run, const data_set *set, ge_error *error) {
    const model_runner *runner = run->runner;
    input_set inputs = {0};
    options given = {.inputs = set->inputs, .input_files = set->inputs};
    bool passed = inputs_assign(&inputs, runner->model, &given, error) &&
                  check_has_inputs(run, &inputs, error) && inputs_load(&inputs, runner, error) &&
                  inputs_bind(&inputs, runner, error) &&
                  ge_session_run(runner->session, error) == GE_OK &&
                  (set->benchmark_files.count ? check_benchmark(run, &set->benchmark_files, error)
                                              : check_outputs(run, &set->outputs, error));
    inputs_clear(&inputs);
    if (!passed && set->name) {
        fail(error, "%s: %s", set->name, error->message);
    }
    return passed;
}

/* The data sets share one session, which carries the state and exposes stale buffers. */
static bool check_in_order(const case_run *run, ge_error *error) {
    bool passed = true;
    for (size_t i = 0; passed && i < run->test->data_set_count; i++) {
        passed = check_data_set(run, &run->test->data_sets[i], error);
    }
    return passed;
}

static bool check_after_reset(const case_run *run, ge_error *error) {
    ge_session_reset(run->runner->session);
    return !ge_model_state_count(run->runner->model) || check_in_order(run, error) ||
           fail(error, "after a reset: %s", error->message);
}

static bool check_model(case_run *run, const options *arguments, const char *path,
                        ge_error *error) {
    ge_model_options settings = model_options(arguments);
    if (!runner_load(run->runner, arguments, path, &settings, error)) {
        return false;
    }
    if (settings.outputs) {
        settings.outputs = settings.delegates = NULL;
        settings.flags = GE_MODEL_REFERENCE;
        ge_model_load(run->runner->engine, path, &settings, &run->whole, NULL);
    }
    bool passed = check_in_order(run, error) && check_after_reset(run, error);
    ge_model_destroy(run->whole);
    run->whole = NULL;
    return passed;
}

static bool check_case(model_runner *runner, const options *arguments, const test_case *test,
                       ge_error *error) {
    if (test->fault) {
        return fail(error, "%s", test->fault);
    }
    case_run run = {test, runner, DEFAULT_TOLERANCE, .has_only = arguments->only.count > 0};
    run.allowed.atol = NAN;
    bool passed = read_tolerance(test->folder, &run.allowed, error);
    run.allowed = tolerance_from(arguments, run.allowed);
    for (size_t model = 0; passed && model < test->models.count; model++) {
        const char *path = test->models.items[model];
        passed = check_model(&run, arguments, path, error);
        if (!passed && test->models.count > 1) {
            fail(error, "%s: %s", strrchr(path, '/') + 1, error->message);
        }
    }
    return passed;
}

static void print_result(const char *name, const char *failure) {
    progress_erase();
    print_coloured(stdout, failure ? RED : GREEN, failure ? "FAIL " : "ok   ");
    print_text(stdout, name);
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
    case_list cases = cases_find(runner.engine, &arguments->operands);
    progress meter = {.unit = "cases", .total = cases.count};
    size_t done = 0;
    size_t failed = 0;
    for (; done < cases.count && !interrupt_signal(); done++) {
        progress_show(&meter, done);
        bool passed = check_case(&runner, arguments, &cases.items[done], &error);
        failed += !passed;
        if (!passed || arguments->verbose) {
            print_result(cases.items[done].name, passed ? NULL : error.message);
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
    cases_clear(&cases);
    runner_close(&runner);
    return status;
}

const command check_command = {
    .name = "check",
    .bit = FOR_CHECK,
    .operands = "DIR...",
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .summary = "Run test cases: models with their inputs and expected outputs",
    .examples = "  gengine check cases/mnist\n"
                "  gengine check models/mobilenet.ms  # with mobilenet.ms.bin and .ms.out\n"
                "  gengine check /usr/share/libonnx-testdata/data/node --reference\n",
    .main = check_main,
};
