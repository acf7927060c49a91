/* run --stream: runs a model on frame after frame, and prints or writes each one's outputs. */
#include "commands.h"
#include "streaming/streaming.h"

typedef struct stream_run {
    const options *arguments;
    model_runner runner;
    input_set inputs;
    result_style style;
    source_set sources;
    sink_set sinks;
    bool prints_lines;
    printer lines;
    feed frames;
} stream_run;

static bool deliver(void *user, const ge_frame *frame, const ge_error *failure, ge_error *error) {
    (void)failure;
    stream_run *run = user;
    if (!results_check_labels(run->runner.model, frame->outputs, &run->style, error)) {
        return fail_at_frame(error, frame->number);
    }
    if (!sinks_write(&run->sinks, frame, error)) {
        return false;
    }
    if (run->prints_lines) {
        FILE *line = run->lines.line;
        print_integer(line, "{\"frame\": ", frame->number);
        fputs(", ", line);
        results_print_json(line, run->runner.model, frame->outputs, &run->style);
        if (run->arguments->live) {
            print_integer(line, ", \"dropped\": ", frame->dropped);
        }
        fputs("}\n", line);
    }
    return true;
}

/* Does all that can fail without a source, which may keep us waiting. */
static bool prepare(stream_run *run, ge_error *error) {
    const options *arguments = run->arguments;
    model_runner *runner = &run->runner;
    bool ready =
        results_choose_style(&run->style, arguments, error) &&
        runner_open(runner, arguments, error) &&
        inputs_assign_fed(&run->inputs, runner->model, &arguments->sources, arguments, error) &&
        sinks_assign(&run->sinks, arguments, runner->model, &run->inputs, error) &&
        (!arguments->trace ||
         check_not_an_input(arguments->trace, arguments, runner->model, &run->inputs, error)) &&
        inputs_load(&run->inputs, runner, error) && inputs_bind(&run->inputs, runner, error);
    run->style.files = run->sinks.paths;
    bool is_all_written = arguments->sinks.count && arguments->sinks.count == run->sinks.count;
    run->prints_lines = !run->sinks.has_stdout && (!is_all_written || arguments->json);
    return ready;
}

static bool start(stream_run *run, ge_error *error) {
    unsigned flags = run->prints_lines       ? PRINTER_BATCHES | PRINTER_WATCHES
                     : run->sinks.has_stdout ? PRINTER_WATCHES
                                             : 0;
    run->frames.lines = run->prints_lines ? &run->lines : NULL;
    bool started = printer_open(&run->lines, flags, error) &&
                   sources_open(&run->sources, &run->runner, &run->inputs, error) &&
                   sources_describe(&run->sources, run->arguments, &run->frames, error) &&
                   sinks_open(&run->sinks, &run->runner, &run->sources, error);
    /* With a file the next write tells, and a reader that leaves after the last does no harm. */
    if (!run->frames.supply.cancel) {
        run->lines.flags &= ~PRINTER_WATCHES;
    }
    return started;
}

int run_stream(const options *arguments) {
    stream_run run = {.arguments = arguments, .frames = {.handle = deliver, .settings.user = &run}};
    ge_error error;
    ge_error later;
    bool done = prepare(&run, &error) && start(&run, &error);
    recording *trace = done ? trace_start(&run.runner, arguments->trace) : NULL;
    done = done && feed_open(&run.frames, run.runner.session, &error) &&
           feed_run(&run.frames, &error) && sinks_finish(&run.sinks, &error);
    feed_close(&run.frames);
    done = printer_close(&run.lines, done ? &error : &later) && done;
    done = trace_finish(trace, done ? &error : &later) && done;
    if (run.frames.handled && (run.frames.settings.flags & GE_STREAM_LIVE)) {
        print_note(run.frames.dropped ? "warning" : "note",
                   "dropped %" PRId64 " of %" PRId64 " frames", run.frames.dropped,
                   run.frames.dropped + run.frames.handled);
    }
    sinks_close(&run.sinks);
    sources_close(&run.sources);
    results_clear_style(&run.style);
    inputs_clear(&run.inputs);
    runner_close(&run.runner);
    return exit_status(done, &error);
}
