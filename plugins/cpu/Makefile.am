plugin_LTLIBRARIES += lib/gengine/cpu.la
CPU_CPPFLAGS = $(PLUGIN_CPPFLAGS) -I$(srcdir)/plugins/cpu $(EMULATION_CPPFLAGS)
lib_gengine_cpu_la_CPPFLAGS = $(CPU_CPPFLAGS)
lib_gengine_cpu_la_LDFLAGS = $(PLUGIN_LDFLAGS)
lib_gengine_cpu_la_LIBADD = lib/libmicrokernels.la -lm
lib_gengine_cpu_la_SOURCES = \
	plugins/cpu/passes.c plugins/cpu/passes.h plugins/cpu/plugin.c \
	plugins/cpu/attention/attention.h plugins/cpu/attention/fuse.c \
	plugins/cpu/attention/fused.c plugins/cpu/attention/onnx.c plugins/cpu/attention/sdpa.c \
	plugins/cpu/attention/head.h plugins/cpu/attention/rotary.c plugins/cpu/attention/rows.c \
	plugins/cpu/attention/unfold.c plugins/cpu/attention/wide.c plugins/cpu/attention/decode.c \
	plugins/cpu/attention/cache.c plugins/cpu/attention/operands.c \
	plugins/cpu/attention/operands.h \
	plugins/cpu/blocked/blocked.c plugins/cpu/blocked/blocked.h plugins/cpu/blocked/lower.c \
	plugins/cpu/blocked/gather.c plugins/cpu/blocked/merge.c plugins/cpu/blocked/pack.c \
	plugins/cpu/conv/block.c plugins/cpu/conv/block.h plugins/cpu/conv/block_kernel.c \
	plugins/cpu/conv/block_weights.c \
	plugins/cpu/conv/conv.h plugins/cpu/conv/direct.c plugins/cpu/conv/direct.h \
	plugins/cpu/conv/direct_tasks.c plugins/cpu/conv/fuse.c plugins/cpu/conv/layer.c \
	plugins/cpu/conv/layer.h plugins/cpu/conv/lower.c plugins/cpu/conv/lower_3d.c \
	plugins/cpu/conv/pipeline.c plugins/cpu/conv/pipeline.h plugins/cpu/conv/winograd.c \
	plugins/cpu/conv/winograd.h plugins/cpu/conv/winograd_outliers.c \
	plugins/cpu/conv/planar.c plugins/cpu/conv/winograd_weights.c \
	plugins/cpu/conv_transpose/columns.c \
	plugins/cpu/conv_transpose/conv_transpose.h plugins/cpu/conv_transpose/depth_to_space.c \
	plugins/cpu/conv_transpose/fixup.c plugins/cpu/conv_transpose/lower.c \
	plugins/cpu/elementwise/elementwise.c plugins/cpu/elementwise/elementwise.h \
	plugins/cpu/elementwise/fuse.c plugins/cpu/elementwise/phase.c \
	plugins/cpu/gemm/batch.c plugins/cpu/gemm/batch.h \
	plugins/cpu/gemm/dense.c plugins/cpu/gemm/driver.c plugins/cpu/gemm/driver.h \
	plugins/cpu/gemm/fuse.c plugins/cpu/gemm/gemm.h plugins/cpu/gemm/hoist_slice.c \
	plugins/cpu/gemm/lookup.c \
	plugins/cpu/gemm/matmul.c plugins/cpu/gemm/one_hot.c plugins/cpu/gemm/precision.c \
	plugins/cpu/gemm/weights.c plugins/cpu/gemm/weights.h \
	plugins/cpu/graph/activation.c plugins/cpu/graph/activation.h \
	plugins/cpu/graph/patterns.c plugins/cpu/graph/patterns.h \
	plugins/cpu/layout/layout.c plugins/cpu/layout/layout.h plugins/cpu/layout/sink.c \
	plugins/cpu/layout/transpose.c \
	plugins/cpu/loops/tasks.h plugins/cpu/loops/view.h \
	plugins/cpu/normalize/channels_last.c plugins/cpu/normalize/unit_norm.c \
	plugins/cpu/normalize/batch.c plugins/cpu/normalize/fuse.c plugins/cpu/normalize/normalize.c \
	plugins/cpu/normalize/normalize.h plugins/cpu/normalize/softmax.c \
	plugins/cpu/quantized/conv.c plugins/cpu/quantized/conv.h \
	plugins/cpu/quantized/conv_plan.c plugins/cpu/quantized/conv_row.c \
	plugins/cpu/quantized/conv_run.c plugins/cpu/quantized/fuse_floats.c \
	plugins/cpu/quantized/lstm.c plugins/cpu/quantized/matmul.c \
	plugins/cpu/quantized/convert.c plugins/cpu/quantized/elementwise.c \
	plugins/cpu/quantized/fuse_conv.c plugins/cpu/quantized/fuse_elementwise.c \
	plugins/cpu/quantized/match.c plugins/cpu/quantized/match.h plugins/cpu/quantized/pool.c \
	plugins/cpu/quantized/propagate.c plugins/cpu/quantized/quantized.h \
	plugins/cpu/quantized/weights.c plugins/cpu/quantized/weights.h \
	plugins/cpu/recurrent/recurrent.c plugins/cpu/recurrent/recurrent.h \
	plugins/cpu/reduce/global_pool.c plugins/cpu/reduce/reduce.c plugins/cpu/reduce/reduce.h \
	plugins/cpu/reduce/lower.c plugins/cpu/reduce/scan.c plugins/cpu/reduce/search.c \
	plugins/cpu/reduce/wide.c \
	plugins/cpu/resize/grid_sample.c plugins/cpu/resize/resize.c plugins/cpu/resize/resize.h \
	plugins/cpu/typed/cast.c plugins/cpu/typed/matmul.c plugins/cpu/typed/typed.h
