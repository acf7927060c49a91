plugin_LTLIBRARIES += lib/gengine/tflite.la
lib_gengine_tflite_la_CPPFLAGS = $(PLUGIN_CPPFLAGS) -I$(srcdir)/plugins/tflite
lib_gengine_tflite_la_LDFLAGS = $(PLUGIN_LDFLAGS)
lib_gengine_tflite_la_LIBADD = -lm
lib_gengine_tflite_la_SOURCES = \
	plugins/tflite/arithmetic.c plugins/tflite/builtins.c plugins/tflite/control.c \
	plugins/tflite/detection.c plugins/tflite/flat.c plugins/tflite/flat.h \
	plugins/tflite/hybrid.c plugins/tflite/import.h plugins/tflite/indexing.c \
	plugins/tflite/layers.c plugins/tflite/litert/bilinear.c plugins/tflite/litert/cast.c \
	plugins/tflite/litert/convolution.c plugins/tflite/litert/fixed_point.c \
	plugins/tflite/litert/hybrid.c plugins/tflite/litert/indices.c \
	plugins/tflite/litert/litert.c plugins/tflite/litert/litert.h \
	plugins/tflite/litert/move.c plugins/tflite/litert/range.c \
	plugins/tflite/litert/suppression.c plugins/tflite/lstm.c plugins/tflite/model.c \
	plugins/tflite/operands.c plugins/tflite/padding.c plugins/tflite/plugin.c \
	plugins/tflite/quantization.c plugins/tflite/reductions.c plugins/tflite/results.c \
	plugins/tflite/shapes.c plugins/tflite/slicing.c plugins/tflite/sparse.c \
	plugins/tflite/spectra.c plugins/tflite/subscripts.c plugins/tflite/tensor.c
