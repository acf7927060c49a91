/* Reads the lists that ai.onnx.ml keeps in attributes, whichever of several names and kinds holds
 * them. */
#ifndef ML_LISTS_H
#define ML_LISTS_H

#include "ml.h"

/* The node owns the items. */
typedef struct ml_list {
    const char *name;
    ge_type type; /* GE_TYPE_UNKNOWN if it is empty */
    int64_t count;
    const void *items;
    bool has_c_strings; /* and not ge_strings */
} ml_list;

/* The first of these attributes that has items, or else an empty list with the first name. One
 * number or word is a list of one. */
#define ML_LIST(node, ...) ml_first_list(node, (const char *const[]){__VA_ARGS__, NULL})
ml_list ml_first_list(const ge_node *node, const char *const *names);

ml_list ml_tensor_list(const ge_tensor *tensor);

/* An item of a list of numbers, of integers, and of strings. */
double ml_real(const ml_list *list, int64_t index);
int64_t ml_integer(const ml_list *list, int64_t index);
ge_string ml_string(const ml_list *list, int64_t index);

/* Writes an item as the element `at` of a tensor of the list's type. */
void ml_copy_item(const ml_list *list, int64_t index, ge_tensor *to, int64_t at);

/* Fails unless the list has `count` items. `reason` ends the sentence, as "one for each class". */
ge_status ml_check_count(const ge_call *call, const ml_list *list, int64_t count,
                         const char *reason);

#endif
