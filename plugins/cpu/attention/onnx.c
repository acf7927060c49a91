/* A kernel for ONNX's Attention op, with grouped heads, a mask, a window, a soft cap and a cache.
 */
#include "attention.h"

#include <gengine/kit/operand.h>
#include <math.h>

enum { IN_QUERY, IN_KEY, IN_VALUE, IN_MASK, IN_PAST_KEY, IN_PAST_VALUE, IN_LENGTHS };
enum { OUT_SCORES = 3 };
/* The axes of every view. Each HEAD of keys and values serves a group of query heads, which MEMBER
 * counts (grouped-query attention). */
enum { BATCH, HEAD, MEMBER, ROW, COLUMN, AXES };

/* The keys or the values of all tokens: with a cache, the output that joins old and new. */
static const ge_tensor *all_tokens(const ge_call *call, int part) {
    return call->in[IN_PAST_KEY] ? call->out[part] : call->in[part];
}

static int64_t head_count(const ge_call *call, int part) {
    const char *name = part == IN_QUERY ? "q_num_heads" : "kv_num_heads";
    return call->in[part]->rank == 4 ? call->in[part]->shape[1] : ge_node_int(call->node, name);
}

/* Views [batch, heads, tokens, size] or [batch, tokens, heads * size] by the five axes. */
static cpu_view view_heads(const ge_tensor *x, int64_t groups, int64_t members, bool as_keys) {
    ge_tensor split = {.rank = AXES,
                       .shape = {x->shape[0], groups, members, x->shape[2], x->shape[3]}};
    int64_t order[AXES] = {0, 1, 2, 3, 4};
    if (x->rank == 3) {
        split = (ge_tensor){
            .rank = AXES,
            .shape = {x->shape[0], x->shape[1], groups, members, x->shape[2] / (groups * members)}};
        memcpy(order, (const int64_t[]){0, 2, 3, 1, 4}, sizeof order);
    }
    if (as_keys) {
        order[COLUMN] = order[ROW];
        order[ROW] = COLUMN;
    }
    return cpu_view_of(&split, order, AXES);
}

static cpu_view view_mask(const ge_tensor *mask, int64_t groups, int64_t members) {
    cpu_view padded = cpu_view_of(mask, NULL, 4);
    ge_tensor full = {.rank = 4};
    memcpy(full.shape, padded.shape, sizeof full.shape);
    bool is_shared = full.shape[1] == 1;
    return view_heads(&full, is_shared ? 1 : groups, is_shared ? 1 : members, false);
}

/* How far a query sees to one side. */
static int64_t window_size(const ge_node *node, const char *name) {
    bool is_stated = ge_node_attribute(node, name) && ge_node_int(node, name) >= 0;
    return is_stated ? ge_min(ge_node_int(node, name), INT32_MAX) : INT32_MAX;
}

static ge_status create(ge_call *call) {
    bool is_plain = !call->out[OUT_SCORES];
    for (int i = IN_QUERY; i <= IN_MASK; i++) {
        is_plain = is_plain && (!call->in[i] || call->in[i]->type == GE_FLOAT32);
    }
    bool has_past = call->in[IN_PAST_KEY];
    is_plain = is_plain && has_past == !!call->out[IN_KEY] && has_past == !!call->out[IN_VALUE];
    return is_plain ? GE_OK : GE_UNSUPPORTED;
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    if (ge_tensor_count(call->out[0]) == 0 || ge_tensor_count(call->in[IN_KEY]) == 0) {
        return GE_UNSUPPORTED;
    }
    int64_t groups = head_count(call, IN_KEY), members = head_count(call, IN_QUERY) / groups;
    cpu_sdpa sdpa = {.operands = {view_heads(call->in[IN_QUERY], groups, members, false),
                                  view_heads(all_tokens(call, IN_KEY), groups, 1, true),
                                  view_heads(all_tokens(call, IN_VALUE), groups, 1, false),
                                  [SDPA_ADDEND] = view_mask(call->in[IN_MASK], groups, members)},
                     .result = view_heads(call->out[0], groups, members, false),
                     .zeroed = CPU_MASKED_ROWS,
                     .cap = fmaxf((float)ge_node_float(call->node, "softcap"), 0),
                     .has_window = true,
                     .left = window_size(call->node, "left_window_size"),
                     .right = ge_node_int(call->node, "is_causal")
                                  ? 0
                                  : window_size(call->node, "right_window_size"),
                     .past = call->in[IN_PAST_KEY] ? call->in[IN_PAST_KEY]->shape[2] : 0};
    const int64_t *keys = sdpa.operands[SDPA_KEYS].shape;
    sdpa.scale = (float)(ge_node_attribute(call->node, "scale") ? ge_node_float(call->node, "scale")
                                                                : 1 / sqrt((double)keys[ROW]));
    int64_t mask_width = sdpa.operands[SDPA_ADDEND].shape[COLUMN];
    if (!(sdpa.scale > 0) || (sdpa.cap != 0 && !isnormal(sdpa.scale / sdpa.cap)) ||
        (mask_width != 1 && mask_width != keys[COLUMN])) {
        return GE_UNSUPPORTED;
    }
    return cpu_sdpa_prepare(call, &sdpa, setup);
}