cold_objects += plugins/cpu/graph/%.lo $(addprefix plugins/cpu/%-,fuse.lo fuse_conv.lo \
	fuse_elementwise.lo fuse_floats.lo hoist_slice.lo layout.lo lower.lo lower_3d.lo match.lo \
	columns.lo one_hot.lo phase.lo propagate.lo sink.lo unfold.lo block.lo block_weights.lo \
	conv_plan.lo layer.lo merge.lo cache.lo operands.lo \
	onnx.lo recurrent.lo) plugins/cpu/quantized/%-conv.lo

## The microkernels and their table, which the tests link too.
noinst_LTLIBRARIES += lib/libmicrokernels.la $(cpu_isa_archives)
lib_libmicrokernels_la_CPPFLAGS = $(CPU_CPPFLAGS)
lib_libmicrokernels_la_LIBADD = $(cpu_isa_archives)
lib_libmicrokernels_la_SOURCES = \
	plugins/cpu/kernels/blocked.h plugins/cpu/kernels/decode.h \
	plugins/cpu/kernels/axis.h plugins/cpu/kernels/channelwise.h plugins/cpu/kernels/detect.c \
	plugins/cpu/kernels/detect.h plugins/cpu/kernels/elementwise.h \
	plugins/cpu/kernels/epilogue.h plugins/cpu/kernels/gemm.h plugins/cpu/kernels/quantized.h \
	plugins/cpu/kernels/reduce.h plugins/cpu/kernels/table.c plugins/cpu/kernels/table.h \
	plugins/cpu/kernels/typed.h plugins/cpu/kernels/winograd.h

