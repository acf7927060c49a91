/* Builds sequences and optionals, and reads their items. */
#include "container.h"

#include "primitives/copy.h"

#include <gengine/kit/element.h>

/* The words of a container, which are unknown until its rank is. */
static int64_t words_of(const ge_tensor *container) {
    return ge_dimension(container, 0);
}

static int64_t add_words(int64_t a, int64_t b) {
    return a < 0 || b < 0 ? GE_UNKNOWN : a + b;
}

/* ---- Building ---- */

static ge_status infer_empty(ge_call *call) {
    int64_t type = ge_node_int(call->node, "dtype");
    if (ge_type_is_container((ge_type)type)) {
        return ge_call_fail(call, "a sequence cannot hold %s", ge_type_text((ge_type)type).text);
    }
    return ops_set_container(call, GE_SEQUENCE | (type ? (ge_type)type : GE_FLOAT32), 0);
}

/* The variant is GE_SEQUENCE or GE_OPTIONAL. */
static ge_status infer_construct(ge_call *call) {
    ge_type type = call->in[0] ? call->in[0]->type : (ge_type)ge_node_int(call->node, "type");
    if (!type) {
        return ge_call_fail(call, "it needs an input, or else the 'type' of what it lacks");
    }
    int64_t words = 0;
    for (int32_t i = 0; i < call->in_count && call->in[i]; i++) {
        words = add_words(words, ge_item_words(call->in[i]));
    }
    return ops_set_container(call, type | ops_variant(call), words);
}

static ge_status run_construct(ge_call *call) {
    int64_t *next = call->out[0]->data;
    for (int32_t i = 0; i < call->in_count && call->in[i] && !ge_call_cancelled(call); i++) {
        next = ge_item_write(next, call->in[i]);
    }
    return GE_OK;
}

/* ONNX has no optional of an optional, and takes a tensor or a sequence for one that holds it. */
static ge_status pass_on(ge_graph *graph, const ge_node *node, bool if_optional) {
    ge_value *x = ge_node_input(node, 0);
    bool passes = x && ((ge_value_tensor(x)->type & GE_OPTIONAL) != 0) == if_optional;
    return passes ? ops_replace(graph, node, x) : GE_OK;
}

static ge_status expand_optional(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    return pass_on(graph, node, true);
}

/* ---- Positions ---- */

/* Finds the item at `position`, which may count from the end. With `may_be_end` it may be one past
 * the last, which is also what an absent one stands for; without, that stands for the last. */
static ge_status find_item(const ge_call *call, const ge_tensor *operand, bool may_be_end,
                           int64_t *start, ge_tensor *item) {
    const ge_tensor *sequence = call->in[0];
    GE_TRY(ge_check_scalar(call, operand, "position"));
    int64_t position = operand ? ge_load_integer(operand->type, operand->data) : -1;
    int64_t index = position < 0 ? position + ge_container_length(sequence) : position;
    int64_t offset = 0;
    for (int64_t i = 0; i <= index; i++) {
        *start = offset;
        bool exists = ge_container_next(sequence, &offset, item);
        if (i == index && (exists || may_be_end)) {
            return GE_OK;
        }
        index = exists ? index : -1;
    }
    return ge_call_fail(call, "position %" PRId64 " is out of range for a sequence of %" PRId64,
                        position, ge_container_length(sequence));
}

static ge_status infer_insert(ge_call *call) {
    const ge_tensor *sequence = call->in[0];
    if (call->in[1]->type != ge_type_item(sequence->type)) {
        return ge_call_fail(call, "%s cannot hold %s", ge_type_text(sequence->type).text,
                            ge_tensor_text(call->in[1]).text);
    }
    return ops_set_container(call, sequence->type,
                             add_words(words_of(sequence), ge_item_words(call->in[1])));
}

/* A sequence that gains a last item can grow where it lies. */
static ge_status prepare_insert(ge_call *call, ge_setup *setup) {
    (void)setup;
    if (!call->in[2]) {
        ge_call_alias(call, GE_ALIAS_PART, 0, 0, 0);
    }
    return GE_OK;
}

