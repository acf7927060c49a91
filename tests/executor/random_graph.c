/* Writes seeded random graphs of the test ops, with branches, loops, recursion, Map and state. */
#include "fixture.h"

#include <stdio.h>
#include <stdlib.h>

/* Every subgraph takes the fuel `n` and two values, and gives two. Those that recurse burn fuel. */
enum { RECURSIVE = 3, PLAIN = 2, LOOPS = 2, STAGES = 3, MOST_STATES = 16 };

typedef struct writer {
    FILE *text;
    uint64_t state;
    int32_t scale;
    int32_t count; /* of values in this graph: v0, v1, ... */
    bool has_state;
    int32_t states[MOST_STATES], state_count; /* which of this graph's values are */
} writer;

static int32_t below(writer *self, int32_t limit) {
    return (int32_t)(test_random(&self->state) % (uint64_t)limit);
}

/* Recent values make chains, and old ones make branches and long lives. */
static int32_t pick(writer *self) {
    return self->count - 1 - below(self, below(self, 3) && self->count > 3 ? 3 : self->count);
}

static void write_picks(writer *self, int32_t count) {
    for (int32_t i = 0; i < count; i++) {
        fprintf(self->text, "%sv%d", i > 0 ? ", " : "", pick(self));
    }
}

static void write_kernel(writer *self, bool may_filter) {
    static const int32_t costs[] = {0, 0, 10, 5000, 200000};
    int32_t kind = below(self, may_filter ? 21 : 20);
    const char *op = kind < 13 ? "Mix" : kind < 16 ? "Half" : kind < 20 ? "Join" : "Filter";
    fprintf(self->text, "{op: test.%s, in: [", op);
    write_picks(self, op[0] == 'M' || op[0] == 'J' ? 1 + below(self, 3) : 1);
    fprintf(self->text, "], out: v%d", self->count++);
    if (op[0] == 'M') {
        fprintf(self->text, ", salt: %d", below(self, 1000));
        fprintf(self->text, ", cost: %d", costs[below(self, 5)]);
        fprintf(self->text, ", length: %d", kind < 4 ? self->scale * below(self, 100) : -1);
    } else if (op[0] == 'H') {
        fprintf(self->text, ", second: %d", below(self, 2));
    } else if (op[0] == 'J') {
        fprintf(self->text, ", most: %d", 300 * self->scale);
    }
    fputs("},\n", self->text);
}

/* A state is declared at the end, when there are values to choose its next one from. */
static void add_state(writer *self) {
    if (self->has_state && self->state_count < MOST_STATES) {
        self->states[self->state_count++] = self->count++;
    }
}

/* Ends the nodes. A next value is any value, or one of the state's own length, or the state with
 * more behind it. */
static void write_states(writer *self) {
    for (int32_t i = 0; i < self->state_count; i++) {
        int32_t state = self->states[i];
        fprintf(self->text, "{op: test.Mix, in: [v%d, v%d], out: fixed%d, length: %d},\n", state,
                below(self, self->count), i, 1 + 9 * state);
        fprintf(self->text, "{op: test.Mix, in: v%d, out: more%d, length: 5},\n", pick(self), i);
        fprintf(self->text, "{op: test.Join, in: [v%d, more%d], out: grown%d, most: 900},\n", state,
                i, i);
    }
    fputs("]", self->text);
    for (int32_t i = 0; i < self->state_count; i++) {
        int32_t kind = below(self, 4);
        fprintf(self->text, "%sv%d: {type: int32, shape: [%d], value: %d, next: %s%d}%s",
                i > 0 ? "" : ", state: {", self->states[i], 1 + 9 * self->states[i], i,
                kind == 0   ? "v"
                : kind == 1 ? "grown"
                            : "fixed",
                kind == 0 ? below(self, self->count) : i, i + 1 < self->state_count ? ",\n" : "}");
    }
    self->state_count = 0;
}

static void write_partial(writer *self, const char *family, int32_t members, const char *name) {
    fprintf(self->text, "{op: Partial, graph: %s%d, in: [m%d, ", family, below(self, members),
            self->count);
    write_picks(self, 2);
    fprintf(self->text, "], out: %s%d},\n", name, self->count);
}

