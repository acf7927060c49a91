/* gengine inspect: describes or draws a compiled model. */
#include "job.h"
#include "memory.h"
#include "terminal.h"

#include <inttypes.h>

/* Gives the flags to copy, with 1 for each dimension that varies. */
static void suggest_shapes(const ge_model *model) {
    char *flags = NULL;
    size_t length = 0;
    FILE *stream = must_have(open_memstream(&flags, &length));
    for (size_t i = 0; i < ge_model_input_count(model); i++) {
        const ge_port *port = ge_model_input(model, i);
        const ge_tensor *tensor = &port->tensor;
        bool takes_a_file = tensor->type == GE_UINT8 && tensor->rank == 1;
        bool varies = ge_tensor_count(tensor) < 0 && !takes_a_file;
        for (int32_t axis = 0; varies && axis < tensor->rank; axis++) {
            if (axis == 0) {
                fprintf(stream, " --shape %s", port->name);
            }
            fprintf(stream, "%c%" PRId64, axis ? 'x' : '=',
                    tensor->shape[axis] < 0 ? 1 : tensor->shape[axis]);
        }
    }
    if (fclose(stream) == 0 && length > 0) {
        fflush(stdout);
        remark("note", "to fix the dimensions that vary, add flags such as%s", flags);
    }
    free(flags);
}

static int inspect_main(const options *arguments) {
    if (arguments->json && arguments->dot) {
        return usage_error(arguments->command, "choose one of --json and --dot");
    }
    ge_report report = arguments->json    ? GE_REPORT_JSON
                       : arguments->dot   ? GE_REPORT_DOT
                       : arguments->nodes ? GE_REPORT_DETAILS
                                          : GE_REPORT_SUMMARY;
    job work = {0};
    ge_error error;
    bool reported = job_open(&work, arguments, &error) &&
                    ge_model_report(work.model, report, write_report, NULL, &error) == GE_OK;
    if (reported && !arguments->json && !arguments->dot) {
        suggest_shapes(work.model);
    }
    job_close(&work);
    return conclude(reported, &error);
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
