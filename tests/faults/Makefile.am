check_PROGRAMS += tests/test-faults
tests_test_faults_CPPFLAGS = $(TEST_CPPFLAGS)
tests_test_faults_LDADD = $(test_libraries)
tests_test_faults_SOURCES = \
	tests/faults/allocation.c
