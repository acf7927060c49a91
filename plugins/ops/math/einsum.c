/* Einsum: a direct kernel for any equation, and a rewrite of all but diagonals into other ops. */
#include "primitives/iterator.h"
#include "primitives/op.h"

/* Labels are the axes of the ellipsis, aligned at its end, and then A to Z and a to z. */
#define LETTERS 26
#define LABELS (GE_MAX_RANK + 2 * LETTERS)
#define MAX_OPERANDS 32

typedef struct term {
    int32_t rank;
    uint8_t labels[GE_MAX_RANK];
} term;

typedef struct equation {
    int32_t count;
    term inputs[MAX_OPERANDS], output;
    int32_t uses[LABELS];
    int64_t sizes[LABELS];
} equation;

static int letter_label(char letter) {
    if (letter >= 'A' && letter <= 'Z') {
        return GE_MAX_RANK + letter - 'A';
    }
    return letter >= 'a' && letter <= 'z' ? GE_MAX_RANK + LETTERS + letter - 'a' : -1;
}

static bool append(term *to, int label) {
    if (label < 0 || to->rank == GE_MAX_RANK) {
        return false;
    }
    to->labels[to->rank++] = (uint8_t)label;
    return true;
}

static int32_t find_axis(const term *in, int label) {
    const uint8_t *found = memchr(in->labels, label, in->rank);
    return found ? (int32_t)(found - in->labels) : -1;
}

static int32_t count_letters(const char *text, size_t length) {
    int32_t letters = 0;
    for (size_t i = 0; i < length && letters <= GE_MAX_RANK; i++) {
        letters += letter_label(text[i]) >= 0;
    }
    return letters;
}

/* An ellipsis stands for `ellipsis_rank` axes. */
static bool read_term(const char *text, size_t length, int32_t ellipsis_rank, term *result) {
    bool valid = ellipsis_rank >= 0;
    bool has_ellipsis = false;
    for (size_t i = 0; valid && i < length; i++) {
        if (!has_ellipsis && strncmp(text + i, "...", 3) == 0) {
            for (int label = GE_MAX_RANK - ellipsis_rank; label < GE_MAX_RANK; label++) {
                valid &= append(result, label);
            }
            has_ellipsis = true;
            i += 2;
        } else {
            valid = text[i] == ' ' || append(result, letter_label(text[i]));
        }
    }
    return valid;
}

/* An axis of size 1 is broadcast. */
static bool merge_sizes(equation *parsed, const term *in, const ge_tensor *operand) {
    for (int32_t axis = 0; axis < in->rank; axis++) {
        int label = in->labels[axis];
        int64_t size = operand->shape[axis];
        int64_t *known = &parsed->sizes[label];
        if (parsed->uses[label]++ == 0 || *known == 1) {
            *known = size;
        } else if (size != 1 && !ge_unify_dimension(known, size)) {
            return false;
        }
    }
    return true;
}

static bool read_output(const char *text, equation *parsed) {
    int32_t ellipsis_rank = 0;
    bool valid = true;
    for (int label = 0; label < GE_MAX_RANK; label++) {
        ellipsis_rank += parsed->uses[label] > 0;
    }
    for (int label = 0; !*text && label < LABELS; label++) {
        if (label < GE_MAX_RANK ? parsed->uses[label] : parsed->uses[label] == 1) {
            valid &= append(&parsed->output, label);
        }
    }
    if (*text) {
        text += 1 + strspn(text + 1, " ");
        valid =
            *text == '>' && read_term(text + 1, strlen(text + 1), ellipsis_rank, &parsed->output);
    }
    for (int32_t axis = 0; valid && axis < parsed->output.rank; axis++) {
        int label = parsed->output.labels[axis];
        valid = parsed->uses[label] && find_axis(&parsed->output, label) == axis;
    }
    return valid;
}

/* Returns NULL, or else what is wrong. */
static const char *parse(const ge_node *node, const ge_tensor *const *operands, int32_t count,
                         equation *parsed) {
    const char *text = ge_node_string(node, "equation");
    *parsed = (equation){.count = count};
    if (count > MAX_OPERANDS) {
        return "has more than 32 operands";
    }
    for (int32_t i = 0; i < count; i++) {
        size_t length = strcspn(text, ",-");
        term *in = &parsed->inputs[i];
        if ((text[length] == ',') != (i + 1 < count)) {
            return "needs one term for each operand";
        }
        if (!read_term(text, length, operands[i]->rank - count_letters(text, length), in) ||
            in->rank != operands[i]->rank) {
            return "needs a letter, or one '...', for each axis of an operand";
        }
        if (!merge_sizes(parsed, in, operands[i])) {
            return "gives one letter to axes of different sizes";
        }
        text += length + (i + 1 < count);
    }
    return read_output(text, parsed) ? NULL : "needs distinct letters of its inputs after '->'";
}