/* Joins the cache and the new tokens, for a range of the heads of keys and then of values. */
static void extend_cache(const ge_call *call, const void *context, int64_t first, int64_t end,
                         void *scratch) {
    (void)scratch;
    int64_t heads = *(const int64_t *)context;
    for (int64_t i = first; i < end; i++) {
        int part = i < heads ? IN_KEY : IN_VALUE;
        const ge_tensor *past = call->in[IN_MASK + part], *present = call->out[part];
        cpu_view fresh = view_heads(call->in[part], present->shape[1], 1, false);
        int64_t head = i % heads, size = present->shape[3], kept = past->shape[2] * size;
        const float *from = call->in[part]->data;
        float *to = (float *)present->data + head * present->shape[2] * size;
        if (kept > 0) {
            memcpy(to, (const float *)past->data + head * kept, (size_t)kept * sizeof *to);
        }
        from += cpu_view_offset(&fresh, fresh.shape, ROW, head);
        for (int64_t row = 0; row < fresh.shape[ROW]; row++) {
            memcpy(to + kept + row * size, from + row * fresh.strides[ROW], size * sizeof *to);
        }
    }
}

static ge_status run(ge_call *call) {
    const ge_tensor *keys = call->in[IN_KEY];
    GE_TRY(ge_check_range(call, call->in[IN_LENGTHS], "nonpad_kv_seqlen", 0,
                          keys->shape[keys->rank - 2]));
    if (call->in[IN_PAST_KEY]) {
        int64_t heads = ge_count_axes(call->out[IN_KEY], 0, 2);
        double cost_ns = 0.4 * (double)ge_tensor_count(call->out[IN_KEY]);
        ge_parallel_ranges(call, 2 * heads, 1, cpu_short_task_count(call, cost_ns), extend_cache,
                           &heads);
    }
    cpu_sdpa_run(call,
                 (const ge_tensor *[]){call->in[IN_QUERY], all_tokens(call, IN_KEY),
                                       all_tokens(call, IN_VALUE), NULL, call->in[IN_MASK]},
                 cpu_optional_data(call->in[IN_LENGTHS]));
    return GE_OK;
}

/* The kernel takes only an additive mask, so a bool one becomes 0 and -infinity. That is a node of
 * its own, so that layers which share a mask convert it once. */
ge_status cpu_convert_attention_mask(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    ge_value *operands[IN_LENGTHS + 1], *mask = ge_node_input(node, IN_MASK);
    if (!cpu_is_float(ge_node_input(node, IN_QUERY)) || !mask ||
        ge_value_tensor(mask)->type != GE_BOOL) {
        return GE_OK;
    }
    for (int32_t i = 0; i <= IN_LENGTHS; i++) {
        operands[i] = ge_node_input(node, i);
    }
    operands[IN_MASK] =
        GE_EMIT(graph, "Where", mask, ge_emit_scalar(graph, GE_FLOAT32, &(float){0}),
                ge_emit_scalar(graph, GE_FLOAT32, &(float){-INFINITY}));
    ge_value *outputs[OUT_SCORES + 1] = {0};
    for (int32_t i = 0; i <= OUT_SCORES; i++) {
        outputs[i] = ge_node_output(node, i) ? ge_graph_add_value(graph, NULL) : NULL;
    }
    ge_node_spec spec = {.size = sizeof spec,
                         .op = "Attention",
                         .opset = ge_node_version(node),
                         .inputs = operands,
                         .input_count = ge_node_input_count(node),
                         .outputs = outputs,
                         .output_count = ge_node_output_count(node)};
    spec.attributes = ge_node_attributes(node, &spec.attribute_count);
    ge_graph_add_node(graph, &spec);
    for (int32_t i = 0; i <= OUT_SCORES; i++) {
        if (outputs[i]) {
            ge_graph_replace(graph, ge_node_output(node, i), outputs[i]);
        }
    }
    return GE_OK;
}

const ge_phases cpu_attention_kernel = {.create = create, .prepare = prepare, .run = run};
