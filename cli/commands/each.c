/* Runs a model on many files at once, and prints the results in the order of the files.
 *
 * Each worker thread takes whole files, decoding and printing included, which keeps more
 * cores busy than splitting one run does. The main thread hands out the paths. */
#include "commands.h"

#include <pthread.h>
#include <unistd.h>

#define SLOTS_PER_WORKER 16

typedef struct slot {
    char *path;
    char *line;    /* NULL until a worker has finished it */
    char *failure; /* or NULL */
} slot;

/* File n is in slots[n % slot_count], and printed <= started <= queued. */
typedef struct file_queue {
    result_style style;
    size_t input; /* the one that the files go to */
    pthread_mutex_t lock;
    pthread_cond_t has_work, has_room;
    slot *slots;
    size_t slot_count, queued, started, printed, failed;
    bool is_closed;
    bool shares_terminal; /* the results go where the progress is shown */
    progress meter;
} file_queue;

typedef struct worker {
    file_queue *files;
    model_runner runner; /* only the session is its own */
    pthread_t thread;
} worker;

static bool should_stop(void) {
    return was_interrupted() || ferror(stdout);
}

static slot score_file(const worker *self, char *path) {
    const model_runner *runner = &self->runner;
    const file_queue *files = self->files;
    const ge_port *port = ge_model_input(runner->model, files->input);
    ge_tensor *tensor = NULL;
    ge_error error;
    bool scored = ge_tensor_load(runner->engine, path, port, &tensor, &error) == GE_OK &&
                  ge_session_set_input(runner->session, files->input, tensor, &error) == GE_OK &&
                  ge_session_run(runner->session, &error) == GE_OK &&
                  results_check_labels(runner, &files->style, &error);
    slot result = {.path = path};
    size_t length = 0;
    FILE *stream = check_allocation(open_memstream(&result.line, &length));
    print_json_string(stream, "{\"file\": ", path);
    if (scored) {
        fputs(", ", stream);
        results_print_json(stream, runner, &files->style);
    } else {
        print_json_string(stream, ", \"error\": ", error.message);
        bool names_file = strncmp(error.message, path, strlen(path)) == 0;
        result.failure =
            format_text("%s%s%s", names_file ? "" : path, names_file ? "" : ": ", error.message);
    }
    fputs("}\n", stream);
    bool is_whole = !ferror(stream);
    check_allocation(fclose(stream) == 0 && is_whole ? result.line : NULL);
    ge_tensor_destroy(tensor);
    return result;
}

/* With the lock held. After Ctrl-C nothing more is printed, so the output is a clean prefix. */
static void print_finished(file_queue *files) {
    for (slot *next = NULL; (next = &files->slots[files->printed % files->slot_count])->line;) {
        if (!should_stop()) {
            if (files->shares_terminal) {
                progress_erase();
            }
            fputs(next->line, stdout);
            if (next->failure) {
                print_error("%s", next->failure);
                files->failed++;
            }
        }
        free(next->path);
        free(next->line);
        free(next->failure);
        *next = (slot){0};
        files->printed++;
    }
    fflush(stdout);
    progress_show(&files->meter, files->printed);
    if (files->queued - files->printed <= files->slot_count / 2) {
        pthread_cond_signal(&files->has_room);
    }
}

static void *worker_main(void *user) {
    const worker *self = user;
    file_queue *files = self->files;
    pthread_mutex_lock(&files->lock);
    while (files->started < files->queued || !files->is_closed) {
        if (files->started == files->queued) {
            pthread_cond_wait(&files->has_work, &files->lock);
            continue;
        }
        slot *mine = &files->slots[files->started++ % files->slot_count];
        char *path = mine->path;
        pthread_mutex_unlock(&files->lock);
        slot result = should_stop() ? (slot){.path = path, .line = format_text("%s", "")}
                                    : score_file(self, path);
        pthread_mutex_lock(&files->lock);
        *mine = result;
        print_finished(files);
    }
    pthread_mutex_unlock(&files->lock);
    return NULL;
}

static void queue_files(file_queue *files, path_source *source) {
    for (char *path = NULL; !should_stop() && (path = paths_next(source));) {
        pthread_mutex_lock(&files->lock);
        while (files->queued - files->printed == files->slot_count) {
            pthread_cond_wait(&files->has_room, &files->lock);
        }
        files->slots[files->queued++ % files->slot_count].path = path;
        pthread_cond_signal(&files->has_work);
        pthread_mutex_unlock(&files->lock);
    }
}

