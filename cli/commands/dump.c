/* Gets at a value of the main graph by making it an output, and at any other by watching a run. */
#include "commands.h"

#include <pthread.h>

typedef struct sighting {
    ge_tensor last;
    size_t count;    /* of the times that it was made */
    bool is_settled; /* by an earlier run */
} sighting;

typedef struct dumper {
    const options *arguments;
    const input_set *inputs;
    job work; /* only the model and the session are its own */
    size_t saved;
    pthread_mutex_t lock;
    sighting *sightings; /* one for each --dump */
} dumper;

/* Files get numbers, since a name from a model must not become a path. */
static bool save(dumper *self, const char *name, const ge_tensor *tensor, size_t count,
                 ge_error *error) {
    const char *folder = self->arguments->output_dir ? self->arguments->output_dir : ".";
    char *path = format_text("%s/dump_%zu.npy", folder, self->saved++);
    bool saved = protect_inputs(path, self->arguments, self->work.model, self->inputs, error) &&
                 ge_tensor_save(tensor, path, error) == GE_OK;
    if (saved && count > 1) {
        remark("saved", "the last of %zu '%s' as %s", count, name, path);
    } else if (saved) {
        remark("saved", "'%s' as %s", name, path);
    }
    free(path);
    return saved;
}

static bool run(const dumper *self, ge_error *error) {
    return inputs_bind(self->inputs, &self->work, error) &&
           ge_session_run(self->work.session, error) == GE_OK;
}

static bool save_outputs(dumper *self, ge_error *error) {
    const ge_model *model = self->work.model;
    bool saved = true;
    for (const char *const *name = self->arguments->dumps.items; saved && *name; name++) {
        ptrdiff_t found = ge_model_find_output(model, *name); /* only "*" is not found */
        size_t end = found < 0 ? ge_model_output_count(model) : (size_t)found + 1;
        for (size_t i = found < 0 ? 0 : found; saved && i < end; i++) {
            saved = save(self, ge_model_output(model, i)->name,
                         ge_session_output(self->work.session, i), 1, error);
        }
    }
    return saved;
}

static void watch_values(void *user, const ge_event *event) {
    dumper *self = user;
    const string_list *wanted = &self->arguments->dumps;
    for (size_t i = 0; event->kind == GE_EVENT_NODE && i < event->output_count; i++) {
        for (size_t k = 0; event->outputs[i] && event->output_names[i] && k < wanted->count; k++) {
            sighting *entry = &self->sightings[k];
            if (!entry->is_settled && strcmp(event->output_names[i], wanted->items[k]) == 0) {
                pthread_mutex_lock(&self->lock);
                free(entry->last.data);
                entry->last = copy_tensor(event->outputs[i]);
                entry->count++;
                pthread_mutex_unlock(&self->lock);
            }
        }
    }
}

/* Returns the first name that has not been seen yet, or NULL. */
static const char *settle(const dumper *self) {
    const char *missing = NULL;
    for (size_t i = self->arguments->dumps.count; i-- > 0;) {
        self->sightings[i].is_settled = self->sightings[i].count > 0;
        missing = self->sightings[i].is_settled ? missing : self->arguments->dumps.items[i];
    }
    return missing;
}

/* The first run has the names that `inspect --nodes` shows, and the second those of the file. */
static bool save_watched(dumper *self, const char *advice, ge_error *error) {
    static const uint32_t flags[] = {0, GE_MODEL_NO_OPTIMIZE};
    for (size_t i = 0; i < sizeof flags / sizeof *flags && settle(self); i++) {
        if (!job_load_variant(&self->work, self->arguments, NULL, flags[i], error)) {
            return false;
        }
        ge_session_observe(self->work.session, watch_values, self);
        if (!run(self, error)) {
            return false;
        }
    }
    bool saved = !settle(self) || fail(error, "the run made no '%s' (%s)", settle(self), advice);
    for (size_t i = 0; saved && i < self->arguments->dumps.count; i++) {
        const sighting *entry = &self->sightings[i];
        saved = save(self, self->arguments->dumps.items[i], &entry->last, entry->count, error);
    }
    return saved;
}

bool dump_values(const options *arguments, const job *work, const input_set *inputs,
                 ge_error *error) {
    dumper self = {.arguments = arguments,
                   .inputs = inputs,
                   .work.engine = work->engine,
                   .lock = PTHREAD_MUTEX_INITIALIZER,
                   .sightings = allocate_zeroed(arguments->dumps.count, sizeof(sighting))};
    ge_error why_not;
    bool saved = job_load_variant(&self.work, arguments, arguments->dumps.items, 0, &why_not)
                     ? run(&self, error) && save_outputs(&self, error)
                     : save_watched(&self, why_not.message, error);
    for (size_t i = 0; i < arguments->dumps.count; i++) {
        free(self.sightings[i].last.data);
    }
    free(self.sightings);
    job_unload(&self.work);
    return saved;
}
