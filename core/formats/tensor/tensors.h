/* Constants from literals and files. A function that returns a constant gives the caller one
 * reference to it, or returns NULL with the failure in module->error. */
#ifndef GE_CORE_FORMATS_TENSOR_TENSORS_H
#define GE_CORE_FORMATS_TENSOR_TENSORS_H

#include "base/number.h"
#include "base/strings.h"
#include "formats/file/file.h"
#include "formats/tree/tree.h"

/* In `wanted` the type, the rank and any dimension may be unknown. */

/* -- convert.c -- */

/* Borrows elements as a file stores them, which must take exactly `size` bytes. */
ge_constant *ge_constant_from_bytes(ge_module *module, ge_tensor tensor, const void *bytes,
                                    size_t size);
/* Trades the caller's reference for one to a constant of `type`, if no value changes or float64
 * becomes float32. Accepts NULL after a failure, and GE_TYPE_UNKNOWN for no change. */
ge_constant *ge_constant_convert(ge_module *module, ge_constant *constant, ge_type type);
/* Trades the references to `items`, which are NULL after a failure, for a container of them. */
ge_constant *ge_constant_contain(ge_module *module, ge_type type, ge_constant *const *items,
                                 int32_t count);
/* Adds or drops dimensions of 1 to match `wanted`, if there is exactly one way to. */
void ge_tensor_match_rank(ge_tensor *tensor, const ge_tensor *wanted);

/* -- literal.c -- */

/* An element or nested lists. A flat list, or with `fills` a number, takes a known wanted shape. */
ge_constant *ge_literal_read(ge_module *module, const ge_tree *literal, const ge_tensor *wanted,
                             bool fills);
/* The same for an operand, which keeps its `numbers`. Until an op gives it another type, it has the
 * one that they suggest, or a wider one if need be. */
ge_constant *ge_literal_read_untyped(ge_module *module, const ge_tree *literal);

/* -- read.c and npy.c -- */

/* A tensor file of any format, with the port's type, and its rank if it can have that. */
ge_constant *ge_tensor_file_read(ge_module *module, const ge_mapping *file, const ge_port *port);
/* Elements that NumPy itself has no type for are taken for `wanted`. */
ge_constant *ge_npy_read(ge_module *module, const ge_mapping *file, ge_type wanted);
/* Not for a container. Strings must be UTF-8, and narrow numbers are widened. */
void ge_npy_write(ge_output *output, const ge_tensor *tensor);

/* -- safetensors.c and shards.c -- */

typedef struct ge_weight {
    const ge_tree *entry; /* in the header */
    const char *path;
    const unsigned char *data; /* of that file, after its header */
} ge_weight;

typedef struct ge_weights {
    const char *path;
    ge_map entries; /* each tensor's ge_weight, by name */
} ge_weights;

/* Reads and checks the header. What `weights` refers to is in `arena`. */
ge_status ge_safetensors_open(ge_module *module, ge_arena *arena, const ge_mapping *file,
                              ge_weights *weights);
/* The same for a path, which may also be the index of a sharded checkpoint, or lack its suffix. */
ge_status ge_weights_open(ge_module *module, ge_arena *arena, const char *path, bool is_from_user,
                          ge_weights *weights);
/* A tensor that the file has, as `type`. With GE_TYPE_UNKNOWN 16-bit floats become float32, as
 * ge_constant_widen makes them. */
ge_constant *ge_weights_read(ge_module *module, const ge_weights *weights, const char *name,
                             ge_type type);

typedef struct ge_named_tensor {
    const char *name;
    const ge_tensor *tensor;
} ge_named_tensor;

/* Whether a weight of this type needs a declaration, to be read as that type again. */
bool ge_weights_need_type(ge_type type);
/* Reorders `tensors`, which are of numbers. */
void ge_weights_write(ge_output *output, ge_named_tensor *tensors, int32_t count);

#endif
