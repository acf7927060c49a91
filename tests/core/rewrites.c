/* Folding, merging and dead nodes, and how the core checks and commits a plugin's rewrites. */
#include "inside.h"

#include <gengine/kit/emit.h>
#include <gengine/kit/match.h>

#define CHAIN(first, second)                                                                       \
    WITH_X "nodes: [{op: " first ", in: x, out: a}, {op: " second ", in: a, out: y}]\n"            \
           "outputs: [y]\n"

Test(optimizer, constants_fold_and_dead_nodes_go_unless_that_is_turned_off) {
    const char *yaml = WITH_X "constants: {k: {type: float32, value: [4, 9]}}\n"
                              "nodes: [{op: Sqrt, in: k, out: r}, {op: Add, in: [x, r], out: y},\n"
                              "        {op: Exp, in: y, out: dead}]\noutputs: [y]\n";
    ge_engine *engine = plain_engine(1, NULL);
    ASSERT_OPS(test_model(engine, yaml, 0), "Add");
    ASSERT_OPS(test_model(engine, yaml, GE_MODEL_NO_OPTIMIZE), "Sqrt Add Exp");
    assert_maps(test_model(engine, yaml, 0), 1, 1, 3, 4);
}

Test(optimizer, a_result_that_dwarfs_its_inputs_is_not_folded) {
    const char *yaml = WITH_X "constants: {n: {type: int64, value: [100000, 1000]}}\n"
                              "nodes: [{op: ConstantOfShape, in: n, out: y}]\noutputs: [y]\n";
    ASSERT_OPS(test_model(plain_engine(1, NULL), yaml, 0), "ConstantOfShape");
}

Test(optimizer, equal_nodes_on_equal_constants_become_one) {
    const char *yaml =
        WITH_X "constants: {j: {type: float32, value: 2}, k: {type: float32, value: 2},\n"
               "            l: {type: float32, value: 3}}\n"
               "nodes: [{op: Add, in: [x, j], out: a}, {op: Add, in: [x, k], out: b},\n"
               "  {op: Add, in: [x, l], out: c}, {op: Mul, in: [a, b], out: d},\n"
               "  {op: Sub, in: [d, c], out: y}]\noutputs: [y]\n";
    ge_model *model = test_model(plain_engine(1, NULL), yaml, 0);
    ASSERT_OPS(model, "Add Add Mul Sub");
    assert_maps(model, 1, 0, 5, 1);
}

static ge_status copy(ge_call *call) {
    memcpy(call->out[0]->data, call->in[0]->data, ge_tensor_bytes(call->in[0]));
    return GE_OK;
}

static ge_status replace_by(ge_graph *graph, const ge_node *node, const void *op) {
    ge_graph_replace(graph, ge_node_output(node, 0),
                     ge_emit(graph, op, GE_INPUTS(ge_node_input(node, 0)), GE_NO_ATTRIBUTES));
    return GE_OK;
}

static ge_status expand_twice(ge_graph *graph, const ge_node *node, const void *op) {
    ge_value *once = ge_emit(graph, op, GE_INPUTS(ge_node_input(node, 0)), GE_NO_ATTRIBUTES);
    ge_graph_replace(graph, ge_node_output(node, 0),
                     ge_emit(graph, op, GE_INPUTS(once), GE_NO_ATTRIBUTES));
    return GE_OK;
}

static ge_status expand_double(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    ge_value *x = ge_node_input(node, 0);
    ge_graph_replace(graph, ge_node_output(node, 0),
                     ge_emit(graph, "Add", GE_INPUTS(x, x), GE_NO_ATTRIBUTES));
    return GE_OK;
}

/* Neg(Abs(x)), written as test.Copy(x) so that the test can tell that it happened. */
static ge_status fuse(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    const ge_node *reader = ge_sole_reader(ge_node_output(node, 0));
    if (ge_node_is(reader, "Neg")) {
        ge_graph_replace(
            graph, ge_node_output(reader, 0),
            ge_emit(graph, "test.Copy", GE_INPUTS(ge_node_input(node, 0)), GE_NO_ATTRIBUTES));
    }
    return GE_OK;
}

static ge_status make_cycle(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    ge_value *y = ge_node_output(node, 0);
    ge_graph_replace(graph, y, ge_node_output(ge_value_reader(y, 0), 0));
    return GE_OK;
}