static ge_status parse_call(const ge_call *call, equation *parsed) {
    const char *reason = parse(call->node, call->in, call->in_count, parsed);
    return reason ? ge_call_fail(call, "the equation '%s' %s",
                                 ge_node_string(call->node, "equation"), reason)
                  : GE_OK;
}

static ge_status infer(ge_call *call) {
    equation parsed;
    GE_TRY(parse_call(call, &parsed));
    call->out[0]->rank = parsed.output.rank;
    for (int32_t axis = 0; axis < parsed.output.rank; axis++) {
        call->out[0]->shape[axis] = parsed.sizes[parsed.output.labels[axis]];
    }
    return GE_OK;
}

/* Loops over the output's labels, and inside those over the summed ones. */
typedef struct loops {
    int32_t count;
    int64_t terms; /* of one sum */
    int64_t sizes[LABELS];
    int64_t strides[LABELS][MAX_OPERANDS];
} loops;

static void add_loop(const ge_call *call, const equation *parsed, int label, loops *plan) {
    for (int32_t i = 0; i < parsed->count; i++) {
        int64_t strides[GE_MAX_RANK];
        ge_broadcast_strides(call->in[i], call->in[i]->rank, strides);
        for (int32_t axis = 0; axis < call->in[i]->rank; axis++) {
            plan->strides[plan->count][i] +=
                parsed->inputs[i].labels[axis] == label ? strides[axis] : 0;
        }
    }
    plan->sizes[plan->count++] = parsed->sizes[label];
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    equation parsed;
    loops plan = {.terms = 1};
    GE_TRY(parse_call(call, &parsed));
    for (int32_t axis = 0; axis < parsed.output.rank; axis++) {
        add_loop(call, &parsed, parsed.output.labels[axis], &plan);
    }
    for (int label = 0; label < LABELS; label++) {
        if (parsed.uses[label] && find_axis(&parsed.output, label) < 0) {
            add_loop(call, &parsed, label, &plan);
            plan.terms = ge_multiply_dimensions(plan.terms, parsed.sizes[label]);
        }
    }
    setup->flops = (double)ge_tensor_count(call->out[0]) * (double)plan.terms * call->in_count;
    setup->cost_ns = 50 + 4 * setup->flops;
    return ge_call_keep(call, &plan, sizeof plan);
}

static void next_term(const loops *plan, int32_t operands, int64_t *counters, int64_t *positions) {
    for (int32_t loop = plan->count - 1; loop >= 0; loop--) {
        bool wraps = ++counters[loop] == plan->sizes[loop];
        for (int32_t i = 0; i < operands; i++) {
            positions[i] += (wraps ? 1 - counters[loop] : 1) * plan->strides[loop][i];
        }
        if (!wraps) {
            return;
        }
        counters[loop] = 0;
    }
}

/* Integers wrap round. */
static void sum_products(void *context, int64_t index, void *scratch) {
    (void)scratch;
    const ge_call *call = context;
    const loops *plan = call->prepared;
    const ge_tensor *y = call->out[0];
    int64_t counters[LABELS] = {0};
    int64_t positions[MAX_OPERANDS] = {0};
    ops_unravel(index, y->rank, y->shape, counters);
    for (int32_t loop = 0; loop < y->rank; loop++) {
        for (int32_t i = 0; i < call->in_count; i++) {
            positions[i] += counters[loop] * plan->strides[loop][i];
        }
    }
    double sum = 0;
    uint64_t integer_sum = 0;
    GE_FOR_ROWS(call, done, plan->terms, call->in_count) {
        double product = 1;
        uint64_t integer_product = 1;
        for (int32_t i = 0; i < call->in_count; i++) {
            if (ge_type_is_float(y->type)) {
                product *= ops_load(call->in[i], positions[i]);
            } else {
                integer_product *= (uint64_t)ops_load_int(call->in[i], positions[i]);
            }
        }
        sum += product;
        integer_sum += integer_product;
        next_term(plan, call->in_count, counters, positions);
    }
    if (ge_type_is_float(y->type)) {
        ops_store(y, index, sum);
    } else {
        ops_store_int(y, index, (int64_t)integer_sum);
    }
}

