plugin_LTLIBRARIES += lib/gengine/ops.la
lib_gengine_ops_la_CPPFLAGS = $(PLUGIN_CPPFLAGS) -I$(srcdir)/plugins/ops
## Lets the compiler turn the conditions in elementwise loops into vector selects.
lib_gengine_ops_la_CFLAGS = $(AM_CFLAGS) -fno-trapping-math
lib_gengine_ops_la_LDFLAGS = $(PLUGIN_LDFLAGS)
lib_gengine_ops_la_LIBADD = -lm
lib_gengine_ops_la_SOURCES = \
	plugins/ops/plugin.c \
	plugins/ops/math/activation.c plugins/ops/math/argmax.c plugins/ops/math/arithmetic.c \
	plugins/ops/math/cumulative.c plugins/ops/math/det.c plugins/ops/math/einsum.c \
	plugins/ops/math/elementwise.c plugins/ops/math/elementwise.h plugins/ops/math/logic.c \
	plugins/ops/math/matmul.c plugins/ops/math/reduce.c plugins/ops/math/topk.c \
	plugins/ops/math/unary.c \
	plugins/ops/nn/attention.c plugins/ops/nn/causal_conv.c plugins/ops/nn/conv.c \
	plugins/ops/nn/linear_attention.c plugins/ops/nn/lines.c plugins/ops/nn/lines.h \
	plugins/ops/nn/loss.c plugins/ops/nn/normalization.c plugins/ops/nn/pool.c \
	plugins/ops/nn/recurrent.c plugins/ops/nn/softmax.c plugins/ops/nn/unpool.c \
	plugins/ops/nn/window.h \
	plugins/ops/primitives/copy.h plugins/ops/primitives/element.c \
	plugins/ops/primitives/element.h plugins/ops/primitives/emit.h plugins/ops/primitives/gemm.c \
	plugins/ops/primitives/gemm.h plugins/ops/primitives/interpolate.c \
	plugins/ops/primitives/interpolate.h plugins/ops/primitives/iterator.c \
	plugins/ops/primitives/iterator.h plugins/ops/primitives/op.h \
	plugins/ops/primitives/operands.c plugins/ops/primitives/operands.h \
	plugins/ops/primitives/sort.h plugins/ops/primitives/strided_copy.c \
	plugins/ops/primitives/strided_copy.h plugins/ops/primitives/symbolic.c \
	plugins/ops/primitives/symbolic.h \
	plugins/ops/quantize/bit_packing.c plugins/ops/quantize/ort_contrib.c \
	plugins/ops/quantize/gguf.c plugins/ops/quantize/quantize_linear.c \
	plugins/ops/random/dropout.c plugins/ops/random/sampling.c plugins/ops/random/stream.c \
	plugins/ops/random/stream.h \
	plugins/ops/rewrites/float16.c plugins/ops/rewrites/shape_folding.c \
	plugins/ops/rewrites/simplify.c plugins/ops/rewrites/weight_folding.c \
	plugins/ops/signal/dft.c plugins/ops/signal/window_functions.c \
	plugins/ops/tensor/cast.c plugins/ops/tensor/compress.c plugins/ops/tensor/gather.c \
	plugins/ops/tensor/generator.c plugins/ops/tensor/indices.c plugins/ops/tensor/indices.h \
	plugins/ops/tensor/pad.c plugins/ops/tensor/rearrange.c plugins/ops/tensor/reshape.c \
	plugins/ops/tensor/scatter.c plugins/ops/tensor/shape.c plugins/ops/tensor/slice.c \
	plugins/ops/tensor/tensor.h plugins/ops/tensor/unique.c \
	plugins/ops/vision/grid_sample.c plugins/ops/vision/nms.c plugins/ops/vision/resample.c \
	plugins/ops/vision/resample.h plugins/ops/vision/resize.c plugins/ops/vision/roi.c
include plugins/ops/container/Makefile.am
cold_objects += plugins/ops/container/%.lo plugins/ops/%-ort_contrib.lo \
	plugins/ops/rewrites/%-float16.lo plugins/ops/%-shape_folding.lo \
	plugins/ops/%-simplify.lo plugins/ops/%-symbolic.lo $(addprefix plugins/ops/%-,attention.lo \
	einsum.lo linear_attention.lo loss.lo recurrent.lo reshape.lo sampling.lo window_functions.lo)
