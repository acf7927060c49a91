/* The ops on tokens. */
#ifndef TEXT_OPS_H
#define TEXT_OPS_H

#include <gengine/kit/base.h>

/* Each thread's room for buffers, which is enough for sentences and prompts. */
enum { TEXT_SPARE_BYTES = 128 << 10 };

ge_status text_register_encode(ge_registry *registry);
ge_status text_register_decode(ge_registry *registry);
ge_status text_register_sample(ge_registry *registry);

#endif
