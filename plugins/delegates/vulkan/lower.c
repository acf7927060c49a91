/* Lowers a region's nodes, or one node on trial to find out whether it can be taken. */
#include "lower.h"

#include "ops/ops.h"

static gpu_view view_constant(gpu_builder *builder, const ge_value *value) {
    const ge_tensor *tensor = ge_value_tensor(value);
    gpu_source source = {.data = ge_value_data(value), .type = tensor->type, .value = value};
    if (!source.data && ge_tensor_count(tensor) > 0) {
        gpu_lack_memory(builder);
    }
    return gpu_add_constant(builder, source, gpu_shaped(tensor->rank, tensor->shape));
}

/* A value that no step computes. */
static gpu_view view_leaf(gpu_builder *builder, const ge_value *value, const ge_tensor *tensor) {
    gpu_view layout = gpu_shaped(tensor->rank, tensor->shape);
    return ge_value_is_constant(value) ? view_constant(builder, value)
           : tensor->data
               ? gpu_add_constant(builder, (gpu_source){tensor->data, .type = tensor->type}, layout)
               : gpu_add_buffer(builder, GPU_INPUTS, layout, false);
}

/* Without `tensors` and `views`, the node stands alone, with the shapes that its values have. */
static void lower_node(gpu_builder *builder, const ge_node *node, const ge_tensor *tensors,
                       gpu_view *views) {
    int32_t in_count = ge_node_input_count(node), out_count = ge_node_output_count(node);
    gpu_view *in = gpu_allocate(builder, ge_max(in_count, GPU_LEAST_OPERANDS), sizeof *in);
    gpu_view *out = gpu_allocate(builder, ge_max(out_count, GPU_LEAST_OPERANDS), sizeof *out);
    if (!in || !out) {
        return;
    }
    for (int32_t i = 0; i < in_count; i++) {
        const ge_value *value = ge_node_input(node, i);
        if (value && views) {
            in[i] = views[ge_value_index(value)];
        } else if (value) {
            in[i] = view_leaf(builder, value, ge_value_tensor(value));
            in[i].buffer->is_half = builder->limits->float16 && !gpu_is_constant(in[i]);
        }
    }
    bool has_elements = false;
    for (int32_t i = 0; i < out_count; i++) {
        const ge_value *value = ge_node_output(node, i);
        if (value) {
            const ge_tensor *tensor =
                views ? &tensors[ge_value_index(value)] : ge_value_tensor(value);
            out[i] = gpu_add_tensor(builder, gpu_shaped(tensor->rank, tensor->shape),
                                    gpu_row_major(), false);
            has_elements = has_elements || gpu_count(out[i]) > 0;
        }
    }
    const gpu_op *op = gpu_find_op(node);
    if (has_elements && builder->error.status == GE_OK) {
        op->lower(&(gpu_call){builder, node, op->variant, in, out, in_count, out_count});
    }
    for (int32_t i = 0; views && i < out_count; i++) {
        if (ge_node_output(node, i)) {
            views[ge_value_index(ge_node_output(node, i))] = out[i];
        }
    }
}

static void add_leaf(gpu_builder *builder, const ge_value *value, const ge_tensor *tensors,
                     gpu_view *views) {
    int32_t index = ge_value_index(value);
    if (value && !views[index].buffer) {
        views[index] = view_leaf(builder, value, &tensors[index]);
    }
}

static bool follows_from_shapes(const ge_node *node) {
    bool follows = false;
    for (int32_t i = 0; i < ge_node_output_count(node); i++) {
        follows = follows || ge_value_follows_from_shapes(ge_node_output(node, i));
    }
    return follows;
}

gpu_view *gpu_lower_region(gpu_builder *builder, const ge_graph *region, const ge_tensor *tensors) {
    gpu_view *views = gpu_allocate(builder, ge_graph_value_count(region), sizeof *views);
    const ge_node *node;
    for (int32_t n = 0; builder->error.status == GE_OK && (node = ge_graph_node(region, n)); n++) {
        if (follows_from_shapes(node)) {
            continue;
        }
        for (int32_t i = 0; i < ge_node_input_count(node); i++) {
            add_leaf(builder, ge_node_input(node, i), tensors, views);
        }
        lower_node(builder, node, tensors, views);
        if (builder->error.status != GE_OK) {
            ge_error cause = builder->error;
            gpu_fail(&builder->error, cause.status, "%s: %s", ge_node_op(node), cause.message);
        }
    }
    return builder->error.status == GE_OK ? views : NULL;
}

/* ---- Refusals ---- */

static bool has_type(ge_type type) {
    return type == GE_FLOAT32 || type == GE_FLOAT16 || type == GE_BOOL ||
           (!ge_type_is_narrow(type) && !ge_type_is_container(type) &&
            (ge_type_is_signed(type) || ge_type_describe(type)->kind == GE_KIND_UNSIGNED));
}

const char *gpu_refuse(const gpu_limits *limits, const ge_node *node, ge_error *why) {
    const gpu_op *op = gpu_find_op(node);
    if (!op) {
        return "it has no such op";
    }
    int32_t in_count = ge_node_input_count(node);
    bool is_static = true;
    for (int32_t i = 0; i < in_count + ge_node_output_count(node); i++) {
        const ge_value *value =
            i < in_count ? ge_node_input(node, i) : ge_node_output(node, i - in_count);
        const ge_tensor *tensor = ge_value_tensor(value);
        if (value && i - in_count > op->extra_outputs) {
            return "it has an optional output that the delegate does not compute";
        }
        if (value && !has_type(tensor->type) &&
            !(i < in_count && gpu_dequantizes_constants(node))) {
            gpu_fail(why, GE_UNSUPPORTED, "it has the type %s", ge_type_text(tensor->type).text);
            return why->message;
        }
        is_static =
            is_static &&
            (!value || (ge_tensor_count(tensor) >= 0 && !ge_value_follows_from_shapes(value)));
    }
    const char *reason = op->refuse ? op->refuse(node) : NULL;
    if (reason || !is_static) {
        return reason;
    }
    /* So that a node past a limit costs only itself, and not its region. */
    gpu_builder builder = {.limits = limits};
    lower_node(&builder, node, NULL, NULL);
    gpu_builder_clear(&builder);
    *why = builder.error;
    return why->status == GE_OK ? NULL : why->message;
}
