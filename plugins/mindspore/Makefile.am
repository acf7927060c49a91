plugin_LTLIBRARIES += lib/gengine/mindspore.la
lib_gengine_mindspore_la_CPPFLAGS = $(PLUGIN_CPPFLAGS) -I$(srcdir)/plugins/mindspore
lib_gengine_mindspore_la_LDFLAGS = $(PLUGIN_LDFLAGS)
lib_gengine_mindspore_la_LIBADD = -lm
lib_gengine_mindspore_la_SOURCES = \
	plugins/mindspore/channels.c \
	plugins/mindspore/converters/activations.c plugins/mindspore/converters/casts.c \
	plugins/mindspore/converters/converters.h plugins/mindspore/converters/convolutions.c \
	plugins/mindspore/converters/detection.c plugins/mindspore/converters/elementwise.c \
	plugins/mindspore/converters/images.c plugins/mindspore/converters/indexing.c \
	plugins/mindspore/converters/matmul.c plugins/mindspore/converters/normalization.c \
	plugins/mindspore/converters/operands.c plugins/mindspore/converters/padding.c \
	plugins/mindspore/converters/recurrent.c plugins/mindspore/converters/reductions.c \
	plugins/mindspore/converters/results.c plugins/mindspore/converters/shapes.c \
	plugins/mindspore/converters/slicing.c plugins/mindspore/converters/speech.c \
	plugins/mindspore/converters/subgraphs/control_flow.c \
	plugins/mindspore/converters/subgraphs/lists.c \
	plugins/mindspore/converters/subgraphs/scope.h \
	plugins/mindspore/converters/subgraphs/subgraph.c plugins/mindspore/plugin.c \
	plugins/mindspore/reader/compression.c plugins/mindspore/reader/constant.c \
	plugins/mindspore/reader/fse.c plugins/mindspore/reader/model.c \
	plugins/mindspore/reader/primitives.c plugins/mindspore/reader/reader.h \
	plugins/mindspore/reader/tensor.c
cold_objects += plugins/mindspore/converters/%.lo plugins/mindspore/reader/%-model.lo \
	plugins/mindspore/reader/%-tensor.lo
