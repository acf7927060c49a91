plugin_LTLIBRARIES += lib/gengine/ops.la
lib_gengine_ops_la_CPPFLAGS = $(PLUGIN_CPPFLAGS) -I$(srcdir)/plugins/ops
## Lets the compiler turn the conditions in elementwise loops into vector selects.
lib_gengine_ops_la_CFLAGS = $(AM_CFLAGS) -fno-trapping-math
lib_gengine_ops_la_LDFLAGS = $(PLUGIN_LDFLAGS)
lib_gengine_ops_la_LIBADD = -lm
lib_gengine_ops_la_SOURCES = \
	plugins/ops/activation.c plugins/ops/arithmetic.c plugins/ops/cancel.h plugins/ops/cast.c \
	plugins/ops/cumulative.c plugins/ops/dimensions.c plugins/ops/element.c \
	plugins/ops/elementwise.c plugins/ops/elementwise.h plugins/ops/families.h \
	plugins/ops/function.c plugins/ops/gather.c plugins/ops/generate.c plugins/ops/index.h \
	plugins/ops/logic.c plugins/ops/move.c plugins/ops/move.h \
	plugins/ops/nn/attention.c plugins/ops/nn/common.c plugins/ops/nn/common.h \
	plugins/ops/nn/convolution.c plugins/ops/nn/einsum.c plugins/ops/nn/fourier.c \
	plugins/ops/nn/grid.c plugins/ops/nn/loss.c plugins/ops/nn/matrix.c plugins/ops/nn/nn.c \
	plugins/ops/nn/nn.h plugins/ops/nn/normalization.c plugins/ops/nn/ort_quantized.c \
	plugins/ops/nn/pool.c plugins/ops/nn/product.c plugins/ops/nn/quantize.c \
	plugins/ops/nn/recurrent.c plugins/ops/nn/region.c plugins/ops/nn/resample.c \
	plugins/ops/nn/resample.h plugins/ops/nn/resize.c plugins/ops/nn/sample.c \
	plugins/ops/nn/softmax.c plugins/ops/nn/spectral_weights.c plugins/ops/nn/stateful.c \
	plugins/ops/nn/suppression.c plugins/ops/nn/unpool.c plugins/ops/nn/weight_folding.c \
	plugins/ops/ops.h plugins/ops/order.c plugins/ops/pack.c plugins/ops/pad.c \
	plugins/ops/plugin.c plugins/ops/rearrange.c plugins/ops/reduce.c plugins/ops/reshape.c \
	plugins/ops/resolve.c plugins/ops/scatter.c plugins/ops/select.c plugins/ops/share.c \
	plugins/ops/simplify.c plugins/ops/slice.c plugins/ops/terms.c plugins/ops/terms.h \
	plugins/ops/walk.c plugins/ops/widen.c
