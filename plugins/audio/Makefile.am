plugin_LTLIBRARIES += lib/gengine/audio.la
lib_gengine_audio_la_CPPFLAGS = $(PLUGIN_CPPFLAGS) $(AUDIO_CFLAGS)
## The OpenMP runtime that soxr brings leaks each time that it is unloaded, so it stays loaded.
lib_gengine_audio_la_LDFLAGS = $(PLUGIN_LDFLAGS) -Wl,-z,nodelete
lib_gengine_audio_la_LIBADD = $(AUDIO_LIBS) -lm
lib_gengine_audio_la_SOURCES = \
	plugins/audio/audio.h plugins/audio/converter.c plugins/audio/decoder.c \
	plugins/audio/input.c plugins/audio/layout.c plugins/audio/plugin.c plugins/audio/sink.c \
	plugins/audio/source.c plugins/audio/whole.c
