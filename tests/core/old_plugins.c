/* A plugin is kept from the types that came after its ABI. Here float64 counts as one too. */
#include "compiler/delegate/delegate.h"
#include "inside.h"

#include <gengine/kit/match.h>

#define BIT(type) ((ge_type_set)1 << (type))

static ge_error seen; /* what the plugin was shown */

static ge_status note(const char *by, const ge_node *node) {
    ge_type type = ge_value_tensor(ge_node_input(node, 0))->type;
    ge_error_append(&seen, "%s %s %s; ", by, ge_node_op(node), ge_type_name(type));
    return GE_UNSUPPORTED;
}

static ge_status create(ge_call *call) {
    return note("kernel", call->node);
}

static ge_status rewrite(ge_graph *graph, const ge_node *node, const void *data) {
    (void)graph, (void)data;
    note("rewrite", node);
    if (ge_produced_by(ge_node_input(node, 0), "Cast")) {
        note("rewrite", ge_value_producer(ge_node_input(node, 0)));
    }
    return GE_OK;
}

static const char *refuse(void *self, const ge_node *node) {
    (void)self;
    note("delegate", node);
    return "no";
}

static ge_status prepare(void *self, const ge_graph *region, void **state, ge_error *error) {
    (void)self, (void)region, (void)state, (void)error;
    return GE_FAILED;
}

static bool recognize(const char *path, const void *bytes, size_t size, const ge_port *port) {
    (void)path, (void)bytes, (void)size;
    ge_error_append(&seen, "reader %s; ", ge_type_name(port->tensor.type));
    return false;
}

static ge_status read_nothing(ge_graph *graph, const void *bytes, size_t size,
                              const ge_port *port) {
    (void)graph, (void)bytes, (void)size, (void)port;
    return GE_FAILED;
}

static ge_status init(ge_registry *registry) {
    registry->loading->newer_types |= BIT(GE_FLOAT64);
    ge_op op = {.name = "test.Old",
                .inputs = "x:any y?:float",
                .outputs = "z:number",
                .attributes = "to?:type",
                .kernel.run = create};
    ge_kernel kernel = {"old", "Abs", 50, .phases = {.run = create, .create = create}};
    ge_delegate delegate = {.name = "old", .refuse = refuse, .prepare = prepare, .execute = create};
    GE_TRY(ge_register_ops(registry, &op, 1));
    GE_TRY(ge_register_kernels(registry, &kernel, 1));
    GE_TRY(ge_register_rewrites(registry, &(ge_rewrite){"old", "Abs", GE_STAGE_FUSE, rewrite, NULL},
                                1));
    GE_TRY(
        ge_register_tensor_reader(registry, &(ge_tensor_reader){"old", recognize, read_nothing}));
    return ge_register_delegate(registry, &delegate);
}

static const ge_plugin plugin = {1, "old", "", init};

Test(old_plugins, abi_1_has_exactly_the_types_of_its_header) {
    cr_assert_eq(ge_types_of_abi(1), BIT(GE_FLOAT16) | BIT(GE_FLOAT32) | BIT(GE_FLOAT64) |
                                         BIT(GE_INT8) | BIT(GE_INT16) | BIT(GE_INT32) |
                                         BIT(GE_INT64) | BIT(GE_UINT8) | BIT(GE_UINT16) |
                                         BIT(GE_UINT32) | BIT(GE_UINT64) | BIT(GE_BOOL));
    cr_assert_eq(ge_types_of_abi(0), 0);
}

Test(old_plugins, sets_of_types_and_type_attributes_follow_the_abi) {
    ge_engine *engine = plain_engine(1, &plugin);
    const ge_schema *schema = ge_registry_find_op(&engine->registry, "test.Old", 1);
    ge_type_set any = ge_types_of_abi(1) & ~BIT(GE_FLOAT64);
    cr_assert_eq(schema->inputs.items[0].types, any);
    cr_assert_eq(schema->inputs.items[1].types, BIT(GE_FLOAT16) | BIT(GE_FLOAT32));
    cr_assert_eq(schema->outputs.items[0].types, any & ~BIT(GE_BOOL));
    ASSERT_CONTAINS(
        test_load_error(engine, WITH_X
                        "nodes: [{op: test.Old, in: x, out: y, to: float64}]\noutputs: [y]\n"),
        "is not supported");
}

Test(old_plugins, no_kernel_rewrite_or_delegate_sees_a_newer_type) {
    const char *yaml = "gengine: 1\ninputs: {x: {type: float64, shape: [2]}}\n"
                       "nodes: [{op: Abs, in: x, out: a}, {op: Cast, in: a, out: b, to: float32},\n"
                       "  {op: Abs, in: b, out: y}]\noutputs: [y]\n";
    ge_model_options options = {.delegates = (const char *[]){"old", NULL}};
    ge_model *model = NULL;
    ge_error error;
    ASSERT_OK(try_load(plain_engine(1, &plugin), yaml, options, &model, &error));
    cr_assert_str_eq(seen.message,
                     "delegate Abs float32; rewrite Abs float32; kernel Abs float32; ");
    ASSERT_CONTAINS(model->program->delegation->refusals.items[0].reason, "newer than the plugin");
}

Test(old_plugins, no_op_is_handed_a_string_a_narrow_type_or_a_container) {
    const char *types[] = {"string", "bfloat16", "int4", "sequence(float32)", "optional(bool)"};
    ge_engine *engine = plain_engine(1, &plugin);
    for (size_t i = 0; i < GE_COUNT_OF(types); i++) {
        const char *yaml = test_format("gengine: 1\ninputs: {x: %s}\noutputs: [y]\n"
                                       "nodes: [{op: test.Old, in: x, out: y}]",
                                       types[i]);
        ASSERT_CONTAINS(test_load_error(engine, yaml), test_format("is %s, and must be", types[i]));
    }
    cr_assert_eq(ge_types_of_abi(2), ge_types_of_abi(1));
}

Test(old_plugins, no_tensor_reader_sees_a_port_of_a_newer_type) {
    ge_engine *engine = plain_engine(1, &plugin);
    const char *path = test_write_file("numbers", "12345678", 8);
    for (int i = 0; i < 2; i++) {
        ge_port port = {sizeof port, "x",
                        .tensor = {.type = i ? GE_FLOAT32 : GE_FLOAT64, .rank = GE_UNKNOWN}};
        ge_tensor *tensor = NULL;
        ge_tensor_load(engine, path, &port, &tensor, NULL);
        ge_tensor_destroy(tensor);
    }
    cr_assert_str_eq(seen.message, "reader float32; ");
}
