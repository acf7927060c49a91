plugin_LTLIBRARIES += lib/gengine/tflite.la
lib_gengine_tflite_la_CPPFLAGS = $(PLUGIN_CPPFLAGS) -I$(srcdir)/plugins/tflite
lib_gengine_tflite_la_LDFLAGS = $(PLUGIN_LDFLAGS)
lib_gengine_tflite_la_LIBADD = -lm
lib_gengine_tflite_la_SOURCES = \
	plugins/tflite/converters/audio.c plugins/tflite/converters/blocks.c \
	plugins/tflite/converters/converters.h plugins/tflite/converters/detection.c \
	plugins/tflite/converters/elementwise.c plugins/tflite/converters/fft.c \
	plugins/tflite/converters/indexing.c plugins/tflite/converters/matmul.c \
	plugins/tflite/converters/operands.c plugins/tflite/converters/padding.c \
	plugins/tflite/converters/quantization.c plugins/tflite/converters/random.c \
	plugins/tflite/converters/recurrent/integer_lstm.c \
	plugins/tflite/converters/recurrent/layer.c plugins/tflite/converters/recurrent/lstm.c \
	plugins/tflite/converters/recurrent/recurrent.h plugins/tflite/converters/recurrent/rnn.c \
	plugins/tflite/converters/recurrent/svdf.c plugins/tflite/converters/reductions.c \
	plugins/tflite/converters/results.c plugins/tflite/converters/segments.c \
	plugins/tflite/converters/shapes.c plugins/tflite/converters/slicing.c \
	plugins/tflite/converters/spatial.c plugins/tflite/converters/stablehlo/gather_scatter.c \
	plugins/tflite/converters/stablehlo/options.c \
	plugins/tflite/converters/stablehlo/stablehlo.h \
	plugins/tflite/converters/stablehlo/windows.c plugins/tflite/converters/strided_slice.c \
	plugins/tflite/converters/subgraphs/control_flow.c \
	plugins/tflite/converters/subgraphs/state.h plugins/tflite/converters/subgraphs/subgraph.c \
	plugins/tflite/converters/subgraphs/survey.c plugins/tflite/converters/subgraphs/tables.c \
	plugins/tflite/converters/subgraphs/variables.c plugins/tflite/litert/assert.c \
	plugins/tflite/litert/bilinear.c plugins/tflite/litert/cast.c \
	plugins/tflite/litert/convolution.c plugins/tflite/litert/dilate.c \
	plugins/tflite/litert/fixed_point.c plugins/tflite/litert/functions.c \
	plugins/tflite/litert/hybrid.c plugins/tflite/litert/indices.c \
	plugins/tflite/litert/infer.c plugins/tflite/litert/litert.h \
	plugins/tflite/litert/lstm_cell.c plugins/tflite/litert/nms.c \
	plugins/tflite/litert/random_bits.c plugins/tflite/litert/range.c \
	plugins/tflite/litert/reduce_window.c plugins/tflite/litert/remap.c \
	plugins/tflite/litert/search.c plugins/tflite/plugin.c plugins/tflite/reader/builtins.c \
	plugins/tflite/reader/constant.c plugins/tflite/reader/model.c \
	plugins/tflite/reader/reader.h plugins/tflite/reader/sparse.c \
	plugins/tflite/reader/tensor.c
cold_objects += plugins/tflite/converters/%.lo plugins/tflite/reader/%-builtins.lo \
	plugins/tflite/reader/%-model.lo plugins/tflite/reader/%-tensor.lo \
	plugins/tflite/reader/%-sparse.lo
