plugin_LTLIBRARIES += lib/gengine/xnnpack.la
lib_gengine_xnnpack_la_CPPFLAGS = $(PLUGIN_CPPFLAGS) -I$(srcdir)/plugins/delegates
## XNNPACK sets up its tables once a process and cannot free them, so it stays loaded.
lib_gengine_xnnpack_la_LDFLAGS = $(PLUGIN_LDFLAGS) -Wl,-z,nodelete
lib_gengine_xnnpack_la_LIBADD = lib/liblayers.la -lXNNPACK -lm
lib_gengine_xnnpack_la_SOURCES = \
	plugins/delegates/xnnpack/operators.c plugins/delegates/xnnpack/plugin.c \
	plugins/delegates/xnnpack/slice.c plugins/delegates/xnnpack/slice.h
