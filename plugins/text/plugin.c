/* The `text` plugin: tokenizers, and ops on strings. */
#include "strings/strings.h"

static ge_status init(ge_registry *registry) {
    return text_register_strings(registry);
}

GE_PLUGIN(text, "Tokenizers, and ops on strings.", init);
