plugin_LTLIBRARIES += lib/gengine/ml.la
lib_gengine_ml_la_CPPFLAGS = $(PLUGIN_CPPFLAGS) -I$(srcdir)/plugins/ml
lib_gengine_ml_la_LDFLAGS = $(PLUGIN_LDFLAGS)
lib_gengine_ml_la_LIBADD = -lm
lib_gengine_ml_la_SOURCES = plugins/ml/plugin.c
