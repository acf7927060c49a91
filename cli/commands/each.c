/* run --each: makes each file an independent frame of a stream, and prints a line for it.
 *
 * A file is read and decoded by the thread that runs it, so that part is parallel too. */
#include "commands.h"
#include "streaming/streaming.h"

typedef struct open_file {
    char *path;
    input_value value;
} open_file;

typedef struct file_run {
    model_runner runner;
    input_set inputs;
    size_t input; /* the one that the files go to */
    output_files results;
    result_style style;
    path_source paths;
    printer lines;
    feed frames;
    open_file *files; /* a ring, of the feed's capacity */
    int64_t failed;
} file_run;

static open_file *file_of(const file_run *run, int64_t number) {
    return &run->files[number % run->frames.capacity];
}

static void release(open_file *file) {
    free(file->path);
    input_clear(&file->value);
    *file = (open_file){0};
}

static bool read_path(void *user, int64_t number, bool *ended, ge_error *error) {
    file_run *run = user;
    char *path = paths_next(&run->paths);
    file_of(run, number)->path = path;
    *ended = !path;
    return path || !run->paths.failure ||
           fail(error, "cannot list the files: %s", strerror(run->paths.failure));
}

static void cancel_paths(void *user) {
    paths_cancel(&((file_run *)user)->paths);
}

static ge_status load_file(void *user, int64_t number, const ge_tensor **inputs, ge_error *error) {
    const file_run *run = user;
    open_file *file = file_of(run, number);
    /* In a list, "-" is the name of a file: standard input holds the list itself. */
    const char *path = strcmp(file->path, "-") == 0 ? "./-" : file->path;
    if (!input_read_file(&file->value, run->runner.engine, path,
                         ge_model_input(run->runner.model, run->input), error)) {
        return error->status;
    }
    inputs[run->input] = &file->value.tensor;
    return GE_OK;
}

static bool print_file(void *user, const ge_frame *frame, const ge_error *failure,
                       ge_error *error) {
    file_run *run = user;
    open_file *file = file_of(run, frame->number);
    const char *reason = failure ? failure->message : NULL;
    ge_error later;
    if (!reason && !(results_check_labels(run->runner.model, frame->outputs, &run->style, &later) &&
                     outputs_write(&run->results, frame->outputs, file->path, &later))) {
        reason = later.message;
    }
    FILE *line = run->lines.line;
    print_json_string(line, "{\"file\": ", file->path);
    if (reason) {
        print_json_string(line, ", \"error\": ", reason);
    } else {
        fputs(", ", line);
        results_print_json(line, run->runner.model, frame->outputs, &run->style);
    }
    fputs("}\n", line);
    bool printed = printer_commit(&run->lines, false, error);
    if (printed && reason) {
        bool names_file = strncmp(reason, file->path, strlen(file->path)) == 0;
        print_error("%s%s%s", names_file ? "" : file->path, names_file ? "" : ": ", reason);
        run->failed++;
    }
    release(file);
    return printed;
}

static bool prepare(file_run *run, const options *arguments, ge_error *error) {
    const string_list folder = {(const char *[]){arguments->each, NULL}, 1};
    model_runner *runner = &run->runner;
    if (!results_choose_style(&run->style, arguments, error) ||
        !runner_open(runner, arguments, error) ||
        !inputs_assign_fed(&run->inputs, runner->model, &folder, arguments, error)) {
        return false;
    }
    while (!run->inputs.is_fed[run->input]) {
        run->input++;
    }
    bool ready = inputs_load(&run->inputs, runner, error) &&
                 inputs_bind(&run->inputs, runner, error) &&
                 paths_open(&run->paths, run->inputs.values[run->input], error) &&
                 outputs_assign(&run->results, arguments, runner, &run->inputs, error);
    run->style.files = run->results.paths;
    return ready;
}

static bool run_files(file_run *run, ge_error *error) {
    bool can_block = !run->paths.listing;
    run->frames = (feed){
        .supply = {.user = run,
                   .read = read_path,
                   .cancel = can_block ? cancel_paths : NULL,
                   .meter = {.unit = "files", .total = run->paths.total}},
        .settings = {.flags = GE_STREAM_INDEPENDENT, .load = load_file, .user = run},
        .handle = print_file,
    };
    bool done =
        printer_open(&run->lines, 0, error) && feed_open(&run->frames, run->runner.session, error);
    run->files = allocate_zeroed(run->frames.capacity, sizeof *run->files);
    done = done && feed_run(&run->frames, error);
    feed_close(&run->frames);
    for (size_t i = 0; i < run->frames.capacity; i++) {
        release(&run->files[i]);
    }
    free(run->files);
    ge_error later;
    return printer_close(&run->lines, done ? error : &later) && done;
}

int run_each(const options *arguments) {
    file_run run = {0};
    ge_error error;
    bool done = prepare(&run, arguments, &error) && run_files(&run, &error) &&
                (!run.failed || fail(&error, "%" PRId64 " of %" PRId64 " files failed", run.failed,
                                     run.frames.handled));
    paths_close(&run.paths);
    results_clear_style(&run.style);
    outputs_clear(&run.results);
    inputs_clear(&run.inputs);
    runner_close(&run.runner);
    return exit_status(done, &error);
}
