/* Shape arithmetic in regions, through a delegate that takes Neg, Add and Reshape of floats. */
#include "allocator.h"
#include "inside.h"

#include "compiler/delegate/delegate.h"

#include <gengine/kit/match.h>

static struct {
    const char *asked; /* the ops that `refuse` saw */
    bool declines_shapes, declines_values, takes_all;
    int executions;
} probe = {.asked = ""};

static const char *refuse(void *self, const ge_node *node) {
    (void)self;
    probe.asked = test_format("%s%s ", probe.asked, ge_node_op(node));
    bool is_known =
        ge_node_is(node, "Neg") || ge_node_is(node, "Add") || ge_node_is(node, "Reshape");
    return is_known || probe.takes_all ? NULL : "not on my list";
}

static ge_status prepare(void *self, const ge_graph *region, void **state, ge_error *error) {
    (void)self;
    (void)error;
    *state = (void *)region;
    return GE_OK;
}

/* Every value gets memory of its own, which holds the host's data if there is any. */
static ge_status resize(ge_call *call, ge_setup *setup) {
    (void)setup;
    const ge_graph *region = call->state;
    const ge_tensor *tensors = NULL;
    GE_TRY(ge_call_region_tensors(call, &tensors));
    ge_tensor *kept = ge_call_allocate(call, ge_graph_value_count(region) * sizeof *kept);
    for (int32_t i = 0; kept && i < region->values.count; i++) {
        const ge_value *value = region->values.items[i];
        cr_assert_geq(ge_tensor_count(&tensors[i]), 0);
        cr_assert_eq(tensors[i].type, ge_value_tensor(value)->type);
        cr_assert_eq(tensors[i].data != NULL, ge_value_follows_from_shapes(value));
        kept[i] = tensors[i];
        kept[i].data = ge_call_allocate(call, ge_tensor_bytes(&kept[i]));
        if (!kept[i].data) {
            return GE_NO_MEMORY;
        }
        const void *data = tensors[i].data ? tensors[i].data : ge_value_data(value);
        if (data) {
            memcpy(kept[i].data, data, ge_tensor_bytes(&kept[i]));
        }
    }
    call->prepared = kept;
    return !kept ? GE_NO_MEMORY : probe.declines_shapes ? ge_call_fail(call, "too odd") : GE_OK;
}

static void run_node(const ge_node *node, const ge_tensor *tensors) {
    const ge_tensor *y = &tensors[ge_value_index(ge_node_output(node, 0))];
    const float *a = tensors[ge_value_index(ge_node_input(node, 0))].data;
    const float *b = tensors[ge_value_index(ge_node_input(node, node->input_count - 1))].data;
    for (int64_t i = 0; i < ge_tensor_count(y); i++) {
        ((float *)y->data)[i] = ge_node_is(node, "Neg")   ? -a[i]
                                : ge_node_is(node, "Add") ? a[i] + b[i]
                                                          : a[i];
    }
}

static ge_status execute(ge_call *call) {
    const ge_graph *region = call->state;
    const ge_tensor *tensors = call->prepared;
    const ge_tensor *unwanted = NULL;
    if (probe.declines_values) {
        cr_assert_eq(ge_call_region_tensors(call, &unwanted), GE_FAILED);
        return GE_UNSUPPORTED;
    }
    probe.executions++;
    for (int32_t i = 0; i < call->in_count; i++) {
        memcpy(tensors[ge_value_index(ge_graph_input(region, i))].data, call->in[i]->data,
               ge_tensor_bytes(call->in[i]));
    }
    for (int32_t i = 0; ge_graph_node(region, i); i++) {
        if (!ge_value_follows_from_shapes(ge_node_output(ge_graph_node(region, i), 0))) {
            run_node(ge_graph_node(region, i), tensors);
        }
    }
    for (int32_t i = 0; i < call->out_count; i++) {
        memcpy(call->out[i]->data, tensors[ge_value_index(ge_graph_output(region, i))].data,
               ge_tensor_bytes(call->out[i]));
    }
    return GE_OK;
}

static ge_status init(ge_registry *registry) {
    ge_delegate delegate = {.name = "plain",
                            .refuse = refuse,
                            .prepare = prepare,
                            .resize = resize,
                            .execute = execute};
    GE_TRY(ge_register_delegate(registry, &delegate));
    delegate.name = "shapely";
    delegate.flags = GE_DELEGATE_TAKES_SHAPES;
    return ge_register_delegate(registry, &delegate);
}

static const ge_plugin plugin = {GE_ABI_VERSION, "test", "", init};
static const char *const shapely[] = {"shapely", NULL};

