/* The `text` plugin: tokenizers, and ops on strings. */
#include "strings/strings.h"
#include "tokenizer/ops.h"

static ge_status init(ge_registry *registry) {
    GE_TRY(text_register_encode(registry));
    GE_TRY(text_register_decode(registry));
    GE_TRY(text_register_sample(registry));
    return text_register_strings(registry);
}

GE_PLUGIN(text, "Tokenizers, and ops on strings.", init);
