/* The names under which a module is written. In the IR they may be missing or repeated. */
#ifndef GE_CORE_FORMATS_GRAPH_NAMES_H
#define GE_CORE_FORMATS_GRAPH_NAMES_H

#include "formats/tensor/tensors.h"

/* Longer names are cut, but for the model's inputs: YAML limits a plain key to 1,024 characters,
 * and an escape takes six. */
#define GE_LONGEST_NAME 160

typedef struct ge_names {
    ge_module *module;
    ge_arena arena;
    const char **graphs;  /* by index; the main graph has one only if a node calls it */
    const char ***values; /* by graph and value index */
    GE_LIST(ge_named_tensor) constants; /* those that the `constants` section lists */
    GE_LIST(ge_named_tensor) weights;   /* the tensors that are too large to write inline */
    ge_map tensors;                     /* the name of each of both kinds, by its address */
    ge_map shared;                      /* the names that every graph sees */
    bool has_numbers;                   /* a name looks like one, and would win over a literal */
} ge_names;

/* Clear `names->arena` afterwards, even on failure. */
ge_status ge_names_choose(ge_names *names, ge_module *module);
/* The name of a tensor in the weights, or NULL if it is written inline. */
const char *ge_names_weight(const ge_names *names, const ge_tensor *tensor);

#endif
