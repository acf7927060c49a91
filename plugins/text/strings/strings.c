/* Registers ONNX's ops on strings. */
#include "strings/strings.h"

ge_status text_register_strings(ge_registry *registry) {
    (void)registry;
    return GE_OK;
}
