plugin_LTLIBRARIES += lib/gengine/nnapi.la
lib_gengine_nnapi_la_CPPFLAGS = $(PLUGIN_CPPFLAGS)
lib_gengine_nnapi_la_LDFLAGS = $(PLUGIN_LDFLAGS)
lib_gengine_nnapi_la_LIBADD = lib/liblayers.la -ldl -lm
lib_gengine_nnapi_la_SOURCES = \
	plugins/nnapi/library.h plugins/nnapi/model.c plugins/nnapi/plugin.c