## These are compiled once for each instruction set, with its flags.
kernel_sources = \
	plugins/cpu/kernels/f32/activation.c plugins/cpu/kernels/f32/channelwise.c \
	plugins/cpu/kernels/f32/elementwise.c plugins/cpu/kernels/f32/fused_activation.h \
	plugins/cpu/kernels/f32/gemm.c plugins/cpu/kernels/f32/gemm_blocking.h \
	plugins/cpu/kernels/f32/halved.c plugins/cpu/kernels/f32/narrow.c \
	plugins/cpu/kernels/f32/planar.c plugins/cpu/kernels/f32/pooling.h \
	plugins/cpu/kernels/f32/reduction.h plugins/cpu/kernels/f32/search.c \
	plugins/cpu/kernels/f32/sample.c plugins/cpu/kernels/f32/softmax.c \
	plugins/cpu/kernels/f32/reduce.c plugins/cpu/kernels/f32/sparse.c \
	plugins/cpu/kernels/f32/transpose.c plugins/cpu/kernels/f32/winograd.c \
	plugins/cpu/kernels/f32/decode.c plugins/cpu/kernels/q8/blocked.c \
	plugins/cpu/kernels/q8/blocked_exact.h plugins/cpu/kernels/q8/blocked_rounded.h \
	plugins/cpu/kernels/q8/blocked_weights.h \
	plugins/cpu/kernels/q8/qelementwise.c plugins/cpu/kernels/q8/qgemm.c \
	plugins/cpu/kernels/q8/qgemm_epilogue.h plugins/cpu/kernels/q8/qwinograd.c \
	plugins/cpu/kernels/simd/avx2.h plugins/cpu/kernels/simd/avx512.h \
	plugins/cpu/kernels/simd/generic.h plugins/cpu/kernels/simd/generic_int8.h \
	plugins/cpu/kernels/simd/neon.h plugins/cpu/kernels/simd/neon_int8.h \
	plugins/cpu/kernels/simd/vector.h plugins/cpu/kernels/simd/vector_int8.h \
	plugins/cpu/kernels/simd/vector_math.h plugins/cpu/kernels/simd/x86_int8.h \
	plugins/cpu/kernels/typed/wide.c plugins/cpu/kernels/typed/wide_template.h
## These wait for memory, so AVX2's serve AVX-512 too.
memory_kernel_sources = plugins/cpu/kernels/typed/convert.c plugins/cpu/kernels/typed/shuffle.c
## For AVX-512 and NEON, whose newer CPUs have instructions for matrices and bfloat16.
matrix_kernel_sources = plugins/cpu/kernels/matrix/amx.h plugins/cpu/kernels/matrix/mmla.h \
	plugins/cpu/kernels/q8/qgemm_amx.h plugins/cpu/kernels/q8/qgemm_mmla.h \
	plugins/cpu/kernels/matrix/rounded.c
x86_kernel_sources = $(kernel_sources) \
	plugins/cpu/kernels/q8/qburst.c plugins/cpu/kernels/q8/qsplit.c

cpu_isa_archives = lib/libgeneric.la
## In plain C these are no slower for being small.
cold_objects += plugins/cpu/kernels/q8/lib_libgeneric%.lo
lib_libgeneric_la_CPPFLAGS = $(CPU_CPPFLAGS) -DCPU_ISA_GENERIC
lib_libgeneric_la_SOURCES = $(kernel_sources)

if X86_64
## Unaligned, an 8-bit model's time moves by up to 5% with the size of unrelated code.
AVX2_FLAGS = -mavx2 -mfma -mf16c -falign-functions=64
cpu_isa_archives += lib/libavx2.la lib/libavx512.la
lib_libavx2_la_CPPFLAGS = $(CPU_CPPFLAGS) -DCPU_ISA_AVX2 $(AVX2_FLAGS)
lib_libavx2_la_SOURCES = $(x86_kernel_sources) $(memory_kernel_sources)
lib_libavx512_la_CPPFLAGS = $(CPU_CPPFLAGS) -DCPU_ISA_AVX512 $(AVX2_FLAGS) $(AVX512_FLAGS)
lib_libavx512_la_SOURCES = $(x86_kernel_sources) $(matrix_kernel_sources)
endif

if EMULATE_AVX512
EMULATION_CPPFLAGS = -DCPU_EMULATE_AVX512
AVX512_FLAGS = -Wno-psabi -include $(srcdir)/tests/cpu/kernels/emulate_avx512.h
else
AVX512_FLAGS = -mavx512f -mavx512bw -mavx512dq -mavx512vl
endif

if AARCH64
cpu_isa_archives += lib/libneon.la
## GCC's first scheduling pass moves a tile's loads ahead until its sums spill.
lib_libneon_la_CPPFLAGS = $(CPU_CPPFLAGS) -DCPU_ISA_NEON -fno-schedule-insns
lib_libneon_la_SOURCES = $(kernel_sources) $(memory_kernel_sources) $(matrix_kernel_sources)
endif
