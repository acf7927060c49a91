/* The plugin's pipeline: every rewrite, in the order in which it is tried.
 *
 * The rewrites of a stage run until nothing changes, and then the next stage starts. Within a
 * stage, each node is offered to them from top to bottom until one takes it. */
#include "passes.h"
#include "attention/attention.h"
#include "blocked/blocked.h"
#include "conv/conv.h"
#include "conv_transpose/conv_transpose.h"
#include "elementwise/elementwise.h"
#include "gemm/gemm.h"
#include "layout/layout.h"
#include "normalize/normalize.h"
#include "quantized/quantized.h"
#include "reduce/reduce.h"
#include "resize/resize.h"

/* Another plugin may have put its own stages between these, so the numbers should stay. */
enum {
    QUANTIZED = GE_STAGE_QUANTIZED,
    DEQUANTIZED = GE_STAGE_QUANTIZED + 1,
    PATTERNS = GE_STAGE_FUSE,
    DENSE = GE_STAGE_FUSE + 5,
    SLICES = GE_STAGE_FUSE + 6,
    SIBLINGS = GE_STAGE_FUSE + 7,
    LAYOUT = GE_STAGE_FUSE + 15,
    EPILOGUE = GE_STAGE_FUSE + 20,
    PROLOGUE = GE_STAGE_FUSE + 25,
    BLOCKS = GE_STAGE_FUSE + 30,
    CONCAT = GE_STAGE_FUSE + 35,
    LEFTOVERS = GE_STAGE_FUSE + 590,
    ELEMENTWISE = GE_STAGE_FUSE + 600,
    JOIN = GE_STAGE_FUSE + 601
};