static ge_status run_insert(ge_call *call) {
    const int64_t *from = call->in[0]->data;
    int64_t *to = call->out[0]->data;
    int64_t words = words_of(call->in[0]), start = words;
    ge_tensor displaced;
    GE_TRY(call->in[2] ? find_item(call, call->in[2], true, &start, &displaced) : GE_OK);
    if (to != from) {
        ops_copy(call, to, from, start * (int64_t)sizeof *to);
    }
    ops_copy(call, ge_item_write(to + start, call->in[1]), from + start,
             (words - start) * (int64_t)sizeof *to);
    return GE_OK;
}

static ge_status infer_erase(ge_call *call) {
    return ops_set_container(call, call->in[0]->type, GE_UNKNOWN);
}

static ge_status run_erase(ge_call *call) {
    int64_t start = 0;
    ge_tensor item = {0};
    GE_TRY(find_item(call, call->in[1], false, &start, &item));
    int64_t gap = ge_item_words(&item), words = words_of(call->in[0]) - gap;
    GE_TRY(ge_call_allocate_output(call, 0, 1, &words));
    const int64_t *from = call->in[0]->data;
    int64_t *to = call->out[0]->data;
    ops_copy(call, to, from, start * (int64_t)sizeof *to);
    ops_copy(call, to + start, from + start + gap, (words - start) * (int64_t)sizeof *to);
    return GE_OK;
}

/* ---- Reading ---- */

static ge_status infer_item(ge_call *call) {
    ge_type type = ge_type_item(call->in[0]->type);
    call->out[0]->type = type;
    return ge_type_is_container(type) ? ops_set_container(call, type, GE_UNKNOWN) : GE_OK;
}

static ge_status give_item(ge_call *call, const ge_tensor *item) {
    GE_TRY(ge_call_allocate_output(call, 0, item->rank, item->shape));
    ops_copy(call, call->out[0]->data, item->data, (int64_t)ge_tensor_bytes(item));
    return GE_OK;
}

static ge_status run_at(ge_call *call) {
    int64_t start = 0;
    ge_tensor item = {0};
    GE_TRY(find_item(call, call->in[1], false, &start, &item));
    return give_item(call, &item);
}

static ge_status infer_get_element(ge_call *call) {
    call->out[0]->type = call->in[0]->type;
    return call->in[0]->type & GE_OPTIONAL ? infer_item(call) : GE_OK;
}

static ge_status run_get_element(ge_call *call) {
    ge_tensor item;
    return ge_container_next(call->in[0], &(int64_t){0}, &item)
               ? give_item(call, &item)
               : ge_call_fail(call, "the optional is empty");
}

static ge_status expand_get_element(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    return pass_on(graph, node, false);
}

static ge_status infer_scalar(ge_call *call) {
    call->out[0]->rank = 0;
    return GE_OK;
}

static ge_status run_length(ge_call *call) {
    *(int64_t *)call->out[0]->data = ge_container_length(call->in[0]);
    return GE_OK;
}

static ge_status run_has_element(ge_call *call) {
    const ge_tensor *x = call->in[0];
    *(bool *)call->out[0]->data = x && (!(x->type & GE_OPTIONAL) || words_of(x) > 0);
    return GE_OK;
}

static ge_status infer_next(ge_call *call) {
    ops_set_output_shapes(call, 1, 0, call->in[1]->shape);
    return infer_item(call);
}

static ge_status run_next(ge_call *call) {
    GE_TRY(ge_check_scalar(call, call->in[1], "cursor"));
    int64_t cursor = *(const int64_t *)call->in[1]->data;
    ge_tensor item;
    if (cursor < 0 || !ge_container_next(call->in[0], &cursor, &item)) {
        return ge_call_fail(call, "the sequence has no more items");
    }
    if (call->out[1]) {
        *(int64_t *)call->out[1]->data = cursor;
    }
    return give_item(call, &item);
}

static ge_status expand_next(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    bool is_tensor = !ge_type_is_container(ge_value_tensor(ge_node_input(node, 0))->type);
    for (int32_t i = 0; is_tensor && i < ge_node_output_count(node); i++) {
        ge_graph_replace(graph, ge_node_output(node, i), ge_node_input(node, i));
    }
    return GE_OK;
}

