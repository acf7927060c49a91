/* What the verifier and the compiler say of graphs that are wrong. */
#include "inside.h"

#define NODES(nodes) WITH_X "nodes:\n" nodes "\noutputs: [y]\n"
#define CALLING(nodes)                                                                             \
    NODES(nodes)                                                                                   \
    "constants: {yes: {type: bool, value: true}, pair: {type: bool, value: [true, true]}}\n"       \
    "subgraphs:\n  same: {inputs: [v], outputs: [v]}\n  both: {inputs: [v], outputs: [v, v]}\n"    \
    "  strict: {inputs: {v: {type: float32, shape: [3]}}, outputs: [v]}\n"                         \
    "  size: {inputs: [v], nodes: [{op: Shape, in: v, out: s}], outputs: [s]}\n"                   \
    "  bad: {inputs: [v], nodes: [{op: Softmax, axis: 5, in: v, out: w}], outputs: [w]}\n"
#define SWITCHING(condition, second)                                                               \
    CALLING("- {op: Partial, graph: same, in: x, out: p}\n"                                        \
            "- {op: Partial, graph: " second ", in: x, out: q}\n"                                  \
            "- {op: IsNaN, in: x, out: nan}\n- {op: ReduceMax, in: nan, out: any}\n"               \
            "- {op: Switch, in: [" condition ", p, q], out: s}\n- {op: Call, in: s, out: y}")

static const char *const cases[][2] = {
    {NODES("- {op: Rellu, in: x, out: y}"), "unknown op 'Rellu'; did you mean 'Relu'?"},
    {NODES("- {op: Softmax, axes: 1, in: x, out: y}"), "did you mean 'axis'?"},
    {NODES("- {op: Concat, in: x, out: y}"), "lacks the attribute 'axis'"},
    {NODES("- {op: Add, in: x, out: y}"), "lacks its input 2"},
    {NODES("- {op: Relu, in: [x, x], out: y}"), "has 2 inputs, but the op takes at most 1"},
    {NODES("- {op: Relu, in: x, out: [y, z]}"), "has 2 outputs, but the op gives at most 1"},
    {NODES("- {op: Relu, in: xx, out: y}"), "undefined value 'xx'"},
    {NODES("- {op: Relu, in: x, out: y}\n- {op: Neg, in: x, out: y}"), "has two producers"},
    {NODES("- {op: Relu, in: z, out: y}\n- {op: Neg, in: y, out: z}"), "'y' -> 'z' -> 'y'"},
    {NODES("- {op: Not, in: x, out: y}"), "4:3: Not 'y': input 1, 'x', is float32, and must be"},
    {NODES("- {op: Shape, in: x, out: s}\n- {op: Add, in: [x, s], out: y}"),
     "'x' is float32 and 's' is int64, but they must have one type"},
    {NODES("- {op: Concat, axis: 0, in: [x, x, x], out: c}\n- {op: Add, in: [x, c], out: y}"),
     "[2] and [6]"},
    {CALLING("- {op: Call, graph: same, in: [x, x], out: y}"), "passes 2 arguments, but graph"},
    {CALLING("- {op: Call, graph: same, out: y}"), "passes nothing for input 1, 'v'"},
    {CALLING("- {op: Call, graph: both, in: x, out: y}"), "names 1 results, but graph 'both'"},
    {CALLING("- {op: Call, graph: strict, in: x, out: y}"), "passes float32[2], but input 'v'"},
    {CALLING("- {op: Call, graph: strict, in: yes, out: y}"), "passes bool[], but input 'v'"},
    {CALLING("- {op: Call, graph: bad, in: x, out: y}"), "in graph 'bad', called by 'y' at"},
    {CALLING("- {op: Call, in: x, out: y}"), "is a tensor, where a Partial"},
    {CALLING("- {op: Partial, graph: same, out: y}"), "output 'y' is a partial"},
    {CALLING("- {op: Partial, graph: same, out: p}\n- {op: Relu, in: p, out: y}"), "Call it first"},
    {CALLING("- {op: While, cond: same, body: same, in: x, out: [y, z]}"), "needs as many"},
    {CALLING("- {op: While, cond: both, body: same, in: x, out: y}"), "needs one bool"},
    {CALLING("- {op: While, cond: same, body: both, in: x, out: y}"), "its body 'both' has 2"},
    {SWITCHING("x", "same"), "the condition of a Switch is float32[2], and must be a bool"},
    {SWITCHING("pair", "same"), "must have one element, and is bool[2]"},
    {SWITCHING("any", "size"), "is float32 from graph 'same', but int64 from graph 'size'"},
};

Test(errors, each_fault_is_named_with_and_without_optimisation) {
    ge_engine *engine = plain_engine(1, NULL);
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        for (int mode = 0; mode < 2; mode++) {
            ge_model *model = NULL;
            ge_error error = {0};
            ge_model_options options = {.flags = modes[mode]};
            cr_expect_neq(try_load(engine, cases[i][0], options, &model, &error), GE_OK);
            cr_expect(strstr(error.message, cases[i][1]), "'%s' lacks '%s'", error.message,
                      cases[i][1]);
            cr_expect_null(model);
        }
    }
}

Test(errors, a_name_cannot_steer_the_terminal) {
    ASSERT_CONTAINS(
        test_load_error(plain_engine(1, NULL), NODES("- {op: \"\\e[2J\\x9b\", out: y}")),
        "unknown op '?[2J?\?'");
}
