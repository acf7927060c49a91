lib_gengine_text_la_SOURCES += \
	plugins/text/strings/hash.c \
	plugins/text/strings/normalizer.c \
	plugins/text/strings/pieces.c \
	plugins/text/strings/pieces.h \
	plugins/text/strings/split.c \
	plugins/text/strings/strings.c \
	plugins/text/strings/strings.h \
	plugins/text/strings/tfidf.c \
	plugins/text/strings/tokenizer.c
