/* Einsum: a direct kernel for any equation, and a rewrite of those of two operands into MatMul. */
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

/* Gives `x` the axes of `wanted`, in that order, with size 1 for those that it lacks. */
static ge_value *arrange(ge_graph *graph, ge_value *x, const term *has, const term *wanted) {
    int64_t order[GE_MAX_RANK];
    int64_t added[GE_MAX_RANK];
    int32_t kept = 0;
    int32_t missing = 0;
    for (int32_t axis = 0; axis < wanted->rank; axis++) {
        int32_t source = find_axis(has, wanted->labels[axis]);
        *(source < 0 ? &added[missing++] : &order[kept++]) = source < 0 ? axis : source;
    }
    x = ge_emit(graph, "Transpose", GE_INPUTS(x), GE_ATTRIBUTES(GE_INTS("perm", kept, order)));
    return missing ? GE_EMIT(graph, "Unsqueeze", x, ge_emit_ints(graph, missing, added)) : x;
}

enum { IN_OUTPUT = 1, IN_FIRST = 2, IN_SECOND = 4 };

static int label_users(const equation *parsed, int label) {
    return (find_axis(&parsed->output, label) >= 0 ? IN_OUTPUT : 0) |
           (find_axis(&parsed->inputs[0], label) >= 0 ? IN_FIRST : 0) |
           (find_axis(&parsed->inputs[1], label) >= 0 ? IN_SECOND : 0);
}

/* Finds the only summed label, which both operands have once and neither broadcasts. */
static int find_contracted_label(const equation *parsed, const ge_tensor *const *operands) {
    int depth = -1;
    for (int label = 0; label < LABELS; label++) {
        int users = label_users(parsed, label);
        bool is_summed = users && !(users & IN_OUTPUT);
        if (parsed->uses[label] != !!(users & IN_FIRST) + !!(users & IN_SECOND) ||
            (is_summed && (depth >= 0 || parsed->uses[label] != 2))) {
            return -1;
        }
        depth = is_summed ? label : depth;
    }
    for (int i = 0; depth >= 0 && i < 2; i++) {
        if (operands[i]->shape[find_axis(&parsed->inputs[i], depth)] == 1) {
            return -1;
        }
    }
    return depth;
}

/* The last output label that only the first operand has gives the rows, the last that only the
 * second has gives the columns, and MatMul broadcasts over the rest. */
static ge_status rewrite_to_matmul(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    ge_value *values[] = {ge_node_input(node, 0), ge_node_input(node, 1)};
    const ge_tensor *operands[] = {ge_value_tensor(values[0]), ge_value_tensor(values[1])};
    equation parsed;
    if (ge_node_input_count(node) != 2 || operands[0]->type != GE_FLOAT32 ||
        parse(node, operands, 2, &parsed)) {
        return GE_OK;
    }
    int depth = find_contracted_label(&parsed, operands);
    int rows = -1;
    int columns = -1;
    for (int32_t axis = 0; axis < parsed.output.rank; axis++) {
        int label = parsed.output.labels[axis];
        rows = label_users(&parsed, label) & IN_SECOND ? rows : label;
        columns = label_users(&parsed, label) & IN_FIRST ? columns : label;
    }
    if (depth < 0 || rows < 0 || columns < 0) {
        return GE_OK;
    }
    term layouts[3] = {0};
    const int ends[3][2] = {{rows, depth}, {depth, columns}, {rows, columns}};
    for (int i = 0; i < 3; i++) {
        for (int32_t axis = 0; axis < parsed.output.rank; axis++) {
            int label = parsed.output.labels[axis];
            bool is_leading = i < 2 && !layouts[i].rank && find_axis(&parsed.inputs[i], label) < 0;
            append(&layouts[i], label == rows || label == columns || is_leading ? -1 : label);
        }
        append(&layouts[i], ends[i][0]);
        append(&layouts[i], ends[i][1]);
    }
    ge_value *a = arrange(graph, values[0], &parsed.inputs[0], &layouts[0]);
    ge_value *b = arrange(graph, values[1], &parsed.inputs[1], &layouts[1]);
    ge_value *product = GE_EMIT(graph, "MatMul", a, b);
    return ops_replace(graph, node, arrange(graph, product, &layouts[2], &parsed.output));
}

static const ge_op ops[] = {
    OP("Einsum", 12, "Inputs*:T", "Output:T", "T:number|bfloat16", "equation:string",
       "Sums products of the operands' elements, as an equation in Einstein's notation says.",
       .infer = infer, .kernel = {.run = run, .prepare = prepare}),
};

static const ge_rewrite rewrites[] = {
    {"einsum-to-matmul", "Einsum", GE_STAGE_SIMPLIFY, rewrite_to_matmul, NULL},
};

const ops_family ops_einsum_family = {OPS(ops), REWRITES(rewrites)};
