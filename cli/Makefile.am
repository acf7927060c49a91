bin_PROGRAMS = gengine
gengine_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/cli $(YAML_CFLAGS) \
	-DCLI_EXAMPLES_DIR='"$(abs_srcdir)/plugins/examples"'
gengine_LDADD = lib/libgengine.la $(YAML_LIBS) -lm
## An installation then runs without ldconfig, and after it has been moved.
gengine_LDFLAGS = -Wl,-rpath,'$$ORIGIN/../lib'
gengine_SOURCES = \
	cli/main.c \
	cli/commands/bench.c cli/commands/bench_stream.c cli/commands/cases.c \
	cli/commands/check.c cli/commands/commands.h cli/commands/convert.c \
	cli/commands/diff.c cli/commands/dump.c cli/commands/each.c cli/commands/expect.c \
	cli/commands/devices.c cli/commands/inspect.c \
	cli/commands/new_plugin.c cli/commands/plugins.c cli/commands/profile.c \
	cli/commands/reference_values.c cli/commands/run.c cli/commands/run_stream.c \
	cli/commands/trace.c \
	cli/io/benchmark_match.c cli/io/benchmark_read.c \
	cli/io/compare.c cli/io/element.c cli/io/files.c cli/io/inputs.c cli/io/io.h \
	cli/io/listener.c cli/io/number.c \
	cli/io/outputs.c cli/io/paths.c cli/io/ports.c cli/io/ranking.c \
	cli/io/random.c cli/io/results.c cli/io/text.c cli/io/values.c \
	cli/labels/json.c cli/labels/labels.c cli/labels/labels.h cli/labels/lines.c \
	cli/labels/table.c \
	cli/streaming/feed.c cli/streaming/printer.c cli/streaming/sinks.c cli/streaming/sources.c \
	cli/streaming/streaming.h \
	cli/support/interrupt.c cli/support/memory.c cli/support/messages.c cli/support/options.c \
	cli/support/options.h cli/support/progress.c cli/support/runner.c cli/support/runner.h \
	cli/support/support.h cli/support/terminal.c cli/support/text_file.c

if WITH_JANSSON
gengine_LDADD += -ljansson
else
gengine_CPPFLAGS += -DCLI_WITHOUT_JANSSON
endif

## new-plugin embeds the examples.
cli/commands/gengine-new_plugin.$(OBJEXT): $(example_sources)

dist_man1_MANS = cli/gengine.1
completiondir = $(datadir)/bash-completion/completions
completion_DATA = completion/gengine
completion/gengine: cli/gengine.bash
	$(AM_V_GEN)$(MKDIR_P) completion && cp -f $(srcdir)/cli/gengine.bash $@
CLEANFILES += completion/gengine
EXTRA_DIST += cli/gengine.bash