static void write_choice(writer *self) {
    int32_t id = self->count;
    fprintf(self->text, "{op: Sub, in: [n, one], out: m%d},\n", id);
    fprintf(self->text, "{op: Greater, in: [n, zero], out: has_fuel%d},\n", id);
    write_partial(self, "plain", PLAIN, "end");
    write_partial(self, "recursive", RECURSIVE, "go");
    bool is_nested = below(self, 2);
    if (is_nested) {
        write_partial(self, "recursive", RECURSIVE, "other");
        fprintf(self->text, "{op: test.Odd, in: v%d, out: odd%d},\n", pick(self), id);
        fprintf(self->text, "{op: Switch, in: [odd%d, go%d, other%d], out: either%d},\n", id, id,
                id, id);
    }
    fprintf(self->text, "{op: Switch, in: [has_fuel%d, %s%d, end%d], out: chosen%d},\n", id,
            is_nested ? "either" : "go", id, id, id);
    fprintf(self->text, "{op: Call, in: chosen%d, out: [v%d, v%d]},\n", id, id, id + 1);
    self->count += 2;
}

static void write_loop_call(writer *self) {
    int32_t id = self->count;
    fprintf(self->text, "{op: Call, graph: loop%d, in: [zero, ", below(self, LOOPS));
    write_picks(self, 2);
    fprintf(self->text, ", no_rows], out: [v%d, v%d, rows%d]},\n", id, id + 1, id);
    fprintf(self->text, "{op: test.Mix, in: rows%d, out: v%d},\n", id, id + 2);
    self->count += 3;
}

/* A Map whose body calls one of a family of subgraphs or, without one, has only a kernel. */
static void write_map(writer *self, const char *family, int32_t members) {
    int32_t id = self->count;
    int32_t rows = below(self, 4) ? below(self, 5) : 25 * !family;
    int32_t width = below(self, 2) ? 3 : 50;
    fprintf(self->text, "{op: test.Mix, in: v%d, out: flat%d, length: %d},\n", pick(self), id,
            rows * width);
    fprintf(self->text, "{op: Reshape, in: [flat%d, [%d, %d]], out: table%d, allowzero: 1},\n", id,
            rows, width, id);
    fprintf(self->text, "{op: Map, in: table%d, out: stack%d, graph: {inputs: row, nodes: [\n", id,
            id);
    if (family) {
        fprintf(self->text, "{op: Call, graph: %s%d, in: [n, row, v%d], out: [a, b]},\n", family,
                below(self, members), pick(self));
    }
    fprintf(self->text, "{op: test.Mix, in: [%s, v%d], out: r, length: %d}], outputs: r}},\n",
            family ? "a, b" : "row", pick(self), below(self, 2) ? 2 : 40);
    fprintf(self->text, "{op: test.Mix, in: stack%d, out: v%d},\n", id, self->count++);
}

/* Calls one of the stages, which have state: plainly, or as a branch beside another graph. */
static void write_stage_call(writer *self) {
    int32_t id = self->count;
    fprintf(self->text, "{op: Sub, in: [n, one], out: m%d},\n", id);
    write_partial(self, "stage", STAGES, "call");
    bool is_branch = below(self, 3);
    if (is_branch) {
        write_partial(self, below(self, 2) ? "stage" : "plain", PLAIN, "other");
        fprintf(self->text, "{op: test.Odd, in: v%d, out: odd%d},\n", pick(self), id);
        fprintf(self->text, "{op: Switch, in: [odd%d, call%d, other%d], out: either%d},\n", id, id,
                id, id);
    }
    fprintf(self->text, "{op: Call, in: %s%d, out: [v%d, v%d]},\n", is_branch ? "either" : "call",
            id, id, id + 1);
    self->count += 2;
}

static void write_kernels(writer *self, int32_t most) {
    for (int32_t i = below(self, most + 1); i > 0; i--) {
        write_kernel(self, true);
    }
}

static void open_subgraph(writer *self, const char *family, int32_t index, const char *more) {
    fprintf(self->text, "%s%d: {inputs: [n, v0, v1%s], nodes: [\n", family, index, more);
    self->count = 2;
}

/* A graph that ends with a choice makes a tail call of it, half of the time. */
static void write_subgraph(writer *self, const char *family, int32_t index, int32_t choices) {
    open_subgraph(self, family, index, "");
    for (int32_t i = 0; i == 0 || i < choices; i++) {
        write_kernels(self, 5);
        if (i < choices) {
            write_choice(self);
        } else if (below(self, 3) == 0) {
            write_map(self, NULL, 0);
        }
    }
    if (choices > 0 && below(self, 2)) {
        fprintf(self->text, "], outputs: [v%d, v%d]},\n", self->count - 2, self->count - 1);
        return;
    }
    write_kernels(self, 3);
    fputs("], outputs: [", self->text);
    write_picks(self, 2);
    fputs("]},\n", self->text);
}

