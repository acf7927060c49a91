check_PROGRAMS += tests/test-formats
tests_test_formats_CPPFLAGS = $(TEST_CPPFLAGS)
tests_test_formats_LDADD = $(test_libraries)
tests_test_formats_SOURCES = \
	tests/formats/builder.c tests/formats/errors.c tests/formats/files.c \
	tests/formats/number.c tests/formats/utf8.c
