plugin_LTLIBRARIES += lib/gengine/nnapi.la
lib_gengine_nnapi_la_CPPFLAGS = $(PLUGIN_CPPFLAGS) -I$(srcdir)/plugins/delegates
lib_gengine_nnapi_la_LDFLAGS = $(PLUGIN_LDFLAGS)
lib_gengine_nnapi_la_LIBADD = lib/liblayers.la -ldl -lm
lib_gengine_nnapi_la_SOURCES = \
	plugins/delegates/nnapi/library.h plugins/delegates/nnapi/model.c \
	plugins/delegates/nnapi/plugin.c