static void write_stage(writer *self, int32_t index) {
    open_subgraph(self, "stage", index, "");
    for (int32_t i = below(self, 2); i >= 0; i--) {
        add_state(self);
        write_kernels(self, 3);
    }
    write_states(self);
    fputs(", outputs: [", self->text);
    write_picks(self, 2);
    fputs("]},\n", self->text);
}

/* Its values may be swapped, passed through, or grow at each iteration. */
static void write_loop(writer *self, int32_t index) {
    open_subgraph(self, "loop", index, ", rows");
    if (self->has_state) {
        add_state(self);
        write_stage_call(self);
    }
    write_kernels(self, 5);
    fprintf(self->text, "{op: test.Mix, in: v%d, out: row, length: 3},\n", pick(self));
    fputs("{op: gengine.Append, in: [rows, row], out: longer},\n"
          "{op: Add, in: [n, one], out: next},\n"
          "{op: Cast, in: n, to: float32, out: iteration},\n"
          "{op: Constant, value_float: 11, out: limit},\n"
          "{op: Less, in: [iteration, limit], out: again},\n"
          "{op: Partial, graph: leave, in: [v1, v0, longer], out: end},\n",
          self->text);
    fprintf(self->text, "{op: Partial, graph: loop%d, in: [next, ", below(self, LOOPS));
    write_picks(self, 2);
    fputs(", longer], out: go},\n"
          "{op: Switch, in: [again, go, end], out: chosen},\n"
          "{op: Call, in: chosen, out: [a, b, c]},\n",
          self->text);
    write_states(self);
    fputs(", outputs: [a, b, c]},\n", self->text);
}

static void write_subgraphs(writer *self) {
    fputs("subgraphs: {leave: {inputs: [a, b, c], outputs: [a, b, c]},\n", self->text);
    for (int32_t i = 0; i < RECURSIVE; i++) {
        write_subgraph(self, "recursive", i, 1 + below(self, 2));
    }
    for (int32_t i = 0; i < PLAIN; i++) {
        write_subgraph(self, "plain", i, 0);
    }
    for (int32_t i = 0; i < LOOPS; i++) {
        write_loop(self, i);
    }
    for (int32_t i = 0; self->has_state && i < STAGES; i++) {
        write_stage(self, i);
    }
    fputs("}\n", self->text);
}

static void write_main_node(writer *self, bool has_control_flow) {
    int32_t kind = has_control_flow ? below(self, 16) : -1;
    if (self->has_state && below(self, 5) == 0) {
        add_state(self);
    }
    if (kind == 0) {
        write_choice(self);
    } else if (kind == 1) {
        write_loop_call(self);
    } else if (self->has_state && (kind == 2 || kind == 3)) {
        write_stage_call(self);
    } else if (kind == 4) {
        write_map(self, below(self, 2) ? "plain" : "recursive", PLAIN);
    } else {
        write_kernel(self, has_control_flow);
    }
}

/* The main graph's nodes and states are a mapping that is merged into the file's. */
static const char *write_graph(writer *self, int32_t nodes, bool has_control_flow) {
    char *text = NULL;
    size_t size = 0;
    self->text = open_memstream(&text, &size);
    cr_assert_not_null(self->text);
    fputs("<<: {nodes: [{op: test.Half, in: x, out: v0}, {op: test.Mix, in: x, out: v1},\n",
          self->text);
    self->count = 2;
    add_state(self);
    while (self->count < nodes) {
        write_main_node(self, has_control_flow);
    }
    if (self->has_state) {
        fprintf(self->text, "{op: test.Mix, in: v%d, out: late, length: 2},\n",
                below(self, self->count));
        fprintf(self->text, "{op: test.Fail, in: [late, n], out: checked, at: %d},\n", FAILING_N);
    }
    write_states(self);
    fprintf(self->text, "}\noutputs: [v%d%s", self->count - 1, self->has_state ? ", checked" : "");
    for (int32_t i = 0; i < self->count - 1; i++) {
        if (below(self, 4) == 0) {
            fprintf(self->text, ", v%d", i);
        }
    }
    fputs("]\n", self->text);
    if (has_control_flow) {
        write_subgraphs(self);
    }
    fclose(self->text);
    test_defer(free, text);
    return text;
}

const char *random_graph(uint64_t seed, int32_t nodes, int32_t scale, bool has_control_flow) {
    return write_graph(&(writer){.state = seed, .scale = scale}, nodes, has_control_flow);
}

const char *random_stateful_graph(uint64_t seed, int32_t nodes) {
    return write_graph(&(writer){.state = seed, .scale = 1, .has_state = true}, nodes, seed % 3);
}