static ge_status run(ge_call *call) {
    ge_parallel_for(call, ge_tensor_count(call->out[0]), sum_products, call);
    return GE_OK;
}

/* ---- The rewrite: operands are joined two at a time, by Mul or MatMul ---- */

typedef struct operand {
    ge_value *value;
    term axes;
} operand;

/* Gives `x` the axes of `wanted`, in that order, with size 1 for those that it lacks. */
static ge_value *arrange(ge_graph *graph, const operand *x, const term *wanted) {
    int64_t order[GE_MAX_RANK];
    int64_t added[GE_MAX_RANK];
    int32_t kept = 0;
    int32_t missing = 0;
    for (int32_t axis = 0; axis < wanted->rank; axis++) {
        int32_t source = find_axis(&x->axes, wanted->labels[axis]);
        *(source < 0 ? &added[missing++] : &order[kept++]) = source < 0 ? axis : source;
    }
    ge_value *y = kept < 2 ? x->value
                           : ge_emit(graph, "Transpose", GE_INPUTS(x->value),
                                     GE_ATTRIBUTES(GE_INTS("perm", kept, order)));
    return missing ? GE_EMIT(graph, "Unsqueeze", y, ge_emit_ints(graph, missing, added)) : y;
}

/* A set of labels, as bits. */
typedef uint64_t label_set;

static label_set labels_of(const term *in) {
    label_set set = 0;
    for (int32_t axis = 0; axis < in->rank; axis++) {
        set |= UINT64_C(1) << in->labels[axis];
    }
    return set;
}

/* Appends the labels of `from` that are in the set. */
static void append_those(term *to, const term *from, label_set set) {
    for (int32_t axis = 0; axis < from->rank; axis++) {
        append(to, set >> from->labels[axis] & 1 ? from->labels[axis] : -1);
    }
}

static int64_t size_of(const operand *x, int label) {
    return ge_value_tensor(x->value)->shape[find_axis(&x->axes, label)];
}

/* Sums over the axes whose labels are not `needed`. */
static void keep_only(ge_graph *graph, operand *x, label_set needed) {
    int64_t summed[GE_MAX_RANK];
    int32_t count = 0;
    term kept = {0};
    for (int32_t axis = 0; axis < x->axes.rank; axis++) {
        summed[count] = axis;
        count += !(needed >> x->axes.labels[axis] & 1);
    }
    append_those(&kept, &x->axes, needed);
    x->axes = kept;
    if (count > 0) {
        x->value =
            ge_emit(graph, "ReduceSum", GE_INPUTS(x->value, ge_emit_ints(graph, count, summed)),
                    GE_ATTRIBUTES(GE_INT("keepdims", 0)));
    }
}

/* Arranges a factor of MatMul as [batch..., line, depth], where `depth` joins the summed axes. A
 * `line` of -1 is a new axis. */
static ge_value *as_matrices(ge_graph *graph, const operand *x, const term *batch, int line,
                             const term *summed, int64_t depth) {
    term layout = {0};
    for (int32_t axis = 0; axis < batch->rank; axis++) {
        bool is_leading = !layout.rank && find_axis(&x->axes, batch->labels[axis]) < 0;
        append(&layout, is_leading ? -1 : batch->labels[axis]);
    }
    append(&layout, line < 0 ? LABELS : line);
    int64_t shape[GE_MAX_RANK] = {0}, rank = layout.rank + 1;
    shape[layout.rank] = depth;
    append_those(&layout, summed, UINT64_MAX);
    ge_value *y = arrange(graph, x, &layout);
    return summed->rank > 1 ? GE_EMIT(graph, "Reshape", y, ge_emit_ints(graph, rank, shape)) : y;
}

static int last_label(const term *order, label_set set) {
    term those = {0};
    append_those(&those, order, set);
    return those.rank ? those.labels[those.rank - 1] : -1;
}

/* The product of the summed axes, or -1 unless MatMul can join them: none may be broadcast. */
static int64_t depth_of(const operand *a, const operand *b, const term *summed) {
    int64_t depth = 1;
    for (int32_t axis = 0; axis < summed->rank; axis++) {
        int64_t first = size_of(a, summed->labels[axis]), second = size_of(b, summed->labels[axis]);
        if ((first == 1) != (second == 1) || (summed->rank > 1 && (first <= 0 || second <= 0))) {
            return -1;
        }
        depth = ge_multiply_dimensions(depth, ge_max(first, 1));
    }
    return depth;
}

