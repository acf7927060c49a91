/* The `text` plugin: tokenizers, and ops on strings. */
#include <gengine/kit/base.h>

static ge_status init(ge_registry *registry) {
    (void)registry;
    return GE_OK;
}

GE_PLUGIN(text, "Tokenizers, and ops on strings.", init);
