## libyuv is not linked: see colours.c.
plugin_LTLIBRARIES += lib/gengine/video.la
lib_gengine_video_la_CPPFLAGS = $(PLUGIN_CPPFLAGS)
lib_gengine_video_la_LDFLAGS = $(PLUGIN_LDFLAGS)
lib_gengine_video_la_LIBADD = $(DL_LIBS)
lib_gengine_video_la_SOURCES = \
	plugins/video/colours.c plugins/video/plugin.c plugins/video/sink.c plugins/video/source.c \
	plugins/video/video.h
