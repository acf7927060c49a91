plugin_LTLIBRARIES += lib/gengine/microsoft.la
lib_gengine_microsoft_la_CPPFLAGS = $(PLUGIN_CPPFLAGS) -I$(srcdir)/plugins/microsoft
lib_gengine_microsoft_la_LDFLAGS = $(PLUGIN_LDFLAGS)
lib_gengine_microsoft_la_LIBADD = -lm
lib_gengine_microsoft_la_SOURCES = \
	plugins/microsoft/activation.c plugins/microsoft/aliases.c plugins/microsoft/emit.c \
	plugins/microsoft/gates.c plugins/microsoft/layers.c plugins/microsoft/matrices.c \
	plugins/microsoft/microsoft.h plugins/microsoft/normalization.c plugins/microsoft/plugin.c \
	plugins/microsoft/attention/attend.c plugins/microsoft/attention/attention.h \
	plugins/microsoft/attention/cache.c plugins/microsoft/attention/group_query.c \
	plugins/microsoft/attention/mask.c plugins/microsoft/attention/multi_head.c \
	plugins/microsoft/attention/rotary.c plugins/microsoft/quantized/bnb4.c \
	plugins/microsoft/quantized/dynamic.c plugins/microsoft/quantized/gather.c \
	plugins/microsoft/quantized/lstm.c plugins/microsoft/quantized/matmul_nbits.c \
	plugins/microsoft/quantized/blocks.c plugins/microsoft/quantized/blocks.h \
	plugins/microsoft/quantized/convert.c plugins/microsoft/quantized/packed.h
