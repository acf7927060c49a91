check_PROGRAMS += tests/test-fuzz
tests_test_fuzz_CPPFLAGS = $(TEST_CPPFLAGS)
tests_test_fuzz_LDADD = $(test_libraries)
tests_test_fuzz_SOURCES = \
	tests/fuzz/replay.c tests/fuzz/targets.c tests/fuzz/targets.h
