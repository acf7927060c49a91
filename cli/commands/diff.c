/* gengine diff: runs the chosen path beside the reference, and names the first node that strays. */
#include "commands.h"

typedef struct contest {
    const options *arguments;
    job reference;
    job chosen; /* shares the reference's engine */
    input_set inputs;
    ledger *values;
} contest;

static bool run_observed(const contest *both, const job *work, ge_observer observer,
                         ge_error *error) {
    ge_session_observe(work->session, observer, both->values);
    return inputs_bind(&both->inputs, work, error) && ge_session_run(work->session, error) == GE_OK;
}

static bool run_reference(contest *both, ge_error *error) {
    const options *arguments = both->arguments;
    job *work = &both->reference;
    ge_model_options settings = model_options(arguments);
    settings.flags = GE_MODEL_REFERENCE;
    settings.delegates = NULL;
    return open_engine(arguments, &work->engine, error) &&
           job_load(work, arguments, arguments->operands.items[0], &settings, error) &&
           inputs_assign(&both->inputs, work->model, &arguments->inputs, error) &&
           inputs_load(&both->inputs, work, error) &&
           inputs_invent(&both->inputs, work->model, error) &&
           run_observed(both, work, ledger_record, error);
}

static bool run_chosen(contest *both, const char *const *extra_outputs, uint32_t extra_flags,
                       ge_error *error) {
    both->chosen.engine = both->reference.engine;
    ledger_rewind(both->values);
    return job_load_variant(&both->chosen, both->arguments, extra_outputs, extra_flags, error) &&
           run_observed(both, &both->chosen, ledger_compare, error);
}

static bool compare_outputs(const contest *both) {
    bool all_agree = true;
    for (size_t i = 0; i < ge_model_output_count(both->reference.model); i++) {
        const ge_tensor *want = ge_session_output(both->reference.session, i);
        comparison result = compare_tensors(ge_session_output(both->chosen.session, i), want,
                                            tolerance_for_paths(both->arguments, want));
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
static void look_closer(contest *both, bool outputs_agree) {
    static const char *const every_value[] = {"*", NULL};
    ge_error error;
    if (!run_chosen(both, every_value, 0, &error) ||
        (!outputs_agree && !run_chosen(both, every_value, GE_MODEL_NO_OPTIMIZE, &error))) {
        remark("warning", "cannot look inside fused nodes and regions: %s", error.message);
    }
}

static int diff_main(const options *arguments) {
    contest both = {.arguments = arguments, .values = ledger_create(arguments)};
    ge_error error;
    bool ran = run_reference(&both, &error) && run_chosen(&both, NULL, 0, &error);
    int status = conclude(ran, &error);
    if (ran) {
        bool outputs_agree = compare_outputs(&both);
        look_closer(&both, outputs_agree);
        bool all_agree = ledger_print_verdict(both.values, outputs_agree) && outputs_agree;
        status = all_agree && !was_interrupted() ? EXIT_SUCCESS : EXIT_FAILURE;
    } else if (both.reference.model && !arguments->inputs.count && !was_interrupted()) {
        suggest_shapes(both.reference.model);
    }
    ledger_destroy(both.values);
    inputs_clear(&both.inputs);
    job_unload(&both.chosen);
    job_close(&both.reference);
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
