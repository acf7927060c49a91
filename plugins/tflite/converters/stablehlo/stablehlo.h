/* What the converters of StableHLO's structured operators share. */
#ifndef GE_TFLITE_CONVERTERS_STABLEHLO_STABLEHLO_H
#define GE_TFLITE_CONVERTERS_STABLEHLO_STABLEHLO_H

#include "converters/converters.h"

/* Numbers that an option or a constant operand lists. Items past `count` are 0. */
typedef struct tflite_list {
    int32_t count;
    int64_t items[TFLITE_MAX_INTS];
} tflite_list;

/* An option that is a list of int64, each of which must fit int32. */
tflite_list tflite_list_option(tflite_op *op, int field);

/* How two elements are combined, in the order of ReduceWindowFunction. */
typedef enum tflite_function {
    TFLITE_OTHER,
    TFLITE_ADD,
    TFLITE_MULTIPLY,
    TFLITE_MINIMUM,
    TFLITE_MAXIMUM,
    TFLITE_ALL,
    TFLITE_ANY,
    TFLITE_SECOND /* the update replaces the element */
} tflite_function;

/* What the subgraph that an option names does with its two inputs. */
tflite_function tflite_body_function(tflite_op *op, int field);

#endif
