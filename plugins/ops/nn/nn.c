/* Registers the families of neural-network ops. */
#include "nn.h"

ge_status ops_register_nn(ge_registry *registry) {
    return ge_register_ops(registry, NULL, 0);
}
