check_PROGRAMS += tests/test-executor
tests_test_executor_CPPFLAGS = $(TEST_CPPFLAGS)
tests_test_executor_LDADD = $(test_libraries)
tests_test_executor_SOURCES = \
	tests/executor/fixture.c tests/executor/fixture.h tests/executor/ops.c \
	tests/executor/random_graph.c \
	tests/executor/plan/drift.c tests/executor/plan/plan.c tests/executor/plan/schedule.c \
	tests/executor/pool/pool.c tests/executor/pool/topology.c \
	tests/executor/run/growth.c \
	tests/executor/run/map.c tests/executor/run/seeds.c tests/executor/run/strings.c \
	tests/executor/run/memory.c tests/executor/run/random.c tests/executor/run/session.c \
	tests/executor/run/state.c tests/executor/run/stop.c \
	tests/executor/stream/frames.c tests/executor/stream/frames.h \
	tests/executor/stream/overlap.c tests/executor/stream/queue.c tests/executor/stream/random.c
