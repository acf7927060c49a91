bin_PROGRAMS = gengine
gengine_CPPFLAGS = $(AM_CPPFLAGS) $(YAML_CFLAGS) \
	-DCLI_EXAMPLES_DIR='"$(abs_srcdir)/plugins/examples"'
gengine_LDADD = lib/libgengine.la $(YAML_LIBS) -lm
## An installation then runs without ldconfig, and after it has been moved.
gengine_LDFLAGS = -Wl,-rpath,'$$ORIGIN/../lib'
gengine_SOURCES = \
	cli/bench.c cli/check.c cli/compare.c cli/compare.h cli/convert.c cli/diff.c cli/dump.c \
	cli/dump.h cli/each.c cli/each.h cli/element.c cli/element.h cli/files.c cli/files.h \
	cli/inputs.c cli/inputs.h cli/inspect.c cli/job.c cli/job.h cli/label_json.c \
	cli/label_lines.c cli/label_table.c cli/label_table.h cli/labels.c cli/labels.h \
	cli/ledger.c cli/ledger.h cli/main.c cli/memory.c cli/memory.h cli/new_plugin.c \
	cli/options.c cli/options.h cli/paths.c cli/paths.h cli/plugins.c cli/ports.c \
	cli/ports.h cli/profile.c cli/profile.h cli/results.c cli/results.h cli/run.c \
	cli/suggest.c cli/suggest.h cli/terminal.c cli/terminal.h cli/text.c cli/text.h \
	cli/trace.c cli/trace.h cli/interrupt.c cli/interrupt.h

if WITH_JANSSON
gengine_LDADD += -ljansson
else
gengine_CPPFLAGS += -DCLI_WITHOUT_JANSSON
endif

## new-plugin embeds the examples.
cli/gengine-new_plugin.$(OBJEXT): $(example_sources)

dist_man1_MANS = cli/gengine.1
completiondir = $(datadir)/bash-completion/completions
completion_DATA = completion/gengine
completion/gengine: cli/gengine.bash
	$(AM_V_GEN)$(MKDIR_P) completion && cp -f $(srcdir)/cli/gengine.bash $@
CLEANFILES += completion/gengine
EXTRA_DIST += cli/gengine.bash
