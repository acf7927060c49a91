plugin_LTLIBRARIES += lib/gengine/mediapipe.la
lib_gengine_mediapipe_la_CPPFLAGS = $(PLUGIN_CPPFLAGS)
lib_gengine_mediapipe_la_LDFLAGS = $(PLUGIN_LDFLAGS)
lib_gengine_mediapipe_la_LIBADD = -lm
lib_gengine_mediapipe_la_SOURCES = \
	plugins/mediapipe/batch_norm.c plugins/mediapipe/landmarks.c plugins/mediapipe/mediapipe.h \
	plugins/mediapipe/operands.c plugins/mediapipe/plugin.c plugins/mediapipe/pooling.c \
	plugins/mediapipe/sampling.c
