plugin_LTLIBRARIES += lib/gengine/text.la
lib_gengine_text_la_CPPFLAGS = $(PLUGIN_CPPFLAGS) -I$(srcdir)/plugins/text $(TEXT_CFLAGS)
lib_gengine_text_la_LDFLAGS = $(PLUGIN_LDFLAGS)
lib_gengine_text_la_LIBADD = $(TEXT_LIBS) -lm
lib_gengine_text_la_SOURCES = \
	plugins/text/plugin.c \
	plugins/text/regex/regex.c \
	plugins/text/regex/regex.h

include plugins/text/strings/Makefile.am
