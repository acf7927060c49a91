/* gengine convert: writes any model as a graph file and its weights. */
#include "commands.h"

static int convert_main(const options *arguments) {
    if (!arguments->output) {
        return usage_error(arguments->command, "'convert' needs -o OUT.yaml");
    }
    ge_engine *engine = NULL;
    ge_error error;
    ge_model_options settings = model_options(arguments);
    /* The files in the making are renamed or removed before a signal ends the command. */
    interrupt_defer(true);
    bool converted = open_engine(arguments, &engine, &error) &&
                     ge_model_convert(engine, arguments->operands.items[0], &settings,
                                      arguments->output, &error) == GE_OK;
    ge_engine_destroy(engine);
    return exit_status(converted, &error);
}

const command convert_command = {
    .name = "convert",
    .bit = FOR_CONVERT,
    .operands = "MODEL -o OUT.yaml",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Write a model as readable YAML, with its weights in safetensors",
    .examples = "  gengine convert model.onnx -o model.yaml\n"
                "  gengine convert chat.yaml --quantize int4 -o small.yaml\n",
    .main = convert_main,
};
