check_PROGRAMS += tests/test-core
tests_test_core_CPPFLAGS = $(TEST_CPPFLAGS)
tests_test_core_LDADD = $(test_libraries)
tests_test_core_SOURCES = \
	tests/core/control_flow.c tests/core/delegates.c tests/core/errors.c tests/core/inside.c \
	tests/core/inside.h tests/core/kernels.c tests/core/lifetimes.c tests/core/model.c \
	tests/core/old_plugins.c tests/core/outputs.c tests/core/registry.c tests/core/rewrites.c \
	tests/core/delegate_shapes.c tests/core/devices.c tests/core/state.c
