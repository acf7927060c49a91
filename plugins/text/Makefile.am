plugin_LTLIBRARIES += lib/gengine/text.la
lib_gengine_text_la_CPPFLAGS = $(PLUGIN_CPPFLAGS) -I$(srcdir)/plugins/text $(TEXT_CFLAGS)
## GCC would move the halves of a cache key into one register through memory, which stalls.
lib_gengine_text_la_CFLAGS = $(AM_CFLAGS) -fno-tree-slp-vectorize
lib_gengine_text_la_LDFLAGS = $(PLUGIN_LDFLAGS)
lib_gengine_text_la_LIBADD = $(TEXT_LIBS) -lm
lib_gengine_text_la_SOURCES = \
	plugins/text/plugin.c \
	plugins/text/base/characters.c \
	plugins/text/base/characters.h \
	plugins/text/base/pattern.c \
	plugins/text/base/pattern.h \
	plugins/text/base/reader.c \
	plugins/text/base/reader.h \
	plugins/text/base/trie.c \
	plugins/text/base/trie.h \
	plugins/text/base/work.c \
	plugins/text/base/work.h \
	plugins/text/models/bpe.c \
	plugins/text/models/bpe.h \
	plugins/text/models/bpe_reader.c \
	plugins/text/models/model.c \
	plugins/text/models/model.h \
	plugins/text/models/unigram.c \
	plugins/text/models/vocabulary.c \
	plugins/text/models/vocabulary.h \
	plugins/text/regex/regex.c \
	plugins/text/regex/regex.h \
	plugins/text/stages/added.c \
	plugins/text/stages/added.h \
	plugins/text/stages/charsmap.c \
	plugins/text/stages/decoder.c \
	plugins/text/stages/decoder.h \
	plugins/text/stages/forms.c \
	plugins/text/stages/grammars.c \
	plugins/text/stages/layout.c \
	plugins/text/stages/layout.h \
	plugins/text/stages/normalizer.c \
	plugins/text/stages/normalizer.h \
	plugins/text/stages/splitter.c \
	plugins/text/stages/splitter.h \
	plugins/text/stages/splitter_reader.c \
	plugins/text/tokenizer/cache.c \
	plugins/text/tokenizer/cache.h \
	plugins/text/tokenizer/cuts.c \
	plugins/text/tokenizer/decode.c \
	plugins/text/tokenizer/encode.c \
	plugins/text/tokenizer/ops.h \
	plugins/text/tokenizer/pipeline.c \
	plugins/text/tokenizer/pipeline.h \
	plugins/text/tokenizer/sample.c

include plugins/text/strings/Makefile.am
