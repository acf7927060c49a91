/* Lowers the operators on hash tables. A table never changes once its constants are imported, so it
 * is no state: its keys are sorted as the model loads, and then searched. */
#include "state.h"

/* A constant of any subgraph, as a list of this one. */
static ge_value *list_of(ge_graph *graph, const tflite_tensor *constant) {
    tflite_tensor copy = *constant;
    copy.value = NULL;
    return GE_EMIT(graph, "Reshape", tflite_value(graph, &copy), GE_EMIT_INTS(graph, -1));
}

static ge_value *search(ge_graph *graph, ge_value *keys, ge_value *sorted) {
    return ge_emit(graph, "litert.Search", GE_INPUTS(keys, sorted),
                   GE_ATTRIBUTES(GE_INT("exact", 1)));
}

static bool asks_size(const tflite_op *op) {
    return strcmp(op->converter->name, "HASHTABLE_SIZE") == 0;
}

/* What the operator gives for one table. Of equal keys the first counts. */
static ge_value *read_table(tflite_op *op, const tflite_state *table) {
    ge_graph *graph = op->graph;
    const ge_node *unique =
        ge_emit_node(graph, "Unique", 2, GE_INPUTS(list_of(graph, table->keys)), GE_NO_ATTRIBUTES);
    if (asks_size(op)) {
        return GE_EMIT(graph, "Shape", ge_node_output(unique, 1));
    }
    ge_value *values =
        GE_EMIT(graph, "Gather", list_of(graph, table->values), ge_node_output(unique, 1));
    ge_value *fallback = GE_EMIT(graph, "Reshape", tflite_raw(op, 2), GE_EMIT_INTS(graph, -1));
    return GE_EMIT(graph, "Gather", ge_emit_concat(graph, values, fallback),
                   search(graph, tflite_raw(op, 1), ge_node_output(unique, 0)));
}

/* A handle that is an argument may name any table of the right types whose handle is passed on. */
static bool may_read(const tflite_op *op, const tflite_state *table) {
    if (!table->keys || !(op->state ? table == op->state : table->escapes)) {
        return false;
    }
    return asks_size(op) || (table->keys->known.type == op->in[1]->known.type &&
                             table->values->known.type == op->out[0]->known.type);
}

static void lower_read(tflite_op *op) {
    ge_value *result = NULL;
    const tflite_state *table = op->scope->module->states;
    for (; table && ge_graph_status(op->graph) == GE_OK; table = table->next) {
        if (may_read(op, table)) {
            /* Each read repeats the table, so that counts as items of the file. */
            ge_flatbuffer_claim(&op->model->file, NULL, 0, 1 + table->keys->data_size / 256);
            ge_value *found = read_table(op, table);
            result =
                result ? tflite_choose(op->graph, tflite_names(op, table), found, result) : found;
        }
    }
    if (result) {
        FINISH(op, "Identity", result);
    } else {
        tflite_note_missing(op, "no imported table of its types");
    }
}

static void lower_import(tflite_op *op) {
    if (!op->state) {
        tflite_note_missing(op, "a table, keys or values that only a run tells");
    }
}

/* This older operator brings its own sorted keys. A miss gives a row of zeros. */
static void lower_lookup(tflite_op *op) {
    ge_graph *graph = op->graph;
    ge_value *keys = tflite_ints(op, 1);
    ge_value *rows = search(graph, tflite_ints(op, 0), keys);
    ge_value *values = GE_EMIT(graph, "Pad", tflite_raw(op, 2), GE_EMIT_INTS(graph, 0, 1), NULL,
                               GE_EMIT_INTS(graph, 0));
    FINISH(op, "Gather", values, rows);
    tflite_write_cast(op, 1, GE_EMIT(graph, "Less", rows, GE_EMIT(graph, "Size", keys)));
}

const tflite_converter tflite_tables[] = {
    {"HASHTABLE", 0, 0, tflite_lower_handle, NULL},
    {"HASHTABLE_FIND", 3, TFLITE_TABLE, lower_read, NULL},
    {"HASHTABLE_IMPORT", 3, TFLITE_TABLE | TFLITE_EFFECT, lower_import, NULL},
    {"HASHTABLE_LOOKUP", 3, 0, lower_lookup, NULL},
    {"HASHTABLE_SIZE", 1, TFLITE_TABLE, lower_read, NULL},
    {0},
};
