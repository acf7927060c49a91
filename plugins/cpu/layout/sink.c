/* Moves a Transpose to channels-first from before an op to after it. */
#include "layout.h"

enum { MAX_OPERANDS = 64, MAX_ATTRIBUTES = 8 };

/* A node as it will be on channels-last images. */
typedef struct moved {
    ge_graph *graph;
    const ge_node *node;
    int32_t rank, added_axes, opset;
    ge_value *inputs[MAX_OPERANDS];
    int32_t input_count;
    ge_attribute attributes[MAX_ATTRIBUTES + 1];
    int32_t attribute_count;
    int64_t list[2 * GE_MAX_RANK]; /* holds a changed attribute */
    bool keeps_order;              /* the result is the same in both layouts */
} moved;

typedef struct rule {
    const char *ops; /* each between spaces */
    bool (*adapt)(moved *m);
} rule;

static int64_t moved_axis(int64_t axis, int32_t rank) {
    axis = axis < 0 ? axis + rank : axis;
    return axis == 0 ? 0 : axis == 1 ? rank - 1 : axis - 1;
}

static void set_attribute(moved *m, ge_attribute attribute) {
    int32_t i = 0;
    while (i < m->attribute_count && strcmp(m->attributes[i].name, attribute.name) != 0) {
        i++;
    }
    m->attributes[i] = attribute;
    m->attribute_count += i == m->attribute_count;
}

/* Sets what older opsets have as the attribute `name`, and newer ones as an operand. */
static void set_list(moved *m, const char *name, int32_t operand, int32_t count) {
    if (ge_node_input_count(m->node) == 1) {
        set_attribute(m, GE_INTS(name, count, m->list));
        return;
    }
    ge_value *list = ge_emit_ints(m->graph, count, m->list);
    if (ge_value_tensor(m->inputs[1])->type == GE_INT32) {
        list = ge_emit_cast(m->graph, list, GE_INT32);
    }
    m->inputs[operand] = list;
    m->input_count = (int32_t)ge_max(m->input_count, operand + 1);
}

static bool adapt_unary(moved *m) {
    m->inputs[0] = cpu_channels_last_source(m->inputs[0]);
    return m->inputs[0];
}

/* Whether operands that come from no Transpose may get one. With rank 3 both directions have the
 * same `perm`, so an added Transpose must not be one that would sink in its turn. */
static bool may_transpose_others(const moved *m) {
    bool has_image = false;
    for (int32_t i = 0; m->rank == 3 && i < m->input_count; i++) {
        if (cpu_is_channels_last(m->inputs[i])) {
            return false;
        }
        has_image = has_image || cpu_is_channels_last(cpu_channels_last_source(m->inputs[i]));
    }
    return has_image || m->rank != 3;
}

static bool adapt_broadcast(moved *m) {
    bool transposes_others = may_transpose_others(m);
    for (int32_t i = 0; i < m->input_count; i++) {
        ge_value *x = m->inputs[i];
        const ge_tensor *tensor = ge_value_tensor(x);
        if (ge_tensor_count(tensor) == 1 && tensor->rank < m->rank) {
            continue;
        }
        if (tensor->rank < 0 || tensor->rank > m->rank ||
            !(transposes_others || ge_value_is_constant(x) || cpu_channels_last_source(x))) {
            return false;
        }
        if (tensor->rank < m->rank) {
            x = cpu_emit_with_list(m->graph, "Unsqueeze", x, m->rank - tensor->rank,
                                   (int64_t[]){0, 1, 2, 3});
        }
        m->inputs[i] = cpu_to_channels_last(m->graph, x, m->rank);
    }
    return true;
}

static bool move_axis(moved *m) {
    int64_t axis = ge_node_int(m->node, "axis");
    set_attribute(m, GE_INT("axis", moved_axis(axis, m->rank)));
    return axis >= -m->rank && axis < m->rank;
}

static bool adapt_axis(moved *m) {
    return move_axis(m) && adapt_unary(m);
}

static bool adapt_concat(moved *m) {
    return move_axis(m) && adapt_broadcast(m);
}