#define WITH_MATRIX                                                                                \
    "gengine: 1\ninputs: {x: {type: float32, shape: [n, m]}}\n"                                    \
    "constants: {zero: {type: int64, value: 0}, one: {type: int64, value: 1},\n"                   \
    "  first: {type: int64, value: [0]}, swap: {type: int64, value: [1, 0]},\n"                    \
    "  two: {type: float32, value: [5, 7]}}\nnodes:\n"

/* Gives `flat`, the number of elements as a shape, and `ramp`, which counts them in floats. */
#define RAMP                                                                                       \
    "- {op: Size, in: x, out: size}\n"                                                             \
    "- {op: Unsqueeze, in: [size, first], out: flat}\n"                                            \
    "- {op: Range, in: [zero, size, one], out: steps}\n"                                           \
    "- {op: Cast, in: steps, to: float32, out: ramp}\n"

static const char whole[] =
    WITH_MATRIX RAMP "- {op: Reshape, in: [x, flat], out: a}\n"
                     "- {op: Add, in: [a, ramp], out: b}\n"
                     "- {op: Shape, in: x, out: shape}\n"
                     "- {op: Gather, in: [shape, swap], out: swapped}\n"
                     "- {op: Reshape, in: [b, swapped], allowzero: 1, out: c}\n"
                     "- {op: Neg, in: c, out: y}\noutputs: [y]\n";

static ge_model *delegated(const char *yaml, const char *const *delegates, uint32_t flags) {
    ge_model_options options = {.flags = flags, .delegates = delegates};
    ge_model *model = NULL;
    ge_error error;
    ASSERT_OK(try_load(plain_engine(1, &plugin), yaml, options, &model, &error));
    return model;
}

static void assert_agrees(ge_model *model, const char *yaml) {
    static const int64_t shapes[][2] = {{2, 3}, {1, 1}, {5, 4}, {0, 3}, {2, 3}};
    ge_session *got = test_session(model);
    ge_session *wanted = test_session(test_model(model->engine, yaml, GE_MODEL_REFERENCE));
    for (size_t i = 0; i < GE_COUNT_OF(shapes); i++) {
        ge_tensor x = test_gaussian(i + 1, 1, 2, shapes[i]);
        test_run(got, &x, 1);
        test_run(wanted, &x, 1);
        for (size_t j = 0; j < ge_model_output_count(model); j++) {
            test_assert_close(ge_session_output(got, j), ge_session_output(wanted, j), 0);
        }
    }
}

static int count_regions(const ge_model *model) {
    const ge_graph *graph = model->program->graphs.items[0];
    int count = 0;
    for (int32_t i = 0; i < graph->nodes.count; i++) {
        count += graph->nodes.items[i]->region != NULL;
    }
    return count;
}

Test(delegate_shapes, shape_arithmetic_joins_one_region_unasked) {
    for (int mode = 0; mode < 2; mode++) {
        probe.asked = "";
        probe.executions = 0;
        ge_model *model = delegated(whole, shapely, modes[mode] | GE_MODEL_STRICT_DELEGATE);
        ASSERT_OPS(model, "gengine.Region");
        cr_assert_str_eq(probe.asked, "Reshape Add Reshape Neg ");
        assert_agrees(model, whole);
        cr_assert_eq(probe.executions, 4);
    }
}

Test(delegate_shapes, without_the_flag_it_stays_on_the_cpu) {
    ge_model *model = delegated(whole, (const char *[]){"plain", NULL}, 0);
    ASSERT_CONTAINS(probe.asked, "Size");
    ASSERT_CONTAINS(ops_of(model, 0), "Reshape");
    assert_agrees(model, whole);
}

Test(delegate_shapes, the_cpu_runs_a_region_whose_shapes_or_values_are_declined) {
    probe.declines_shapes = true;
    assert_agrees(delegated(whole, shapely, 0), whole);
    ASSERT_CONTAINS(warnings(), "too odd");
    probe.declines_shapes = false;
    probe.declines_values = true;
    assert_agrees(delegated(whole, shapely, GE_MODEL_STRICT_DELEGATE), whole);
    cr_assert_eq(probe.executions, 0);
}

Test(delegate_shapes, each_region_gets_its_own_copy) {
    const char *yaml = WITH_MATRIX RAMP "- {op: Reshape, in: [x, flat], out: a}\n"
                                        "- {op: Add, in: [a, ramp], out: b}\n"
                                        "- {op: Relu, in: b, out: c}\n"
                                        "- {op: Add, in: [c, ramp], out: y}\noutputs: [y]\n";
    ge_model *model = delegated(yaml, shapely, 0);
    ASSERT_OPS(model, "gengine.Region Relu gengine.Region");
    cr_assert_eq(model->program->delegation->refusals.count, 1);
    assert_agrees(model, yaml);
}

