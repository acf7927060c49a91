## The part that both delegates link in. The flags vectorise its conversions at -O2.
noinst_LTLIBRARIES += lib/liblayers.la
lib_liblayers_la_CPPFLAGS = $(PLUGIN_CPPFLAGS)
lib_liblayers_la_CFLAGS = $(AM_CFLAGS) -fno-trapping-math -ftree-vectorize
lib_liblayers_la_SOURCES = \
	plugins/common/layers/bounds.c plugins/common/layers/builder.c \
	plugins/common/layers/host.c \
	plugins/common/layers/layers.h plugins/common/layers/lower.c \
	plugins/common/layers/lowering.h plugins/common/layers/refuse.c \
	plugins/common/layers/region.c plugins/common/layers/sketch.c \
	plugins/common/layers/weights.c