/* Multiplies `a` by `b`, and sums over the labels that are not `needed`. The last label that only
 * `a` has gives MatMul its rows, the last of `b` its columns, and it broadcasts over the rest. */
static bool join(ge_graph *graph, operand *a, operand *b, label_set needed) {
    keep_only(graph, a, needed | labels_of(&b->axes));
    keep_only(graph, b, needed | labels_of(&a->axes));
    label_set first = labels_of(&a->axes), second = labels_of(&b->axes);
    if (__builtin_popcountll(first | second) + 2 > GE_MAX_RANK || ge_graph_status(graph)) {
        return false;
    }
    term all = a->axes, summed = {0}, batch = {0};
    append_those(&all, &b->axes, ~first);
    append_those(&summed, &all, ~needed);
    int rows = last_label(&all, ~second), columns = last_label(&all, ~first);
    int64_t depth = depth_of(a, b, &summed);
    if (summed.rank == 0 || (rows < 0 && columns < 0) || depth < 0) {
        *a =
            (operand){GE_EMIT(graph, "Mul", arrange(graph, a, &all), arrange(graph, b, &all)), all};
        keep_only(graph, a, needed);
        return true;
    }
    label_set lines =
        (rows < 0 ? 0 : UINT64_C(1) << rows) | (columns < 0 ? 0 : UINT64_C(1) << columns);
    append_those(&batch, &all, needed & ~lines);
    ge_value *left = as_matrices(graph, a, &batch, rows, &summed, depth);
    ge_value *right = as_matrices(graph, b, &batch, columns, &summed, depth);
    right = ge_emit(graph, "Einsum", GE_INPUTS(right),
                    GE_ATTRIBUTES(GE_TEXT("equation", "...ij->...ji")));
    *a = (operand){GE_EMIT(graph, "MatMul", left, right), batch};
    append(&a->axes, rows);
    append(&a->axes, columns);
    if (rows < 0 || columns < 0) {
        a->value = GE_EMIT(graph, "Squeeze", a->value, GE_EMIT_INTS(graph, rows < 0 ? -2 : -1));
    }
    return true;
}

static ge_status rewrite(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    int32_t count = (int32_t)ge_min(ge_node_input_count(node), MAX_OPERANDS);
    const ge_tensor *tensors[MAX_OPERANDS];
    for (int32_t i = 0; i < count; i++) {
        tensors[i] = ge_value_tensor(ge_node_input(node, i));
    }
    equation parsed;
    bool has_matmul =
        count > 0 && (ge_type_is_float(tensors[0]->type) || ge_type_size(tensors[0]->type) >= 4);
    if (!has_matmul || parse(node, tensors, ge_node_input_count(node), &parsed)) {
        return GE_OK;
    }
    /* What the output and the operands after each one have. */
    label_set needed[MAX_OPERANDS], later = labels_of(&parsed.output);
    for (int32_t i = count - 1; i >= 0; i--) {
        label_set own = labels_of(&parsed.inputs[i]);
        if (__builtin_popcountll(own) != parsed.inputs[i].rank) {
            return GE_OK; /* a diagonal */
        }
        needed[i] = later;
        later |= own;
    }
    operand result = {ge_node_input(node, 0), parsed.inputs[0]};
    keep_only(graph, &result, needed[0]);
    for (int32_t i = 1; i < count; i++) {
        if (!join(graph, &result, &(operand){ge_node_input(node, i), parsed.inputs[i]},
                  needed[i])) {
            return ge_graph_status(graph);
        }
    }
    return ops_replace(graph, node, arrange(graph, &result, &parsed.output));
}

static const ge_op ops[] = {
    OP("Einsum", 12, "Inputs*:T", "Output:T", "T:number|bfloat16", "equation:string",
       "Sums products of the operands' elements, as an equation in Einstein's notation says.",
       .infer = infer, .kernel = {.run = run, .prepare = prepare}),
};

static const ge_rewrite rewrites[] = {
    {"lower-einsum", "Einsum", GE_STAGE_SIMPLIFY, rewrite, NULL},
};

const ops_family ops_einsum_family = {OPS(ops), REWRITES(rewrites)};
