/* run --dump: gets a value of the main graph as an extra output, and any other from an observer. */
#include "commands.h"

#include <pthread.h>

typedef struct capture {
    ge_tensor last;
    size_t count;  /* of the times that it was made */
    bool is_final; /* by an earlier run */
} capture;

typedef struct dumper {
    const options *arguments;
    const input_set *inputs;
    model_runner runner; /* only the model and the session are its own */
    size_t saved;
    pthread_mutex_t lock;
    capture *captures; /* one for each --dump */
} dumper;

/* Files get numbers, since a name from a model must not become a path. */
static bool save(dumper *self, const char *name, const ge_tensor *tensor, size_t count,
                 ge_error *error) {
    const char *folder = self->arguments->output_dir ? self->arguments->output_dir : ".";
    char *path = format_text("%s/dump_%zu.npy", folder, self->saved++);
    output_files files = {
        .arguments = self->arguments, .runner = &self->runner, .inputs = self->inputs};
    bool saved = output_write(&files, NULL, tensor, path, error);
    char *place = describe_saved(tensor, path);
    if (saved && !place) {
        print_note("note", "'%s' is empty, so nothing was saved as %s", name, path);
    } else if (saved && count > 1) {
        print_note("saved", "the last of %zu '%s' as %s", count, name, place);
    } else if (saved) {
        print_note("saved", "'%s' as %s", name, place);
    }
    free(place);
    free(path);
    return saved;
}

static bool run(const dumper *self, ge_error *error) {
    return inputs_bind(self->inputs, &self->runner, error) &&
           ge_session_run(self->runner.session, error) == GE_OK;
}

static bool save_outputs(dumper *self, ge_error *error) {
    const ge_model *model = self->runner.model;
    bool saved = true;
    for (const char *const *name = self->arguments->dumps.items; saved && *name; name++) {
        ptrdiff_t found = ge_model_find_output(model, *name); /* only "*" is not found */
        size_t end = found < 0 ? ge_model_output_count(model) : (size_t)found + 1;
        for (size_t i = found < 0 ? 0 : found; saved && i < end; i++) {
            saved = save(self, ge_model_output(model, i)->name,
                         ge_session_output(self->runner.session, i), 1, error);
        }
    }
    return saved;
}

static void capture_values(void *user, const ge_event *event) {
    dumper *self = user;
    const string_list *wanted = &self->arguments->dumps;
    for (size_t i = 0; event->kind == GE_EVENT_NODE && i < event->output_count; i++) {
        for (size_t k = 0; event->outputs[i] && event->output_names[i] && k < wanted->count; k++) {
            capture *entry = &self->captures[k];
            if (!entry->is_final && strcmp(event->output_names[i], wanted->items[k]) == 0) {
                pthread_mutex_lock(&self->lock);
                free(entry->last.data);
                entry->last = copy_tensor(event->outputs[i]);
                entry->count++;
                pthread_mutex_unlock(&self->lock);
            }
        }
    }
}

/* Makes the captures so far final. Returns the first name that has none yet, or NULL. */
static const char *finish_captures(const dumper *self) {
    const char *missing = NULL;
    for (size_t i = self->arguments->dumps.count; i-- > 0;) {
        self->captures[i].is_final = self->captures[i].count > 0;
        missing = self->captures[i].is_final ? missing : self->arguments->dumps.items[i];
    }
    return missing;
}

/* The first run has the names that `inspect --nodes` shows, and the second those of the file. */
static bool save_captured(dumper *self, const char *advice, ge_error *error) {
    static const uint32_t flags[] = {0, GE_MODEL_NO_OPTIMIZE};
    for (size_t i = 0; i < GE_COUNT_OF(flags) && finish_captures(self); i++) {
        if (!runner_load_variant(&self->runner, self->arguments, NULL, flags[i], error)) {
            return false;
        }
        ge_session_observe(self->runner.session, capture_values, self);
        if (!run(self, error)) {
            return false;
        }
    }
    bool saved = !finish_captures(self) ||
                 fail(error, "the run made no '%s' (%s)", finish_captures(self), advice);
    for (size_t i = 0; saved && i < self->arguments->dumps.count; i++) {
        const capture *entry = &self->captures[i];
        saved = save(self, self->arguments->dumps.items[i], &entry->last, entry->count, error);
    }
    return saved;
}

bool dump_values(const options *arguments, const model_runner *runner, const input_set *inputs,
                 ge_error *error) {
    dumper self = {.arguments = arguments,
                   .inputs = inputs,
                   .runner.engine = runner->engine,
                   .lock = PTHREAD_MUTEX_INITIALIZER,
                   .captures = allocate_zeroed(arguments->dumps.count, sizeof(capture))};
    ge_error why_not;
    bool saved = runner_load_variant(&self.runner, arguments, arguments->dumps.items, 0, &why_not)
                     ? run(&self, error) && save_outputs(&self, error)
                     : save_captured(&self, why_not.message, error);
    for (size_t i = 0; i < arguments->dumps.count; i++) {
        free(self.captures[i].last.data);
    }
    free(self.captures);
    runner_unload(&self.runner);
    return saved;
}
