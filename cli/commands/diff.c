/* gengine diff: runs the chosen path beside the reference, and names the first node that differs.
 */
#include "commands.h"

typedef struct run_pair {
    const options *arguments;
    model_runner reference;
    model_runner chosen; /* shares the reference's engine */
    input_set inputs;
    reference_values *values;
} run_pair;

static bool run_observed(const run_pair *both, const model_runner *runner, ge_observer observer,
                         ge_error *error) {
    ge_session_observe(runner->session, observer, both->values);
    return inputs_bind(&both->inputs, runner, error) &&
           ge_session_run(runner->session, error) == GE_OK;
}

static bool run_reference(run_pair *both, ge_error *error) {
    const options *arguments = both->arguments;
    model_runner *runner = &both->reference;
    ge_model_options settings = model_options(arguments);
    settings.flags = GE_MODEL_REFERENCE;
    settings.delegates = NULL;
    return open_engine(arguments, &runner->engine, error) &&
           runner_load(runner, arguments, arguments->operands.items[0], &settings, error) &&
           inputs_assign(&both->inputs, runner->model, &arguments->inputs, error) &&
           inputs_load(&both->inputs, runner, error) &&
           inputs_randomize(&both->inputs, runner->model, error) &&
           run_observed(both, runner, reference_record, error);
}

static bool run_chosen(run_pair *both, const char *const *extra_outputs, uint32_t extra_flags,
                       ge_error *error) {
    both->chosen.engine = both->reference.engine;
    reference_rewind(both->values);
    return runner_load_variant(&both->chosen, both->arguments, extra_outputs, extra_flags, error) &&
           run_observed(both, &both->chosen, reference_compare, error);
}

static bool compare_outputs(const run_pair *both) {
    bool all_agree = true;
    for (size_t i = 0; i < ge_model_output_count(both->reference.model); i++) {
        const ge_tensor *want = ge_session_output(both->reference.session, i);
        comparison result = compare_tensors(ge_session_output(both->chosen.session, i), want,
                                            tolerance_for_diff(both->arguments, want));
        print_coloured(stdout, result.agrees ? GREEN : RED, result.agrees ? "ok   " : "FAIL ");
        fputs("output '", stdout);
        print_text(stdout, ge_model_output(both->reference.model, i)->name);
        printf("': %s\n", result.text);
        all_agree &= result.agrees;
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

static int diff_main(const options *arguments) {
    run_pair both = {.arguments = arguments, .values = reference_create(arguments)};
    ge_error error;
    bool ran = run_reference(&both, &error) && run_chosen(&both, NULL, 0, &error);
    int status = exit_status(ran, &error);
    if (ran) {
        bool outputs_agree = compare_outputs(&both);
        compare_hidden_values(&both, outputs_agree);
        bool all_agree = reference_print_result(both.values, outputs_agree) && outputs_agree;
        status = all_agree && !was_interrupted() ? EXIT_SUCCESS : EXIT_FAILURE;
    } else if (both.reference.model && !arguments->inputs.count && !was_interrupted()) {
        suggest_shapes(both.reference.model);
    }
    reference_destroy(both.values);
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
