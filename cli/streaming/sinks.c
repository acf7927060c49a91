/* Writes the outputs of --stream-out, and never two things to one place. */
#include "streaming.h"

#include <signal.h>

static const char *real_path(const char *path) {
    return strcmp(path, "-") == 0 ? "/dev/stdout" : path;
}

static bool check_place(sink_set *self, size_t index, const options *arguments, ge_error *error) {
    const char *path = real_path(self->paths[index]);
    bool is_stdout = path != self->paths[index] || is_same_place(path, "/dev/stdout");
    bool is_taken = is_same_place(path, arguments->trace);
    for (size_t i = 0; i < index; i++) {
        is_taken |= self->paths[i] && is_same_place(path, real_path(self->paths[i]));
    }
    if (is_taken) {
        return fail(error, "%s: two things cannot be written there at once", self->paths[index]);
    }
    if (is_stdout && isatty(STDOUT_FILENO)) {
        return fail(error,
                    "--stream-out will not write binary data or unescaped text to a terminal");
    }
    if (is_stdout && (arguments->json || arguments->top || arguments->labels)) {
        return fail(error, "--json, --top and --labels need standard output, which --stream-out "
                           "has taken");
    }
    self->has_stdout |= is_stdout;
    return true;
}

bool sinks_assign(sink_set *self, const options *arguments, const ge_model *model,
                  const input_set *inputs, ge_error *error) {
    self->count = ge_model_output_count(model);
    self->paths = allocate_zeroed(self->count, sizeof *self->paths);
    self->items = allocate_zeroed(self->count, sizeof *self->items);
    bool assigned = assign_ports(model, ge_model_output, &arguments->sinks, self->paths, error);
    for (size_t i = 0; assigned && i < self->count; i++) {
        assigned = !self->paths[i] || (check_not_an_input(real_path(self->paths[i]), arguments,
                                                          model, inputs, error) &&
                                       check_place(self, i, arguments, error));
    }
    for (size_t i = 0; assigned && self->has_stdout && i < self->count; i++) {
        if (!self->paths[i]) {
            print_note("warning", "output '%s' is not printed, since standard output is taken",
                       ge_model_output(model, i)->name);
        }
    }
    return assigned;
}

/* The one that gives an output its rates: one that has rates, and then one of the same type. */
static const input_source *choose_source(const source_set *sources, const ge_port *port) {
    const input_source *best = sources->items;
    int best_fit = 0;
    for (size_t i = 0; i < sources->count; i++) {
        const ge_source_info *info = sources->items[i].info;
        int fit = (info->sample_rate || info->frame_rate[0] ? 2 : 0) +
                  (info->frame.type == port->tensor.type);
        if (fit > best_fit) {
            best = &sources->items[i];
            best_fit = fit;
        }
    }
    return best;
}

static void cancel_sinks(void *user) {
    const sink_set *self = user;
    for (size_t i = 0; i < self->count; i++) {
        if (self->items[i].sink) {
            ge_sink_cancel(self->items[i].sink);
        }
    }
}

bool sinks_open(sink_set *self, const model_runner *runner, const source_set *sources,
                ge_error *error) {
    for (size_t i = 0; i < self->count; i++) {
        const ge_port *port = ge_model_output(runner->model, i);
        output_sink *item = &self->items[i];
        item->source = choose_source(sources, port);
        if (self->paths[i] && ge_sink_create(runner->engine, self->paths[i], port,
                                             item->source->source, &item->sink, error) != GE_OK) {
            return false;
        }
    }
    return interrupt_watch(&self->hook, cancel_sinks, self, error);
}

/* A sink that no signal has cancelled says the same when its reader has gone. */
static bool check_sink(ge_status status) {
    if (status == GE_CANCELLED) {
        interrupt_stop(SIGPIPE);
    }
    return status == GE_OK;
}

bool sinks_write(const sink_set *self, const ge_frame *frame, ge_error *error) {
    for (size_t i = 0; i < self->count; i++) {
        const output_sink *item = &self->items[i];
        if (item->sink &&
            !check_sink(ge_sink_write(item->sink, &frame->outputs[i],
                                      source_padding(item->source, frame->number), error))) {
            return fail_at_frame(error, frame->number);
        }
    }
    return true;
}

bool sinks_finish(const sink_set *self, ge_error *error) {
    bool closed = true;
    for (size_t i = 0; closed && i < self->count; i++) {
        closed = !self->items[i].sink || check_sink(ge_sink_close(self->items[i].sink, error));
    }
    return closed;
}

void sinks_close(sink_set *self) {
    interrupt_unwatch(&self->hook);
    for (size_t i = 0; i < self->count; i++) {
        ge_sink_destroy(self->items[i].sink);
    }
    free(self->paths);
    free(self->items);
}