/* Before opset 13 the axis says where to flatten. */
static bool adapt_softmax(moved *m) {
    return ge_node_version(m->node) >= 13 && adapt_axis(m);
}

static bool adapt_arg_reduction(moved *m) {
    m->keeps_order = !ge_node_int(m->node, "keepdims");
    bool drops_channels = moved_axis(ge_node_int(m->node, "axis"), m->rank) == m->rank - 1;
    return (!m->keeps_order || drops_channels) && adapt_axis(m);
}

static bool adapt_quantization(moved *m) {
    const ge_tensor *scale = ge_value_tensor(m->inputs[1]);
    if (scale->rank < 0 || scale->rank > 1 || ge_node_int(m->node, "block_size")) {
        return false;
    }
    return ge_tensor_count(scale) == 1 ? adapt_unary(m)
                                       : ge_node_attribute(m->node, "axis") && adapt_axis(m);
}

/* Returns the moved axes as bits. */
static uint32_t move_axes(moved *m, int32_t operand, int32_t count) {
    uint32_t bits = 0;
    for (int32_t i = 0; i < count; i++) {
        m->list[i] = moved_axis(m->list[i], m->rank);
        bits |= 1U << m->list[i];
    }
    set_list(m, "axes", operand, count);
    return bits;
}

static bool adapt_reduction(moved *m) {
    int32_t count = cpu_read_axes(m->node, 1, m->rank, m->list);
    if (count <= 0) {
        return false;
    }
    uint32_t bits = move_axes(m, 1, count), channels = 1U << (m->rank - 1), spatial = channels - 2;
    m->keeps_order = !ge_node_int(m->node, "keepdims");
    return (!m->keeps_order || bits & channels || (bits & spatial) == spatial) && adapt_unary(m);
}

static bool adapt_slice(moved *m) {
    int64_t count = cpu_read_axes(m->node, 3, m->rank, m->list);
    if (count == 0) {
        const ge_attribute *starts = ge_node_attribute(m->node, "starts");
        count = starts ? starts->count : ge_tensor_count(ge_value_tensor(m->inputs[1]));
        memcpy(m->list, (int64_t[]){0, 1, 2, 3}, 4 * sizeof *m->list);
    }
    return count > 0 && count <= m->rank && move_axes(m, 3, (int32_t)count) && adapt_unary(m);
}

static bool adapt_pad(moved *m) {
    int32_t count = cpu_read_axes(m->node, 3, m->rank, m->list);
    if (count != 0) {
        return count > 0 && move_axes(m, 3, count) && adapt_unary(m);
    }
    const int64_t *pads = ge_node_ints(m->node, "pads", &count);
    if (!pads && ge_value_is_constant(m->inputs[1])) {
        pads = ge_value_data(m->inputs[1]);
        count = (int32_t)ge_min(ge_tensor_count(ge_value_tensor(m->inputs[1])), INT32_MAX);
    }
    if (!pads || count != 2 * m->rank) {
        return false;
    }
    for (int32_t i = 0; i < count; i++) {
        m->list[i - i % m->rank + moved_axis(i % m->rank, m->rank)] = pads[i];
    }
    set_list(m, "pads", 1, count);
    return adapt_unary(m);
}

/* Newer opsets say which axis each scale is for, and older ones need their scales reordered. */
static bool adapt_resize(moved *m) {
    int32_t count = cpu_read_axes(m->node, -1, m->rank, m->list);
    for (int32_t i = 0; i < m->rank && count >= 0; i++) {
        m->list[i] = moved_axis(i < count ? m->list[i] : i, m->rank);
    }
    if (m->opset >= 11) {
        m->opset = (int32_t)ge_max(m->opset, 18);
        set_attribute(m, GE_INTS("axes", count ? count : m->rank, m->list));
    } else if (m->inputs[1]) {
        int64_t order[] = {0, 2, m->rank == 4 ? 3 : 1, 1};
        m->inputs[1] = cpu_emit_with_list(m->graph, "Gather", m->inputs[1], m->rank, order);
    }
    return count >= 0 && m->input_count > 1 && adapt_unary(m);
}

