plugin_LTLIBRARIES += lib/gengine/microsoft.la
lib_gengine_microsoft_la_CPPFLAGS = $(PLUGIN_CPPFLAGS) -I$(srcdir)/plugins/microsoft
lib_gengine_microsoft_la_LDFLAGS = $(PLUGIN_LDFLAGS)
lib_gengine_microsoft_la_LIBADD = -lm
lib_gengine_microsoft_la_SOURCES = plugins/microsoft/plugin.c
