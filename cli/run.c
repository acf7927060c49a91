/* gengine run: runs a model once, and prints, saves or compares its outputs. */
#include "compare.h"
#include "each.h"
#include "files.h"
#include "memory.h"
#include "ports.h"
#include "results.h"
#include "terminal.h"
#include "trace.h"

#include <string.h>

typedef struct single_run {
    const options *arguments;
    job work;
    input_set inputs;
    result_style style;
    const char **expected; /* for each output, a file or NULL */
    string_list paths;     /* of the files to write */
    size_t *sources;       /* the output that goes to each of them */
} single_run;

static void plan_file(single_run *run, const char *prefix, size_t number, size_t output) {
    const char *folder = run->arguments->output_dir ? run->arguments->output_dir : ".";
    run->sources = grow(run->sources, run->paths.count, sizeof *run->sources);
    run->sources[run->paths.count] = output;
    string_list_add(&run->paths, format_text("%s/%s_%zu.npy", folder, prefix, number));
}

/* Loads the model again with the values as outputs. Files get numbers, as names are not paths. */
static bool plan_dumps(single_run *run, ge_error *error) {
    const options *arguments = run->arguments;
    ge_model_options settings = model_options(arguments);
    settings.extra_outputs = arguments->dumps.items;
    if (!job_load(&run->work, arguments, arguments->operands.items[0], &settings, error)) {
        return false;
    }
    size_t number = 0;
    for (size_t i = 0; i < arguments->dumps.count; i++) {
        ptrdiff_t output = ge_model_find_output(run->work.model, arguments->dumps.items[i]);
        /* Only "*" is not found, and stands for all. */
        size_t end = output < 0 ? ge_model_output_count(run->work.model) : (size_t)output + 1;
        for (size_t next = output < 0 ? 0 : output; next < end; next++) {
            plan_file(run, "dump", number++, next);
        }
    }
    return true;
}

/* Does all that can fail before the run, so that a long one is not wasted. */
static bool prepare(single_run *run, ge_error *error) {
    const options *arguments = run->arguments;
    job *work = &run->work;
    if (!results_choose_style(&run->style, arguments, error) || !job_open(work, arguments, error)) {
        return false;
    }
    run->style.output_count = ge_model_output_count(work->model);
    for (size_t i = 0; arguments->output_dir && i < run->style.output_count; i++) {
        plan_file(run, "output", i, i);
    }
    if (arguments->dumps.count && !plan_dumps(run, error)) {
        return false;
    }
    run->expected = allocate_zeroed(ge_model_output_count(work->model), sizeof *run->expected);
    bool ready =
        assign_ports(work->model, ge_model_output, &arguments->expected, run->expected, error) &&
        inputs_assign(&run->inputs, work->model, &arguments->inputs, error) &&
        inputs_load(&run->inputs, work, error) && inputs_bind(&run->inputs, work, error);
    for (size_t i = 0; ready && i <= run->paths.count; i++) {
        const char *path = i < run->paths.count ? run->paths.items[i] : arguments->trace;
        ready = !path || protect_inputs(path, arguments, work->model, &run->inputs, error);
    }
    return ready && (!arguments->output_dir || make_folder(arguments->output_dir, error));
}

static bool save(const single_run *run, ge_error *error) {
    size_t first_dump = run->arguments->output_dir ? run->style.output_count : 0;
    for (size_t i = 0; i < run->paths.count; i++) {
        const ge_tensor *tensor = ge_session_output(run->work.session, run->sources[i]);
        if (ge_tensor_save(tensor, run->paths.items[i], error) != GE_OK) {
            return false;
        }
        if (i >= first_dump) {
            remark("saved", "'%s' as %s", ge_model_output(run->work.model, run->sources[i])->name,
                   run->paths.items[i]);
        }
    }
    return true;
}

static bool meets_expectations(const single_run *run) {
    tolerance allowed = tolerance_from(run->arguments, DEFAULT_TOLERANCE);
    bool all_agree = true;
    for (size_t i = 0; i < ge_model_output_count(run->work.model); i++) {
        const char *path = run->expected[i];
        const char *name = ge_model_output(run->work.model, i)->name;
        comparison result;
        ge_error error;
        if (!path) {
            continue;
        }
        if (!compare_with_file(run->work.engine, ge_session_output(run->work.session, i), path,
                               allowed, &result, &error)) {
            complain("%s", error.message);
            all_agree = false;
        } else if (!result.agrees) {
            complain("%s: output '%s' does not match: %s", path, name, result.text);
            all_agree = false;
        } else {
            fflush(stdout);
            remark("match", "output '%s' and %s: %s", name, path, result.text);
        }
    }
    return all_agree;
}

static int run_main(const options *arguments) {
    if (arguments->each) {
        return run_each(arguments);
    }
    single_run run = {.arguments = arguments};
    ge_error error;
    bool ran = prepare(&run, &error) &&
               (arguments->trace ? run_traced(&run.work, arguments->trace, &error)
                                 : ge_session_run(run.work.session, &error) == GE_OK) &&
               save(&run, &error) && results_check_labels(&run.work, &run.style, &error);
    int status = conclude(ran, &error);
    if (ran && arguments->json) {
        putchar('{');
        results_print_json(stdout, &run.work, &run.style);
        puts("}");
    } else if (ran) {
        results_print(&run.work, &run.style);
    }
    if (ran && !meets_expectations(&run)) {
        status = EXIT_FAILURE;
    }
    string_list_free_all(&run.paths);
    free(run.sources);
    free(run.expected);
    labels_clear(&run.style.labels);
    inputs_clear(&run.inputs);
    job_close(&run.work);
    return status;
}

const command run_command = {
    .name = "run",
    .bit = FOR_RUN,
    .operands = "MODEL",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Run a graph file or a model, and print or save its outputs",
    .examples = "  gengine run graph.yaml -i x=3 -i 'y=[1, 2]'\n"
                "  gengine run classifier.yaml -i photo.jpg --top 5 --labels labels.txt\n"
                "  gengine run model.onnx -i input.npy --output-dir results\n"
                "  gengine run model.tflite -i input.npy --expect output.npy --atol 1e-4\n"
                "  gengine run classifier.yaml --each photos --top 1 > scores.jsonl\n",
    .main = run_main,
};