/* Sequences are often made images of one row or column for a convolution, and back. */
static bool adapt_squeeze(moved *m) {
    m->added_axes = ge_node_is(m->node, "Squeeze") ? -1 : 1;
    return m->rank == (m->added_axes > 0 ? 3 : 4) && cpu_read_axes(m->node, 1, 4, m->list) == 1 &&
           m->list[0] >= 2 && move_axes(m, 1, 1) && adapt_unary(m);
}

/* Only for a Reshape that leaves the batch and the channels as they are. */
static bool adapt_reshape(moved *m) {
    const ge_tensor *x = ge_value_tensor(m->inputs[0]);
    const ge_tensor *y = ge_value_tensor(ge_node_output(m->node, 0));
    if (y->rank < 3 || y->rank > 4 || !ge_same_dimension(x->shape[0], y->shape[0]) ||
        !ge_same_dimension(x->shape[1], y->shape[1]) || !m->inputs[1]) {
        return false;
    }
    bool is_known = true;
    for (int32_t axis = 1; axis < y->rank; axis++) {
        m->list[moved_axis(axis, y->rank)] = y->shape[axis];
        is_known = is_known && y->shape[axis] > 0;
    }
    m->added_axes = y->rank - m->rank;
    m->attribute_count = 0; /* without allowzero, the list's first item copies the batch */
    set_list(m, "shape", 1, y->rank);
    return is_known && adapt_unary(m);
}

static const rule rules[] = {
    {" Relu Clip LeakyRelu Sigmoid HardSigmoid HardSwish Swish Tanh Gelu Erf Elu Selu Celu Mish "
     "Softplus Softsign ThresholdedRelu Exp Log Sqrt Reciprocal Neg Abs Sign Floor Ceil Round Sin "
     "Cos Not Cast Identity cpu.IntegerLookup ",
     adapt_unary},
    {" Add Sub Mul Div Pow Max Min PRelu Where Equal Less LessOrEqual Greater "
     "GreaterOrEqual And Or cpu.IntegerAdd cpu.IntegerMul ",
     adapt_broadcast},
    {" Concat ", adapt_concat},
    {" Split ", adapt_axis},
    {" Softmax LogSoftmax ", adapt_softmax},
    {" ArgMax ArgMin ", adapt_arg_reduction},
    {" QuantizeLinear DequantizeLinear ", adapt_quantization},
    {" ReduceMean ReduceSum ReduceMax ReduceMin ReduceL1 ReduceL2 ReduceSumSquare ",
     adapt_reduction},
    {" Slice ", adapt_slice},
    {" Pad ", adapt_pad},
    {" Squeeze Unsqueeze ", adapt_squeeze},
    {" Reshape ", adapt_reshape},
    {" Resize Upsample ", adapt_resize},
};

static const rule *find_rule(const char *op) {
    size_t length = strlen(op);
    for (size_t i = 0; i < GE_COUNT_OF(rules); i++) {
        for (const char *at = strstr(rules[i].ops, op); at; at = strstr(at + 1, op)) {
            if (at[-1] == ' ' && at[length] == ' ') {
                return &rules[i];
            }
        }
    }
    return NULL;
}

/* Copies the node. False if none of its operands has just been made channels-first. */
static bool start(moved *m) {
    const ge_attribute *attributes = ge_node_attributes(m->node, &m->attribute_count);
    m->input_count = ge_node_input_count(m->node);
    if (m->input_count > MAX_OPERANDS || m->attribute_count > MAX_ATTRIBUTES) {
        return false;
    }
    for (int32_t i = 0; i < m->attribute_count; i++) {
        m->attributes[i] = attributes[i];
    }
    for (int32_t i = 0; i < m->input_count; i++) {
        m->inputs[i] = ge_node_input(m->node, i);
        const ge_value *source = cpu_channels_last_source(m->inputs[i]);
        m->rank = source ? (int32_t)ge_max(m->rank, ge_value_tensor(source)->rank) : m->rank;
    }
    return m->rank > 0;
}

