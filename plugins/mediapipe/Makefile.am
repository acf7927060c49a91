plugin_LTLIBRARIES += lib/gengine/mediapipe.la
lib_gengine_mediapipe_la_CPPFLAGS = $(PLUGIN_CPPFLAGS)
lib_gengine_mediapipe_la_LDFLAGS = $(PLUGIN_LDFLAGS)
lib_gengine_mediapipe_la_LIBADD = -lm
lib_gengine_mediapipe_la_SOURCES = \
	plugins/mediapipe/batch_norm.c plugins/mediapipe/landmarks.c plugins/mediapipe/mediapipe.h \
	plugins/mediapipe/operands.c plugins/mediapipe/plugin.c plugins/mediapipe/pooling.c \
	plugins/mediapipe/sampling.c plugins/mediapipe/gathers.c plugins/mediapipe/sentencepiece.c
## NGramHash needs Unicode's letters, from a library of the text plugin.
if WITH_TEXT
lib_gengine_mediapipe_la_CPPFLAGS += -DMEDIAPIPE_HAS_UNICODE $(TEXT_CFLAGS)
lib_gengine_mediapipe_la_LIBADD += -lutf8proc
lib_gengine_mediapipe_la_SOURCES += plugins/mediapipe/ngram_hash.c
endif
