/* State in subgraphs: a copy for each call, through branches and loops, and its names. */
#include "support.h"

#include <gengine/kit/base.h>

/* `count` gives how often it has run, and `pass` its argument. */
#define GRAPH(NODES, OUTPUTS, SUBGRAPHS)                                                           \
    "gengine: 1\ninputs: {x: {type: int64, shape: []}}\nconstants: {zero: 0, one: 1}\n"            \
    "nodes: [" NODES "]\noutputs: [" OUTPUTS "]\nsubgraphs:\n"                                     \
    "  count: {inputs: [x], state: {n: {value: 0, next: m}}, outputs: [m],\n"                      \
    "          nodes: [{op: Add, in: [n, one], out: m}]}\n"                                        \
    "  pass: {inputs: [x], outputs: [x]}\n" SUBGRAPHS

#define BRANCH(IF_TRUE, IF_FALSE, ARGUMENTS)                                                       \
    "{op: Greater, in: [x, zero], out: positive},"                                                 \
    "{op: Partial, graph: " IF_TRUE ", in: " ARGUMENTS ", out: p},"                                \
    "{op: Partial, graph: " IF_FALSE ", in: x, out: q},"                                           \
    "{op: Switch, in: [positive, p, q], out: chosen}, {op: Call, in: chosen, out: y}"

static const char *describe(const ge_model *model, const ge_session *session) {
    const char *text = test_format("%g", test_element(ge_session_output(session, 0), 0));
    for (size_t i = 0; i < ge_model_state_count(model); i++) {
        const char *name = ge_model_state(model, i)->name;
        cr_assert_eq(ge_model_find_state(model, name), (ptrdiff_t)i);
        text = test_format("%s %s=%g", text, name, test_element(ge_session_state(session, i), 0));
    }
    return text;
}

/* Runs with x = 3, 0 and 2, in every mode, converted too, and again after a reset. `want` has the
 * last output, and every state. */
static void check(const char *yaml, const char *want) {
    ge_engine *engine = test_engine(2, NULL);
    const char *paths[] = {test_write_file("graph.yaml", yaml, strlen(yaml)),
                           test_temporary_path("converted.yaml")};
    ge_error error;
    ASSERT_OK(ge_model_convert(engine, paths[0], NULL, paths[1], &error));
    const uint32_t modes[] = {0, GE_MODEL_NO_OPTIMIZE, GE_MODEL_REFERENCE};
    for (size_t i = 0; i < 2 * GE_COUNT_OF(modes); i++) {
        ge_model_options options = {.size = sizeof options, .flags = modes[i / 2]};
        ge_model *model = NULL;
        ge_session *session = NULL;
        ASSERT_OK(ge_model_load(engine, paths[i % 2], &options, &model, &error));
        ASSERT_OK(ge_session_create(model, &session, &error));
        for (int32_t run = 0; run < 6; run++) {
            test_run(session, &(ge_tensor){&(int64_t[]){3, 0, 2}[run % 3], GE_INT64, 0, {0}}, 1);
            if (run % 3 == 2) {
                cr_assert_str_eq(describe(model, session), want, "%s", describe(model, session));
                ge_session_reset(session);
            }
        }
        ge_session_destroy(session);
        ge_model_destroy(model);
    }
}

Test(state, each_call_has_its_own_even_if_nothing_reads_its_results) {
    check(GRAPH("{op: Call, graph: count, in: x, out: a}, {op: Call, graph: count, in: x, out: b},"
                "{op: Call, graph: outer, in: x, out: unread, name: c}",
                "a",
                "  outer: {inputs: [x], nodes: [{op: Call, graph: count, in: x, out: x2}],\n"
                "          state: {x1: {value: 7, next: x}}, outputs: [x2]}"),
          "3 a/n=3 b/n=3 c/x1=2 c/x2/n=3");
}

Test(state, a_branch_not_taken_leaves_it_alone) {
    check(GRAPH(BRANCH("count", "pass", "x"), "y", ""), "2 y/n=2");
    check(GRAPH(BRANCH("pass", "count", "x"), "y", ""), "2 y/n=1");
}

Test(state, branches_of_one_graph_share_it_and_others_are_told_apart) {
    check(GRAPH(BRANCH("count", "count", "one"), "y", ""), "3 y/n=3");
    check(GRAPH(BRANCH("count", "last", "x"), "y",
                "  last: {inputs: [x], state: {n: {value: 9, next: x}}, outputs: [n]}"),
          "2 y/count/n=2 y/last/n=0");
}

Test(state, a_while_advances_it_at_each_iteration) {
    check(
        GRAPH(
            "{op: While, in: x, out: y, cond: test, body: body, name: loop}", "y",
            "  test: {inputs: [x], outputs: [again], nodes: [\n"
            "    {op: Greater, in: [x, zero], out: again},\n"
            "    {op: Call, graph: count, in: x, out: tests}]}\n"
            "  body: {inputs: [x], state: {sum: {value: 0, next: more}}, outputs: [less],\n"
            "    nodes: [{op: Sub, in: [x, one], out: less}, {op: Add, in: [sum, x], out: more}]}"),
        "0 loop/sum=9 loop/tests/n=8");
}

