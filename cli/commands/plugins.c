/* gengine plugins: lists what loaded and what did not. */
#include "commands.h"

static int plugins_main(const options *arguments) {
    ge_report report = arguments->json  ? GE_REPORT_JSON
                       : arguments->ops ? GE_REPORT_DETAILS
                                        : GE_REPORT_SUMMARY;
    ge_engine *engine = NULL;
    ge_error error;
    bool reported = open_engine(arguments, &engine, &error) &&
                    ge_engine_report(engine, report, write_report, NULL, &error) == GE_OK;
    ge_engine_destroy(engine);
    return exit_status(reported, &error);
}

const command plugins_command = {
    .name = "plugins",
    .bit = FOR_PLUGINS,
    .operands = "",
    .summary = "List the plugins with their ops and delegates, and any that failed",
    .examples = "  gengine plugins --plugin-dir my_op\n"
                "  gengine plugins --ops\n",
    .main = plugins_main,
};