static bool start_worker(worker *self, const options *arguments, const input_set *inputs,
                         ge_error *error) {
    self->runner.session = NULL;
    bool started = open_session(arguments, self->runner.model, &self->runner.session, error) &&
                   inputs_bind(inputs, &self->runner, error);
    int cause = started ? pthread_create(&self->thread, NULL, worker_main, self) : 0;
    if (!started || cause) {
        close_session(self->runner.session);
    }
    return started && (!cause || fail(error, "cannot start a thread: %s", strerror(cause)));
}

static bool run_workers(file_queue *files, size_t count, const model_runner *runner,
                        const options *arguments, const input_set *inputs, path_source *source,
                        ge_error *error) {
    worker *workers = allocate_zeroed(count, sizeof *workers);
    files->slot_count = count * SLOTS_PER_WORKER;
    files->slots = allocate_zeroed(files->slot_count, sizeof *files->slots);
    files->meter = (progress){.unit = "files", .total = source->total};
    progress_show(&files->meter, 0);
    size_t running = 0;
    for (; running < count; running++) {
        workers[running] = (worker){.files = files, .runner = *runner};
        if (!start_worker(&workers[running], arguments, inputs, error)) {
            break;
        }
    }
    if (running == count) {
        queue_files(files, source);
    }
    pthread_mutex_lock(&files->lock);
    files->is_closed = true;
    pthread_cond_broadcast(&files->has_work);
    pthread_mutex_unlock(&files->lock);
    for (size_t i = 0; i < running; i++) {
        pthread_join(workers[i].thread, NULL);
        close_session(workers[i].runner.session);
    }
    progress_erase();
    free(files->slots);
    free(workers);
    return running == count;
}

/* Workers take the place of the engine's own threads, unless --bind wants those pinned. */
static size_t take_threads(options *arguments) {
    if (arguments->reference || (arguments->bind && strcmp(arguments->bind, "none") != 0)) {
        return 1;
    }
    size_t count = arguments->threads;
    if (!count) {
        ge_engine_options bare = {.size = sizeof bare, .skip_bundled = true};
        ge_engine *engine = NULL;
        count = ge_engine_create(&bare, &engine, NULL) == GE_OK ? ge_engine_threads(engine) : 1;
        ge_engine_destroy(engine);
    }
    arguments->threads = 1;
    return count;
}

/* The folder counts as the first input argument. Loads the others, and opens the folder. */
static bool prepare_inputs(file_queue *files, const model_runner *runner, const options *arguments,
                           input_set *inputs, path_source *source, ge_error *error) {
    string_list given = {0};
    string_list_add(&given, arguments->each);
    for (size_t i = 0; i < arguments->inputs.count; i++) {
        string_list_add(&given, arguments->inputs.items[i]);
    }
    bool assigned = inputs_assign(inputs, runner->model, &given, error);
    free(given.items);
    if (!assigned) {
        return false;
    }
    /* Its value is the one that points into the argument. */
    while ((uintptr_t)inputs->values[files->input] - (uintptr_t)arguments->each >
           strlen(arguments->each)) {
        files->input++;
    }
    const char *folder = inputs->values[files->input];
    inputs->values[files->input] = NULL;
    bool loaded = inputs_load(inputs, runner, error);
    inputs->values[files->input] = folder;
    return loaded && paths_open(source, folder, error);
}

int run_each(const options *arguments) {
    if (arguments->output_dir || arguments->expected.count || arguments->dumps.count ||
        arguments->trace) {
        return usage_error(arguments->command,
                           "--each cannot go with --output-dir, --expect, --dump or --trace");
    }
    options settings = *arguments;
    size_t workers = take_threads(&settings);
    file_queue files = {.shares_terminal = isatty(STDOUT_FILENO),
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .has_work = PTHREAD_COND_INITIALIZER,
                        .has_room = PTHREAD_COND_INITIALIZER};
    model_runner runner = {0};
    input_set inputs = {0};
    path_source source = {0};
    ge_error error;
    bool done = results_choose_style(&files.style, &settings, &error) &&
                runner_open(&runner, &settings, &error) &&
                prepare_inputs(&files, &runner, &settings, &inputs, &source, &error);
    if (done) {
        done =
            run_workers(&files, workers, &runner, &settings, &inputs, &source, &error) &&
            (!was_interrupted() || fail(&error, "cancelled")) &&
            (!source.failure ||
             fail(&error, "cannot list the files: %s", strerror(source.failure))) &&
            (!files.failed || fail(&error, "%zu of %zu files failed", files.failed, files.queued));
    }
    paths_close(&source);
    labels_clear(&files.style.labels);
    inputs_clear(&inputs);
    runner_close(&runner);
    return exit_status(done, &error);
}
