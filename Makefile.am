## One Makefile builds everything; each folder's part is in its own Makefile.am. The include paths
## let includes run one way only: api -> executor -> core, and cli and plugins -> include/gengine.
ACLOCAL_AMFLAGS = -I autotools
AUTOMAKE_OPTIONS = nostdinc

AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/include
## Without contraction the reference kernels round alike on every CPU; tuned ones ask for FMA.
## Unwind tables would be 7% of the size; debuggers and profilers use the debugging information.
AM_CFLAGS = -std=gnu11 -Wall -Wextra -pthread -fvisibility=hidden -fno-math-errno -ffp-contract=off \
	-fno-asynchronous-unwind-tables
## -shared has libtool compile each file once. The static archives get the same objects.
LIBRARY_CPPFLAGS = -shared $(AM_CPPFLAGS)
LIBGENGINE_CPPFLAGS = $(LIBRARY_CPPFLAGS) -DGE_ONE_TYPE_TABLE

pkginclude_HEADERS = include/gengine/gengine.h include/gengine/plugin.h
kitdir = $(pkgincludedir)/kit
kit_HEADERS = \
	include/gengine/kit/axis.h include/gengine/kit/base.h include/gengine/kit/broadcast.h \
	include/gengine/kit/container.h include/gengine/kit/cpu.h include/gengine/kit/element.h \
	include/gengine/kit/emit.h include/gengine/kit/flatbuffer.h include/gengine/kit/flexbuffer.h \
	include/gengine/kit/float16.h include/gengine/kit/map.h \
	include/gengine/kit/match.h include/gengine/kit/operand.h \
	include/gengine/kit/output.h include/gengine/kit/parallel.h include/gengine/kit/quantize.h \
	include/gengine/kit/shape.h include/gengine/kit/suggest.h include/gengine/kit/utf8.h \
	include/gengine/kit/window.h
importkitdir = $(kitdir)/import
importkit_HEADERS = \
	include/gengine/kit/import/blocks.h include/gengine/kit/import/detector.h \
	include/gengine/kit/import/layer.h include/gengine/kit/import/speech.h \
	include/gengine/kit/import/subscripts.h
noinst_LTLIBRARIES =
CLEANFILES =
cold_objects =
EXTRA_DIST = .ci .clang-format .clang-tidy CHANGELOG.md CONTRIBUTING.md README.md bench docs \
	examples pyproject.toml mypy.ini pytest.ini python ruff.toml scripts setup.py

include core/Makefile.am
include executor/Makefile.am
include api/Makefile.am
include cli/Makefile.am
include plugins/Makefile.am
include graphs/Makefile.am
include packaging/Makefile.am
include tests/Makefile.am

## What runs only while a model is loaded, reported or interpreted is optimised for size.
$(cold_objects): CFLAGS := $(CFLAGS:-O2=-Os)

## The build tree gets the layout of an installation, so that it runs and links in place.
all-local: lib/libgengine.la $(plugin_LTLIBRARIES)
	@cd lib && rm -f .libs/gengine libgengine.so libgengine.so.1 && \
	  $(LN_S) ../gengine/.libs .libs/gengine && \
	  $(LN_S) .libs/libgengine.so .libs/libgengine.so.1 .
CLEANFILES += lib/libgengine.so lib/libgengine.so.1

## EXTRA_DIST takes whole folders, and with them what the build has put there.
dist-hook:
	cd $(distdir)/tests && rm -f check-kernels test-* *.log *.trs
	find $(distdir) \( -name __pycache__ -o -name .deps -o -name .libs -o -name .dirstamp \
	  -o -name '*.o' -o -name '*.lo' -o -name '*.egg-info' \) -prune -exec rm -rf {} +
