plugin_LTLIBRARIES += lib/gengine/cpu.la
CPU_CPPFLAGS = $(PLUGIN_CPPFLAGS) -I$(srcdir)/plugins/cpu $(EMULATION_CPPFLAGS)
lib_gengine_cpu_la_CPPFLAGS = $(CPU_CPPFLAGS)
lib_gengine_cpu_la_LDFLAGS = $(PLUGIN_LDFLAGS)
lib_gengine_cpu_la_LIBADD = $(cpu_kernel_archives) -lm
lib_gengine_cpu_la_SOURCES = \
	plugins/cpu/activation.c plugins/cpu/activation.h plugins/cpu/epilogue.h \
	plugins/cpu/gemm.h \
	plugins/cpu/integer/band_plan.c plugins/cpu/integer/band_run.c \
	plugins/cpu/integer/bands.h plugins/cpu/integer/conversion.c \
	plugins/cpu/integer/elementwise.c plugins/cpu/integer/fuse_map.c \
	plugins/cpu/integer/fuse_product.c plugins/cpu/integer/integer.c \
	plugins/cpu/integer/integer.h plugins/cpu/integer/kernels.h plugins/cpu/integer/match.c \
	plugins/cpu/integer/match.h plugins/cpu/integer/move.c plugins/cpu/integer/pool.c \
	plugins/cpu/integer/product.c plugins/cpu/integer/spans.c plugins/cpu/integer/spans.h \
	plugins/cpu/integer/weights.c plugins/cpu/integer/weights.h \
	plugins/cpu/isa.c plugins/cpu/isa.h \
	plugins/cpu/layout/layout.c plugins/cpu/layout/layout.h plugins/cpu/layout/sink.c \
	plugins/cpu/layout/transpose.c plugins/cpu/layout/transpose.h \
	plugins/cpu/plugin.c \
	plugins/cpu/sequence/arithmetic.h plugins/cpu/sequence/attention.c \
	plugins/cpu/sequence/attention_fusion.c plugins/cpu/sequence/attention_op.c \
	plugins/cpu/sequence/chain.c plugins/cpu/sequence/chain.h \
	plugins/cpu/sequence/chain_fusion.c plugins/cpu/sequence/common.c \
	plugins/cpu/sequence/common.h plugins/cpu/sequence/dense.c plugins/cpu/sequence/dense.h \
	plugins/cpu/sequence/dense_fusion.c plugins/cpu/sequence/folds.c \
	plugins/cpu/sequence/folds.h plugins/cpu/sequence/heads.c \
	plugins/cpu/sequence/heads.h plugins/cpu/sequence/lines.h plugins/cpu/sequence/matmul.c \
	plugins/cpu/sequence/normalize.c plugins/cpu/sequence/normalize_fusion.c \
	plugins/cpu/sequence/one_hot.c plugins/cpu/sequence/parts.h \
	plugins/cpu/sequence/picking.c plugins/cpu/sequence/product.c \
	plugins/cpu/sequence/product.h plugins/cpu/sequence/recurrent.c \
	plugins/cpu/sequence/reduce.c plugins/cpu/sequence/sequence.c \
	plugins/cpu/sequence/sequence.h plugins/cpu/sequence/softmax.c \
	plugins/cpu/sequence/weights.c plugins/cpu/sequence/weights.h \
	plugins/cpu/sparse.h plugins/cpu/stretches.c plugins/cpu/stretches.h plugins/cpu/tasks.h \
	plugins/cpu/vision/axis.h plugins/cpu/vision/block.c plugins/cpu/vision/block.h \
	plugins/cpu/vision/block_kernel.c plugins/cpu/vision/channelwise.h \
	plugins/cpu/vision/conv_transpose.c plugins/cpu/vision/dense.c \
	plugins/cpu/vision/dense.h plugins/cpu/vision/direct.c plugins/cpu/vision/direct.h \
	plugins/cpu/vision/fuse.c plugins/cpu/vision/global_pool.c plugins/cpu/vision/layer.c \
	plugins/cpu/vision/layer.h plugins/cpu/vision/lower.c \
	plugins/cpu/vision/outliers.c plugins/cpu/vision/outliers.h \
	plugins/cpu/vision/phases.c plugins/cpu/vision/phases.h \
	plugins/cpu/vision/pipeline.c \
	plugins/cpu/vision/pipeline.h plugins/cpu/vision/resize.c \
	plugins/cpu/vision/transforms.h plugins/cpu/vision/vision.c plugins/cpu/vision/vision.h \
	plugins/cpu/vision/volume.c plugins/cpu/vision/winograd.c plugins/cpu/vision/winograd.h \
	plugins/cpu/vision/winograd_weights.c

## The microkernels are compiled once for each ISA, and the plugin picks one when it loads.
kernel_sources = \
	plugins/cpu/kernels/arithmetic.c plugins/cpu/kernels/channelwise.c \
	plugins/cpu/kernels/each.h plugins/cpu/kernels/epilogue.c plugins/cpu/kernels/finish.h \
	plugins/cpu/kernels/gemm.c plugins/cpu/kernels/integer_map.c \
	plugins/cpu/kernels/integer_panel.h plugins/cpu/kernels/integer_product.c \
	plugins/cpu/kernels/integer_split.c plugins/cpu/kernels/integer_tiles.c \
	plugins/cpu/kernels/integer_vector.h plugins/cpu/kernels/integer_vector_generic.h \
	plugins/cpu/kernels/integer_vector_neon.h plugins/cpu/kernels/integer_vector_x86.h \
	plugins/cpu/kernels/lines.c plugins/cpu/kernels/panels.h plugins/cpu/kernels/sparse.c \
	plugins/cpu/kernels/transforms.c plugins/cpu/kernels/transpose.c \
	plugins/cpu/kernels/vector.h plugins/cpu/kernels/vector_avx2.h \
	plugins/cpu/kernels/vector_avx512.h plugins/cpu/kernels/vector_generic.h \
	plugins/cpu/kernels/vector_math.h plugins/cpu/kernels/vector_neon.h

noinst_LTLIBRARIES += $(cpu_kernel_archives)
cpu_kernel_archives = lib/libgeneric.la
lib_libgeneric_la_CPPFLAGS = $(CPU_CPPFLAGS) -DCPU_ISA_GENERIC
lib_libgeneric_la_SOURCES = $(kernel_sources)

if X86_64
AVX2_FLAGS = -mavx2 -mfma -mf16c
cpu_kernel_archives += lib/libavx2.la lib/libavx512.la
lib_libavx2_la_CPPFLAGS = $(CPU_CPPFLAGS) -DCPU_ISA_AVX2 $(AVX2_FLAGS)
lib_libavx2_la_SOURCES = $(kernel_sources)
lib_libavx512_la_CPPFLAGS = $(CPU_CPPFLAGS) -DCPU_ISA_AVX512 $(AVX2_FLAGS) $(AVX512_FLAGS)
lib_libavx512_la_SOURCES = $(kernel_sources)
endif

if EMULATE_AVX512
EMULATION_CPPFLAGS = -DCPU_EMULATE_AVX512 -I$(srcdir)/tests/cpu/kernels
AVX512_FLAGS = -Wno-psabi
else
AVX512_FLAGS = -mavx512f -mavx512bw -mavx512dq -mavx512vl
endif

if AARCH64
cpu_kernel_archives += lib/libneon.la
lib_libneon_la_CPPFLAGS = $(CPU_CPPFLAGS) -DCPU_ISA_NEON
lib_libneon_la_SOURCES = $(kernel_sources)
endif