Test(delegate_shapes, a_reader_on_the_cpu_splits_no_region) {
    const char *yaml = WITH_MATRIX RAMP "- {op: Reshape, in: [x, flat], out: a}\n"
                                        "- {op: NonZero, in: ramp, out: where}\n"
                                        "- {op: Cast, in: where, to: float32, out: b}\n"
                                        "- {op: Neg, in: b, out: y}\noutputs: [a, y]\n";
    ge_model *model = delegated(yaml, shapely, 0);
    ASSERT_CONTAINS(probe.asked, "NonZero");
    ASSERT_CONTAINS(ops_of(model, 0), "Range");
    cr_assert_eq(count_regions(model), 1);
    assert_agrees(model, yaml);
}

Test(delegate_shapes, a_shape_from_inside_is_an_output_in_place_of_its_tensor) {
    const char *yaml = WITH_MATRIX "- {op: Neg, in: x, out: a}\n"
                                   "- {op: Size, in: a, out: size}\n"
                                   "- {op: Unsqueeze, in: [size, first], out: flat}\n"
                                   "- {op: Range, in: [zero, size, one], out: steps}\n"
                                   "outputs: [steps, flat]\n";
    ge_model *model = delegated(yaml, shapely, GE_MODEL_STRICT_DELEGATE);
    ASSERT_OPS(model, "gengine.Region");
    assert_agrees(model, yaml);
}

Test(delegate_shapes, a_shape_of_an_input_as_an_output_is_left_to_the_planner) {
    const char *yaml = WITH_MATRIX RAMP "- {op: Reshape, in: [x, flat], out: y}\n"
                                        "outputs: [y, ramp, flat]\n";
    const char *const *const orders[] = {shapely, (const char *[]){"shapely", "plain", NULL},
                                         (const char *[]){"plain", "shapely", NULL}};
    for (size_t i = 0; i < GE_COUNT_OF(orders); i++) {
        ge_model *model = delegated(yaml, orders[i], GE_MODEL_STRICT_DELEGATE);
        cr_assert_eq(count_regions(model), 1);
        assert_agrees(model, yaml);
    }
}

Test(delegate_shapes, random_numbers_of_a_shape_are_not_arithmetic) {
    delegated(WITH_MATRIX RAMP "- {op: RandomUniformLike, in: ramp, out: y}\noutputs: [y]\n",
              shapely, 0);
    cr_assert_str_eq(probe.asked, "RandomUniformLike ");
}

Test(delegate_shapes, a_region_after_a_shape_that_only_a_run_knows_is_resized_then) {
    const char *yaml = WITH_MATRIX "- {op: Relu, in: x, out: positive}\n"
                                   "- {op: NonZero, in: positive, out: where}\n"
                                   "- {op: Cast, in: where, to: float32, out: a}\n"
                                   "- {op: Size, in: a, out: size}\n"
                                   "- {op: Unsqueeze, in: [size, first], out: flat}\n"
                                   "- {op: Reshape, in: [a, flat], allowzero: 1, out: b}\n"
                                   "- {op: Neg, in: b, out: y}\noutputs: [y]\n";
    ge_model *model = delegated(yaml, shapely, 0);
    ASSERT_OPS(model, "Relu NonZero Cast gengine.Region");
    assert_agrees(model, yaml);
    cr_assert(probe.executions > 0 && !*warnings());
    probe.takes_all = true;
    assert_agrees(delegated(yaml, shapely, 0), yaml);
    ASSERT_CONTAINS(warnings(), "only a run can tell the shape that 'size' reads");
}

Test(delegate_shapes, arithmetic_that_fails_names_its_node) {
    const char *yaml = WITH_MATRIX RAMP "- {op: Gather, in: [two, steps], out: table}\n"
                                        "- {op: Reshape, in: [x, flat], out: a}\n"
                                        "- {op: Add, in: [a, table], out: y}\noutputs: [y]\n";
    ge_session *session = test_session(delegated(yaml, shapely, GE_MODEL_STRICT_DELEGATE));
    ge_tensor x = test_tensor(GE_FLOAT32, SHAPE(1, 3), NULL);
    ge_error error;
    ASSERT_OK(ge_session_set_input(session, 0, &x, &error));
    cr_assert_eq(ge_session_run(session, &error), GE_INVALID);
    ASSERT_CONTAINS(error.message, "Gather 'table'");
    x.shape[1] = 2;
    ge_tensor y = test_tensor(GE_FLOAT32, SHAPE(2), (float[]){5, 7});
    test_assert_close(test_run(session, &x, 1), &y, 0);
}

