/* Lowers the operators that put padding between elements, and those that reduce windows. */
#include "stablehlo.h"

static ge_value *scalar_of(tflite_op *op, int32_t index) {
    return GE_EMIT(op->graph, "Squeeze", tflite_raw(op, index));
}

/* Dilates the first input and pads its edges with the second. A negative edge crops, and can crop
 * the other edge's padding too, so that comes last. */
static ge_value *pad(tflite_op *op, tflite_list factors, tflite_list low, tflite_list high) {
    ge_graph *graph = op->graph;
    ge_value *x = tflite_raw(op, 0);
    ge_value *filler = scalar_of(op, 1);
    if (factors.count > 0) {
        x = GE_EMIT(graph, "litert.Dilate", x, ge_emit_ints(graph, factors.count, factors.items),
                    filler);
    }
    ge_value *edges = ge_emit_concat(graph, ge_emit_ints(graph, low.count, low.items),
                                     ge_emit_ints(graph, high.count, high.items));
    ge_value *zero = GE_EMIT_INTS(graph, 0);
    x = GE_EMIT(graph, "Pad", x, GE_EMIT(graph, "Max", edges, zero), filler);
    return GE_EMIT(graph, "Pad", x, GE_EMIT(graph, "Min", edges, zero));
}

static void lower_pad(tflite_op *op) {
    enum { LOW, HIGH, INTERIOR };
    tflite_list factors = tflite_list_option(op, INTERIOR);
    for (int32_t i = 0; i < factors.count; i++) {
        factors.items[i]++;
    }
    FINISH(op, "Identity",
           pad(op, factors, tflite_list_option(op, LOW), tflite_list_option(op, HIGH)));
}

static void lower_dilate(tflite_op *op) {
    FINISH(op, "litert.Dilate", tflite_raw(op, 0), tflite_ints(op, 1), tflite_raw(op, 2));
}

/* A list that is left out stands for ones. */
static int64_t item_or_one(const tflite_list *list, int32_t index) {
    return list->count ? list->items[index] : 1;
}

/* `window` has its sizes, strides and dilations. Each function is associative and commutative, so
 * the axes are reduced one by one, and the initial value joins once. */
static void reduce(tflite_op *op, ge_value *x, tflite_function function,
                   const tflite_list *window) {
    static const char names[][4] = {"", "Add", "Mul", "Min", "Max", "Min", "Max"};
    if (function < TFLITE_ADD || function > TFLITE_ANY) {
        tflite_note_missing(op, "a body other than one sum, product, minimum or maximum");
        return;
    }
    ge_graph *graph = op->graph;
    ge_type type = op->in[0]->known.type;
    type = type == GE_FLOAT64 ? type : ge_type_is_float(type) ? GE_FLOAT32 : GE_INT64;
    ge_value *initial = scalar_of(op, 1);
    if (function >= TFLITE_ALL) {
        x = ge_emit_cast(graph, x, GE_BOOL);
        initial = ge_emit_cast(graph, initial, GE_BOOL);
    }
    x = ge_emit_cast(graph, x, type);
    for (int32_t i = 0; i < window[0].count; i++) {
        if (window[0].items[i] != 1 || item_or_one(&window[1], i) != 1) {
            x = ge_emit(graph, "litert.ReduceWindow", GE_INPUTS(x),
                        GE_ATTRIBUTES(GE_TEXT("function", names[function]), GE_INT("axis", i),
                                      GE_INT("size", window[0].items[i]),
                                      GE_INT("stride", item_or_one(&window[1], i)),
                                      GE_INT("dilation", item_or_one(&window[2], i))));
        }
    }
    tflite_write_cast(op, 0,
                      GE_EMIT(graph, names[function], x, ge_emit_cast(graph, initial, type)));
}

static void lower_padded_window(tflite_op *op) {
    enum { SIZES, STRIDES, BASE_DILATIONS, DILATIONS, PADDING, BODY };
    tflite_list window[] = {tflite_list_option(op, SIZES), tflite_list_option(op, STRIDES),
                            tflite_list_option(op, DILATIONS)};
    tflite_list pairs = tflite_list_option(op, PADDING);
    tflite_list edges[] = {{.count = window[0].count}, {.count = window[0].count}};
    for (int32_t i = 0; i < pairs.count; i++) {
        edges[i % 2].items[i / 2] = pairs.items[i];
    }
    ge_value *x = pad(op, tflite_list_option(op, BASE_DILATIONS), edges[0], edges[1]);
    reduce(op, x, op->in_count == 2 ? tflite_body_function(op, BODY) : TFLITE_OTHER, window);
}

static void lower_window(tflite_op *op) {
    enum { FUNCTION };
    tflite_list window[3] = {0};
    for (int32_t i = 0; i < 3; i++) {
        window[i].count = tflite_known_ints(op, 2 + i, window[i].items);
        if (window[i].count < 0) {
            tflite_note_missing(op, "a window that only a run tells");
            return;
        }
    }
    reduce(op, tflite_raw(op, 0), (tflite_function)tflite_int_option(op, FUNCTION), window);
}

const tflite_converter tflite_windows[] = {
    {"DILATE", 3, 0, lower_dilate, NULL},
    {"REDUCE_WINDOW", 5, 0, lower_window, NULL},
    {"STABLEHLO_PAD", 2, 0, lower_pad, NULL},
    {"STABLEHLO_REDUCE_WINDOW", 2, 0, lower_padded_window, NULL},
    {0},
};
