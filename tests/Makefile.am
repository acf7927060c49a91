## One Criterion program for each folder of C tests, the microkernel harness, and pytest.
EXTRA_DIST += tests

if WITH_TESTS
TESTS = $(check_PROGRAMS) tests/run-pytest
AM_TESTS_ENVIRONMENT = export GENGINE_BUILD='$(abs_builddir)' PYTHON='$(PYTHON)';
check_PROGRAMS =

## The programs have the library's parts linked in, so that they can reach its internals.
TEST_CPPFLAGS = $(AM_CPPFLAGS) $(CRITERION_CFLAGS) -I$(srcdir)/tests/support -I$(srcdir)/core \
	-I$(srcdir)/executor -I$(srcdir)/api -I$(srcdir)/plugins/common \
	-DTEST_SOURCE_DIR='"$(abs_srcdir)"' -DTEST_LIBRARY_DIR='"$(abs_builddir)/lib/.libs"'
test_libraries = lib/libsupport.la $(LIBRARY_PARTS) $(CRITERION_LIBS) $(LIBRARY_CFLAGS)
check_LTLIBRARIES = lib/libsupport.la
lib_libsupport_la_CPPFLAGS = -shared $(TEST_CPPFLAGS)
lib_libsupport_la_SOURCES = \
	tests/support/allocator.h tests/support/exercise.h tests/support/grid.c \
	tests/support/grid.h tests/support/net.c tests/support/net.h tests/support/support.c \
	tests/support/support.h

## The stand-in for Android's library. With -rpath, libtool makes a shared object of it.
check_LTLIBRARIES += lib/libneuralnetworks.la
lib_libneuralnetworks_la_CPPFLAGS = $(LIBRARY_CPPFLAGS)
lib_libneuralnetworks_la_LDFLAGS = $(PLUGIN_LDFLAGS) -rpath $(abs_builddir)/lib
lib_libneuralnetworks_la_LIBADD = -lm
lib_libneuralnetworks_la_SOURCES = \
	tests/delegates/nnapi/calls.c tests/delegates/nnapi/operations.c \
	tests/delegates/nnapi/stand_in.h

check_PROGRAMS += tests/check-kernels
tests_check_kernels_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/plugins/common -I$(srcdir)/plugins/cpu \
	$(EMULATION_CPPFLAGS)
tests_check_kernels_LDADD = $(cpu_kernel_archives) -lm
tests_check_kernels_SOURCES = \
	plugins/cpu/isa.c \
	tests/cpu/kernels/check.h tests/cpu/kernels/check_arithmetic.c \
	tests/cpu/kernels/check_channelwise.c tests/cpu/kernels/check_epilogue.c \
	tests/cpu/kernels/check_gemm.c tests/cpu/kernels/check_integer.h \
	tests/cpu/kernels/check_integer_maps.c tests/cpu/kernels/check_integer_products.c \
	tests/cpu/kernels/check_lines.c tests/cpu/kernels/check_transforms.c \
	tests/cpu/kernels/check_transpose.c tests/cpu/kernels/emulate_avx512.h \
	tests/cpu/kernels/main.c

check_PROGRAMS += tests/test-faults
tests_test_faults_CPPFLAGS = $(TEST_CPPFLAGS)
tests_test_faults_LDADD = $(test_libraries)
tests_test_faults_SOURCES = \
	tests/faults/allocation.c

check_PROGRAMS += tests/test-formats
tests_test_formats_CPPFLAGS = $(TEST_CPPFLAGS)
tests_test_formats_LDADD = $(test_libraries)
tests_test_formats_SOURCES = \
	tests/formats/builder.c tests/formats/errors.c tests/formats/files.c \
	tests/formats/number.c

check_PROGRAMS += tests/test-fuzz
tests_test_fuzz_CPPFLAGS = $(TEST_CPPFLAGS)
tests_test_fuzz_LDADD = $(test_libraries)
tests_test_fuzz_SOURCES = \
	tests/fuzz/replay.c tests/fuzz/targets.c tests/fuzz/targets.h

check_PROGRAMS += tests/test-ops
tests_test_ops_CPPFLAGS = $(TEST_CPPFLAGS) -I$(srcdir)/plugins/ops
tests_test_ops_LDADD = $(test_libraries)
tests_test_ops_SOURCES = \
	tests/ops/cancellation.c tests/ops/graphs.h tests/ops/nn_folding.c tests/ops/nn_operands.c \
	tests/ops/refusals.c tests/ops/rewrites.c tests/ops/shapes.c

check_PROGRAMS += tests/test-cpu
tests_test_cpu_CPPFLAGS = $(TEST_CPPFLAGS) -I$(srcdir)/plugins/cpu
tests_test_cpu_LDADD = $(test_libraries)
tests_test_cpu_SOURCES = \
	plugins/cpu/isa.c \
	tests/cpu/test_blocks.c tests/cpu/test_grid.c tests/cpu/test_layers.c \
	tests/cpu/test_layout.c tests/cpu/test_sparse.c tests/cpu/test_volumes.c \
	tests/cpu/vision.c tests/cpu/vision.h

check_PROGRAMS += tests/test-core
tests_test_core_CPPFLAGS = $(TEST_CPPFLAGS)
tests_test_core_LDADD = $(test_libraries)
tests_test_core_SOURCES = \
	tests/core/control_flow.c tests/core/delegates.c tests/core/errors.c tests/core/inside.c \
	tests/core/inside.h tests/core/kernels.c tests/core/model.c tests/core/registry.c \
	tests/core/rewrites.c

check_PROGRAMS += tests/test-executor
tests_test_executor_CPPFLAGS = $(TEST_CPPFLAGS)
tests_test_executor_LDADD = $(test_libraries)
tests_test_executor_SOURCES = \
	tests/executor/fixture.c tests/executor/fixture.h tests/executor/memory.c \
	tests/executor/ops.c tests/executor/pace.c tests/executor/plan.c tests/executor/pool.c \
	tests/executor/random.c tests/executor/random_graph.c tests/executor/schedule.c \
	tests/executor/session.c tests/executor/stop.c tests/executor/topology.c

check_PROGRAMS += tests/test-delegates
tests_test_delegates_CPPFLAGS = $(TEST_CPPFLAGS)
tests_test_delegates_LDADD = $(test_libraries)
tests_test_delegates_SOURCES = \
	tests/delegates/cases.c tests/delegates/delegates.h tests/delegates/nnapi.c \
	tests/delegates/xnnpack.c
endif