/* The types of containers depend on their items, so no rule waits for a rank. */
#define CONTAINS(INFER, RUN) .flags = GE_OP_INFERS_UNRANKED, .infer = (INFER), .kernel.run = (RUN)
#define ANYTHING "all|sequence|optional"

static const ge_op ops[] = {
    OP("SequenceEmpty", 11, "", "output:sequence", "", "dtype?:type",
       "Makes a sequence without items.", CONTAINS(infer_empty, run_construct)),
    OP("SequenceConstruct", 11, "inputs*:T", "output_sequence:sequence", "T:all", "",
       "Makes a sequence of its inputs.", CONTAINS(infer_construct, run_construct),
       .data = VARIANT(GE_SEQUENCE)),
    OP("SequenceInsert", 11, "input_sequence:sequence tensor:all position?:int32|int64",
       "output_sequence:sequence", "", "", "Adds an item to a sequence, by default at its end.",
       CONTAINS(infer_insert, run_insert), .kernel.prepare = prepare_insert),
    OP("SequenceErase", 11, "input_sequence:sequence position?:int32|int64",
       "output_sequence:sequence", "", "", "Removes an item from a sequence, by default its last.",
       CONTAINS(infer_erase, run_erase)),
    OP("SequenceAt", 11, "input_sequence:sequence position:int32|int64", "tensor:all", "", "",
       "Gives an item of a sequence.", CONTAINS(infer_item, run_at)),
    OP("SequenceLength", 11, "input_sequence:sequence", "length:int64", "", "",
       "Counts the items of a sequence.", CONTAINS(infer_scalar, run_length)),
    OP("SplitToSequence", 11, "input:all split?:int32|int64", "output_sequence:sequence", "",
       "axis:int=0 keepdims:int=1", "Cuts a tensor into a sequence of parts along an axis.",
       CONTAINS(ops_infer_split_to_sequence, ops_run_split_to_sequence)),
    OP("ConcatFromSequence", 11, "input_sequence:sequence", "concat_result:all", "",
       "axis:int new_axis:int=0", "Joins the items of a sequence along an axis, or a new one.",
       CONTAINS(ops_infer_concat_from_sequence, ops_run_concat_from_sequence)),
    OP("gengine.NextItem", 1, "items:all|sequence cursor:int64", "item:all next_cursor?:int64", "",
       "",
       "Reads a sequence in order, in constant time an item, from a cursor that starts as 0. A "
       "tensor is its own every item.",
       CONTAINS(infer_next, run_next), .expand = expand_next),
    OP("Optional", 15, "input?:" ANYTHING, "output:optional", "", "type?:type",
       "Makes an optional that holds its input, or an empty one.",
       CONTAINS(infer_construct, run_construct), .expand = expand_optional,
       .data = VARIANT(GE_OPTIONAL)),
    OP("OptionalHasElement", 15, "input?:" ANYTHING, "output:bool", "", "",
       "Tells whether an optional holds anything.",
       .flags = GE_OP_INFERS_UNRANKED | GE_OP_READS_SHAPES_ONLY, .infer = infer_scalar,
       .kernel.run = run_has_element),
    OP("OptionalGetElement", 15, "input:" ANYTHING, "output:all|sequence", "", "",
       "Gives what an optional holds, and fails if it is empty.",
       CONTAINS(infer_get_element, run_get_element), .expand = expand_get_element),
};

static const ge_rewrite rewrites[] = {
    {"known_item", "SequenceAt", GE_STAGE_SIMPLIFY, ops_pick_known_item, NULL},
    {"known_part", "SequenceAt", GE_STAGE_SIMPLIFY, ops_slice_known_part, NULL},
    {"known_length", "SequenceLength", GE_STAGE_SIMPLIFY, ops_count_known_items, NULL},
    {"known_insert", "SequenceInsert", GE_STAGE_SIMPLIFY, ops_extend_known_items, NULL},
    {"known_concat", "ConcatFromSequence", GE_STAGE_SIMPLIFY, ops_join_known_items, NULL},
};

const ops_family ops_container_family = {OPS(ops), REWRITES(rewrites)};
