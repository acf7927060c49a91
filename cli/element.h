/* Reads and prints the elements and shapes of tensors of any type. */
#ifndef CLI_ELEMENT_H
#define CLI_ELEMENT_H

#include "terminal.h"

typedef struct shape_text {
    char text[16 + 22 * GE_MAX_RANK];
} shape_text;

bool is_floating(ge_type type);
/* Whether it is an 8-bit integer. */
bool is_quantized(ge_type type);
/* A long double, because a double cannot hold every 64-bit integer. */
long double element_value(const ge_tensor *tensor, int64_t index);
/* With data of its own, to free. */
ge_tensor copy_tensor(const ge_tensor *tensor);
/* The fewest digits that read back as the same value of that type. */
short_text number_text(ge_type type, long double value);
/* Such as "float32[1, 3]". */
shape_text tensor_text(const ge_tensor *tensor);
/* The coordinates of an element, such as "[0, 2]". */
shape_text position_text(const ge_tensor *tensor, int64_t index);

#endif