#define ANY_OP NULL
#define REWRITE(stage, op, rewriter)                                                               \
    { #rewriter, op, stage, rewriter, NULL }

static const ge_rewrite pipeline[] = {
    REWRITE(GE_STAGE_LOWER, ANY_OP, cpu_check_precision),

    /* Ops between DequantizeLinear and QuantizeLinear become ops on bytes. */
    REWRITE(QUANTIZED, "QuantizeLinear", cpu_cancel_dq_q),
    REWRITE(QUANTIZED, "QuantizeLinear", cpu_hoist_quantize),
    REWRITE(QUANTIZED, ANY_OP, cpu_sink_dequantize),
    REWRITE(QUANTIZED, "QuantizeLinear", cpu_fuse_qdq_conv),
    REWRITE(QUANTIZED, "QLinearConv", cpu_lower_qlinear_conv),
    REWRITE(QUANTIZED, "QLinearMatMul", cpu_lower_qlinear_conv),
    REWRITE(QUANTIZED, "ConvInteger", cpu_lower_conv_integer),
    REWRITE(QUANTIZED, "MatMulInteger", cpu_lower_conv_integer),
    REWRITE(QUANTIZED, "com.microsoft.DynamicQuantizeLSTM", cpu_lower_dynamic_lstm),
    REWRITE(QUANTIZED, "MaxPool", cpu_fuse_qdq_max_pool),
    REWRITE(QUANTIZED, "QuantizeLinear", cpu_fuse_qdq_average),
    REWRITE(QUANTIZED, "QuantizeLinear", cpu_fuse_qdq_binary),
    REWRITE(QUANTIZED, "QuantizeLinear", cpu_fuse_qdq_lookup),
    REWRITE(QUANTIZED, "cpu.IntegerLookup", cpu_join_lookups),

    /* So do the convolutions and matrix products that are left, whose result stays float. */
    REWRITE(DEQUANTIZED, ANY_OP, cpu_fuse_dq_conv),

    /* Where only the weights are quantised, they stay so, and are not folded into floats. */
    REWRITE(DEQUANTIZED, "MatMul", cpu_lower_dequantized_weights),
    REWRITE(DEQUANTIZED, "Gemm", cpu_lower_dequantized_weights),
    REWRITE(DEQUANTIZED, "com.microsoft.MatMulNBits", cpu_lower_matmul_nbits),

    /* Whole layers are recognised before their nodes are fused in other ways. */
    REWRITE(PATTERNS, "Attention", cpu_convert_attention_mask),
    REWRITE(PATTERNS, "Attention", cpu_lower_cached_attention),
    REWRITE(PATTERNS, "Concat", cpu_grow_cache_in_place),
    REWRITE(PATTERNS, "ReduceMean", cpu_fuse_normalization),
    REWRITE(PATTERNS, "Reshape", cpu_fuse_key_transpose),
    REWRITE(PATTERNS, "Reshape", cpu_unfold_heads),
    REWRITE(PATTERNS, "Softmax", cpu_fuse_attention),
    REWRITE(PATTERNS, "MatMul", cpu_fuse_one_hot),
    REWRITE(PATTERNS, "Atan", cpu_complete_phase),

    /* GEMMs by constants become cpu.Dense, which absorbs bias, residual and activation. */
    REWRITE(DENSE, "MatMul", cpu_lower_matmul),
    REWRITE(DENSE, "Gemm", cpu_lower_gemm),
    REWRITE(DENSE, "cpu.Dense", cpu_fuse_dense_epilogue),
    REWRITE(DENSE, "cpu.BlockedMatMul", cpu_fuse_blocked_epilogue),
    REWRITE(DENSE, "cpu.IntegerMatMul", cpu_fuse_integer_epilogue),

    /* Rows that nothing reads are dropped early, while each cpu.Dense has one output. */
    REWRITE(SLICES, "Gather", cpu_hoist_slice),
    REWRITE(SLICES, "Slice", cpu_hoist_slice),

    /* Dense layers of one input become one node. */
    REWRITE(SIBLINGS, "cpu.Dense", cpu_merge_dense_siblings),
    REWRITE(SIBLINGS, "cpu.BlockedMatMul", cpu_merge_blocked_siblings),

    /* Layers on images become channels-last ops between Transposes, which sink and cancel. */
    REWRITE(LAYOUT, ANY_OP, cpu_sink_transpose),
    REWRITE(LAYOUT, "Shape", cpu_sink_past_shape),
    REWRITE(LAYOUT, "Reshape", cpu_sink_past_shuffle),
    REWRITE(LAYOUT, "InstanceNormalization", cpu_sink_past_normalization),
    REWRITE(LAYOUT, "LayerNormalization", cpu_sink_past_normalization),
    REWRITE(LAYOUT, "GlobalAveragePool", cpu_lower_global_pool),
    REWRITE(LAYOUT, "GlobalMaxPool", cpu_lower_global_pool),
    REWRITE(LAYOUT, "ConvTranspose", cpu_lower_conv_transpose),
    REWRITE(LAYOUT, "ConvTranspose", cpu_expand_conv_transpose),
    REWRITE(LAYOUT, "DepthToSpace", cpu_lower_depth_to_space),
    REWRITE(LAYOUT, "Conv", cpu_lower_conv_3d),
    REWRITE(LAYOUT, "MaxPool", cpu_lower_pool_3d),
    REWRITE(LAYOUT, "AveragePool", cpu_lower_pool_3d),
    REWRITE(LAYOUT, "GlobalAveragePool", cpu_lower_global_pool_3d),
    REWRITE(LAYOUT, "GlobalMaxPool", cpu_lower_global_pool_3d),
    REWRITE(LAYOUT, "Conv", cpu_lower_conv),
    REWRITE(LAYOUT, "MaxPool", cpu_lower_pool),
    REWRITE(LAYOUT, "AveragePool", cpu_lower_pool),
    REWRITE(LAYOUT, "BatchNormalization", cpu_lower_batch_normalization),

    /* With the Transposes gone, a convolution absorbs the ops after it, and a Pad before it. */
    REWRITE(EPILOGUE, "ReduceMean", cpu_lower_spatial_reduction),
    REWRITE(EPILOGUE, "ReduceMax", cpu_lower_spatial_reduction),
    REWRITE(EPILOGUE, "cpu.Conv", cpu_fuse_conv_epilogue),
    REWRITE(EPILOGUE, "cpu.Channelwise", cpu_fuse_conv_epilogue),
    REWRITE(EPILOGUE, "cpu.IntegerConv", cpu_fuse_integer_epilogue),
    REWRITE(EPILOGUE, "cpu.Conv", cpu_fuse_conv_padding),
    REWRITE(EPILOGUE, "cpu.Channelwise", cpu_fuse_conv_padding),

    /* Then it absorbs the Transpose of a first layer, or a squeeze-and-excite gate. */
    REWRITE(PROLOGUE, "cpu.Conv", cpu_fuse_conv_input),

    /* A depthwise convolution or a pool joins the convolutions on either side. */
    REWRITE(BLOCKS, "cpu.Channelwise", cpu_fuse_block),

    /* The finished blocks write straight into the output of their Concat. */
    REWRITE(CONCAT, "Concat", cpu_fuse_concat),

    /* Ops that are left without a tuned kernel become ones that have. */
    REWRITE(LEFTOVERS, "QLinearMatMul", cpu_expand_qlinear_matmul),
    REWRITE(LEFTOVERS, "Resize", cpu_widen_resize),
    REWRITE(LEFTOVERS, "ReduceLogSumExp", cpu_lower_log_sum_exp),
    REWRITE(LEFTOVERS, "ReduceMax", cpu_split_reduction),
    REWRITE(LEFTOVERS, "ReduceMin", cpu_split_reduction),

    /* The elementwise nodes that nothing has absorbed become cpu.Elementwise, and those join. */
    REWRITE(ELEMENTWISE, ANY_OP, cpu_lower_activation),
    REWRITE(ELEMENTWISE, ANY_OP, cpu_lower_elementwise),
    REWRITE(JOIN, "cpu.Elementwise", cpu_fuse_elementwise),
};

ge_status cpu_register_passes(ge_registry *registry) {
    return ge_register_rewrites(registry, pipeline, GE_COUNT_OF(pipeline));
}
