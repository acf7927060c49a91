/* Plugins call the host through a table, not by symbols, so no library shows their ABI to abidiff.
 * This one does: it exports a function that reaches every type of plugin.h. */
#include <gengine/plugin.h>

bool plugin_abi(const ge_host *host, const ge_plugin *plugin, const ge_op *op,
                const ge_kernel *kernel, const ge_rewrite *rewrite, const ge_importer *importer,
                const ge_delegate *delegate) {
    return host && plugin && op && kernel && rewrite && importer && delegate;
}
