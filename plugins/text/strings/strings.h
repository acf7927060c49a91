/* ONNX's ops on strings. */
#ifndef TEXT_STRINGS_H
#define TEXT_STRINGS_H

#include <gengine/kit/base.h>

ge_status text_register_strings(ge_registry *registry);

#endif
