/* A plugin as written for the first release, with one of each thing that a plugin can offer. */
#include <gengine/plugin.h>

#include <string.h>

static ge_status create_scale(ge_call *call) {
    float *factor = ge_call_allocate(call, sizeof *factor);
    if (factor) {
        *factor = (float)ge_node_float(call->node, "by");
    }
    call->state = factor;
    return factor ? GE_OK : GE_NO_MEMORY;
}

static void scale_one(void *context, int64_t index, void *scratch) {
    const ge_call *call = context;
    *(float *)scratch = ((const float *)call->in[0]->data)[index] * *(const float *)call->state;
    ((float *)call->out[0]->data)[index] = *(float *)scratch;
}

static ge_status prepare_scale(ge_call *call, ge_setup *setup) {
    setup->task_scratch_bytes = sizeof(float);
    ge_call_alias(call, GE_ALIAS_IN_PLACE, 0, 0, 0);
    return GE_OK;
}

static ge_status run_scale(ge_call *call) {
    ge_parallel_for(call, ge_tensor_count(call->in[0]), scale_one, call);
    return GE_OK;
}

static ge_value *add_scale(ge_graph *graph, ge_value *x, double factor) {
    ge_attribute by = {.name = "by", .kind = GE_ATTRIBUTE_FLOAT, .real = factor};
    ge_node_spec spec = {sizeof spec,         "kept.Scale",      .inputs = &x,
                         .input_count = 1,    .output_count = 1, .attributes = &by,
                         .attribute_count = 1};
    return ge_node_output(ge_graph_add_node(graph, &spec), 0);
}

static ge_status rewrite_neg(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    ge_graph_replace(graph, ge_node_output(node, 0), add_scale(graph, ge_node_input(node, 0), -1));
    return GE_OK;
}

static bool recognize(const void *bytes, size_t size) {
    return size == 6 && memcmp(bytes, "triple", 6) == 0;
}

static ge_status import(ge_graph *graph, const void *bytes, size_t size) {
    (void)bytes;
    (void)size;
    ge_port x = {sizeof x, "x", .tensor = {.type = GE_FLOAT32, .rank = 1, .shape = {GE_UNKNOWN}}};
    ge_graph_add_output(graph, add_scale(graph, ge_graph_add_input(graph, &x), 3), NULL);
    return ge_graph_status(graph);
}

static const char *refuse(void *self, const ge_node *node) {
    (void)self;
    return strcmp(ge_node_op(node), "Sign") == 0 ? NULL : "it is not Sign";
}

static ge_status prepare_region(void *self, const ge_graph *region, void **state, ge_error *error) {
    (void)error;
    *state = self;
    return ge_graph_node(region, 1) ? GE_UNSUPPORTED : GE_OK;
}

/* Not Sign at all, so that the result shows who ran. */
static ge_status fill(ge_call *call) {
    for (int64_t i = 0; i < ge_tensor_count(call->out[0]); i++) {
        ((float *)call->out[0]->data)[i] = *(const float *)call->state;
    }
    return GE_OK;
}

static ge_status init(ge_registry *registry) {
    static float by_kernel = 7;
    static float by_delegate = 9;
    ge_op op = {.name = "kept.Scale",
                .inputs = "x:T",
                .outputs = "y:T",
                .types = "T:float32",
                .attributes = "by:float=1",
                .kernel = {.run = run_scale, .prepare = prepare_scale, .create = create_scale}};
    ge_kernel kernel = {"kept", "Sign", 200, .phases.run = fill, .data = &by_kernel};
    ge_rewrite rewrite = {"kept", "Neg", GE_STAGE_SIMPLIFY, rewrite_neg, NULL};
    ge_importer importer = {"kept", .recognize = recognize, .import = import};
    ge_delegate delegate = {"kept", .refuse = refuse, .prepare = prepare_region, .execute = fill,
                            .data = &by_delegate};
    bool failed = ge_register_ops(registry, &op, 1) || ge_register_kernels(registry, &kernel, 1) ||
                  ge_register_rewrites(registry, &rewrite, 1) ||
                  ge_register_importer(registry, &importer) ||
                  ge_register_delegate(registry, &delegate);
    return failed ? GE_FAILED : GE_OK;
}

GE_PLUGIN(kept, "written for the first release", init);
