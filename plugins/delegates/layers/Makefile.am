## The part that both delegates link in. The flags vectorise its conversions at -O2.
noinst_LTLIBRARIES += lib/liblayers.la
lib_liblayers_la_CPPFLAGS = $(PLUGIN_CPPFLAGS) -I$(srcdir)/plugins/delegates
lib_liblayers_la_CFLAGS = $(AM_CFLAGS) -fno-trapping-math -ftree-vectorize
lib_liblayers_la_SOURCES = \
	plugins/delegates/layers/bounds.c plugins/delegates/layers/builder.c \
	plugins/delegates/layers/host.c plugins/delegates/layers/layers.h \
	plugins/delegates/layers/lower.c plugins/delegates/layers/lowering.h \
	plugins/delegates/layers/match.c plugins/delegates/layers/refuse.c \
	plugins/delegates/layers/region.c plugins/delegates/layers/weights.c