#define RECURSION(RESULT)                                                                          \
    GRAPH("{op: Call, graph: test, in: x, out: z}", "z",                                           \
          "  test: {inputs: [x], outputs: [y], nodes: [" BRANCH(                                   \
              "step", "count",                                                                     \
              "x") "]}\n"                                                                          \
                   "  step: {inputs: [x], state: {sum: {value: 0, next: more}}, outputs: [" RESULT \
                   "],\n"                                                                          \
                   "    nodes: [{op: Sub, in: [x, one], out: less}, {op: Add, in: [sum, x], out: " \
                   "more},\n"                                                                      \
                   "            {op: Call, graph: test, in: less, out: y}]}")

Test(state, so_does_a_tail_recursion_and_any_other_is_refused) {
    check(RECURSION("y"), "3 z/sum=9 z/y/n=3");
    ASSERT_CONTAINS(test_load_error(test_engine(1, NULL), RECURSION("more")),
                    "Call 'y': state 'sum' cannot be under a recursion that is not a tail call");
}

Test(state, a_next_value_of_another_type_is_named_wherever_it_is) {
#define WRONG                                                                                      \
    "  wrong: {inputs: [x], state: {s: {value: 0.5, next: x}}, outputs: [x]}\n"                    \
    "  test: {inputs: [x], nodes: [{op: Less, in: [x, one], out: y}], outputs: [y]}"
    const char *graphs[] = {
        GRAPH("{op: Call, graph: wrong, in: x, out: y}", "y", WRONG),
        GRAPH(BRANCH("wrong", "pass", "x"), "y", WRONG),
        GRAPH(BRANCH("count", "wrong", "x"), "y", WRONG),
        GRAPH("{op: While, in: x, out: y, cond: test, body: wrong}", "y", WRONG)};
    for (size_t i = 0; i < GE_COUNT_OF(graphs); i++) {
        const char *message = test_load_error(test_engine(1, NULL), graphs[i]);
        ASSERT_CONTAINS(message, "10:32: state '");
        ASSERT_CONTAINS(message, "s' is float32, but its next value is int64");
    }
}

Test(state, a_branch_that_never_returns_fails_nothing_until_it_is_taken) {
    check(GRAPH(BRANCH("pass", "pass",
                       "x") ", {op: Less, in: [x, zero], out: negative},"
                            "{op: Partial, graph: spin, in: [x, x], out: r},"
                            "{op: Switch, in: [negative, r, q], out: s}, {op: Call, in: s, out: z}",
                "z",
                "  spin: {inputs: [a, b], state: {n: {value: 0.5, next: n}}, outputs: [y],\n"
                "         nodes: [{op: Call, graph: spin, in: [a, b], out: y}]}"),
          "2 z/n=0.5");
}

Test(state, an_error_beside_it_names_the_call_as_it_was_written) {
    const char *yaml = GRAPH(BRANCH("count", "invert", "x"), "y",
                             "  invert: {inputs: [x], nodes: [{op: Div, in: [one, x], out: d}],\n"
                             "           outputs: [d]}");
    ge_session *session = test_session(test_model(test_engine(1, NULL), yaml, 0));
    ge_error error;
    ge_tensor zero = test_tensor(GE_INT64, SCALAR, NULL);
    ASSERT_OK(ge_session_set_input(session, 0, &zero, &error));
    cr_assert_eq(ge_session_run(session, &error), GE_INVALID);
    ASSERT_CONTAINS(error.message,
                    "d': integer division by zero; in graph 'invert', called by 'y'");
}

Test(state, an_empty_list_still_takes_its_type_from_a_loop_with_state) {
    check(GRAPH("{op: Constant, value: {type: float32, value: []}, out: none},"
                "{op: Add, in: [x, one], out: n},"
                "{op: While, in: [n, none], out: [m, y], cond: test, body: body}",
                "y",
                "  test: {inputs: [x, y], nodes: [{op: Greater, in: [x, zero], out: go}], "
                "outputs: [go]}\n"
                "  body: {inputs: [x, y], outputs: [less, longer], nodes: [\n"
                "    {op: Sub, in: [x, one], out: less}, {op: Call, graph: count, in: x, out: c},\n"
                "    {op: gengine.Append, in: [y, c], out: longer}]}"),
          "6 m/c/n=8");
}

Test(state, an_import_has_its_own_for_each_call) {
    const char *counter = "gengine: 1\nstate: {x: {value: 10, next: y}}\nconstants: {one: 1}\n"
                          "nodes: [{op: Add, in: [x, one], out: y}]\noutputs: [y]";
    test_write_file("counter.yaml", counter, strlen(counter));
    check(GRAPH("{op: Call, graph: file, out: y}, {op: Call, graph: file, out: z}", "y",
                "  file: {import: counter.yaml}"),
          "13 y/x=13 z/x=13");
}

