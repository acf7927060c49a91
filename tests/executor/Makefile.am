check_PROGRAMS += tests/test-executor
tests_test_executor_CPPFLAGS = $(TEST_CPPFLAGS)
tests_test_executor_LDADD = $(test_libraries)
tests_test_executor_SOURCES = \
	tests/executor/fixture.c tests/executor/fixture.h tests/executor/memory.c \
	tests/executor/ops.c tests/executor/pace.c tests/executor/plan.c tests/executor/pool.c \
	tests/executor/random.c tests/executor/random_graph.c tests/executor/schedule.c \
	tests/executor/session.c tests/executor/stop.c tests/executor/topology.c
