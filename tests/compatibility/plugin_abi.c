/* Plugins call the host through a table, not by symbols, so no library shows their ABI to abidiff.
 * This one does: it exports a function that reaches every type of plugin.h. */
#include <gengine/plugin.h>

struct plugin_abi {
    ge_host *host;
    ge_plugin *plugin;
    ge_op *op;
    ge_kernel *kernel;
    ge_rewrite *rewrite;
    ge_importer *importer;
    ge_delegate *delegate;
};

const struct plugin_abi *plugin_abi(void) {
    return NULL;
}
