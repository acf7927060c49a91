/* How a node gets its kernel, and what becomes of its weights. */
#include "inside.h"

#include <gengine/kit/emit.h>
#include <gengine/kit/match.h>

static int created, destroyed;

static ge_status negate(ge_call *call) {
    for (int64_t i = 0; i < ge_tensor_count(call->out[0]); i++) {
        ((float *)call->out[0]->data)[i] = -((const float *)call->in[0]->data)[i];
    }
    return GE_OK;
}

static ge_status decline(ge_call *call) {
    (void)call;
    return GE_UNSUPPORTED;
}

static ge_status only_pairs(ge_call *call, ge_setup *setup) {
    (void)setup;
    return ge_tensor_count(call->in[0]) == 2 ? GE_OK : GE_UNSUPPORTED;
}

static ge_status pack(ge_call *call) {
    float *first = ge_call_allocate(call, sizeof *first);
    if (!first) {
        return GE_NO_MEMORY;
    }
    *first = *(const float *)call->in[1]->data;
    call->state = first;
    ge_call_release_input(call, 1);
    created++;
    return GE_OK;
}

static void count_destroy(const void *state) {
    (void)state;
    destroyed++;
}

static ge_status add_packed(ge_call *call) {
    cr_assert_null(call->in[1]->data);
    for (int64_t i = 0; i < ge_tensor_count(call->out[0]); i++) {
        ((float *)call->out[0]->data)[i] =
            ((const float *)call->in[0]->data)[i] + *(const float *)call->state;
    }
    return GE_OK;
}

static ge_status init(ge_registry *registry) {
    static const ge_op packed = {
        .name = "test.Packed",
        .inputs = "x:float32 weights:float32",
        .outputs = "y:float32",
        .kernel = {.run = add_packed, .create = pack, .destroy = count_destroy}};
    static const ge_kernel kernels[] = {
        {"second", "Abs", 150, .phases = {.run = negate, .prepare = only_pairs}},
        {"first", "Abs", 200, .phases = {.run = negate, .create = decline}}};
    GE_TRY(ge_register_ops(registry, &packed, 1));
    return ge_register_kernels(registry, kernels, GE_COUNT_OF(kernels));
}

static const ge_plugin plugin = {GE_ABI_VERSION, "test", "", init};

static const char absolute[] = "gengine: 1\ninputs: {x: {type: float32, shape: [n]}}\n"
                               "nodes: [{op: Abs, in: x, out: y}]\noutputs: [y]\n";

Test(kernels, the_highest_priority_that_accepts_wins_except_on_the_reference_path) {
    ge_engine *engine = test_engine(1, &plugin);
    ge_model *model = test_model(engine, absolute, 0);
    cr_assert_str_eq(model->program->graphs.items[0]->nodes.items[0]->kernel_name, "second");
    assert_maps(model, 1, 2, -1, -2);
    assert_maps(test_model(engine, absolute, GE_MODEL_REFERENCE), 1, 2, 1, 2);
}

Test(kernels, shapes_that_prepare_declines_go_to_the_reference_kernel) {
    ge_tensor x = test_tensor(GE_FLOAT32, SHAPE(3), (float[]){1, 2, 3});
    ge_session *session = test_session(test_model(plain_engine(1, &plugin), absolute, 0));
    test_assert_close(test_run(session, &x, 1), &x, 0);
}

Test(kernels, shared_weights_are_packed_once_and_then_freed) {
    const char *yaml = WITH_X
        "constants: {n: {type: int64, value: 1000000}, first: {type: int64, value: 5},\n"
        "            one: {type: int64, value: 1}}\n"
        "nodes: [{op: Range, in: [first, n, one], out: r},\n"
        "  {op: Cast, to: float32, in: r, out: w}, {op: Call, graph: f, in: [x, w], out: a},\n"
        "  {op: Call, graph: f, in: [a, w], out: y}]\noutputs: [y]\n"
        "subgraphs: {f: {inputs: [v, w], nodes: [{op: test.Packed, in: [v, w], out: u}],\n"
        "                outputs: [u]}}\n";
    ge_engine *engine = plain_engine(1, &plugin);
    size_t before = engine->heap.used;
    ge_model *model = test_model(engine, yaml, 0);
    cr_assert_eq(created, 1);
    cr_assert_lt(engine->heap.used - before, 1000000);
    assert_maps(model, 1, 2, 11, 12);
    test_release();
    cr_assert_eq(destroyed, 1);
}
