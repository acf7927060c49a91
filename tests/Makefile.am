## One Criterion program for each folder of C tests, the microkernel harness, and pytest.
EXTRA_DIST += tests

if WITH_TESTS
TESTS = $(check_PROGRAMS) tests/run-pytest
AM_TESTS_ENVIRONMENT = export GENGINE_BUILD='$(abs_builddir)' PYTHON='$(PYTHON)';
check_PROGRAMS =

## The programs have the library's parts linked in, so that they can reach its internals.
TEST_CPPFLAGS = $(AM_CPPFLAGS) -UNDEBUG $(CRITERION_CFLAGS) -I$(srcdir)/tests/support -I$(srcdir)/core \
	-I$(srcdir)/executor -I$(srcdir)/api \
	-DTEST_SOURCE_DIR='"$(abs_srcdir)"' -DTEST_LIBRARY_DIR='"$(abs_builddir)/lib/.libs"'
test_libraries = lib/libsupport.la lib/libapi.la $(test_executor) lib/libcore.la \
	$(CRITERION_LIBS) $(LIBRARY_CFLAGS)
check_LTLIBRARIES = lib/libsupport.la
lib_libsupport_la_CPPFLAGS = -shared $(TEST_CPPFLAGS)
lib_libsupport_la_SOURCES = \
	tests/support/allocator.h tests/support/exercise.h tests/support/grid.c \
	tests/support/grid.h tests/support/net.c tests/support/net.h tests/support/support.c \
	tests/support/support.h

## Their executor always has assertions, while the one that is installed and timed need not.
if ASSERTIONS
test_executor = lib/libexecutor.la
else
test_executor = lib/libchecked.la
check_LTLIBRARIES += lib/libchecked.la
lib_libchecked_la_CPPFLAGS = $(lib_libexecutor_la_CPPFLAGS) -UNDEBUG
lib_libchecked_la_SOURCES = $(lib_libexecutor_la_SOURCES)
endif

include tests/core/Makefile.am
include tests/cpu/Makefile.am
include tests/delegates/Makefile.am
include tests/executor/Makefile.am
include tests/faults/Makefile.am
include tests/formats/Makefile.am
include tests/frames/Makefile.am
include tests/fuzz/Makefile.am
if WITH_IMAGE
include tests/image/Makefile.am
endif
include tests/ops/Makefile.am
if WITH_TEXT
include tests/text/Makefile.am
endif
endif
