/* Records a graph, so that it can be compiled in several ways. */
#include "net.h"

static test_net_item *add_item(test_net *net) {
    cr_assert_lt(net->item_count, TEST_NET_ITEMS);
    test_net_item *item = &net->items[net->item_count++];
    item->outputs[0] = test_format("v%zu", net->item_count);
    return item;
}

const char *test_net_input(test_net *net, double sigma, int32_t rank, const int64_t *shape) {
    cr_assert_lt(net->input_count, TEST_NET_PORTS);
    net->inputs[net->input_count] = test_gaussian(test_random(&net->seed), sigma, rank, shape);
    return test_format("x%zu", net->input_count++);
}

const char *test_net_weights(test_net *net, double sigma, int32_t rank, const int64_t *shape) {
    return test_net_constant(net, test_gaussian(test_random(&net->seed), sigma, rank, shape));
}

const char *test_net_constant(test_net *net, ge_tensor tensor) {
    test_net_item *item = add_item(net);
    item->constant = tensor;
    return item->outputs[0];
}

const char *test_net_node(test_net *net, const char *op, const char *const *inputs,
                          const char *attributes) {
    test_net_item *item = add_item(net);
    item->op = op;
    item->attributes = attributes;
    memcpy(item->inputs, inputs, sizeof item->inputs);
    return item->outputs[0];
}

const char *test_net_next_output(test_net *net) {
    const char **outputs = net->items[net->item_count - 1].outputs;
    size_t count = 1;
    while (outputs[count]) {
        count++;
    }
    cr_assert_lt(count, TEST_NET_PORTS);
    outputs[count] = test_format("%s_%zu", outputs[0], count);
    return outputs[count];
}

void test_net_output(test_net *net, const char *name) {
    cr_assert_lt(net->output_count, TEST_NET_PORTS);
    net->outputs[net->output_count++] = name;
}

static const char *describe_shape(const ge_tensor *tensor) {
    const char *text = "";
    for (int32_t axis = 0; axis < tensor->rank; axis++) {
        text = test_format("%s %lld", text, (long long)tensor->shape[axis]);
    }
    return text;
}

static const char *describe(const test_net *net) {
    const char *text = "";
    for (size_t i = 0; i < net->input_count; i++) {
        text = test_format("%s\n  x%zu:%s", text, i, describe_shape(&net->inputs[i]));
    }
    for (const test_net_item *item = net->items; item < net->items + net->item_count; item++) {
        text = test_format("%s\n  %s:%s", text, item->outputs[0],
                           item->op ? item->op : describe_shape(&item->constant));
        for (const char *const *input = item->inputs; *input; input++) {
            text = test_format("%s %s", text, *input);
        }
        text = test_format("%s %s", text, item->attributes ? item->attributes : "");
    }
    return text;
}

static void fill_builder(const test_net *net, ge_builder *builder) {
    for (size_t i = 0; i < net->input_count; i++) {
        ge_tensor port = net->inputs[i];
        port.data = NULL;
        for (int32_t axis = 0; axis < port.rank; axis++) {
            port.shape[axis] = net->unknown_axes >> axis & 1 ? GE_UNKNOWN : port.shape[axis];
        }
        ge_builder_add_input(builder, test_format("x%zu", i), &port);
    }
    for (const test_net_item *item = net->items; item < net->items + net->item_count; item++) {
        if (item->op) {
            ge_builder_add_node(builder, item->op, item->inputs, item->outputs, item->attributes);
        } else {
            ge_builder_add_constant(builder, item->outputs[0], &item->constant);
        }
    }
    for (size_t i = 0; i < net->output_count; i++) {
        ge_builder_add_output(builder, net->outputs[i]);
    }
}

static void destroy_model(void *model) {
    ge_model_destroy(model);
}

ge_session *test_net_run(const test_net *net, ge_engine *engine, const ge_model_options *options) {
    ge_error error;
    ge_builder *builder = NULL;
    ge_model *model = NULL;
    ASSERT_OK(ge_builder_create(engine, net->opset, &builder, &error));
    fill_builder(net, builder);
    ge_status status = ge_model_build(builder, options, &model, &error);
    ge_builder_destroy(builder);
    if (status != GE_OK) {
        cr_assert_fail("%s%s", error.message, describe(net));
    }
    test_defer(destroy_model, model);
    ge_session *session = test_session(model);
    test_run(session, net->inputs, net->input_count);
    return session;
}

void test_net_assert_close(const test_net *net, const ge_session *got, const ge_session *want,
                           double tolerance) {
    for (size_t i = 0; i < net->output_count; i++) {
        const char *fault =
            test_difference(ge_session_output(got, i), ge_session_output(want, i), tolerance);
        if (fault) {
            cr_assert_fail("output %zu, %s, in%s", i, fault, describe(net));
        }
    }
}
