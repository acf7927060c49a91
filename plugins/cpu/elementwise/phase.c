/* Gives the phase of a spectrum the values of atan2 on the real axis. PyTorch exports atan2(y, x)
 * as
 *
 *   a = atan(y / x)        x < 0 ? (y > 0 ? a + pi : a - pi) : a
 *
 * which for y = 0 is -pi in place of pi, or NaN in place of 0. The first and the last bin of a real
 * signal have y = 0 in our transforms, so a vocoder would get phases that it was not trained on,
 * and in about one frame of ten thousand a NaN that spreads over the whole sound.
 *
 * Other engines leave rounding noise in those bins, so models that do this are in use. At lengths
 * that are powers of two they have the same zeros, and the graph is left as it is. */
#include "elementwise.h"

enum { MAX_MOVES = 8, MAX_READERS = 8 };

/* The result of the STFT of which this is a part, or NULL. */
static const ge_value *spectrum_of(const ge_value *value) {
    static const char *const moves[] = {"Gather", "Slice", "Split", "Transpose"};
    for (int i = 0; i < MAX_MOVES; i++) {
        const ge_node *node = ge_value_producer(value);
        if (!ge_node_is_reshaping(node) && !ge_node_is_any(node, moves, GE_COUNT_OF(moves))) {
            return ge_node_is(node, "STFT") ? value : NULL;
        }
        value = ge_node_input(node, 0);
    }
    return NULL;
}

static bool has_uneven_length(const ge_value *spectrum) {
    int64_t bins = ge_dimension(ge_value_tensor(spectrum), 2);
    int64_t length = bins - ge_node_int(ge_value_producer(spectrum), "onesided");
    return bins > 0 && (length & (length - 1)) != 0;
}

/* The test y > 0 that chooses between two angles made of `angle`, or NULL. */
static const ge_node *find_half_plane(const ge_value *angle, const ge_value *y) {
    for (int32_t i = 0; i < MAX_READERS; i++) {
        const ge_node *where =
            ge_fusable_reader(ge_node_output(ge_value_reader(angle, i), 0), "Where");
        const ge_node *test = ge_fusable_producer(ge_node_input(where, 0), "Greater");
        float limit = 1;
        if (test && ge_node_input(test, 0) == y &&
            cpu_match_scalar(ge_node_input(test, 1), cpu_rank(y), &limit) && limit == 0) {
            return test;
        }
    }
    return NULL;
}

ge_status cpu_complete_phase(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    ge_value *ratio = ge_node_input(node, 0);
    const ge_node *division = ge_produced_by(ratio, "Div");
    ge_value *y = ge_node_input(division, 0), *x = ge_node_input(division, 1);
    const ge_value *spectrum = spectrum_of(y);
    const ge_node *test = find_half_plane(ge_node_output(node, 0), y);
    if (!cpu_is_float(spectrum) || spectrum != spectrum_of(x) || !test ||
        !has_uneven_length(spectrum)) {
        return GE_OK;
    }
    ge_value *zero = ge_node_input(test, 1);
    ge_value *size = GE_EMIT(graph, "Add", GE_EMIT(graph, "Abs", y), GE_EMIT(graph, "Abs", x));
    ratio = GE_EMIT(graph, "Where", GE_EMIT(graph, "Equal", size, zero), zero, ratio);
    ge_graph_replace(graph, ge_node_output(test, 0), GE_EMIT(graph, "GreaterOrEqual", y, zero));
    ge_graph_replace(graph, ge_node_output(node, 0), GE_EMIT(graph, "Atan", ratio));
    return ge_graph_status(graph);
}
