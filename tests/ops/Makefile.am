check_PROGRAMS += tests/test-ops
tests_test_ops_CPPFLAGS = $(TEST_CPPFLAGS)
tests_test_ops_LDADD = $(test_libraries)
tests_test_ops_SOURCES = \
	tests/ops/cancellation.c tests/ops/graphs.h tests/ops/nn_folding.c tests/ops/nn_operands.c \
	tests/ops/refusals.c tests/ops/rewrites.c tests/ops/shapes.c
