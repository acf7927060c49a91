/* The ops on sequences and optionals. */
#include "primitives/op.h"

const ops_family ops_container_family = {0};