Test(state, only_the_dimensions_that_change_are_unknown) {
    const char *yaml =
        "gengine: 1\ninputs: {x: {type: float32, shape: [1, 3]}}\n"
        "state:\n"
        "  older: {type: float32, shape: [1, 3], value: 0, next: old}\n"
        "  old: {type: float32, shape: [1, 3], value: 0, next: rows}\n"
        "  rows: {type: float32, shape: [1, 3], value: 0, next: longer}\n"
        "  last: {type: float32, shape: [1, 3], value: 0, next: x}\n"
        "  sum: {type: float32, value: 0, next: more}\n"
        "nodes: [{op: Concat, in: [rows, x], out: longer, axis: 0},\n"
        "        {op: Add, in: [sum, x], out: more}, {op: Size, in: older, out: size}]\n"
        "outputs: [size]";
    ge_model *model = test_model(test_engine(1, NULL), yaml, 0);
    const int64_t rows[] = {GE_UNKNOWN, GE_UNKNOWN, GE_UNKNOWN, 1};
    for (size_t i = 0; i < GE_COUNT_OF(rows); i++) {
        const ge_tensor *state = &ge_model_state(model, i)->tensor;
        cr_assert(state->rank == 2 && state->shape[0] == rows[i] && state->shape[1] == 3);
    }
    cr_assert_eq(ge_model_state(model, 4)->tensor.rank, GE_UNKNOWN);
    cr_assert(ge_model_input_count(model) == 1 && ge_model_output_count(model) == 1);
    ge_session *session = test_session(model);
    ge_tensor x = test_tensor(GE_FLOAT32, SHAPE(1, 3), NULL);
    for (int32_t run = 0; run < 8; run++) {
        cr_assert_eq(test_element(test_run(session, &x, 1), 0), 3 * ge_max(run - 1, 1));
    }
}

Test(state, a_copy_for_each_call_has_a_limit) {
    const char *yaml = GRAPH("{op: Call, graph: g40, in: x, out: y}", "y",
                             "  g0: {inputs: [x], state: {s: {value: 0, next: x}}, outputs: [s]}");
    for (int level = 1; level <= 40; level++) {
        yaml = test_format("%s\n  g%d: {inputs: [x], outputs: [b], nodes: ["
                           "{op: Call, graph: g%d, in: x, out: a},"
                           "{op: Call, graph: g%d, in: a, out: b}]}",
                           yaml, level, level - 1, level - 1);
    }
    ASSERT_CONTAINS(test_load_error(test_engine(1, NULL), yaml),
                    "more states than the limit of 10000");
}

Test(state, and_so_has_passing_them_to_the_branches_of_one_call) {
    const char *states = "";
    const char *partials = "";
    const char *names = "";
    for (int i = 0; i < 500; i++) {
        states = test_format("%s s%d: {value: 0, next: x},", states, i);
        partials = test_format("%s {op: Partial, graph: g, in: x, out: p%d},", partials, i);
        names = test_format("%s p%d,", names, i);
    }
    const char *yaml =
        test_format(GRAPH("%s {op: Case, in: [x, %s], out: p}, {op: Call, in: p, out: y}", "y",
                          "  g: {inputs: [x], state: {%s}, outputs: [x]}"),
                    partials, names, states);
    ASSERT_CONTAINS(test_load_error(test_engine(1, NULL), yaml),
                    "states are passed to subgraphs more often than the limit of 200000");
}

Test(state, a_builder_declares_it_and_every_value_can_be_an_output) {
    ge_builder *builder = NULL;
    ge_model *model = NULL;
    ge_session *session = NULL;
    ge_error error;
    ASSERT_OK(ge_builder_create(test_engine(1, NULL), 0, &builder, &error));
    ge_builder_add_state(builder, "s", &(ge_tensor){.data = &(float){3}, .type = GE_FLOAT32}, "t");
    ge_builder_add_node(builder, "Add", (const char *[]){"s", "s", NULL},
                        (const char *[]){"t", NULL}, NULL);
    ge_builder_add_output(builder, "s");
    ge_model_options options = {.size = sizeof options,
                                .extra_outputs = (const char *[]){"*", NULL}};
    ASSERT_OK(ge_model_build(builder, &options, &model, &error));
    ASSERT_OK(ge_session_create(model, &session, &error));
    test_run(session, NULL, 0);
    cr_assert_eq(test_element(test_run(session, NULL, 0), 0), 6);
    cr_assert_eq(test_element(ge_session_output(session, ge_model_find_output(model, "t")), 0), 12);
    ge_session_destroy(session);
    ge_model_destroy(model);
    ge_builder_destroy(builder);
}
