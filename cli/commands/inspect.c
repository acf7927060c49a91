/* gengine inspect: describes or draws a compiled model. */
#include "commands.h"

static int inspect_main(const options *arguments) {
    if (arguments->json && arguments->dot) {
        return usage_error(arguments->command, "choose one of --json and --dot");
    }
    ge_report report = arguments->json    ? GE_REPORT_JSON
                       : arguments->dot   ? GE_REPORT_DOT
                       : arguments->nodes ? GE_REPORT_DETAILS
                                          : GE_REPORT_SUMMARY;
    model_runner runner = {0};
    ge_error error;
    bool reported = runner_open(&runner, arguments, &error) &&
                    ge_model_report(runner.model, report, write_report, NULL, &error) == GE_OK;
    if (reported && !arguments->json && !arguments->dot) {
        suggest_shapes(runner.model);
    }
    runner_close(&runner);
    return exit_status(reported, &error);
}

const command inspect_command = {
    .name = "inspect",
    .bit = FOR_INSPECT,
    .operands = "MODEL",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Show a model's inputs, outputs, nodes and costs",
    .examples = "  gengine inspect model.onnx --shape image=1x3x224x224\n"
                "  gengine inspect model.onnx --nodes --no-optimize\n"
                "  gengine inspect model.onnx --delegate xnnpack\n"
                "  gengine inspect graph.yaml --dot | dot -Tsvg > graph.svg\n",
    .main = inspect_main,
};
