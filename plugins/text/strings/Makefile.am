lib_gengine_text_la_SOURCES += \
	plugins/text/strings/strings.c \
	plugins/text/strings/strings.h
