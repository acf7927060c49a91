check_PROGRAMS += tests/test-ops
tests_test_ops_CPPFLAGS = $(TEST_CPPFLAGS)
tests_test_ops_LDADD = $(test_libraries)
tests_test_ops_SOURCES = \
	tests/ops/bad_operands.c tests/ops/cancellation.c tests/ops/graphs.h \
	tests/ops/varied_operands.c \
	tests/ops/rewrites/simplify.c tests/ops/rewrites/weight_folding.c \
	tests/ops/tensor/shapes.c