ge_status cpu_sink_transpose(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    moved m = {.graph = graph, .node = node, .opset = ge_node_version(node)};
    const rule *found = start(&m) ? find_rule(ge_node_op(node)) : NULL;
    if (!found || !found->adapt(&m)) {
        return ge_graph_status(graph);
    }
    const ge_node *copy =
        ge_graph_add_node(graph, &(ge_node_spec){.size = sizeof(ge_node_spec),
                                                 .op = ge_node_op(node),
                                                 .opset = m.opset,
                                                 .inputs = m.inputs,
                                                 .input_count = m.input_count,
                                                 .output_count = ge_node_output_count(node),
                                                 .attributes = m.attributes,
                                                 .attribute_count = m.attribute_count});
    for (int32_t i = 0; i < ge_node_output_count(node); i++) {
        ge_value *y = ge_node_output(copy, i);
        if (ge_node_output(node, i)) {
            ge_graph_replace(
                graph, ge_node_output(node, i),
                m.keeps_order ? y : cpu_to_channels_first(graph, y, m.rank + m.added_axes));
        }
    }
    return ge_graph_status(graph);
}

/* A Shape needs no Transpose: it becomes the Shape of what that reads, reordered. */
ge_status cpu_sink_past_shape(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    const ge_node *transpose = ge_produced_by(ge_node_input(node, 0), "Transpose");
    int32_t rank = 0;
    const int64_t *order = ge_node_ints(transpose, "perm", &rank);
    const int64_t count = ge_tensor_count(ge_value_tensor(ge_node_output(node, 0)));
    int64_t first = ge_node_int(node, "start");
    if (rank <= 0 || count <= 0) {
        return GE_OK;
    }
    first = first < 0 ? ge_max(first + rank, 0) : first;
    ge_value *shape = GE_EMIT(graph, "Shape", ge_node_input(transpose, 0));
    ge_graph_replace(graph, ge_node_output(node, 0),
                     cpu_emit_with_list(graph, "Gather", shape, (int32_t)count, order + first));
    return ge_graph_status(graph);
}

/* A channel shuffle splits the channels in two axes, swaps those and joins them. */
ge_status cpu_sink_past_shuffle(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    static const int64_t swap[] = {0, 2, 1, 3, 4};
    const ge_node *transpose = ge_produced_by(ge_node_input(node, 0), "Transpose");
    const ge_node *split = ge_produced_by(ge_node_input(transpose, 0), "Reshape");
    ge_value *x = cpu_channels_last_source(ge_node_input(split, 0));
    int32_t count;
    const int64_t *order = ge_node_ints(transpose, "perm", &count);
    if (!x || count != 5 || memcmp(order, swap, sizeof swap) != 0) {
        return GE_OK;
    }
    const ge_tensor *in = ge_value_tensor(ge_node_input(split, 0));
    const ge_tensor *parts = ge_value_tensor(ge_node_output(split, 0));
    const ge_tensor *out = ge_value_tensor(ge_node_output(node, 0));
    bool is_shuffle = in->rank == 4 && out->rank == 4 && parts->shape[1] > 0 &&
                      parts->shape[2] > 0 && parts->shape[1] * parts->shape[2] == in->shape[1] &&
                      ge_same_dimension(in->shape[1], out->shape[1]);
    for (int32_t axis = 2; is_shuffle && axis < 4; axis++) {
        is_shuffle = ge_same_dimension(in->shape[axis], parts->shape[axis + 1]) &&
                     ge_same_dimension(in->shape[axis], out->shape[axis]);
    }
    if (is_shuffle) {
        x = cpu_emit_with_list(graph, "Reshape", x,
                               GE_COUNTED(0, 0, 0, parts->shape[1], parts->shape[2]));
        x = ge_emit_transpose(graph, x, GE_COUNTED(0, 1, 2, 4, 3));
        x = cpu_emit_with_list(graph, "Reshape", x, GE_COUNTED(0, 0, 0, in->shape[1]));
        ge_graph_replace(graph, ge_node_output(node, 0), cpu_to_channels_first(graph, x, 4));
    }
    return ge_graph_status(graph);
}