/* Every `v` is a matrix of as many elements as x, and every `s` the shape of one. */
static const char *random_graph(uint64_t *seed) {
    static const char *const steps[] = {
        "- {op: Neg, in: v%2$d, out: v%1$d}\n- {op: Shape, in: v%3$d, out: s%1$d}\n",
        "- {op: Relu, in: v%2$d, out: v%1$d}\n- {op: Gather, in: [s%3$d, swap], out: s%1$d}\n",
        "- {op: Reshape, in: [v%2$d, s%3$d], allowzero: 1, out: v%1$d}\n"
        "- {op: Shape, in: v%1$d, out: s%1$d}\n",
        "- {op: ConstantOfShape, in: s%2$d, out: v%1$d}\n"
        "- {op: Max, in: [s%3$d, s%3$d], out: s%1$d}\n",
        "- {op: Shape, in: v%2$d, out: s%1$d}\n- {op: Expand, in: [v%2$d, s%1$d], out: v%1$d}\n"
        "# %3$d\n"};
    int count = 2 + (int)(test_random(seed) % 20);
    const char *yaml = WITH_MATRIX "- {op: Abs, in: x, out: v0}\n- {op: Shape, in: x, out: s0}\n";
    const char *outputs = test_format("v%d", count);
    for (int i = 1; i <= count; i++) {
        const char *step = steps[test_random(seed) % GE_COUNT_OF(steps)];
        int recent = i - 1 - (int)(test_random(seed) % (i < 3 ? i : 3));
        yaml =
            test_format("%s%s", yaml, test_format(step, i, recent, (int)(test_random(seed) % i)));
        uint64_t output = test_random(seed) % 8;
        outputs = output < 2 ? test_format("%s, %c%d", outputs, "vs"[output], i - 1) : outputs;
    }
    return test_format("%soutputs: [%s]\n", yaml, outputs);
}

Test(delegate_shapes, random_graphs_give_the_same_results) {
    for (uint64_t number = 0; number < 200; number++) {
        uint64_t seed = number + 1;
        const char *yaml = random_graph(&seed);
        probe.asked = "";
        assert_agrees(delegated(yaml, shapely, modes[number % 2]), yaml);
        test_release();
    }
    cr_assert(probe.executions > 200 && !*warnings());
}

static ge_status load_and_run(ge_engine *engine, const ge_tensor *x, ge_error *error) {
    ge_model_options options = {.size = sizeof options, .delegates = shapely};
    ge_model *model = NULL;
    ge_session *session = NULL;
    ge_status status = ge_model_load_memory(engine, whole, strlen(whole), &options, &model, error);
    status = status == GE_OK ? ge_session_create(model, &session, error) : status;
    status = status == GE_OK ? ge_session_set_input(session, 0, x, error) : status;
    status = status == GE_OK ? ge_session_run(session, error) : status;
    if (status == GE_OK) {
        cr_assert_eq(test_element(ge_session_output(session, 0), 5), -5);
    }
    ge_session_destroy(session);
    ge_model_destroy(model);
    return status;
}

Test(delegate_shapes, each_allocation_may_fail) {
    counting_allocator allocator = {0};
    ge_engine_options options = {.size = sizeof options,
                                 .threads = 1,
                                 .skip_bundled = true,
                                 .plugin_dirs = (const char *[]){TEST_PLUGIN_DIR, NULL},
                                 .plugins = (const ge_plugin *[]){&plugin, NULL},
                                 .allocator = counting_hook(&allocator)};
    ge_engine *engine = NULL;
    ge_error error;
    ASSERT_OK(ge_engine_create(&options, &engine, &error));
    ge_tensor x = test_tensor(GE_FLOAT32, SHAPE(200, 300), NULL);
    size_t bytes = allocator.bytes;
    for (size_t nth = 0; allocator.requests > allocator.refuse_from; nth++) {
        allocator.refuse_from = allocator.requests + nth;
        allocator.refuse_to = allocator.refuse_from + 1;
        ge_status status = load_and_run(engine, &x, &error);
        cr_assert(status == GE_OK || status == GE_NO_MEMORY, "%s", error.message);
        cr_assert_eq(allocator.bytes, bytes);
    }
    cr_assert_gt(probe.executions, 0);
    ge_engine_destroy(engine);
}
