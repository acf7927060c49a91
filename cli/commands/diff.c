/* gengine diff: runs a model beside the reference, and names the first node that differs. */
#include "commands.h"

typedef struct run_pair {
    const options *arguments;
    model_runner reference;
    model_runner chosen; /* shares the reference's engine */
    input_set inputs;
    reference_values *values;
    ge_tensor *state; /* the reference's, for both sides to start from; NULL for the first values */
} run_pair;

static bool run_observed(const run_pair *both, const model_runner *runner, ge_observer observer,
                         ge_error *error) {
    /* The reference's session has drawn before, in a second run. */
    ge_session_set_seed(runner->session, both->arguments->seed);
    ge_session_observe(runner->session, observer, both->values);
    return inputs_bind(&both->inputs, runner, error) &&
           ge_session_run(runner->session, error) == GE_OK;
}

static bool open_reference(run_pair *both, ge_error *error) {
    const options *arguments = both->arguments;
    model_runner *runner = &both->reference;
    ge_model_options settings = model_options(arguments);
    settings.flags = GE_MODEL_REFERENCE;
    settings.delegates = NULL;
    return open_engine(arguments, &runner->engine, error) &&
           runner_load(runner, arguments, arguments->operands.items[0], &settings, error) &&
           inputs_assign(&both->inputs, runner->model, arguments, error) &&
           inputs_load(&both->inputs, runner, error) &&
           inputs_randomize(&both->inputs, runner->model, error);
}

static size_t state_count(const run_pair *both) {
    return ge_model_state_count(both->reference.model);
}

/* The chosen model's index for one of the reference's states, or -1. */
static ptrdiff_t chosen_state(const run_pair *both, size_t index) {
    return ge_model_find_state(both->chosen.model,
                               ge_model_state(both->reference.model, index)->name);
}

static bool hand_over_state(const run_pair *both, ge_error *error) {
    bool is_set = true;
    for (size_t i = 0; is_set && both->state && i < state_count(both); i++) {
        ptrdiff_t index = chosen_state(both, i);
        is_set = index < 0 ||
                 ge_session_set_state(both->chosen.session, index, &both->state[i], error) == GE_OK;
    }
    return is_set;
}

static bool run_chosen(run_pair *both, const char *const *extra_outputs, uint32_t extra_flags,
                       ge_error *error) {
    both->chosen.engine = both->reference.engine;
    reference_rewind(both->values);
    return runner_load_variant(&both->chosen, both->arguments, extra_outputs, extra_flags, error) &&
           hand_over_state(both, error) &&
           run_observed(both, &both->chosen, reference_compare, error);
}

static bool compare_result(const run_pair *both, const char *kind, const ge_port *port,
                           const ge_tensor *got, const ge_tensor *want) {
    comparison result = compare_tensors(got, want, tolerance_for_diff(both->arguments, want));
    print_coloured(stdout, result.agrees ? GREEN : RED, result.agrees ? "ok   " : "FAIL ");
    printf("%s '", kind);
    print_text(stdout, port->name);
    printf("': %s\n", result.text);
    return result.agrees;
}

/* The state that a run leaves is an output too. */
static bool compare_outputs(const run_pair *both) {
    const model_runner *reference = &both->reference;
    bool all_agree = true;
    for (size_t i = 0; i < ge_model_output_count(reference->model); i++) {
        all_agree &= compare_result(both, "output", ge_model_output(reference->model, i),
                                    ge_session_output(both->chosen.session, i),
                                    ge_session_output(reference->session, i));
    }
    for (size_t i = 0; i < state_count(both); i++) {
        ptrdiff_t index = chosen_state(both, i);
        all_agree &= index < 0 || compare_result(both, "state", ge_model_state(reference->model, i),
                                                 ge_session_state(both->chosen.session, index),
                                                 ge_session_state(reference->session, i));
    }
    return all_agree;
}

/* Fusions and regions hide the values inside them, until those are outputs too. Inlining renames
 * the results of a subgraph, so a fault in the last node of one shows only without it. */
static void compare_hidden_values(run_pair *both, bool outputs_agree) {
    static const char *const every_value[] = {"*", NULL};
    ge_error error;
    if (!run_chosen(both, every_value, 0, &error) ||
        (!outputs_agree && !run_chosen(both, every_value, GE_MODEL_NO_OPTIMIZE, &error))) {
        print_note("warning", "cannot look inside fused nodes and regions: %s", error.message);
    }
}

/* Runs both sides once, and prints how they compare. Returns false if a run fails. */
static bool compare_run(run_pair *both, bool *all_agree, ge_error *error) {
    both->values = reference_create(both->arguments);
    bool ran = run_observed(both, &both->reference, reference_record, error) &&
               run_chosen(both, NULL, 0, error);
    if (ran) {
        bool outputs_agree = compare_outputs(both);
        compare_hidden_values(both, outputs_agree);
        *all_agree = reference_print_result(both->values, outputs_agree) && outputs_agree;
    }
    reference_destroy(both->values);
    return ran;
}

/* A state usually starts as zeros, which hide a fault in whatever multiplies it. */
static bool compare_second_run(run_pair *both, bool *all_agree, ge_error *error) {
    print_heading("A second run, from the state that the reference left");
    size_t count = state_count(both);
    both->state = allocate_zeroed(count, sizeof *both->state);
    for (size_t i = 0; i < count; i++) {
        both->state[i] = copy_tensor(ge_session_state(both->reference.session, i));
    }
    bool ran = compare_run(both, all_agree, error);
    for (size_t i = 0; i < count; i++) {
        free(both->state[i].data);
    }
    free(both->state);
    return ran;
}

static int diff_main(const options *arguments) {
    run_pair both = {.arguments = arguments};
    ge_error error;
    bool all_agree = false;
    bool ran = open_reference(&both, &error) && compare_run(&both, &all_agree, &error) &&
               (!all_agree || !state_count(&both) || compare_second_run(&both, &all_agree, &error));
    int status = exit_status(ran, &error);
    if (ran) {
        status = all_agree && !interrupt_signal() ? EXIT_SUCCESS : EXIT_FAILURE;
    } else if (both.reference.model && !arguments->inputs.count && !interrupt_signal()) {
        suggest_shapes(both.reference.model);
    }
    inputs_clear(&both.inputs);
    runner_unload(&both.chosen);
    runner_close(&both.reference);
    return status;
}

const command diff_command = {
    .name = "diff",
    .bit = FOR_DIFF,
    .operands = "MODEL",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Name the first node whose output strays from the reference's",
    .examples = "  gengine diff model.onnx\n"
                "  gengine diff model.onnx --delegate xnnpack -i input.npy --rtol 1e-5\n",
    .main = diff_main,
};
