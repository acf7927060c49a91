check_PROGRAMS += tests/test-text
tests_test_text_CPPFLAGS = $(TEST_CPPFLAGS)
tests_test_text_LDADD = $(test_libraries)
tests_test_text_SOURCES = tests/text/memory.c
