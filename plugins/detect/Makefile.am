plugin_LTLIBRARIES += lib/gengine/detect.la
lib_gengine_detect_la_CPPFLAGS = $(PLUGIN_CPPFLAGS)
lib_gengine_detect_la_LDFLAGS = $(PLUGIN_LDFLAGS)
lib_gengine_detect_la_LIBADD = -lm
lib_gengine_detect_la_SOURCES = \
	plugins/detect/anchors.c plugins/detect/candidates.c plugins/detect/candidates.h \
	plugins/detect/decode.c plugins/detect/detect.h plugins/detect/leaders.c \
	plugins/detect/leaders.h plugins/detect/plugin.c plugins/detect/suppress.c \
	plugins/detect/vector.h