static ge_status init(ge_registry *registry) {
#define UNARY(title) .name = (title), .inputs = "x:float32", .outputs = "y:float32"
    static const ge_op ops[] = {
        {UNARY("test.Copy"), .kernel.run = copy},
        {UNARY("test.Impure"), .flags = GE_OP_IMPURE, .kernel.run = copy},
        {UNARY("test.Double"), .expand = expand_double},
        {UNARY("test.Quadruple"), .expand = expand_twice, .data = "test.Double"},
        {UNARY("test.Endless"), .expand = replace_by, .data = "test.Endless"},
        {UNARY("test.Mistyped"), .expand = replace_by, .data = "Shape"}};
    static const ge_rewrite rewrites[] = {
        {"fuse", "Abs", GE_STAGE_FUSE, fuse, NULL},
        {"cycle", "Floor", GE_STAGE_FUSE, make_cycle, NULL},
        {"wrong type", "Ceil", GE_STAGE_FUSE, replace_by, "IsNaN"},
        {"unknown op", "Round", GE_STAGE_FUSE, replace_by, "Nonesuch"},
        {"ping", "Sin", GE_STAGE_FUSE + 7, replace_by, "Cos"},
        {"pong", "Cos", GE_STAGE_FUSE + 7, replace_by, "Sin"}};
    GE_TRY(ge_register_ops(registry, ops, GE_COUNT_OF(ops)));
    return ge_register_rewrites(registry, rewrites, GE_COUNT_OF(rewrites));
}

static const ge_plugin plugin = {GE_ABI_VERSION, "test", "", init};

Test(rewrites, an_expansion_may_use_expanded_ops_in_every_mode) {
    for (int mode = 0; mode < MODE_COUNT; mode++) {
        ge_model *model =
            test_model(plain_engine(1, &plugin), CHAIN("test.Quadruple", "Neg"), modes[mode]);
        ASSERT_OPS(model, "Add Add Neg");
        assert_maps(model, 1, -2, -4, 8);
    }
}

Test(rewrites, an_expansion_that_goes_wrong_fails_the_load) {
    ge_engine *engine = plain_engine(1, &plugin);
    ASSERT_CONTAINS(test_load_error(engine, CHAIN("test.Endless", "Neg")), "does not end");
    ASSERT_CONTAINS(test_load_error(engine, CHAIN("test.Mistyped", "Neg")),
                    "would replace float32[...] by int64[1]");
}

Test(rewrites, a_fusion_keeps_the_name_and_the_place_of_what_it_replaces) {
    const ge_model *model = test_model(plain_engine(1, &plugin), CHAIN("Abs", "Neg"), 0);
    ASSERT_OPS(model, "test.Copy");
    const ge_node *node = model->program->graphs.items[0]->nodes.items[0];
    cr_assert_str_eq(ge_node_label(node), "y");
    cr_assert_eq(node->location.line, 3);
}

Test(rewrites, a_proposal_that_makes_a_cycle_is_dropped) {
    ge_model *model = test_model(plain_engine(1, &plugin), CHAIN("Floor", "Neg"), 0);
    ASSERT_OPS(model, "Floor Neg");
    assert_maps(model, 1.5F, -1.5F, -1, 2);
}

Test(rewrites, a_faulty_proposal_is_dropped_with_a_warning) {
    ASSERT_OPS(test_model(plain_engine(1, &plugin), CHAIN("Ceil", "Round"), 0), "Ceil Round");
    ASSERT_CONTAINS(warnings(), "would replace float32[2] by bool[2]");
    ASSERT_CONTAINS(warnings(), "unknown op 'Nonesuch'");
}

Test(rewrites, two_that_undo_each_other_are_stopped) {
    test_model(plain_engine(1, &plugin), CHAIN("Sin", "Neg"), 0);
    ASSERT_CONTAINS(warnings(), "do not come to rest");
}

Test(rewrites, an_impure_op_stays_even_inside_a_call_whose_result_is_unused) {
    const char *yaml =
        WITH_X "nodes: [{op: Call, graph: f, in: x, out: unused}]\noutputs: [x]\n"
               "subgraphs: {f: {inputs: [v], outputs: [v], nodes: [\n"
               "  {op: test.Impure, in: v, out: a}, {op: test.Impure, in: v, out: b},\n"
               "  {op: test.Copy, in: v, out: c}]}}\n";
    ASSERT_OPS(test_model(plain_engine(1, &plugin), yaml, 0), "test.Impure test.Impure");
}
