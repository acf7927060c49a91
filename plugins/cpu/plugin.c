/* The entry of the `cpu` plugin: lists its ops and kernels, and gives each the microkernels. */
#include "attention/attention.h"
#include "blocked/blocked.h"
#include "conv/conv.h"
#include "conv_transpose/conv_transpose.h"
#include "elementwise/elementwise.h"
#include "gemm/gemm.h"
#include "layout/layout.h"
#include "normalize/normalize.h"
#include "passes.h"
#include "quantized/quantized.h"
#include "recurrent/recurrent.h"
#include "reduce/reduce.h"
#include "resize/resize.h"
#include "typed/typed.h"

#include <stdlib.h>

/* The ops that the rewrites make. */
static const struct {
    const char *name;
    const ge_op *definition;
} private_ops[] = {
    {"cpu.Conv", &cpu_block_op},
    {"cpu.Channelwise", &cpu_block_op},
    {"cpu.Block", &cpu_block_op},
    {"cpu.GlobalPool", &cpu_global_pool_op},
    {"cpu.ChannelMoments", &cpu_channel_moments_op},
    {"cpu.DepthToSpace", &cpu_depth_to_space_op},
    {"cpu.ConvTransposeFixup", &cpu_conv_transpose_fixup_op},
    {"cpu.IntegerMatMul", &cpu_qmatmul_op},
    {"cpu.IntegerConv", &cpu_qconv_op},
    {"cpu.IntegerAdd", &cpu_qbinary_op},
    {"cpu.IntegerMul", &cpu_qbinary_op},
    {"cpu.IntegerLookup", &cpu_qlookup_op},
    {"cpu.IntegerMaxPool", &cpu_qpool_op},
    {"cpu.IntegerAveragePool", &cpu_qpool_op},
    {"cpu.IntegerLSTM", &cpu_qlstm_op},
    {"cpu.BlockedMatMul", &cpu_blocked_op},
    {"cpu.BlockedGather", &cpu_blocked_gather_op},
    {"cpu.Attention", &cpu_attention_op},
    {"cpu.Elementwise", &cpu_elementwise_op},
    {"cpu.Dense", &cpu_dense_op},
};

/* Faster kernels for other plugins' ops, tried in this order. `name` is what a profile shows. */
static const struct {
    const char *op, *name;
    const ge_phases *phases;
} tuned_kernels[] = {
    {"Transpose", "cpu.transpose", &cpu_transpose_kernel},
    {"Gather", "cpu.lookup", &cpu_lookup_kernel},
    {"Resize", "cpu.resize", &cpu_resize_kernel},
    {"Upsample", "cpu.resize", &cpu_resize_kernel},
    {"QuantizeLinear", "cpu.quantize", &cpu_convert_kernel},
    {"DequantizeLinear", "cpu.dequantize", &cpu_convert_kernel},
    {"QuantizeLinear", "cpu.quantize", &cpu_scaled_cast_kernel},
    {"DequantizeLinear", "cpu.dequantize", &cpu_scaled_cast_kernel},
    {"Cast", "cpu.cast", &cpu_cast_kernel},
    {"ops.Narrow", "cpu.cast", &cpu_cast_kernel},
    {"Conv", "cpu.planar", &cpu_planar_kernel},
    {"MaxPool", "cpu.planar", &cpu_planar_kernel},
    {"AveragePool", "cpu.planar", &cpu_planar_kernel},
    {"GridSample", "cpu.sample", &cpu_grid_sample_kernel},
    {"BatchNormalization", "cpu.normalize", &cpu_batch_norm_kernel},
    {"CumSum", "cpu.scan", &cpu_scan_kernel},
    {"ArgMax", "cpu.search", &cpu_search_kernel},
    {"ArgMin", "cpu.search", &cpu_search_kernel},
    {"Hardmax", "cpu.search", &cpu_search_kernel},
    {"LpNormalization", "cpu.normalize", &cpu_unit_norm_kernel},
    {"DynamicQuantizeLinear", "cpu.quantize", &cpu_dynamic_quantize_kernel},
    {"Attention", "cpu.attention", &cpu_attention_kernel},
    {"RotaryEmbedding", "cpu.rotary", &cpu_rotary_kernel},
    {"MatMul", "cpu.matmul", &cpu_matmul_kernel},
    {"MatMul", "cpu.matmul", &cpu_wide_matmul_kernel},
    {"MatMulInteger", "cpu.matmul", &cpu_integer_matmul_kernel},
    {"LayerNormalization", "cpu.normalize", &cpu_layer_norm_kernel},
    {"RMSNormalization", "cpu.normalize", &cpu_layer_norm_kernel},
    {"InstanceNormalization", "cpu.normalize", &cpu_group_norm_kernel},
    {"GroupNormalization", "cpu.normalize", &cpu_group_norm_kernel},
    {"LSTM", "cpu.recurrent", &cpu_recurrent_kernel},
    {"GRU", "cpu.recurrent", &cpu_recurrent_kernel},
    {"RNN", "cpu.recurrent", &cpu_recurrent_kernel},
    {"ReduceSum", "cpu.reduce", &cpu_reduce_kernel},
    {"ReduceMean", "cpu.reduce", &cpu_reduce_kernel},
    {"ReduceMax", "cpu.reduce", &cpu_reduce_kernel},
    {"ReduceMin", "cpu.reduce", &cpu_reduce_kernel},
    {"ReduceL2", "cpu.reduce", &cpu_reduce_kernel},
    {"ReduceSumSquare", "cpu.reduce", &cpu_reduce_kernel},
    {"Softmax", "cpu.softmax", &cpu_softmax_kernel},
    {"LogSoftmax", "cpu.softmax", &cpu_softmax_kernel},
};

static ge_status init(ge_registry *registry) {
    const cpu_kernels *table = cpu_select_kernels(getenv("GENGINE_ISA"));
    if (!table) {
        return ge_registry_fail(registry, GE_CPU_CAP_ERROR);
    }
    for (size_t i = 0; i < GE_COUNT_OF(private_ops); i++) {
        ge_op op = *private_ops[i].definition;
        op.name = private_ops[i].name;
        op.flags |= GE_OP_PRIVATE;
        op.data = table;
        GE_TRY(ge_register_ops(registry, &op, 1));
    }
    for (size_t i = 0; i < GE_COUNT_OF(tuned_kernels); i++) {
        ge_kernel kernel = {.name = tuned_kernels[i].name,
                            .op = tuned_kernels[i].op,
                            .priority = 100,

                            .phases = *tuned_kernels[i].phases,
                            .data = table};
        if (tuned_kernels[i].phases == &cpu_lookup_kernel) {
            kernel.flags = GE_READS_UNALIGNED | GE_READS_HALVES;
        }
        GE_TRY(ge_register_kernels(registry, &kernel, 1));
    }
    return cpu_register_passes(registry);
}

GE_PLUGIN(cpu, "Tuned kernels and fusions for AVX-512, AVX2, NEON and plain C", init);
