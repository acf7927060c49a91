/* gengine run: runs a model once, and prints, saves or compares its outputs. */
#include "commands.h"

typedef struct single_run {
    const options *arguments;
    model_runner runner;
    input_set inputs;
    output_files files;
    result_style style;
    value_listener listener;
    expectations expected;
    string_list paths; /* with --output-dir, a file for each output */
    ge_tensor *outputs;
} single_run;

/* Does all that can fail before the run, so that a long one is not wasted. */
static bool prepare(single_run *run, ge_error *error) {
    const options *arguments = run->arguments;
    model_runner *runner = &run->runner;
    if (!results_choose_style(&run->style, arguments, error) ||
        !runner_open(runner, arguments, error)) {
        return false;
    }
    size_t output_count = ge_model_output_count(runner->model);
    for (size_t i = 0; arguments->output_dir && i < output_count; i++) {
        string_list_add(&run->paths, format_text("%s/output_%zu.npy", arguments->output_dir, i));
    }
    bool ready = expectations_assign(&run->expected, arguments, runner->model, error) &&
                 inputs_assign(&run->inputs, runner->model, arguments, error) &&
                 inputs_load(&run->inputs, runner, error) &&
                 inputs_bind(&run->inputs, runner, error) &&
                 outputs_assign(&run->files, arguments, runner, &run->inputs, error);
    run->style.files = run->files.paths;
    for (size_t i = 0; ready && i <= run->paths.count; i++) {
        const char *path = i < run->paths.count ? run->paths.items[i] : arguments->trace;
        ready = !path || check_not_an_input(path, arguments, runner->model, &run->inputs, error);
    }
    return ready && (!arguments->output_dir || make_folder(arguments->output_dir, error)) &&
           (!arguments->dumps.count || dump_values(arguments, runner, &run->inputs, error));
}

static bool run_once(single_run *run, ge_error *error) {
    size_t count = ge_model_output_count(run->runner.model);
    run->outputs = allocate_zeroed(count, sizeof *run->outputs);
    if (!run->arguments->json) {
        listener_start(&run->listener, &run->runner);
        run->style.is_shown = run->listener.is_shown;
    }
    bool ran = run_traced(&run->runner, run->arguments->trace, error);
    listener_end_line(&run->listener);
    for (size_t i = 0; ran && i < count; i++) {
        run->outputs[i] = *ge_session_output(run->runner.session, i);
    }
    return ran;
}

static bool save(single_run *run, ge_error *error) {
    bool saved = outputs_write(&run->files, run->outputs, NULL, error);
    for (size_t i = 0; saved && i < run->paths.count; i++) {
        saved = output_write(&run->files, NULL, &run->outputs[i], run->paths.items[i], error);
    }
    return saved;
}

static int run_main(const options *arguments) {
    if (arguments->each) {
        return run_each(arguments);
    }
    if (arguments->sources.count) {
        return run_stream(arguments);
    }
    single_run run = {.arguments = arguments};
    ge_error error;
    bool ran = prepare(&run, &error) && run_once(&run, &error) && save(&run, &error) &&
               results_check_labels(run.runner.model, run.outputs, &run.style, &error);
    int status = exit_status(ran, &error);
    if (ran && arguments->json) {
        putchar('{');
        results_print_json(stdout, run.runner.model, run.outputs, &run.style);
        puts("}");
    } else if (ran) {
        results_print(run.runner.model, run.outputs, &run.style);
    }
    if (ran && !expectations_check(&run.expected, arguments, &run.runner, run.outputs)) {
        status = EXIT_FAILURE;
    }
    string_list_free_all(&run.paths);
    expectations_clear(&run.expected);
    free(run.outputs);
    free(run.listener.is_shown);
    results_clear_style(&run.style);
    outputs_clear(&run.files);
    inputs_clear(&run.inputs);
    runner_close(&run.runner);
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
                "  gengine run embed.yaml -i 'Any text'\n"
                "  gengine run embed.yaml --input-file sentences.txt -o embeddings.npy\n"
                "  gengine run objects.yaml -i photo.jpg -o result.png\n"
                "  gengine run objects.yaml --each photos -o 'results/{}.jpg'\n"
                "  gengine run model.onnx -i input.npy --only logits --output-dir results\n"
                "  gengine run model.tflite -i input.npy --expect output.npy --atol 1e-4\n"
                "  gengine run model.ms -i model.ms.bin --expect model.ms.out\n"
                "  gengine run classifier.yaml --each photos --top 1 > scores.jsonl\n"
                "  arecord -f S16_LE -r 16000 | gengine run wake_word.yaml --stream - --live\n"
                "  gengine run denoise.yaml --stream noisy.wav --stream-out clean.wav\n",
    .main = run_main,
};
